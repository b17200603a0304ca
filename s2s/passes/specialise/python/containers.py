"""Specialises operations on tuples, lists and dicts, and the indexing that arrays share."""

from __future__ import annotations

import copy
import operator
from collections.abc import Sequence
from typing import Any

from s2s.helpers import checks
from s2s.helpers.looking import is_discrete
from s2s.helpers.solvers_results import RESULTS
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value, constant
from s2s.ir.types import Type
from s2s.passes.specialise.engine import NONE, Handlers, Specialiser
from s2s.passes.specialise.engine.branches import by_kind, choose, make_tuple
from s2s.passes.specialise.engine.contents import (
    SEQUENCE,
    display,
    entries,
    known_steps,
    make_dict,
    track,
    tracked,
)
from s2s.passes.specialise.numpy.arrays import read, write
from s2s.passes.specialise.numpy.forms import special_read, special_write
from s2s.rules import inference
from s2s.rules.builtins import collect, collect_pairs

HANDLERS = Handlers()


def _key(index: Value) -> Any:
    key = constant(index)
    return key if key is UNKNOWN or type(key) in (str, int, bool, float, type(None)) else UNKNOWN


def _keys(index: Value) -> list[Any]:
    """Every key that an index may be, where UNKNOWN stands for any."""
    return sorted(ty.texts_of(index.type) or (), key=str) or [_key(index)]


def _under(s: Specialiser, container: Type, index: Value) -> Type:
    return ty.join_all(s.heap.load(container, key) for key in _keys(index))


def element_type(s: Specialiser, value: Value) -> Type:
    """Any one thing that iterating over the value gives."""
    t = value.type
    if t.only(ty.DICT):
        return ty.join_all(map(s.heap.keys, t.sites))
    found = [ty.INTEGER] * bool(t.kinds & ty.RANGE) + [ty.TEXT] * bool(t.kinds & ty.STRING)
    if t.kinds & ty.TUPLE and (t.items is not None or t.element):
        found.append(ty.element_of(t))
    if t.kinds & ty.ARRAY:
        row = inference.indexed(value, Const(0))
        found.append(row._replace(sites=t.sites if row.kinds & ty.ARRAY else frozenset()))
    if t.kinds & (ty.FOREIGN | ty.RECORD | ty.DICT | ty.CODE):
        found.append(s.heap.unknown(s.key())._replace(sites=frozenset(t.reachable())))
    return ty.join_all([*found, s.heap.load(t)])


def _new_list(s: Specialiser, *contents: Type) -> Type:
    found = s.heap.new(s.key(), ty.LIST)
    for site in found.sites:
        s.heap.store(site, ty.join_all(contents))
    return found


def _like(s: Specialiser, kinds: int, *contents: Type) -> Type:
    """A new list or tuple of unknown length, according to `kinds`."""
    element = ty.without_sizes(ty.join_all(contents))
    as_tuple = Type(ty.TUPLE, element=element) if kinds & ty.TUPLE else ty.NOTHING
    return ty.join(as_tuple, _new_list(s, element) if kinds & ty.LIST else ty.NOTHING)


@HANDLERS.function(syntax.make_tuple)
def _make_tuple(s: Specialiser, *items: Value) -> Value:
    return make_tuple(s, items)


@HANDLERS.function(syntax.make_list)
def _make_list(s: Specialiser, *items: Value) -> Value:
    made = s.raw(syntax.make_list, items, _new_list(s, *(item.type for item in items)))
    return track(s, made, list(items))


@HANDLERS.function(syntax.make_dict)
def _make_dict(s: Specialiser, *flat: Value) -> Value:
    found = s.heap.new(s.key(), ty.DICT, exact=True)
    for key, value in zip(flat[::2], flat[1::2]):
        store(s, found, value.type, key)
        for site in found.sites if _key(key) is UNKNOWN else ():
            s.heap.set(site, "exact", False)
    known = dict(zip(map(_key, flat[::2]), flat[1::2]))
    return track(s, s.raw(syntax.make_dict, flat, found), None if UNKNOWN in known else known)


def store(s: Specialiser, target: Type, value: Type, key: Value | None = None) -> None:
    refusal = s.message(
        "a differentiated value is stored in an object that outlives the call, and read back",
        "Keep it in a local variable, or return it.",
    )
    for site in target.sites:
        if site.kind != ty.ARRAY:
            for name in [UNKNOWN] if key is None or site.kind == ty.LIST else _keys(key):
                s.heap.store(site, value, name, refusal)
        if site.kind in (ty.DICT, ty.FOREIGN) and key is not None:
            s.heap.set(site, "keys", ty.join(site.keys, ty.without_sizes(key.type)))


def loaded(s: Specialiser, function: Any, args: Sequence[Any], result: Type) -> Value:
    """Write an operation that takes something out of a container."""
    source = args[0].type
    if source.refusal or result.refusal and any(site.refusal for site in source.sites):
        unfollowed = s.unfollowed(source.refusal or result.refusal)
        return s.opaque(function, args, result=unfollowed, writes=function in (list.pop, dict.pop))
    return s.raw(function, args, result)


def mutate(s: Specialiser, function: Any, args: Sequence[Value], result: Type = NONE.type) -> Value:
    target = args[0].type
    if target.refusal:
        s.call(checks.refuse, target.refusal)
    s.heap.write(site for site in target.sites if site.kind != ty.ARRAY)
    if target.kinds == ty.DICT and any(site.kind == ty.RECORD for site in target.sites):
        s.stores.latest.clear()  # it is the `vars` of an object
    if any(site.shared for site in target.sites):
        in_derivative = any(frame.parent and frame.scope is None for frame in s.frame.callers())
        s.heap.set(s.heap, "rewritten", s.heap.rewritten or not in_derivative)
    items, taken = _changed(s, function, args)
    found = loaded(s, function, args, result if taken is None else taken.type)
    track(s, args[0], items)
    return taken or found


def _changed(s: Specialiser, function: Any, args: Sequence[Value]) -> tuple[Any, Value | None]:
    """Make a change to a copy of the tracked items. Gives them, and the item that it takes out."""
    items, rest = tracked(s, args[0]), list[Any](args[1:])
    if function in (list.extend, dict.update):
        rest[0] = (display if function is list.extend else entries)(s, args[1])
    elif function is not list.append and rest:
        rest[0] = _key(args[1])
    unknown = function is object.__setattr__ or rest and rest[0] is UNKNOWN
    try:
        return (None, None) if items is None or unknown else (items, function(items, *rest))
    except (LookupError, TypeError):
        return None, None


# Indexing


def _is_array(t: Type) -> bool:
    """Whether a derivative can be in the value only if it is an array."""
    return t.only(ty.NUMERIC | ty.NONE) or t.active and not t.refusal and not t.shadowed


def _is_mixed(t: Type) -> bool:
    """Whether some paths give an array that is followed, and others something that is not."""
    unknown = [site for site in t.sites if site.kind == ty.FOREIGN]
    followed = any(site.kind == ty.ARRAY and site.active for site in t.sites)
    return bool(t.refusal) and followed and not any(x.written or x.table for x in unknown)


def _of_mixed(s: Specialiser, source: Value, index: Value) -> Value:
    """An array passes its derivative back, to be refused only if it came by one of the others."""

    def of_array(array: Value) -> Value:
        followed = s.raw(syntax.narrow, [array, ty.ARRAY], array.type._replace(refusal=None))
        return read(s, followed, index)

    return by_kind(s, source, ty.ARRAY, of_array, lambda x: s.opaque(operator.getitem, [x, index]))


@HANDLERS.function(operator.getitem)
def getitem(s: Specialiser, source: Value, index: Value, /) -> Value:
    t, key = source.type, constant(index)
    if _is_array(t):
        return read(s, source, index)
    if _is_mixed(t):
        return _of_mixed(s, source, index)
    if t.only(ty.TUPLE) and t.cls in RESULTS and key in t.cls._fields:
        key = t.cls._fields.index(key)  # SciPy's results are dicts too
        index = Const(key)
    if special := special_read(s, source, index):
        return special
    if t.only(ty.RECORD) and t.cls:
        return s.method(source, "__getitem__", index)
    if t.kinds & ty.FOREIGN and index.type.varied:
        return _under_varied_key(s, source, index)
    if key is not UNKNOWN and isinstance(source, Const) and ty.is_literal(source.value):
        try:
            return Const(source.value[key])
        except (LookupError, TypeError):
            pass
    made = s.producer(source, syntax.make_tuple, syntax.make_list, syntax.unpack)
    whole = made and made.function is not syntax.unpack and not t.written
    length = len(made.args) if made and whole else len(t.items or ()) * t.only(ty.TUPLE)
    if type(key) is int and -length <= key < length:
        if made and whole:
            return made.args[key]
        return loaded(s, operator.getitem, [source, index], (t.items or ())[key])
    if (items := tracked(s, source)) is not None and (found := _tracked_item(s, items, index)):
        return found
    if type(key) is slice and (length or t.only(ty.TUPLE) and t.items == ()):
        items = [s.call(operator.getitem, source, k) for k in range(length)[key]]
        return s.call(syntax.make_tuple if t.kinds == ty.TUPLE else syntax.make_list, *items)
    if s.producer(source, syntax.make_dict) and _key(index) in (entries(s, source) or ()):
        return (entries(s, source) or {})[key]
    if not t.varied and not t.only(ty.CONTAINER | ty.NONE):
        simple = {ty.STRING: ty.TEXT, ty.RANGE: ty.INTEGER if index.type.is_integer else None}
        simple |= {ty.RANGE: Type(ty.RANGE)} if index.type.only(ty.SLICE) else {}
        return s.opaque(operator.getitem, [source, index], result=simple.get(t.kinds))
    of_number = key is not UNKNOWN and ty.is_literal(key) and key in ((), ..., None)
    numpy = ty.ARRAY | ty.SCALAR if of_number else ty.ARRAY
    return by_kind(s, source, numpy, lambda a: read(s, a, index), lambda c: _item(s, c, index))


def _under_varied_key(s: Specialiser, source: Value, index: Value) -> Value:
    """A count that has been kept beside differentiated values seems to be one, until it runs."""

    def with_count() -> Value:
        same = s.opaque(copy.deepcopy, [index], result=s.heap.unknown(s.key()))
        return s.call(operator.getitem, source, same)

    discrete = s.opaque(is_discrete, [index], result=ty.BOOLEAN)
    return choose(s, discrete, with_count, lambda: s.method(source, "__getitem__", index))


def _tracked_item(s: Specialiser, items: Any, index: Value) -> Value | None:
    key = constant(index)
    try:
        found = items[key if type(key) is slice else _key(index)]
    except (LookupError, TypeError):
        return None
    return s.call(syntax.make_list, *found) if isinstance(found, list) else found


def _item(s: Specialiser, source: Value, index: Value) -> Value:
    t = source.type
    in_tuple = ty.element_of(t) if t.items is not None or t.element else ty.NOTHING
    found = ty.join(ty.without_sizes(in_tuple), _under(s, t, index))
    if index.type.kinds & ty.SLICE and t.kinds & SEQUENCE:
        sliced = _like(s, t.kinds, found)
        found = sliced if index.type.only(ty.SLICE) else ty.join(sliced, found)
    return loaded(s, operator.getitem, [source, index], found)


@HANDLERS.function(operator.setitem)
def setitem(s: Specialiser, target: Value, index: Value, value: Value, /) -> Value:
    def put(container: Value) -> Value:
        if container.type.only(ty.RECORD):
            return s.method(container, "__setitem__", index, value)
        if container.type.kinds & ty.FOREIGN and value.type.varied:
            advice = "Use a list, a dict or a NumPy array."
            why = s.message("this object cannot hold a derivative", advice)
            s.call(checks.check_container, container, why)
        stored, held = value, value.type
        if index.type.only(ty.SLICE) and container.type.kinds & ty.ARRAY:
            held = ty.join(held, s.heap.load(held))  # an array takes a number as well
        elif index.type.only(ty.SLICE):
            stored = s.call(list, value)
            held = s.heap.load(stored.type)
        store(s, container.type, held, index)
        return mutate(s, operator.setitem, [container, index, stored])

    t = target.type
    if t.only(ty.NUMERIC | ty.NONE):
        return write(s, target, index, value)
    if special := special_write(s, target, index, value):
        return special
    if t.kinds & ty.FOREIGN and not (t.varied or value.type.varied):
        s.heap.write(t.sites)
        return put(target)
    return by_kind(s, target, ty.ARRAY, lambda array: write(s, array, index, value), put)


@HANDLERS.function(operator.delitem)
def _delitem(s: Specialiser, target: Value, index: Value, /) -> Value:
    return mutate(s, operator.delitem, [target, index])


# Whole sequences


@HANDLERS.function(syntax.unpack)
def _unpack(s: Specialiser, value: Value, count: Value) -> Value:
    t, items, n = value.type, display(s, value), constant(count)
    if items is not None and len(items) == n:
        return make_tuple(s, items)
    if t.only(ty.NUMERIC) or t.varied and not t.refusal or value in s.shortcuts.iterators:
        value = value if t.only(SEQUENCE | ty.NUMERIC) else s.call(list, value)
        s.call(checks.check_length, value, count)
        return make_tuple(s, [s.call(operator.getitem, value, k) for k in range(n)])
    if t.refusal:
        return s.opaque(syntax.unpack, [value, count])
    item = ty.without_sizes(element_type(s, value))
    unpacked = s.opaque(syntax.unpack, [value, count], result=ty.tuple_of([item] * n))
    return make_tuple(s, [s.call(operator.getitem, unpacked, k) for k in range(n)])


def _convert(function: type, kind: int) -> None:
    @HANDLERS.function(function)
    def convert(s: Specialiser, iterable: Value = Const(()), /) -> Value:  # noqa: B008
        t, items = iterable.type, known_steps(s, iterable)
        if items is not None:
            return s.call(syntax.make_list if kind == ty.LIST else syntax.make_tuple, *items)
        if t.refusal and iterable not in s.shortcuts.iterators:
            return s.opaque(function, [iterable])
        if (t.varied or iterable in s.shortcuts.generators) and not t.only(SEQUENCE):
            iterable = s.call(collect, iterable)
            if kind == ty.LIST or display(s, iterable) is not None:
                return iterable if kind == ty.LIST else s.call(tuple, iterable)
        result = _like(s, kind, element_type(s, iterable))
        if not iterable.type.only(SEQUENCE):
            return s.opaque(function, [iterable], result=result, unseen=bool(t.kinds & ty.FOREIGN))
        return loaded(s, function, [iterable], result)


_convert(list, ty.LIST)
_convert(tuple, ty.TUPLE)


@HANDLERS.function(operator.concat)
def concat(s: Specialiser, left: Value, right: Value, /) -> Value:
    first, second = display(s, left), display(s, right)
    kinds = left.type.kinds & right.type.kinds & SEQUENCE
    if first is not None and second is not None and kinds:
        return s.call(syntax.make_list if kinds == ty.LIST else syntax.make_tuple, *first, *second)
    if left.type.refusal or right.type.refusal:
        return s.opaque(operator.add, [left, right])
    contents = element_type(s, left), element_type(s, right)
    return s.raw(operator.concat, [left, right], _like(s, kinds, *contents))


@HANDLERS.function(syntax.repeat)
def repeat(s: Specialiser, sequence: Value, count: Value) -> Value:
    result = _like(s, sequence.type.kinds, element_type(s, sequence))
    return loaded(s, syntax.repeat, [sequence, count], result)


# Methods


@HANDLERS.function(list.append)
def _append(s: Specialiser, target: Value, value: Value, /) -> Value:
    store(s, target.type, value.type)
    return mutate(s, list.append, [target, value])


@HANDLERS.function(list.insert)
def _insert(s: Specialiser, target: Value, index: Value, value: Value, /) -> Value:
    store(s, target.type, value.type)
    return mutate(s, list.insert, [target, index, value])


@HANDLERS.function(list.extend)
def _extend(s: Specialiser, target: Value, values: Value, /) -> Value:
    if not values.type.only(SEQUENCE):
        values = s.call(list, values)
    if values.type.refusal:
        s.call(checks.refuse, values.type.refusal)
    store(s, target.type, element_type(s, values))
    return mutate(s, list.extend, [target, values])


@HANDLERS.function(list.pop)
def _pop(s: Specialiser, target: Value, /, *index: Value) -> Value:
    return mutate(s, list.pop, [target, *index], s.heap.load(target.type))


for _method in (list.reverse, list.clear):
    HANDLERS.function(_method)(lambda s, target, /, method=_method: mutate(s, method, [target]))


def _looked_up(s: Specialiser, source: Value, key: Value, default: Sequence[Value]) -> Type:
    return ty.join_all([_under(s, source.type, key), *(value.type for value in default)])


@HANDLERS.function(dict.get)
def _get(s: Specialiser, source: Value, key: Value, default: Value = NONE, /) -> Value:
    known = entries(s, source) if _key(key) is not UNKNOWN else None
    if known is not None:
        return known.get(_key(key), default)
    return loaded(s, dict.get, [source, key, default], _looked_up(s, source, key, [default]))


@HANDLERS.function(dict.pop)
def _dict_pop(s: Specialiser, source: Value, key: Value, /, *default: Value) -> Value:
    return mutate(s, dict.pop, [source, key, *default], _looked_up(s, source, key, default))


def _merge(s: Specialiser, target: Type, source: Value) -> None:
    for site in source.type.sites:
        s.heap.loaded.add(site.family)
        store(s, target, site.contents, inference.typed(s.heap.keys(site)._replace(known=None)))
        for key, held in list(site.fields.items()):
            store(s, target, held, Const(key))


def _as_dict(s: Specialiser, source: Value) -> Value:
    if source.type.only(ty.DICT):
        return source
    if source.type.varied or s.frame.packaged and known_steps(s, source) is not None:
        return by_kind(s, source, ty.DICT, lambda d: d, lambda pairs: s.call(collect_pairs, pairs))
    anything = s.heap.unknown(s.key(), [source.type])
    result = s.heap.new(s.key(), ty.DICT, contents=anything, keys=anything)
    return s.opaque(dict, [source], result=result, unseen=bool(source.type.kinds & ty.FOREIGN))


@HANDLERS.function(dict)
def _dict(s: Specialiser, source: Value | None = None, /, **named: Value) -> Value:
    known = {} if source is None else entries(s, source)
    if known is not None:
        return make_dict(s, known | named)
    assert source is not None
    source, result = _as_dict(s, source), s.heap.new(s.key(), ty.DICT)
    _merge(s, result, source)
    copy = loaded(s, dict, [source], result)
    for key, value in named.items():
        s.call(operator.setitem, copy, key, value)
    return copy


@HANDLERS.function(dict.update)
def _update(s: Specialiser, target: Value, source: Value | None = None, /, **named: Value) -> Value:
    if source is not None:
        source = _as_dict(s, source)
        _merge(s, target.type, source)
        mutate(s, dict.update, [target, source])
    for key, value in named.items():
        s.call(operator.setitem, target, key, value)
    return NONE
