"""Tuples, slices and ranges, and the lengths and shapes of things."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.lists import List, new_list
from s2s.backends.numba.lowering.positions import strided_count
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.backends.numba.values import (
    Array,
    Frozen,
    Items,
    Range,
    Shape,
    Unsupported,
    is_tuple,
    shape_of,
    static,
)
from s2s.ir import syntax


@lowers(syntax.make_tuple)
def _(k: Lowering, *items: Any) -> tuple[Any, ...]:
    if k.op.cls:
        raise Unsupported("it makes a named tuple")
    return items


def make_list(k: Lowering, *items: Any) -> Items | List:
    changes = k.op.result.type.sites & k.context.changing_lists
    return new_list(k, items) if changes else Items(items)


@lowers(syntax.unpack)
def _(k: Lowering, source: Any, count: Any) -> tuple[Any, ...]:
    if is_tuple(source) and len(source) == static(count):
        return tuple(source)
    if not (isinstance(source, Array) and source.shape):
        raise Unsupported("what it unpacks is not a tuple or an array")
    k.same(source.shape[0], count)
    rows = [source.row(Poly.of(n)) for n in range(static(count))]
    return tuple(row if row.shape else k.copy(row) for row in rows)


@lowers(slice)
def _(k: Lowering, *bounds: Any) -> slice:
    return slice(*map(k.as_index, bounds))


@lowers(range)
def make_range(k: Lowering, *bounds: Any) -> Range:
    bounds = tuple(map(k.as_index, bounds))
    if not (1 <= len(bounds) <= 3 and all(isinstance(bound, Poly) for bound in bounds)):
        raise Unsupported("a bound of a range is not an integer")
    given = (ZERO, *bounds, ONE) if len(bounds) == 1 else (*bounds, ONE)[:3]
    start, stop, step = map(k.small, given)
    sign = -1 if k.knows(-step - 1) else 1
    k.require(step * sign - 1)
    return Range(start, stop, step, strided_count(k, (stop - start) * sign, step * sign))


@lowers(tuple)
def _(k: Lowering, source: Any) -> tuple[Any, ...]:
    if isinstance(source, Range) and (count := source.count.constant) is not None and count <= 64:
        return tuple(source.start + source.step * n for n in range(count))
    if not is_tuple(source):
        raise Unsupported("it makes a tuple whose length is not known")
    return tuple(source)


@lowers(reversed)
def _(k: Lowering, source: Any) -> Range:
    if not isinstance(source, Range) or len(k.context.readers[k.op.result]) > 1:
        raise Unsupported("what it reverses is not a range")
    start, step, count = source.start, source.step, source.count
    return Range(start + step * (count - 1), start - step, -step, count)


@lowers(len)
def length(k: Lowering, x: Any) -> Poly:
    if isinstance(x, List):
        return x.rows.length(k)
    if isinstance(x, Frozen):
        return x.items.shape[0]
    if isinstance(x, Range):
        return k.natural(x.count)
    return Poly.of(len(x)) if is_tuple(x) else k.array(x).shape[0]


@lowers(np.shape)
def _(k: Lowering, a: Any) -> Shape:
    return shape_of(k.operand(a))


@lowers(np.ndim)
def _(k: Lowering, a: Any) -> Poly:
    return Poly.of(len(shape_of(k.operand(a))))


@lowers(np.size)
def _(k: Lowering, a: Any) -> Poly:
    return product(shape_of(k.operand(a)))
