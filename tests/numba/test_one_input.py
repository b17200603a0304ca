"""A gradient with one number as its input goes forward in machine code, where that is the same."""

import math

import numpy as np
import pytest
from emulation import emulated
from support import assert_close

import s2s

pytest.importorskip("numba")


def goes_forward(derivative):
    return "math.isfinite(" in derivative.source.partition("njit(")[2]


def decayed(rate, steps):
    level = np.array([1.0, 2.0])
    for _ in range(steps):
        level = level / (1 + rate)
    return np.linalg.norm(level)


@pytest.mark.parametrize("rate", [0.25, np.float32(0.25), 1])
def test_a_loop_with_one_input_keeps_no_tape(rate):
    with emulated() as kernels:
        both = s2s.value_and_grad(decayed, (0,), "numba")
        value, (slope,) = both(rate, 7)
    assert kernels.did_the_work and goes_forward(both)
    assert type(slope) is type(s2s.grad(decayed, backend="numpy")(rate, 7))
    assert_close(float(slope), -7 * math.sqrt(5) / (1 + float(rate)) ** 8, 1e-6)
    assert_close(float(value), math.sqrt(5) / (1 + float(rate)) ** 7, 1e-6)


def spring(stiffness):
    x, v = 1.0, 0.0
    for _ in range(2):
        v -= s2s.grad(lambda x: stiffness * x**2 / 2)(x)
        x += v
    return x


def test_a_loop_of_inner_gradients():
    with emulated():
        gradient = s2s.grad(spring, backend="numba")
        assert_close(gradient(0.3), 2 * 0.3 - 3)  # of 1 - 3k + k²
    assert goes_forward(gradient)


def root_of_cubes(x, count):
    for _ in range(count):
        x = x**3
    return np.cbrt(x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_root_stays_in_reverse_since_a_zero_tangent_would_hide_its_pole():
    with emulated():
        assert np.isnan(s2s.grad(root_of_cubes, backend="numba")(0.0, 1))


def clipped(x):
    return x


@s2s.vjp_rule(clipped)
def _(cotangent, result, x):
    return (min(cotangent, 1.0),)


def tripled(x, count):
    for _ in range(count):
        x = 3 * clipped(x)
    return x


def test_a_users_rule_stays_in_reverse():
    with emulated():
        assert s2s.grad(tripled, backend="numba")(1.0, 4) == 1.0


def fading(x, count):
    t = x
    for _ in range(count):
        t = np.exp(3 * t)
    return np.exp(-t) + x


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_tangent_that_overflows_is_left_to_reverse_mode():
    with emulated():
        gradient = s2s.grad(fading, backend="numba")
        assert_close(gradient(0.0, 1), 1 - 3 / math.e)
        assert gradient(2.0, 2) == 1.0
    assert goes_forward(gradient)


def announced(x, count):
    for _ in range(count):
        print("step")
        x = np.exp(3 * x) if x > 0 else -x
    return np.exp(-x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_effects_happen_once(capsys):
    with emulated():
        assert s2s.grad(announced, backend="numba")(-2.0, 3) == 0.0
    assert capsys.readouterr().out == "step\n" * 3
