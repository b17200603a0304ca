"""Makes a `prange` or `vmap` loop one over an axis, so that it can be vectorised across its trips.

    for i in prange(n):                     failures = 0.0
        y = exp(x[i])                       for i in range(n):
        if not isfinite(y): give up   ->        y = exp(x[i])
        total += y                              failures += where(isfinite(y), 0.0, 1.0); total += y
                                            if failures: give up

That needs independent trips, with no branches, and with inner loops that are as long in each.
"""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import replace

from s2s.backends.numba.loops import (
    BOOL,
    FLOAT,
    INT,
    Buffer,
    Call,
    Check,
    Load,
    Loop,
    Statement,
    Store,
    blocks,
    buffers_in,
    literal,
    mentioned,
    rewrite_all,
    substitution,
    walk,
    written,
)
from s2s.backends.numba.optimise.independence import sharing_of
from s2s.backends.numba.optimise.lanes import is_plain
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.helpers.kernel_math import where


def _without_checks(block: list[Statement], failures: Buffer) -> list[Statement]:
    """A copy that counts the tests of numbers that fail. A test of an index must stop at once."""
    copies: list[Statement] = []
    for statement in block:
        tested = list(buffers_in(statement.value)) if isinstance(statement, Check) else []
        if isinstance(statement, Check) and tested and all(b.kind.is_inexact for b in tested):
            failed = Call(where, (statement.value, literal(0.0), literal(1.0)), FLOAT)
            copies.append(Store(Load(failures), failed, operator.add))
        elif isinstance(statement, Loop):
            copies.append(replace(statement, body=_without_checks(statement.body, failures)))
        else:
            copies.append(replace(statement))
    return copies


def _spell_out_indices(loop: Loop, outside: set[Buffer]) -> None:
    """Replace each integer variable that only stands for a formula in the counters."""
    stores = [statement for statement in walk([loop]) if isinstance(statement, Store)]
    count = Counter(store.target.buffer for store in stores)
    for block in blocks(loop.body):
        for store in [s for s in block if isinstance(s, Store) and not s.combine]:
            name, value = store.target.buffer, store.value
            own = name.kind == INT and not name.shape and count[name] == 1 and name not in outside
            if own and isinstance(value, Poly) and not count.keys() & value.atoms:
                block.remove(store)
                rewrite_all([loop], substitution({name: value}))


def _over_axis(loop: Loop, mentions: Counter[Buffer]) -> list[Statement] | None:
    straight = all(isinstance(statement, Store | Loop | Check) for statement in walk([loop]))
    if not straight or not sharing_of(loop, mentions):
        return None
    first, stop = (loop.start, loop.stop) if loop.step == ONE else (loop.stop + 1, loop.start + 1)
    sizes = {atom for b in mentions for size in b.shape for atom in size.atoms}
    if not sizes.isdisjoint(written([loop])):
        return None
    failures, counter = Buffer("failures", FLOAT), Buffer(None, INT, depth=loop.counter.depth)
    counter.low, counter.high = ZERO, stop - first - 1
    new = Loop(counter, stop - first, _without_checks(loop.body, failures), over_axis=True)
    new.any_order = True
    rewrite_all(new.body, substitution({loop.counter: Poly.of(counter) + first}))
    _spell_out_indices(new, set(mentions - Counter(mentioned([loop]))))
    if not is_plain([new]):
        return None
    if failures not in mentioned([new]):
        return [new]
    none = Call(operator.eq, (Load(failures), literal(0.0)), BOOL)
    return [Store(Load(failures), literal(0.0)), new, Check(none)]


def straighten_trips(body: list[Statement]) -> None:
    for block in reversed(blocks(body)):
        for loop in [s for s in block if isinstance(s, Loop) and s.any_order and not s.over_axis]:
            if new := _over_axis(loop, Counter(mentioned(body))):
                block[block.index(loop) : block.index(loop) + 1] = new
