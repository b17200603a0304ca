"""Reading and writing parts of arrays. Every index is checked, or proved to be in range."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2s.backends.numba_backend.builder import Scope, test
from s2s.backends.numba_backend.loops import BOOL, FLOAT, INT, Call, If, Load, literal
from s2s.backends.numba_backend.lowering.core import Lowering, lowers
from s2s.backends.numba_backend.lowering.formulas import add, choose, truth
from s2s.backends.numba_backend.polynomial import ONE, ZERO, Poly
from s2s.backends.numba_backend.values import (
    AXES,
    Array,
    Items,
    Range,
    Shape,
    Unsupported,
    element,
    is_tuple,
    shape_of,
    static,
    widest,
)
from s2s.ir import syntax
from s2s.templates import adjoints


def position(k: Lowering, index: Poly, size: Poly) -> Poly:
    """An index counted from the start."""
    least = index.lowest(lambda atom: atom.high is not None)
    grows = least.atoms and (least - least.offset).is_natural()  # as n - 1 does
    if k.knows(-index - 1):
        index += size
    elif not k.knows(index) and not (grows and k.given.issuperset(least.atoms)):
        index = k.variable(choose(test(operator.lt, index, 0), index + size, index))
        index.atoms[0].magnitude = size.magnitude
    k.require(index)
    k.require(size - 1 - index)
    return index


def _bound(k: Lowering, bound: Any, size: Poly, default: Poly) -> Poly:
    if bound is None:
        return default
    if not isinstance(bound, Poly):
        raise Unsupported("a bound of a slice is not an integer")
    bound = k.small(bound)
    from_end = k.knows(-bound - 1) or bound != ZERO and all(n < 0 for _, n in bound.terms)
    k.require(-bound - 1 if from_end else bound)
    return bound + size if from_end else bound


def strided_count(k: Lowering, length: Poly, step: Poly) -> Poly:
    if step == ONE:
        return length
    if length.constant is not None and step.constant:
        return Poly.of(-(-length.constant // step.constant))
    return k.size(operator.floordiv, length + step - 1, step, low=ZERO if k.knows(length) else None)


def _may_overrun(k: Lowering, start: Poly, stop: Poly) -> bool:
    """Whether a slice looks like a batch or a window, which the end of the array cuts short."""
    strided = [s.counter for s in k.scopes if s.trips and s.trips.step not in (ONE, -ONE)]
    return any(atom in strided for atom in stop.atoms) or bool(k.home(stop - start))


def sliced(k: Lowering, cut: slice, size: Poly) -> tuple[Poly, Poly, Poly]:
    """The start, step and length of a slice."""
    step = ONE if cut.step is None else cut.step
    if not isinstance(step, Poly):
        raise Unsupported("the step of a slice is not an integer")
    if k.knows(-(step := k.small(step)) - 1):
        start, stop = _bound(k, cut.start, size, size - 1), _bound(k, cut.stop, size, -ONE)
        for natural in (size - 1 - start, start - stop, stop + (cut.stop is None)):
            k.require(natural)
        return start, step, strided_count(k, start - stop, -step)
    start, stop = _bound(k, cut.start, size, ZERO), _bound(k, cut.stop, size, size)
    if not k.knows(size - stop) and _may_overrun(k, start, stop):
        stop = k.size(min, stop, size, low=ZERO)
        stop.atoms[0].high = size
    for natural in (step - 1, start, size - stop, stop - start):
        k.require(natural)
    return start, step, strided_count(k, stop - start, step)


def positions(k: Lowering, index: Array, size: Poly) -> Array:
    """An array of indices, checked and counted from the start."""
    if index.kind != INT:
        raise Unsupported("an index is not an integer")
    valid = k.variable(literal(True), "in_range")
    with k.loops(index.shape, over_axis=False) as i:
        above, below = test(operator.ge, index.at(i), -size), test(operator.lt, index.at(i), size)
        k.assign(valid, test(operator.and_, above, below), operator.and_)
    k.check(valid)

    def wrapped(i: Shape) -> Any:
        given = index.at(i)
        return choose(test(operator.lt, given, 0), add(INT, given, size), given)

    return k.compute(index.shape, INT, wrapped)


@lowers(np.nonzero)
def nonzero(k: Lowering, mask: Any) -> tuple[Array, ...]:
    mask = k.array(mask)
    total, count = k.variable(ZERO, "count"), k.variable(ZERO, "found")
    with k.loops(mask.shape) as i:
        k.assign(Load(total.atom), truth(mask.at(i)), operator.add)
    total.atom.low, total.atom.magnitude = ZERO, AXES[0].magnitude
    found = tuple(k.empty([total], INT) for _ in mask.shape)
    with k.loops(mask.shape, over_axis=False) as i:
        with k.inside(Scope()) as body:
            for column, coordinate in zip(found, i):
                k.assign(column.at([count]), coordinate)
            k.assign(Load(count.atom), count + 1)
        k.emit(If(truth(mask.at(i)), body))
    return found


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
    if widest(kind, value.kind) != kind or selection.view.buffer.narrow:
        raise Unsupported("it stores a number in an array that may not hold it")
    if not selection.pickers:
        k.write(selection.view, value, combine)
        return
    k.fit(shape_of(value), selection.shape)
    source = k.copy(value)
    k.forget(selection.view.buffer)
    with selection.elements(k) as (index, place):
        k.assign(place, element(source, index), combine)


@lowers(syntax.read)
def read(k: Lowering, array: Any, index: Any) -> Any:
    if not isinstance(array, Array) and is_tuple(index) and not index:
        return k.operand(array)
    selection = select(k, array, index)
    if selection.pickers:
        return gather(k, selection)
    stays_array = any(part is ... for part in (index if is_tuple(index) else [index]))
    view = selection.view
    return view if view.shape or stays_array else k.variable(view.at(()))


@lowers(operator.getitem)
def _(k: Lowering, source: Any, index: Any) -> Any:
    if isinstance(source, Range):
        return _from_range(k, source, index)
    if not is_tuple(source):
        return read(k, source, index)
    if isinstance(index, Poly) and index.constant is None:
        if not all(not shape_of(k.operand(item)) and item.kind == k.kind for item in source):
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
    selection, result = select(k, visits, index), k.empty(k.array(g).shape, FLOAT)
    k.same_shape(selection.shape, result.shape)
    with selection.elements(k) as (_, place):
        k.assign(place, ONE, operator.add)
    with selection.elements(k) as (i, place):
        k.assign(place, Call(operator.sub, (place, ONE), INT))
        k.assign(result.at(i), choose(test(operator.eq, place, 0), element(g, i), literal(0.0)))
    return result
