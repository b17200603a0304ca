"""Chooses the stretches of a long tape that a scene shows as one box. None cuts a trip."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from s2s.errors import Span
from s2s.teach.notation import count
from s2s.teach.scopes import Loop, Mark
from s2s.teach.tape import Tape

if TYPE_CHECKING:
    from s2s.teach.scenes import Scene

MAX_SHOWN = 48
FIRST_TRIPS, LAST_TRIPS = 2, 1
PART_SIZE = 12  # of a fold that is not made of trips; a loop in it counts as one


@dataclass(eq=False)
class Fold:
    """The stretch of a run from `start` up to `stop`, in parts that are opened one at a time."""

    start: Mark
    stop: Mark
    span: Span | None
    loop: Loop | None = None  # if the parts are its trips
    numbers: range = range(0)  # of the parts, from 1
    cuts: list[Mark] = field(default_factory=list)  # where other parts begin, and the last ends
    key: str = ""
    scenes: list[Scene] = field(default_factory=list)  # empty if the page leaves it out

    @property
    def size(self) -> int:
        return self.stop.nodes - self.start.nodes

    @property
    def steps(self) -> str:
        return count(self.size, "step")

    @property
    def title(self) -> str:
        if not self.numbers:
            return "earlier steps"
        noun, first, last = "trip" if self.loop else "part", self.numbers[0], self.numbers[-1]
        return f"{noun} {first:,}" if first == last else f"{noun}s {first:,} to {last:,}"

    def some(self, numbers: range) -> Fold:
        """The fold of some of the parts."""
        mark = self.loop.mark if self.loop else self.cuts.__getitem__
        start, stop = mark(numbers[0] - 1), mark(numbers[-1])
        return Fold(start, stop, self.span, self.loop, numbers, self.cuts)


def _trips(loop: Loop, numbers: range) -> Fold:
    return Fold(loop.mark(numbers[0] - 1), loop.mark(numbers[-1]), loop.span, loop, numbers)


def folds(tape: Tape, start: Mark, stop: Mark) -> list[Fold]:
    """The middle trips of loops, longest first. If need be whole loops, and then the middle."""
    size, loops = stop.nodes - start.nodes, tape.loops[start.loops : stop.loops]
    found: list[Fold] = []

    def shown() -> int:
        return size - sum(fold.size - 1 for fold in found)

    middles = [
        _trips(loop, range(FIRST_TRIPS + 1, loop.trips - LAST_TRIPS + 1))
        for loop in loops
        if loop.trips > FIRST_TRIPS + LAST_TRIPS + 1
    ]
    for fold in sorted(middles, key=lambda fold: -fold.size):
        if shown() <= MAX_SHOWN // 2 or fold.size < 2 or len(found) == MAX_SHOWN:
            break
        if all(_are_apart(fold, other) for other in found):
            found.append(fold)
    if shown() > MAX_SHOWN:
        whole = _outermost(loops)
        for fold in sorted(whole, key=lambda fold: -fold.size)[:MAX_SHOWN]:
            if shown() > MAX_SHOWN:
                found[:] = [*(other for other in found if _are_apart(fold, other)), fold]
        if shown() > MAX_SHOWN:
            return _without_middle(tape, start, stop, whole)
    return sorted(found, key=lambda fold: fold.start)


def _are_apart(one: Fold, other: Fold) -> bool:
    return one.stop.nodes <= other.start.nodes or other.stop.nodes <= one.start.nodes


def _outermost(loops: list[Loop]) -> list[Fold]:
    """A fold of all the trips, for each loop that made nodes and lies in none of the others."""
    found: list[Fold] = []
    for loop in loops:
        inside = found and loop.trips and loop.marks[0][0] < found[-1].stop.nodes
        if loop.trips and not inside and loop.marks[-1][0] > loop.marks[0][0]:
            found.append(_trips(loop, range(1, loop.trips + 1)))
    return found


def _without_middle(tape: Tape, start: Mark, stop: Mark, whole: list[Fold]) -> list[Fold]:
    """Keep the first and last few things, of which each is a node or a whole loop."""
    loops = {fold.start.nodes: fold for fold in whole}
    bounds = [start.nodes]
    while bounds[-1] < stop.nodes:
        bounds.append(loops[bounds[-1]].stop.nodes if bounds[-1] in loops else bounds[-1] + 1)
    inner = bounds[MAX_SHOWN // 3 : -(MAX_SHOWN // 3)]
    cuts = [_mark_between(tape, index, whole) for index in (*inner[:-1:PART_SIZE], inner[-1])]
    middle = Fold(
        cuts[0], cuts[-1], tape.nodes[inner[0]].step.span, None, range(1, len(cuts)), cuts
    )
    return sorted([middle, *(f for f in whole if _are_apart(f, middle))], key=lambda f: f.start)


def _mark_between(tape: Tape, index: int, whole: list[Fold]) -> Mark:
    """The point before a node. It follows all of a loop that ends there, with its decisions."""
    k = bisect.bisect_right(whole, index, key=lambda fold: fold.stop.nodes)
    mark = tape.mark_at(index)
    return Mark(*map(max, mark, whole[k - 1].stop)) if k else mark
