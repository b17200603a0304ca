"""Lets each trip of a `prange` loop be reversed by itself, so that threads can share the trips.

    for i in prange(n):                   for i in prange(n):
      y = sin x[i]                          y = sin x[i]
      total = add total, (mul y, y)   ->    total = add total, (mul y, y)
    for i in reversed(range(n)):          for i in reversed(prange(n)):
      dy = mul 2, y                         y = sin x[i]
                                            dy = mul 2, y

A tape would tie each trip to the one before it. So the reverse of a trip computes again what it
needs, and `save` then stores only what the trip's own inner loops pass on.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from s2s.helpers import checks
from s2s.ir import nodes, syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, walk, walk_op
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint
from s2s.ir.primitive import has_effect, reads, writes, writes_within
from s2s.ir.recursion import deep
from s2s.ir.types import OUTSIDE, Site
from s2s.passes.memory.writer import Writer
from s2s.passes.optimise.dead_code import remove_dead_code


def _can_repeat(op: Op) -> bool:
    """Whether the operation does nothing but compute, or raise as it did not the first time."""
    if op.code in (Opcode.TRY, Opcode.PULLBACK):
        return False
    only_checks = getattr(op.function, "__module__", None) == checks.__name__
    return not has_effect(op) or only_checks or op.applies(syntax.throw)


def _contents_read(op: Op) -> set[Site]:
    is_view = op.prim and op.prim.view and op.applies(syntax.read) and op.result.type.only(ty.ARRAY)
    return reads(replace(op, args=op.args[1:])) if is_view else reads(op)


@deep
def _depth(block: Block) -> int:
    """How deeply its loops nest."""
    return max((op.is_loop + _depth(r) for op in block.ops for r in op.regions), default=0)


def _read_from_outside(block: Block) -> list[Var]:
    """Unlike `free_variables`, this allows for reverse blocks that read their forward blocks."""
    inside = {var for inner in nodes.blocks(block) for var in nodes.defined(inner)}
    return [var for var in dict.fromkeys(nodes.uses(block)) if var not in inside]


def _with_replay(loop: Op, reverse: Op, outer: set[Site]) -> tuple[Block, list[Op]]:
    """The reverse loop's body behind a copy of a forward trip, and what is left of that copy."""
    (forward,), (backward,) = loop.regions, reverse.regions
    fresh: dict[Any, Any] = {}
    trip = nodes.copy_block(forward, fresh)
    for block in nodes.blocks(trip):
        block.ops = [op for op in block.ops if not writes(op) & outer]
    body = nodes.copy_block(backward, fresh)
    body.ops, body.forward = trip.ops + body.ops, None
    nodes.substitute(body, {trip.params[0]: body.params[0]})
    # What the operations from outside hold counts as needed, as a function's arguments would.
    whole = Block([*body.params, *_read_from_outside(body)], body.ops, body.yields)
    again = set(trip.ops)
    remove_dead_code(Function("trip", whole))
    body.ops, body.yields = whole.ops, whole.yields
    return body, [inner for op in body.ops if op in again for inner in walk_op(op)]


def _replay(loop: Op, reverse: Op, changed: set[Site], home: Block) -> None:
    """Rewrite the reverse loop, if a trip would compute the same again after these writes."""
    (forward,) = loop.regions
    given = nodes.free_variables(forward)
    outer = {OUTSIDE}.union(*(v.type.reachable() for v in (*given, *forward.params)))
    body, again = _with_replay(loop, reverse, outer)
    stale = {site for op in again for site in _contents_read(op)} & outer & changed
    known = {*given, *_read_from_outside(reverse.regions[0])}
    if not known.issuperset(_read_from_outside(body)) or stale & writes_within(loop):
        return  # a trip needs what an earlier one has left, or what it has itself overwritten
    # An array that is overwritten later is copied once, if the loop does more than pass over it.
    overwritten = [var for var in given if var.type.reachable() & stale]
    depth = 1 + _depth(forward)
    cheap = all(v.type.only(ty.ARRAY) and (v.type.rank or depth) < depth for v in overwritten)
    if OUTSIDE in stale or not cheap:
        return
    code = Writer(loop.span)
    copies: dict[Value, Var] = {var: code.copy(var) for var in overwritten}
    for op in again:
        op.args = [copies.get(arg, arg) for arg in op.args]
        for region in op.regions:
            region.yields = [copies.get(value, value) for value in region.yields]
    home.ops[home.ops.index(loop) : home.ops.index(loop)] = code.ops
    reverse.regions, reverse.payload = [body], Hint.ANY_ORDER


def separate_trips(function: Function) -> None:
    top = function.body.ops
    marked = [op for op in walk(function.body) if op.payload is Hint.ANY_ORDER and op.is_loop]
    for loop in marked:
        place = {inner: k for k, op in enumerate(top) for inner in walk_op(op)}
        reverses = [op for op in place if op.is_loop and op.regions[0].forward is loop.regions[0]]
        if len(reverses) != 1:
            continue
        (reverse,), (body,) = reverses, loop.regions
        between = top[place[loop] : place[reverse] + 1]
        backwards = nodes.definitions(function.body).get(reverse.args[0])
        whole = isinstance(body.yields[0], Const) and body.yields[0].value is False
        # By the time that a pullback runs, its caller may have changed anything.
        deferred = any(op.code is Opcode.PULLBACK for op in walk(Block(ops=between)))
        in_order = backwards is not None and backwards.applies(reversed)
        if whole and in_order and not deferred and all(map(_can_repeat, walk(body))):
            home = next(block for block in nodes.blocks(function.body) if loop in block.ops)
            _replay(loop, reverse, writes_within(*between), home)
