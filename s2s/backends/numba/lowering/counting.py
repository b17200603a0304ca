"""Counts, and histograms."""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.loops import FLOAT, INT, Call, Expr, literal
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.creation import sizes_in
from s2s.backends.numba.lowering.formulas import choose, real
from s2s.backends.numba.lowering.indexing import scatter, select
from s2s.backends.numba.lowering.reductions import reduce_axes
from s2s.backends.numba.lowering.shapes import ravel
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import Array, Shape, Unsupported, cast, is_tuple, shape_of
from s2s.helpers import kernel_math, numpy_statistics

_both = partial(test, operator.and_)


@lowers(np.bincount)
def _(k: Lowering, x: Any, weights: Any = None, minlength: Any = ZERO) -> Array:
    x, (least,) = k.array(x), sizes_in(k, (minlength,))
    if len(x.shape) != 1 or not x.kind.is_integer or weights is not None and not shape_of(weights):
        raise Unsupported("it does not count a vector of integers")
    size = least  # if it is given, it is meant as the length
    if not (x.buffer in k.below and k.are_equal([k.below[x.buffer]], [least])):
        k.require(reduce_axes(k, x.shape, [0], x.at, INT, kernel_math.minimum))
        last = reduce_axes(k, x.shape, [0], x.at, INT, kernel_math.maximum)
        if least == ZERO:
            size = k.small(last) + 1
        else:
            k.check(test(operator.lt, last, least))
    counts = k.compute([size], k.kind, lambda _: ZERO)
    scatter(k, select(k, counts, x), ONE if weights is None else weights, operator.add)
    return counts


def _equal_edges(k: Lowering, low: Expr, high: Expr, count: Poly) -> Array:
    """The edges that `np.linspace` gives, to the last bit. Equal limits are left to NumPy."""
    k.require(count - 1)
    step = k.variable(real(operator.truediv, real(operator.sub, high, low), count))
    k.check(test(math.isfinite, step))
    edges = k.compute(
        [count + 1], FLOAT, lambda i: real(operator.add, real(operator.mul, i[0], step), low)
    )
    k.assign(edges.at([count]), high)
    rising = k.variable(literal(True), "rising")
    with k.loop(count) as i:
        k.assign(rising, test(operator.lt, edges.at([i]), edges.at([i + 1])), operator.and_)
    k.check(rising)
    return edges


@lowers(numpy_statistics.bins_of)
def _(k: Lowering, a: Any, bins: Any, limits: Any) -> tuple[Array, Array]:
    """Arithmetic finds the bin to within one, and the edges on either side settle it."""
    if (a := ravel(k, a)).kind != FLOAT or not isinstance(bins, Poly):
        raise Unsupported("its bins are not of equal width, or its values are not float64")
    if limits is None:
        k.require(a.shape[0] - 1)
        ends = kernel_math.minimum, kernel_math.maximum
        limits = tuple(reduce_axes(k, a.shape, [0], a.at, FLOAT, end) for end in ends)
    is_pair = is_tuple(limits) and len(limits) == 2
    if not (is_pair and all(isinstance(x, Expr) and x.kind in (INT, FLOAT) for x in limits)):
        raise Unsupported("its range is not a pair of numbers")
    (count,), (low, high) = sizes_in(k, (bins,)), (k.variable(cast(x, FLOAT)) for x in limits)
    edges = _equal_edges(k, low, high, count)
    width = k.variable(real(operator.sub, high, low))

    def bin_of(index: Shape) -> Expr:
        x = k.variable(a.at(index))
        inside = k.variable(_both(test(operator.le, low, x), test(operator.le, x, high)))
        share = real(operator.truediv, real(operator.sub, choose(inside, x, low), low), width)
        guess = k.variable(Call(min, (cast(real(operator.mul, share, count), INT), count - 1), INT))
        below = test(operator.lt, x, edges.at([guess]))
        above = _both(test(operator.le, edges.at([guess + 1]), x), test(operator.lt, x, high))
        return choose(inside, choose(below, guess - 1, choose(above, guess + 1, guess)), count)

    which = k.compute(a.shape, INT, bin_of)
    k.below[which.buffer] = count + 1
    return which, k.compute([count + 1], FLOAT, lambda _: literal(0.0))
