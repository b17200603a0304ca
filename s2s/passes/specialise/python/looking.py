"""Calls that only look at differentiated values. They run as they stand, and block nothing.

    check_finite(x)        ->        looking("...", check_finite, x)

The helper fails if the call changes what it is given. Its result has no derivative that s2s can
follow, which matters only if the model's result depends on it.
"""

from __future__ import annotations

import dis
import inspect
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

from s2s.environment.describe import is_installed, is_library
from s2s.frontend.bytecode import nested_codes
from s2s.helpers.looking import check_library, looking
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Value, Var, constant, uses, walk
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.numpy.purity import home_of

HANDLERS = Handlers()

_CHECKS = re.compile(r"_*(check|validate|assert|ensure|verify|warn)_")
_CHANGING = {"append", "extend", "insert", "pop", "remove", "setdefault", "sort", "update", "clear"}
_GUARDED = ty.NUMERIC | ty.TUPLE | ty.LIST | ty.DICT | ty.STRING | ty.NONE | ty.RANGE | ty.SLICE


def _is_guarded(t: ty.Type) -> bool:
    """Whether the helper would see any change to the value that could affect a derivative."""
    if t.refusal or t.known:
        return True
    held = [*t.parts(), *(part for site in t.reachable() for part in site.held())]
    return all(x.only(_GUARDED) or x.refusal or not x.varied for x in (t, *held) if x.kinds)


def _look(s: Specialiser, function: Any, args: Sequence[Value], names: Names, why: str) -> Value:
    given = (None, None, *(names or (None,) * len(args)))
    result = s.opaque(looking, [why, function, *args], given, why=why)
    return s.with_traits(result, effect=True)  # it may raise, but it is given only copies


def look(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, why: str
) -> Value | None:
    """Call a function that has no rule and no source, if it can keep nothing that it is given."""
    given = args
    if function is syntax.call_method:
        owner, given = args[0].type, args[2:]
        made = s.producer(args[0])
        cls = owner.cls or made and made.function
        searches = isinstance(cls, type) and cls.__module__.startswith("scipy.spatial._")
        if cls is not inspect.Signature and not searches and not owner.refusal:
            return None
        # No derivative passes through the object anyway, but a user's might share its state.
        s.with_traits(s.opaque(check_library, [args[0], why], result=NONE.type), effect=True)
    elif function is syntax.call or home_of(function) not in (
        "json",
        "pickle",
        "_pickle",
        "pprint",
    ):
        return None
    return _look(s, function, args, names, why) if all(_is_guarded(x.type) for x in given) else None


def _unbound(function: Value) -> ty.Type:
    """The function itself, if it is bound to an object. That plays no part in its signature."""
    t = function.type
    return t.items[0] if t.cls is MethodType and t.items else t


@HANDLERS.function(inspect.signature)
def _signature(s: Specialiser, function: Value, /) -> Value | None:
    t = s.complete(ty.Type(ty.FOREIGN, cls=inspect.Signature))
    return None if _unbound(function).varied else s.opaque(inspect.signature, [function], result=t)


@HANDLERS.function(inspect.getfullargspec)
def _argspec(s: Specialiser, function: Value, /) -> Value | None:
    """The names are spelled out, since libraries use them as names of attributes."""
    known = constant(Var(type=_unbound(function)))
    if not isinstance(known, FunctionType) or hasattr(known, "__signature__"):
        return None
    spec = s.opaque(inspect.getfullargspec, [known])
    names = s.call(syntax.make_list, *known.__code__.co_varnames[: known.__code__.co_argcount])
    rest = [s.opaque(getattr, [spec, field]) for field in inspect.FullArgSpec._fields[1:]]
    return make_tuple(s, [names, *rest], inspect.FullArgSpec)


@cache
def _is_check(function: FunctionType) -> bool:
    """Whether a library's function is named as a check, and changes nothing by its own code."""
    if not _CHECKS.match(function.__name__) or is_library(function.__module__):
        return False
    codes = list(nested_codes(function.__code__))
    steps = {step.opname for code in codes for step in dis.get_instructions(code)}
    stores = steps & {"STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR", "STORE_ATTR", "STORE_GLOBAL"}
    calls = _CHANGING.intersection(name for code in codes for name in code.co_names)
    return not stores and not calls and is_installed(Path(function.__code__.co_filename))


@cache
def _statements(function: Function) -> frozenset[tuple[int, int]]:
    """The places of the calls whose results are not used."""
    used = set(uses(function.body))
    calls = [op for op in walk(function.body) if op.span and op.names]
    needed = {op.span[1:3] for op in calls if op.span and used.intersection(op.results)}
    return frozenset(op.span[1:3] for op in calls if op.span and op.span[1:3] not in needed)


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    """Reading a library's checks would take longer than reading what it computes."""
    caller, span = s.frame.function, s.at.span
    if not (isinstance(function, FunctionType) and s.frame.packaged and _is_check(function)):
        return None
    if not (caller and span and span[1:3] in _statements(caller)) or s.options.for_kernels:
        return None
    objects = any(arg.type.only(ty.RECORD) for arg in args)
    if objects or not all(_is_guarded(arg.type) for arg in args):
        return None
    why = s.message(f"`{function.__name__}` changes an argument, although it is named as a check")
    return _look(s, function, args, names, why)


HANDLERS.interceptors.append(_intercept)
