"""Tests whether a value still fits its description, as far as a compiled module relies on that.

A simulator may have hundreds of attributes, of which the model reads five. The compiler notes the
names that it looks up, and only those are tested before a call. A list that the model only adds to,
such as a log, is not looked into.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from s2s.environment import descriptions as d
from s2s.environment.describe import PARTS, describe
from s2s.helpers.collections_ import ITEMS
from s2s.helpers.outside import Attributes

Test = Callable[[Any], bool]


def every_field_of(cls: type) -> str:
    """The note that all the attributes of a class's instances matter."""
    return f"{cls.__qualname__}.*"


def items_under(name: str) -> str:
    """The note that it matters what the lists or dicts of this name hold."""
    return f"{name}[]"


def is_compound(description: d.Described) -> bool:
    return isinstance(description, d.Record | d.Bound | d.Dict | d.Mapping | d.List | d.Tuple)


def matcher(description: d.Described, relied_on: Collection[str], name: str | None = None) -> Test:
    """`name` is the nearest attribute or global above the value, if there is one."""

    def inner(part: d.Described) -> Test:
        return matcher(part, relied_on, name)

    unread = name is not None and items_under(name) not in relied_on
    match description:
        case type():
            return lambda x: type(x) is description
        case d.Unknown():
            return lambda x: True
        case d.Constant(value):
            return lambda x: type(x) is type(value) and x == value
        case d.Array(dtype, rank, ()):
            return lambda x: (
                type(x) is np.ndarray and x.dtype == dtype and x.ndim == rank and 1 not in x.shape
            )
        case d.LongTuple(items):
            each = _each(items, inner)
            return lambda x: type(x) is tuple and each(x)
        case d.Foreign(cls) if description[1:] == (cls,):
            return lambda x: x.__class__ is cls.value
        case d.List() | d.Mapping() if unread:
            return lambda x: type(x) is (list if isinstance(description, d.List) else dict)
        case d.List(items, length):
            each = _each(items, inner)
            return lambda x: type(x) is list and length in (None, len(x)) and each(x)
        case d.Mapping(items):
            each = _each(items, inner)
            return lambda x: type(x) is dict and each(x.values())
        case d.Tuple(cls, items):
            tests = list(map(inner, items))
            return lambda x: type(x) is cls.value and len(x) == len(tests) and _all(tests, x)
        case d.Bound(cls, items):
            tests, parts = list(map(inner, items)), PARTS[cls.value]
            return lambda x: type(x) is cls.value and _all(tests, [getattr(x, k) for k in parts])
        case d.Dict(fields):
            keys = [key for key, _ in fields]
            tests = [matcher(part, relied_on, name and key) for key, part in fields]
            return lambda x: type(x) is dict and list(x) == keys and _all(tests, x.values())
        case d.Record():
            return _of_object(description, relied_on, name)
    return lambda x: describe(x) == description


def _all(tests: list[Test], values: Any) -> bool:
    return all(map(operator.call, tests, values))


def _each(items: tuple[d.Described, ...], inner: Callable[[d.Described], Test]) -> Test:
    """A test that each of some values fits one of the descriptions."""
    if all(isinstance(item, type) for item in items):
        return lambda values: set(map(type, values)).issubset(items)
    if any(isinstance(item, d.Unknown) for item in items):
        return lambda values: True
    tests = list(map(inner, items))
    one = tests[0] if len(tests) == 1 else lambda x: any(test(x) for test in tests)
    return lambda values: all(map(one, values))


def _of_object(description: d.Record, relied_on: Collection[str], name: str | None) -> Test:
    cls, fields = description.cls.value, dict(description.fields)
    whole = every_field_of(cls) in relied_on
    tests = {
        key: matcher(part, relied_on, name if key == ITEMS else key)
        for key, part in fields.items()
        if whole or key in relied_on or key == ITEMS
    }
    absent = frozenset(relied_on) - fields.keys()
    special = {key for key in tests if key == ITEMS or hasattr(getattr(cls, key, None), "__set__")}
    plain = [(key, test) for key, test in tests.items() if key not in special]
    slots = [key for key in absent if hasattr(getattr(cls, key, None), "__objclass__")]
    slots = [key for key in slots if not callable(getattr(cls, key)) and not key.startswith("__")]
    order = list(fields)

    def fits(x: Any) -> bool:
        if type(x) is not cls:
            return False
        stored = getattr(x, "__dict__", {})
        try:
            for key, test in plain:
                if not test(stored[key]):
                    return False
            if special and not all(tests[key](Attributes(x)[key]) for key in special):
                return False
        except (KeyError, AttributeError):
            return False
        if whole and list(stored) != [key for key in order if key not in special]:
            return False
        return absent.isdisjoint(stored) and not (slots and any(Attributes(x).among(slots)))

    return fits
