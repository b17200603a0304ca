"""Sparse matrices that carry a derivative."""

import inspect
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import sparse_models
from scipy.sparse import linalg
from sparse_models import LINE, V, W, square
from support import assert_close, check, directional

import s2s

X = np.array([0.7, 1.3, 0.9, 1.1, 0.6])
QUICK = ("duplicates", "solves")
MODELS = [
    pytest.param(f, id=name, marks=() if name in QUICK else pytest.mark.slow)
    for name, f in vars(sparse_models).items()
    if inspect.isfunction(f) and f.__module__ == "sparse_models" and f is not square
]
pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseWarning")


@pytest.mark.parametrize("model", MODELS)
def test_model(model):
    check(model, X, ahead=False, tolerance=1e-6)


def test_entries_that_are_zero_or_cancel_keep_their_derivative():
    def f(x):
        A, written = square(x), sp.lil_matrix((3, 3))
        written[1, 0] = x[1] - 1
        row, column = sp.csr_matrix(x[None, 2:4]), sp.csr_matrix([[1.0], [-1.0]])
        total = A - square(np.ones(5)) + sp.diags(x[:3] - 1) + written
        return V @ total @ V + (row @ column).sum()

    assert_close(s2s.grad(f)(np.ones(5)), np.array([f(1 + e) for e in np.eye(5)]) - f(np.ones(5)))


def test_data_is_refused_where_scipy_has_dropped_an_entry():
    gradient = s2s.grad(lambda x: np.mean((sp.diags(x, format="csr") + sp.eye(2)).data))
    assert_close(gradient(np.array([1.0, 2.0])), np.full(2, 0.5))
    with pytest.raises(s2s.CompileError, match="leaves out entries"):
        gradient(np.array([1.0, -1.0]))


def test_a_write_into_an_outside_matrix_is_refused():
    def f(x):
        A = LINE.tocsr()
        A[0, 0] = x
        return A.sum()

    with pytest.raises(s2s.CompileError, match="outlives the call"):
        s2s.grad(f)(1.0)


@pytest.mark.filterwarnings("ignore:Matrix is exactly singular")
def test_a_singular_matrix_gives_an_error():
    def f(k):
        D = sp.diags([-1.0, 1.0], [0, 1], shape=(3, 4))
        return linalg.spsolve(D.T @ sp.diags(k) @ D, np.ones(4))[0]

    gradient = s2s.grad(f)
    for k in ([1.0, 1.0, 1.0], [0.1, 0.7, 0.3]):  # rounding hides that the second is singular
        with pytest.raises(s2s.CompileError, match="is singular"):
            gradient(np.array(k))


def test_a_solve_that_does_not_converge_gives_an_error():
    def f(x):
        return np.sum(linalg.cg(LINE + sp.diags(x), W, maxiter=1)[0])

    for derivative in (s2s.grad(f), lambda x: s2s.jvp(f)(x, tangents=W)):
        with pytest.raises(s2s.CompileError, match="did not converge"):
            derivative(X)


def test_an_operator_that_changes_after_its_solve_gives_an_error():
    def f(x):
        k = x.copy()
        u = linalg.cg(linalg.LinearOperator((5, 5), lambda v: k * v), W, rtol=1e-12)[0]
        k *= 2
        return u @ k

    with pytest.raises(s2s.CompileError, match="was changed"):
        s2s.grad(f)(X)


@pytest.mark.slow
def test_the_reverse_sweep_reuses_the_factors_and_nothing_is_dense(monkeypatch):
    def f(k):
        A = sp.diags([-k[1:-1], k[:-1] + k[1:], -k[1:-1]], [-1, 0, 1], format="csc")
        u = np.ones(len(k) - 1)
        for _ in range(3):
            u = linalg.spsolve(A + A.T @ A, u)
        return u[0]

    gradient, k, calls, splu = s2s.grad(f, backend="numpy"), np.ones(20), [], linalg.splu
    gradient(k)
    monkeypatch.setattr(linalg, "splu", lambda *args: calls.append(1) or splu(*args))
    tracemalloc.start()
    gradient(np.ones(4000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(calls) == 1 and peak < 4000 * 2000


@pytest.mark.slow
def test_an_outer_derivative_passes_through_an_inner_constant_matrix():
    def f(b, x):
        A = (LINE + sp.diags(x)).tocsc()
        return np.sum(linalg.spsolve(A, b) ** 2) + (A @ b) @ linalg.splu(A).solve(b)

    def outer(x):
        return s2s.grad(f)(W, x) @ W

    assert_close(s2s.grad(outer)(X) @ W, directional(outer, (X,), (0,), (W,)))


def test_a_sparse_result_is_refused():
    for derivative in (s2s.vjp(square), s2s.jacobian(square)):
        with pytest.raises(s2s.CompileError, match="Return an array"):
            derivative(X)


def test_a_matrix_that_leaves_the_function_is_scipy_s():
    _, A = s2s.grad(lambda x: (square(x).sum(), square(x)), has_aux=True)(X)
    _, [B] = s2s.grad(lambda x: (square(x).sum(), [square(x)]), has_aux=True)(X)
    assert type(A) is sp.csr_matrix and isinstance(B, sp.csr_matrix)
    assert_close(B @ V, A @ V)
    assert_close(linalg.spsolve(A, V), linalg.spsolve(square(X), V))
