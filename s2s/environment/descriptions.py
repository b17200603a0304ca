"""What a derivative is specialised on: one class for each kind of value.

`np.ones((3, 1))` is `Array(float64, rank=2, ones=(1,))`, and `[1.0]` is `List((float,), None)`.
A Python number is described by its class alone. `describe.py` makes these from live values.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Self, dataclass_transform

import numpy as np

from s2s.ir.types import Known, Type


@dataclass_transform(frozen_default=True)
class Description(tuple[Any, ...]):
    """An immutable record whose fields are its class's annotations, given by position.

    It is a tuple, because calls hash and compare descriptions, and because a dataclass takes a
    long time to define. The class's name comes first, so that two classes never compare equal.
    """

    def __init_subclass__(cls) -> None:
        for k, name in enumerate(cls.__annotations__, 1):
            setattr(cls, name, property(itemgetter(k)))
        cls.__match_args__ = tuple(cls.__annotations__)  # type: ignore[attr-defined, misc]

    if not TYPE_CHECKING:

        def __new__(cls, *fields):
            return tuple.__new__(cls, (cls.__name__, *fields))

        def __getnewargs__(self):
            return self[1:]

    def map_fields(self, change: Callable[[Any], Any]) -> Self:
        return type(self)(*map(change, self[1:]))


# Before any call, a `Type` of the IR can stand in for a description.
Described = Description | type | Type
Fields = tuple[tuple[str, Described], ...]


class Unknown(Description):
    """Any value at all."""


class Constant(Description):
    value: bool | str | None


class Scalar(Description):
    """A NumPy scalar."""

    dtype: np.dtype[Any]


class Array(Description):
    dtype: np.dtype[Any]
    rank: int
    ones: tuple[int, ...]  # the axes of length 1, which broadcast


class Tuple(Description):
    cls: Known  # `tuple`, or a named tuple's class
    items: tuple[Described, ...]


class LongTuple(Description):
    """A tuple of any length. Like a list, it has only the distinct descriptions of its items."""

    items: tuple[Described, ...]


class List(Description):
    items: tuple[Described, ...]
    length: int | None  # of a short list of arrays or objects, such as the layers of a network


class Dict(Description):
    """A small dict with strings for keys."""

    fields: Fields


class Mapping(Description):
    """Any other dict, with the distinct descriptions of its values."""

    items: tuple[Described, ...]


class Record(Description):
    """An object that is a plain bundle of attributes."""

    cls: Known
    fields: Fields


class Holder(Description):
    """One of the objects that hold this value, as a part may point back to its owner."""

    levels: int  # how many objects up it is, from 1


class Uniform(Description):
    """A list, dict or record whose items are all alike. Only `s2s gen` assumes one."""

    kind: int  # as in `Type.kinds`
    item: Described


class Code(Description):
    """A function, a class or a module."""

    code: Known


class Bound(Description):
    """A bound method or a `functools.partial`, and the values that it holds."""

    cls: Known
    items: tuple[Described, ...]


class Foreign(Description):
    """An object that s2s does not look inside."""

    cls: Known
    numbers: int  # the kinds of number in it, if it is a sparse matrix, and else 0


UNKNOWN_VALUE = Unknown()
