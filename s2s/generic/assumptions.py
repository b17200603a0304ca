"""What a module that is generated ahead of time assumes of each parameter, and how it checks."""

from __future__ import annotations

import ast
import re
from typing import Any, NamedTuple

import numpy as np

from s2s.generic.usage import Use
from s2s.ir import types as ty
from s2s.ir.types import Type
from s2s.passes.differentiate.entry import Guard
from s2s.templates import checks, shadows
from s2s.world.describe import UNKNOWN_VALUE

_REAL = Type(ty.NUMERIC, ty.BOOL | ty.INT | ty.REAL)
_FLOATING = Type(ty.NUMERIC, ty.REAL)
_SCALAR = Type(ty.NUMBER | ty.SCALAR, ty.BOOL | ty.INT | ty.REAL, None, ())
_INTEGER = Type(ty.NUMBER | ty.SCALAR, ty.INT, None, ())


class Fact(NamedTuple):
    """What is known of a parameter, before it is known whether it is differentiated."""

    kind: Any  # a Use, `int`, `complex`, `list`, np.ndarray, or "static"
    dtype: Any = None  # of an array: a NumPy scalar type, which may be abstract
    rank: int | None = None
    value: Any = None

    @property
    def is_differentiable(self) -> bool:
        whole = self.dtype is not None and not issubclass(self.dtype, np.inexact)
        return self.kind not in (Use.OTHER, int, "static") and not whole


def from_annotation(node: ast.expr | None) -> Fact | None:
    if node is None:
        return None
    text = (
        node.value
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        else ast.unparse(node)
    )
    words = re.findall(r"\w+", re.sub(r"\b\w+\.", "", text))
    simple = {"float": Use.SCALAR, "float64": Use.SCALAR, "int": int, "complex": complex}
    if len(words) == 1 and words[0] in simple:
        return Fact(simple[words[0]])
    if {"None", "Optional"} & set(words) or words[:1] in (["bool"], ["str"], ["Callable"]):
        return Fact(Use.OTHER)
    if words[:1] in (["NDArray"], ["ndarray"]) and "|" not in text:
        dtypes = [getattr(np, word, None) for word in words[1:]]
        dtype = next((d for d in dtypes if isinstance(d, type) and issubclass(d, np.generic)), None)
        dtype = dtype or {"int": np.integer, "complex": np.complexfloating}.get(words[-1])
        return Fact(np.ndarray, dtype) if dtype and dtype is not np.float64 else Fact(Use.REAL)
    if words[:1] in (["list"], ["List"], ["dict"], ["Dict"]):
        real = words[-1] in ("float", "NDArray", "ndarray", "float64")
        return Fact(Use.OTHER if not real else list if words[0].lower() == "list" else Use.DICT)
    return Fact(Use.REAL) if {"ArrayLike", "NDArray", "ndarray"} & set(words) else None


def from_example(value: Any) -> Fact | None:
    if isinstance(value, bool | str | None):
        return Fact("static", value=value)
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return Fact(np.ndarray, value.dtype.type, value.ndim)
    kinds = {int: int, float: Use.SCALAR, np.floating: Use.SCALAR, complex: complex, list: list}
    return next((Fact(kind) for cls, kind in kinds.items() if isinstance(value, cls)), None)


def assume(name: str, fact: Fact, active: bool) -> tuple[Any, list[Guard]]:
    """The description to specialise on, and the guards that make it true."""
    kind, one = fact.kind, (name,)
    if kind == "static":
        return ty.type_of_constant(fact.value), [Guard(checks.check_value, one, (name, fact.value))]
    if kind is complex:
        return complex, [Guard(complex, one, converts=True)]
    if kind is np.ndarray:
        rank = () if fact.rank is None else (fact.rank,)
        guards = [Guard(checks.check_array, one, (name, fact.dtype, *rank))]
        exact = np.dtype(fact.dtype) if fact.dtype in np.sctypeDict.values() else None
        numbers = ty.COMPLEX if issubclass(fact.dtype, np.complexfloating) else ty.REAL
        if not fact.is_differentiable and active:
            exact, guards = np.dtype(float), [*guards, Guard(checks.as_float, one, one, True)]
        elif not fact.is_differentiable:
            numbers = ty.BOOL if fact.dtype is np.bool_ else ty.INT
        return Type(ty.ARRAY, numbers, exact, (None,) * rank[0] if rank else None), guards
    if kind is Use.REAL and fact.rank:
        t = (_FLOATING if active else _REAL)._replace(kinds=ty.ARRAY, shape=(None,) * fact.rank)
        real = (
            Guard(checks.as_float, one, one, True)
            if active
            else Guard(checks.check_real, one, None)
        )
        return t, [real, Guard(checks.check_rank, one, (name, fact.rank))]
    if not active:
        known = {
            Use.SCALAR: (_SCALAR, checks.check_scalar),
            Use.REAL: (_REAL, checks.check_real),
            int: (_INTEGER, checks.check_integer),
        }
        description, check = known.get(kind, (UNKNOWN_VALUE, None))
        return description, [Guard(check, one, None)] if check else []
    if kind in (Use.SCALAR, int):
        return float, [Guard(float, one, converts=True)]
    containers = {Use.DICT: ty.DICT, Use.RECORD: ty.RECORD, list: ty.LIST}
    if kind in containers:
        return ("fields", containers[kind], _FLOATING), [
            Guard(shadows.as_float_fields, one, one, True)
        ]
    return _FLOATING, [Guard(checks.as_float, one, one, True)]


def merged(guards: list[Guard]) -> list[Guard]:
    """Conversions first, then one call for all the parameters that a function checks by name."""
    by_keyword: dict[Any, tuple[str, ...]] = {}
    for guard in guards:
        if guard.extra is None:
            by_keyword[guard.function] = by_keyword.get(guard.function, ()) + guard.names
    rest = [guard for guard in guards if guard.extra is not None]
    return rest + [Guard(function, names, None) for function, names in by_keyword.items()]
