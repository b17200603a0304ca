"""Specialises deques, defaultdicts, ordered dicts, and subclasses of these and of list and dict.

    window.append(x)        ->      items = items_of(window)
                                    if len(items) == window.maxlen: del items[0]
                                    items.append(x)

`items_of` is the object itself when the program runs. To the compiler it is a field of the object
that holds a plain list or dict, so the shadow needs nothing new.
"""

from __future__ import annotations

import collections
import operator
from collections.abc import Sequence
from typing import Any

from s2s.helpers.collections_ import BASES, ITEMS, base_of, items_of, set_maxlen
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value
from s2s.ir.types import Known, Site, Type
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.numpy.purity import home_of
from s2s.prelude.collections_ import METHODS

HANDLERS = Handlers()
_OPERATORS = {
    "__getitem__": operator.getitem,
    "__setitem__": operator.setitem,
    "__delitem__": operator.delitem,
    "__len__": len,
    "__iter__": iter,
    "__reversed__": reversed,
}
# These step through their arguments, or take their size, by index or key.
_STEPPING = {*map(Known, (len, bool, operator.not_, iter, reversed, enumerate, zip, dict))}
_STEPPING |= {*map(Known, (list, tuple, sum, syntax.unpack))}
# These are given a list of the items, as NumPy's functions are.
_READING = {*map(Known, (min, max, sorted, map, filter, operator.add, operator.matmul))}
_PROTOCOL = ("__iter__", "__getitem__", "__len__", "__bool__", "keys", "__array__", "__add__")


def base_in(t: Type) -> type | None:
    return base_of(t.cls) if t.only(ty.RECORD | ty.NONE) else None


def items_field(s: Specialiser, site: Site, cls: type) -> Type:
    """The field of an object's items. One that was made as it stands may hold anything."""
    if ITEMS not in site.fields:
        kind, held = ty.DICT if issubclass(cls, dict) else ty.LIST, site.contents
        found = s.heap.new(site, kind, contents=held, keys=held, origin=site.origin)
        s.heap.store(site, found, ITEMS)
    return site.fields[ITEMS]


@HANDLERS.function(items_of)
def _items_of(s: Specialiser, owner: Value, *field: Value) -> Value:
    t = owner.type
    sites = [site for site in t.sites if site.kind == ty.RECORD]
    held = ty.join_all(items_field(s, site, t.cls) for site in sites)
    return s.raw(items_of, [owner, ITEMS], held)


@HANDLERS.function(set_maxlen)
def _set_maxlen(s: Specialiser, queue: Value, maxlen: Value) -> Value:
    for site in queue.type.sites:
        s.heap.store(site, maxlen.type._replace(active=False), "maxlen")
    return s.opaque(set_maxlen, [queue, maxlen], writes=True, result=NONE.type)


def as_built_in(s: Specialiser, value: Value) -> Value:
    """The plain list or dict in place of an object that is read just as that is."""
    base, cls = base_in(value.type), value.type.cls
    same = base and all(getattr(cls, name, None) is getattr(base, name, None) for name in _PROTOCOL)
    return s.call(items_of, value) if same else value


def _method(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    """A method of the built-in class, with the object as its first argument."""
    owner, name = function.__objclass__, function.__name__
    written = (METHODS.get((base, name)) for base in owner.__mro__)
    if method := next(filter(None, written), None):
        return s.call_with(method, args, names)
    if name == "move_to_end":  # the order of a shadow's keys does not matter
        return s.opaque(function, args, names, writes=True, result=NONE.type)
    items = s.call(items_of, args[0])
    if name == "__contains__":
        return s.call(syntax.is_in, args[1], items)
    if name in _OPERATORS:
        return s.call(_OPERATORS[name], items, *args[1:])
    return s.method(items, name, *args[1:], names=names[1:])


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if not any(arg.type.cls and base_in(arg.type) for arg in args):
        return None
    if base_in(args[0].type):
        if getattr(function, "__objclass__", None) in BASES:
            return _method(s, function, args, names)
        if function is operator.delitem:
            return s.method(args[0], "__delitem__", *args[1:])
    reads = Known(function) in _READING or home_of(function) in ("numpy", "scipy", "math")
    if not (reads or Known(function) in _STEPPING):
        return None
    plain = [as_built_in(s, arg) for arg in args]
    if plain == list(args) or function is operator.add and base_in(args[0].type) is not list:
        return None
    copied = [
        s.call(list, new) if reads and new is not old and new.type.only(ty.LIST) else new
        for old, new in zip(args, plain)
    ]
    return s.call_with(function, copied, names)


HANDLERS.interceptors.append(_intercept)


def maxlen_of(s: Specialiser, queue: Value) -> Value:
    held = ty.join_all(site.fields.get("maxlen", ty.NOTHING) for site in queue.type.sites)
    unset = any("maxlen" not in site.fields for site in queue.type.sites)
    if held.known and not unset and len(held.known) == 1:
        return Const(held.known[0].value)
    held = ty.join(ty.INTEGER, NONE.type) if unset else held
    return s.opaque(getattr, [queue, "maxlen"], result=held)


def is_queue(t: Type) -> bool:
    return base_in(t) is collections.deque
