"""Calls whose callee is not known until the program runs. They are compiled then."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from s2s.calling import dynamic
from s2s.helpers.checks import refuse
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DYNAMIC, Primitive
from s2s.ir.types import Type
from s2s.passes.specialise.engine import Handlers, Names, Specialiser

HANDLERS = Handlers()
_DYNAMIC_CALL = Primitive(dynamic.call, DYNAMIC, unseen=True)


def _can_be_passed(t: Type) -> bool:
    """Whether a derivative for the value has a public form."""
    holders = [t, *(held for site in t.reachable() for held in site.held())]
    objects = any(
        h.varied and h.kinds & (ty.RECORD | ty.CODE) and (h.cls or h.options) for h in holders
    )
    unfollowed = any(h.refusal for h in holders) or any(site.refusal for site in t.reachable())
    return not objects and not unfollowed and all(map(_can_be_passed, t.parts()))


def call_dynamically(
    s: Specialiser, function: object, args: Sequence[Value], names: Names, why: str
) -> Value | None:
    callee = args[0].type
    unknown = function in (syntax.call, syntax.call_method) and callee.kinds & ty.FOREIGN
    if not (s.world.compiles_at_run_time and unknown and callee.cls is None):
        return None
    if not all(_can_be_passed(arg.type) for arg in args):
        return None
    for arg in args:
        if not arg.type.varied:
            s.heap.clobber(arg.type, s.key())
    s.facts.outside_changed = True
    result = s.heap.unknown(s.key())
    for site in result.sites:
        s.heap.activate(site)
    varied = tuple(arg.type.varied for arg in args)
    site_facts = function is syntax.call_method, tuple(names), varied, why
    return s.emit(Opcode.APPLY, [site_facts, *args], result, prim=_DYNAMIC_CALL)


def _not_twice(function: object, s: Specialiser, site: Value, /, *args: Value) -> Value:
    if any(arg.type.varied for arg in args):
        return s.call(refuse, constant(site)[3])
    return s.opaque(function, [site, *args], unseen=True)


for _function in (dynamic.vjp, dynamic.jvp):
    HANDLERS.function(_function)(partial(_not_twice, _function))
