"""Specialises the reading and writing of attributes, and the callables that bind values."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import operator
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, NamedTuple

from s2s.environment.observe import MISSING
from s2s.helpers.collections_ import BASES
from s2s.helpers.object_checks import check_other_class
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value, constant
from s2s.ir.payloads import Link
from s2s.ir.types import Known, Type
from s2s.passes.specialise.engine import NONE, Handlers, Specialiser
from s2s.passes.specialise.engine.advice import no_rule
from s2s.passes.specialise.engine.branches import by_class, by_option, choose, make_tuple
from s2s.passes.specialise.engine.variables import (
    Variables,
    extern,
    read_variable,
    set_shared_attribute,
    write_variable,
)
from s2s.passes.specialise.numpy.arrays import as_operand
from s2s.passes.specialise.python.collections_ import is_queue, maxlen_of
from s2s.passes.specialise.python.containers import loaded, mutate, store
from s2s.passes.specialise.python.unknown import call_unknown
from s2s.rules.builtins import unchanged
from s2s.rules.registry import ATTRIBUTES, lookup

HANDLERS = Handlers()
_LAYOUT = ("dtype", "flags", "itemsize", "nbytes", "strides", "__class__")


class Super(NamedTuple):
    """Marks the result of `super()`, with the classes that are left to search."""

    classes: tuple[type, ...]


def member(s: Specialiser, cls: type | Super, name: str) -> Any:
    """What the class stores under a name: a function, a descriptor, MISSING, or UNKNOWN data."""
    if isinstance(cls, Super):
        cls = next((base for base in cls.classes if name in vars(base)), object)
    if name in s.world.rebound and not hasattr(inspect.getattr_static(cls, name, None), "__get__"):
        return UNKNOWN
    fixed, found = s.world.read(Link(cls, "member", name))
    return found if fixed else UNKNOWN


def own_member(s: Specialiser, cls: type | Super, name: str) -> bool:
    """Whether the class has a method of this name that is written in Python."""
    return isinstance(member(s, cls, name), FunctionType)


def own_attribute(s: Specialiser, owner: Value, name: str) -> Value:
    """What an object stores under a name."""
    s.world.relied_on.add(name)
    held = s.heap.load(owner.type, name)
    return s.stores.recall(owner, name) or loaded(s, getattr, [owner, name], held)


def has_own(s: Specialiser, owner: Value, name: str) -> Value:
    """Whether the object itself stores something under a name."""
    t = owner.type
    always = all(name in site.initial and site.exact for site in t.sites)
    if always or name in getattr(t.cls, "__dataclass_fields__", ()) or s.stores.recall(owner, name):
        return Const(True)
    if inspect.isdatadescriptor(inspect.getattr_static(t.cls, name, None)):
        return s.call(hasattr, owner, name)
    stored = s.opaque(vars, [owner], result=ty.Type(ty.FOREIGN))
    return s.opaque(syntax.is_in, [name, stored], result=ty.BOOLEAN)


def _is_method(found: Any) -> bool:
    built_in = getattr(found, "__objclass__", None) in BASES and callable(found)
    wrapper = type(found).__name__ in ("_lru_cache_wrapper", "Deferred")
    return isinstance(found, FunctionType) or built_in or wrapper


def _inner(s: Specialiser, descriptor: Any, name: str) -> Const:
    return Const(s.world.read(Link(descriptor, "attribute", name))[1])


def _descriptor(s: Specialiser, cls: Any, name: str) -> Value:
    """A descriptor of the user's, as the object that it is."""
    if isinstance(cls, Super):
        s.refuse("a descriptor is reached through `super`", "Use a property.")
    return extern(s, Link(cls, "descriptor", name))


def _through_class(s: Specialiser, owner: Value, cls: Any, name: str) -> Value | None:
    found = member(s, cls, name)
    if name == "__new__" and isinstance(found, BuiltinFunctionType):
        return Const(found)
    if _is_method(found):
        return s.call(MethodType, found, owner)
    if isinstance(found, property):
        return s.call(_inner(s, found, "fget"), owner)
    if isinstance(found, functools.cached_property):
        value = s.call(_inner(s, found, "func"), owner)
        s.call(object.__setattr__, owner, name, value)
        return value
    if isinstance(found, staticmethod):
        return _inner(s, found, "__func__")
    if isinstance(found, classmethod):
        receiver = owner if owner.type.only(ty.CODE) else owner.type.cls
        return s.call(MethodType, _inner(s, found, "__func__"), receiver)
    if (
        owner.type.only(ty.RECORD)
        and hasattr(found, "__set__")
        and own_member(s, type(found), "__get__")
    ):
        return s.method(_descriptor(s, cls, name), "__get__", owner, owner.type.cls)
    if found is MISSING or inspect.ismemberdescriptor(found):
        return None
    if found is not UNKNOWN and hasattr(found, "__get__"):
        return s.opaque(getattr, [owner, name]) if not isinstance(cls, Super) else Const(found)
    return extern(s, Link(owner.type.cls, "attribute", name))


def _of_record(s: Specialiser, owner: Value, name: str) -> Value:
    t = owner.type
    if t.cls is Variables:
        return read_variable(s, owner, Const(name))
    if name == "__class__" and t.only(ty.RECORD) and t.cls:
        return Const(t.cls)
    s.world.relied_on.add(name)
    if name == "maxlen" and is_queue(t):
        return maxlen_of(s, owner)
    held = s.heap.load(t, name)
    found = member(s, t.cls, name) if t.cls else MISSING
    stored = any(name in site.fields for site in t.sites)

    if any(name in site.unlisted for site in t.sites):
        why = s.message(
            f"`{name}` was computed before the call, so how it depends on the fields is not known",
            "Make it a plain property, or a field.",
        )
        return s.opaque(getattr, [owner, name], why=why)

    def own() -> Value:
        return own_attribute(s, owner, name)

    def inherited() -> Value:
        return _through_class(s, owner, t.cls, name) or own()

    if found is MISSING or inspect.ismemberdescriptor(found):
        if not stored and (real := getattr(t.cls, "stands_for", None)):
            cause = f"`{name}` of a `{real.__name__}` has no derivative"
            return s.refuse(cause, "Use another of its methods, or s2s.stop_gradient on its data.")
        if not t.cls or member(s, t.cls, "__getattr__") is MISSING:
            return own()
        fallback = functools.partial(s.method, owner, "__getattr__", name)
        known = stored and all(site.exact and name in site.fields for site in t.sites)
        return (
            own()
            if known
            else choose(s, has_own(s, owner, name), own, fallback)
            if held.kinds
            else fallback()
        )
    callable_member = found is not UNKNOWN and hasattr(found, "__get__")
    if (
        callable_member
        and hasattr(found, "__set__")
        or not stored
        and (callable_member or not held.kinds)
    ):
        return inherited()
    return choose(s, has_own(s, owner, name), own, inherited)


def _check_unfollowed(s: Specialiser, owner: Value, name: Any) -> None:
    """An object of unknown class must not be one whose attribute has a derivative elsewhere."""
    if not (owner.type.kinds & ty.RECORD and type(name) is str):
        return
    for family, sites in s.heap.families.items():
        cls = family
        while isinstance(cls, tuple) and cls:  # that of a copy ends with that of its original
            cls = cls[-1]
        held = (site.fields.get(name, ty.NOTHING) for site in sites if site.kind == ty.RECORD)
        if isinstance(cls, type) and any(t.active or t.shadowed for t in held):
            why = s.message(
                f"`{name}` has a derivative, but here s2s cannot see which object it belongs to",
                "Reach the object through plain attributes, lists and dicts.",
            )
            s.call(check_other_class, why, owner, cls)


def fail_if_absent(s: Specialiser, owner: Value, name: str) -> None:
    """End a path that asks a number, an array or a list for an attribute that it cannot have.

    A library has such paths for other kinds of argument. Their results would blur the real ones.
    """
    built_in = owner.type.only(ty.NUMERIC | ty.LIST) and owner.type.varied
    if built_in and not owner.type.refusal and constant(s.call(hasattr, owner, name)) is False:
        s.with_traits(s.opaque(getattr, [owner, name], result=ty.BOOLEAN), effect=True)
        s.refuse(f"s2s has no derivative for `.{name}`", "Pass the value through np.asarray.")


def check_present(s: Specialiser, owner: Value, name: str) -> None:
    """The function that stands for `x.shape` takes what has no such attribute, such as a float."""
    if s.at.in_try and not s.frame.library and not owner.type.only(ty.ARRAY | ty.SCALAR):
        s.opaque(getattr, [owner, name], result=ty.BOOLEAN)


@HANDLERS.function(getattr)
def attribute(s: Specialiser, owner: Value, key: Value, /, *default: Value) -> Value:
    t, name, known = owner.type, constant(key), constant(owner)
    if type(name) is not str and not (default and t.only(ty.RECORD)):
        return s.opaque(getattr, [owner, key, *default])
    if name == "__dict__" and t.kinds & ty.RECORD and t.cls is not Variables and not default:
        return s.call(vars, owner)
    if default:
        present = s.call(hasattr, owner, key)
        return choose(s, present, lambda: s.call(getattr, owner, key), lambda: default[0])
    if isinstance(t.cls, Super):
        instance = s.out.defs[owner].args[1]
        if isinstance(constant(instance), type) and own_member(s, t.cls, name):
            return Const(member(s, t.cls, name))  # as in `__new__`: a class binds no function
        if name == "__setattr__" and not own_member(s, t.cls, name):
            return s.call(MethodType, object.__setattr__, instance)
        return _through_class(s, instance, t.cls, name) or s.opaque(getattr, [owner, key])
    if known is not UNKNOWN and t.only(ty.CODE):
        return extern(s, Link(known, "attribute", name))
    if t.only(ty.TUPLE | ty.NONE) and ty.is_mixed(t.cls):
        return by_class(s, owner, lambda option: attribute(s, option, key))
    if t.only(ty.TUPLE | ty.NONE) and t.cls:
        if name in t.cls._fields:
            return s.call(operator.getitem, owner, t.cls._fields.index(name))
        if hasattr(t.cls, "_extra_fields") and (t.varied or s.producer(owner, syntax.make_tuple)):
            fields = ", ".join(t.cls._fields)
            s.refuse(f"`{name}` of this result has no derivative", f"Compute it from {fields}.")
        return _through_class(s, owner, t.cls, name) or s.opaque(getattr, [owner, key])
    if t.only(ty.RECORD | ty.NONE) and (t.cls or not t.options and s.heap.load(t, name).kinds):
        return _of_record(s, owner, name)
    if t.options and (t.varied or not t.kinds & ty.FOREIGN):

        def unknown() -> Value:
            _check_unfollowed(s, owner, name)
            return s.opaque(getattr, [owner, key])

        return by_option(s, owner, lambda option: attribute(s, option, key), unknown)
    numeric = t.only(ty.NUMERIC | ty.NONE)
    if name in ATTRIBUTES and (numeric or t.varied and t.kinds & ty.NUMERIC):
        check_present(s, owner, name)
        return s.call(ATTRIBUTES[name], as_operand(s, owner))
    if name == "device" and t.only(ty.ARRAY | ty.SCALAR):
        return Const("cpu")
    if name in _LAYOUT and (numeric or t.varied):
        exact = (Known(t.dtype),) if name == "dtype" and t.dtype is not None else None
        found = s.opaque(getattr, [owner, key], result=Type(ty.FOREIGN, known=exact))
        return s.cannot_raise(found) if t.only(ty.ARRAY | ty.SCALAR) else found
    method = getattr(t.cls, name, None) if t.only(ty.FOREIGN) else None
    if callable(method) and lookup(method):
        return s.call(MethodType, method, owner)
    if t.only(ty.LIST) and hasattr(list, name):
        return s.call(MethodType, getattr(list, name), owner)
    fail_if_absent(s, owner, name)
    _check_unfollowed(s, owner, name)
    return s.opaque(getattr, [owner, key], why=no_rule(s.at.span, f".{name}"))


def is_frozen(cls: Any) -> bool:
    return getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)


def has_own_setattr(s: Specialiser, cls: Any) -> bool:
    """Whether the class has a `__setattr__`, other than the one that freezes a dataclass."""
    found = member(s, cls, "__setattr__")
    borrowed = _is_method(found) and found.__name__ != "__setattr__"  # as `dict.__setitem__` may be
    return not is_frozen(cls) and (borrowed or isinstance(found, FunctionType))


@HANDLERS.function(setattr)
def _setattr(s: Specialiser, owner: Value, key: Value, value: Value, /) -> Value:
    t, name = owner.type, constant(key)
    if t.cls is Variables:
        return write_variable(s, owner, key, value)
    if t.only(ty.RECORD | ty.NONE) and t.cls and type(name) is str:
        found = member(s, t.cls, name)
        if is_frozen(t.cls) and name in t.cls.__dataclass_fields__:
            error = s.call(dataclasses.FrozenInstanceError, f"cannot assign to field {name!r}")
            return s.call(syntax.throw, error)
        if has_own_setattr(s, t.cls):
            return s.method(owner, "__setattr__", key, value)
        if isinstance(found, property) and found.fset:
            return s.call(_inner(s, found, "fset"), owner, value)
        if not hasattr(found, "__set__") or inspect.ismemberdescriptor(found):
            return _store_attribute(s, owner, key, value)
        if own_member(s, type(found), "__set__"):
            return s.method(_descriptor(s, t.cls, name), "__set__", owner, value)
    if t.options and (t.varied or value.type.varied):
        unknown = functools.partial(call_unknown, s, setattr, [owner, key, value], ())
        by_option(s, owner, lambda option: s.call(setattr, option, key, value), unknown)
        return NONE
    if t.only(ty.NUMERIC) and name in ("real", "imag"):
        return s.call(operator.setitem, attribute(s, owner, key), ..., value)
    if t.only(ty.CODE) and constant(owner) is not UNKNOWN and type(name) is str:
        return set_shared_attribute(s, constant(owner), name, value)
    if t.only(ty.CODE):
        return s.refuse(
            "an attribute of a function, class or module is changed", "Change it before the call."
        )
    _check_unfollowed(s, owner, name)
    s.facts.outside_changed = True
    s.facts.following |= value.type.varied and any(site.family for site in t.sites)
    return call_unknown(s, setattr, [owner, key, value], ())


@HANDLERS.function(object.__setattr__)
def _store_attribute(s: Specialiser, owner: Value, key: Value, value: Value, /) -> Value:
    t, name = owner.type, constant(key)
    found = member(s, t.cls, name) if t.only(ty.RECORD) and t.cls and type(name) is str else None
    if isinstance(found, property) and found.fset:
        return s.call(_inner(s, found, "fset"), owner, value)
    store(s, t, value.type, key)
    if type(constant(key)) is str:
        s.stores.remember(owner, constant(key), value)
    else:
        s.stores.latest.clear()
    return mutate(s, object.__setattr__, [owner, key, value])


@HANDLERS.function(super)
def _super(s: Specialiser, start: Value, instance: Value, /) -> Value | None:
    cls = constant(instance) if isinstance(constant(instance), type) else instance.type.cls
    classes = getattr(cls, "__mro__", ())
    if constant(start) not in classes:
        return None
    after = range(classes.index(constant(start)) + 1, len(classes))
    rest = Super(tuple(s.world.read(Link(cls, "base", k))[1] for k in after))
    return s.opaque(super, [start, instance], result=Type(ty.CODE, cls=rest))


@HANDLERS.function(object.__init__)
def _object_init(s: Specialiser, *args: Value) -> Value:
    return NONE


@HANDLERS.function(MethodType)
def _bound_method(s: Specialiser, function: Value, instance: Value, /) -> Value:
    t = Type(ty.CODE, items=(function.type, instance.type), cls=MethodType)
    return s.raw(MethodType, [function, instance], t)


@HANDLERS.function(functools.partial)
def _partial(s: Specialiser, function: Value, /, *args: Value, **keywords: Value) -> Value:
    parts = [function, make_tuple(s, args), s.call(dict, **keywords)]
    t = Type(ty.CODE, items=tuple(part.type for part in parts), cls=functools.partial)
    return s.raw(functools.partial, parts, t, names=(None, "*", "**"))


@HANDLERS.function(functools.wraps)
def _wraps(s: Specialiser, wrapped: Value, /) -> Value:
    return Const(unchanged)
