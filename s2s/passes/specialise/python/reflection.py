"""Specialises `vars`, and `getattr` and `setattr` with a name that is computed.

    setattr(config, name, x)        ->      vars(config)[name] = x

An object's shadow is a dict already, so `vars` of the one is the other. A type knows the few
strings that a name may be, and then the other attributes keep their types.
"""

from __future__ import annotations

import dataclasses
import inspect
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from s2s.helpers.collections_ import base_of
from s2s.helpers.object_checks import one_of
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.types import Type
from s2s.passes.specialise.engine import NONE, Handlers, Specialiser
from s2s.passes.specialise.engine.branches import choose
from s2s.passes.specialise.python.attributes import has_own_setattr, is_frozen, member

HANDLERS = Handlers()


def _is_object(t: Type) -> bool:
    return t.only(ty.RECORD) and isinstance(t.cls, type)


def _members(cls: type) -> dict[str, Any]:
    every = {name: found for base in cls.__mro__[::-1] for name, found in vars(base).items()}
    return {name: found for name, found in every.items() if not name.startswith("__")}


@HANDLERS.function(vars)
def _vars(s: Specialiser, owner: Value, /) -> Value | None:
    t = owner.type
    if not (_is_object(t) and t.cls.__dictoffset__) or any(site.unlisted for site in t.sites):
        return None
    if base_of(t.cls):
        return None
    for site in t.sites:
        site.keys = ty.join(site.keys, ty.TEXT)
        if any(map(inspect.ismemberdescriptor, _members(t.cls).values())):
            s.heap.set(site, "exact", False)
    s.world.rely_on(t.cls)
    return s.raw(vars, [owner], Type(ty.DICT, sites=t.sites))


def _by_name(
    s: Specialiser, key: Value, names: Sequence[str], then: Any, otherwise: Callable[[], Value]
) -> Value:
    """`then(name)` if the key is one of these names."""
    if not names:
        return otherwise()
    rest = partial(_by_name, s, key, names[1:], then, otherwise)
    return choose(s, s.call(operator.eq, key, names[0]), partial(then, names[0]), rest)


@HANDLERS.function(getattr)
def _getattr(s: Specialiser, owner: Value, key: Value, /, *default: Value) -> Value | None:
    t, possible = owner.type, ty.texts_of(key.type)
    if type(constant(key)) is str or not _is_object(t) or default:
        return None
    if not (t.varied or possible or s.facts.following):
        return None
    members = _members(t.cls)
    always = [name for name in members if inspect.isdatadescriptor(members[name])]
    shared = [
        name for name in members if name not in always and (possible or not callable(members[name]))
    ]
    spelled = partial(s.call, getattr, owner)

    def among(names: list[str]) -> list[str]:
        return [name for name in names if not possible or name in possible]

    def unknown() -> Value:
        if member(s, t.cls, "__getattr__") is not member(s, object, "__getattr__"):
            return s.method(owner, "__getattr__", key)
        if possible:
            return s.call(syntax.throw, s.call(AttributeError, key))
        return s.refuse("this name is not that of a stored attribute", "Spell it out.")

    def stored() -> Value:
        inherited = partial(_by_name, s, key, among(shared), spelled, unknown)
        if not t.cls.__dictoffset__:
            return inherited()
        entries = s.call(vars, owner)
        own = partial(s.call, operator.getitem, entries, key)
        return choose(s, s.call(syntax.is_in, key, entries), own, inherited)

    return _by_name(s, key, among(always), spelled, stored)


def _real_fields(t: Type) -> tuple[str, ...] | None:
    """The attributes that can take a real number, if the object has others too and lacks none."""
    declared = dataclasses.fields(t.cls) if dataclasses.is_dataclass(t.cls) else ()
    if not (declared or all(site.exact for site in t.sites)):
        return None
    fields = [pair for site in t.sites for pair in site.fields.items()]
    numeric = [(name, held) for name, held in fields if held.only(ty.NUMERIC | ty.NONE)]
    real = {name for name, held in numeric if held.numbers & ~ty.WHOLE or held.only(ty.NONE)}
    real |= {field.name for field in declared if field.type in (float, "float")}
    real |= {name for name, found in _members(t.cls).items() if isinstance(found, float)}
    return None if real.issuperset(dict(fields)) else tuple(sorted(real))


@HANDLERS.function(setattr)
def _setattr(s: Specialiser, owner: Value, key: Value, value: Value, /) -> Value | None:
    t = owner.type
    if type(constant(key)) is str or not _is_object(t) or is_frozen(t.cls):
        return None
    if has_own_setattr(s, t.cls):
        return s.method(owner, "__setattr__", key, value)
    return _store(s, setattr, owner, key, value)


@HANDLERS.function(object.__setattr__)
def _plain_setattr(s: Specialiser, owner: Value, key: Value, value: Value, /) -> Value | None:
    computed = type(constant(key)) is not str and _is_object(owner.type)
    return _store(s, object.__setattr__, owner, key, value) if computed else None


def _store(s: Specialiser, function: Any, owner: Value, key: Value, value: Value) -> Value:
    t, possible = owner.type, ty.texts_of(key.type)
    special = [name for name, found in _members(t.cls).items() if inspect.isdatadescriptor(found)]
    special = [name for name in special if not possible or name in possible]

    def stored() -> Value:
        if not t.cls.__dictoffset__:
            return s.call(syntax.throw, s.call(AttributeError, key))
        name, real = key, _real_fields(t) if value.type.varied and not possible else None
        if real is not None:  # or a count or a seed would have to be taken for a real number
            why = s.message(
                "this gives a differentiated value to an attribute that held no real number",
                "Give the attribute a float before the call, or spell out its name.",
            )
            name = s.call(one_of, key, Const(real), why)
        entries = _vars(s, owner) or s.refuse("the attribute is not known", "Spell out its name.")
        return s.call(operator.setitem, entries, name, value)

    _by_name(s, key, special, lambda name: s.call(function, owner, name, value), stored)
    return NONE


@HANDLERS.function(delattr)
def _delattr(s: Specialiser, owner: Value, key: Value, /) -> Value | None:
    """The shadow may keep its entry, since that is read only while the attribute is there."""
    t = owner.type
    if not _is_object(t) or t.cls.__delattr__ is not object.__delattr__:
        return None
    if isinstance(member(s, t.cls, str(constant(key))), property):
        return None
    s.stores.latest.clear()
    for site in (each for own in t.sites for each in s.heap.kin(own)):
        s.heap.set(site, "exact", False)
    return s.opaque(delattr, [owner, key], writes=True, result=NONE.type)
