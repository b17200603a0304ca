"""Makes a function of each outermost loop whose trips are independent, for threads to share.

    for i in range(n):              partial = empty(pieces)
        y[i] = exp(x[i])     ->     in_parallel(part, pieces, (x, y, partial))
        total += y[i]               for piece in range(pieces): total += partial[piece]

The number of pieces depends on sizes alone, and their sums are added in order, so the result is
the same on any number of cores.
"""

from __future__ import annotations

import operator
from collections import Counter

from s2s.backends.numba_backend.loops import (
    FLOAT,
    INT,
    Allocate,
    Buffer,
    Call,
    Expr,
    Kernel,
    Launch,
    Load,
    Loop,
    Statement,
    Store,
    accesses,
    literal,
    mentioned,
    rewrite_all,
    substitution,
    walk,
    written,
)
from s2s.backends.numba_backend.optimise.contract import loop_along
from s2s.backends.numba_backend.optimise.effects import cost
from s2s.backends.numba_backend.optimise.fuse import only_combined
from s2s.backends.numba_backend.polynomial import ZERO, Poly, product
from s2s.templates import kernel_threads

MIN_COST = 8  # of one element; a cheaper loop waits for memory, however many threads run it


def _work(block: list[Statement]) -> Poly:
    """Roughly how many additions the statements are worth."""
    total = ZERO
    for statement in block:
        if isinstance(statement, Loop):
            rows = statement.stop.highest(lambda atom: atom.name == "rows").constant
            trips = Poly.of(1) if rows and statement.stop.atoms else statement.stop
            total += trips * _work(statement.body)
        elif isinstance(statement, Store):
            total += 1 + cost(statement.value)
    return total


def _sums(loop: Loop, shared: list[Buffer]) -> list[Buffer] | None:
    """What every trip adds to, or None if the trips depend on one another in some other way."""
    sums = []
    for buffer in dict.fromkeys(b for b in written([loop]) if b in shared):
        places = [load for load in accesses([loop]) if load.buffer.memory is buffer.memory]
        ways = {s.combine for s in walk([loop]) if isinstance(s, Store) and s.target in places}
        if any(load.buffer is not buffer for load in places):
            return None
        if any(loop_along(set(axis), [loop]) for axis in zip(*(load.index for load in places))):
            continue
        if not only_combined([loop], buffer.memory) or ways != {operator.add}:
            return None
        sums.append(buffer)
    return sums


def _nest(shape: tuple[Poly, ...], build) -> Statement:  # type: ignore[no-untyped-def]
    counters = [Buffer(None, INT) for _ in shape]
    statement = build(tuple(map(Poly.of, counters)))
    for counter, size in reversed(list(zip(counters, shape))):
        statement = Loop(counter, size, [statement], over_axis=True)
    return statement  # type: ignore[no-any-return]


def _outlined(loop: Loop, shared: list[Buffer], sums: list[Buffer], work: Poly) -> list[Statement]:
    piece, pieces, first, last = (Buffer(n, INT) for n in ("piece", "pieces", "first", "last"))
    own = {b: Buffer(b.name, b.kind, b.shape, movable=bool(b.shape)) for b in sums}
    partial = {
        b: Buffer("partial", b.kind, (Poly.of(pieces), *b.shape), movable=True) for b in sums
    }
    rewrite_all(
        [loop], lambda e: Load(own[e.buffer], e.index) if getattr(e, "buffer", 0) in own else e
    )  # type: ignore[union-attr]
    bounds = [
        Store(Load(bound), Call(kernel_threads.cut, (loop.stop, at, Poly.of(pieces)), INT))
        for bound, at in ((first, Poly.of(piece)), (last, Poly.of(piece) + 1))
    ]
    if loop.block:
        loop.start, loop.stop = Poly.of(first), Poly.of(last)
    else:
        rewrite_all(loop.body, substitution({loop.counter: Poly.of(loop.counter) + Poly.of(first)}))
        loop.stop = Poly.of(last) - Poly.of(first)
    body: list[Statement] = [*bounds, loop]
    after: list[Statement] = []
    for total in sums:
        mine, row, zero = own[total], partial[total], literal(0.0 if total.kind == FLOAT else 0)
        body.insert(0, _nest(total.shape, lambda i: Store(Load(mine, i), zero)))  # noqa: B023
        body.append(
            _nest(total.shape, lambda i: Store(Load(row, (Poly.of(piece), *i)), Load(mine, i)))
        )  # noqa: B023
        after.append(
            _nest(row.shape, lambda i: Store(Load(total, i[1:]), Load(row, i), operator.add))
        )  # noqa: B023
    overhead = sum((product(total.shape) for total in sums), ZERO)
    count = Store(Load(pieces), Call(kernel_threads.pieces_for, (work, overhead), INT))
    used = set(mentioned(body))
    arrays = [b for b in (*shared, *partial.values()) if b in used]
    sizes = [atom for b in used for size in b.shape for atom in size.atoms]
    given = sorted({pieces, *arrays, *sizes} - {piece}, key=lambda buffer: buffer.serial)
    part = Kernel([piece, *given], body, [], {})
    launch = Launch(
        part, Call(kernel_threads.in_parallel, tuple(map(Load, given)), INT), Poly.of(pieces)
    )
    return [count, launch, *after]


def share_among_threads(body: list[Statement]) -> None:
    mentions, done = Counter(mentioned(body)), list[Statement]()
    for statement in body:
        done += _shared_out(statement, mentions) or [statement]
    body[:] = done


def _shared_out(loop: Statement, mentions: Counter[Buffer]) -> list[Statement] | None:
    if not (isinstance(loop, Loop) and (loop.over_axis or loop.block)):
        return None
    if not all(isinstance(statement, Store | Loop) for statement in walk([loop])):
        return None
    inside, changed, work = Counter(mentioned([loop])), set(written([loop])), _work([loop])
    shared = [b for b in inside if b.pinned or b not in changed or inside[b] < mentions[b]]
    sums = _sums(loop, shared)
    sized = not changed.intersection(work.atoms) and work.constant is None
    if sums is None or not sized or max(factor for _, factor in work.terms) < MIN_COST:
        return None
    return _outlined(loop, shared, sums, work)
