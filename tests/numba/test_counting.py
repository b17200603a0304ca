"""Histograms in kernels put each value in the bin that NumPy does."""

import numpy as np
import pytest
from compiled import check_compiled, normal, surrenders
from emulation import emulated
from support import assert_close

import s2s

pytest.importorskip("numba")


def in_range(w, x, bins):
    return np.histogram(x, bins, range=(-0.3, 1.1), weights=w * w)[0] @ np.arange(1, bins + 1)


def from_the_data(w, x, bins):
    return np.histogram(x, bins, weights=w * w)[0] @ np.arange(1, bins + 1)


@pytest.mark.parametrize("model", [in_range, from_the_data])
@pytest.mark.parametrize("bins", [1, 7, 100])
def test_values_on_and_beside_each_edge(model, bins):
    edges = np.linspace(-0.3, 1.1, bins + 1)
    x = np.concatenate([edges, np.nextafter(edges, -9), np.nextafter(edges, 9), normal(20)])
    with emulated():
        check_compiled(model, normal(len(x)), x, bins)


def test_values_that_are_not_finite_lie_outside_the_range():
    with emulated():
        check_compiled(in_range, normal(5), np.array([0.2, np.nan, np.inf, -np.inf, 1.1]), 4)


def test_what_has_no_equal_bins_is_left_to_numpy():
    w, derivative = normal(3), s2s.value_and_grad(from_the_data, backend="numba")
    with emulated(), surrenders():
        assert_close(derivative(w, np.ones(3), 4), (from_the_data(w, np.ones(3), 4), 6 * w))
        with pytest.raises(ValueError, match="not finite"):
            derivative(w, np.array([0.0, np.nan, 1.0]), 4)
