"""Copies definitions as text, with each outside name changed to what the module calls it."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from s2s.frontend.source import SourceFile

# Gives the text for a name that the definition does not bind, or None to leave it.
Rename = Callable[[str], str | None]


@lru_cache(maxsize=1024)  # the same helpers are copied into module after module
def _bound_in(node: ast.AST) -> set[str]:
    found = set()
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name) and not isinstance(inner.ctx, ast.Load):
            found.add(inner.id)
        elif isinstance(inner, ast.arg):
            found.add(inner.arg)
        elif isinstance(inner, ast.alias):
            found.add(inner.asname or inner.name.partition(".")[0])
        elif inner is not node and isinstance(getattr(inner, "name", None), str):
            found.add(vars(inner)["name"])
    return found


@lru_cache(maxsize=1024)
def _evaluated(node: ast.AST) -> list[ast.AST]:
    """The nodes below this one, leaving out annotations, which do not run."""
    found, pending = [], [node]
    while pending:
        found.append(pending.pop())
        for field, child in ast.iter_fields(found[-1]):
            if field not in ("annotation", "returns"):
                children = child if isinstance(child, list) else [child]
                pending += [item for item in children if isinstance(item, ast.AST)]
    return found


@lru_cache(maxsize=1024)
def _outside_names(node: ast.AST) -> list[ast.Name]:
    """The names that a definition reads and does not bind, in the order of its text."""
    bound = _bound_in(node)
    names = [n for n in _evaluated(node) if isinstance(n, ast.Name) and n.id not in bound]
    return sorted(names, key=lambda n: (n.lineno, n.col_offset))


@lru_cache(maxsize=1024)
def has_annotations(node: ast.AST) -> bool:
    return any(
        getattr(n, "annotation", None) or getattr(n, "returns", None) for n in ast.walk(node)
    )


def copy_lines(file: SourceFile, node: Any, rename: Rename, decorated: bool) -> list[str]:
    """The definition's lines, at their own indentation. `decorated` keeps its decorators."""
    decorators = getattr(node, "decorator_list", []) if decorated else []
    first = min(n.lineno for n in [node, *decorators])
    lines = file.lines[first - 1 : node.end_lineno]
    lines[-1] = lines[-1][: file.column(node.end_lineno, node.end_col_offset)]
    names = [name for name in _outside_names(node) if name.lineno >= first]
    for name, text in reversed([(name, rename(name.id)) for name in names]):
        if text is not None:
            start, end = (
                file.column(name.lineno, k or 0) for k in (name.col_offset, name.end_col_offset)
            )
            line = lines[name.lineno - first]
            lines[name.lineno - first] = line[:start] + text + line[end:]
    return lines


def copy_as(name: str, file: SourceFile, node: Any, rename: Rename, decorated: bool) -> str:
    """A top-level function, class or lambda, under a new name."""
    text = "\n".join(copy_lines(file, node, rename, decorated))
    if isinstance(node, ast.Lambda):
        return f"{name} = ({text[file.column(node.lineno, node.col_offset) :]})"
    return re.sub(
        r"^((?:async\s+)?def|class)\s+\w+", lambda m: f"{m[1]} {name}", text, count=1, flags=re.M
    )
