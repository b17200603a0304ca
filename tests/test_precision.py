"""A derivative has the precision of its value, on the NumPy back end."""

import tracemalloc

import numpy as np
import pytest
from support import assert_close

import s2s


def peak_bytes(function, x):
    function(x)
    tracemalloc.start()
    try:
        function(x)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum(np.maximum(np.sin(x), 0)),
        lambda x: 0.1 * np.mean(np.clip(x, -0.5, 0.5) ** 2),
        lambda x: np.sum(np.where(x > 0, np.sin(x), 0.0)),
        lambda x: np.sum(np.cumsum(2.0**x)),
    ],
)
def test_float32_takes_about_half_the_memory(f):
    x, gradient = np.linspace(-1, 1, 200_000), s2s.grad(f, backend="numpy")
    assert peak_bytes(gradient, x.astype(np.float32)) < 0.7 * peak_bytes(gradient, x)


def test_ties_and_discarded_nans_of_maximum():
    def f(x):
        return np.sum(np.sqrt(np.maximum(x, 0.0) + (x == 0)))

    with np.errstate(all="ignore"):
        gradient = s2s.grad(f, backend="numpy")(np.float32([-1, 0, 4]))
    assert gradient.tolist() == [0, 0.25, 0.25]


def test_float32_data_costs_a_float64_gradient_no_digits():
    def f(A, w, u):
        return 0.1 * (u @ A @ u) + 0.1 * np.sum(w * u)

    u = np.float32([0.3, 0.7])
    dA, dw = s2s.grad(f, (0, 1), "numpy")(np.eye(2), np.ones(2), u)
    assert dA.dtype == dw.dtype == np.float64
    assert_close((dA, dw), (0.1 * np.outer(u.astype(float), u), 0.1 * u.astype(float)), 1e-14)


def test_a_factor_that_has_wrapped_round_stays_so():
    gradient = s2s.grad(lambda p, codes: np.sum(p * (3 * codes)), backend="numpy")
    assert gradient(np.ones(2), np.uint8([1, 100])).tolist() == [3, 300 - 256]
