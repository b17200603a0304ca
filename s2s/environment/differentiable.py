"""Which arguments a derivative can be taken with respect to, judging by their descriptions."""

from __future__ import annotations

import dataclasses
import enum
import numbers
from collections.abc import Collection, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from s2s.environment import descriptions as d
from s2s.environment.descriptions import Described
from s2s.helpers.collections_ import ITEMS
from s2s.helpers.shadows import is_count

_UNKNOWN = "a value of an unknown kind, or one that is nested too deeply"


def floating(description: Any) -> Any:
    """The description of a value once the integers in it are made floating point."""
    match description:
        case type() if description in (int, bool):
            return float
        case d.Constant(bool()) | d.Scalar(np.dtype(kind="b" | "i" | "u")):
            return float
        case d.Array(np.dtype(kind="b" | "i" | "u"), rank, ones):
            return d.Array(np.dtype(float), rank, ones)
        case d.Record(cls, fields):
            changed = [(k, x if is_count(cls.value, k) else floating(x)) for k, x in fields]
            return d.Record(cls, tuple(changed))
        case d.Tuple(cls, items) if cls.value is not tuple:
            pairs = zip(cls.value._fields, items)
            return d.Tuple(
                cls, tuple(x if is_count(cls.value, k) else floating(x) for k, x in pairs)
            )
        case d.Description():
            return description.map_fields(floating)
        case tuple():  # of items or fields
            return tuple(map(floating, description))
    return description


def obstacle(description: Described) -> str | None:
    """Why a value has no gradient, as words that follow "which", or None if it has one."""
    match description:
        case d.Unknown():
            return f"is {_UNKNOWN}"
        case d.Constant(value):
            return f"is {value!r}"
        case d.Record() if _has_fields(description):
            pass
        case d.Foreign(known) | d.Code(known) | d.Bound(known) | d.Record(known):
            return f"is {getattr(known.value, '__name__', 'an object')}"
    hidden = _hidden_numbers(description)
    return hidden and f"holds {hidden}"


def _has_fields(record: d.Record) -> bool:
    """Whether a gradient can mirror an instance of the class, field by field."""
    cls = record.cls.value
    if issubclass(cls, dict):  # its gradient has the entries, and none of the attributes
        return not any(_may_hold_reals(part) for name, part in record.fields if name != ITEMS)
    return cls is SimpleNamespace or dataclasses.is_dataclass(cls)


def _parts(description: Described) -> Sequence[Described]:
    match description:
        case d.List() | d.LongTuple() | d.Mapping() | d.Tuple():
            return description.items
        case d.Dict() | d.Record():
            return [part for _, part in description.fields]
    return ()


def _hidden_numbers(description: Described) -> str | None:
    """A part whose numbers the gradient would leave out, and so seem to make zero."""
    match description:
        case d.Unknown() | d.Holder():
            return _UNKNOWN
        case d.Record() if _has_fields(description):
            pass
        case d.Foreign(cls) | d.Record(cls) if _may_hold_reals(description):
            return f"an instance of {cls.value.__name__}"
    return next(filter(None, map(_hidden_numbers, _parts(description))), None)


def _may_hold_reals(description: Described) -> bool:
    match description:
        case type():
            return description in (float, complex)
        case d.Unknown() | d.Holder():
            return True
        case d.Array(dtype) | d.Scalar(dtype):
            return dtype.kind in "fc"
        case d.Foreign(cls):
            label = issubclass(cls.value, str | bytes | range | set | frozenset | enum.Enum)
            sparse = cls.value.__module__.startswith("scipy.sparse")
            return sparse or not label and issubclass(cls.value, Collection | numbers.Number)
    return any(map(_may_hold_reals, _parts(description)))
