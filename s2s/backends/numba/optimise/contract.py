"""Shrinks an array of which each trip of a loop uses only its own part.

for i: t[i] = exp(x[i]); y[i] = t[i] + 1        ->    for i: t = exp(x[i]); y[i] = t + 1
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from s2s.backends.numba.loops import (
    Buffer,
    Expr,
    Load,
    Loop,
    Statement,
    bodies,
    expressions,
    parts,
    rewrite_all,
)
from s2s.backends.numba.polynomial import ONE, Poly

Loops = tuple[Loop, ...]


def _places(block: list[Statement], loops: Loops = ()) -> Iterator[tuple[Load, Loops]]:
    """Each access, and the loops round it."""
    for statement in block:
        for expr in expressions(statement):
            yield from ((part, loops) for part in parts(expr) if isinstance(part, Load))
        for body in bodies(statement):
            yield from _places(body, (*loops, statement) if isinstance(statement, Loop) else loops)


def loop_along(positions: set[Poly], common: list[Loop]) -> Loop | None:
    """The loop whose trips each have their own element of an axis, or their own block of it."""
    for loop in common:
        offsets = {position - Poly.of(loop.counter) for position in positions}
        if loop.over_axis and offsets == {Poly()}:
            return loop
        if loop.block and all(at.atom and at.highest(lambda _: True).constant for at in offsets):
            return loop
    return None


def contract_arrays(body: list[Statement]) -> None:
    places: dict[Buffer, list[tuple[Load, Loops]]] = defaultdict(list)
    for load, loops in _places(body):
        places[load.buffer].append((load, loops))
    starts: dict[Buffer, dict[int, Poly]] = {}  # for each axis that stays, where its part begins
    for buffer, found in places.items():
        if buffer.pinned or not buffer.shape or not all(load.is_element for load, _ in found):
            continue
        common = [loop for loop in found[0][1] if all(loop in loops for _, loops in found)]
        starts[buffer], shape = {}, []
        for axis, size in enumerate(buffer.shape):
            loop = loop_along({load.index[axis] for load, _ in found}, common)
            if loop.block if loop else size != ONE:
                starts[buffer][axis] = Poly.of(loop.counter if loop else 0)
                shape.append(Poly.of(loop.block) if loop else size)
        buffer.shape = tuple(shape)

    def contracted(expr: Expr) -> Expr:
        if not (isinstance(expr, Load) and expr.buffer in starts):
            return expr
        kept = starts[expr.buffer].items()
        return Load(expr.buffer, tuple(expr.index[axis] - start for axis, start in kept))

    rewrite_all(body, contracted)
