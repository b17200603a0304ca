"""Answers questions about dtypes, classes and modules while compiling.

    np.issubdtype(x.dtype, np.floating)      ->      True

Validation code asks many such questions, and each answer spares the reading of a branch.
"""

from __future__ import annotations

import builtins
import copy
import inspect
import math
import operator
import sys
import typing
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from s2s.environment.describe import is_library
from s2s.environment.observe import MISSING
from s2s.helpers.checks import refuse_if_used
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Link
from s2s.ir.types import Known, Type
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.arguments import split_arguments
from s2s.passes.specialise.engine.contents import (
    display,
    known_steps,
    literal_contents,
    make_dict,
    tracked,
)
from s2s.passes.specialise.python import fields, looking, predicates
from s2s.passes.specialise.python.queries import classes_of

HANDLERS = Handlers(fields.HANDLERS, looking.HANDLERS, predicates.HANDLERS)

_NUMBERS = frozenset(np.dtype(code).type for code in "?bhilqBHILQefdgFDG")
_IMMUTABLE = (np.dtype, np.finfo, np.iinfo)
# These read only the dtype of an array.
_OF_DTYPES = frozenset(map(Known, (np.result_type, np.can_cast)))
_COMPARISONS = (operator.eq, operator.ne, syntax.is_in, syntax.not_in)
_QUESTIONS = _OF_DTYPES | {
    *map(Known, (*_IMMUTABLE, np.issubdtype, np.isdtype, np.promote_types, issubclass)),
    *map(Known, (*_COMPARISONS, getattr)),
}
_LOOKUPS = frozenset(map(Known, (operator.getitem, dict.get, syntax.is_in, syntax.not_in)))
_COPIES = frozenset(map(Known, (dict.copy, list.copy, copy.copy)))


def _is_fixed(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_fixed, value))
    return ty.is_literal(value) or isinstance(value, (*_IMMUTABLE, type, ModuleType))


def fixed(s: Specialiser, value: Value) -> Any:
    """The literal, dtype, class or module that a value is, or a tuple of them, or else UNKNOWN."""
    if _is_fixed(constant(value)):
        return constant(value)
    items = display(s, value) if value.type.only(ty.TUPLE) and not value.type.cls else None
    parts = tuple(fixed(s, item) for item in items or ())
    return parts if items is not None and _is_fixed(parts) else UNKNOWN


def _stand_in(s: Specialiser, function: Any, value: Value) -> Any:
    t = value.type
    if Known(function) in _OF_DTYPES and t.only(ty.ARRAY | ty.SCALAR) and t.dtype is not None:
        return t.dtype
    found = fixed(s, value)
    if found is UNKNOWN and function in (syntax.is_in, syntax.not_in):
        made = s.producer(value, syntax.make_set)
        unchanged = made and not t.written
        items = made.args if made and unchanged else known_steps(s, value)
        parts = tuple(fixed(s, item) for item in items or ())
        return parts if items is not None and _is_fixed(parts) else UNKNOWN
    return found


def evaluated(s: Specialiser, function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """What the function gives, or UNKNOWN if it raises. It is the same object in every round."""
    key = Known(function), *map(Known, args), *((k, Known(v)) for k, v in keywords.items())
    if key not in s.facts.answers:
        try:
            with warnings.catch_warnings(action="ignore"):
                s.facts.answers[key] = function(*args, **keywords)
        except Exception:
            s.facts.answers[key] = UNKNOWN  # it raises again when it runs
    return s.facts.answers[key]


def as_constant(
    s: Specialiser, answer: Any, function: Any, args: Sequence[Value], names: Names
) -> Value | None:
    """The value of a call whose answer is known. Only a literal can be written in its place."""
    if ty.is_literal(answer):
        return Const(answer)
    if isinstance(answer, np.generic):
        t = ty.numeric(ty.numbers_of(answer.dtype), answer.dtype, ())
    elif isinstance(answer, _IMMUTABLE):
        t = Type(ty.FOREIGN, known=(Known(answer),))
    else:
        return Const(answer) if isinstance(answer, type) and answer in _NUMBERS else None
    return s.cannot_raise(s.opaque(function, args, names, result=t))


def _for_each_text(s: Specialiser, function: Any, args: Sequence[Value]) -> Value | None:
    """A comparison that comes out the same for each of the few strings that a value may be."""
    t = args[0].type
    if function not in _COMPARISONS or not (t.known and t.only(ty.STRING | ty.NONE)):
        return None
    other = _stand_in(s, function, args[1])
    if other is UNKNOWN:
        return None
    answers = {evaluated(s, function, [option.value, other], {}) for option in t.known}
    return Const(answers.pop()) if answers in ({True}, {False}) else None


def answer(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    """The result of a question about dtypes or classes, if its arguments are known."""
    if Known(function) not in _QUESTIONS or "*" in names or "**" in names:
        return None
    if function is getattr and not isinstance(constant(args[0]), _IMMUTABLE):
        return None
    given = []
    for arg in args:
        given.append(_stand_in(s, function, arg))
        if given[-1] is UNKNOWN:
            return _for_each_text(s, function, args)
    positional, keywords = split_arguments(given, names)
    return as_constant(s, evaluated(s, function, positional, keywords), function, args, names)


def cached_answer(s: Specialiser, function: Any, args: Sequence[Value]) -> Value | None:
    """The result of a cached function that is asked about a class or a module.

    That it is cached shows that its author takes the answer never to change.
    """
    asked = s.producer(args[0], type) if args else None
    firsts = classes_of(asked.args[0].type) if asked else [fixed(s, arg) for arg in args[:1]]
    rest = [fixed(s, arg) for arg in args[1:]]
    if not firsts or not all(isinstance(first, type | ModuleType) for first in firsts):
        return None
    if not _is_fixed(tuple(rest)) or not all(is_library(_home(first)) for first in firsts):
        return None
    answers = {Known(evaluated(s, function, [first, *rest], {})) for first in firsts}
    found = answers.pop().value
    return Const(found) if not answers and isinstance(found, bool | None) else None


def _home(owner: type | ModuleType) -> str:
    return owner.__name__ if isinstance(owner, ModuleType) else owner.__module__


@HANDLERS.function(hasattr)
def _hasattr(s: Specialiser, owner: Value, name: Value, /) -> Value | None:
    known, key = constant(owner), constant(name)
    if type(key) is not str:
        return None
    if isinstance(known, _IMMUTABLE):
        return Const(hasattr(known, key))
    is_module = isinstance(known, ModuleType) and s.frame.packaged and known is not sys
    if is_module or isinstance(known, type) and is_library(known.__module__):
        found = s.world.read(Link(known, "attribute", key))
        return Const(found[1] is not MISSING)
    return None


@HANDLERS.function(np.iterable)
def _iterable(s: Specialiser, value: Value, /) -> Value | None:
    t = value.type
    if t.only(ty.LIST | ty.TUPLE | ty.DICT | ty.STRING | ty.RANGE) or t.only(ty.ARRAY) and t.rank:
        return Const(True)
    return Const(False) if t.only(ty.NONE) or t.only(ty.NUMERIC) and t.rank == 0 else None


@HANDLERS.function(math.isnan, math.isinf)
def _is_whole(s: Specialiser, value: Value, /) -> Value | None:
    return Const(False) if value.type.is_integer and s.frame.packaged else None


@HANDLERS.function(typing.cast)
def _cast(s: Specialiser, typ: Value, val: Value) -> Value:
    return val


@HANDLERS.function(inspect.getattr_static)
def _getattr_static(s: Specialiser, obj: Value, attr: Value, default: Value) -> Value | None:
    return default if constant(s.call(hasattr, obj, attr)) is False else None


def _loaded_module(s: Specialiser, function: Any, args: Sequence[Value]) -> Value | None:
    """A look in `sys.modules`. A library asks so before it tests for another library's classes."""
    table, name, *rest = args[::-1] if function in (syntax.is_in, syntax.not_in) else args
    made = s.producer(table)
    if not (made and made.code is Opcode.EXTERN and made.link[:3] == (sys, "attribute", "modules")):
        return None
    if type(constant(name)) is not str or s.world.standalone:
        return None
    _, module = s.world.read(Link(builtins, "loaded", constant(name)))
    if function in (syntax.is_in, syntax.not_in):
        return Const((module is MISSING) == (function is syntax.not_in))
    if module is not MISSING:
        return Const(module) if isinstance(module, ModuleType) else None
    if function is dict.get:
        return rest[0] if rest else Const(None)
    return s.call(syntax.throw, s.call(KeyError, name))


def _copy_of_defaults(s: Specialiser, source: Value) -> Value | None:
    """A copy of a dict whose entries are known, such as a library's table of default options."""
    if (known := tracked(s, source)) is not None:
        return make_dict(s, known) if isinstance(known, dict) else s.call(syntax.make_list, *known)
    pairs = literal_contents(s, source) if source.type.only(ty.DICT) else None
    if not pairs or source.type.written:
        return None
    defaults: dict[Any, Value] = {key: Const(value) for key, value in pairs}
    if any(map(s.heap.may_have_changed, source.type.sites)):
        why = s.message("this dict is changed during the call", "Change it before the call.")
        same = s.opaque(operator.ne, [source, make_dict(s, defaults)], result=ty.BOOLEAN)
        s.call(refuse_if_used, same, why)
    return make_dict(s, defaults)


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if not s.frame.packaged or any(names) or not args:
        return None
    if Known(function) in _LOOKUPS and args[1:]:
        return _loaded_module(s, function, args)
    return _copy_of_defaults(s, *args) if Known(function) in _COPIES and not args[1:] else None


HANDLERS.interceptors.append(_intercept)
