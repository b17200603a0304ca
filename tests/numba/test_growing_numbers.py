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


def forces(A):
    energy = 0.0
    for i in range(len(A)):
        force = sum(np.sin(A[i] - A[j]) for j in range(len(A)) if j != i)
        energy += np.sum(force**2)
    return energy


def two_layers(A):
    def layer(x):
        out = 0
        for k in range(2):
            out = out + x[k:][:3] @ A[k : k + 5]
        return out

    return np.sum(layer(np.pad(np.tanh(layer(A)), ((1, 1), (0, 0)))) ** 2)


@pytest.mark.parametrize("f", [horner, convolution, envelope, momentum, series, forces, two_layers])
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


def selected(A, least):
    total = 1.0
    for row in A:
        if row[0] > least:
            total = total + row
    return np.sum(total**2)


def test_a_number_that_no_trip_updates_stays_one():
    with emulated():
        assert s2s.value_and_grad(selected, backend="numba")(A, 2.0)[0] == 1


def scaled_in_one_branch(A):
    total = 1.0
    for row in A:
        total = total + row if row[0] > 2 else 2 * total
    return np.sum(total) * A[0, 0]


def test_an_update_that_leaves_a_number_does_not_count():
    with emulated():
        assert s2s.grad(scaled_in_one_branch, backend="numba")(A)[0, 0] == 2**6


def test_a_start_that_only_an_outer_derivative_varies():
    def inner(A, start):
        total = start
        for row in A:
            total = total * row
        return np.sum(total**2)

    def outer(start, A):
        return np.sum(s2s.grad(inner)(A, start))

    with emulated():
        assert_close(s2s.grad(outer, backend="numba")(1.5, A), 2 * outer(1.5, A) / 1.5, 1e-12)
        product = s2s.hvp(horner, backend="numba")(A, tangents=A)
    assert_close(product, s2s.hvp(horner, backend="numpy")(A, tangents=A), 1e-12)


def test_many_directions_at_once():
    jacobian = s2s.jacobian(horner, mode="forward", backend="numba")
    with emulated():
        assert_close(jacobian(A), s2s.grad(horner, backend="numpy")(A), 1e-12)
    assert "Not compiled" not in jacobian.source


def in_an_inner_loop(A, trips, least):
    total = 1.0
    for row in A:
        for k in range(trips):
            if row[0] > least:
                total = total + k * row
    return np.sum(total**2)


@pytest.mark.parametrize(("trips", "least"), [(0, 0.0), (2, 2.0), (2, 0.0)])
def test_an_inner_loop_may_make_no_update(trips, least):
    with emulated():
        value, _ = s2s.value_and_grad(in_an_inner_loop, backend="numba")(A, trips, least)
    assert value == pytest.approx(in_an_inner_loop(A, trips, least))
