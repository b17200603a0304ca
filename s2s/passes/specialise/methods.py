"""Specialises method calls, by what is known of the receiver."""

from __future__ import annotations

import functools
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value
from s2s.ir.types import Known
from s2s.passes.specialise import calls, folding
from s2s.passes.specialise.arguments import expand
from s2s.passes.specialise.attributes import Super, attribute, member
from s2s.passes.specialise.branches import by_kind, by_option
from s2s.passes.specialise.containers import as_operand
from s2s.passes.specialise.core import INTRINSICS, Names, Specialiser, operation
from s2s.passes.specialise.purity import home_of
from s2s.passes.specialise.unknown import call_unknown, format_text, report
from s2s.rules.registry import METHODS, lookup
from s2s.world.describe import is_library
from s2s.world.observe import MISSING

# Methods of an array that mean the NumPy function of the same name.
_SAME_AS_FUNCTION = frozenset(
    {"all", "any", "argmax", "argmin", "argsort", "clip", "cumprod", "cumsum", "diagonal", "dot"}
    | {"max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "searchsorted"}
    | {"squeeze", "std", "sum", "swapaxes", "take", "trace", "var"}
)
_READ_ONLY_METHODS = frozenset(
    {"index", "count", "keys", "values", "items", "get", "copy", "astype", "tolist", "item"}
    | {"flatten", "reshape", "is_integer"}
)


def _array_method(name: str) -> Any:
    own = getattr(np.ndarray, name, None)
    if name in METHODS or own is not None and lookup(own):
        return METHODS.get(name, own)
    return getattr(np, name) if name in _SAME_AS_FUNCTION else None


def _is_random_generator(s: Specialiser, value: Value) -> bool:
    """What one draws is new, and no alias of the generator."""
    made = s.defs.get(value)
    return home_of(value.type.cls or made and made.function) == "random"


def _has_rule(function: Any) -> bool:
    return function is not None and (Known(function) in INTRINSICS or lookup(function) is not None)


@operation("method")
def _method(s: Specialiser, op: Op, receiver: Value, *given: Value) -> list[Value]:
    args, names = expand(s, given, op.keywords()[1:])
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
            return report(s, syntax.call_method, everything, keywords)
        text = t.only(ty.STRING)
        if text and name in ("format", "join"):
            return format_text(s, syntax.call_method, everything, keywords)
        if text or name in _READ_ONLY_METHODS and not t.kinds & (ty.RECORD | ty.FOREIGN):
            result = ty.INTEGER if name in ("index", "count") else None
            return s.opaque(syntax.call_method, everything, keywords, result=result)
        if not (isinstance(t.cls, type) and is_library(t.cls.__module__)) and t.kinds & ty.RECORD:
            s.notes.flags.add("clobbered")
        if not varied and _is_random_generator(s, first):
            drawn = s.heap.unknown(s.key()) if "out" not in names else None
            return s.opaque(syntax.call_method, everything, keywords, unseen=True, result=drawn)
        return call_unknown(s, syntax.call_method, everything, keywords)

    if not t.kinds:
        return s.call(bool, receiver)
    if isinstance(receiver, Const) and type(receiver.value) is str and hasattr(str, name):
        folded = folding.evaluate(s, getattr(str, name), [receiver, *args])
        return folded if folded and set(names) <= {None} else as_it_stands()
    if t.only(ty.TUPLE) and t.cls and name in ("_replace", "_asdict") and None not in names:
        fields = {key: attribute(s, receiver, Const(key)) for key in t.cls._fields}
        return s.call(
            t.cls if name == "_replace" else dict, **fields | dict(zip(map(str, names), args))
        )
    objects = t.only(ty.CODE) and (t.known or isinstance(t.cls, Super))
    if objects or t.only(ty.RECORD | ty.TUPLE | ty.NONE) and t.cls:
        special = name.startswith("__") and not objects and member(s, t.cls, name) is MISSING
        if not special:
            return calls.call(s, attribute(s, receiver, Const(name)), args, names)
    if t.options and varied:
        again = functools.partial(_call_method, s, name=name, args=args, names=names)
        return by_option(s, receiver, again, as_it_stands)
    if (
        varied
        and _is_random_generator(s, receiver)
        and _has_rule(getattr(np.random.Generator, name, None))
    ):
        return through(getattr(np.random.Generator, name))
    if t.only(ty.FOREIGN) and _has_rule(getattr(t.cls, name, None)):
        return through(getattr(t.cls, name))
    if not _array_method(name) if t.taint else not varied and t.kinds & ty.FOREIGN:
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
