"""Specialises `copy.copy` and `copy.deepcopy` of objects.

    new = copy.deepcopy(old)        ->      new = copy.deepcopy(old)
                                            new.k = old.k
                                            new.state[...] = old.state

Python makes the copy, as a constant. Then each part that has a derivative is stored again, which
changes no value, but lets the derivative through.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from s2s.helpers.collections_ import BASES, ITEMS, items_of
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.payloads import Closure
from s2s.ir.types import Type
from s2s.passes.specialise.engine import NONE, Handlers, Specialiser
from s2s.passes.specialise.engine.branches import by_kind, by_option, choose, make_tuple
from s2s.passes.specialise.engine.heap import inactive
from s2s.passes.specialise.python.attributes import has_own, own_attribute, own_member
from s2s.prelude.copies import linked, linked_items, linked_tuple, same_items

HANDLERS = Handlers()
_HOOKS = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__getnewargs__")


def _parts(t: Type) -> Iterator[Type]:
    pending = [t, *(held for site in t.reachable() for held in site.held())]
    for part in pending:
        pending += part.parts()
        yield part


def _copies_itself(s: Specialiser, t: Type, *hooks: str) -> bool:
    """Whether the class has a say in what its copy holds. A closure is shared, and not copied."""
    if isinstance(t.cls, Closure):
        return bool(t.reachable())
    own = t.kinds & ty.RECORD and isinstance(t.cls, type) and t.cls not in BASES
    return bool(own) and any(own_member(s, t.cls, name) for name in (*_HOOKS, *hooks))


def _unfollowed(s: Specialiser, function: Any, x: Value) -> Value:
    why = s.message(
        "this copy runs code that s2s cannot follow, such as a `__getstate__`",
        "Call the constructor, or give the class a `__deepcopy__`.",
    )
    return s.opaque(function, [x], why=why, unseen=not x.type.varied)


def _look_into(s: Specialiser, t: Type) -> None:
    """An object that was made as it stands has to be followed, now that its fields matter."""
    s.heap.look_into(site for site in t.reachable() if site.kind == ty.RECORD)


def _fields(t: Type) -> dict[str, Type]:
    found: dict[str, Type] = {}
    for site in t.sites:
        for name, held in site.fields.items():
            found[name] = ty.join(found.get(name, ty.NOTHING), held)
    return {name: held for name, held in found.items() if held.varied}


def _store_again(s: Specialiser, new: Value, old: Value, value_for: Any) -> None:
    if any(site.contents.varied or site.unlisted for site in old.type.sites):
        s.refuse("the attributes of this object are not known", "Call its constructor.")

    def store(name: str) -> Value:
        return s.call(object.__setattr__, new, name, value_for(name))

    for name in sorted(_fields(old.type).keys() - {ITEMS}):
        choose(s, has_own(s, old, name), partial(store, name), lambda: NONE)


@HANDLERS.function(copy.copy)
def _copy(s: Specialiser, x: Value, /) -> Value | None:
    t = x.type
    if not (t.only(ty.RECORD) and t.cls):
        return None
    if own_member(s, t.cls, "__copy__"):
        return s.method(x, "__copy__")
    if _copies_itself(s, t):
        return _unfollowed(s, copy.copy, x)
    _look_into(s, t)
    made = s.heap.new(s.key(), ty.RECORD, t.cls)
    for site, old in ((site, old) for site in made.sites for old in t.sites):
        s.heap.store(site, s.heap.load(Type(ty.RECORD, sites=frozenset({old})), "__none__"))
        for name, held in list(old.fields.items()):
            s.heap.store(site, _own_items(s, held) if name == ITEMS else held, name)
    new = s.opaque(copy.copy, [x], result=made)
    _store_again(s, new, x, partial(own_attribute, s, x))
    if ITEMS in _fields(t):
        s.call(same_items, s.call(items_of, new), s.call(items_of, x))
    return new


def _own_items(s: Specialiser, items: Type) -> Type:
    """A new list or dict that holds the same things."""
    found = s.heap.new(s.key(), items.kinds)
    for site in found.sites:
        site.keys = ty.join_all([site.keys, *map(s.heap.keys, items.sites)])
        s.heap.store(site, s.heap.load(items))
    return found


@HANDLERS.function(copy.deepcopy)
def _deepcopy(s: Specialiser, x: Value, memo: Value = NONE, /) -> Value | None:
    t = x.type
    if t.only(ty.RECORD) and t.cls and own_member(s, t.cls, "__deepcopy__"):
        return s.method(x, "__deepcopy__", s.call(dict) if memo is NONE else memo)
    if not any(site.kind == ty.RECORD for site in t.reachable()):
        return None if memo is NONE or not t.varied else s.call(copy.deepcopy, x)
    unclear = any(s.heap.may_have_changed(site) for site in t.reachable())
    if unclear or any(_copies_itself(s, part, "__deepcopy__") for part in _parts(t)):
        return _unfollowed(s, copy.deepcopy, x)
    _look_into(s, t)
    s.heap.loaded.update(site.family for site in t.reachable())
    made = s.heap.rebuilt(t, s.key(), inactive, escaped=True)
    new = s.opaque(copy.deepcopy, [x] if memo is NONE else [x, memo], result=made)
    return s.call(linked, new, x, ())


@HANDLERS.function(linked)
def _linked(s: Specialiser, new: Value, old: Value, around: Value) -> Value:
    """`around` has the copies of the objects that hold this one."""
    t = old.type
    if not t.varied:
        return new

    def unknown() -> Value:
        why = s.message("s2s cannot follow this part of the copy", "Copy each part by itself.")
        return s.opaque(syntax.narrow, [new, ty.EVERY_KIND], result=s.unfollowed(why))

    anything = t.kinds & ty.FOREIGN and t.kinds & ty.CONTAINER
    if t.refusal or anything and t.shadowed or any(site.keys.varied for site in t.sites):
        return unknown()
    if t.only(ty.NUMBER | ty.SCALAR | ty.NONE):
        return old
    if anything:  # only a number or an array in it has a derivative
        copied = partial(
            choose, s, s.call(isinstance, old, np.ndarray), partial(s.call, np.copy, old)
        )
        return choose(s, s.call(np.isscalar, old), lambda: old, lambda: copied(lambda: new))
    if t.only(ty.ARRAY):
        s.call(operator.setitem, new, ..., old)
        return new
    if t.only(ty.RECORD) and t.cls:
        return _linked_object(s, new, old, around)
    if t.kinds in (ty.LIST, ty.DICT, ty.TUPLE):
        if t.items is None:
            return s.call(linked_tuple if t.kinds == ty.TUPLE else linked_items, new, old, around)
        parts = [[s.call(operator.getitem, x, k) for x in (new, old)] for k in range(len(t.items))]
        return make_tuple(s, [s.call(linked, *pair, around) for pair in parts], t.cls)

    def again(part: Value) -> Value:
        like = s.raw(syntax.narrow, [new, part.type.kinds], _narrowed(new.type, part.type))
        return s.call(linked, like, part, around)

    for kind in (ty.ARRAY, ty.LIST, ty.DICT, ty.TUPLE):
        if t.kinds & kind:
            return by_kind(s, old, kind, again, again)
    if t.kinds & ty.RECORD and not t.kinds & ty.NUMERIC:
        plain = partial(choose, s, s.call(operator.is_, old, None), lambda: new, unknown)
        return by_option(s, old, again, plain)
    return unknown() if t.kinds & (ty.RECORD | ty.CODE) else old


def _narrowed(t: Type, like: Type) -> Type:
    option = next((x for x in ty.options_of(t) if like.cls and x.cls == like.cls), t)
    sites = frozenset(site for site in option.sites if site.kind & like.kinds)
    return option._replace(kinds=like.kinds, sites=sites, cls=like.cls, options=())


def _linked_object(s: Specialiser, new: Value, old: Value, around: Value) -> Value:
    holders = [s.call(operator.getitem, around, k) for k in range(len(around.type.items or ()))]
    if any(holder.type.sites & new.type.sites for holder in holders):
        found: Value = Const(False)
        for holder in holders:
            found = s.call(operator.or_, found, s.call(operator.is_, holder, new))
        refuse = partial(s.refuse, "this copies a chain of objects", "Copy them in a loop.")
        return new if constant(found) is True else choose(s, found, lambda: new, refuse)
    inside = make_tuple(s, [*holders, new])

    def value_for(name: str) -> Value:
        return s.call(linked, own_attribute(s, new, name), own_attribute(s, old, name), inside)

    _store_again(s, new, old, value_for)
    if ITEMS in _fields(old.type):
        s.call(linked, s.call(items_of, new), s.call(items_of, old), inside)
    return new
