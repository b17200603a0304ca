"""The numbers and arrays inside containers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from s2s.helpers.shadows import is_numeric, parts_of, rebuild


def leaves(tree: Any, path: str = "") -> list[tuple[str, Any]]:
    """Each number or array, with the subscripts and attributes that lead to it."""
    if type(tree) is float or is_numeric(tree):
        return [(path, tree)]
    indexed = isinstance(tree, list | tuple | dict)
    return [
        leaf
        for key, part in (parts_of(tree) or {}).items()
        for leaf in leaves(part, f"{path}[{key!r}]" if indexed else f"{path}.{key}")
    ]


def mapped(change: Callable[[Any], Any], tree: Any) -> Any:
    """The same structure, with each leaf changed in the order of `leaves`."""
    if is_numeric(tree):
        return change(tree)
    return tree if parts_of(tree) is None else rebuild(tree, lambda _, part: mapped(change, part))


def filled(tree: Any, values: list[Any]) -> Any:
    """The same structure, with these leaves."""
    remaining = iter(values)
    return mapped(lambda _: next(remaining), tree)
