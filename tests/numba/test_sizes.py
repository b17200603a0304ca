"""Sizes that are computed, or that change from trip to trip."""

import numpy as np
import pytest
from compiled import check_compiled, normal
from emulation import emulated
from support import assert_close

import s2s


def wavelet(x, levels):
    out = x.copy()
    for level in range(levels):
        n = len(x) // 2**level
        pairs = out[:n].reshape(-1, 2).copy()
        out[: n // 2] = pairs[:, 0] + pairs[:, 1]
        out[n // 2 : n] = pairs[:, 0] - pairs[:, 1]
    return np.sum(np.sin(out))


def butterflies(x, levels):
    for level in range(levels):
        v = x.reshape(2**level, 2, 2 ** (levels - level - 1))
        x = np.stack([v[:, 0] + v[:, 1], v[:, 0] - v[:, 1]], axis=1).reshape(-1)
    return np.sum(np.sin(x))


def halving(x, levels):
    total = 0.0
    for level in range(levels):
        total += 2**-level * np.sum(np.sin(x))
        x = x[::2] * x[1::2]
    return total


def on_a_grid(x, levels):
    rows, columns = np.mgrid[0:levels, 1 : 2**levels]
    across, down = np.ogrid[-1:1:5j, 0:levels:0.5]
    return np.sum(np.sin(x[0] * rows + x[1] * columns)) + np.sum(np.cos(x[2] * across * down))


@pytest.mark.parametrize("model", [wavelet, butterflies, halving, on_a_grid])
def test_the_whole_model_is_compiled(model):
    with emulated() as kernels:
        check_compiled(model, normal(8), 3)
    assert kernels.did_the_work


def test_a_power_that_turns_out_not_to_be_whole_is_left_to_numpy():
    def model(x, k):
        total = 0.0
        for _ in range(3):
            n = 2**k
            total += np.sum(x[:n] ** 2) if k >= 0 else n * x[0]
        return total

    with emulated():
        assert_close(s2s.grad(model, backend="numba")(np.ones(3), -1), np.array([1.5, 0, 0]))


@pytest.mark.parametrize(
    "grid",
    [
        lambda a: np.mgrid[0:a:4j],
        lambda a: np.mgrid[a:3],
        lambda a: np.mgrid[a:3:1j, :2],
        lambda a: np.mgrid[0:3, a : 3.1 : a / 2, -1:a:3j],
        lambda a: np.ogrid[:3, a:3][1],
        lambda a: np.ogrid[:3, a:3][0] * a,
    ],
)
def test_the_ends_of_a_grid_pass_a_derivative(grid):
    value, slope = s2s.jvp(grid, backend="numpy")(0.7, tangents=1.0)
    np.testing.assert_array_equal(value, grid(0.7), strict=True)
    assert_close(slope, (grid(0.7 + 1e-6) - grid(0.7 - 1e-6)) / 2e-6, 1e-8)
