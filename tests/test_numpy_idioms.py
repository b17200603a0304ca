"""The faster spellings of the NumPy back end give the same derivatives."""

import tracemalloc

import numpy as np
import pytest
from support import check

import s2s
from s2s.helpers.adjoints import scatter_add

RNG = np.random.default_rng(0)


def source_of(f, *args):
    derivative = s2s.grad(f)
    derivative(*args)
    return derivative.source


def scaled(a, x):
    return np.sum(np.sin(a * x))


def scaled_then_overwritten(a, x):
    y = x.copy()
    first = np.sin(a * y)
    y[0] = a
    return np.sum(first * np.cos(a * y))


def row_norms(x, w):
    return np.sum(np.sin(w * np.sum(x**2, axis=1)) + x[:, 0])


def soft_maximum(x, scale):
    z = x * np.exp(scale)
    return np.max(-np.sum(z**2, axis=1))


def test_a_sum_of_products_is_one_inner_product():
    x = RNG.normal(size=(3, 4)).T
    assert "np.vdot(" in source_of(scaled, 0.5, x)
    check(scaled, 0.5, x)
    check(scaled_then_overwritten, 0.5, x)


def test_constants_are_not_spread_over_whole_arrays():
    x, w = RNG.normal(size=(3, 4)), RNG.normal(size=3)
    assert "(2 * x)" not in source_of(row_norms, x, w)
    check(row_norms, x, w)


def test_a_quick_guard_still_drops_what_the_model_discards():
    x = np.array([[1.0, 2.0], [np.inf, 1.0]])
    with np.errstate(invalid="ignore"):
        assert "discard_nans(" in source_of(soft_maximum, x, np.zeros(2))
        dx, dscale = s2s.grad(soft_maximum, (0, 1))(x, np.zeros(2))
    assert (dx.tolist(), dscale.tolist()) == ([[-2, -4], [0, 0]], [-2, -8])
    check(soft_maximum, RNG.normal(size=(3, 2)), RNG.normal(size=2))


def chain(x):
    a = x + 1.0
    b = np.sin(a)
    c = np.cos(b)
    d = np.tanh(c)
    return np.sum(d * d)


def test_the_reverse_sweep_frees_arrays_as_it_goes():
    x, derivative = np.ones(100_000), s2s.grad(chain)
    derivative(x)
    tracemalloc.start()
    derivative(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6.5 * x.nbytes  # four values, and two for the step at hand
    check(chain, np.arange(3.0))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rows", [[0, -1, 0, 99], [[1, 1], [2, -100]], 3, []])
def test_rows_are_scattered_as_numpy_does(rows, order):
    rows = np.array(rows, np.int8)
    for g in (RNG.normal(size=(*rows.shape, 2, 3)), RNG.normal(size=3), 1.0):
        want = np.zeros((100, 2, 3))
        np.add.at(want, rows, g)
        np.testing.assert_array_equal(scatter_add(np.zeros_like(want, order=order), g, rows), want)
