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
    Buffer,
    Call,
    Kernel,
    Launch,
    Load,
    Loop,
    Statement,
    Store,
    accesses,
    literal,
    mentioned,
    nest,
    renaming,
    rewrite_all,
    substitution,
    walk,
    written,
)
from s2s.backends.numba_backend.optimise.contract import loop_along
from s2s.backends.numba_backend.optimise.effects import cost
from s2s.backends.numba_backend.optimise.fuse import BLOCK, only_combined
from s2s.backends.numba_backend.polynomial import ONE, ZERO, Poly, product
from s2s.templates import kernel_threads

MIN_COST = 8  # of one element; a cheaper loop waits for memory, however many threads run it
MIN_WORK_PER_SUM = 100  # below this, `pieces_for` never gives a second piece


def _work(block: list[Statement]) -> Poly:
    """Roughly how many additions the statements are worth."""
    total = ZERO
    for statement in block:
        if isinstance(statement, Loop):
            in_block = statement.stop.atom and statement.stop.atom.high == Poly.of(BLOCK)
            trips = ONE if in_block else statement.stop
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


def _private_sum(loop: Loop, total: Buffer, piece: Poly, pieces: Poly) -> list[Statement]:
    """Make the loop add to a sum of its own. Returns how to clear that, hand it in, and add up."""
    own = Buffer(total.name, total.kind, total.shape, movable=bool(total.shape))
    partial = Buffer("partial", total.kind, (pieces, *total.shape), movable=True)
    zero = literal(0.0 if total.kind == FLOAT else 0)
    rewrite_all([loop], renaming(total, own))
    return [
        nest(total.shape, lambda i: Store(Load(own, i), zero)),
        nest(total.shape, lambda i: Store(Load(partial, (piece, *i)), Load(own, i))),
        nest(partial.shape, lambda i: Store(Load(total, i[1:]), Load(partial, i), operator.add)),
    ]


def _one_piece(loop: Loop, piece: Poly, pieces: Poly) -> list[Statement]:
    """The loop, cut down to the trips of one piece."""
    first, last = Buffer("first", INT), Buffer("last", INT)
    bounds = [
        Store(Load(bound), Call(kernel_threads.cut, (loop.stop, at, pieces), INT))
        for bound, at in ((first, piece), (last, piece + 1))
    ]
    if loop.block:
        loop.start, loop.stop = Poly.of(first), Poly.of(last)
    else:
        rewrite_all(loop.body, substitution({loop.counter: Poly.of(loop.counter) + Poly.of(first)}))
        loop.stop = Poly.of(last) - Poly.of(first)
    return [*bounds, loop]


def _overhead(sums: list[Buffer]) -> Poly:
    return sum((product(total.shape) for total in sums), ZERO)


def _is_always_one_piece(work: Poly, sums: list[Buffer]) -> bool:
    """Whether the private sums grow as fast as the work, so that no size is worth sharing."""
    overhead = dict(_overhead(sums).terms)
    return all(
        factor < MIN_WORK_PER_SUM * overhead.get(term, 0)
        for term, factor in work.terms
        if factor > 0
    )


def _outlined(loop: Loop, shared: list[Buffer], sums: list[Buffer], work: Poly) -> list[Statement]:
    piece, pieces = Buffer("piece", INT), Buffer("pieces", INT)
    body, after = _one_piece(loop, Poly.of(piece), Poly.of(pieces)), []
    for total in sums:
        clear, hand_in, add_up = _private_sum(loop, total, Poly.of(piece), Poly.of(pieces))
        body = [clear, *body, hand_in]
        after.append(add_up)
    count = Store(Load(pieces), Call(kernel_threads.pieces_for, (work, _overhead(sums)), INT))
    used = set(mentioned(body))
    sizes = {atom for buffer in used for size in buffer.shape for atom in size.atoms}
    outside = used & {*shared, *mentioned(after), pieces, *work.atoms} | sizes
    given = sorted(outside, key=lambda buffer: buffer.serial)
    call = Call(kernel_threads.in_parallel, tuple(map(Load, given)), INT)
    return [count, Launch(Kernel([piece, *given], body, [], {}), call, Poly.of(pieces)), *after]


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
    if any(buffer.boxed for buffer in shared):
        return None
    if sums is None or not sized or max(factor for _, factor in work.terms) < MIN_COST:
        return None
    return None if _is_always_one_piece(work, sums) else _outlined(loop, shared, sums, work)
