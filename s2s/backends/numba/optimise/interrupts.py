"""Has each loop that may run for long give Ctrl-C a chance.

    while True:                while True:
        x = r * x * (1 - x)  ->    if interrupted(5): return None
                                   x = r * x * (1 - x)

The number is roughly the work of a trip. A loop that makes one pass over an array is left alone,
so that it still vectorises: the size of the memory bounds its time.
"""

from __future__ import annotations

import operator

from s2s.backends.numba.loops import (
    BOOL,
    Buffer,
    Call,
    Check,
    Do,
    Loop,
    Statement,
    Store,
    While,
    accesses,
    bodies,
    written,
)
from s2s.backends.numba.optimise.effects import calls, cost
from s2s.backends.numba.optimise.fuse import is_innermost
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.helpers import kernel_interrupts

SHORT = 256  # trips
HEAVY = 64  # work of a trip, with which even one pass over an array can take seconds


def _is_short(loop: Loop) -> bool:
    most = (loop.stop - loop.start).highest(lambda atom: atom.high is not None).constant
    return most is not None and abs(most) <= SHORT


def _uses_routine(statement: Statement) -> bool:
    return (
        isinstance(statement, Do) and isinstance(statement.value, Call) and bool(statement.changes)
    )


def _is_one_pass(statement: Statement, counters: frozenset[Buffer] = frozenset()) -> bool:
    """Whether all the trips of each nest of loops pick different elements of some one array."""
    if isinstance(statement, While) or _uses_routine(statement):
        return False
    if isinstance(statement, Loop) and not _is_short(statement):
        counters |= {statement.counter}
        picks = ({a for at in load.index for a in at.atoms} for load in accesses(statement.body))
        if not any(counters <= atoms for atoms in picks):
            return False
    return all(_is_one_pass(inner, counters) for body in bodies(statement) for inner in body)


def _counts_its_work(statement: Statement) -> bool:
    first = statement.body[:1] if isinstance(statement, Loop | While) else []
    checks = (s for s in first if isinstance(s, Check))
    return any(call.function is kernel_interrupts.interrupted for call in calls(checks))


def _work(block: list[Statement], unknown: set[Buffer]) -> Poly:
    """Roughly how many additions a block is worth. It may be a hundred times too few.

    A loop that counts its own work is left out.
    """

    def estimate(size: Poly) -> Poly:
        return Poly.of(SHORT) if unknown.intersection(size.atoms) else size

    total = ZERO
    for statement in (s for s in block if not _counts_its_work(s)):
        inner = sum((_work(body, unknown) for body in bodies(statement)), ZERO)
        if isinstance(statement, Loop):
            count = statement.stop - statement.start
            inner *= estimate(-count if (-statement.step).is_natural() else count)
        elif isinstance(statement, Store):
            inner = ONE + cost(statement.value)
        elif isinstance(statement, Do):
            inner = sum((product(map(estimate, b.shape)) for b in statement.changes), ONE)
        total += inner
    return total


def _leading_term(work: Poly) -> Poly:
    """The term of highest degree, which is all that a reader should have to see."""
    monomial, factor = max(work.terms or ONE.terms, key=lambda term: (len(term[0]), term[1]))
    return Poly(((monomial, abs(factor)),))


def _may_run_long(loop: Loop | While, work: Poly, outermost: bool) -> bool:
    if isinstance(loop, While):
        return True
    if loop.over_axis and is_innermost(loop):
        return False
    the_models_own = not (loop.over_axis or loop.block or _is_short(loop))
    is_heavy = work.constant is None or work.constant >= HEAVY
    return not _is_one_pass(loop) or outermost and the_models_own and is_heavy


def allow_interrupts(block: list[Statement], outermost: bool = True) -> None:
    for statement in block:
        for body in bodies(statement):
            allow_interrupts(body, outermost and not isinstance(statement, Loop | While))
        if isinstance(statement, Loop | While):
            work = _leading_term(_work(statement.body, set(written(statement.body))))
            if _may_run_long(statement, work, outermost):
                stopped = Call(kernel_interrupts.interrupted, (work,), BOOL)
                statement.body.insert(0, Check(Call(operator.not_, (stopped,), BOOL)))
