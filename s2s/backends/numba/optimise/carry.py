"""Carries what a trip adds to the next element in a variable, so that the loop still vectorises.

for i in range(n):          carry = 0.0
    d[i] += a               for i in range(n):
    d[i + 1] += b     ->        d[i] += a + carry; carry = b
                            d[n] += carry
"""

from __future__ import annotations

import operator
from collections import defaultdict
from itertools import pairwise

from s2s.backends.numba.loops import (
    Buffer,
    Carry,
    Expr,
    Load,
    Loop,
    Statement,
    Store,
    blocks,
    mentioned,
    sum_of,
    written,
    zero,
)
from s2s.backends.numba.polynomial import Poly

MAX_REACH = 4

Row = tuple[Buffer, tuple[Poly, ...]]
Terms = dict[int, list[Store]]  # by their offset from the loop's counter


def neighbouring_sums(loops: list[Loop], memory: Buffer) -> tuple[Row, Terms] | None:
    """The stores, if the loops only add to one row of the memory, close to where they are in it."""
    steps = [(loop, step) for loop in loops for step in loop.body if memory in _memories(step)]
    changing, rows = set(written(loops)), defaultdict[Row, Terms](lambda: defaultdict(list))
    for loop, step in steps:
        adds = isinstance(step, Store) and step.combine is operator.add and step.target.index
        if not (isinstance(step, Store) and adds and _memories(step).count(memory) == 1):
            return None
        buffer, (*leading, last) = step.target.buffer, step.target.index
        offset = (last - Poly.of(loop.counter)).constant
        if buffer.memory is not memory or not buffer.kind.is_inexact or offset is None:
            return None
        inside = (buffer.shape[-1] - loop.stop - offset).is_natural()
        fixed = not any(changing.intersection(at.atoms) for at in leading)
        if not (0 <= offset <= MAX_REACH and inside and fixed):
            return None
        rows[buffer, tuple(leading)][offset].append(step)
    return rows.popitem() if len(rows) == 1 else None


def _memories(statement: Statement) -> list[Buffer]:
    return [buffer.memory for buffer in mentioned([statement])]


def _carry_along(loop: Loop, row: Row, terms: Terms) -> None:
    """LLVM vectorises this only if a term is computed ahead of the store, and then just waits."""
    (buffer, leading), low = row, min(terms)
    span, due, moves = terms[low][0].span, list[Expr](), list[Statement]()
    for offset, stores in sorted(terms.items()):
        for store in stores:
            store.target, store.combine = Load(Buffer(buffer.name, buffer.kind)), None
        term = sum_of([store.target for store in stores])
        if offset == low:
            due.append(term)
            continue
        queue = [Load(Buffer("carry", buffer.kind)) for _ in range(offset - low)]
        queue.append(Load(Buffer("ahead", buffer.kind, keep=True)))
        loop.body.append(Store(queue[-1], term, None, span))
        due.append(queue[0])
        for k, (variable, later) in enumerate(pairwise(queue)):
            moves.append(Store(variable, later, None, span))
            owed = Load(buffer, (*leading, loop.stop + low + k))
            settle = Store(owed, variable, operator.add, span)
            loop.carries.append(Carry(Store(variable, zero(buffer.kind), None, span), settle))
    own = Load(buffer, (*leading, Poly.of(loop.counter) + low))
    loop.body += [Store(own, sum_of(due), operator.add, span), *moves]


def carry_overlaps(body: list[Statement]) -> None:
    for block in blocks(body):
        for loop in [s for s in block if isinstance(s, Loop) and s.over_axis]:
            for memory in dict.fromkeys(b.memory for b in written(loop.body) if b.shape):
                found = neighbouring_sums([loop], memory)
                if found and len(found[1]) > 1:
                    _carry_along(loop, *found)
            at, carries = block.index(loop), loop.carries
            block[at : at + 1] = [*(c.clear for c in carries), loop, *(c.settle for c in carries)]
