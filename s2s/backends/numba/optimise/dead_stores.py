"""Removes stores that nothing reads, checks that cannot fail, and what they leave empty."""

from __future__ import annotations

import operator
from collections import Counter

from s2s.backends.numba.loops import (
    Call,
    Check,
    Expr,
    If,
    Loop,
    Statement,
    Store,
    bodies,
    buffers_in,
    mentioned,
    walk,
)
from s2s.backends.numba.polynomial import Poly


def _always_holds(test: Expr) -> bool:
    """Whether it compares sizes that differ by a constant, as they may once they are solved."""
    match test:
        case Call(operator.eq | operator.le | operator.lt, (Poly() as left, Poly() as right)):
            gap = (left - right).constant
            return gap is not None and test.function(gap, 0)
        case Call(operator.not_, (Call(operator.ne, (Poly() as left, right)),)):
            return left == right
    return False


def remove_dead_stores(body: list[Statement]) -> None:
    reads = Counter(mentioned(body))
    for store in (s for s in walk(body) if isinstance(s, Store)):
        # What a buffer only passes on to itself, as in `top = top - 1`, is not read.
        reads.subtract(b for b in mentioned([store]) if b is store.target.buffer)
    reads.update(atom for buffer in list(reads) for size in buffer.shape for atom in size.atoms)

    def is_dead(statement: Statement) -> bool:
        if isinstance(statement, If | Loop):
            return not any(bodies(statement))
        if not isinstance(statement, Store):
            return isinstance(statement, Check) and _always_holds(statement.value)
        buffer = statement.target.buffer
        changes = statement.combine or statement.value != statement.target
        if changes and (reads[buffer] or buffer.pinned):
            return False
        reads.subtract(b for b in buffers_in(statement.value) if b is not buffer)
        return True

    def prune(block: list[Statement]) -> None:
        kept = []
        for statement in reversed(block):
            for inner in bodies(statement):
                prune(inner)
            if not is_dead(statement):
                kept.append(statement)
        block[:] = kept[::-1]

    prune(body)
