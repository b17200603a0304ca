"""Cuts a loop round the one entry of a unit vector, as in a row of a Jacobian. The rest is a fill.

    for j in range(n):                      for j < i: d[i, j] = 0.0 * x[i]
        d[i, j] = (j == i) * x[i]    ->     for j == i: d[i, j] = (j == i) * x[i]
                                            for j > i: d[i, j] = 0.0 * x[i]

The products with zero stay, but LLVM takes them out of their loops.
"""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import reduce
from typing import Any

from s2s.backends.numba.loops import (
    INT,
    Buffer,
    Call,
    Expr,
    Literal,
    Load,
    Loop,
    Statement,
    Store,
    literal,
    rewrite_all,
    substitution,
    walk,
    written,
)
from s2s.backends.numba.optimise.effects import calls
from s2s.backends.numba.polynomial import ZERO, Poly
from s2s.backends.numba.values import DTYPES

SHORT = 128  # trips, for which one loop is as quick as three


def _places(loop: Loop) -> dict[Expr, Poly]:
    """Each test that holds on just one trip, and that trip."""
    found, changing = dict[Expr, Poly](), set(written([loop]))
    for call in calls(loop.body):
        match call:
            case Call(operator.eq, (Poly() as left, Poly() as right)):
                for gap in (left - right, right - left):
                    if changing.isdisjoint((place := Poly.of(loop.counter) - gap).atoms):
                        found[call] = place
    return found


def _stretch(loop: Loop, start: Poly, stop: Poly, false: Any = ()) -> Loop:
    """Some trips of a loop, on which the tests in `false` never hold."""

    def folded(expr: Expr) -> Expr:
        match expr:
            case Call(function, (Literal(value),), kind) if function is DTYPES[kind]:
                return literal(value, kind)
        return literal(False) if expr in false else expr

    counter, body = Buffer(None, INT), [replace(step) for step in loop.body]
    rewrite_all(body, folded)
    rewrite_all(body, substitution({loop.counter: Poly.of(counter) + start}))
    return replace(loop, counter=counter, stop=stop - start, body=body)


def _cut(loop: Statement) -> list[Statement]:
    if not (isinstance(loop, Loop) and loop.over_axis and loop.start == ZERO) or loop.carries:
        return [loop]
    most = loop.stop.highest(lambda atom: atom.high is not None).constant
    places = _places(loop) if all(isinstance(step, Store) for step in loop.body) else {}
    if most is not None and most <= SHORT or not any(at.atoms for at in places.values()):
        return [loop]
    first, last = Buffer("first", INT), Buffer("last", INT)

    def bound(extreme: Any, beyond: int) -> Expr:
        ends: list[Expr] = [place + beyond for place in dict.fromkeys(places.values())]
        end = reduce(lambda a, b: Call(extreme, (a, b), INT), ends)
        return Call(max, (Call(min, (end, loop.stop), INT), ZERO), INT)

    return [
        Store(Load(first), bound(min, 0)),
        Store(Load(last), bound(max, 1)),
        _stretch(loop, ZERO, Poly.of(first), places),
        _stretch(loop, Poly.of(first), Poly.of(last)),
        _stretch(loop, Poly.of(last), loop.stop, places),
    ]


def cut_round_unit_vectors(body: list[Statement]) -> None:
    for outer in [statement for statement in walk(body) if isinstance(statement, Loop)]:
        outer.body[:] = [new for old in outer.body for new in _cut(old)]
