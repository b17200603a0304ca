"""Tests whether a value still fits its description, as far as a compiled module relies on that.

A simulator may have hundreds of attributes, of which the model reads five. The compiler notes the
names that it looks up, and only those are tested before a call. A list that the model only adds to,
such as a log, is not looked into.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from itertools import repeat
from operator import attrgetter, call
from typing import Any

import numpy as np

from s2s.environment import descriptions as d
from s2s.environment.describe import PARTS, Around, describe
from s2s.helpers.collections_ import ITEMS
from s2s.helpers.outside import Attributes

Test = Callable[[Any], bool]
_Inner = Callable[[Any, Around], bool]  # it is also given the objects that hold the value


def every_field_of(cls: type) -> str:
    """The note that all the attributes of a class's instances matter."""
    return f"{cls.__qualname__}.*"


def items_under(name: str) -> str:
    """The note that it matters what the lists or dicts of this name hold."""
    return f"{name}[]"


def is_compound(description: d.Described) -> bool:
    return isinstance(description, d.Record | d.Bound | d.Dict | d.Mapping | d.List | d.Tuple)


def matcher(description: d.Described, relied_on: Collection[str], name: str | None = None) -> Test:
    """`name` is the global that holds the value, if one does."""
    test = _test(description, relied_on, name)
    return lambda x: test(x, ())


def _test(description: d.Described, relied_on: Collection[str], name: str | None) -> _Inner:
    def inner(part: d.Described) -> _Inner:
        return _test(part, relied_on, name)

    unread = name is not None and items_under(name) not in relied_on
    match description:
        case type():
            return lambda x, _: type(x) is description
        case d.Unknown():
            return lambda x, _: True
        case d.Holder(levels):
            return lambda x, around: x is around[levels - 1]
        case d.Constant(value):
            return lambda x, _: type(x) is type(value) and x == value
        case d.Array(dtype, rank, ()):
            return lambda x, _: (
                type(x) is np.ndarray and x.dtype == dtype and x.ndim == rank and 1 not in x.shape
            )
        case d.Foreign(cls, 0):
            return lambda x, _: x.__class__ is cls.value
        case d.List() | d.Mapping() if unread:
            return lambda x, _: type(x) is (list if isinstance(description, d.List) else dict)
        case d.LongTuple(items):
            each = _each(items, inner)
            return lambda x, up: type(x) is tuple and each(x, up)
        case d.List(items, length):
            each = _each(items, inner)
            return lambda x, up: type(x) is list and length in (None, len(x)) and each(x, up)
        case d.Mapping(items):
            each = _each(items, inner)
            return lambda x, up: type(x) is dict and each(x.values(), up)
        case d.Tuple(cls, items):
            tests = list(map(inner, items))
            return lambda x, up: type(x) is cls.value and _all(tests, x, up)
        case d.Bound(cls, items):
            tests, parts = list(map(inner, items)), attrgetter(*PARTS[cls.value])
            return lambda x, up: type(x) is cls.value and _all(tests, parts(x), up)
        case d.Code(code):
            return lambda x, _: x is code.value or describe(x) == description
        case d.Dict(fields):
            keys = [key for key, _ in fields]
            tests = [_test(part, relied_on, name and key) for key, part in fields]
            return lambda x, up: type(x) is dict and list(x) == keys and _all(tests, x.values(), up)
        case d.Record():
            return _of_object(description, relied_on, name)
    return lambda x, _: describe(x) == description


def _all(tests: list[_Inner], values: Any, around: Around) -> bool:
    return len(values) == len(tests) and all(map(call, tests, values, repeat(around)))


def _each(items: tuple[d.Described, ...], inner: Callable[[d.Described], _Inner]) -> _Inner:
    """A test that each of some values fits one of the descriptions."""
    if all(isinstance(item, type) for item in items):
        return lambda values, _: set(map(type, values)).issubset(items)
    if any(isinstance(item, d.Unknown) for item in items):
        return lambda values, _: True
    tests = list(map(inner, items))
    one = tests[0] if len(tests) == 1 else lambda x, up: any(test(x, up) for test in tests)
    return lambda values, up: all(map(one, values, repeat(up)))


def _of_object(description: d.Record, relied_on: Collection[str], name: str | None) -> _Inner:
    cls, fields = description.cls.value, dict(description.fields)
    whole = every_field_of(cls) in relied_on
    tests = {
        key: _test(part, relied_on, name if key == ITEMS else key)
        for key, part in fields.items()
        if whole or key in relied_on or key == ITEMS
    }
    absent = frozenset(relied_on) - fields.keys()
    special = {key for key in tests if key == ITEMS or hasattr(getattr(cls, key, None), "__set__")}
    plain = [(key, test) for key, test in tests.items() if key not in special]
    slots = [key for key in absent if hasattr(getattr(cls, key, None), "__objclass__")]
    slots = [key for key in slots if not callable(getattr(cls, key)) and not key.startswith("__")]
    order = list(fields)

    def fits(x: Any, around: Around) -> bool:
        if type(x) is not cls:
            return False
        stored, around = getattr(x, "__dict__", {}), (x, *around)
        try:
            for key, test in plain:
                if not test(stored[key], around):
                    return False
            if special and not all(tests[key](Attributes(x)[key], around) for key in special):
                return False
        except (KeyError, AttributeError):
            return False
        if whole and list(stored) != [key for key in order if key not in special]:
            return False
        return absent.isdisjoint(stored) and not (slots and any(Attributes(x).among(slots)))

    return fits
