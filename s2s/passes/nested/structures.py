"""Spells out the container functions of `prelude/`, where the structure is known."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from s2s.helpers import shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value, constant
from s2s.ir.types import Type
from s2s.passes.specialise.engine import Handlers, Specialiser
from s2s.passes.specialise.engine.branches import choose, make_tuple, narrow
from s2s.passes.specialise.engine.contents import display, entries, make_dict, make_record
from s2s.prelude.structures import VERSIONS, as_floats, mirror, part_of, rebuild
from s2s.prelude.trees import fold, has_parts, size_of, starts
from s2s.rules.tangents import first_integers

HANDLERS = Handlers()
_CLASSES = {ty.NONE: type(None), ty.STRING: str, ty.TUPLE: tuple, ty.LIST: list, ty.DICT: dict}
_PLAIN = ty.NUMERIC | sum(_CLASSES)


def is_container(t: Type) -> bool:
    if t.kinds == ty.RECORD:
        return t.cls is SimpleNamespace or dataclasses.is_dataclass(t.cls)
    return t.kinds in (ty.TUPLE, ty.LIST, ty.DICT)


def known_parts(s: Specialiser, x: Value) -> dict[Any, Value] | None:
    """What a container holds, by key, if its keys are known."""
    if x.type.kinds == ty.RECORD:
        names = dict.fromkeys(name for site in x.type.sites for name in site.fields)
        return {name: s.call(getattr, x, name) for name in names}
    items, lengths = display(s, x), {None if site.written else site.length for site in x.type.sites}
    counted = x.type.only(ty.LIST) and len(lengths) == 1 and None not in lengths
    if items is None and counted and not (s.world.standalone or s.facts.outside_changed):
        items = [s.call(operator.getitem, x, k) for k in range(lengths.pop() or 0)]
    return entries(s, x) if items is None else dict(enumerate(items))


@HANDLERS.function(mirror)
def _mirror(s: Specialiser, x: Value, change: Value) -> Value | None:
    parts = known_parts(s, x)
    if parts is None:
        return None
    changed = {key: s.call(change, key, part) for key, part in parts.items()}
    if x.type.kinds & (ty.TUPLE | ty.LIST):
        return s.call(syntax.make_list, *changed.values())
    return s.call(dict, **changed)


@HANDLERS.function(rebuild)
def _rebuild(s: Specialiser, x: Value, change: Value) -> Value | None:
    parts = known_parts(s, x) if x.type.cls else None
    if parts is None:
        return None
    return _like(s, x, {key: s.call(change, key, part) for key, part in parts.items()})


def _like(s: Specialiser, x: Value, changed: dict[Any, Value]) -> Value:
    if x.type.kinds == ty.TUPLE:
        return make_tuple(s, list(changed.values()), x.type.cls)
    return make_record(s, x.type.cls, changed)


@HANDLERS.function(part_of)
def _part_of(s: Specialiser, x: Value, key: Value) -> Value | None:
    return s.call(getattr, x, key) if x.type.kinds == ty.RECORD else None


def _holds_integers(t: Type) -> bool:
    held = [t, *(part for site in t.reachable() for part in (site.contents, *site.fields.values()))]
    return any(part.numbers & ty.WHOLE or any(map(_holds_integers, part.parts())) for part in held)


@HANDLERS.function(as_floats)
def _as_floats(s: Specialiser, x: Value) -> Value | None:
    t = x.type
    if t.only(ty.NUMERIC) and t.numbers & ty.WHOLE:
        return s.call(float, x) if t.only(ty.NUMBER) and t.is_real else s.call(operator.mul, x, 1.0)
    if t.cls and is_container(t) and _holds_integers(t) and (parts := known_parts(s, x)):
        changed = {
            k: v if shadows.is_count(t.cls, k) else s.call(as_floats, v) for k, v in parts.items()
        }
        return _like(s, x, changed)
    return None if is_container(t) and _holds_integers(t) else x


def _version(helper: Any, s: Specialiser, *args: Value) -> Value | None:
    """Choose a version of a helper, if the derivative will be read again."""
    subject, numeric, container = VERSIONS[helper]
    x = args[subject]

    def again(narrowed: Value) -> Value:
        return s.call(helper, *args[:subject], narrowed, *args[subject + 1 :])

    if not s.options.nested and not any(arg.type.varied for arg in args):
        return None
    if is_container(x.type) and container:
        return s.call(container, *args)
    if x.type.only(ty.NUMERIC):
        return s.call(numeric, *args) if numeric else None
    if x.type.only(ty.NONE | ty.STRING):
        copies = helper in (shadows.snapshot, shadows.private, shadows.laid_out_copy)
        return x if copies else Const(None)
    return _one_kind_at_a_time(s, x, again) if container and x.type.only(_PLAIN) else None


for _helper in VERSIONS:
    HANDLERS.function(_helper)(partial(_version, _helper))


def _one_kind_at_a_time(s: Specialiser, x: Value, then: Callable[[Value], Value]) -> Value:
    kind = next(kind for kind in _CLASSES if x.type.kinds & kind)
    arms = [lambda k=k: then(narrow(s, x, Const(k))) for k in (kind, _PLAIN & ~kind)]
    return choose(s, s.call(isinstance, x, _CLASSES[kind]), *arms)


@HANDLERS.function(has_parts)
def _has_parts(s: Specialiser, x: Value) -> Value | None:
    return Const(True) if is_container(x.type) else None


@HANDLERS.function(fold)
def _fold(s: Specialiser, x: Value, step: Value, state: Value) -> Value | None:
    parts = known_parts(s, x)
    if parts is None:
        return None
    for key, part in parts.items():
        state = s.call(step, state, key, part)
    return state


@HANDLERS.function(starts)
def _starts(s: Specialiser, x: Value, start: Value) -> Value | None:
    parts = known_parts(s, x)
    if parts is None:
        return None
    found = {}
    for key, part in parts.items():
        found[key] = start
        start = s.call(operator.add, start, s.call(size_of, part))
    return make_dict(s, found)


@HANDLERS.function(first_integers)
def _first_integers(s: Specialiser, n: Value) -> Value | None:
    return None if constant(n) is UNKNOWN else Const(first_integers(constant(n)))
