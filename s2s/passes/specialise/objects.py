"""Specialises names from outside, attributes, methods, and the making of objects."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import inspect
import logging
import operator
from collections.abc import Sequence
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Op, Value, constant
from s2s.ir.types import Known, Type
from s2s.passes.specialise import calls, folding
from s2s.passes.specialise.branches import by_kind, choose, make_tuple
from s2s.passes.specialise.containers import as_operand, loaded, mutate, store
from s2s.passes.specialise.core import INTRINSICS, NONE, Names, Specialiser, intrinsic, operation
from s2s.rules.builtins import unchanged
from s2s.rules.registry import ATTRIBUTES, METHODS, lookup
from s2s.templates import shadows
from s2s.world.describe import is_library, is_record_class
from s2s.world.observe import MISSING, Link

# Methods of an array that mean the NumPy function of the same name.
_SAME_AS_FUNCTION = frozenset(
    [
        "all",
        "any",
        "argmax",
        "argmin",
        "argsort",
        "clip",
        "cumprod",
        "cumsum",
        "diagonal",
        "dot",
        "max",
        "mean",
        "min",
        "nonzero",
        "prod",
        "ravel",
        "repeat",
        "round",
        "searchsorted",
        "squeeze",
        "std",
        "sum",
        "swapaxes",
        "take",
        "trace",
        "var",
    ]
)
_READ_ONLY_METHODS = frozenset(
    [
        "index",
        "count",
        "keys",
        "values",
        "items",
        "get",
        "copy",
        "astype",
        "tolist",
        "item",
        "flatten",
        "reshape",
        "is_integer",
    ]
)
_LAYOUT = ("dtype", "flags", "itemsize", "nbytes", "strides", "__class__")


# Names


@operation("extern")
def _extern(s: Specialiser, op: Op) -> list[Value]:
    link: Link = op.attr
    fixed, found = s.world.read(link)
    if fixed and found is MISSING:
        error = AttributeError if link.how == "attribute" else NameError
        return [s.call(syntax.throw, s.call(error, f"name {link.name!r} is not defined"))]
    if fixed:
        named = link.how in ("global", "attribute") and not isinstance(found, bool | None)
        library = link.how == "global" and s.frame.library
        return [
            Const(
                found,
                s.world.name_for(link) if named and not library and ty.is_literal(found) else None,
            )
        ]
    place = id(link.owner.__globals__ if link.how == "global" else link.owner), link.how, link.key
    t = s.heap.described(found, place, shared=True, active=False)
    if link.volatile and link.name in s.notes.tainted:
        read = s.emit("extern", [], t, attr=link)
        t = t._replace(active=True, taint=s.notes.tainted[link.name])
        return [s.opaque(syntax.narrow, [read, ty.EVERY_KIND], result=t)]
    result = s.emit("extern", [], t, attr=link)
    result.name = link.name if link.name.isidentifier() else None
    return [result]


@operation("global")
def _global(s: Specialiser, op: Op) -> list[Value]:
    assert s.frame.scope is not None
    link = s.world.variable(s.frame.scope, op.attr)
    if s.world.fetch(link) is MISSING and not link.volatile:
        s.world.unbound.add(op.attr)
    return _extern(s, Op("extern", attr=link))


@intrinsic(syntax.set_global)
def _set_global(s: Specialiser, name: Value, value: Value) -> Value:
    assert s.frame.scope is not None
    link = s.world.variable(s.frame.scope, constant(name))
    if value.type.varied:
        s.notes.flags.add("leaked")
        s.notes.tainted[link.name] = s.message(
            f"a differentiated value passes through the outside variable `{link.name}`",
            "Pass it as an argument, or return it.",
        )
    (owner,) = _holder(s, Op("holder", attr=link))
    key = "cell_contents" if link.how == "cell" else link.name
    return s.opaque(setattr, [owner, key, value], unseen=True, result=NONE.type)


@operation("holder")
def _holder(s: Specialiser, op: Op) -> list[Value]:
    return [s.emit("holder", [], s.heap.unknown("outside", shared=True), attr=op.attr)]


@operation("import")
def _import(s: Specialiser, op: Op, *member: Value) -> list[Value]:
    assert s.frame.scope is not None
    module = s.world.module(s.frame.scope, op.attr, *map(constant, member))
    if module is MISSING:
        return [s.opaque(importlib.import_module, [op.attr], unseen=True)]
    return [Const(module)]


# Attributes


class Super(NamedTuple):
    """Marks the result of `super()`, with the classes that are left to search."""

    classes: tuple[type, ...]


def member(s: Specialiser, cls: type | Super, name: str) -> Any:
    """What the class stores under a name: a function, a descriptor, MISSING, or UNKNOWN data."""
    if isinstance(cls, Super):
        cls = next((base for base in cls.classes if name in vars(base)), object)
    fixed, found = s.world.read(Link(cls, "member", name))
    return found if fixed else UNKNOWN


def _inner(s: Specialiser, descriptor: Any, name: str) -> Const:
    return Const(s.world.read(Link(descriptor, "attribute", name))[1])


def _through_class(s: Specialiser, owner: Value, cls: Any, name: str) -> Value | None:
    found = member(s, cls, name)
    if isinstance(found, FunctionType) or type(found).__name__ == "_lru_cache_wrapper":
        return s.call(MethodType, found, owner)
    if isinstance(found, property | functools.cached_property):
        return s.call(_inner(s, found, "fget" if isinstance(found, property) else "func"), owner)
    if isinstance(found, staticmethod):
        return _inner(s, found, "__func__")
    if isinstance(found, classmethod):
        return s.call(MethodType, _inner(s, found, "__func__"), owner.type.cls)
    if found is MISSING or inspect.ismemberdescriptor(found):
        return None
    if found is not UNKNOWN and hasattr(found, "__get__"):
        return s.opaque(getattr, [owner, name]) if not isinstance(cls, Super) else Const(found)
    return _extern(s, Op("extern", attr=Link(owner.type.cls, "attribute", name)))[0]


def _of_record(s: Specialiser, owner: Value, name: str) -> Value:
    t = owner.type
    held = s.heap.load(t, name)
    found = member(s, t.cls, name) if t.cls else MISSING
    stored = any(name in site.fields for site in t.sites)

    def own() -> Value:
        return loaded(s, getattr, [owner, name], held)

    def inherited() -> Value:
        return _through_class(s, owner, t.cls, name) or own()

    if found is MISSING or inspect.ismemberdescriptor(found):
        fallback = t.cls and not stored and member(s, t.cls, "__getattr__") is not MISSING
        return s.method(owner, "__getattr__", name) if fallback else own()
    callable_member = found is not UNKNOWN and hasattr(found, "__get__")
    if isinstance(found, property) or not stored and (callable_member or not held.kinds):
        return inherited()
    if stored and (all(site.exact for site in t.sites) or dataclasses.is_dataclass(t.cls)):
        return own()
    in_instance = s.opaque(
        syntax.is_in, [name, s.opaque(vars, [owner], result=ty.Type(ty.FOREIGN))], result=ty.BOOLEAN
    )
    return choose(s, in_instance, own, inherited)


@intrinsic(getattr)
def attribute(s: Specialiser, owner: Value, key: Value, /, *default: Value) -> Value:
    t, name, known = owner.type, constant(key), constant(owner)
    if type(name) is not str:
        if t.only(ty.RECORD) and t.varied and not default:
            return s.refuse("the attribute's name is not known", "Use a dict, or spell it out.")
        return s.opaque(getattr, [owner, key, *default])
    if default:
        present = s.call(hasattr, owner, key)
        return choose(s, present, lambda: attribute(s, owner, key), lambda: default[0])
    if isinstance(t.cls, Super):
        instance = s.defs[owner].args[1]
        return _through_class(s, instance, t.cls, name) or s.opaque(getattr, [owner, key])
    if known is not UNKNOWN and t.only(ty.CODE):
        return _extern(s, Op("extern", attr=Link(known, "attribute", name)))[0]
    if t.only(ty.TUPLE | ty.NONE) and t.cls:
        if name in t.cls._fields:
            return s.call(operator.getitem, owner, t.cls._fields.index(name))
        return _through_class(s, owner, t.cls, name) or s.opaque(getattr, [owner, key])
    if t.only(ty.RECORD | ty.NONE) and (t.cls or s.heap.load(t, name).kinds):
        return _of_record(s, owner, name)
    numeric = t.only(ty.NUMERIC | ty.NONE)
    if name in ATTRIBUTES and (numeric or t.varied and t.kinds & ty.NUMERIC):
        return s.call(ATTRIBUTES[name], as_operand(s, owner))
    if name in _LAYOUT and (numeric or t.varied):
        exact = (Known(t.dtype),) if name == "dtype" and t.dtype is not None else None
        return s.opaque(getattr, [owner, key], result=Type(ty.FOREIGN, known=exact))
    if t.only(ty.LIST) and hasattr(list, name):
        return s.call(MethodType, getattr(list, name), owner)
    return s.opaque(getattr, [owner, key], why=s.no_rule(f".{name}"))


@intrinsic(setattr)
def _setattr(s: Specialiser, owner: Value, key: Value, value: Value, /) -> Value:
    t, name = owner.type, constant(key)
    if t.only(ty.RECORD) and t.cls and type(name) is str:
        found = member(s, t.cls, name)
        if isinstance(
            member(s, t.cls, "__setattr__"), FunctionType
        ) and not dataclasses.is_dataclass(t.cls):
            return s.method(owner, "__setattr__", key, value)
        if isinstance(found, property) and found.fset:
            return s.call(_inner(s, found, "fset"), owner, value)
        if not hasattr(found, "__set__") or inspect.ismemberdescriptor(found):
            return _store_attribute(s, owner, key, value)
    if t.only(ty.ARRAY) and name in ("real", "imag"):
        return s.call(operator.setitem, attribute(s, owner, key), ..., value)
    if t.only(ty.CODE):
        return s.refuse(
            "an attribute of a function, class or module is changed", "Change it before the call."
        )
    s.notes.flags.add("clobbered")
    return calls.call_unknown(s, setattr, [owner, key, value], ())


@intrinsic(object.__setattr__)
def _store_attribute(s: Specialiser, owner: Value, key: Value, value: Value, /) -> Value:
    store(s, owner.type, value.type, key)
    return mutate(s, object.__setattr__, [owner, key, value])


@intrinsic(super)
def _super(s: Specialiser, start: Value, instance: Value, /) -> Value | None:
    classes = getattr(instance.type.cls, "__mro__", ())
    if constant(start) not in classes:
        return None
    after = range(classes.index(constant(start)) + 1, len(classes))
    rest = Super(tuple(s.world.read(Link(instance.type.cls, "base", k))[1] for k in after))
    return s.opaque(super, [start, instance], result=Type(ty.CODE, cls=rest))


@intrinsic(object.__init__)
def _object_init(s: Specialiser, *args: Value) -> Value:
    return NONE


@intrinsic(MethodType)
def _bound_method(s: Specialiser, function: Value, instance: Value, /) -> Value:
    t = Type(ty.CODE, items=(function.type, instance.type), cls=MethodType)
    return s.raw(MethodType, [function, instance], t)


@intrinsic(functools.partial)
def _partial(s: Specialiser, function: Value, /, *args: Value, **keywords: Value) -> Value:
    parts = [function, make_tuple(s, args), s.call(dict, **keywords)]
    t = Type(ty.CODE, items=tuple(part.type for part in parts), cls=functools.partial)
    return s.raw(functools.partial, parts, t, (None, "*", "**"))


@intrinsic(functools.wraps)
def _wraps(s: Specialiser, wrapped: Value, /) -> Value:
    return Const(unchanged)


# Methods


def _array_method(name: str) -> Any:
    own = getattr(np.ndarray, name, None)
    if name in METHODS or own is not None and lookup(own):
        return METHODS.get(name, own)
    return getattr(np, name) if name in _SAME_AS_FUNCTION else None


def _has_rule(function: Any) -> bool:
    return function is not None and (Known(function) in INTRINSICS or lookup(function) is not None)


@operation("method")
def _method(s: Specialiser, op: Op, receiver: Value, *given: Value) -> list[Value]:
    args, names = calls.expand(s, given, op.keywords()[1:])
    return [_call_method(s, receiver, op.attr, args, names)]


def _call_method(
    s: Specialiser, receiver: Value, name: str, args: Sequence[Value], names: Names
) -> Value:
    t = receiver.type
    varied = any(value.type.varied for value in (receiver, *args))

    def through(function: Any, first: Value = receiver) -> Value:
        return calls.call(s, Const(function), [first, *args], (None, *names))

    def as_it_stands(first: Value = receiver) -> Value:
        everything, keywords = [first, Const(name), *args], (None, None, *names)
        if isinstance(t.cls, type) and issubclass(t.cls, logging.Logger | logging.LoggerAdapter):
            return calls.report(s, syntax.call_method, everything, keywords)
        text = t.only(ty.STRING)
        if text or name in _READ_ONLY_METHODS and not t.kinds & (ty.RECORD | ty.FOREIGN):
            result = ty.INTEGER if name in ("index", "count") else None
            return s.opaque(syntax.call_method, everything, keywords, result=result)
        if not (isinstance(t.cls, type) and is_library(t.cls.__module__)) and t.kinds & ty.RECORD:
            s.notes.flags.add("clobbered")
        return calls.call_unknown(s, syntax.call_method, everything, keywords)

    if not t.kinds:
        return s.call(bool, receiver)
    if isinstance(receiver, Const) and type(receiver.value) is str and hasattr(str, name):
        folded = folding.evaluate(s, getattr(str, name), [receiver, *args])
        return folded if folded and set(names) <= {None} else as_it_stands()
    objects = t.only(ty.CODE) and (t.known or isinstance(t.cls, Super))
    if objects or t.only(ty.RECORD | ty.TUPLE | ty.NONE) and t.cls:
        special = name.startswith("__") and not objects and member(s, t.cls, name) is MISSING
        if not special:
            return calls.call(s, attribute(s, receiver, Const(name)), args, names)
    if t.only(ty.FOREIGN) and _has_rule(getattr(t.cls, name, None)):
        return through(getattr(t.cls, name))
    if t.taint or not varied and t.kinds & ty.FOREIGN:
        if not (t.taint and _array_method(name)):
            return as_it_stands()
    for kind, cls in ((ty.LIST, list), (ty.DICT, dict)):
        function = getattr(cls, name, None)
        if t.kinds & kind and _has_rule(function) and not t.taint:
            if t.only(kind | ty.NONE):
                return through(function)
            rest = functools.partial(_call_method, s, name=name, args=args, names=names)
            return by_kind(s, receiver, kind, functools.partial(through, function), rest)
    function = _array_method(name)
    if function is not None and t.kinds & ty.NUMERIC and (varied or t.only(ty.NUMERIC | ty.NONE)):
        return through(function, as_operand(s, receiver))
    return as_it_stands()


# Making objects


def _field_values(
    s: Specialiser, cls: type, fields: list[Any], args: Sequence[Value], names: Names
) -> dict[str, Value] | None:
    """Bind a call of a class whose constructor is generated, and so has no source."""
    positional, keywords = calls.split_arguments(args, names)
    try:
        given = inspect.signature(cls).bind(*positional, **keywords).arguments
    except TypeError:
        return None
    values = {}
    for field in fields:
        name = getattr(field, "name", field)
        factory = getattr(field, "default_factory", dataclasses.MISSING)
        if name in given:
            values[name] = given[name]
        elif factory is not dataclasses.MISSING:
            values[name] = s.call(factory) if isinstance(factory, type) else None
        elif getattr(field, "default", None) is not dataclasses.MISSING:
            default = (
                inspect.signature(cls).parameters[name].default if field is name else field.default
            )
            values[name] = Const(default) if ty.is_literal(default) else None
    return None if None in values.values() or given.keys() - values.keys() else values


@intrinsic(shadows.new_record)
def _new_record(s: Specialiser, cls: Value) -> Value:
    return s.raw(shadows.new_record, [cls], s.heap.new(s.key(), ty.RECORD, constant(cls)))


@operation("construct")
def _construct(s: Specialiser, op: Op, cls: Any, *args: Value) -> list[Value]:
    """The new object, or nothing if the class cannot be followed."""
    names, key, starred = op.names, s.key(), "*" in op.names or "**" in op.names
    if issubclass(cls, BaseException):
        return [s.opaque(cls, args, names)]
    if issubclass(cls, tuple) and hasattr(cls, "_fields") and not starred:
        own = cls.__new__.__code__.co_filename.startswith("<")
        values = _field_values(s, cls, list(cls._fields), args, names) if own else None
        return [make_tuple(s, list(values.values()), cls)] if values else []
    if not is_record_class(cls) or isinstance(member(s, cls, "__new__"), staticmethod):
        return []
    if not any(arg.type.varied for arg in args) and key not in s.notes.inlined:
        s.notes.flags.add("clobbered")
        anything = s.heap.unknown(s.key(), [arg.type for arg in args], origin=key)
        t = s.heap.new(key, ty.RECORD, cls, contents=anything, escaped=True, origin=key)
        return [s.opaque(cls, args, names, unseen=True, result=t)]
    initialiser = member(s, cls, "__init__")
    generated = (
        isinstance(initialiser, FunctionType) and initialiser.__code__.co_filename == "<string>"
    )
    values: dict[str, Value] | None = {}
    if cls is SimpleNamespace or generated:
        fields = list(dataclasses.fields(cls)) if dataclasses.is_dataclass(cls) else []
        values = _field_values(s, cls, fields, args, names) if fields else dict(zip(names, args))
        if starred or values is None or None in values or generated and not fields:
            return []
    instance = s.call(shadows.new_record, cls)
    for name, value in (values or {}).items():
        s.call(object.__setattr__, instance, name, value)
    if generated and member(s, cls, "__post_init__") is not MISSING:
        s.method(instance, "__post_init__")
    elif isinstance(initialiser, FunctionType) and not generated:
        calls.call(s, Const(initialiser), [instance, *args], (None, *names))
    return [instance]
