"""A constant sparse matrix in products and solves."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg
from support import check

import s2s

DENSE = np.array([[3.0, 0.0, 1.0], [0.5, 2.0, 0.0], [0.0, -1.0, 4.0]])
X = np.array([0.3, -0.8, 1.1])


def products(a, x):
    return np.sin(a @ x) + (x.T @ a).T + a.T @ x + (a @ a + a) @ x


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("x", [X, np.outer(X, [1.0, 2.0]), X * (1 + 2j)])
def test_products(kind, x):
    check(products, kind(DENSE), x, wrt=(1,), ahead=False)


@pytest.mark.slow
def test_a_matrix_built_in_the_model():
    def f(x):
        laplacian = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(3, 3))
        return x @ linalg.spsolve(laplacian.tocsr(), x**2) + x @ (laplacian @ x)

    check(f, X)


def test_the_star_of_a_sparse_matrix_is_a_product():
    a = sparse.csr_matrix(DENSE)
    check(lambda x: a * x + x * a + a.dot(x), X, ahead=False)


def test_the_star_of_a_sparse_array_is_elementwise():
    a = sparse.csr_array(DENSE)
    np.testing.assert_allclose(s2s.grad(lambda x: (a * x).sum())(X), DENSE.sum(axis=0))


@pytest.mark.slow
def test_jacobian_and_hessian():
    def f(x, a):
        return np.sin(a @ x) + np.cos(x @ a)

    def total(x, a):
        return np.sum(f(x, a) ** 2)

    x, a = X, sparse.csr_array(DENSE)
    for derivative in (s2s.jacobian(f, mode="forward"), s2s.jacobian(f, mode="reverse")):
        np.testing.assert_allclose(derivative(x, a), derivative(x, DENSE))
    np.testing.assert_allclose(s2s.hessian(total)(x, a), s2s.hessian(total)(x, DENSE))
