"""Which arguments a derivative can be taken with respect to, judging by their descriptions."""

from __future__ import annotations

import dataclasses
import enum
import numbers
from collections.abc import Collection, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

_UNKNOWN = "a value of an unknown kind, or one that is nested too deeply"


def floating(description: Any) -> Any:
    """The description of a value once the integers in it are made floating point."""
    match description:
        case type() if description in (int, bool):
            return float
        case ("constant", bool()):
            return float
        case ("scalar", np.dtype(kind="b" | "i" | "u")):
            return float
        case ("array", np.dtype(kind="b" | "i" | "u"), *shape):
            return ("array", np.dtype(float), *shape)
        case tuple():
            return tuple(map(floating, description))
    return description


def obstacle(description: Any) -> str | None:
    """Why a value has no gradient, as words that follow "which", or None if it has one."""
    match description:
        case ("any",):
            return f"is {_UNKNOWN}"
        case ("constant", value):
            return f"is {value!r}"
        case ("foreign" | "code" | "callable" | "record", known, *_) if not _has_fields(
            description
        ):
            return f"is {getattr(known.value, '__name__', 'an object')}"
    hidden = _hidden_numbers(description)
    return hidden and f"holds {hidden}"


def _has_fields(description: Any) -> bool:
    """Whether it is of an object that a gradient can mirror, field by field."""
    tag, cls = description[0], description[1].value
    return tag == "record" and (cls is SimpleNamespace or dataclasses.is_dataclass(cls))


def _parts(description: Any) -> Sequence[Any]:
    match description:
        case ("list" | "sequence" | "mapping", parts) | ("tuple", _, parts):
            return parts
        case ("dict", fields) | ("record", _, fields):
            return [part for _, part in fields]
    return ()


def _hidden_numbers(description: Any) -> str | None:
    """A part whose numbers the gradient would leave out, and so seem to make zero."""
    match description:
        case ("any",):
            return _UNKNOWN
        case ("foreign", cls) if _may_hold_reals(description):
            return f"an instance of {cls.value.__name__}"
        case ("record", cls, _) if not _has_fields(description) and _may_hold_reals(description):
            return f"an instance of {cls.value.__name__}"
    return next(filter(None, map(_hidden_numbers, _parts(description))), None)


def _may_hold_reals(description: Any) -> bool:
    match description:
        case type():
            return description in (float, complex)
        case ("any",):
            return True
        case ("array" | "scalar", dtype, *_):
            return dtype.kind in "fc"
        case ("foreign", cls):
            label = issubclass(cls.value, str | bytes | range | set | frozenset | enum.Enum)
            return not label and issubclass(cls.value, Collection | numbers.Number)
    return any(map(_may_hold_reals, _parts(description)))
