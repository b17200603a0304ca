"""What a module that is generated ahead of time assumes of each parameter, and how it checks."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.driver.ahead.facts import Fact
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
    if fact.kind is Use.ARRAY:
        return _array(name, fact, active)
    description, guards = _variable(name, fact.kind) if active else _constant(name, fact.kind)
    if fact.aliased and description is float:
        guards.insert(0, Guard(checks.check_scalar, (name,), extra=None))
    if fact.kind is Use.REAL and fact.rank:
        ranked = description._replace(kinds=ty.ARRAY, shape=(None,) * fact.rank)
        return ranked, [*guards, _check(checks.check_rank, name, fact.rank)]
    return description, guards


def _check(function: Any, name: str, *expected: Any) -> Guard:
    """`function(x, "x", *expected)`"""
    return Guard(function, (name,), (name, *expected))


def _convert(function: Any, name: str) -> Guard:
    """`x = function(x, "x")`"""
    return Guard(function, (name,), (name,), converts=True)


def _variable(name: str, kind: Use) -> Assumption:
    if kind in (Use.SCALAR, Use.INTEGER):
        return float, [Guard(float, (name,), converts=True)]
    if kind in _CONTAINERS:
        return _CONTAINERS[kind], [_convert(shadows.as_float_fields, name)]
    return _FLOATING, [_convert(checks.as_float, name)]


def _constant(name: str, kind: Use) -> Assumption:
    if kind not in _CONSTANTS:
        return UNKNOWN_VALUE, []
    description, check = _CONSTANTS[kind]
    return description, [Guard(check, (name,), extra=None)]


def _array(name: str, fact: Fact, active: bool) -> Assumption:
    if fact.rank is None:
        shape, guards = None, [_check(checks.check_array, name, fact.dtype)]
    else:
        shape = (None,) * fact.rank
        guards = [_check(checks.check_array, name, fact.dtype, fact.rank)]
    if active and not fact.is_differentiable:
        converted = Type(ty.ARRAY, ty.REAL, np.dtype(float), shape)
        return converted, [*guards, _convert(checks.as_float, name)]
    concrete = np.dtype(fact.dtype) if fact.dtype in np.sctypeDict.values() else None
    return Type(ty.ARRAY, _numbers(fact.dtype), concrete, shape), guards


def _numbers(dtype: type) -> int:
    if issubclass(dtype, np.inexact):
        return ty.COMPLEX if issubclass(dtype, np.complexfloating) else ty.REAL
    return ty.BOOL if dtype is np.bool_ else ty.INT


def merged(guards: list[Guard]) -> list[Guard]:
    """The same guards, with one call for all the parameters that a function checks by keyword."""
    by_keyword: dict[Any, tuple[str, ...]] = {}
    for guard in guards:
        if guard.extra is None:
            by_keyword[guard.function] = by_keyword.get(guard.function, ()) + guard.names
    rest = [guard for guard in guards if guard.extra is not None]
    joint = [Guard(function, names, None) for function, names in by_keyword.items()]
    converted = {guard.names[0] for guard in rest if guard.converts}
    must_lead = any(converted.intersection(guard.names) for guard in joint)
    return joint + rest if must_lead else rest + joint
