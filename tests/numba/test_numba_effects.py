"""Effects beside and inside compiled loops: each happens once, and in order."""

import contextlib
import logging
import math
import time

import numpy as np
import pytest
from emulation import emulated
from support import assert_close, directional
from tqdm import tqdm

import s2s

log = logging.getLogger(__name__)
P, DATA = np.array([0.7, 0.2]), np.linspace(0.1, 1.0, 6)
HISTORY = []


def step(p, x, wet):
    return x + wet * math.exp(-x / p[0]) - p[1] * x


def prints(p, data):
    x = 1.0
    print("from", p)
    for t in range(len(data)):
        x = step(p, x, data[t])
        if t % 2:
            print(f"{t}: {x:.3f}", np.round(data[:t] * x, 2))
    print("to", round(x, 5))
    return x * x


def keeps_a_history(p, data):
    x, start = 1.0, time.perf_counter()
    for wet in data:
        x = step(p, x, wet)
        HISTORY.append(wet)
    log.info("took %f", time.perf_counter() - start)
    print(len(HISTORY))
    return x * x


@contextlib.contextmanager
def announced(label):
    print("enter", label)
    try:
        yield
    except Exception as error:
        print("saw", type(error).__name__)
        raise
    finally:
        print("leave", label)


def guarded(p, data):
    x = 1.0
    with announced("run"), np.errstate(over="ignore"):
        try:
            for t in range(6):
                print("step", t)
                try:
                    x = step(p, x, math.sqrt(data[t]))
                except ValueError:
                    print("skipped", t)
        finally:
            print("finally")
    return x * x


def complain(t):
    print("checking", t)
    if t == 3:
        raise KeyError(t)


unreadable = eval("lambda t: complain(t)")


def catches_what_a_call_raises(p, data):
    x = 1.0
    for t in range(len(data)):
        x = step(p, x, data[t])
        try:
            unreadable(t)
        except KeyError:
            x = 2 * x
    return x * x


def transforms(p, data):
    x = data * p[0]
    for _ in range(3):
        x = np.tanh(p[1] * x + np.i0(data + _)) * np.cos(x) + np.sin(x) ** 2
    return np.sum(x * x)


def observed(capsys, function, *args):
    HISTORY.clear()
    try:
        result = function(*args)
    except Exception as error:
        result = type(error)
    return result, capsys.readouterr().out, list(HISTORY)


def check(capsys, f, data, compiled):
    want, *effects = observed(capsys, f, P, data)
    with emulated() as kernels:
        got, *done = observed(capsys, s2s.value_and_grad(f, backend="numba"), P, data)
    assert done == effects
    assert kernels.did_the_work if compiled else kernels.fell_back
    if isinstance(want, type):
        assert got is want
    else:
        assert_close(got[0], want, 1e-12)
        assert_close(got[1] @ [1, 2], directional(f, (P, data), (0,), (np.array([1.0, 2]),)), 1e-6)
    capsys.readouterr()
    return kernels


@pytest.mark.parametrize("f", [prints, keeps_a_history, guarded, transforms])
def test_one_kernel_holds_both_sweeps(capsys, f):
    assert len(check(capsys, f, DATA, compiled=True).ran) == 1


@pytest.mark.parametrize(
    ("f", "data"),
    [
        (guarded, DATA * [1, 1, 1, -1, 1, 1]),  # an error that the model catches
        (guarded, DATA[:4]),  # one that passes through its `finally` and `with`
        (prints, DATA * [1, 1, 1, -1e4, 1, 1]),
        (keeps_a_history, DATA * [1, 1, 1, -1e4, 1, 1]),
        (catches_what_a_call_raises, DATA),
    ],
)
def test_nothing_happens_twice_when_a_kernel_gives_up(capsys, f, data):
    check(capsys, f, data, compiled=False)


RAIN = DATA.copy()
refill = eval("lambda: RAIN.fill(RAIN[0] + 1)")


def reads_a_global_that_changes_later(p, data):
    RAIN[:], x = data, 1.0
    for _ in range(2):
        for t in range(6):
            x = step(p, x, RAIN[t])
        refill()
    with announced("last"):
        for t in range(6):
            x = step(p, x, RAIN[t] if t else RAIN[-1])
        refill()
    for wet in RAIN:
        x = step(p, x, wet) + 1e-3 * math.sqrt(data[-1])
    return x * x


def shows_progress(p, data):
    x = 1.0
    for t in tqdm(range(6), disable=True):
        x = step(p, x, DATA[t])
        x = step(p, x, data[t])
    return x * x


def moves_a_bar(p, data):
    x = 1.0
    with tqdm(total=6, disable=True) as bar:
        for t in range(6):
            x = step(p, x, DATA[t] * data[t])
            if t % 3 == 0:
                bar.update(3)
                bar.set_postfix(x=x)
    return x * x


@pytest.mark.parametrize("f", [shows_progress, moves_a_bar])
def test_a_loop_under_a_progress_bar_reads_global_data_itself(capsys, f):
    check(capsys, f, DATA, compiled=True)
    with emulated():
        gradient = s2s.grad(f, backend="numba")
        gradient(P, DATA)
    assert "return DATA[t]" not in gradient.source


@pytest.mark.parametrize("last", [1.0, -1.0])
def test_a_loop_finds_a_global_as_it_was_before_a_later_call(capsys, last):
    data = np.append(DATA[:5], last)
    check(capsys, reads_a_global_that_changes_later, data, compiled=last > 0)


def catches_after_a_change(p, data):
    RAIN[:], x = data, 1.0
    with announced("run"):
        for t in range(6):
            x = step(p, x, RAIN[t])
        refill()
    for t in range(7):
        try:
            x = step(p, x, data[t])
        except IndexError:
            x = 2 * x
    return x * x


def test_the_numpy_version_finds_it_so_too(capsys):
    check(capsys, catches_after_a_change, DATA, compiled=False)


def test_a_pullback_repeats_no_effect(capsys):
    with emulated() as kernels:
        _, pullback = s2s.vjp(prints, backend="numba")(P, DATA)
        assert capsys.readouterr().out.count("to") == 1
        gradient = pullback(1.0)
    assert kernels.did_the_work
    assert not capsys.readouterr().out
    assert_close(gradient, s2s.grad(prints, backend="numpy")(P, DATA), 1e-12)


def interrupt(t):
    if t == 2:
        raise KeyboardInterrupt


press_control_c = eval("lambda t: interrupt(t)")


def everything(p, data, stop):
    x = data * p[0]
    with announced("run"):
        try:
            for t in range(3):
                x = np.tanh(p[1] * x + np.i0(data + t)) * np.cos(x) + np.sin(x) ** 2
                if t:
                    print(t, np.round(x, 3), math.log(3 - t - stop))
                    press_control_c(t * stop + 1)
        finally:
            print("finally")
    return np.sum(x * x)


@pytest.mark.slow
def test_machine_code_calls_out(capsys):
    gradient = s2s.grad(everything, backend="numba")
    want = observed(capsys, s2s.grad(everything, backend="numpy"), P, DATA, 0)
    got = observed(capsys, gradient, P, DATA, 0)
    assert_close(got[0], want[0], 1e-12)
    assert got[1] == want[1]
    assert "Not compiled" not in gradient.source
    assert observed(capsys, gradient, P, DATA, 2) == observed(capsys, everything, P, DATA, 2)
    with pytest.raises(KeyboardInterrupt):
        gradient(P, DATA, 1)
    assert capsys.readouterr().out.endswith("finally\nleave run\n")


def swallows_a_bad_index(p, data):
    total = 0.0
    with contextlib.suppress(IndexError):
        for t in range(10):
            data[t]
            total += np.sin(p * t) * np.cos(total)
    return total


def test_an_unused_read_still_raises_where_a_manager_may_see_it():
    with emulated(), pytest.raises(s2s.CompileError, match="swallowed"):
        s2s.grad(swallows_a_bad_index, backend="numba")(0.3, np.ones(4))
