"""Has a loop take a block of rows at a time, so that the loops inside it stay in the cache.

    for i in range(3):             for start in range(0, n, 32):
        for j in range(n):   ->        for i in range(3):
            y[i, j] = ...                  for j in range(rows): y[i, start + j] = ...

Threads can then share the long axis, though it is not the first.
"""

from __future__ import annotations

from s2s.backends.numba.loops import (
    INT,
    Buffer,
    Call,
    Load,
    Loop,
    Statement,
    Store,
    buffers_in,
    outer_blocks,
    perfect_nest,
    rewrite_all,
    substitution,
)
from s2s.backends.numba.optimise.inline import whole_store
from s2s.backends.numba.polynomial import ZERO, Poly

BLOCK = 32
FEW = 4  # trips of an outer loop


def in_blocks(loops: list[Loop], body: list[Statement]) -> Loop:
    """A loop round `body`, in which these loops of one length now cover a block."""
    start, rows = Buffer("start", INT, low=ZERO), Buffer("rows", INT, low=ZERO, high=Poly.of(BLOCK))
    stop = loops[0].stop
    for loop in loops:
        shifted = Poly.of(start) + Poly.of(loop.counter)
        rewrite_all(loop.body, substitution({loop.counter: shifted}))
        loop.stop, loop.counter.high = Poly.of(rows), Poly.of(rows) - 1
    count = Store(Load(rows), Call(min, (Poly.of(BLOCK), stop - Poly.of(start)), INT))
    return Loop(start, stop, [count, *body], step=Poly.of(BLOCK), block=BLOCK)


def _fills_few_long_rows(statement: Statement) -> bool:
    store, stops = whole_store(statement), [loop.stop for loop in perfect_nest(statement)[0]]
    if not store or len(stops) != 2 or stops[1].constant is not None:
        return False
    reads_itself = any(b.memory is store.target.buffer.memory for b in buffers_in(store.value))
    return (stops[0].constant or FEW + 1) <= FEW and not reads_itself


def block_long_rows(body: list[Statement]) -> None:
    for block in outer_blocks(body):
        for at, statement in enumerate(block):
            if _fills_few_long_rows(statement):
                block[at] = in_blocks(perfect_nest(statement)[0][1:], [statement])
