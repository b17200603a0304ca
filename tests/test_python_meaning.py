"""Corners of Python in which a derivative must do just what the function does."""

import functools
import math

import numpy as np
import pytest
from emulation import emulated
from support import generic

import s2s


def read_before_any_trip_sets_it(x):
    total = 0.0
    for v in x:
        if v > 0:
            last = v
        if last:
            total += v * v
    return total


def set_in_one_branch(x):
    first = x[0]
    if first > 0:
        chosen = first
    return chosen * x[1] ** 2


def read_by_a_closure(x):
    first = x[0]
    if first > 0:
        chosen = first
    return sum(map(lambda v: chosen * v, x))  # noqa: C417


def scale_of(v):
    for _ in range(int(v > 1)):
        scale = 2.0
    return scale


def left_from_an_earlier_call(x):
    total = 0.0
    for v in x[::-1]:
        total += scale_of(v) * v
    return total


@pytest.mark.parametrize(
    "f",
    [read_before_any_trip_sets_it, set_in_one_branch, left_from_an_earlier_call, read_by_a_closure],
)
def test_a_variable_with_no_value_raises(f):
    good, bad = np.array([2.0, 3.0]), np.array([-1.0, 3.0])
    with emulated():
        for backend in ("numpy", "numba"):
            derivative = s2s.value_and_grad(f, backend=backend)
            assert derivative(good)[0] == f(good)
            with pytest.raises(NameError):
                derivative(bad)


def always_set(x):
    for _ in range(10):
        y = x * x
    while True:
        z = y * 2
        if z > 1:
            break
    return z


def test_a_loop_that_always_runs_needs_no_test():
    derivative = s2s.grad(always_set, backend="numpy")
    assert derivative(3.0) == 12.0
    assert "Unbound" not in derivative.source


def cancels(x):
    return sum([1e16, x * x, -1e16]) + sum(v * x for v in [1e16, *[1.0] * 7, -1e16])


def overflows(x):
    return x + 1 / sum([x, math.inf])


@pytest.mark.parametrize("x", [3.0, np.float64(3.0)])
def test_sum_rounds_as_this_version_of_python_does(x):
    assert s2s.value_and_grad(cancels, backend="numpy")(x)[0] == cancels(x)
    assert generic(cancels, (0,), "vjp")(x)[0] == cancels(x)
    assert s2s.value_and_grad(overflows)(x) == (3.0, 1.0)


def power(a, b, c=1.0):
    return c * a**b


@pytest.mark.skipif(not hasattr(functools, "Placeholder"), reason="it is new in Python 3.14")
def test_a_partial_fills_its_placeholders():
    square = functools.partial(power, functools.Placeholder, 2)

    def f(x):
        return square(x, 5.0) + functools.partial(power, functools.Placeholder, 3)(x)

    assert s2s.value_and_grad(f)(3.0) == (72.0, 57.0)
