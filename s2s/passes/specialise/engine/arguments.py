"""The arguments of a call, as values with their keywords."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from s2s.environment.signatures import declared_signature
from s2s.ir.nodes import Value
from s2s.passes.specialise.engine import Names, Specialiser
from s2s.passes.specialise.engine.contents import display, entries


def expand(s: Specialiser, args: Sequence[Value], names: Names) -> tuple[list[Value], Names]:
    """Spell out `*args` and `**kwargs` where their contents are known."""
    pairs: list[tuple[Value, str | None]] = []
    for arg, name in zip(args, names):
        if name == "*" and arg in s.shortcuts.generators:
            arg = s.call(list, arg)
        items = display(s, arg) if name == "*" else None
        named = entries(s, arg) if name == "**" else None
        if items is not None:
            pairs += [(item, None) for item in items]
        elif named is not None and all(type(key) is str for key in named):
            pairs += [(value, key) for key, value in named.items()]
        else:
            pairs.append((arg, name))
    pairs.sort(key=lambda pair: pair[1] not in (None, "*"))
    return [arg for arg, _ in pairs], tuple(name for _, name in pairs)


def split_arguments(args: Sequence[Value], names: Names) -> tuple[list[Value], dict[str, Value]]:
    positional = [arg for arg, name in zip(args, names) if name is None]
    return positional, {name: arg for arg, name in zip(args, names) if name is not None}


@cache
def _accepts(handler: Any, count: int, keywords: tuple[str, ...]) -> bool:
    try:
        declared_signature(handler).bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def accepts(handler: Any, names: Names, extra: int = 0) -> bool:
    keywords = tuple(name for name in names if name is not None)
    starred = "*" in names or "**" in names
    return not starred and _accepts(handler, names.count(None) + extra, keywords)
