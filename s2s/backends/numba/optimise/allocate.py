"""Allocates each temporary array just before its first use, but outside as many loops as it can.

Only an array that outlives its trip, such as one that a later trip writes to, is made afresh.
"""

from __future__ import annotations

from collections import Counter

from s2s.backends.numba.loops import (
    Allocate,
    Buffer,
    Load,
    Loop,
    Statement,
    accesses,
    blocks,
    bodies,
    mentioned,
    outer_blocks,
    walk,
    written,
)
from s2s.backends.numba.polynomial import Poly


def remove_allocations(body: list[Statement]) -> None:
    """Take out those that can go anywhere, so that they are not in the optimiser's way."""
    for statement in walk(body):
        if isinstance(statement, Allocate):
            statement.target.buffer.movable = not statement.target.buffer.pinned
    for block in blocks(body):
        block[:] = [s for s in block if not isinstance(s, Allocate) or s.target.buffer.pinned]


def _widen(body: list[Statement], buffers: list[Buffer]) -> None:
    """Give an array whose size depends on a loop's counter the room that any trip needs."""
    counters = {s.counter for s in walk(body) if isinstance(s, Loop)}
    known = set(mentioned(body)) - set(written(body))
    whole = {load.buffer for load in accesses(body) if not load.is_element}

    def widest(size: Poly) -> Poly:
        most = size.highest(counters.__contains__)
        return most if known.issuperset(most.atoms) else size

    for buffer in buffers:
        if buffer not in whole:
            buffer.shape = tuple(map(widest, buffer.shape))


def _place(block: list[Statement], pending: dict[Buffer, None]) -> None:
    done: list[Statement] = []
    for statement in block:
        first_used = [b for b in dict.fromkeys(mentioned([statement])) if b in pending]
        defined = set(written([statement])) if first_used and bodies(statement) else set()
        for buffer in first_used:
            if not any(atom in defined for size in buffer.shape for atom in size.atoms):
                done.append(Allocate(Load(buffer)))
                del pending[buffer]
        for body in bodies(statement) if pending else ():
            _place(body, pending)
        done.append(statement)
    block[:] = done


def place_allocations(body: list[Statement]) -> None:
    buffers = [b for b in dict.fromkeys(mentioned(body)) if b.shape and b.movable]
    for buffer in buffers:
        buffer.movable = False
    _widen(body, buffers)
    mentions, pending = Counter(mentioned(body)), dict.fromkeys(buffers)
    for arm in reversed(outer_blocks(body)[1:]):  # so that the other arm does not pay for them
        inside = Counter(mentioned(arm))
        own = {b: None for b in pending if not b.pinned and inside[b] == mentions[b]}
        pending = {b: None for b in pending if b not in own}
        _place(arm, own)
    _place(body, pending)
