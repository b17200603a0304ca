"""Gives each result in a loop over an axis a variable, shared by all that compute the same.

Inlining afterwards folds back those that are read once and that the model does not name.
"""

from __future__ import annotations

from s2s.backends.numba.loops import (
    Buffer,
    Call,
    Expr,
    Load,
    Loop,
    Statement,
    Store,
    buffers_in,
    rewrite,
    walk,
    written,
)


def _share_in(block: list[Statement]) -> None:
    available: dict[Expr, Load] = {}
    done: list[Statement] = []

    def shared(expr: Expr) -> Expr:
        if not isinstance(expr, Call):
            return expr
        if expr not in available:
            available[expr] = Load(Buffer(expr.name, expr.kind, keep=bool(expr.name)))
            done.append(Store(available[expr], expr, span=statement.span))  # type: ignore[union-attr]
        return available[expr]

    for statement in block:
        if isinstance(statement, Store):
            statement.value = rewrite(statement.value, shared)
        done.append(statement)
        changed = {buffer.memory for buffer in written([statement])}
        for expr in list(available):
            if any(buffer.memory in changed for buffer in buffers_in(expr)):
                del available[expr]
    block[:] = done


def share_subexpressions(body: list[Statement]) -> None:
    for statement in list(walk(body)):
        if isinstance(statement, Loop) and statement.over_axis:
            _share_in(statement.body)
