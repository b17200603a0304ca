"""Objects that take over attribute access, and arrays that are viewed as a subclass."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from s2s.environment.describe import is_library
from s2s.environment.observe import MISSING
from s2s.helpers.checks import refuse
from s2s.helpers.labelled import Labelled
from s2s.helpers.looking import holds_plainly
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.ir.primitive import Primitive
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.branches import choose
from s2s.passes.specialise.engine.contents import make_record, tracked_object
from s2s.passes.specialise.numpy.purity import home_of
from s2s.passes.specialise.python.attributes import _through_class, member
from s2s.passes.specialise.python.containers import loaded
from s2s.rules.registry import lookup

HANDLERS = Handlers()

# What a subclass may define and still compute as an array does. Indexing it is refused.
_HARMLESS = {"__new__", "__array_finalize__", "__getitem__", "__repr__", "__str__", "__reduce__"}
_HARMLESS |= {"__setstate__", "__module__", "__doc__", "__dict__", "__weakref__", "__annotations__"}
_HARMLESS |= {"__firstlineno__", "__static_attributes__"}


@HANDLERS.function(object.__getattribute__)
def _own_attribute(s: Specialiser, owner: Value, key: Value, /) -> Value | None:
    cls, name, held = owner.type.cls, constant(key), tracked_object(s, owner)
    if not (owner.type.only(ty.RECORD) and cls):
        return None
    if not isinstance(member(s, cls, "__getattribute__"), FunctionType):
        return s.call(getattr, owner, key)
    if type(name) is not str:
        return s.refuse("the attribute's name is not known", "Spell it out.")
    if held and held.items.get(name):
        return held.items[name]
    why = s.message(f"`{cls.__name__}.__getattribute__` changes what `{name}` holds")

    def own() -> Value:
        return loaded(s, getattr, [owner, key], s.heap.load(owner.type, name))

    def inherited() -> Value:
        if member(s, cls, name) is MISSING:
            return s.call(syntax.throw, s.call(AttributeError, name))
        return _through_class(s, owner, cls, name) or s.call(refuse, why)

    if not s.heap.load(owner.type, name).kinds:
        return inherited()
    return choose(s, s.opaque(holds_plainly, [owner, key, why], result=ty.BOOLEAN), own, inherited)


@cache
def _only_labels(cls: Any) -> bool:
    if not (isinstance(cls, type) and issubclass(cls, np.ndarray)) or is_library(cls.__module__):
        return False
    own = {name for base in cls.__mro__ if base not in np.ndarray.__mro__ for name in vars(base)}
    return not any(name.startswith("__") or hasattr(np.ndarray, name) for name in own - _HARMLESS)


def _on_labelled(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Any:
    """Compute with the plain array. Whatever could tell the subclass from that is refused."""
    first = args[0].type.cls is Labelled
    if function in (setattr, object.__setattr__, np.ndarray.view) or s.frame.library:
        return None
    if (
        function is getattr
        and first
        and constant(args[1]) not in ("shape", "ndim", "size", "dtype")
    ):
        held = s.heap.load(args[0].type, constant(args[1])).kinds and constant(args[1]) != "array"
        return None if held else s.refuse(*_SUBCLASS)
    if function in (isinstance, type, hasattr, iter) or function in _INDEXING and first:
        return s.refuse(*_SUBCLASS)
    computes = home_of(function) in ("numpy", "scipy", "math") or isinstance(
        lookup(function), Primitive
    )
    if (
        not computes
        or home_of(function) == "s2s"
        or function in (list.append, operator.is_, operator.is_not)
    ):
        return None
    with s.entering(replace(s.frame, library=True)):
        arrays = [s.call(getattr, x, "array") if x.type.cls is Labelled else x for x in args]
    result = s.call_with(function, arrays, names)
    if function in (np.asarray, np.array) or not result.type.only(ty.ARRAY):
        return result
    return make_record(s, Labelled, {"array": result})


_INDEXING = (operator.getitem, operator.setitem)
_SUBCLASS = "this use of a subclass of `ndarray` cannot be followed", "Pass it through np.asarray."


def _label(s: Specialiser, owner: Value, key: Value, value: Value) -> Value | None:
    """Code that also takes pandas objects tries to name its result, and catches the failure."""
    name = constant(key)
    if type(name) is not str or hasattr(np.ndarray, name):
        return None
    return s.call(syntax.throw, s.call(AttributeError, f"an array has no attribute {name!r}"))


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if not args:
        return None
    t = args[0].type
    if any(arg.type.cls is Labelled for arg in args):
        return _on_labelled(s, function, args, names)
    if function is np.ndarray.view and t.varied and len(args) == 2:
        cls = constant(args[1])
        if cls is np.ndarray:
            return s.call(np.ndarray.view, args[0])
        if isinstance(cls, type) and _only_labels(cls):
            return make_record(s, Labelled, {"array": args[0]})
    if (
        isinstance(function, type)
        and any(arg.type.varied for arg in args)
        and _only_labels(function)
    ):
        new = member(s, function, "__new__")
        if isinstance(new, staticmethod):
            return s.call_with(
                s.call(getattr, function, "__new__"), [function, *args], (None, *names)
            )
    if function is getattr and t.only(ty.RECORD) and t.cls:
        hook = member(s, t.cls, "__getattribute__")
        if isinstance(hook, FunctionType):
            if args[2:]:
                s.refuse("this class has its own `__getattribute__`", "Leave out the default.")
            return s.call(hook, *args)
    if function is setattr and t.only(ty.NUMERIC):
        return _label(s, *args)
    return None


HANDLERS.interceptors.append(_intercept)
