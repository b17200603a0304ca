"""Sums and their kin."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from s2s.backends.numba.builder import Elements, Scope, test
from s2s.backends.numba.dtypes import DType
from s2s.backends.numba.loops import BOOL, INT, Expr, If, Load, literal
from s2s.backends.numba.lowering.components import projected
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import FORMULAS, truth
from s2s.backends.numba.lowering.shapes import expand_dims, ravel, with_unit_axes
from s2s.backends.numba.lowering.stretching import shrink
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import (
    Array,
    Shape,
    Unsupported,
    axes_of,
    element,
    in_turn,
    restored,
    shape_of,
    static,
)
from s2s.helpers import adjoints, kernel_math

_EXTREMES = (kernel_math.maximum, kernel_math.minimum)


def identity(combine: Any, kind: DType) -> Expr:
    if combine in _EXTREMES:
        low, high = kind.bounds if kind.is_integer else (-math.inf, math.inf)
        return literal(high if combine is kernel_math.minimum else low, kind)
    return literal(combine in (operator.mul, operator.and_))


def reduce_axes(
    k: Lowering,
    shape: Shape,
    axes: Sequence[int],
    elements: Elements,
    kind: DType,
    combine: Any = operator.add,
    in_double: bool = True,
    like: Any = None,
) -> Any:
    """Combine elements along axes, in the order of their indices, or of `like` in memory.

    NumPy keeps a long sum of float32 accurate by adding in pairs. `in_double` does so here.
    """
    if order := k.order_of(like):
        turned, gone = tuple(shape[axis] for axis in order), list(map(order.index, axes))
        found = reduce_axes(k, turned, gone, lambda i: elements(in_turn(i, order)), kind, combine)
        return restored(found, [axis for axis in order if axis not in axes])
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    result, start = k.empty([shape[axis] for axis in kept], kind), identity(combine, kind)
    split = kept[-1] + 1 if kept else 0  # the axes from here on are gathered in a variable
    revisits = len(kept) < split
    if revisits:
        k.fill(result, lambda _: start)
    with k.loops(shape[:split]) as outer:
        place = result.at([outer[axis] for axis in kept])
        if split == len(shape):
            value = elements(outer)
        else:
            own = kind.double if in_double and combine is operator.add else kind
            value = Load(k.buffer(own, name="total")) if kept or own != kind else place
            k.assign(value, start)
            with k.loops(shape[split:]) as inner:
                k.assign(value, elements(outer + inner), combine)
        if value is not place:
            k.assign(place, value, combine if revisits else None)
    return k.finished(result)


def reduction(combine: Any, k: Lowering, a: Any, axis: Any = None, *, keepdims: Any = None) -> Any:
    shape, kind = shape_of(a := k.operand(a)), k.kind
    axes = axes_of(axis, len(shape))
    if combine in _EXTREMES:
        if kind == BOOL or kind.is_complex:
            raise Unsupported("it orders booleans or complex numbers")
        for reduced in axes:
            k.require(shape[reduced] - 1)

    def elements(index: Shape) -> Expr:
        return truth(element(a, index)) if kind == BOOL else element(a, index)

    result = reduce_axes(k, shape, axes, elements, kind, combine, like=a)
    return expand_dims(k, result, tuple(axes)) if static(keepdims) and axes else result


lowers(np.sum)(partial(reduction, operator.add))
lowers(np.prod)(partial(reduction, operator.mul))
lowers(np.any)(partial(reduction, operator.or_))
lowers(np.all)(partial(reduction, operator.and_))
lowers(np.max, np.amax)(partial(reduction, kernel_math.maximum))
lowers(np.min, np.amin)(partial(reduction, kernel_math.minimum))


@lowers(adjoints.unbroadcast)
def unbroadcast(k: Lowering, g: Any, x: Any) -> Any:
    shape = shape_of(k.operand(x))
    own = shape_of(g := shrink(k, k.operand(g), shape))
    k.fit(shape, own)
    g = projected(k, g, x)
    padded = (ONE,) * (len(own) - len(shape)) + shape
    axes = [axis for axis, size in enumerate(padded) if size == ONE != own[axis]]
    if axes or len(own) > len(shape):
        g = reduce_axes(k, own, axes, g.at, g.kind.inexact, like=g)
        g = with_unit_axes(k, g, shape)
    return k.copy(g) if isinstance(g, Array) and not shape else g


def along(k: Lowering, a: Any, axis: Any) -> tuple[Array, int]:
    """An array and one of its axes. With no axis, the array is flattened."""
    a = ravel(k, a) if axis is None else k.array(a)
    return a, 0 if axis is None else axes_of(axis, len(a.shape))[0]


def _running(combine: Any, k: Lowering, a: Any, axis: Any = None) -> Array:
    a, axis = along(k, a, axis)
    result, kind = k.empty(a.shape, k.kind), k.kind
    with k.loops(a.shape[:axis]) as before:
        total = k.empty(a.shape[axis + 1 :], kind)
        k.fill(total, lambda _: identity(combine, kind))
        with k.loop(a.shape[axis], over_axis=False) as step, k.loops(total.shape) as after:
            index = (*before, step, *after)
            k.assign(total.at(after), FORMULAS[combine](kind, total.at(after), a.at(index)))
            k.assign(result.at(index), total.at(after))
    return result


lowers(np.cumsum)(partial(_running, operator.add))
lowers(np.cumprod)(partial(_running, operator.mul))


def _best_position(better: Any, k: Lowering, a: Any, axis: Any = None) -> Any:
    a, axis = along(k, a, axis)
    k.require(a.shape[axis] - 1)
    result = k.empty(a.shape[:axis] + a.shape[axis + 1 :], INT)
    with k.loops(result.shape) as index:

        def item(step: Poly) -> Expr:
            return a.at((*index[:axis], step, *index[axis:]))

        best = k.variable(ZERO, "best")
        with k.loop(a.shape[axis], over_axis=False) as step:
            with k.inside(Scope()) as body:
                k.assign(Load(best.atom), step)
            # The first NaN wins.
            no_better = test(better, item(best), item(step))
            is_number = test(operator.eq, item(best), item(best))
            k.emit(If(test(operator.and_, test(operator.not_, no_better), is_number), body))
        k.assign(result.at(index), best)
    return k.finished(result)


lowers(np.argmax)(partial(_best_position, operator.ge))
lowers(np.argmin)(partial(_best_position, operator.le))
