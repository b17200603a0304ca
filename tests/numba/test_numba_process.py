"""Kernels as guests in the user's process: signals, memory between calls, and threads."""

import gc
import signal
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from compiled import normal, surrenders
from emulation import emulated
from numba.core.registry import cpu_target
from support import assert_close

import s2s
from s2s.calling.cache import machine_code

pytestmark = pytest.mark.slow

needs_timers = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")


@contextmanager
def signals(handler):
    """Send signals at short intervals of processor time."""
    previous = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def orbit(r, steps):
    x = 0.3
    for _ in range(steps):
        x = r * x * (1 - x)
    return x


def pairs(x):
    return np.sum(np.exp(-((x[:, None] - x) ** 2)))


@pytest.fixture(scope="module")
def orbit_jvp():
    derivative = s2s.jvp(orbit, backend="numba")
    derivative(2.5, 10, tangents=1.0)
    return derivative


@needs_timers
@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
def test_a_signal_handler_can_stop_a_kernel(orbit_jvp, error):
    calls = []

    def handler(*_):
        # A kernel that never asked would let the handler run only once, when it had ended.
        calls.append(sys._getframe(1).f_code.co_name)
        if len(calls) == 3:
            raise error

    with pytest.raises(error), signals(handler):
        orbit_jvp(2.5, 2**31 - 1, tangents=1.0)
    assert calls[1:3] == ["run", "run"]
    assert_close(orbit_jvp(2.5, 1000, tangents=1.0), (0.6, 1 / 2.5**2), 1e-13)


@needs_timers
def test_a_signal_handler_can_stop_a_loop_that_threads_share():
    derivative, x, calls = s2s.jvp(pairs, backend="numba"), normal(100_000), []
    derivative(x[:9], tangents=x[:9])
    assert "in_parallel" in derivative.source

    def handler(*_):
        calls.append(sys._getframe(1).f_code.co_name)
        if sum(name.startswith("run") for name in calls) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), signals(handler):
        derivative(x, tangents=x)


def recurrence(x):
    level, total = 0.0, 0.0
    for v in x:
        level = 0.5 * level + v
        total += level * level * v
    return total


def test_temporaries_are_reused_and_results_are_not():
    derivative, x = s2s.grad(recurrence, backend="numba"), normal(50_000)
    with surrenders() as messages:
        first, second = derivative(x), derivative(2 * x)
        tracemalloc.start()
        third = derivative(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        with ThreadPoolExecutor(4) as pool:
            scaled = list(pool.map(lambda k: derivative(2**k * x) / 4**k, range(12)))
    assert not messages
    assert x.nbytes <= peak < 1.5 * x.nbytes  # the gradient, and no tape
    assert_close(first[:20], s2s.grad(recurrence, backend="numpy")(x[:100])[:20], 1e-12)
    assert_close([second / 4, third, *scaled], [first] * 14, 0)


def test_a_new_derivative_object_leaves_nothing_behind():
    def f(x):
        return np.sum(np.sin(np.cumsum(x)) ** 2)

    def registered():
        cpu_target.typing_context.refresh()
        return len(cpu_target.typing_context._globals)

    others = set(machine_code._WORKSPACES)
    with emulated():
        derivative = s2s.grad(f, backend="numba")
        derivative(normal(3))
        before = registered()
        s2s.grad(f, backend="numba")(normal(3))
        assert registered() == before
    (key,) = set(machine_code._WORKSPACES) - others
    memory = weakref.ref(machine_code._WORKSPACES[key].spare[0])
    del derivative
    gc.collect()
    assert memory() is None


def test_numbas_limit_on_threads_is_followed_without_starting_its_pool(monkeypatch):
    script = """if True:
        import numba
        from numba.np.ufunc import parallel
        from s2s.helpers.kernel_threads import threads_allowed
        print(threads_allowed(), parallel._is_initialized)
        numba.set_num_threads(2)
        print(threads_allowed())
    """
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["3", "False", "2"], done.stderr
