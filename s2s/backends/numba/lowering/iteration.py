"""Loops, and the values that they carry."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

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
    kind_of,
    shape_of,
)
from s2s.ir.nodes import UNBOUND, Op, Value, Var, constant, definitions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint
from s2s.passes.memory.in_place import overwrites

VARIES = "its shape changes from trip to trip"


class Learnt(NamedTuple):
    """A shape that an earlier attempt found, and the argument and axis behind each of its atoms."""

    shape: Shape
    sources: dict[Buffer, tuple[Var, int]]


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
    if sizes is VARIES or shape_of(start):
        return start
    atoms = {old: k.value(var).shape[axis] for old, (var, axis) in sizes.sources.items()}
    shape = [size.substitute(atoms) for size in sizes.shape]
    first = literal(math.nan) if start is UNBOUND else start
    return k.compute(shape, kind_of(param.type), lambda _: first)


def _may_start_as_array(loop: Op, start: Value) -> bool:
    """A reverse sweep starts with a plain 0 for a derivative that is zero throughout."""
    return loop.payload is Hint.NUMBERS_GROW or loop.derived and constant(start) == 0


def _seems_to_change(k: Lowering, before: Poly, after: Poly) -> bool:
    """Two lengths of arguments are taken to be equal, but not one that is computed, as n // 2."""
    gap = (after - before).substitute(k.solved)
    return bool(gap.constant) or not k.given.issuperset(set(gap.atoms) & set(after.atoms))


def _learn_shape(k: Lowering, loop: Op, param: Var, start: Value, end: Any) -> None:
    """Lower the run again, if the first guess at a carried array's shape has proved wrong."""
    own, shape = shape_of(k.value(param)), shape_of(end)
    if param in k.context.shapes or not shape:
        return
    atoms = [atom for size in shape for atom in size.atoms]
    arrays = {buffer: var for var, buffer in k.params.items() if isinstance(buffer, Buffer)}
    if start is UNBOUND and loop.code is Opcode.FOR or not own and _may_start_as_array(loop, start):
        if not all(atom in k.sizes and k.sizes[atom][0] in arrays for atom in atoms):
            return
        sources = {atom: (arrays[k.sizes[atom][0]], k.sizes[atom][1]) for atom in atoms}
        k.context.shapes[param] = Learnt(shape, sources)
    elif loop.code is Opcode.FOR and any(_seems_to_change(k, m, n) for m, n in zip(own, shape)):
        k.context.shapes[param] = VARIES
    else:
        return
    raise TryAgain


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


def _trip(k: Lowering, op: Op, slots: list[Slot], ran: Load | None) -> None:
    (body,) = op.regions
    stop, *ends = k.block(body)
    for param, start, end in zip(body.params[1:], op.args[1:], ends):
        _learn_shape(k, op, param, start, end)
    stop = literal(False) if stop is UNBOUND else condition(k, stop)
    stop = stop if isinstance(stop, Literal) else k.variable(stop)
    held, changed = [], set[Buffer]()
    for slot, end in zip(slots, ends):
        changed.update(slot.buffers())
        held.append(end if changed.isdisjoint(buffers_of(end)) else slot.hold(k, end))
    for slot, value in zip(slots, held):
        slot.put(k, value)
    if ran:
        k.assign(ran, literal(True))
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
    has_stand_ins = any(isinstance(k.context.shapes.get(param), Learnt) for param in body.params)
    ran = k.variable(literal(False), "ran") if has_stand_ins and not scope.trips else None
    if has_stand_ins and scope.trips:
        k.require(trips.count - 1)
    buffers = [buffer for slot in slots for buffer in slot.buffers()]
    for buffer in buffers:
        buffer.depth += 1
    with k.inside(scope):
        _trip(k, op, slots, ran)
    for buffer in buffers:
        buffer.depth -= 1
    if scope.counter:
        draws = any(isinstance(inner.prim, RepeatableDraw) for inner in walk(body))
        loop = Loop(scope.counter, trips.stop, scope.body, trips.start, trips.step)
        loop.any_order = op.payload is Hint.ANY_ORDER and not draws
        k.emit(loop)
    else:
        k.emit(While(scope.body))
    if ran:
        k.check(ran)
    return [slot.value for slot in slots]
