"""Both sweeps of a `prange` loop are shared among threads, where that is safe."""

import math

import numba
import numpy as np
import pytest
from compiled import check_compiled, normal
from emulation import emulated
from numba import prange
from support import assert_close

import s2s


def pairs(x):
    energy = 0.0
    for i in prange(len(x)):
        for j in range(i + 1, len(x)):
            r2 = 0.0
            for k in range(3):
                r2 += (x[i, k] - x[j, k]) ** 2
            if r2 < 4.0:
                energy += (4.0 - r2) ** 3 * math.exp(-r2) / (1 + r2)
    return energy


def rows(x):
    out = np.empty(len(x))
    for i in prange(1, len(x) + 1):
        scratch = np.zeros(3)
        for k in range(3):
            scratch[k] = math.sin(x[i - 1, k]) * scratch[k - 1] + x[i - 1, k]
        out[i - 1] = np.sum(scratch**2)
    return np.sum(out * np.arange(len(x)))


def iterations(x):
    total = 0.0
    for i in prange(len(x)):
        root = 1 + x[i, 0] ** 2
        while abs(root * root - 2 - x[i, 1] ** 2) > 1e-13:
            root = (root + (2 + x[i, 1] ** 2) / root) / 2
        total -= root
    return total


def time_steps(x):
    position, force = x[:, 0].copy(), np.zeros(len(x))
    for _ in range(3):
        for i in prange(len(x)):
            pull = 0.0
            for j in range(len(x)):
                pull += math.sin(position[j] - position[i])
            force[i] = pull
        position += 0.1 * force
    return np.sum(position**3)


def recurrence(x):
    y = x[:, 0].copy()
    for i in prange(1, len(x)):
        y[i] = math.sin(y[i - 1]) * math.exp(x[i, 1])
    return np.sum(y)


def passed_through_scratch(x):
    last, total = np.empty(1), 0.0
    for i in prange(len(x)):
        if i > 0:
            total += math.exp(x[i, 0]) * last[0]
        last[0] = math.sin(i)
    return total


def reads_its_total(x):
    total = 0.0
    for i in prange(len(x)):
        total += math.sin(total + x[i, 0])
    return total


def resets_its_total(x):
    total = 0.0
    for i in prange(len(x)):
        total = total + math.exp(x[i, 0]) if i != 5 else 0.0
    return total


def stops_early(x):
    total = 0.0
    for i in prange(len(x)):
        total += math.exp(x[i, 0])
        if i == 5:
            break
    return total


def overwrites_its_input(x):
    y = x[:, 0].copy()
    for i in prange(len(x)):
        y[i] = math.sin(y[i]) * math.exp(y[i])
    return np.sum(y)


def logarithms(x):
    total = 0.0
    for i in prange(len(x)):
        total += math.log(x[i]) * math.sin(x[i])
    return total


def shared_loops(derivative):
    return derivative.source.count("if not in_parallel(")


@pytest.mark.slow
@pytest.mark.parametrize("model", [pairs, rows, iterations, time_steps])
def test_both_sweeps_use_threads(model):
    with emulated():
        assert shared_loops(check_compiled(model, normal((9, 3)))) >= 2


@pytest.mark.parametrize(
    "model", [recurrence, passed_through_scratch, reads_its_total, resets_its_total, stops_early]
)
def test_trips_that_depend_on_one_another_stay_in_order(model):
    with emulated():
        assert shared_loops(check_compiled(model, normal((9, 3)))) == 0


def test_a_trip_is_not_repeated_on_what_it_has_overwritten():
    with emulated():
        check_compiled(overwrites_its_input, normal((9, 3)))


def test_a_pullback_does_not_read_its_arguments_again():
    x = normal((9, 3))
    expected = s2s.grad(pairs, backend="numpy")(x)
    with emulated():
        pullback = s2s.vjp(pairs, backend="numba")(x)[1]
        x += normal((9, 3))
        assert_close(pullback(1.0), expected, 1e-12)


@pytest.mark.slow
def test_threads_give_the_gradient_and_the_models_errors():
    gradient = s2s.grad(numba.njit(parallel=False)(logarithms), backend="numba")
    x = np.linspace(1, 2, 500_000)
    assert_close(gradient(x), np.sin(x) / x + np.log(x) * np.cos(x), 1e-12)
    derivative = s2s.value_and_grad(logarithms, backend="numba")
    assert_close(derivative(x)[0], np.sum(np.log(x) * np.sin(x)), 1e-12)
    assert shared_loops(derivative) == 2
    x[-7] = -1.0
    with pytest.raises(ValueError, match="domain|positive"):
        derivative(x)
