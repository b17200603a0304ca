"""Functions that are a reduction with some arithmetic round it."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.loops import INT, Load, literal
from s2s.backends.numba.lowering.arithmetic import elementwise
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import (
    FORMULAS,
    add,
    call,
    choose,
    multiply,
    squared_modulus,
    truth,
)
from s2s.backends.numba.lowering.reductions import reduce_axes, reduction
from s2s.backends.numba.lowering.shapes import expand_dims
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.backends.numba.values import Array, Unsupported, axes_of, shape_of, static
from s2s.helpers import kernel_math, numpy_statistics

KEEP = literal(True)


def compute(k: Lowering, function: Any, *operands: Any) -> Any:
    return elementwise(k, FORMULAS[function], k.kind, *operands)


def _count(a: Any, axis: Any) -> Poly:
    return product(shape_of(a)[reduced] for reduced in axes_of(axis, len(shape_of(a))))


@lowers(np.mean)
def mean(k: Lowering, a: Any, axis: Any = None, *, keepdims: Any = None) -> Any:
    total = reduction(operator.add, k, a := k.operand(a), axis, keepdims=keepdims)
    return compute(k, operator.truediv, total, _count(a, axis))


@lowers(np.var)
def var(k: Lowering, a: Any, axis: Any = None, *, ddof: Any = ZERO, keepdims: Any = None) -> Any:
    deviations = compute(k, operator.sub, a := k.operand(a), mean(k, a, axis, keepdims=KEEP))
    total = reduction(operator.add, k, compute(k, "square", deviations), axis, keepdims=keepdims)
    freedom = compute(k, "maximum", compute(k, operator.sub, _count(a, axis), ddof), ZERO)
    return compute(k, operator.truediv, total, freedom)


@lowers(np.std)
def _(k: Lowering, a: Any, axis: Any = None, *, ddof: Any = ZERO, keepdims: Any = None) -> Any:
    return compute(k, "sqrt", var(k, a, axis, ddof=ddof, keepdims=keepdims))


@lowers(np.linalg.norm)
def _(k: Lowering, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = None) -> Any:
    count = len(axes_of(axis, len((x := k.array(x)).shape)))
    if ord is not None and (static(ord), count) not in [(2, 1), ("fro", 2)] or axis and count > 2:
        raise Unsupported("the norm is not the Euclidean one")
    squares = elementwise(k, squared_modulus, k.kind, x)
    total = reduction(operator.add, k, squares, axis, keepdims=keepdims)
    return compute(k, "sqrt", total)


def _shifted(k: Lowering, x: Any, axis: Any) -> tuple[Any, Any]:
    """Exponents less their greatest, which is taken to be zero if it is not finite, and that."""
    top = reduction(kernel_math.maximum, k, x, axis, keepdims=KEEP)
    shift = elementwise(k, lambda _, t: choose(test(math.isfinite, t), t, ZERO), k.kind, top)
    return compute(k, operator.sub, x, shift), shift


def _log_of_sum(k: Lowering, x: Any, axis: Any) -> Any:
    return compute(k, "log", reduction(operator.add, k, compute(k, "exp", x), axis, keepdims=KEEP))


@lowers("scipy.special.logsumexp")
def _(k: Lowering, a: Any, axis: Any = None, *, keepdims: Any = None) -> Any:
    shifted, shift = _shifted(k, k.array(a), axis)
    total = compute(k, operator.add, _log_of_sum(k, shifted, axis), shift)
    return reduction(operator.add, k, total, axis, keepdims=keepdims)


@lowers("scipy.special.log_softmax")
def _(k: Lowering, x: Any, axis: Any = None) -> Any:
    shifted, _ = _shifted(k, k.array(x), axis)
    return compute(k, operator.sub, shifted, _log_of_sum(k, shifted, axis))


@lowers("scipy.special.softmax")
def _(k: Lowering, x: Any, axis: Any = None) -> Any:
    top = reduction(kernel_math.maximum, k, x := k.array(x), axis, keepdims=KEEP)
    terms = compute(k, "exp", compute(k, operator.sub, x, top))
    total = reduction(operator.add, k, terms, axis, keepdims=KEEP)
    return compute(k, operator.truediv, terms, total)


@lowers(np.count_nonzero)
def _(k: Lowering, a: Any, axis: Any = None, *, keepdims: Any = None) -> Any:
    axes = axes_of(axis, len((a := k.array(a)).shape))
    count = reduce_axes(k, a.shape, axes, lambda index: truth(a.at(index)), INT)
    return expand_dims(k, count, tuple(axes)) if static(keepdims) else count


@lowers(numpy_statistics.through_products)
def _(k: Lowering, g: Any, products: Any, a: Any, axis: Any) -> Array:
    """From the end, total[i] = g[i] + a[i + 1] * total[i + 1]. It needs no division."""
    g, products, a, kind = k.array(g), k.array(products), k.array(a), k.kind
    (at,), result = axes_of(axis, len(a.shape)), k.empty(k.same_shape(a.shape, g.shape), kind)
    last = k.same_shape(a.shape, products.shape)[at] - 1
    k.require(last)
    with k.loops(a.shape[:at]) as before:
        passed = k.empty(a.shape[at + 1 :], kind)
        k.fill(passed, lambda _: ZERO)
        with k.loop(last, over_axis=False) as back, k.loops(passed.shape) as after:
            here, earlier = ((*before, last - back - step, *after) for step in (0, 1))
            total = k.variable(add(kind, g.at(here), passed.at(after)))
            k.assign(result.at(here), multiply(kind, total, products.at(earlier)))
            k.assign(passed.at(after), multiply(kind, total, a.at(here)))
        with k.loops(passed.shape) as after:
            here = (*before, ZERO, *after)
            k.assign(result.at(here), add(kind, g.at(here), passed.at(after)))
    return result


@lowers(numpy_statistics.products_of_others)
def _(k: Lowering, a: Any, product: Any, axis: Any) -> Array:
    axes = axes_of(axis, len((a := k.array(a)).shape))
    if len(axes) != 1:
        raise Unsupported("it multiplies along several axes")
    order = [other for other in range(len(a.shape)) if other not in axes] + axes
    result = k.compute(a.shape, kind := a.kind.inexact, lambda _: ONE)
    factors, others = a.permuted(order), result.permuted(order)
    with k.loops(factors.shape[:-1]) as lane:
        for backwards in (False, True):
            so_far: Load = k.variable(literal(1, kind), "so_far")
            with k.loop(count := factors.shape[-1], over_axis=False) as step:
                index = (*lane, count - 1 - step if backwards else step)
                k.assign(others.at(index), so_far, operator.mul)
                k.assign(so_far, call(operator.mul, kind, so_far, factors.at(index)))
    return result
