"""Small temporary arrays lie on the stack, which they must neither outlive nor overflow."""

import numpy as np
import pytest
from emulation import emulated
from support import assert_close

import s2s

pytest.importorskip("numba")


def turned(x, steps):
    for _ in range(steps):
        y = np.sin(x)
        x = y * np.sum(y) / len(x)
    return x


def turned_slope(x, t, steps):
    return turned(x + 1e-30j * t, steps).imag * 1e30


@pytest.mark.slow
def test_results_outlive_the_call_and_long_arrays_leave_the_stack():
    jvp, sizes = s2s.jvp(turned, backend="numba"), (3, 3, 64, 65, 2_000_000)
    points = [np.linspace(1, 1.5 + k / 10, n) for k, n in enumerate(sizes)]
    found = [jvp(x, 3, tangents=x) for x in points]
    assert "on_stack(" in jvp.source.partition("njit(")[2]
    for x, (value, slope) in zip(points, found):
        assert_close(value, turned(x, 3), 1e-10)
        assert_close(slope, turned_slope(x, x, 3), 1e-10)


@pytest.mark.slow
def test_the_trips_that_a_tape_keeps_each_have_their_own_array():
    x, t = np.array([1.0, 1.5, 2.0]), np.array([1.0, -2.0, 0.5])
    gradient = s2s.grad(lambda x: np.sum(turned(x, 4)), backend="numba")
    assert_close(gradient(x) @ t, np.sum(turned_slope(x, t, 4)))


def test_only_so_many_arrays_lie_on_the_stack(monkeypatch):
    monkeypatch.setattr("s2s.backends.numba.optimise.allocate.MAX_STACKED", 1)
    x = np.array([1.0, 1.5, 2.0])
    with emulated():
        jvp = s2s.jvp(lambda x: turned(x, 5), backend="numba")
        assert_close(jvp(x, tangents=x)[1], turned_slope(x, x, 5))
    assert jvp.source.count("= on_stack(") == 1
