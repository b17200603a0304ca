"""Spares an array the pass that fills it, where the first term of a sum can be stored instead.

for i in range(n + 1): d[i] = 0.0          d[n] = 0.0
for i in range(n): d[i] += a[i]      ->    for i in range(n): d[i] = a[i]
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from s2s.backends.numba.loops import (
    Buffer,
    Load,
    Loop,
    Statement,
    Store,
    blocks,
    buffers_in,
    mentioned,
    nest,
    parts,
    perfect_nest,
    rewrite,
    substitution,
    sum_of,
    written,
    zero,
)
from s2s.backends.numba.optimise.effects import Effects
from s2s.backends.numba.optimise.inline import MAX_PARTS, whole_store
from s2s.backends.numba.polynomial import ONE, ZERO, Poly

MAX_BORDER = 4


class Pair(NamedTuple):
    """A statement that sets all of an array, and the next one that uses the array."""

    fill: Statement
    store: Store
    user: Statement


def _pairs(block: list[Statement]) -> Iterator[Pair]:
    """Those between which nothing changes what the first one reads."""
    waiting: dict[Buffer, tuple[Statement, Store, set[Buffer]]] = {}
    for statement in list(block):
        effects = Effects.of(statement)
        for buffer, (fill, store, sources) in list(waiting.items()):
            spoilt = effects.leaves or sources & effects.changed
            if spoilt or buffer in effects.touched:
                del waiting[buffer]
                if not spoilt:
                    yield Pair(fill, store, statement)
        if (whole := whole_store(statement)) and fills(statement, whole.target.buffer):
            read = {source.memory for source in buffers_in(whole.value)}
            read |= {atom for size in whole.target.buffer.shape for atom in size.atoms}
            if whole.target.buffer not in read:
                waiting[whole.target.buffer] = statement, whole, read - effects.changed


def fills(statement: Statement, buffer: Buffer) -> bool:
    """Whether the loops of a nest cover all of an array that has no other name."""
    extents = [loop.stop for loop in perfect_nest(statement)[0]]
    whole = bool(extents) and extents == [size for size in buffer.shape if size != ONE]
    return whole and buffer.kind.is_inexact and buffer.memory is buffer


def _merge(pair: Pair) -> bool:
    """Make a statement that adds to every element compute the whole value."""
    (before, _), (loops, store) = perfect_nest(pair.fill), perfect_nest(pair.user)
    if not (isinstance(store, Store) and store.combine is operator.add):
        return False
    renamed = substitution({old.counter: Poly.of(new.counter) for old, new in zip(before, loops)})
    first, buffer = rewrite(pair.store.value, renamed), store.target.buffer
    if (
        [loop.stop for loop in before] != [loop.stop for loop in loops]
        or rewrite(pair.store.target, renamed) != store.target
        or any(source.memory is buffer for source in buffers_in(store.value))
        or sum(1 for value in (first, store.value) for _ in parts(value)) > MAX_PARTS
    ):
        return False
    store.combine = None
    if first != zero(buffer.kind):
        store.value = sum_of([first, store.value])
    return True


def merge_sums(body: list[Statement]) -> None:
    for block in blocks(body):
        merged = {pair.fill for pair in _pairs(block) if _merge(pair)}
        block[:] = [statement for statement in block if statement not in merged]


def _around(statement: Statement, buffer: Buffer) -> tuple[list[Loop], list[Statement]]:
    """The loops that hold every use of the array, and the statements in them that use it."""
    loops, users = [], [statement]
    while len(users) == 1 and isinstance(loop := users[0], Loop) and loop.over_axis:
        loops.append(loop)
        users = [s for s in loop.body if any(b.memory is buffer for b in mentioned([s]))]
    return loops, users


def _offsets(step: Statement, loops: list[Loop], buffer: Buffer) -> tuple[int, ...] | None:
    """Where a statement adds to the array, from the counters of the loops."""
    if not (isinstance(step, Store) and step.combine is operator.add):
        return None
    alone = step.target.buffer is buffer and all(
        b.memory is not buffer for b in buffers_in(step.value)
    )
    found = [(at - Poly.of(loop.counter)).constant for at, loop in zip(step.target.index, loops)]
    offsets = tuple(offset for offset in found if offset is not None and offset >= 0)
    return offsets if alone and len(offsets) == len(loops) == len(buffer.shape) else None


def _slab(fill: Store, axis: int, start: Poly, width: int) -> list[Statement]:
    buffer = fill.target.buffer

    def layer(position: Poly) -> Statement:
        def clear(index: tuple[Poly, ...]) -> Store:
            return replace(fill, target=Load(buffer, (*index[:axis], position, *index[axis:])))

        return nest(buffer.shape[:axis] + buffer.shape[axis + 1 :], clear)

    return [layer(start + k) for k in range(width)]


def _borders(pair: Pair) -> list[Statement] | None:
    """Turn the sum that reaches each element first into a store. Returns what fills the rest."""
    buffer = pair.store.target.buffer
    loops, steps = _around(pair.user, buffer)
    places = {step: _offsets(step, loops, buffer) or () for step in steps}
    if pair.store.value != zero(buffer.kind) or not loops or () in places.values():
        return None
    first = max(places, key=places.__getitem__)
    rest = [
        (size - loop.stop - k).constant for size, loop, k in zip(buffer.shape, loops, places[first])
    ]
    margins = [width for width in rest if width is not None and 0 <= width <= MAX_BORDER]
    fixed = not any(atom in written([pair.user]) for loop in loops for atom in loop.stop.atoms)
    if len(margins) < len(loops) or max(places[first]) > MAX_BORDER or not fixed:
        return None
    if len({offsets[-1] for offsets in places.values()}) > 1:
        return None  # a store and a sum along one row would not vectorise
    assert isinstance(first, Store)
    first.combine = None
    return [
        statement
        for axis, (size, before, after) in enumerate(zip(buffer.shape, places[first], margins))
        for start, width in ((ZERO, before), (size - after, after))
        for statement in _slab(pair.store, axis, start, width)
    ]


def fill_only_borders(body: list[Statement]) -> None:
    """The borders are filled right ahead of the sum. Only its checks prove that they exist."""
    for block in blocks(body):
        for pair in list(_pairs(block)):
            if (borders := _borders(pair)) is not None:
                block.remove(pair.fill)
                at = block.index(pair.user)
                block[at:at] = borders
