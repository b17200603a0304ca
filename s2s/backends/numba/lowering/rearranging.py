"""Joining, turning, rolling and padding arrays, and picking from them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.loops import INT, literal, zero
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import choose
from s2s.backends.numba.lowering.indexing import read, scatter, select
from s2s.backends.numba.lowering.lists import List
from s2s.backends.numba.lowering.positions import position
from s2s.backends.numba.lowering.reductions import along
from s2s.backends.numba.lowering.shapes import (
    expand_dims,
    flat_index,
    flattened,
    ravel,
    with_unit_axes,
)
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.backends.numba.values import (
    AXES,
    Array,
    Frozen,
    Shape,
    Unsupported,
    axes_of,
    is_tuple,
    is_written,
    resized,
    shape_of,
    static,
)
from s2s.helpers import numpy_indexing, numpy_shapes


def _items(k: Lowering, arrays: Any) -> list[Any]:
    if not (is_tuple(arrays) and arrays):
        raise Unsupported("it joins a varying number of arrays")
    return [k.operand(item) for item in arrays]


def _side_by_side(joined: Array, stack: Shape, axis: int) -> Array:
    """A view, as a stack, of the equal parts that are joined along an axis."""
    own = AXES[1 : len(stack)]
    return joined.view(resized(own, axis, AXES[0] * stack[axis + 1] + own[axis]), stack)


@lowers(numpy_shapes.pieces)
def _(k: Lowering, g: Any, arrays: Any, axis: Any) -> Frozen:
    g, stack = k.array(g), k.array(arrays).shape
    return Frozen(_side_by_side(g, stack, *axes_of(axis, len(g.shape))))


@lowers(np.concatenate)
def concatenate(k: Lowering, arrays: Any, axis: Any = ZERO, *, dtype: Any = None) -> Array:
    if isinstance(arrays, List) and axis is not None:
        stack = k.array(arrays)
        (at,), (count, *shape) = axes_of(axis, len(stack.shape) - 1), stack.shape
        result = k.empty(resized(tuple(shape), at, count * shape[at]), k.kind)
        k.fill(_side_by_side(result, stack.shape, at), stack.at)
        return result
    pairs = [along(k, item, axis) for item in _items(k, arrays)]
    (first, at), start = pairs[0], ZERO
    length = sum((part.shape[own] for part, own in pairs), ZERO)
    result = k.empty(resized(first.shape, at, length), k.kind)
    for part, _ in pairs:
        k.same_shape(resized(first.shape, at, ZERO), resized(part.shape, at, ZERO))
        k.fill(result.part(at, start, part.shape[at]), part.at)
        start += part.shape[at]
    return result


@lowers(np.stack)
def _(k: Lowering, arrays: Any, axis: Any = ZERO, *, dtype: Any = None) -> Array:
    if isinstance(arrays, List):
        return moveaxis(k, arrays, ZERO, axis)
    return concatenate(k, tuple(expand_dims(k, item, axis) for item in _items(k, arrays)), axis)


@lowers(np.squeeze)
def _(k: Lowering, a: Any, axis: Any = None) -> Any:
    if not shape_of(a := k.operand(a)) and axis is None:
        return a
    axes = axes_of(axis, len((a := k.array(a)).shape))
    for size in (a.shape[dropped] for dropped in axes):
        if axis is None and size != ONE:
            k.require(size - 2)
        elif size != ONE:
            raise Unsupported("the axis is not known to have length 1")
    return with_unit_axes(k, a, [n for at, n in enumerate(a.shape) if n != ONE or at not in axes])


def _at_least(rank: int, k: Lowering, a: Any) -> Array:
    shape = shape_of(a := k.operand(a))
    if not shape and is_written(k.op.result.type):
        raise Unsupported("it gives a view of a number, which is written to")
    return with_unit_axes(k, a, (ONE,) * (rank - len(shape)) + shape) if len(shape) < rank else a


lowers(np.atleast_1d)(partial(_at_least, 1))
lowers(np.atleast_2d)(partial(_at_least, 2))


@lowers(np.moveaxis)
def moveaxis(k: Lowering, a: Any, source: Any, destination: Any) -> Array:
    rank = len((a := k.array(a)).shape)
    sources, destinations = axes_of(source, rank), axes_of(destination, rank)
    if len(sources) != len(destinations):
        raise Unsupported("its axes do not match")
    order = [axis for axis in range(rank) if axis not in sources]
    for to, axis in sorted(zip(destinations, sources)):
        order.insert(to, axis)
    return a.permuted(order)


@lowers(np.flip)
def flip(k: Lowering, m: Any, axis: Any = None) -> Array:
    axes = axes_of(axis, len((m := k.array(m)).shape))
    index = [n - 1 - AXES[at] if at in axes else AXES[at] for at, n in enumerate(m.shape)]
    return m.view(index, m.shape)


def _rotated(lowering: Lowering, /, m: Any, k: Any = ONE, axes: Any = (ZERO, ONE)) -> Array:
    order = list(range(len((m := lowering.array(m)).shape)))
    first, second = axes_of(axes, len(order))
    order[first], order[second] = second, first
    for _ in range(static(k) % 4):
        m = flip(lowering, m, second).permuted(order)
    return m


lowers(np.rot90)(_rotated)


def _rolled(k: Lowering, a: Array, shift: Any, axis: int) -> Array:
    if not isinstance(shift := k.as_index(shift), Poly):
        raise Unsupported("a shift is not an integer")
    size, result = a.shape[axis], k.empty(a.shape, a.kind)
    if shift.constant is None:
        k.require(size - 1)
        shift = k.size(operator.mod, shift, size, low=ZERO)
    elif shift.constant < 0:
        shift += size
    k.require(shift)
    k.require(size - shift)
    if axis == len(a.shape) - 1:
        k.fill(result.part(axis, ZERO, shift), a.part(axis, size - shift, shift).at)
        k.fill(result.part(axis, shift, size - shift), a.at)
        return result
    # Whole rows move, in one loop that can fuse with its readers.
    with k.loops(a.shape[: axis + 1]) as outer:
        back = outer[-1] - shift
        row = k.variable(choose(test(operator.lt, outer[-1], shift), back + size, back), "rolled")
        with k.loops(a.shape[axis + 1 :]) as inner:
            k.assign(result.at(outer + inner), a.at((*outer[:-1], row, *inner)))
    return result


@lowers(np.roll)
def _(k: Lowering, a: Any, shift: Any, axis: Any = None) -> Array:
    a = k.array(a)
    if shape_of(shift):
        shift = tuple(k.copy(shift.row(Poly.of(n))) for n in range(static(shift.shape[0])))
    shifts = shift if is_tuple(shift) else (shift,)
    axes = axis if is_tuple(axis) else (axis,)
    if len(shifts) != len(axes) or not axes:
        raise Unsupported("it does not give one shift for each axis")
    if axis is None and len(a.shape) > 1:
        flat = _rolled(k, flattened(k, a), shifts[0], 0)
        return k.copy(flat.view([flat_index(a.shape, AXES)], a.shape))
    for step, one in zip(shifts, axes):
        a = _rolled(k, a, step, axes_of(one, len(a.shape))[0])
    return a


def _by_halves(extra: int, k: Lowering, x: Any, axes: Any = None) -> Array:
    for axis in axes_of(axes, len((x := k.array(x)).shape)):
        x = _rolled(k, x, k.quotient(x.shape[axis] + extra, Poly.of(2)), axis)
    return x


lowers(np.fft.fftshift)(partial(_by_halves, 0))
lowers(np.fft.ifftshift)(partial(_by_halves, 1))


def _border_sources(mode: str, size: Poly, before: int, step: Poly) -> tuple[Poly, Poly]:
    """Where the elements before an axis, and those after it, are copied from."""
    return {
        "edge": (ZERO, size - 1),
        "wrap": (size - before + step, step),
        "reflect": (-step + before, size - 2 - step),
        "symmetric": (-step + before - 1, size - 1 - step),
    }[mode]


def _bordered(k: Lowering, a: Array, axis: int, before: int, after: int, mode: str) -> Array:
    size = a.shape[axis]
    k.require(size - (1 if mode == "edge" else max(before, after) + (mode == "reflect")))
    result = k.empty(resized(a.shape, axis, size + before + after), a.kind)
    k.fill(result.part(axis, Poly.of(before), size), a.at)
    sources = _border_sources(mode, size, before, AXES[axis])
    for start, width, source in zip((ZERO, size + before), (before, after), sources):
        border = result.part(axis, start, Poly.of(width))
        k.fill(border, a.view(resized(AXES[: len(a.shape)], axis, source), border.shape).at)
    return result


@lowers(np.pad)
def _(k: Lowering, array: Any, pad_width: Any, mode: Any = "constant") -> Array:
    a, widths = k.array(array), np.array(static(pad_width))
    known = mode in ("constant", "edge", "wrap", "reflect", "symmetric")
    if not known or widths.dtype.kind != "i" or widths.min() < 0 or widths.ndim > 2:
        raise Unsupported("its border is neither zeros nor a copy")
    pairs = np.broadcast_to(widths, (len(a.shape), 2)).tolist()
    if mode != "constant":
        for axis, (before, after) in enumerate(pairs):
            a = _bordered(k, a, axis, before, after, mode)
        return a
    shape = [size + before + after for size, (before, after) in zip(a.shape, pairs)]
    result = k.compute(shape, a.kind, lambda _: zero(a.kind))
    k.fill(result.view([axis + pair[0] for axis, pair in zip(AXES, pairs)], a.shape), a.at)
    return result


# Selection


def _past_gap(k: Lowering, at: Any, size: Poly, axis: int) -> Callable[[Shape], Shape]:
    """Maps an index into an array that lacks one slice to the index into the whole of it."""
    if not isinstance(at := k.as_index(at), Poly):
        raise Unsupported("it deletes more than one position")
    gap = position(k, at, size)

    def moved(index: Shape) -> Shape:
        own = index[axis]
        step = k.variable(choose(test(operator.lt, own, gap), own, own + 1))
        step.atom.low, step.atom.magnitude = ZERO, size.magnitude
        return resized(index, axis, step)

    return moved


@lowers(np.delete)
def _(k: Lowering, arr: Any, obj: Any, axis: Any = None) -> Array:
    a, at = along(k, arr, axis)
    moved = _past_gap(k, obj, a.shape[at], at)
    return k.compute(resized(a.shape, at, a.shape[at] - 1), a.kind, lambda i: a.at(moved(i)))


@lowers(numpy_indexing.with_gap)
def _(k: Lowering, a: Any, at: Any, axis: Any) -> Array:
    a, own = along(k, a, axis)
    shape = resized(a.shape, own, a.shape[own] + 1)
    moved = _past_gap(k, at, shape[own], own)
    result = k.compute(shape, a.kind, lambda _: zero(a.kind))
    with k.loops(a.shape) as index:
        k.assign(result.at(moved(index)), a.at(index))
    return result


@lowers(np.take)
def _(k: Lowering, a: Any, indices: Any, axis: Any = None, *, mode: Any = "raise") -> Any:
    (a, at), indices = along(k, a, axis), k.operand(indices)
    if mode != "raise" or not indices.kind.is_integer:
        raise Unsupported("its indices are not plain positions")
    return k.copy(read(k, a, (*[slice(None)] * at, indices)))


@lowers(np.take_along_axis)
def _(k: Lowering, arr: Any, indices: Any, axis: Any = -ONE) -> Array:
    (a, at), indices = along(k, arr, axis), k.array(indices)
    if len(indices.shape) != len(a.shape) or not indices.kind.is_integer:
        raise Unsupported("its indices do not match the array")

    def counting(own: int) -> Array:
        sizes = resized((ONE,) * len(a.shape), own, a.shape[own])
        return k.compute(sizes, INT, operator.itemgetter(own))

    return read(k, a, tuple(indices if n == at else counting(n) for n in range(len(a.shape))))


@lowers(numpy_indexing.positions)
def _(k: Lowering, a: Any) -> Array:
    return k.compute(shape := k.array(a).shape, INT, partial(flat_index, shape))


@lowers(numpy_indexing.collect)
def _(k: Lowering, g: Any, sources: Any, a: Any) -> Array:
    shape = k.array(a).shape
    total = k.compute([product(shape)], k.kind, lambda _: literal(0.0))
    scatter(k, select(k, total, flattened(k, k.operand(sources))), ravel(k, g), operator.add)
    return total.view([flat_index(shape, AXES)], shape)
