"""What an annotation or an example says of a parameter."""

from __future__ import annotations

import ast
import re
from typing import Any, NamedTuple

import numpy as np

from s2s.passes.analysis.parameters.uses import Use

_NUMBERS = {"float": Use.SCALAR, "float64": Use.SCALAR, "int": Use.INTEGER, "complex": Use.COMPLEX}
_CONTAINERS = {"list": Use.LIST, "tuple": Use.TUPLE, "dict": Use.DICT}
_ARRAYS = {"NDArray", "ndarray"}
_REALS = {"float", "float64", *_ARRAYS}
_EXAMPLES = {
    int: Use.INTEGER,
    float: Use.SCALAR,
    np.floating: Use.SCALAR,
    complex: Use.COMPLEX,
    list: Use.LIST,
}


class Fact(NamedTuple):
    """What is known of a parameter, before it is known whether it is differentiated."""

    kind: Use
    dtype: Any = None  # of an ARRAY: a NumPy scalar type, which may be abstract
    rank: int | None = None
    value: Any = None  # if it is STATIC
    aliased: bool = False  # as in `old = x; x += 1`, where a 0-d array would not act as a number

    @property
    def is_differentiable(self) -> bool:
        if self.kind is Use.ARRAY:
            return issubclass(self.dtype, np.inexact)
        return self.kind not in (Use.OTHER, Use.INTEGER, Use.STATIC)


def from_annotation(node: ast.expr | None) -> Fact | None:
    """Judges by the words in the annotation, which is never evaluated."""
    if node is None:
        return None
    text = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
    unqualified = re.sub(r"\b\w+\.", "", text)  # `npt.NDArray` is `NDArray`
    words = re.findall(r"\w+", unqualified)
    head, *rest = words or [""]
    if head in _NUMBERS and not rest:
        return Fact(_NUMBERS[head])
    if head in ("bool", "str", "Callable") or "None" in words or "Optional" in words:
        return Fact(Use.OTHER)
    if head in _ARRAYS and "|" not in text:
        dtype = _dtype_among(rest)
        return Fact(Use.REAL) if dtype in (None, np.float64) else Fact(Use.ARRAY, dtype)
    if head.lower() in _CONTAINERS:
        return Fact(_CONTAINERS[head.lower()] if words[-1] in _REALS else Use.OTHER)
    return Fact(Use.REAL) if {"ArrayLike", *_ARRAYS} & set(words) else None


def _dtype_among(words: list[str]) -> Any:
    for word in words:
        found = getattr(np, word, None)
        if isinstance(found, type) and issubclass(found, np.generic):
            return found
    return {"int": np.integer, "complex": np.complexfloating}.get(words[-1]) if words else None


def from_example(value: Any) -> Fact | None:
    if isinstance(value, bool | str | None):
        return Fact(Use.STATIC, value=value)
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return Fact(Use.ARRAY, value.dtype.type, value.ndim)
    if type(value) is tuple and all(isinstance(item, float | np.ndarray) for item in value):
        return Fact(Use.TUPLE)  # one of integers may be a shape
    return next((Fact(kind) for cls, kind in _EXAMPLES.items() if isinstance(value, cls)), None)
