"""Specialises the names that a function does not bind: globals, cells and imports."""

from __future__ import annotations

import importlib
import inspect
from types import ModuleType
from typing import Any

from s2s.environment.describe import is_code, is_library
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
    if link.how in ("attribute", "global") and link.key in s.world.rebound:
        link = link._replace(volatile=link.volatile or _is_data(s, link))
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
    if link.volatile and link.name in s.facts.leaked_to:
        return read_variable(s, _holder_of(s, _where_defined(link)), Const(_attribute(link)))
    t = s.heap.described(found, link.place, shared=True, active=False, name=link.name)
    if link.volatile:
        # A lazy import fills such a variable in, so it is worth testing for what it was given.
        seen = [Known(s.world.peek(link)), *s.facts.assigned.get(link.name, ())]
        likely = [known.value for known in dict.fromkeys(seen) if is_code(known.value)]
        t = t._replace(options=tuple(ty.type_of_constant(v) for v in likely if v is not MISSING))
    s.facts.global_state |= t.shadowed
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
    return _assign(s, s.world.variable(s.frame.scope, constant(name)), value)


def set_shared_attribute(s: Specialiser, owner: Any, name: str, value: Value) -> Value:
    """An attribute of a class, a module or a function is a variable like any global."""
    link = Link(owner, "attribute", name, volatile=True)
    home = owner.__name__ if isinstance(owner, ModuleType) else getattr(owner, "__module__", None)
    old = inspect.getattr_static(owner, name, None)
    if is_library(home) or value.type.kinds == ty.CODE or is_code(old) or hasattr(old, "__get__"):
        s.refuse("this replaces a function, or a part of a library", "Do so before the call.")
    is_new = isinstance(owner, type) and name not in vars(owner)
    if is_new and (value.type.varied or name in s.facts.leaked_to):
        advice = f"Give `{name}` a first value in the body of `{owner.__name__}`."
        s.refuse("a class is given a differentiated value under a new name", advice)
    s.facts.rebound.add(name)
    s.world.rebind(name)
    s.world.read(link)
    return _assign(s, link, value)


def _is_data(s: Specialiser, link: Link) -> bool:
    found = s.world.fetch(link)
    return link.how == "attribute" if found is MISSING else not is_code(found)


def _where_defined(link: Link) -> Link:
    bases = link.owner.__mro__ if isinstance(link.owner, type) else ()
    return link._replace(owner=next((x for x in bases if link.key in vars(x)), link.owner))


def _attribute(link: Link) -> str:
    return "cell_contents" if link.how == "cell" else link.name


def _assign(s: Specialiser, link: Link, value: Value) -> Value:
    if value.type.only(ty.CODE):
        s.facts.assigned.setdefault(link.name, {}).update(dict.fromkeys(value.type.known or ()))
    owner, key = _holder_of(s, link), Const(_attribute(link))
    if value.type.varied or link.name in s.facts.leaked_to:
        done = write_variable(s, owner, key, value)
    else:
        done = s.opaque(setattr, [owner, key, value], unseen=True, result=NONE.type)
    s.stores.remember(link.place, link.name, value)
    return done


class Variables:
    """Stands for the class of a module, a class or a cell, when it is treated as an object."""


def read_variable(s: Specialiser, owner: Value, key: Value) -> Value:
    return s.raw(getattr, [owner, key], s.heap.load(owner.type, constant(key)))


def write_variable(s: Specialiser, owner: Value, key: Value, value: Value) -> Value:
    s.stores.latest.clear()
    s.facts.global_state |= value.type.varied
    for site in owner.type.sites:
        s.heap.store(site, value.type, constant(key))
        s.facts.leaked_to.update(site.unlisted if value.type.varied else ())
    return s.raw(setattr, [owner, key, value], NONE.type)


def _holder_of(s: Specialiser, link: Link) -> Value:
    t = s.heap.new(link.place, ty.RECORD, Variables, shared=True, family=(Variables, link.name))
    for site in t.sites:
        site.unlisted |= {link.name}
        site.fields.setdefault(_attribute(link), s.heap.unknown("outside", shared=True))
    return s.emit(Opcode.HOLDER, [], t, payload=link)


@HANDLERS.operation(Opcode.HOLDER)
def _holder(s: Specialiser, op: Op) -> list[Value]:
    return [_holder_of(s, op.link)]


@HANDLERS.operation(Opcode.IMPORT)
def _import(s: Specialiser, op: Op, *member: Value) -> list[Value]:
    assert s.frame.scope is not None
    module = s.world.module(s.frame.scope, op.label, *map(constant, member))
    if not isinstance(module, ModuleType):  # missing, or an object that stands in for a module
        package = [s.frame.scope.__globals__.get("__package__")] * op.label.startswith(".")
        return [s.opaque(importlib.import_module, [op.label, *package], unseen=True)]
    return [Const(module)]
