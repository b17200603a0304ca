"""Loops, and the values that they carry."""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from s2s.backends.numba.builder import Scope, test
from s2s.backends.numba.loops import INT, Break, Buffer, If, Literal, Load, Loop, While, literal
from s2s.backends.numba.lowering.branches import condition
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.slots import Slot, slot_for
from s2s.backends.numba.polynomial import Poly
from s2s.backends.numba.side_effects import RepeatableDraw
from s2s.backends.numba.values import (
    Range,
    Shape,
    TryAgain,
    Unsupported,
    buffers_of,
    element,
    kind_of,
    shape_of,
)
from s2s.ir.nodes import UNBOUND, Carry, Op, Value, Var, constant, definitions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint
from s2s.passes.memory.in_place import overwrites
from s2s.passes.optimise.growing_numbers import updates

VARIES = "its shape changes from trip to trip"


class Learnt(NamedTuple):
    """A shape that an earlier attempt found, and the array and axis behind each of its atoms."""

    shape: Shape
    sources: dict[Buffer, tuple[Value, int]]


@lowers(Opcode.REQUIRE)
def _(k: Lowering, op: Op) -> list[Any]:
    k.emit(If(test(operator.not_, condition(k, k.value(op.args[0]))), [Break()]))
    return []


def _stays_in_place(end: Value, param: Var, defs: dict[Value, Op]) -> bool:
    """Whether a value is the array `param` itself, after sums that were made in place."""
    while end is not param:
        op = defs.get(end)
        if op is None:
            return False
        at = op.results.index(end)  # type: ignore[arg-type]
        if op.code is Opcode.IF:
            return all(_stays_in_place(region.yields[at], param, defs) for region in op.regions)
        if op.is_loop:
            (body,) = op.regions
            if not _stays_in_place(body.yields[at + 1], body.params[at + 1], defs):
                return False
        elif op.code is not Opcode.LET and not overwrites(op):
            return False
        end = op.args[at + 1 if op.is_loop else 0]
    return True


def _as_learnt(k: Lowering, param: Var, start: Any) -> Any:
    """A stand-in of the right shape, for an array that starts as a constant or with no value."""
    sizes = k.context.shapes.get(param, VARIES)
    if sizes is VARIES or len(shape_of(start)) == len(sizes.shape):
        return start
    atoms = {old: k.value(var).shape[axis] for old, (var, axis) in sizes.sources.items()}
    shape = [size.substitute(atoms) for size in sizes.shape]
    first = literal(math.nan) if start is UNBOUND else start
    k.fit(shape_of(first), tuple(shape))
    return k.compute(shape, kind_of(param.type), lambda index: element(first, index))


def _seems_to_change(k: Lowering, before: Poly, after: Poly) -> bool:
    """Two lengths of arguments are taken to be equal, but not one that is computed, as n // 2."""
    gap = (after - before).substitute(k.solved)
    return bool(gap.constant) or not k.given.issuperset(set(gap.atoms) & set(after.atoms))


def _notice_resizing(k: Lowering, param: Var, end: Any) -> None:
    """Lower the run again, if a carried array has proved to change its shape."""
    sizes = zip(shape_of(k.value(param)), shape_of(end))
    if param not in k.context.shapes and any(_seems_to_change(k, m, n) for m, n in sizes):
        k.context.shapes[param] = VARIES
        raise TryAgain


def _learn_shape(loop: Op, carry: Carry, new: Value, k: Lowering) -> None:
    """Lower the run again, if a variable has now become an array, or has gained axes."""
    shape = shape_of(k.value(new))
    if len(shape) <= len(shape_of(k.value(carry.start))):
        return
    earlier = [var for var in (*k.params, *loop.args[1:]) if var in k.values]
    known = {
        n.atom: (var, axis) for var in earlier for axis, n in enumerate(shape_of(k.value(var)))
    }
    atoms = [atom for size in shape for atom in size.atoms]
    if all(atom in known for atom in atoms):
        k.context.shapes[carry.param] = Learnt(shape, {atom: known[atom] for atom in atoms})
        raise TryAgain


def _stands_for_a_number(k: Lowering, carry: Carry) -> bool:
    """Whether a variable starts as a number, or as its zero tangent in many directions."""
    made = k.context.defs.get(carry.start)
    is_tangent = bool(made and made.derived and made.applies(np.zeros))
    is_number = not shape_of(k.value(carry.start))
    # An outer loop may since have made the start a stand-in, which this loop must still replace.
    was_number = isinstance(k.context.shapes.get(carry.param), Learnt)
    return carry.param.type.rank is None and (is_tangent or is_number or was_number)


def _watch_updates(k: Lowering, op: Op, trips: Range | None) -> list[Load]:
    """Learn the shapes for stand-ins. Returns flags, which must say that each was replaced."""
    (body,), flags = op.regions, []
    for carry in op.carries():
        unset = carry.start is UNBOUND and op.code is Opcode.FOR
        grows = op.payload is Hint.NUMBERS_GROW and _stands_for_a_number(k, carry)
        is_zero = op.derived and constant(carry.start) == 0  # as a reverse sweep may start
        places = (
            updates(body, carry, k.context.defs) if grows and not unset else [(body, carry.end)]
        )
        if not (unset or grows or is_zero) or len(places) != 1:
            continue
        (block, new), learnt = places[0], k.context.shapes.get(carry.param)
        if learnt is None:
            k.at_end[block].append(partial(_learn_shape, op, carry, new))
        elif isinstance(learnt, Learnt) and block is body and trips:
            k.require(trips.count - 1)
        elif isinstance(learnt, Learnt):
            flags.append(flag := k.variable(literal(False), "is_set"))
            k.at_end[block].append(partial(Lowering.assign, target=flag, value=literal(True)))
    return flags


def _carried(k: Lowering, op: Op) -> list[Slot]:
    (body,), slots = op.regions, []
    defs = definitions(body)
    for start, param, end in zip(map(k.value, op.args[1:]), body.params[1:], body.yields[1:]):
        if shape_of(start) and _stays_in_place(end, param, defs):
            slot = Slot(start)
            k.forget(start.buffer)
        else:
            start = _as_learnt(k, param, start)
            slot = slot_for(k, param.type, start, k.context.shapes.get(param) is not VARIES)
            slot.put(k, start)
        k.define(param, slot.value)
        slots.append(slot)
    return slots


def _counter(k: Lowering, item: Var, trips: Range) -> Buffer:
    last = trips.start + trips.step * (trips.count - 1)
    low, high = (last, trips.start) if k.knows(-trips.step - 1) else (trips.start, last)
    counter = Buffer(item.name, INT, depth=k.depth + 1, low=low, high=high)
    k.define(item, Poly.of(counter))
    counter.magnitude = max(trips.start.magnitude, trips.stop.magnitude)
    return counter


def _trip(k: Lowering, op: Op, slots: list[Slot]) -> None:
    (body,) = op.regions
    stop, *ends = k.block(body)
    if op.code is Opcode.FOR:
        for param, end in zip(body.params[1:], ends):
            _notice_resizing(k, param, end)
    stop = literal(False) if stop is UNBOUND else condition(k, stop)
    stop = stop if isinstance(stop, Literal) else k.variable(stop)
    held, changed = [], set[Buffer]()
    for slot, end in zip(slots, ends):
        changed.update(slot.buffers())
        held.append(end if changed.isdisjoint(buffers_of(end)) else slot.hold(k, end))
    for slot, value in zip(slots, held):
        slot.put(k, value)
    if not isinstance(stop, Literal):
        k.emit(If(stop, [Break()]))
    elif stop.value:
        k.emit(Break())


@lowers(Opcode.FOR, Opcode.WHILE)
def _(k: Lowering, op: Op) -> list[Any]:
    (body,), trips, scope = op.regions, k.value(op.args[0]), Scope(repeats=True)
    if op.code is Opcode.FOR:
        if not isinstance(trips, Range):
            raise Unsupported("it loops over something other than a range")
        scope.counter = _counter(k, body.params[0], trips)
        scope.trips = trips if constant(body.yields[0]) is False else None
        if UNBOUND in op.args and not k.depth:
            k.require(trips.count - 1)
    slots = _carried(k, op)
    replaced = _watch_updates(k, op, scope.trips)
    buffers = [buffer for slot in slots for buffer in slot.buffers()]
    for buffer in buffers:
        buffer.depth += 1
    with k.inside(scope):
        _trip(k, op, slots)
    for buffer in buffers:
        buffer.depth -= 1
    if scope.counter:
        draws = any(isinstance(inner.prim, RepeatableDraw) for inner in walk(body))
        loop = Loop(scope.counter, trips.stop, scope.body, trips.start, trips.step)
        loop.any_order = op.payload is Hint.ANY_ORDER and not draws
        k.emit(loop)
    else:
        k.emit(While(scope.body))
    for flag in replaced:
        k.check(flag)
    return [slot.value for slot in slots]
