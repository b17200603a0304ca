"""Computes a value where it is read, if it is read once or is cheaper to redo than to store.

for i: t[i] = 2 * x[i]
for i: y[i] = t[i + 1] - t[i]        ->    for i: y[i] = 2 * x[i + 1] - 2 * x[i]
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from s2s.backends.numba.loops import (
    Buffer,
    Call,
    Expr,
    Load,
    Loop,
    Statement,
    Store,
    While,
    blocks,
    bodies,
    buffers_in,
    expressions,
    mentioned,
    parts,
    perfect_nest,
    rewrite,
    rewrite_all,
    substitution,
    written,
)
from s2s.backends.numba.optimise.effects import cost
from s2s.backends.numba.polynomial import ZERO, Poly

MAX_RECOMPUTED = 6  # the cost of a value that is computed again for each reader
MAX_OF_INDICES = 16  # the same for one that reads no memory, and is a constant if its loop unrolls
MAX_PARTS = 60  # the size of an expression that may grow further


class Reading(NamedTuple):
    position: int
    loops: int  # how many are round it


def whole_store(statement: Statement) -> Store | None:
    """The store in a nest of loops that assigns each element of a buffer, and does no more."""
    loops, store = perfect_nest(statement)
    if not isinstance(store, Store) or store.combine:
        return None
    counters = [Poly.of(loop.counter) for loop in loops]
    in_order = [position for position in store.target.index if position != ZERO] == counters
    return store if in_order else None


def _elements(statement: Statement, loops: int = 0) -> Iterator[tuple[Buffer, int]]:
    for expr in expressions(statement):
        for part in parts(expr):
            if isinstance(part, Load) and part.is_element:
                yield part.buffer, loops
    for inner in (inner for body in bodies(statement) for inner in body):
        yield from _elements(inner, loops + isinstance(statement, Loop | While))


def _is_worthwhile(store: Store, readings: list[Reading]) -> bool:
    buffer, value = store.target.buffer, store.value
    rank = sum(position != ZERO for position in store.target.index)
    repeated = any(reading.loops > rank for reading in readings)
    loads = [part for part in parts(value) if isinstance(part, Load) and part.index]
    if not rank and buffer.keep:
        return False
    if len(readings) == 1 and not repeated:
        return sum(1 for _ in parts(value)) <= MAX_PARTS
    if rank and not any(isinstance(part, Load) for part in parts(value)):
        return cost(value) <= MAX_OF_INDICES
    if repeated or not rank:
        return not cost(value) and (bool(rank) or not loads)
    as_large = {load.buffer for load in loads if len(load.index) >= rank}
    return cost(value) <= MAX_RECOMPUTED and len(as_large) <= 1


def _inline_in(block: list[Statement], mentions: Counter[Buffer], stores: Counter[Buffer]) -> None:
    readings: dict[Buffer, list[Reading]] = defaultdict(list)
    changes: dict[Buffer, list[int]] = defaultdict(list)
    for position, statement in enumerate(block):
        for buffer, loops in _elements(statement):
            readings[buffer].append(Reading(position, loops))
        for buffer in written([statement]):
            changes[buffer.memory].append(position)
    inlined: dict[Buffer, Store] = {}

    def expand(expr: Expr) -> Expr:
        if not (isinstance(expr, Load) and expr.buffer in inlined):
            return expr
        store = inlined[expr.buffer]
        pairs = zip(store.target.index, expr.index)
        value = rewrite(store.value, substitution({own.atom: at for own, at in pairs if own.atom}))
        named = isinstance(value, Call) and expr.buffer.keep
        return replace(value, name=expr.buffer.name) if named else value

    def is_stable(value: Expr, position: int, last: int) -> bool:
        """Whether nothing that the value reads changes before its last reader is done."""
        reader = block[last]
        last -= isinstance(reader, Store)  # it reads before it writes
        lists = (changes[buffer.memory] for buffer in buffers_in(value))
        return all(bisect_right(at, position) == bisect_right(at, last) for at in lists)

    kept = []
    for position, statement in enumerate(block):
        if inlined:
            rewrite_all([statement], expand)
        store = whole_store(statement)
        if store and not (buffer := store.target.buffer).pinned and stores[buffer] == 1:
            later = [reading for reading in readings[buffer] if reading.position > position]
            if (
                0 < len(later) == mentions[buffer] - 1
                and _is_worthwhile(store, later)
                and is_stable(store.value, position, later[-1].position)
            ):
                inlined[buffer] = store
                continue
        kept.append(statement)
    block[:] = kept


def inline_values(body: list[Statement]) -> None:
    mentions, stores = Counter(mentioned(body)), Counter(written(body))
    for block in blocks(body):
        _inline_in(block, mentions, stores)
