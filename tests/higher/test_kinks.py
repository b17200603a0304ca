"""Second derivatives of smooth functions that are written with kinks, on the kink."""

import math
from itertools import islice

import numpy as np
import pytest
from emulation import emulated
from support import assert_close

import s2s

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ZERO, V = np.zeros(2), np.array([0.6, -0.3])


def matern(r):
    return (1 + r + r**2 / 3) * np.exp(-r)


def in_a_loop(z):
    total = 0.0
    for k in range(len(z)):
        total += max(z[k], 0.0) + math.log1p(math.exp(-abs(z[k])))
    return total


def huber(e):
    size = np.abs(e)
    inside = np.minimum(size, 1.0)
    return np.sum(0.5 * inside**2 + size - inside)


def log_sum(x):
    top = np.max(x)
    return top + np.log(np.sum(np.exp(x - top)))


def logistic(z):
    return np.sum(np.maximum(z, 0) - z + np.log1p(np.exp(-np.abs(z))))


def with_where(x):
    z = x + x**2
    return np.sum(np.where(z > 0, z, 0) + np.log(1 + np.exp(-np.abs(z))))


# Each with its Hessian at 0. A number stands for that multiple of the identity.
RIGHT = {
    "logistic": (logistic, 0.25),
    "where": (with_where, 1.25),
    "logaddexp": (lambda z: np.sum(np.logaddexp(0, z)), 0.25),
    "loop": (in_a_loop, 0.25),
    "norm": (lambda x: matern(np.linalg.norm(x)), -1 / 3),
    "root": (lambda x: matern(np.sqrt(5 * (x @ x))), -5 / 3),
    "product": (lambda x: np.sum(np.abs(x) * np.abs(-x)), 2),
    "twice": (lambda x: np.sum(np.abs(x) * np.abs(x)), 2),
    "hypot": (lambda x: np.cos(np.hypot(x[0], x[1])), -1),
    "halves": (lambda x: np.sum(np.maximum(x, 0) ** 2 + np.minimum(x, 0) ** 2), 2),
    "huber": (huber, 1),
    "log_sum": (log_sum, 0.5 * np.eye(2) - 0.25),
    "dead": (lambda x: np.sum(np.tanh(np.maximum(ZERO * x, 0) + x) ** 2), 2),
}
RIGHT_OR_NAN = {
    "two kinks": (lambda x: np.sum(np.abs(x) * np.abs(2 * x)), 4),
    "dot": (lambda x: np.abs(x) @ np.abs(x), 2),
    "touching": (lambda x: np.sum(np.maximum(x * x, 0)), 2),
    "fourth": (lambda x: np.sum(np.sqrt(x**4)), 2),
    "extremes": (lambda x: np.max(x) ** 2 + np.min(x) ** 2, 2),
    "inner": (lambda x: s2s.value_and_grad(logistic)(x)[0], 0.25),
    "sign": (lambda x: np.sum((np.sign(x) * x) ** 2), 2),
    "clip": (lambda x: np.sum(np.clip(x, 0, 1) ** 2 + np.clip(x, -1, 0) ** 2), 2),
}


def products(f):
    """The Hessian at 0 times V: forward over reverse, reverse over forward, and twice reverse."""
    gradient = s2s.grad(f)
    yield s2s.hessian(f, backend="numpy")(ZERO) @ V
    yield s2s.hvp(f, backend="numpy")(ZERO, tangents=V)
    yield s2s.grad(lambda x: gradient(x) @ V, backend="numpy")(ZERO)


@pytest.mark.parametrize("name", RIGHT)
def test_the_second_derivative_is_right(name):
    f, hessian = RIGHT[name]
    for got in islice(products(f), None if name in ("logistic", "norm") else 1):
        assert_close(got, np.dot(hessian, V), 1e-12)


@pytest.mark.parametrize("name", RIGHT_OR_NAN)
def test_it_is_never_another_finite_number(name):
    f, hessian = RIGHT_OR_NAN[name]
    for got in islice(products(f), None if name in ("two kinks", "touching") else 1):
        assert np.all(np.isnan(got) | np.isclose(got, np.dot(hessian, V))), got


@pytest.mark.slow
def test_a_kernel_gives_the_same():
    with emulated() as kernels:
        assert_close(s2s.hvp(logistic, backend="numba")(ZERO, tangents=V), 0.25 * V)
    assert kernels.did_the_work


@pytest.mark.parametrize(
    ("f", "curvature"),
    [
        (lambda x: abs(x * np.sin(x)), 2),
        (lambda x: abs(np.exp(x) - 1 - x), 1),
        (lambda x: np.maximum(np.exp(x), 1 + x), 1),
        (lambda x: np.copysign(x, 1) ** 2, 2),
    ],
)
def test_a_kink_that_is_only_touched_is_right_or_nan(f, curvature):
    found = s2s.hessian(f)(0.0)
    assert np.isnan(found) or found == pytest.approx(curvature)
