"""What an annotation or an example says of a parameter."""

from __future__ import annotations

import ast
import re
from typing import Any, NamedTuple

import numpy as np

from s2s.driver.ahead.sizes import Axes
from s2s.passes.analysis.parameters.uses import Use

_NUMBERS = {"float": Use.SCALAR, "float64": Use.SCALAR, "int": Use.INTEGER, "complex": Use.COMPLEX}
_CONTAINERS = {"list": Use.LIST, "tuple": Use.TUPLE, "dict": Use.DICT}
_ARRAYS = {"NDArray", "ndarray"}
_REALS = {"float", "float64", *_ARRAYS}
# The heads of jaxtyping's annotations. None stands for any real dtype.
_SHAPED: dict[str, Any] = {
    **dict.fromkeys(["Real", "Num", "Shaped"]),
    **{"Float": np.floating, "Complex": np.complexfloating, "Bool": np.bool_},
    **{"Int": np.signedinteger, "UInt": np.unsignedinteger, "Integer": np.integer},
    **{f"Float{bits}": getattr(np, f"float{bits}") for bits in (16, 32, 64)},
    **{f"Complex{bits}": getattr(np, f"complex{bits}") for bits in (64, 128)},
    **{f"Int{bits}": getattr(np, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"UInt{bits}": getattr(np, f"uint{bits}") for bits in (8, 16, 32, 64)},
}
ANY_SIZE = "_"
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
    shape: Axes | None = None
    value: Any = None  # if it is STATIC
    aliased: bool = False  # as in `old = x; x += 1`, where a 0-d array would not act as a number
    as_float: bool = False  # a SCALAR that is converted even if it is not differentiated
    indexes: bool = False  # a REAL array that is used as an index or a mask

    @property
    def is_differentiable(self) -> bool:
        if self.kind is Use.ARRAY:
            return issubclass(self.dtype, np.inexact)
        return self.kind not in (Use.OTHER, Use.INTEGER, Use.STATIC) and not self.indexes


def from_annotation(node: ast.expr | None) -> Fact | None:
    """Judges by the words in the annotation, which is never evaluated."""
    if node is None:
        return None
    text = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
    return _from_shaped(text) or _from_words(text)


def _axis(word: str) -> int | str:
    """A size or a name. Nothing is assumed of jaxtyping's `#n`, `_n` or `n+1`."""
    word = word.rpartition("=")[2]
    if word.isascii() and word.isdigit():
        return int(word)
    return word if word.isidentifier() and not word.startswith("_") else ANY_SIZE


def _from_shaped(text: str) -> Fact | None:
    """Reads `Annotated[np.ndarray, "n d"]` and `Float[np.ndarray, "n d"]`."""
    found = re.fullmatch(r"""(?:\w+\.)*(\w+)\[(.+?), *(['"])([^'"]*)\3(?:,.*)?\]""", text.strip())
    if found is None or found[1] != "Annotated" and found[1] not in _SHAPED:
        return None
    head, inner, _, axes = found.groups()
    plain, words = _from_words(inner), re.findall(r"\w+", re.sub(r"\b\w+\.", "", inner))
    if head == "Annotated" and not (words and words[0] in _ARRAYS and "|" not in inner):
        return plain or Fact(Use.OTHER)
    dtype = _dtype_among(words[1:]) if head == "Annotated" else _SHAPED[head]
    has_rank = re.fullmatch(r"[\w\s,#=+-]*", axes)  # and not `...` or `*batch`, or prose
    shape = tuple(map(_axis, axes.replace(",", " ").split())) if has_rank else None
    if not shape:  # a number may well be passed for an array with no axes
        real = dtype is None or issubclass(dtype, np.floating)
        return Fact(Use.REAL) if real else Fact(Use.ARRAY, dtype)
    return Fact(Use.REAL if dtype is None else Use.ARRAY, dtype, shape)


def _from_words(text: str) -> Fact | None:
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
        return Fact(Use.ARRAY, value.dtype.type, (ANY_SIZE,) * value.ndim)
    if type(value) is tuple and all(isinstance(item, float | np.ndarray) for item in value):
        return Fact(Use.TUPLE)  # one of integers may be a shape
    return next((Fact(kind) for cls, kind in _EXAMPLES.items() if isinstance(value, cls)), None)
