"""Reading and writing parts of arrays."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2s.backends.numba.builder import Scope, test
from s2s.backends.numba.loops import BOOL, INT, Call, Expr, If, Load, literal
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import choose, truth
from s2s.backends.numba.lowering.lists import List, copy_of_list, frozen_item
from s2s.backends.numba.lowering.positions import position, positions, sliced
from s2s.backends.numba.lowering.shapes import flattened
from s2s.backends.numba.lowering.stretching import stretch
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.backends.numba.values import (
    AXES,
    Array,
    Frozen,
    Items,
    Range,
    Shape,
    Unsupported,
    as_variable,
    element,
    is_tuple,
    is_written,
    resized,
    shape_of,
    static,
)
from s2s.helpers import adjoints
from s2s.ir import syntax
from s2s.ir import types as ty

RUN = 64  # elements of a mask that are tested at once, and passed over if none is set


def _places_in(k: Lowering, mask: Array) -> tuple[Array, ...]:
    """For each axis, the positions of the elements that are set. Each has a spare place."""
    count, length = k.variable(ZERO, "count"), mask.shape[-1]
    found = tuple(k.empty([product(mask.shape) + 1], INT) for _ in mask.shape)
    runs = k.quotient(length + (RUN - 1), Poly.of(RUN))
    with k.loops((*mask.shape[:-1], runs), over_axis=False) as (*row, run):
        rest = k.variable(Call(min, (Poly.of(RUN), length - run * RUN), INT), "rest")
        rest.atom.low, rest.atom.high, rest.atom.magnitude = ZERO, Poly.of(RUN), RUN
        is_hit = k.variable(literal(False), "is_hit")
        with k.loop(rest) as step:
            k.assign(is_hit, truth(mask.at((*row, run * RUN + step))), operator.or_)
        with k.inside(Scope()) as body, k.loop(rest, over_axis=False) as step:
            index = (*row, run * RUN + step)
            for column, at in zip(found, index):
                k.assign(column.at([count]), at)
            k.assign(Load(count.atom), truth(mask.at(index)), operator.add)
        k.emit(If(is_hit, body))
    total = k.variable(count, "found")
    total.atom.low, total.atom.magnitude = ZERO, AXES[0].magnitude
    k.below.update(zip((column.buffer for column in found), mask.shape))
    return tuple(column.part(0, ZERO, total) for column in found)


def nonzero(k: Lowering, mask: Array) -> tuple[Array, ...]:
    """A mask that never changes is searched once, however often it is used."""
    given = (part for arg in k.op.args for part in arg.type.items or [arg.type])
    if any(part.numbers & ty.BOOL and is_written(part) for part in given) or mask.kind != BOOL:
        return _places_in(k, mask)
    if k.recall((nonzero, mask)) is None:
        k.remember((nonzero, mask), _places_in(k, mask))
    return k.recall((nonzero, mask))


@lowers(np.nonzero)
def _(k: Lowering, mask: Any) -> tuple[Array, ...]:
    return tuple(map(k.copy, nonzero(k, k.array(mask))))


@lowers(np.flatnonzero)
def _(k: Lowering, a: Any) -> Array:
    return k.copy(nonzero(k, flattened(k, k.operand(a)))[0])


@lowers(np.ix_)
def _(k: Lowering, *positions: Any) -> tuple[Array, ...]:
    vectors = [k.copy(k.array(each)) for each in positions]
    if any(len(x.shape) != 1 or not x.kind.is_integer for x in vectors):
        raise Unsupported("its operands are not vectors of positions")
    units = (ONE,) * len(vectors)
    return tuple(x.view([AXES[n]], resized(units, n, x.shape[0])) for n, x in enumerate(vectors))


@dataclass
class Selection:
    """The elements that an index picks: from a view, along some axes by arrays of positions."""

    view: Array
    pickers: dict[int, Array] = field(default_factory=dict)
    picked: Shape = ()  # what the pickers broadcast to
    first: int = 0  # where those axes go in the result

    @property
    def shape(self) -> Shape:
        rest = [n for axis, n in enumerate(self.view.shape) if axis not in self.pickers]
        return (*rest[: self.first], *self.picked, *rest[self.first :])

    @contextmanager
    def elements(self, k: Lowering) -> Iterator[tuple[Shape, Load]]:
        """Loop over the selection, giving each index into it and the place that it stands for."""
        split = self.first + len(self.picked)
        with k.loops(self.shape[:split]) as outer:
            chosen = {
                axis: k.variable(element(picker, outer[self.first :]), "at")
                for axis, picker in self.pickers.items()
            }
            with k.loops(self.shape[split:]) as inner:
                rest = iter((*outer[: self.first], *inner))
                index = [chosen.get(axis) or next(rest) for axis in range(len(self.view.shape))]
                yield (*outer, *inner), self.view.at(index)


def _spelled_out(k: Lowering, index: Any, shape: Shape) -> list[Any]:
    """One part for each axis or new axis, with masks replaced by arrays of positions."""
    given = index if is_tuple(index) and not isinstance(index, Items) else (index,)
    parts = [x if x is None or x is ... or type(x) is slice else k.operand(x) for x in given]
    parts = list(map(k.as_index, parts))
    masks = [x for x in parts if isinstance(x, Array) and x.kind == BOOL]
    used = sum(x is not None and x is not ... for x in parts) + sum(len(m.shape) - 1 for m in masks)
    dots = sum(x is ... for x in parts)
    if used > len(shape) or dots > 1 or not all(mask.shape for mask in masks):
        raise Unsupported("its index does not fit the array")
    found: list[Any] = []
    for part in parts + [...] * (not dots):
        axis = sum(x is not None for x in found)
        if part is ...:
            found += [slice(None)] * (len(shape) - used)
        elif isinstance(part, Array) and part.kind == BOOL:
            k.same_shape(part.shape, shape[axis : axis + len(part.shape)])
            found += nonzero(k, part)
        else:
            found.append(part)
    return found


def select(k: Lowering, array: Any, index: Any) -> Selection:
    if not isinstance(array, Array):
        raise Unsupported("what it indexes is not an array")
    parts, sizes = _spelled_out(k, index, array.shape), iter(array.shape)
    source: list[Poly] = []
    shape: list[Poly] = []
    pickers = {}
    for part in parts:
        axis = AXES[len(shape)]
        if part is None:
            shape.append(ONE)
        elif isinstance(part, Poly):
            source.append(position(k, part, next(sizes)))
        elif type(part) is slice:
            start, step, count = sliced(k, part, next(sizes))
            source.append(start + step * axis)
            shape.append(count)
        elif shape_of(part):
            source.append(axis)
            shape.append(next(sizes))
            pickers[len(shape) - 1] = positions(k, part, shape[-1])
        else:
            raise Unsupported("an index is not an integer")
    view = array.view(source, shape)
    if not pickers:
        return Selection(view)
    # NumPy leaves the picked axes in place only if nothing comes between them.
    advanced = [n for n, part in enumerate(parts) if isinstance(part, Poly | Array)]
    adjacent = advanced[-1] - advanced[0] < len(advanced)
    picked = k.broadcast(*(picker.shape for picker in pickers.values()))
    return Selection(view, pickers, picked, advanced[0] if adjacent else 0)


def gather(k: Lowering, selection: Selection) -> Array:
    result = k.empty(selection.shape, selection.view.kind)
    with selection.elements(k) as (index, place):
        k.assign(result.at(index), place)
    return result


def scatter(k: Lowering, selection: Selection, value: Any, combine: Any = None) -> None:
    value, kind = k.operand(value), selection.view.kind
    if not (kind.is_inexact or kind.holds(value.kind)):
        # NumPy adds a Python integer in the array's dtype, and other numbers in a wider one.
        python_integer = value.kind.is_integer and k.op.args[-1].type.only(ty.NUMBER)
        same = k.op.args[-1].type.dtype is not None and k.op.args[-1].type.dtype == kind.numpy
        if kind == BOOL or combine and not (python_integer or same):
            raise Unsupported("it stores a number in an array that may not hold it")
    value = stretch(k, value, selection.shape)
    if not selection.pickers:
        k.write(selection.view, value, combine)
        return
    k.fit(shape_of(value), selection.shape)
    source = k.copy(value)
    k.forget(selection.view.buffer)
    with selection.elements(k) as (index, place):
        k.assign(place, element(source, index), combine)


def read(k: Lowering, array: Any, index: Any) -> Any:
    if not isinstance(array, Array) and is_tuple(index) and not index:
        return k.operand(array)
    selection = select(k, array, index)
    if selection.pickers:
        return gather(k, selection)
    stays_array = any(part is ... for part in (index if is_tuple(index) else [index]))
    view = selection.view
    return view if view.shape or stays_array else k.variable(view.at(()))


@lowers(syntax.read)
def _subscript(k: Lowering, array: Any, index: Any) -> Any:
    """An array with no axes has become a number here, but as an index it makes NumPy copy."""
    found, held = read(k, array, index), k.op.args[1].type
    parts = (held.items or ()) if held.only(ty.TUPLE) else [held]
    boxed = [part for part in parts if part.kinds & ty.ARRAY and part.rank == 0]
    if not (boxed and isinstance(found, Array)):
        return found
    if is_written(k.op.args[0].type) and not any(part.only(ty.ARRAY) for part in boxed):
        raise Unsupported("it may give a view or a copy")
    return k.copy(found)


@lowers(operator.getitem)
def _(k: Lowering, source: Any, index: Any) -> Any:
    index = k.as_index(index)
    if isinstance(source, Range):
        return _from_range(k, source, index)
    if isinstance(source, List) and isinstance(index, Poly):
        return source.item(k, position(k, index, source.rows.length(k)))
    if isinstance(source, List) and type(index) is slice:
        return copy_of_list(k, source, index)
    if isinstance(source, Frozen) and isinstance(index, Poly):
        return frozen_item(k, source, index)
    if not is_tuple(source):
        return _subscript(k, source, index)
    if isinstance(index, Poly) and index.constant is None:
        if not all(isinstance(item, Expr) and item.kind == as_variable(k.kind) for item in source):
            raise Unsupported("it picks from a sequence of arrays")
        return read(k, k.operand(source), index)
    bounds = (index.start, index.stop, index.step) if type(index) is slice else None
    try:
        found = source[slice(*static(bounds)) if bounds else static(index)]
    except (IndexError, TypeError):
        raise Unsupported("its index does not fit the sequence") from None
    return type(source)(found) if bounds else found


def _from_range(k: Lowering, source: Range, index: Any) -> Any:
    count = k.natural(source.count)
    if isinstance(index, Poly):
        return source.start + source.step * position(k, index, count)
    if type(index) is not slice:
        raise Unsupported("an index is not an integer")
    first, step, count = sliced(k, index, count)
    start, step = source.start + source.step * first, source.step * step
    return Range(start, start + step * count, step, count)


@lowers(syntax.write)
def _(k: Lowering, array: Any, index: Any, value: Any) -> None:
    scatter(k, select(k, array, index), value)


@lowers(syntax.write_add)
def _(k: Lowering, array: Any, index: Any, value: Any) -> None:
    selection = select(k, array, index)
    if selection.pickers:  # an index that repeats adds once
        total = gather(k, selection)
        scatter(k, Selection(total), value, operator.add)
        scatter(k, selection, total)
    else:
        scatter(k, selection, value, operator.add)


@lowers(np.add.at)
def _(k: Lowering, array: Any, index: Any, value: Any) -> None:
    scatter(k, select(k, array, index), value, operator.add)


@lowers(syntax.accumulate_at, adjoints.scatter_add)
def _(k: Lowering, total: Any, term: Any, *path: Any) -> Array:
    view = total
    for index in path[:-1]:
        view = select(k, view, index).view
    scatter(k, select(k, view, path[-1]), term, operator.add)
    return total


@lowers(adjoints.last_writes)
def _(k: Lowering, g: Any, like: Any, index: Any) -> Array:
    # Count the writes to each place. The one that brings the count back to zero is the last.
    visits = k.compute(k.array(like).shape, INT, lambda _: ZERO)
    selection, result = select(k, visits, index), k.empty(k.array(g).shape, g.kind.inexact)
    k.same_shape(selection.shape, result.shape)
    with selection.elements(k) as (_, place):
        k.assign(place, ONE, operator.add)
    with selection.elements(k) as (i, place):
        k.assign(place, Call(operator.sub, (place, ONE), INT))
        k.assign(result.at(i), choose(test(operator.eq, place, 0), element(g, i), literal(0.0)))
    return result
