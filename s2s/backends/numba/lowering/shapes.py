"""Views, and operations that only move elements about."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2s.backends.numba.loops import Load, literal
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.creation import sizes_in
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.backends.numba.values import (
    AXES,
    Array,
    Shape,
    Unsupported,
    axes_of,
    element,
    is_tuple,
    is_written,
    shape_of,
    static,
    stretched,
)
from s2s.helpers import adjoints, numpy_shapes


@lowers(np.transpose)
def _(k: Lowering, a: Any, axes: Any = None) -> Any:
    if not shape_of(a := k.operand(a)):
        return a
    order = axes_of(axes, len(a.shape))
    if len(order) != len(a.shape):
        raise Unsupported("its axes do not match the array")
    return a.permuted(order[::-1] if axes is None else order)


@lowers(np.swapaxes)
def _(k: Lowering, a: Any, axis1: Any, axis2: Any) -> Array:
    order = list(range(len((a := k.array(a)).shape)))
    (first,), (second,) = axes_of(axis1, len(order)), axes_of(axis2, len(order))
    order[first], order[second] = second, first
    return a.permuted(order)


def broadcast_to(k: Lowering, value: Any, shape: Shape) -> Any:
    if not shape:
        k.same_shape(shape_of(value), shape)
        return value
    k.fit(shape_of(value), shape)
    if isinstance(value, Array):
        return value.view(stretched(value.shape, AXES[: len(shape)]), shape)
    holder = k.buffer(value.kind)
    k.assign(Load(holder), value)
    return Array(holder, (), shape)


@lowers(np.broadcast_to)
def _(k: Lowering, array: Any, shape: Any) -> Any:
    return broadcast_to(k, k.operand(array), sizes_in(k, shape))


@lowers(adjoints.spread)
def _(k: Lowering, g: Any, x: Any) -> Any:
    return broadcast_to(k, k.operand(g), shape_of(k.operand(x)))


@lowers(numpy_shapes.common_outline)
def _(k: Lowering, *arrays: Any) -> Any:
    return broadcast_to(k, literal(0.0), k.broadcast(*(shape_of(k.operand(a)) for a in arrays)))


def with_unit_axes(k: Lowering, value: Any, shape: Sequence[Poly]) -> Any:
    """A view whose shape differs only in axes of length 1."""
    if not isinstance(value, Array):
        return broadcast_to(k, value, tuple(shape))
    wide = iter(axis for axis, size in zip(AXES, shape) if size != ONE)
    return value.view([ZERO if size == ONE else next(wide) for size in value.shape], shape)


@lowers(np.expand_dims)
def expand_dims(k: Lowering, a: Any, axis: Any) -> Array:
    sizes = list(shape_of(a := k.operand(a)))
    for new in sorted(axes_of(axis, len(sizes) + (len(axis) if is_tuple(axis) else 1))):
        sizes.insert(new, ONE)
    return with_unit_axes(k, a, sizes)


def flat_index(shape: Sequence[Poly], index: Sequence[Poly]) -> Poly:
    total = ZERO
    for size, position in zip(shape, index):
        total = total * size + position
    return total


def lies_in_order(k: Lowering, a: Array) -> bool:
    """Whether a view shows the first elements of its buffer, in the order in which they lie."""
    axes = stretched(a.shape, AXES[: len(a.shape)])
    address = flat_index(a.buffer.shape, a.at(axes).index) if not a.component else None
    return address is not None and k.are_equal([address], [flat_index(a.shape, axes)])


def flattened(k: Lowering, value: Any) -> Array:
    """The elements in a new array with one axis."""
    shape = shape_of(value)
    flat = k.empty([product(shape)], value.kind)
    k.fill(flat.view([flat_index(shape, AXES)], shape), lambda index: element(value, index))
    return flat


def reshaped(k: Lowering, a: Any, shape: Shape) -> Any:
    old, new = ([size for size in sizes if size != ONE] for sizes in (shape_of(a), shape))
    if len(old) == len(new) and (len(old) < 2 or k.are_equal(old, new)):
        k.same_shape(tuple(old), tuple(new))
        return with_unit_axes(k, a, shape)
    if len(old) > 1 and is_written(k.op.args[0].type):
        raise Unsupported("it reshapes an array that is written to")
    if len(old) > 1 and len(a.buffer.shape) == 1 and lies_in_order(k, a):
        k.same(product(old), product(new))
        return Array.of(a.buffer).view([flat_index(shape, AXES)], shape)
    return with_unit_axes(k, _regrouped(k, with_unit_axes(k, a, old), new), shape)


def _regrouped(k: Lowering, a: Any, new: list[Poly]) -> Array:
    """A reshaped array whose first and last axes stay apart, where they keep their sizes."""
    old, first, last = shape_of(a), 0, 0
    spare = min(len(old), len(new)) - 1
    while last < spare and k.are_equal([old[-1 - last]], [new[-1 - last]]):
        last += 1
    while first + last < spare and k.are_equal([old[first]], [new[first]]):
        first += 1

    def merged(shape: Sequence[Poly]) -> tuple[Shape, Shape]:
        """The shape with the other axes as one, and the index into that."""
        end = len(shape) - last
        middle = flat_index(shape[first:end], AXES[first:end])
        sizes = *shape[:first], product(shape[first:end]), *shape[end:]
        return sizes, (*AXES[:first], middle, *AXES[end : len(shape)])

    (sizes, index), (wanted, place) = merged(old), merged(new)
    k.same(sizes[first], wanted[first])
    if len(old) != len(sizes):
        given, a = a, k.empty(sizes, a.kind)
        k.fill(a.view(index, old), lambda at: element(given, at))
    return a.view(place, new)


def _missing_size(k: Lowering, total: Poly, rest: Poly) -> Poly:
    exact = total if rest == ONE else total.slope(rest.atom) if rest.atom else None
    k.require(rest - 1)
    if exact is not None and exact * rest == total:
        return exact
    return k.size(operator.floordiv, total, rest, low=ZERO)


@lowers(np.reshape)
def _(k: Lowering, a: Any, shape: Any) -> Any:
    a, sizes = k.operand(a), list(shape) if is_tuple(shape) else [shape]
    if sizes.count(-ONE) == 1:
        rest = product(sizes_in(k, tuple(size for size in sizes if size != -ONE)))
        sizes[sizes.index(-ONE)] = _missing_size(k, product(shape_of(a)), rest)
    return reshaped(k, a, sizes_in(k, tuple(sizes)))


def ravel(k: Lowering, a: Any) -> Array:
    """The elements along one axis, for reading at once."""
    return reshaped(k, a := k.operand(a), (product(shape_of(a)),))


@lowers(np.ravel)
def _(k: Lowering, a: Any, order: Any = "C") -> Array:
    # NumPy gives a view of a contiguous array and a copy of any other, which a write tells apart.
    a = k.operand(a)
    contiguous = not shape_of(a) or a.is_whole and not a.buffer.pinned
    if static(order) != "C" or is_written(k.op.args[0].type) and not contiguous:
        raise Unsupported("it depends on the memory layout")
    return ravel(k, a)


@lowers(np.ndarray.flatten)
def _(k: Lowering, a: Any) -> Array:
    return flattened(k, k.operand(a))
