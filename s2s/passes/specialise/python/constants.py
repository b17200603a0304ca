"""Answers questions about dtypes, classes and modules while compiling.

    np.issubdtype(x.dtype, np.floating)      ->      True

Validation code asks many such questions, and each answer spares the reading of a branch.
"""

from __future__ import annotations

import math
import operator
import typing
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from s2s.environment.describe import is_library
from s2s.environment.observe import MISSING
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value, constant
from s2s.ir.payloads import Link
from s2s.ir.types import Known, Type
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.arguments import split_arguments
from s2s.passes.specialise.engine.contents import display
from s2s.passes.specialise.python.queries import classes_of

HANDLERS = Handlers()

_NUMBERS = frozenset(np.dtype(code).type for code in "?bhilqBHILQefdgFDG")
_IMMUTABLE = (np.dtype, np.finfo, np.iinfo)
# These read only the dtype of an array.
_OF_DTYPES = frozenset(map(Known, (np.result_type, np.can_cast)))
_QUESTIONS = _OF_DTYPES | {
    *map(Known, (*_IMMUTABLE, np.issubdtype, np.isdtype, np.promote_types, issubclass)),
    *map(Known, (operator.eq, operator.ne, syntax.is_in, syntax.not_in, getattr)),
}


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
        items = made.args if made and unchanged else display(s, value)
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


def answer(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    """The result of a question about dtypes or classes, if its arguments are known."""
    if Known(function) not in _QUESTIONS or "*" in names or "**" in names:
        return None
    if function is getattr and not isinstance(constant(args[0]), _IMMUTABLE):
        return None
    given = [_stand_in(s, function, arg) for arg in args]
    if any(value is UNKNOWN for value in given):
        return None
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
    if isinstance(known, ModuleType | type) and is_library(_home(known)) and _home(known) != "sys":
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
