"""The derivative of a large system's root forms no dense Jacobian."""

import tracemalloc

import numpy as np
import pytest
from scipy import optimize
from scipy.linalg import solve_banded
from support import assert_close, directional

import s2s

SIZE = 3000
SOURCE = np.linspace(0.5, 1.5, SIZE)


def local(u, source):
    padded = np.concatenate(([0.0], u, [0.0]))
    return 3 * u - 0.5 * padded[2:] - padded[:-2] + u**3 - source


@s2s.implicit(local)
def newton(source):
    u = np.zeros(len(source))
    for _ in range(12):
        bands = np.array([np.full(len(u), -0.5), 3 + 3 * u**2, np.full(len(u), -1.0)])
        u -= solve_banded((1, 1), bands, local(u, source))
    return u


def through_sparse(source):
    return np.sum(newton(source) ** 2 * SOURCE)


def through_dense(source):
    def coupled(u):
        return local(u, source) + np.cumsum(u) / len(u)

    found = optimize.root(coupled, np.zeros(len(source)), method="krylov", options={"fatol": 1e-12})
    return np.sum(found.x**2 * SOURCE)


@pytest.mark.slow
@pytest.mark.parametrize("f", [through_sparse, through_dense])
def test_memory_follows_the_unknowns(f):
    gradient, way = s2s.grad(f, backend="numpy"), np.cos(np.arange(SIZE) / 500)
    slope = directional(f, (SOURCE,), (0,), (way,))
    assert_close(gradient(SOURCE) @ way, slope)
    assert_close(s2s.jvp(f, backend="numpy")(SOURCE, tangents=way)[1], slope)
    tracemalloc.start()
    gradient(SOURCE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * SIZE**2 / 10
