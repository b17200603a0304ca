"""Skips an inner loop that would only add zeros, as most do in the reverse of `min` or `max`.

for k in range(m):                              if g != 0:
    d[k] += where(g != 0, g * x[k], 0.0)   ->       for k in range(m): d[k] += g * x[k]
"""

from __future__ import annotations

import operator

from s2s.backends.numba.loops import (
    Call,
    Expr,
    If,
    Loop,
    Statement,
    Store,
    blocks,
    buffers_in,
    parts,
    written,
    zero,
)
from s2s.helpers import kernel_math


def _guard(statement: Statement) -> Expr | None:
    """The condition without which a statement adds zero."""
    if not (isinstance(statement, Store) and statement.combine is operator.add):
        return None
    term = statement.value
    if not (isinstance(term, Call) and term.function is kernel_math.where):
        return None
    return term.args[0] if term.args[2] == zero(term.kind) else None


def guard_of(loop: Statement) -> Expr | None:
    """The condition, the same on every trip, without which a loop does nothing."""
    guards = set(map(_guard, loop.body)) if isinstance(loop, Loop) and loop.over_axis else set()
    if len(guards) != 1 or (guard := guards.pop()) is None:
        return None
    # Only a variable is safe to read when the loop has no trips.
    changed = set(written([loop]))
    return None if any(not b.is_variable or b in changed for b in buffers_in(guard)) else guard


def is_mostly_idle(loop: Statement, block: list[Statement]) -> bool:
    """Whether a loop's guard comes from a test for equality, as the reverse of `max` has."""
    guard = guard_of(loop)
    sources = (s for s in block if isinstance(s, Store) and guard and s.target in parts(guard))
    return any(
        isinstance(source.value, Call)
        and source.value.function is kernel_math.where
        and getattr(source.value.args[0], "function", None) is operator.eq
        for source in sources
    )


def skipping(loop: Loop) -> If:
    """A loop that has a guard, with that outside it."""
    guard = _guard(loop.body[0])
    assert guard
    for store in loop.body:
        store.value = store.value.args[1]  # type: ignore[union-attr]
    return If(guard, [loop])


def skip_idle_loops(body: list[Statement]) -> None:
    for block in blocks(body):
        block[:] = [skipping(s) if isinstance(s, Loop) and guard_of(s) else s for s in block]
