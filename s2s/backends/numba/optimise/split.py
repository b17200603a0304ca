"""Gives an array a new buffer where all of it is overwritten, so that each life may be optimised.

for i: a[i] = x[i]                 for i: a0[i] = x[i]
for i: t[i] = f(a[i])      ->      for i: t[i] = f(a0[i])
for i: a[i] = t[i]                 for i: a[i] = t[i]
"""

from __future__ import annotations

from s2s.backends.numba.loops import (
    Buffer,
    Do,
    Statement,
    buffers_in,
    mentioned,
    renaming,
    rewrite_all,
    walk,
)
from s2s.backends.numba.optimise.fills import fills
from s2s.backends.numba.optimise.inline import whole_store


def _overwritten(statement: Statement) -> Buffer | None:
    """The kernel's own array that the statement sets anew, without reading it."""
    store = whole_store(statement)
    if store is None or (array := store.target.buffer) in buffers_in(store.value):
        return None
    return array if array.movable and fills(statement, array) else None


def split_lives(body: list[Statement]) -> None:
    users: dict[Buffer, list[Statement]] = {}
    for statement in body:
        if (old := _overwritten(statement)) and old in users:
            new = Buffer(old.name, old.kind, old.shape, old.depth, keep=old.keep, movable=True)
            rewrite_all(earlier := users.pop(old), renaming(old, new))
            for step in (step for step in walk(earlier) if isinstance(step, Do)):
                step.changes = tuple(new if b is old else b for b in step.changes)
        for buffer in set(mentioned([statement])):
            users.setdefault(buffer, []).append(statement)
