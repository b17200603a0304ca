"""Computes a value straight into the buffer that it would be copied to.

for i: t[i] = u[i] + v[i]
for i: u[i] = t[i]            ->    for i: u[i] = u[i] + v[i]
"""

from __future__ import annotations

from collections import Counter

from s2s.backends.numba.loops import (
    Buffer,
    Do,
    Load,
    Statement,
    accesses,
    blocks,
    mentioned,
    perfect_nest,
    renaming,
    rewrite_all,
    walk,
)
from s2s.backends.numba.optimise.effects import Effects
from s2s.backends.numba.optimise.inline import whole_store


def _copied(statement: Statement) -> tuple[Buffer, Buffer] | None:
    """The source and the target, if the statement copies one buffer to another."""
    store = whole_store(statement)
    if (
        store is None
        or not isinstance(store.value, Load)
        or store.value.index != store.target.index
    ):
        return None
    source, target = store.value.buffer, store.target.buffer
    extents = [loop.stop for loop in perfect_nest(statement)[0]]
    whole = extents == [size for size in source.shape if size.constant != 1]
    alike = whole and (source.shape, source.kind) == (target.shape, target.kind)
    return (source, target) if alike and not (source.pinned or target.boxed) else None


def _updates(statement: Statement, source: Buffer, target: Buffer) -> bool:
    """Whether the statement computes each element of the source from that of the target."""
    store = whole_store(statement)
    if store is None or store.target.buffer is not source:
        return False
    own = Load(target, store.target.index)
    return all(load == own for load in accesses([store]) if load.buffer.memory is target.memory)


def _needs_contiguous(users: list[Statement], source: Buffer) -> bool:
    """Whether a library routine is handed the array. One that Python made may have any strides."""
    return any(load.buffer is source and not load.is_element for load in accesses(users))


def _coalesce_in(block: list[Statement], mentions: Counter[Buffer]) -> None:
    effects = {statement: Effects.of(statement) for statement in block}
    for copy in list(block):
        pair = _copied(copy)
        if pair is None:
            continue
        (source, target), at = pair, block.index(copy)
        users = [s for s in block if source in effects[s].touched]
        first, last = block.index(users[0]), block.index(users[-1])
        between = block[first + _updates(users[0], source, target) : at]
        if (
            Counter(mentioned(users))[source] < mentions[source]
            or source not in effects[users[0]].changed
            or not whole_store(users[0])
            and not source.shape
            or (not target.movable and _needs_contiguous(users, source))
            or any(target.memory in effects[s].touched or effects[s].leaves for s in between)
            or any({source, target.memory} & effects[s].changed for s in block[at + 1 : last + 1])
        ):
            continue

        rewrite_all(users, renaming(source, target))
        for step in walk(users):
            if isinstance(step, Do):
                step.changes = tuple(target if b is source else b for b in step.changes)
        block.remove(copy)
        effects.update((statement, Effects.of(statement)) for statement in users)
        mentions[target] += mentions[source] - 2
        target.name = target.name or source.name


def coalesce_copies(body: list[Statement]) -> None:
    mentions = Counter(mentioned(body))
    for block in blocks(body):
        _coalesce_in(block, mentions)
