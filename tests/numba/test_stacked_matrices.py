"""Factorizations of a stack of matrices, in kernels."""

import numpy as np
import pytest
from compiled import check_compiled, normal, surrenders
from emulation import emulated

import s2s

pytestmark = pytest.mark.slow


def determinants(a):
    return np.sum(np.sin(np.linalg.det(a)))


def log_determinants(a):
    sign, size = np.linalg.slogdet(a)
    return np.sum(sign * size**2)


def inverses(a):
    return np.sum(np.sin(np.linalg.inv(a)) * a)


def factors(a):
    return np.sum(np.sin(np.linalg.cholesky(a @ np.swapaxes(a, -1, -2))))


def solutions(a, b):
    return np.sum(np.sin(np.linalg.solve(a, b)))


def matrices(*shape):
    """Well conditioned, but in need of pivots."""
    return 0.3 * normal(shape) + 1.5 * np.eye(shape[-1])[::-1]


@pytest.mark.parametrize("shape", [(20, 3, 3), (2, 3, 10, 10)])
@pytest.mark.parametrize("f", [determinants, log_determinants, inverses, factors])
def test_each_matrix_of_a_stack(f, shape):
    check_compiled(f, matrices(*shape) / 1.5)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((6, 4, 4), (4,)),
        ((6, 4, 4), (6, 4, 1)),
        ((4, 4), (6, 4, 2)),
        ((5, 1, 9, 9), (3, 9, 2)),
    ],
)
def test_the_sides_of_a_solve_broadcast(left, right):
    check_compiled(solutions, matrices(*left), normal(right), wrt=(0, 1))


def test_one_singular_matrix_of_a_stack_has_its_cofactors():
    a = np.array([[[1.0, 2], [3, 5]], [[1, 2], [2, 4]]])
    with surrenders():
        found = s2s.grad(determinants, backend="numba")(a)
    cofactors = a[:, ::-1, ::-1] * [[1, -1], [-1, 1]]
    np.testing.assert_allclose(found, np.cos([-1, 0])[:, None, None] * cofactors, atol=1e-14)
    with pytest.raises(np.linalg.LinAlgError):
        s2s.grad(inverses, backend="numba")(a)


@pytest.mark.parametrize("f", [determinants, inverses, factors])
@pytest.mark.parametrize("shape", [(7, 3, 3), (2, 40, 40)])
def test_routines_stay_within_their_arrays(f, shape):
    a = matrices(*shape) / 1.5
    with emulated() as kernels:
        found = s2s.grad(f, backend="numba")(a)
    assert kernels.did_the_work
    np.testing.assert_allclose(found, s2s.grad(f, backend="numpy")(a), rtol=1e-6, atol=1e-9)
