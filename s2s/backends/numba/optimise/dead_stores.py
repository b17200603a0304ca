"""Removes stores to buffers that nothing reads, and then the loops and branches left empty."""

from __future__ import annotations

from collections import Counter

from s2s.backends.numba.loops import If, Loop, Statement, Store, bodies, buffers_in, mentioned, walk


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
            return False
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
