"""What compiles whole, checked against finite differences of the model."""

import math

import numba
import numpy as np
import pytest
from compiled import check_compiled, normal, surrenders
from scipy import linalg, special
from support import assert_close

import s2s

pytestmark = pytest.mark.slow


def branches_and_exits(x, limit):
    total, best = 0, None
    for i in range(len(x) - 1, 0, -2):
        if x[i] > limit:
            break
        root = x[i] ** 2 + 1
        while root > 1.01:
            root = math.sqrt(root)
        best = root if best is None else max(best, root)
        total += root * x[i - 1] * x[(i + 3) % len(x)]
    return total + best


def rows_of_varying_length(b):
    a, n = b @ b.T + np.eye(len(b)), len(b)
    low = np.zeros((n, n))
    for j in range(n):
        low[j, j] = np.sqrt(a[j, j] - low[j, :j] @ low[j, :j])
        for i in range(j + 1, n):
            low[i, j] = (a[i, j] - low[i, :j] @ low[j, :j]) / low[j, j]
    return np.trace(low) + np.sum(low[-1])


def swapped_buffers(u0):
    u, v = u0.copy(), np.zeros_like(u0)
    for _ in range(3):
        v[1:] = np.sin(u[:-1]) * u[1:]
        v[1:] = v[:-1]
        u, v = v, u
    return u @ u


def stencil(u0):
    u = u0.copy()
    for _ in range(3):
        u[1:-1, 1:-1] += 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return np.sum(u**2 * np.roll(u0, (1, -2), (0, 1)))


def shrinking_array(x):
    for _ in range(3):
        x = np.tanh(x[1:]) - 0.5 * x[:-1]
    return x @ x


def growing_lists(a):
    states, sizes = [np.ones(len(a))], []
    for _ in range(4):
        states.append(np.tanh(a @ states[-1]))
        sizes.append(states[-1][0] ** 2)
    return np.sum(np.stack(states) ** 2) + np.sum(np.array(sizes))


def gathers_and_masks(x, pairs):
    gaps = x[pairs[:, 0]] - x[pairs[:, 1], ::-1]
    y = np.zeros(len(x))
    np.add.at(y, pairs[:, 0], np.linalg.norm(gaps, axis=1))
    y[pairs[:, 1]] = gaps[:, 0]
    return np.sum(y[y > 0] ** 2)


def reductions(x, w):
    scores = np.einsum("bid,de->bie", x, w) / np.std(x, axis=-1, keepdims=True)
    totals = special.logsumexp(scores, axis=1) - np.max(scores, axis=(0, 1))
    return np.mean(np.cumsum(np.concatenate((totals, totals**2)).reshape(-1)) ** 2)


def factorizations(a, b):
    k = a @ a.T + np.eye(len(a))
    half = linalg.solve_triangular(np.linalg.cholesky(k), b, lower=True)
    return np.sum(np.linalg.solve(a, b) * half) + np.linalg.slogdet(a)[1]


@numba.njit
def forcing(t):
    return 1.0 / (1 + t)


def checks_and_helpers(x):
    total = 0.0
    with np.errstate(all="ignore"):
        for t in range(len(x)):
            if x[t] != x[t]:
                raise ValueError(f"x[{t}] is NaN")
            total += forcing(t) * x[t] ** 2 * max(t, 2)
    return total


def parameters_in_a_dict(p, data):
    u, misfit = 1.0, 0.0
    for seen in data:
        u += 0.1 * (p["growth"] * u - p["crowding"] * u * u)
        misfit += (u - seen) ** 2
    return misfit


PAIRS = np.array([[0, 1], [2, -1], [0, 3], [4, 1]])
MODELS = [
    (branches_and_exits, normal(9), 5.0),
    (rows_of_varying_length, normal((4, 4))),
    (swapped_buffers, normal(8)),
    (stencil, normal((9, 10))),
    (shrinking_array, normal(8)),
    (growing_lists, normal((3, 3))),
    (gathers_and_masks, normal((5, 3)), PAIRS),
    (reductions, normal((2, 8, 9)), normal((9, 8))),
    (factorizations, normal((9, 9)), normal((9, 2))),
    (parameters_in_a_dict, {"growth": 0.3, "crowding": 0.1}, [1.0, 1.2, 0.9]),
    (checks_and_helpers, normal(5)),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model[0].__name__)
def test_compiles_whole(model):
    check_compiled(*model)


def recurrence(x):
    y = x.copy()
    for i in range(1, len(x)):
        y[i] = math.sin(y[i - 1]) * x[i]
    return y


def test_both_modes_compile_and_a_pullback_can_be_repeated():
    x, seed = normal(6), normal(6)
    expected = s2s.vjp(recurrence)(x)[1](seed)
    vjp, jvp = s2s.vjp(recurrence, backend="numba"), s2s.jvp(recurrence, backend="numba")
    with surrenders() as messages:
        given = x.copy()
        _, pullback = vjp(given)
        given[:] = 0
        assert_close(pullback(seed), expected, 1e-13)
        assert_close(pullback(seed), expected, 1e-13)
        assert_close(jvp(x, tangents=seed), s2s.jvp(recurrence)(x, tangents=seed), 1e-13)
    assert not messages
    for derivative in (vjp, jvp):
        assert "    for " not in derivative.source.split("_numpy(")[0]


def with_a_spectrum(x):
    y = x.copy()
    for i in range(1, len(x)):
        y[i] = y[i - 1] * x[i]
    return np.sum(np.abs(np.fft.fft(y)) ** 3)


def test_what_is_not_compiled_is_named_and_the_loops_round_it_still_are():
    source = check_compiled(with_a_spectrum, normal(6), whole=False).source
    line = with_a_spectrum.__code__.co_firstlineno + 4
    assert f"# Not compiled: `fft` on line {line}" in source
    assert "    for " not in source.split("_numpy(")[0]


def test_a_conversion_to_the_same_type_gives_the_array_itself():
    def model(x):
        y = x * x
        same, copied = np.float64(y), +y
        for i in range(len(x)):
            y[i] *= x[i - 1]
        return np.sum(same * copied)

    check_compiled(model, normal(4), whole=False)
