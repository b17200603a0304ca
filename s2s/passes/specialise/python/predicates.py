"""Answers a library's question about the class of an array, without reading how it finds out.

    if is_dataframe(x): ...        ->        refuse_if_used(is_dataframe(x))

Such a function may search registries and plugins, which no analysis could see through. It is tried
on an object that passes for an array and fails on any use. If it never uses the object, its answer
depends on the class alone. The call still runs, to check that it gives that answer.
"""

from __future__ import annotations

import operator
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from s2s.environment.describe import is_installed, is_library
from s2s.helpers.checks import refuse_if_used
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value
from s2s.passes.specialise.engine import Handlers, Names, Specialiser

HANDLERS = Handlers()


class _Used(BaseException):
    """The answer may depend on more than the class. No `except Exception` hides this."""


def _fail(*_: Any, **__: Any) -> NoReturn:
    raise _Used


def _impostor(cls: type) -> Any:
    """An object that `isinstance` takes for one of this class."""
    members: dict[str, Any] = {
        name: _fail if callable(getattr(cls, name)) else property(_fail)
        for name in dir(cls)
        if name not in vars(object) or name.strip("_") in ("eq", "ne", "lt", "le", "gt", "ge")
    }
    return type(cls.__name__, (), members | {"__class__": property(lambda _: cls)})()


def _answer(function: FunctionType, classes: Sequence[type]) -> bool | None:
    try:
        with warnings.catch_warnings(action="error"):
            samples = [np.zeros(2) if cls is np.ndarray else cls(0) for cls in classes]
            answers = [function(sample) for sample in (*map(_impostor, classes), *samples)]
    except (_Used, Exception):
        return None
    return (
        answers[0]
        if type(answers[0]) is bool and answers.count(answers[0]) == len(answers)
        else None
    )


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if not (isinstance(function, FunctionType) and names == (None,) and s.frame.packaged):
        return None
    t = args[0].type
    if not (re.match(r"_*is_", function.__name__) and t.only(ty.ARRAY | ty.SCALAR)):
        return None
    calls_others = len(function.__code__.co_names) > 1  # or else it is as quick to read it
    if is_library(function.__module__) or s.world.standalone or not calls_others:
        return None
    classes = [
        cls for kind, cls in ((ty.ARRAY, np.ndarray), (ty.SCALAR, np.float64)) if t.kinds & kind
    ]
    key = function, *classes
    if key not in s.facts.answers:
        installed = is_installed(Path(function.__code__.co_filename))
        s.facts.answers[key] = _answer(function, classes) if installed else None
    expected = s.facts.answers[key]
    if expected is None:
        return None
    found = s.opaque(function, args, result=ty.BOOLEAN)
    why = s.message(f"`{function.__name__}` depends on more than the class of its argument")
    s.call(refuse_if_used, s.call(operator.not_, found) if expected else found, why)
    return Const(expected)


HANDLERS.interceptors.append(_intercept)
