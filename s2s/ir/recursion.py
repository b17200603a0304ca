"""Lets the compiler recurse deeply, whatever the recursion limit and the size of the stack.

A chain of 300 `elif` branches is 300 nested blocks, and a pass needs several frames for each. The
recursion limit belongs to the user's program, so s2s cannot raise it. But every thread starts
with an empty stack. So when the stack is getting deep, a function that is marked `@deep` runs on a
new thread while its caller waits. Ordinary code never gets that deep, and starts no thread.

Mark one function in every cycle of calls that follows the nesting of the user's code.
"""

from __future__ import annotations

import contextvars
import sys
import threading
from collections.abc import Callable
from functools import partial, wraps
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

MAX_FRAMES = 200  # on one thread, or a quarter of the recursion limit if that is less
MAX_THREADS = 250  # waiting for one another

P = ParamSpec("P")
T = TypeVar("T")
Job = Callable[[], Any]


class _Current(threading.local):
    """What a thread knows of those that wait for it. The defaults are for the user's threads."""

    waiting = 0  # how many there are
    caller: SimpleQueue[Job | None] | None = None  # takes jobs for the nearest of them
    interrupted: threading.Event | None = None  # set if the first of them gets Ctrl-C


_current = _Current()


def _has_room() -> bool:
    try:
        sys._getframe(min(MAX_FRAMES, sys.getrecursionlimit() // 4))
    except ValueError:  # there are fewer frames than that
        return True
    return False


def deep(function: Callable[P, T]) -> Callable[P, T]:
    """Mark a function that may call itself thousands of times over. It must not be a generator."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if _current.interrupted and _current.interrupted.is_set():
            raise KeyboardInterrupt
        if _has_room():
            return function(*args, **kwargs)
        return _on_new_thread(partial(function, *args, **kwargs))

    return call


def with_spare_stack(job: Callable[[], T]) -> T:
    """Run a job from a frame so large that all the job's own frames fit in the memory after it.

    CPython takes memory for frames from the system in pieces of 16 kB, and gives each back as soon
    as it is empty. A pass that goes up and down across the end of one pays for that at every call.
    """
    return job()


with_spare_stack.__code__ = with_spare_stack.__code__.replace(co_stacksize=1 << 14)


def _answer(job: Job, answers: SimpleQueue[Any]) -> None:
    try:
        answers.put((with_spare_stack(job), None))
    except BaseException as error:
        answers.put((None, error))


def _result(answers: SimpleQueue[Any]) -> Any:
    result, error = answers.get()
    if error is not None:
        raise error
    return result


def _on_new_thread(job: Callable[[], T]) -> T:
    waiting, interrupted = _current.waiting + 1, _current.interrupted or threading.Event()
    if waiting > MAX_THREADS:
        raise RecursionError
    requests: SimpleQueue[Job | None] = SimpleQueue()
    answers: SimpleQueue[Any] = SimpleQueue()

    def work() -> None:
        _current.waiting, _current.caller, _current.interrupted = waiting, requests, interrupted
        _answer(job, answers)
        requests.put(None)

    # The context holds the caller's `np.errstate`.
    thread = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
    try:
        thread.start()
    except RuntimeError as error:  # the system allows no more threads
        raise RecursionError from error
    try:
        while request := requests.get():
            request()
    except BaseException:
        interrupted.set()
        raise
    thread.join()
    return _result(answers)


def on_users_thread(job: Callable[[], T]) -> T:
    """Run a job on the thread that called s2s.

    Imports must run there: that thread may be in the middle of importing the user's module, and
    any other that asked for the module would wait for it for ever.
    """
    if _current.caller is None:
        return job()
    answers: SimpleQueue[Any] = SimpleQueue()
    _current.caller.put(partial(_answer, partial(on_users_thread, job), answers))
    return _result(answers)
