"""Nested functions. A closure is a value whose type holds its code and what it captured."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from s2s.frontend.source import Nested
from s2s.helpers import shadows
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Op, Value, uses
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Closure, Verbatim
from s2s.ir.types import Type
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.engine.binding import bind
from s2s.passes.specialise.engine.functions import inline
from s2s.passes.specialise.engine.generators import Suspended, suspend

HANDLERS = Handlers()


def make_closure(s: Specialiser, closure: Closure, parts: Sequence[Value]) -> Value:
    t = Type(ty.CODE, items=tuple(value.type for value in parts), cls=closure)
    # The first argument is filled in when the round ends, if the closure is needed as an object.
    args = [None, (closure.origin, closure.function.captured), *parts]
    return s.raw(shadows.closure, args, t, payload=closure)


@HANDLERS.operation(Opcode.CLOSURE)
def _closure(s: Specialiser, op: Op, *parts: Value) -> list[Value]:
    return [make_closure(s, Closure(op.callee, s.frame.scope), parts)]


@HANDLERS.function(shadows.with_attribute)
def _with_attribute(s: Specialiser, function: Value, name: Value, value: Value) -> Value:
    return s.raw(shadows.with_attribute, [function, name, value], function.type)


def _set_attribute(s: Specialiser, callee: Any, args: Sequence[Value], _: Names) -> Value | None:
    """`hit.terminal = True` gives `hit` a new value, if nothing else holds the old one yet."""
    made = callee is setattr and s.producer(args[0], shadows.closure, shadows.with_attribute)
    if not made or made not in s.out.block.ops or len(args) != 3 or args[2].type.varied:
        return None
    since = Block(ops=s.out.block.ops[s.out.block.ops.index(made) :])
    if any(used is args[0] for used in uses(since)):
        return None
    changed = s.call(shadows.with_attribute, *args)
    for frame in s.frame.callers():
        frame.env.update({var: changed for var, value in frame.env.items() if value is args[0]})
    return NONE


HANDLERS.interceptors.append(_set_attribute)


@HANDLERS.operation(Opcode.VERBATIM)
def _verbatim(s: Specialiser, op: Op, *captured: Value) -> list[Value]:
    if any(value.type.varied for value in captured):
        s.refuse(
            "a class or generator that is defined here uses a differentiated value",
            "Define the class at the top level; in place of a generator, build a list.",
        )
    nested = Nested(s.frame.scope, *op.held(Verbatim))
    return [s.opaque(nested, captured, unseen=True)]


@HANDLERS.function(shadows.part)
def _part(s: Specialiser, function: Value, index: Value) -> Value:
    made, k = s.producer(function), index.type.known[0].value if index.type.known else 0
    if made and made.function is shadows.with_attribute:
        return _part(s, made.args[0], index)
    if made and made.function is shadows.closure:
        return made.args[2 + k]
    if made and made.prim and made.function is function.type.cls and not made.prim.unseen:
        return made.args[k]
    held = function.type.items[k] if function.type.items else s.complete(ty.ANY)
    return s.raw(shadows.part, [function, index], held) if held.kinds else UNBOUND


def call_closure(s: Specialiser, callee: Value, args: Sequence[Value], names: Names) -> Value:
    function, scope = callee.type.cls

    def part(index: int) -> Value:
        return s.call(shadows.part, callee, index)

    values = bind(s, function, args, names, lambda param: part(function.captured + param.default))
    values = [*map(part, range(function.captured)), *values]
    if function.generator:
        return suspend(s, Suspended(function, scope, values, s.frame.jit), callee, args, names)
    return inline(s, function, scope, values)
