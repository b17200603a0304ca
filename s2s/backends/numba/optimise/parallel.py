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
from typing import Any

from s2s.backends.numba.loops import (
    BOOL,
    INT,
    Buffer,
    Call,
    Carry,
    Expr,
    If,
    Kernel,
    Launch,
    Load,
    Loop,
    Statement,
    Store,
    While,
    accesses,
    bodies,
    buffers_in,
    mentioned,
    nest,
    renaming,
    rewrite_all,
    substitution,
    walk,
    written,
    zero,
)
from s2s.backends.numba.lowering.products import multiplications
from s2s.backends.numba.lowering.reductions import identity
from s2s.backends.numba.optimise.blocking import BLOCK
from s2s.backends.numba.optimise.effects import cost
from s2s.backends.numba.optimise.fuse import is_innermost
from s2s.backends.numba.optimise.independence import Sums, sharing_of
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.backends.numba.values import cast
from s2s.helpers import kernel_math, kernel_threads
from s2s.ir.recursion import deep

MIN_COST = 4  # of one element; a cheaper loop waits for memory, however many threads run it
FEWEST_TRIPS = 4  # that a loop is likely to have
ROUTINE_WEIGHT = 3  # since the sizes of a matrix product are seldom that small
MIN_COST_IN_BRANCH = 24  # a part takes time to compile, even in a branch that never runs
MIN_WORK_PER_SUM = 100  # below this, `pieces_for` never gives a second piece
MIN_FIXED_WORK = 10**7  # for a loop whose sizes are all constants
BLAS_SHARES = Poly.of(2**19)  # multiplications, from which OpenBLAS takes a second thread
SOME_TRIPS = Poly.of(16)  # of an inner loop whose length is not known ahead


def _trips(loop: Loop) -> Poly:
    return loop.start - loop.stop if (-loop.step).is_natural() else loop.stop - loop.start


def _work(block: list[Statement], changing: set[Buffer]) -> Poly:
    """Roughly how many additions the statements are worth, without reading what is `changing`."""
    total = ZERO
    for statement in block:
        inner = sum((_work(body, changing) for body in bodies(statement)), ZERO)
        if isinstance(statement, Loop):
            most = _trips(statement).highest(changing.__contains__)
            in_block = statement.stop.atom and statement.stop.atom.high == Poly.of(BLOCK)
            inner *= ONE if in_block else SOME_TRIPS if changing.intersection(most.atoms) else most
        elif isinstance(statement, While):
            inner *= SOME_TRIPS
        elif isinstance(statement, Store):
            inner += 1 + cost(statement.value)
        elif changing.isdisjoint((size := multiplications(statement)).atoms):
            inner += size
        total += inner
    return total


def _private_sum(
    loop: Loop, total: Buffer, join: Any, piece: Poly, pieces: Poly
) -> list[Statement]:
    """Make the loop add to a sum of its own. Returns how to clear that, hand it in, and add up."""
    own = Buffer(total.name, total.kind, total.shape, movable=bool(total.shape))
    partial = Buffer("partial", total.kind, (pieces, *total.shape), movable=True)
    rewrite_all([loop], renaming(total, own))
    start = cast(identity(join, total.kind), total.kind)
    return [
        nest(total.shape, lambda i: Store(Load(own, i), start)),
        nest(total.shape, lambda i: Store(Load(partial, (piece, *i)), Load(own, i))),
        nest(partial.shape, lambda i: Store(Load(total, i[1:]), Load(partial, i), join)),
    ]


def _start_of(loop: Loop, piece: Poly, pieces: Poly) -> Call:
    """A loop over rows may be cut anywhere; any other keeps to whole blocks."""
    unit = Poly.of(BLOCK) if loop.block or loop.over_axis and is_innermost(loop) else ONE
    return Call(kernel_threads.cut, (_trips(loop), piece, pieces, unit), INT)


def _private_carry(loop: Loop, carry: Carry, piece: Poly, pieces: Poly) -> list[Statement]:
    """The same for a carry, which each piece owes to the element where the next one starts."""
    partial = Buffer("partial", carry.settle.target.kind, (pieces,), movable=True)
    end = Buffer("last", INT)
    *leading, last = carry.settle.target.index
    owed = Load(carry.settle.target.buffer, (*leading, last - loop.stop + Poly.of(end)))
    each = Buffer("piece", INT, low=ZERO)
    cut = _start_of(loop, Poly.of(each) + 1, pieces)
    settle = Store(owed, Load(partial, (Poly.of(each),)), operator.add)
    hand_in = Store(Load(partial, (piece,)), carry.settle.value)
    return [carry.clear, hand_in, Loop(each, pieces, [Store(Load(end), cut), settle])]


def _one_piece(loop: Loop, piece: Poly, pieces: Poly) -> list[Statement]:
    """The loop, cut down to the trips of one piece."""
    first, last = Buffer("first", INT), Buffer("last", INT)
    bounds = [
        Store(Load(bound), _start_of(loop, at, pieces))
        for bound, at in ((first, piece), (last, piece + 1))
    ]
    if loop.block:
        loop.start, loop.stop = Poly.of(first), Poly.of(last)
    elif loop.any_order:
        loop.start, loop.stop = (loop.start + loop.step * Poly.of(at) for at in (first, last))
    else:
        rewrite_all(loop.body, substitution({loop.counter: Poly.of(loop.counter) + Poly.of(first)}))
        loop.stop = Poly.of(last) - Poly.of(first)
    return [*bounds, loop]


def _overhead(sums: Sums) -> Poly:
    return sum((product(total.shape) for total in sums), ZERO)


def _is_always_one_piece(loop: Loop, work: Poly, sums: Sums) -> bool:
    """Whether the private sums grow as fast as the work, so that no size is worth sharing."""
    overhead = dict(_overhead(sums).terms)
    # A sum that the loop steps through, as a stencil does, is as long as the loop by any name.
    stepped = (x for x in accesses([loop]) if x.buffer in sums and loop.counter in buffers_in(x))
    rank = max((len(place.index) for place in stepped), default=-1)
    return all(
        factor < MIN_WORK_PER_SUM * overhead.get(term, len(term) <= rank)
        for term, factor in work.terms
        if factor > 0
    )


def _unless_blas_shares(loop: Loop, work: Poly) -> Expr:
    """The work, or none if the loop has a product so large that BLAS gives it threads."""
    changing, worth = set(written([loop])), cast(work, INT)
    for size in dict.fromkeys(map(multiplications, walk(loop.body))):
        if size != ZERO and changing.isdisjoint(size.atoms):
            is_small = Call(operator.lt, (size, BLAS_SHARES), BOOL)
            worth = Call(kernel_math.where, (is_small, worth, ZERO), INT)
    return worth


def _outlined(loop: Loop, shared: list[Buffer], sums: Sums, work: Poly) -> list[Statement]:
    piece, pieces = Buffer("piece", INT), Buffer("pieces", INT)
    which = Poly.of(piece), Poly.of(pieces)
    private = [_private_carry(loop, carry, *which) for carry in loop.carries]
    private += [_private_sum(loop, *total, *which) for total in sums.items()]
    body, after = _one_piece(loop, *which), []
    for clear, hand_in, add_up in private:
        body = [clear, *body, hand_in]
        after.append(add_up)
    worth = Call(kernel_threads.pieces_for, (_unless_blas_shares(loop, work), _overhead(sums)), INT)
    count = Store(Load(pieces), worth)
    used = set(mentioned(body))
    sizes = {atom for buffer in used for size in buffer.shape for atom in size.atoms}
    outside = used & {*shared, *mentioned(after), pieces, *work.atoms} | sizes - set(
        written([loop])
    )
    given = sorted(outside, key=lambda buffer: buffer.serial)
    call = Call(kernel_threads.in_parallel, tuple(map(Load, given)), INT)
    return [count, Launch(Kernel([piece, *given], body, [], {}), call, Poly.of(pieces)), *after]


@deep
def _share(
    block: list[Statement], mentions: Counter[Buffer], whole: Poly, least: int, repeated: bool
) -> None:
    """Inside another loop, only a `prange` is worth starting threads again and again."""
    changes: dict[Statement, list[Statement]] = {}
    for statement in block:
        loop = statement if isinstance(statement, Loop) else None
        if (
            loop
            and (loop.any_order or not repeated)
            and (new := _shared_out(loop, mentions, whole, least))
        ):
            changes[loop] = new
            changes.update((s, []) for carry in loop.carries for s in (carry.clear, carry.settle))
            continue
        again = repeated or not isinstance(statement, If)
        # Only one branch runs, so the work of the other makes nothing look slight
        outside = whole if again else whole - _work([statement], set())
        for body in bodies(statement):
            run = outside if again else outside + _work(body, set())
            _share(body, mentions, run, MIN_COST_IN_BRANCH, again)
    block[:] = [new for old in block for new in changes.get(old, [old])]


def share_among_threads(body: list[Statement], in_routines: Poly) -> None:
    """`in_routines` counts the multiplications in BLAS, which has threads of its own."""
    whole = _work(body, set()) + in_routines * ROUTINE_WEIGHT
    _share(body, Counter(mentioned(body)), whole, MIN_COST, repeated=False)
    body[:0] = [Store(Load(each), zero(each.kind)) for each in _perhaps_unset(body)]


def _perhaps_unset(body: list[Statement]) -> list[Buffer]:
    """The numbers that a part is given, though only a branch that it lies outside sets them."""
    found: dict[Buffer, None] = {}
    for branch in (s for s in walk(body) if isinstance(s, If)):
        arms = [set(written(arm)) for arm in bodies(branch)]
        inside = set(walk([branch]))
        elsewhere = {
            s.target.buffer for s in walk(body) if isinstance(s, Store) and s not in inside
        }
        for launch in (s for s in walk(body) if isinstance(s, Launch) and s not in inside):
            given = (b for b in mentioned([launch]) if not b.shape and not b.pinned)
            found.update((b, None) for b in given if b in (arms[0] ^ arms[1]) - elsewhere)
    return list(found)


def _is_slight(work: Poly, whole: Poly) -> bool:
    """Whether the kernel does far more elsewhere, as loops of n * m trips do beside one of n."""
    return all(
        any(
            Counter(term) < Counter(other)
            and factor <= weight * FEWEST_TRIPS ** (len(other) - len(term))
            for other, weight in whole.terms
        )
        for term, factor in work.terms
        if factor > 0
    )


def _shared_out(
    loop: Loop, mentions: Counter[Buffer], whole: Poly, least: int
) -> list[Statement] | None:
    sharing = sharing_of(loop, mentions)
    if sharing is None:
        return None
    work = _work([loop], set(written([loop])))
    known_small = work.constant is not None and work.constant < MIN_FIXED_WORK
    multiplies = any(multiplications(statement) != ZERO for statement in walk(loop.body))
    if known_small or not multiplies and max(factor for _, factor in work.terms) < least:
        return None
    if not loop.any_order and _is_slight(work, whole):
        return None
    if _is_always_one_piece(loop, work, sharing.sums):
        return None
    return _outlined(loop, *sharing, work)
