"""Copies of a vector onto another part of the same array."""

import itertools

import numpy as np
import pytest
from emulation import emulated

import s2s

A = np.arange(16.0).reshape(4, 4)
WEIGHTS = np.random.default_rng(0).normal(size=(4, 4))


def row_to_column(a, i, j):
    b = a * 1.0
    for _ in range(1):
        b[:, j] = b[i]
    return np.sum(b * WEIGHTS)


def spread_out(a, i, j):
    b = a.ravel() * 1.0
    for _ in range(1):
        b[j : j + 8 : 2] = b[i : i + 4]
    return np.sum(b * WEIGHTS.ravel())


def packed(a, i, j):
    b = a.ravel() * 1.0
    for _ in range(1):
        b[:4] = b[:8:2]
    return np.sum(b * WEIGHTS.ravel())


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("model", [row_to_column, spread_out, packed])
def test_it_is_right_or_refused(model, backend):
    gradient, right = s2s.grad(model, backend=backend), set()
    for i, j in itertools.product(range(4), repeat=2):
        expected = [model(unit, i, j) for unit in np.eye(16).reshape(16, 4, 4)]
        try:
            with emulated():
                np.testing.assert_allclose(gradient(A, i, j).ravel(), expected)
            right.add((i, j))
        except s2s.CompileError as error:
            assert "Add `.copy()`" in str(error)
    assert right >= ({(3, 0)} if model is spread_out else {(0, 0), (2, 2), (3, 1)})


def test_a_mirrored_triangle_stays_in_its_kernel():
    def model(a):
        b = a * 1.0
        for i in range(len(b)):
            b[i:, i] = b[i, i:]
        return np.sum(b * WEIGHTS)

    with emulated() as kernels:
        found = s2s.grad(model, backend="numba")(A)
    assert kernels.did_the_work
    np.testing.assert_allclose(found, np.triu(WEIGHTS) + np.tril(WEIGHTS, -1).T)


def test_parallel_rows_need_no_check():
    def model(a):
        b = a * 1.0
        b[0, :] = b[1]
        b[1:, -1] = b[1:, 0]
        return np.sum(b * WEIGHTS)

    gradient = s2s.grad(model, backend="numpy")
    gradient(A)
    assert "check_copy" not in gradient.source
