"""Reachability, for the passes that follow dependences."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

Node = TypeVar("Node")


def reached(roots: Iterable[Node], edges: Mapping[Node, Iterable[Node]]) -> set[Node]:
    """The roots, and everything to which the edges lead from them."""
    found: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            pending += edges.get(node, ())
    return found
