"""Computes an array in the part of a larger one that it would be copied to, as by `concatenate`.

for i: for j: t[2 * i + j] = f(i, j)
for i: y[n + i] = t[i]                  ->    for i: for j: y[n + 2 * i + j] = f(i, j)
"""

from __future__ import annotations

from collections import Counter

from s2s.backends.numba.loops import (
    Allocate,
    Buffer,
    Expr,
    Load,
    Statement,
    Store,
    accesses,
    mentioned,
    outer_blocks,
    perfect_nest,
    rewrite_all,
)
from s2s.backends.numba.optimise.effects import Effects
from s2s.backends.numba.polynomial import ONE, Poly


def _copy_into_part(statement: Statement) -> tuple[Load, Load] | None:
    """The source and the target, if all of a temporary array goes to a shifted place in another."""
    loops, store = perfect_nest(statement)
    if not (loops and isinstance(store, Store) and isinstance(store.value, Load)) or store.combine:
        return None
    source, target, counters = store.value, store.target, [loop.counter for loop in loops]
    whole = source.buffer.shape == tuple(loop.stop for loop in loops)
    temporary = source.buffer.movable and not source.buffer.pinned
    if not (whole and temporary and source.index == tuple(map(Poly.of, counters))):
        return None
    moving = [(at, [c for c in counters if c in at.atoms]) for at in target.index]
    shifted = all(at.slope(own[0]) == ONE for at, own in moving if own)
    in_order = [own for _, own in moving if own] == [[counter] for counter in counters]
    alike = source.kind == target.kind and source.buffer is not target.buffer
    return (source, target) if shifted and in_order and alike else None


def _place(block: list[Statement], copy: Statement, mentions: Counter[Buffer]) -> None:
    pair = _copy_into_part(copy)
    if pair is None:
        return
    (source, target), at = pair, block.index(copy)
    users = [s for s in block[:at] if source.buffer in set(mentioned([s]))]
    places = [load for load in accesses(users) if load.buffer is source.buffer]
    if not users or len(places) + 1 != mentions[source.buffer]:
        return
    first = block.index(users[0])
    made = [
        s for s in block[first:at] if isinstance(s, Allocate) and s.target.buffer is target.buffer
    ]
    between = Effects.of(*(s for s in block[first:at] if s not in made))
    needed = {atom for size in (*target.index, *target.buffer.shape) for atom in size.atoms}
    needed -= {position.atom for position in source.index}
    if target.buffer.memory in between.touched or needed & between.changed or between.leaves:
        return
    # A check in between may be what makes the part fit.
    if between.checks or not all(load.is_element for load in places):
        return

    def moved(expr: Expr) -> Expr:
        if not (isinstance(expr, Load) and expr.buffer is source.buffer):
            return expr
        values = {own.atoms[0]: given for own, given in zip(source.index, expr.index)}
        return Load(target.buffer, tuple(position.substitute(values) for position in target.index))

    rewrite_all(users, moved)
    block[first : at + 1] = made + [s for s in block[first:at] if s not in made]
    mentions[target.buffer] += len(places) - 1


def place_parts(body: list[Statement]) -> None:
    mentions = Counter(mentioned(body))
    for block in outer_blocks(body):
        for statement in list(block):
            _place(block, statement, mentions)
