"""Masks, reshaping and products, in the forms that kernels have a quick way for."""

import re

import numpy as np
import pytest
from compiled import check_compiled, kernels_in, normal
from emulation import emulated
from support import assert_close

import s2s


def rings(data, radius, count):
    total = 0.0
    for i in range(count):
        inside = np.logical_and(i / count <= radius, radius < (i + 1) / count)
        total += np.sum(data[inside] ** 2) ** 2
    return total


def masked_update(x):
    y = x * 1.0
    y[y > 0] = y[y > 0] ** -0.5
    return np.sum(y * x)


def changing_mask(x):
    mask = x > 0
    first = np.sum(x[mask] ** 2)
    mask[:3] = True
    return first * np.sum(x[mask])


def stacked(A, C):
    A = A * 1.0
    n, m, k = A.shape
    A[:] = np.reshape(np.reshape(A, (n, m, 1, k)) @ C, (n, m, k))
    return np.sum(np.sin(A))


def stack_of_views(A, C):
    return np.sum(np.sin(np.swapaxes(A, 0, 1) @ C.T)) + np.sum(np.cos(A[:2] @ C))


def reshaped_view(A):
    A = A * 1.0
    flat = A.reshape(-1)
    A[0, 0] = A[1, 1] ** 2
    return np.sum(flat**3)


def factored(A, B):
    L = np.linalg.cholesky(A @ A.T + np.eye(len(A)))
    return np.sum(np.sin(L @ B)) + np.sum(np.cos(B.T @ L.T))


FIXED = np.eye(4) + 0.1


def added_to_a_factor(A, B):
    product = A @ B
    return np.sum(np.sin(product)) + np.sum(np.linalg.cholesky(FIXED) * product)


def resolvent(A, B):
    shifted = A + 2j * np.eye(len(A))
    return np.sum(np.abs(np.linalg.solve(shifted, B)) ** 2) + np.sum(np.linalg.inv(shifted)).real


def nearest(centres, points):
    return np.sum(np.min(np.sum((points[:, None, :] - centres) ** 2, axis=2), axis=1))


def last_column(X):
    Y = np.cross(X[:, :3], X[:, 1:] ** 2)
    return np.sum((Y[:, :2] / (9 + Y[:, 2:])) ** 2)


def whitened(Q, x):
    z = np.einsum("kij,nkj->nki", Q, np.sin(x))
    scores = np.sum(z**2, axis=2) - np.mean(z, axis=(0, 2))
    return np.sum(np.max(scores, axis=1) * np.exp(-np.sum(scores, axis=1, keepdims=True)).T)


def turned(A, b):
    B = np.sin(np.transpose(A, (2, 0, 1)) * b) + 1.0
    C = np.zeros(A.shape)
    np.transpose(C, (2, 0, 1))[:] += B
    return np.sum(np.sum(B, axis=1) ** 2) + np.sum(np.ravel(B)[::2] ** 3) + np.sum(C * A)


CASES = [
    (rings, normal(200), (np.arange(200) % 13 + 0.5) / 10, 5),
    (masked_update, np.sign(normal((5, 70))) + 0.1 * normal((5, 70))),
    (masked_update, -np.ones((3, 4))),
    (changing_mask, normal(9)),
    (stacked, normal((3, 4, 9)), normal((9, 9))),
    (stack_of_views, normal((3, 4, 9)), normal((9, 9))),
    (factored, normal((10, 10)), normal((10, 3))),
    (resolvent, normal((10, 10)), normal((10, 3))),
    (resolvent, normal((3, 3)), normal((3, 2))),
    (nearest, normal((3, 9)), normal((20, 9))),
    (last_column, normal((5, 4))),
    (whitened, 0.3 * normal((2, 3, 4)), normal((5, 2, 4))),
    (turned, normal((2, 3, 4)), normal(3)),
    (added_to_a_factor, normal((4, 4)), normal((4, 4))),
]


def check(f, *args, whole=True):
    wrt = tuple(k for k, arg in enumerate(args) if np.ndim(arg))
    return check_compiled(f, *args, wrt=wrt, whole=whole)


def quick_if(condition, *values):
    return pytest.param(*values, marks=[] if condition else pytest.mark.slow)


@pytest.mark.parametrize(
    "case",
    [quick_if(k in (1, 4, 12), case) for k, case in enumerate(CASES)],
    ids=lambda case: case[0].__name__,
)
def test_emulated(case):
    with emulated() as kernels:
        check(*case)
    assert kernels.did_the_work


@pytest.mark.slow
@pytest.mark.parametrize("case", [CASES[k] for k in (0, 4, 6, 7)], ids=lambda c: c[0].__name__)
def test_compiled(case):
    check(*case)


def test_a_reshaped_view_still_sees_later_writes():
    A = normal((3, 4))
    with emulated():
        found = s2s.grad(reshaped_view, backend="numba")(A)
    wanted = 3 * A**2
    wanted[0, 0], wanted[1, 1] = 0, wanted[1, 1] + 6 * A[1, 1] ** 5
    assert_close(found, wanted, 1e-12)


def test_a_mask_of_fixed_arrays_is_not_saved():
    gradient = s2s.grad(rings, backend="numpy")
    gradient(*CASES[0][1:])
    assert not [
        line
        for line in gradient.source.split("\n")
        if "append" in line and re.search(r"\binside", line)
    ]


def covariances(data):
    count = data.shape[1]
    out = np.zeros((count, count))
    for i in range(count - 1):
        out[i + 1 :, i] = out[i, i + 1 :] = data[:, i] @ data[:, i + 1 : count]
    return np.sum(np.sin(out))


def earlier_rows(rows):
    total = 0.0
    for i in range(1, len(rows)):
        total += np.sum(np.sin(np.dot(rows[:i], rows[i, :])))
    return total


def recurrent(W, xs):
    h = np.zeros(len(W))
    for t in range(len(xs) - 1):
        h = np.tanh(W @ xs[t] + h)
    return np.sum(h)


def rewritten(W, xs):
    xs = xs * 1.0
    for t in range(len(xs) - 1):
        xs[t + 1] += np.tanh(xs[t] @ W)
    return np.sum(xs)


@pytest.mark.parametrize(
    ("case", "is_gathered"),
    [
        quick_if(False, (covariances, normal((6, 4))), True),
        quick_if(False, (earlier_rows, normal((6, 4))), True),
        ((recurrent, normal((3, 4)), normal((6, 4))), True),
        ((rewritten, normal((4, 4)), normal((6, 4))), False),
    ],
)
def test_products_of_a_loop_are_gathered(case, is_gathered):
    with emulated() as kernels:
        source = check(*case).source
    assert kernels.did_the_work
    assert ("blas_product(" in "".join(kernels_in(source))) == is_gathered


@pytest.mark.parametrize("bins", [4, np.array([-1.0, -0.9, 0.0, 1.0])])
def test_a_histogram_passes_a_derivative_to_its_weights(bins):
    def means(weights, x):
        return np.sum((np.histogram(x, bins, weights=weights)[0] / np.histogram(x, bins)[0]) ** 2)

    x = np.array([-2, -1, -0.95, -0.9, -0.5, 0, 0.25, 1, 2])
    gradient = s2s.value_and_grad(means, (0, 1), "numpy")
    value, (slope, flat) = gradient(weights := normal(9), x)
    steps = [(means(weights + step, x) - means(weights - step, x)) / 2 for step in np.eye(9)]
    assert_close((value, slope, flat), (means(weights, x), np.array(steps), np.zeros(9)), 1e-12)


def leapfrog(u, c, steps):
    old = u
    for _ in range(steps):
        new = 2 * u - old
        new[1:-1] += c[1:-1] ** 2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        old, u = u, new
    return np.sum(u**2)


def test_a_leapfrog_saves_one_array_for_each_step():
    u, c = np.random.default_rng(0).random((2, 9))
    with emulated():
        (kernel,) = kernels_in(check_compiled(leapfrog, u, c, 5, wrt=(0, 1)).source)
    assert ".append(" not in kernel
    assert len(re.findall(r"saved\w* = ", kernel)) == 1
