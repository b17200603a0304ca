"""What a module that is generated ahead of time assumes of each parameter, and how it checks."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.driver.ahead.facts import ANY_SIZE, Fact
from s2s.driver.ahead.sizes import Axes, Named
from s2s.environment.descriptions import UNKNOWN_VALUE, LongTuple, Uniform
from s2s.helpers import checks, shadows
from s2s.ir import types as ty
from s2s.ir.types import Type
from s2s.passes.analysis.parameters.uses import Use
from s2s.passes.differentiate.request import Guard

_REAL = Type(ty.NUMERIC, ty.BOOL | ty.INT | ty.REAL)
_FLOATING = Type(ty.NUMERIC, ty.REAL)
_SCALAR = Type(ty.NUMBER | ty.SCALAR, ty.BOOL | ty.INT | ty.REAL, None, ())
_INTEGER = Type(ty.NUMBER | ty.SCALAR, ty.INT, None, ())
_CONSTANTS = {
    Use.SCALAR: (_SCALAR, checks.check_scalar),
    Use.REAL: (_REAL, checks.check_real),
    Use.INTEGER: (_INTEGER, checks.check_integer),
}
_CONTAINERS = {
    Use.DICT: Uniform(ty.DICT, _FLOATING),
    Use.RECORD: Uniform(ty.RECORD, _FLOATING),
    Use.LIST: Uniform(ty.LIST, _FLOATING),
    Use.TUPLE: LongTuple((_FLOATING,)),
}

Assumption = tuple[Any, list[Guard]]  # a description, and the guards that make it true


def assume(name: str, fact: Fact, active: bool) -> Assumption:
    """What to specialise a parameter on. `active` says that it is differentiated."""
    if fact.kind is Use.STATIC:
        return ty.type_of_constant(fact.value), [_check(checks.check_value, name, fact.value)]
    if fact.kind is Use.COMPLEX:
        return complex, [Guard(complex, (name,), converts=True)]
    if fact.shape is not None or fact.kind is Use.ARRAY:
        return _array(name, fact, active)
    converted = active or fact.as_float
    description, guards = (_variable if converted else _constant)(name, fact.kind)
    if fact.aliased and description is float:
        guards.insert(0, Guard(checks.check_scalar, (name,), extra=None))
    return description, guards


def _check(function: Any, name: str, *expected: Any) -> Guard:
    """`function(x, "x", *expected)`"""
    return Guard(function, (name,), (name, *expected))


def _convert(function: Any, name: str, *extra: Any) -> Guard:
    """`x = function(x, *extra)`"""
    return Guard(function, (name,), extra, converts=True)


def _variable(name: str, kind: Use) -> Assumption:
    if kind in (Use.SCALAR, Use.INTEGER):
        return float, [_convert(checks.as_real, name)]
    if kind in _CONTAINERS:
        return _CONTAINERS[kind], [_convert(shadows.as_float_fields, name, name)]
    return _FLOATING, [Guard(checks.check_real, (name,), None), _convert(checks.as_float, name)]


def _constant(name: str, kind: Use) -> Assumption:
    if kind not in _CONSTANTS:
        return UNKNOWN_VALUE, []
    description, check = _CONSTANTS[kind]
    return description, [Guard(check, (name,), extra=None)]


def _symbolic(axes: Axes) -> ty.Shape:
    named = (n if isinstance(n, int) else frozenset({Named(n)}) for n in axes)
    return tuple(None if axis == ANY_SIZE else n for axis, n in zip(axes, named))


def _array(name: str, fact: Fact, active: bool) -> Assumption:
    if fact.shape is None:
        shape, guard = None, _check(checks.check_array, name, fact.dtype)
    else:
        shape, stated = _symbolic(fact.shape), " ".join(map(str, fact.shape))
        guard = Guard(checks.check_arrays, (), ((name, stated, fact.dtype),))
    if active and fact.dtype is None:
        return Type(ty.ARRAY, ty.REAL, None, shape), [guard, _convert(checks.as_float, name)]
    if active and not fact.is_differentiable:
        converted = Type(ty.ARRAY, ty.REAL, np.dtype(float), shape)
        return converted, [guard, _convert(checks.as_float, name)]
    concrete = np.dtype(fact.dtype) if fact.dtype in np.sctypeDict.values() else None
    return Type(ty.ARRAY, _numbers(fact.dtype), concrete, shape), [guard]


def _numbers(dtype: type | None) -> int:
    if dtype is None:
        return _REAL.numbers
    if issubclass(dtype, np.inexact):
        return ty.COMPLEX if issubclass(dtype, np.complexfloating) else ty.REAL
    return ty.BOOL if dtype is np.bool_ else ty.INT


def merged(guards: list[Guard]) -> list[Guard]:
    """The same guards, with one call for each function that takes several, and conversions last."""
    joint: dict[Any, Guard] = {}
    for k, guard in enumerate(guards):
        several = guard.extra is None or guard.function is checks.check_arrays
        key = guard.function if several else k
        if key in joint:
            extra = guard.extra and (*(joint[key].extra or ()), *guard.extra)
            guard = guard._replace(names=joint[key].names + guard.names, extra=extra)
        joint[key] = guard
    return sorted(joint.values(), key=lambda g: g.function.__name__ if g.converts else "")
