"""Turns indices and slices into positions, each of which is checked or proved to be in range."""

from __future__ import annotations

import operator
from typing import Any

from s2s.backends.numba.builder import test
from s2s.backends.numba.loops import INT, literal
from s2s.backends.numba.lowering.core import Lowering
from s2s.backends.numba.lowering.formulas import add, choose
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import Array, Shape, Unsupported, cast
from s2s.ir.nodes import constant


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
    return k.quotient(length + step - 1, step)


def _may_overrun(k: Lowering, start: Poly, stop: Poly) -> bool:
    """Whether a slice looks like a batch or a window, which the end of the array cuts short."""
    strided = [s.counter for s in k.scopes if s.trips and s.trips.step not in (ONE, -ONE)]
    return any(atom in strided for atom in stop.atoms) or bool(k.home(stop - start))


def sliced(k: Lowering, cut: slice, size: Poly) -> tuple[Poly, Poly, Poly]:
    """The start, step and length of a slice."""
    step = ONE if cut.step is None else cut.step
    if cut != slice(None) and (known := size.substitute(k.solved)).constant is not None:
        size = known  # so that a slice of length 1 is seen to broadcast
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
    one_end = (cut.start is None) != (cut.stop is None)
    if one_end and step == ONE and _is_remainder(k, start, stop, size):
        k.may_be_one.add(stop - start)
    return start, step, strided_count(k, stop - start, step)


def _is_remainder(k: Lowering, start: Poly, stop: Poly, size: Poly) -> bool:
    """Whether a slice looks like the rest of a row of parameters, and not like a stencil's arm.

    A stencil cuts arrays at both ends, as in `u[1:] - u[:-1]`.
    """
    if (stop - start).constant is not None or stop - start == size or not size.atoms:
        return False
    cuts = [cut for cut in _constant_slices(k) if cut.step is None]
    both_ends = any(cut.start for cut in cuts) and any((cut.stop or 0) < 0 for cut in cuts)
    return not both_ends and set(size.atoms) <= set((stop - start).atoms)


def _constant_slices(k: Lowering) -> list[slice]:
    with k.out_at(0):
        if k.recall((slice,)) is None:
            indices = [constant(value) for value in k.context.readers]
            parts = [x for index in indices for x in (index if type(index) is tuple else [index])]
            k.remember((slice,), [part for part in parts if type(part) is slice])
    return k.recall((slice,))


def _outermost(k: Lowering, values: Shape) -> int:
    """The depth outside all the loops that these do not depend on, but within any branch."""
    depth = k.depth
    while depth > max(map(k.home, values)) and k.scopes[depth].repeats:
        depth -= 1
    return depth


def _check_all(k: Lowering, index: Array, size: Poly) -> None:
    valid = k.variable(literal(True), "in_range")
    with k.loops(index.shape, over_axis=False) as i:
        # This may be outside the loop that takes the view, which checks it only if there are trips.
        for at, length in zip(index.at(i).index, index.buffer.shape):
            k.require(at)
            k.require(length - 1 - at)
        given = cast(index.at(i), INT)
        above, below = test(operator.ge, given, -size), test(operator.lt, given, size)
        k.assign(valid, test(operator.and_, above, below), operator.and_)
    k.check(valid)


def positions(k: Lowering, index: Array, size: Poly) -> Array:
    """An array of indices, checked and counted from the start."""
    if not index.kind.is_integer:
        raise Unsupported("an index is not an integer")
    if index.buffer in k.below and k.are_equal([k.below[index.buffer]], [size]):
        return index
    fixed = index.buffer in k.unwritten
    with k.out_at(_outermost(k, (size, *index.index, *index.shape)) if fixed else k.depth):
        key = positions, index, size.substitute(k.solved)
        if not (fixed and k.recall(key)):
            _check_all(k, index, size)
            k.remember(key, True)

    def wrapped(i: Shape) -> Any:
        given = cast(index.at(i), INT)
        if index.kind.is_narrow and index.kind.bounds[0] == 0:
            return given
        return choose(test(operator.lt, given, 0), add(INT, given, size), given)

    return k.compute(index.shape, INT, wrapped)
