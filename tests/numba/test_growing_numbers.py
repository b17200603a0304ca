"""Variables that start as a number and become an array, as in `total = 0; total += row`."""

import numpy as np
import pytest
from compiled import check_compiled
from emulation import emulated
from support import assert_close

import s2s

A = np.random.default_rng(0).random((6, 5))


def horner(A):
    p = 0.0
    for c in A[0]:
        p = p * A[1] + c
    return np.sum(p**2)


def convolution(A):
    out, (n, m) = 0, A.shape
    for a in range(3):
        for b in range(2):
            out += A[a : n - 2 + a, b : m - 1 + b] * A[a, b]
    return np.sum(out**2)


def envelope(A):
    top = -np.inf
    for row in A:
        top = np.maximum(top, np.sin(row))
    return np.sum(top**2)


def momentum(A):
    x, v = A[0], 0.0
    for _ in range(5):
        v = v / 1.1 - 0.1 * np.sin(x)
        x = x + v
    return np.sum(x**2)


def series(A, terms=4):
    total, k = 1, 0
    while k < terms:
        total = total + np.sin(A[k])
        k += 1
    return np.sum(total**2)


@pytest.mark.parametrize("f", [horner, convolution, envelope, momentum, series])
def test_the_loop_is_compiled(f):
    with emulated():
        check_compiled(f, A)


def test_a_loop_with_no_trips_leaves_the_number():
    with emulated():
        value, gradient = s2s.value_and_grad(series, backend="numba")(A, 0)
    assert value == 1
    assert not gradient.any()


def summed_while_a_number(A):
    total, loss = 0.0, 0.0
    for row in A:
        loss = loss + np.sum(total + row[0])
        total = total + row
    return loss


def handed_on_while_a_number(A):
    total, before = 1.0, 0.0
    for row in A[:1]:
        before, total = total * row[0], total + row
    return np.sum(before) + np.sum(total)


def started_from_an_input(A):
    total = A[0, 0]
    for row in A:
        total = total + np.sin(row)
    return np.sum(total**2)


@pytest.mark.parametrize(
    "f", [summed_while_a_number, handed_on_while_a_number, started_from_an_input]
)
def test_a_number_that_could_be_told_from_an_array_stays_one(f):
    value, gradient = s2s.value_and_grad(f, backend="numpy")(A)
    s2s.check_grad(f, A)
    with emulated():
        assert_close(s2s.value_and_grad(f, backend="numba")(A), (value, gradient), 1e-12)
        assert_close(s2s.grad(f, backend="numba")(A), gradient, 1e-12)
        assert_close(s2s.jacobian(f, mode="forward", backend="numba")(A), gradient, 1e-12)
