"""Random draws, sorting and recursion in and beside compiled loops."""

import logging
import random

import numba
import numpy as np
import pytest
from compiled import check_compiled, surrenders
from emulation import emulated
from support import assert_close, directional

import s2s

log = logging.getLogger(__name__)
RNG, LEGACY = np.random.default_rng(), np.random.RandomState()
P = np.array([0.7, 0.2, -0.4, 1.1])


def from_a_generator(p, n):
    x = p
    for t in range(3):
        x = np.sin(x * RNG.normal(1, p[0] > 0, 4)) + RNG.uniform(-1, 2) * RNG.exponential()
        x = x + RNG.normal(p[1], p[0]) + RNG.random(x.shape) + 1 / (n - t)
    return np.sum(x * x)


def from_the_modules(p, n):
    x = 0.0
    for t in range(201):  # past the end of the Twisters' words, and leaving a spare normal draw
        x = np.sin(x * p[0] + np.random.randn()) + np.random.rand() * np.random.lognormal(0, 0.1)
        x += random.gauss(0, 2) * p[1] + random.uniform(1, 3) * random.expovariate(2) + 1 / (n - t)
        x *= np.random.normal()
    return x


def from_an_instance(p, n):
    x = 0.0
    for t in range(3):
        x = np.sin(x * p[0] + LEGACY.standard_normal()) + LEGACY.exponential(2.0) + 1 / (n - t)
        print(t)
    return x


def of_many_distributions(p, n):
    x = 0.0
    for t in range(30):
        y = RNG.gamma(0.5, 2) + RNG.beta(2, 3) + RNG.chisquare(3) + RNG.standard_t(5) + 1 / (n - t)
        y += RNG.laplace(1) + RNG.logistic() + RNG.pareto(3) + RNG.weibull(2) + RNG.rayleigh()
        y += (
            RNG.poisson(t + 1)
            + RNG.binomial(t + 1, 0.3)
            + RNG.geometric(0.2)
            + RNG.standard_cauchy()
        )
        y += np.sum(RNG.integers(-2, 5, size=3)) + np.random.randint(t + 1) + random.randint(1, 8)
        x = np.sin(x * p[RNG.integers(4)] + y + random.randrange(t + 1))
    return x


def of_other_kinds(p, n):
    x = 0.0
    for t in range(3):
        x = np.sin(x * p[RNG.integers(4)] + RNG.vonmises(0.0, 2.0)) * np.cos(x + p[1]) + 1 / (n - t)
        x = np.tanh(x * p[2] + p[3]) * np.cos(x) + np.sin(x + 2) * np.exp(-x * x)
    return x


@numba.njit
def seed_numba():
    np.random.seed(1)
    random.seed(1)


@numba.njit
def next_in_numba():
    return np.random.randn(), random.gauss(0.0, 1.0)


@numba.njit
def from_numba(p, n):
    x = 0.0
    for t in range(3):
        x = np.sin(x * p[0] + np.random.randn()) + random.gauss(1.0, 2.0) * np.random.random()
        x += 1 / (n - t) + np.random.poisson(2.0) + np.random.randint(3) + random.randint(1, 2)
    return x


def seeded(function, *args):
    """What a call gives, and the draws that follow it."""
    RNG.bit_generator.state = np.random.PCG64(1).state
    for seed in (LEGACY.seed, np.random.seed, random.seed):
        seed(1)
    seed_numba()
    try:
        result = function(*args)
    except ZeroDivisionError:
        result = None
    sources = RNG.normal, LEGACY.normal, np.random.normal, random.gauss
    return result, [draw(0, 1) for draw in sources for _ in range(2)], next_in_numba()


def check_draws(f, n):
    want, *after = seeded(f, P, n)
    got, *left = seeded(s2s.value_and_grad(f, backend="numba"), P, n)
    assert left == after
    if want is not None:
        assert_close(got[0], want, 1e-10)
        assert_close(got[1], seeded(s2s.grad(f, backend="numpy"), P, n)[0], 1e-10)
    assert (got is None) == (want is None)


@pytest.mark.parametrize(
    "f",
    [
        from_a_generator,
        from_the_modules,
        from_an_instance,
        of_many_distributions,
        of_other_kinds,
        from_numba,
    ],
)
def test_draws_give_the_same_numbers_and_leave_the_same_state(f):
    with emulated() as kernels:
        check_draws(f, -1)
        assert kernels.did_the_work
        check_draws(f, 2)  # the kernel gives up after some draws
    derivative = s2s.value_and_grad(f, backend="numba")
    with emulated():
        derivative(P, -1)
    assert ("rewinder(" in derivative.source) == (f is not of_other_kinds)


def from_all(p, n):
    x = 0.0
    for t in range(400):
        x = np.sin(x * p[0] + np.random.randn()) + random.gauss(0, 1) * RNG.normal() + 1 / (n - t)
    return x


@pytest.mark.slow
def test_draws_in_machine_code():
    check_draws(from_all, -1)
    check_draws(from_all, 300)


@pytest.mark.slow
@pytest.mark.parametrize("f", [of_many_distributions, from_numba])
def test_numba_makes_the_other_draws_as_numpy_does(f):
    with surrenders() as messages:
        check_draws(f, -1)
    assert not messages


def in_order(p, data):
    total = 0.0
    for row in data:
        x = np.sin(np.sum(p) * row) * row
        total += np.sort(x) @ row + x[np.argsort(x)[1]] ** 2 + np.median(x) * np.percentile(x, 30)
        total += np.sum(np.sort(np.outer(x, p), axis=0)[1] * p)
    return total


@pytest.mark.parametrize("length", [4, 5, 101])
def test_sorting(length):
    data = np.random.default_rng(0).uniform(0.1, 2, (2, length))
    derivative = s2s.value_and_grad(in_order, backend="numba")
    with emulated() as kernels:
        value, gradient = derivative(P, data)
        assert_close(value, in_order(P, data), 1e-12)
        if length < 10:  # finite differences would step over the kinks of a long one
            assert_close(gradient @ P, directional(in_order, (P, data), (0,), (P,)), 1e-6)
        data[:, 1] = data[:, 2]  # NumPy decides the order of equal elements
        assert_close(derivative(P, data)[1], s2s.grad(in_order, backend="numpy")(P, data), 1e-12)
    assert kernels.did_the_work


def halves(xs):
    half = len(xs) // 2
    return xs if half < 2 else np.concatenate([halves(xs[half:]), halves(xs[:half])])


def announced(items):
    for item in items:
        if item % 4 == 0:
            print("at", item)
        yield item


def beside_a_recursion(p, data):
    weights, data, x = halves(p), halves(data), 0.0
    for t in announced(range(len(data))):
        x = np.sin(weights[0] * x + weights[3] * data[t])
        log.debug(f"x = {x:.2f}")
    return x


def test_a_recursion_a_wrapper_and_logging_leave_the_loop_compiled(caplog):
    data, gradient = np.linspace(0, 1, 9), s2s.grad(beside_a_recursion, backend="numba")
    with emulated() as kernels:
        found = gradient(P, data)
        assert not caplog.messages
        with caplog.at_level(logging.DEBUG, __name__):
            gradient(P, data)
    assert len(caplog.messages) == len(data)
    assert kernels.did_the_work
    assert "if logged" in gradient.source
    assert_close(found @ P, directional(beside_a_recursion, (P, data), (0,), (P,)), 1e-6)


def legendre(n, x):
    return (
        x**n if n < 2 else ((2 * n - 1) * x * legendre(n - 1, x) - (n - 1) * legendre(n - 2, x)) / n
    )


def recursion_in_the_loop(p, data):
    total = 0.0
    for x in data:
        total += legendre(4, np.sin(p[0] * x + total))
    return total


def test_a_recursion_of_fixed_depth_is_compiled():
    with emulated():
        check_compiled(recursion_in_the_loop, P, np.linspace(0, 1, 5))
