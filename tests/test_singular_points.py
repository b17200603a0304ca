"""First derivatives where the plain chain rule gives NaN, though the true one is finite."""

import math

import numpy as np
import pytest
from emulation import emulated
from support import assert_close, directional, generic

import s2s

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

W = np.array([0.3, -0.2, 0.5])
X = np.random.default_rng(0).normal(size=(6, 3))
X[2, 1] = np.nan
OK = ~np.isnan(X).any(axis=1)
INFINITE = np.where(np.isnan(X), np.inf, X)
STACK = X[:, :, None] * X[:, None] + np.eye(3)
POINTS = np.array([[0.0, 0.0, 0.0], [0.6, 0.8, 0.1]])
LOGS = np.array([[-np.inf, 0.0, 1.0], [-np.inf, -np.inf, 2.0]])
WEIGHTS = np.array([1.0, 0.0, 2.0])


def slopes(f, x):
    return np.array([directional(f, (x,), (0,), (unit,)) for unit in np.eye(len(x))])


def overwritten(w):
    y = X @ w
    y[~OK] = 0
    return np.sum(y**2)


def skipped(w):
    total = 0.0
    for i in range(len(X)):
        y = X[i] @ w
        if OK[i]:
            total += y**2
    return total


DISCARDING = {
    "nansum": lambda w: np.nansum((X @ w - 1) ** 2),
    "where": lambda w: np.sum(np.where(OK, np.dot(INFINITE, w), 0) ** 2),
    "slice": lambda w: np.sum(np.einsum("ij,j->i", X, w)[3:] ** 2),
    "layers": lambda w: np.sum((np.tanh(X @ np.outer(w, w)) @ w)[OK]),
    "var": lambda w: np.sum(np.var(INFINITE * w, axis=1)[OK]),
    "solve": lambda w: np.sum(np.linalg.solve(np.eye(3) + np.diag(w), X.T).T[OK] ** 2),
    "stack": lambda w: np.sum(np.linalg.solve(STACK, w)[OK] ** 2),
    "polyval": lambda w: np.nansum(np.polyval(w, X[:, 1]) ** 2),
    "convolve": lambda w: np.nansum(np.convolve(X[:, 1], w) ** 2),
    "overwritten": overwritten,
    "skipped": skipped,
}


def matern(r):
    return np.sum((1 + r) * np.exp(-r))


def gaps(w):
    z = POINTS * w
    return z[:, None] - z[None]


def in_loops(w):
    total = 0.0
    for i in range(2):
        for j in range(2):
            s = 0.0
            for k in range(3):
                d = (POINTS[i, k] - POINTS[j, k]) * w[k]
                s += WEIGHTS[k] * d * d
            total += math.exp(-math.sqrt(s))
    return total


def in_a_table(w):
    table = np.zeros((2, 2))
    for i in range(2):
        for j in range(2):
            d = (POINTS[i] - POINTS[j]) * w
            table[i, j] = d @ d
    return matern(np.sqrt(table))


def quadratic_form(w):
    d = POINTS[0] * w
    return matern(np.sqrt(d @ STACK[0] @ d)) + w[0]


ROOTS = {
    "sum": lambda w: matern(np.sqrt(5 * np.sum(gaps(w) ** 2, axis=-1))),
    "power": lambda w: matern(np.mean(np.square(gaps(w)) / w**2 * w[0], axis=-1) ** 0.5),
    "einsum": lambda w: matern(np.sqrt(np.einsum("ijk,ijk->ij", gaps(w), gaps(w)))),
    "generator": lambda w: matern(np.sqrt(sum(gaps(w)[..., k] ** 2 for k in range(3)))),
    "underflow": lambda w: np.sum(np.sqrt(w[0] * np.exp(-((w * np.array([1, 200, 2])) ** 2)))),
    "loops": in_loops,
    "table": in_a_table,
    "form": quadratic_form,
}
EMPTY_SUMS = {
    "chain": lambda w: np.logaddexp(np.logaddexp(w[0] - np.inf, w[1] - np.inf), w[2] ** 2),
    "arrays": lambda w: np.sum(np.logaddexp2(np.logaddexp2(w + LOGS[0], w * w + LOGS[1]), 2 * w)),
    "reduce": lambda w: np.logaddexp.reduce(np.logaddexp.reduce(LOGS + w, axis=0)),
}
FINITE = DISCARDING | ROOTS | EMPTY_SUMS


@pytest.mark.parametrize("name", FINITE)
def test_a_finite_derivative_is_found(name):
    f = FINITE[name]
    want = slopes(f, W)
    assert_close(s2s.grad(f, backend="numpy")(W), want)
    assert_close(s2s.jvp(f, backend="numpy")(W, tangents=W)[1], want @ W)


@pytest.mark.parametrize("f", [overwritten, skipped, in_loops])
def test_it_is_found_ahead_of_the_call_and_in_kernels(f):
    want = slopes(f, W)
    assert_close(generic(f, 0, "grad")(W), want)
    with emulated():
        assert_close(s2s.grad(f, backend="numba")(W), want)


@pytest.mark.parametrize("name", ["nansum", "var"])
def test_second_derivatives_leave_out_discarded_rows(name):
    f = DISCARDING[name]
    want = slopes(s2s.grad(f, backend="numpy"), W)
    assert_close(s2s.hessian(f, backend="numpy")(W), want)
    assert_close(s2s.hvp(f, backend="numpy")(W, tangents=W), want @ W)


def test_a_kernel_keeps_the_work_when_nothing_is_nan():
    def f(w, x):
        return np.nansum((x @ w) ** 2)

    with emulated() as kernels:
        got = s2s.grad(f, backend="numba")(W, X[OK])
    assert kernels.did_the_work
    assert_close(got, 2 * X[OK].T @ X[OK] @ W)


def test_a_nan_that_is_used_stays():
    assert np.isnan(s2s.grad(lambda w: np.sum((X @ w)[1:]))(W)[1])


def test_an_infinity_that_a_used_entry_depends_on_is_not_replaced():
    rows = np.array([[-np.inf, 1.0], [np.nan, 1.0]])
    got = s2s.grad(lambda a: np.logaddexp.reduce(a, axis=1)[0])(rows)
    assert_close(got[0], np.array([0.0, 1.0]))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.cos(np.sqrt(np.sum(x**2 * np.array([1.0, -1.0])))),
        lambda x: np.cos(np.sqrt(x[0] ** 2 - 1)),
        lambda x: np.cos(np.sqrt((x[0] - 1) * x[1] ** 2)),
    ],
)
def test_a_true_pole_is_no_norm(f):
    assert np.isnan(s2s.grad(f)(np.ones(2))[0])
