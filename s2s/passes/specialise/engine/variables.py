"""Specialises the names that a function does not bind: globals, cells and imports."""

from __future__ import annotations

import importlib
from types import ModuleType

from s2s.environment.describe import is_code
from s2s.environment.observe import MISSING
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Link
from s2s.ir.types import Known
from s2s.passes.specialise.engine import NONE, Handlers, Specialiser

HANDLERS = Handlers()


@HANDLERS.operation(Opcode.EXTERN)
def _extern(s: Specialiser, op: Op) -> list[Value]:
    return [extern(s, op.link)]


def extern(s: Specialiser, link: Link) -> Value:
    """What the link leads to: a constant, or data that is read when the program runs."""
    fixed, found = s.world.read(link)
    if fixed and found is MISSING:
        error = AttributeError if link.how == "attribute" else NameError
        return s.call(syntax.throw, s.call(error, f"name {link.name!r} is not defined"))
    if fixed:
        named = link.how in ("global", "attribute") and not isinstance(found, bool | None)
        library = link.how == "global" and s.frame.library
        named = named and not library and ty.is_literal(found)
        return Const(found, s.world.name_for(link) if named else None)
    if link.volatile and (stored := s.stores.recall(link.place, link.name)):
        return stored
    t = s.heap.described(found, link.place, shared=True, active=False, name=link.name)
    if link.volatile:
        # A lazy import fills such a variable in, so it is worth testing for what it was given.
        seen = [Known(s.world.peek(link)), *s.facts.assigned.get(link.name, ())]
        likely = [known.value for known in dict.fromkeys(seen) if is_code(known.value)]
        t = t._replace(options=tuple(ty.type_of_constant(v) for v in likely if v is not MISSING))
    if link.volatile and link.name in s.facts.leaked_to:
        read = s.emit(Opcode.EXTERN, [], t, payload=link)
        t = t._replace(active=True, refusal=s.facts.leaked_to[link.name])
        return s.opaque(syntax.narrow, [read, ty.EVERY_KIND], result=t)
    result = s.emit(Opcode.EXTERN, [], t, payload=link)
    result.name = link.name if link.name.isidentifier() else None
    return result


@HANDLERS.operation(Opcode.GLOBAL)
def _global(s: Specialiser, op: Op) -> list[Value]:
    assert s.frame.scope is not None
    link = s.world.variable(s.frame.scope, op.label)
    if s.world.fetch(link) is MISSING and not link.volatile:
        s.world.unbound.add(op.label)
    return [extern(s, link)]


@HANDLERS.function(syntax.set_global)
def _set_global(s: Specialiser, name: Value, value: Value) -> Value:
    assert s.frame.scope is not None
    link = s.world.variable(s.frame.scope, constant(name))
    if value.type.only(ty.CODE):
        s.facts.assigned.setdefault(link.name, {}).update(dict.fromkeys(value.type.known or ()))
    if value.type.varied:
        s.facts.leaked = True
        s.facts.leaked_to[link.name] = s.message(
            f"a differentiated value passes through the outside variable `{link.name}`",
            "Pass it as an argument, or return it.",
        )
    (owner,) = _holder(s, Op(Opcode.HOLDER, payload=link))
    key = "cell_contents" if link.how == "cell" else link.name
    done = s.opaque(setattr, [owner, key, value], unseen=True, result=NONE.type)
    s.stores.remember(link.place, link.name, value)
    return done


@HANDLERS.operation(Opcode.HOLDER)
def _holder(s: Specialiser, op: Op) -> list[Value]:
    return [s.emit(Opcode.HOLDER, [], s.heap.unknown("outside", shared=True), payload=op.link)]


@HANDLERS.operation(Opcode.IMPORT)
def _import(s: Specialiser, op: Op, *member: Value) -> list[Value]:
    assert s.frame.scope is not None
    module = s.world.module(s.frame.scope, op.label, *map(constant, member))
    if not isinstance(module, ModuleType):  # missing, or an object that stands in for a module
        package = [s.frame.scope.__globals__.get("__package__")] * op.label.startswith(".")
        return [s.opaque(importlib.import_module, [op.label, *package], unseen=True)]
    return [Const(module)]
