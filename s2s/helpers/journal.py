"""Makes each effect happen once, although the NumPy version may start again behind a kernel.

Compiled code `record`s what each print, draw or unknown call gave or raised. If it then gives up,
the NumPy version `replay`s those outcomes, and makes only the calls that come after them.
"""

import collections
import contextlib
import logging

from s2s.helpers.kernel import unless_interrupted


class Journal(collections.defaultdict):
    """For each function, the outcomes of its calls so far."""

    def __init__(self):
        super().__init__(list)
        self.interrupt = None


class Raised:
    def __init__(self, error):
        self.error = error


def record(function, journal, *args):
    try:
        result = function(*args)
    except BaseException as error:
        journal[function].append(Raised(error))
        raise
    journal[function].append(result)
    return result


class Replay:
    """The outcomes in a journal that the NumPy version has yet to reach."""

    def __init__(self, journal):
        self.pending = {function: iter(outcomes) for function, outcomes in journal.items()}
        self.left, self.interrupt = sum(map(len, journal.values())), journal.interrupt


def replay(function, outcomes, *args):
    for outcome in outcomes.pending.get(function, ()):
        outcomes.left -= 1
        if type(outcome) is Raised:
            raise outcome.error
        return outcome
    if outcomes.interrupt and function is not leave:
        deliver(outcomes)
    return function(*args)


def past_finally():
    """Compiled code records this once none of the model's `finally` blocks can be open."""


def postpone(journal, error):
    """Keep Ctrl-C for the NumPy version to raise, so that the model's `finally` blocks see it."""
    try:
        if isinstance(error, Exception):
            return unless_interrupted(error)
        raise error
    except BaseException as interrupt:
        if past_finally in journal:
            raise
        latest = (outcomes[-1] for outcomes in journal.values() if outcomes)
        if not any(type(x) is Raised and x.error is interrupt for x in latest):
            journal.interrupt = interrupt


def deliver(outcomes):
    """Raise a postponed Ctrl-C, once all that came before it has been replayed."""
    if outcomes.interrupt and not outcomes.left:
        interrupt, outcomes.interrupt = outcomes.interrupt, None
        raise interrupt


def trips_of(iterable):
    """Whether there is another item, and the latest one, since a kernel always expects an item."""
    item = None
    for item in iterable:
        yield True, item
    yield False, item


def is_logged(logger, level):
    """Whether logging at a level does anything. On the root logger, it may set up a handler."""
    if logger is None:
        return not logging.root.handlers or logging.root.isEnabledFor(level)
    return logger.isEnabledFor(level)


class Blocks(list):
    """The model's `with` blocks that are open. They stay so when a kernel gives up."""

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with contextlib.ExitStack() as stack:  # some are left only if Ctrl-C stopped a kernel
            for block in self:
                stack.callback(block.__exit__, *error)


def enter(blocks, manager):
    block = contextlib.ExitStack()
    entered = block.enter_context(manager)
    blocks.append(block)
    return entered


def leave(blocks, *error):
    return blocks.pop().__exit__(*(error or (None, None, None)))


class Resumed:
    """A `with` block in the NumPy version, which compiled code may have entered or even left."""

    def __init__(self, outcomes, blocks, manager):
        self.entered = replay(enter, outcomes, blocks, manager)
        self.outcomes, self.blocks = outcomes, blocks

    def __enter__(self):
        return self.entered

    def __exit__(self, *error):
        return replay(leave, self.outcomes, self.blocks, *error)
