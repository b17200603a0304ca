"""Refuses `print`, `sorted` and the like if they call a special method that sets attributes."""

from __future__ import annotations

import dis
import functools
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any

from s2s.frontend.bytecode import nested_codes
from s2s.ir import syntax
from s2s.ir.nodes import Value
from s2s.ir.primitive import COMPARISONS
from s2s.ir.types import Known, Type
from s2s.passes.specialise.engine import Specialiser
from s2s.passes.specialise.python.attributes import member

_TEXT = ("__str__", "__repr__", "__format__")
_ORDER = (*(f"__{f.__name__}__" for f in COMPARISONS), "__hash__")
_HIDDEN = {
    **{Known(f): _TEXT for f in (print, str, repr, format, syntax.text)},
    **{Known(f): _ORDER for f in COMPARISONS},
    **{Known(f): _ORDER for f in (syntax.is_in, syntax.not_in, sorted, list.sort, hash)},
}


def _held_classes(t: Type) -> set[type]:
    held = [t, *(inner for site in t.reachable() for inner in site.held())]
    for each in held:
        held += each.parts()
    return {each.cls for each in held if isinstance(each.cls, type) and each.varied}


def _members_used(s: Specialiser, cls: type, names: Sequence[str]) -> Iterator[Any]:
    """These members of a class, and those that their code names."""
    pending = list(names)
    for name in pending:
        found = member(s, cls, name)
        found = found.fget if isinstance(found, property) else found
        yield found
        for code in nested_codes(found.__code__) if isinstance(found, FunctionType) else ():
            pending += [n for n in code.co_names if n not in pending and hasattr(cls, n)]


def _stores(found: Any) -> bool:
    if not isinstance(found, FunctionType):
        return isinstance(found, functools.cached_property)
    return any(step.opname == "STORE_ATTR" for step in dis.get_instructions(found))


def check_hidden_calls(s: Specialiser, function: Any, args: Sequence[Value]) -> None:
    """Refuse a call that would change a differentiated object where the compiler cannot see."""
    names = _HIDDEN.get(Known(function), ())
    for cls in (cls for arg in args if names for cls in _held_classes(arg.type)):
        if any(map(_stores, _members_used(s, cls, names))):
            s.refuse(
                f"this runs a special method of `{cls.__name__}` that sets an attribute",
                "Use the object's fields instead.",
            )
