"""Stand-ins: how one of a library's objects carries a derivative.

A sparse matrix that depends on the arguments is compiled as a plain object of a class written here
in the rules. Its numbers are an ordinary array in one field, beside constants that give their
layout. So its derivative is that of any other object, and it needs no zero, sum or projection of
its own. The class's methods are compiled like a user's, and the object itself seldom reaches the
output. The specialiser gives the functions here their meanings.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from s2s.helpers.shadows import new_record


class StandIn:
    """`actual` gives the library's own object, for the functions that have no derivative."""

    __array_priority__ = 10.1
    proxy: ClassVar[type]  # the helper class that the object has at run time
    base: ClassVar[type]  # the library's class, as far as the compiler knows it

    @staticmethod
    def version_of(function: Any) -> Callable[..., Any] | None:
        """What to call in place of a library's function that is given such an object."""
        return None


def covering(*bases: type) -> Callable[[type], type]:
    """Give a class the other public attributes of the library's, each read by its `missing`."""

    def reader(name: str) -> property:
        return property(lambda self: self.missing(name))

    def decorate(cls: type) -> type:
        names = {name for base in bases for name in dir(base) if not name.startswith("_")}
        for name in names - {*dir(cls), "values", "shape", "dtype"}:
            setattr(cls, name, reader(name))
        return cls

    return decorate


def made(cls: type, values: Any) -> Any:
    """A new stand-in."""
    found = new_record(cls)
    found.values = values
    return found


def typed_field(owner: Any, name: str, example: Any) -> Any:
    """An attribute of a helper's object, which has the type of the example."""


def note_change() -> None:
    """Say that the model may change a sparse matrix in place, or look at how one is stored."""


def has_changes() -> Any:
    """Whether it does so anywhere. If not, it cannot tell a copy of a matrix from an alias."""


def known_form(x: Any) -> Any:
    """For a constant sparse matrix: whether it is an `spmatrix`, and its format; or Nones."""


def is_sparse(x: Any) -> Any:
    """`scipy.sparse.issparse`, which the compiler answers where it can."""
