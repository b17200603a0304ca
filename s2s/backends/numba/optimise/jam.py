"""Sums four rows at once, where a loop multiplies a matrix by a vector again and again.

    for i in range(n):                    for i in range(0, n - 3, 4):
        total = 0.0                           total = total_1 = total_2 = total_3 = 0.0
        for j in range(m):         ->         for j in range(m):
            total += a[i, j] * x[j]               total += a[i, j] * x[j]
        y[i] = total                              total_1 += a[i + 1, j] * x[j] ...

Such a matrix is in the cache, and its rows are often short. The time then goes into starting and
ending the inner loop, which the four rows share. The loop as it was takes the rows that are left.
"""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import replace

from s2s.backends.numba.loops import (
    INT,
    Buffer,
    Call,
    Load,
    Loop,
    Statement,
    Store,
    While,
    bodies,
    buffers_in,
    mentioned,
    renaming,
    rewrite_all,
    substitution,
    walk,
    written,
)
from s2s.backends.numba.optimise.effects import SLOW, dearest
from s2s.backends.numba.optimise.fuse import only_combined, own_axis
from s2s.backends.numba.optimise.lanes import is_plain
from s2s.backends.numba.polynomial import ZERO, Poly
from s2s.helpers.kernel import FIXED_UP_TO
from s2s.ir.recursion import deep

ROWS = 4
MAX_STORES = 2  # in the inner loop; more would outgrow the registers, and take long to compile


def _summing_loop(loop: Loop) -> Loop | None:
    """The only loop in a row's work, if it is a short and cheap one that makes a sum."""
    inner = [s for s in walk(loop.body) if isinstance(s, Loop)]
    if len(inner) != 1 or not all(each.over_axis and not each.carries for each in (loop, *inner)):
        return None
    lengths = (each.stop.constant for each in (loop, *inner))
    if (
        loop.start != ZERO
        or not is_plain([loop])
        or any(n is not None and n <= FIXED_UP_TO for n in lengths)
    ):
        return None
    stores = [s for s in inner[0].body if isinstance(s, Store)]
    sums = any(s.combine is operator.add and not s.target.index for s in stores)
    return inner[0] if sums and len(stores) <= MAX_STORES and dearest([loop]) < SLOW else None


def _own_numbers(loop: Loop, mentions: Counter[Buffer]) -> list[Buffer] | None:
    """The variables that each row starts afresh, or None if the rows depend on one another."""
    inside, changing, own = Counter(mentioned([loop])), set(written([loop])), []
    stores = [s for s in walk(loop.body) if isinstance(s, Store)]
    for buffer in dict.fromkeys(s.target.buffer for s in stores):
        first = next(s for s in stores if buffer in set(mentioned([s])))
        afresh = not first.combine and buffer not in buffers_in(first.value)
        if not (buffer.shape or buffer.pinned) and afresh and inside[buffer] == mentions[buffer]:
            own.append(buffer)
        elif not (
            own_axis([loop], buffer.memory, changing) or only_combined([loop], buffer.memory)
        ):
            return None
    return own


def _jammed(loop: Loop, inner: Loop, own: list[Buffer]) -> list[Statement]:
    row, column, done = Buffer(None, INT), Buffer(None, INT), Buffer("done", INT)
    at = loop.body.index(inner)
    before, during, after = list[Statement](), list[Statement](), list[Statement]()
    for k in range(ROWS):
        copies = [
            [replace(s) for s in part] for part in (loop.body[:at], inner.body, loop.body[at + 1 :])
        ]
        every = [s for part in copies for s in part]
        places = {loop.counter: Poly.of(row) + k, inner.counter: Poly.of(column)}
        rewrite_all(every, substitution(places))
        for buffer in own:
            rewrite_all(every, renaming(buffer, Buffer(buffer.name, buffer.kind)))
        for whole, part in zip((before, during, after), copies):
            whole += part
    body = [*before, replace(inner, counter=column, body=during), *after]
    count = loop.stop if loop.stop.is_natural() else Call(max, (loop.stop, ZERO), INT)
    end = Store(Load(done), Call(operator.and_, (count, Poly.of(-ROWS)), INT))
    return [
        end,
        Loop(row, Poly.of(done), body, ZERO, Poly.of(ROWS), jammed=True),
        replace(loop, start=Poly.of(done), over_axis=False),
    ]


def _is_models_loop(statement: Statement) -> bool:
    if isinstance(statement, Loop) and not statement.block:
        return statement.any_order or not statement.over_axis
    return isinstance(statement, While)


@deep
def _jam(block: list[Statement], mentions: Counter[Buffer], repeated: bool) -> None:
    for statement in list(block):
        loop = statement if repeated and isinstance(statement, Loop) else None
        if loop and (inner := _summing_loop(loop)) and (own := _own_numbers(loop, mentions)):
            block[block.index(loop) : block.index(loop) + 1] = _jammed(loop, inner, own)
            continue
        for body in bodies(statement):
            _jam(body, mentions, repeated or _is_models_loop(statement))


def jam_rows(body: list[Statement]) -> None:
    _jam(body, Counter(mentioned(body)), repeated=False)
