"""Everyday expressions stay in the kernel of the loop that holds them."""

import itertools
import math

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import scipy.stats
from compiled import check_compiled
from emulation import emulated
from numpy.lib.stride_tricks import sliding_window_view
from support import assert_close

import s2s

A = np.random.default_rng(0).uniform(0.1, 0.9, (4, 5))

COMPREHENSIONS = {
    "numbers": lambda A, v: np.array([v[i] * v[i - 1] for i in range(len(v))]),
    "rows": lambda A, v: np.stack([np.roll(row, i) for i, row in enumerate(A)], axis=1),
    "filtered": lambda A, v: np.array([x * x for x in v if x > 0.15]),
    "pairs": lambda A, v: np.array([(x, x * x) for x in v]),
    "nested": lambda A, v: np.array([[np.exp(x * y) for x in v] for y in A[:, 0]]),
    "nested, then indexed": lambda A, v: v * [[x * y for x in v] for y in v][2][-1],
    "joined": lambda A, v: np.concatenate([A * x for x in v], axis=1),
    "one above another": lambda A, v: np.vstack([v * row for row in A]),
    "side by side": lambda A, v: np.column_stack([v * row for row in A]),
    "summed": lambda A, v: np.sum([v * row for row in A], axis=0),
}
REARRANGEMENTS = {
    "starred shape": lambda A, v: np.ones((2, *A.shape)) * v,
    "tile": lambda A, v: np.tile(A, (2, 1, 3)),
    "tile by a number": lambda A, v: np.tile(A, 2),
    "repeat": lambda A, v: np.repeat(A, 2, axis=0),
    "repeat flat": lambda A, v: np.repeat(A, 3),
    "rot90": lambda A, v: np.rot90(A) * np.rot90(A, -1),
    "roll flat": lambda A, v: np.roll(A, 3),
    "fftshift": lambda A, v: np.fft.fftshift(A) * np.fft.ifftshift(A, 1),
    "windows": lambda A, v: sliding_window_view(A, (2, 3)),
    "r_": lambda A, v: np.r_[v[0], v, 0.0] * np.atleast_2d(v[1]),
    "cumprod": lambda A, v: np.cumprod(A, axis=0) * np.cumprod(v),
    "cumprod through zeros": lambda A, v: np.cumprod(A - A[1, 2] * (A[1, 2] == A), axis=1),
    "nanmean": lambda A, v: np.nanmean(A, axis=0),
}
INDICES = {
    "combinations": lambda A, v: [v[i] * j for i, j in itertools.combinations(range(5), 2)],
    "triples of items": lambda A, v: [a * b**2 + c for a, b, c in itertools.combinations(v, 3)],
    "product": lambda A, v: [A[i, j] for i, j in itertools.product(range(3), range(4, 0, -2))],
    "repeated product": lambda A, v: [A[at] for at in itertools.product(range(3), repeat=2)],
    "ndindex": lambda A, v: [A[at] for at in np.ndindex(A.shape)],
    "ndenumerate": lambda A, v: [x * i - j for (i, j), x in np.ndenumerate(A)],
    "membership": lambda A, v: [v[i] for i in range(5) if i in (0, 2, 3) and i not in [2]],
    "flatnonzero": lambda A, v: v[np.flatnonzero(v > 0.15)],
    "ix_": lambda A, v: A[np.ix_([2, 0], [1, 1, 4])],
    "factorial": lambda A, v: [v[0] ** k / math.factorial(k) for k in range(9)],
}
SMALL_THINGS = {
    "isclose": lambda A, v: A * np.isclose(A, v, rtol=0.5) * np.allclose(v, v + 1e-9),
    "math.isclose": lambda A, v: [x * math.isclose(x, v[0], rel_tol=0.4) for x in v],
    "any and all": lambda A, v: v * any(v > 0.15) * (1 + all(v > 2)),
    "real range": lambda A, v: np.arange(1, 1.3, 0.1)[:, None] * v + np.arange(5.0),
    "item": lambda A, v: v * (v[None] @ np.ascontiguousarray(v[:, None])).item(),
    "scipy.linalg": lambda A, v: (
        scipy.linalg.inv(S := A @ A.T + np.identity(4)) * scipy.linalg.det(S)
        + scipy.linalg.solve(S, A[:, 0])
    ),
    "waves": lambda A, v: np.abs(np.sum(np.exp(1j * A - v), axis=0)),
}
SPECIAL = {
    "gamma": lambda A, v: scipy.special.gamma(v) + scipy.special.gammaln(A),
    "erfinv": lambda A, v: scipy.special.erfinv(A) * scipy.special.logit(v[0]),
    "expit": lambda A, v: scipy.special.expit(60 * A - 30),
    "bessel": lambda A, v: scipy.special.j0(A) + scipy.special.xlog1py(A, v),
    "density": lambda A, v: scipy.stats.norm.logpdf(A, v, v[0]),
}


EVERY = COMPREHENSIONS | REARRANGEMENTS | INDICES | SMALL_THINGS | SPECIAL


def check_in_a_loop(expression):
    def model(A, trips):
        total = 0.0
        for _ in range(trips):
            A = 0.9 * A
            found = np.ravel(np.array(expression(A, A[1])))
            total += np.sum(np.sin(found) * np.arange(1, len(found) + 1))
        return total

    assert "call_out" not in check_compiled(model, A, 3).source


@pytest.mark.parametrize("name", ["nested", "tile", "combinations", "isclose", "gamma"])
def test_in_emulation(name):
    with emulated():
        check_in_a_loop(EVERY[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", EVERY)
def test_all_in_emulation(name):
    with emulated():
        check_in_a_loop(EVERY[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nested", "filtered", "waves", "gamma", "bessel"])
def test_in_machine_code(name):
    check_in_a_loop(EVERY[name])


@pytest.mark.slow
def test_complex_functions_at_the_ends_of_their_range():
    def model(z, weights):
        return np.sum(np.abs(z) * weights), (np.abs(z), np.exp(z / 1e200))

    z = np.array([0, 3e-310 + 4e-310j, 1e-200j, 3e200 - 4e200j, 1 + 1j, -7e202 + 1j] * 3)
    _, found = s2s.grad(model, 1, "numba", has_aux=True)(z, np.ones(18))
    for ours, numpys in zip(found, model(z, 1.0)[1]):
        np.testing.assert_allclose(ours, numpys, rtol=1e-13)


def trajectory(A):
    y = np.array([1.0, 0.0])
    history = [y]
    for _ in range(5):
        y = y + 0.1 * np.array([[0, A[0, 0]], [-1, 0]]) @ np.sin(y)
        history.append(y)
    return np.sum(np.array(history) ** 2 * np.array([x * x for x in A[1, :2]]))


@pytest.mark.parametrize("kind", [s2s.jvp, s2s.hvp])
def test_lists_in_other_kinds_of_derivative(kind):
    fast = kind(trajectory, backend="numba")
    with emulated():
        found = fast(A, tangents=A)
    assert_close(found, kind(trajectory, backend="numpy")(A, tangents=A), 1e-12)
    assert "Not compiled" not in fast.source
