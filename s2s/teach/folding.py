"""Chooses the stretches of a long tape that a view shows as one box."""

from __future__ import annotations

from dataclasses import dataclass

from s2s.errors import Span
from s2s.teach.notation import count
from s2s.teach.tape import Tape

MAX_SHOWN = 48
FIRST_TRIPS, LAST_TRIPS = 2, 1


@dataclass(eq=False)
class Fold:
    """The nodes from `start` up to `stop`."""

    start: int
    stop: int
    span: Span | None
    trips: int = 0

    @property
    def steps(self) -> str:
        return count(self.stop - self.start, "step")

    @property
    def title(self) -> str:
        return count(self.trips, "more trip") if self.trips else "folded"


def folds(tape: Tape) -> list[Fold]:
    """The middle trips of loops, longest first, and then if need be the middle of what is left."""
    found: list[Fold] = []
    shown = len(tape.nodes)
    for fold in sorted(_middle_trips(tape), key=lambda fold: fold.start - fold.stop)[:MAX_SHOWN]:
        apart = all(fold.stop <= other.start or other.stop <= fold.start for other in found)
        if apart and shown > MAX_SHOWN // 2:
            found.append(fold)
            shown -= fold.stop - fold.start - 1
    found.sort(key=lambda fold: fold.start)
    return found if shown <= MAX_SHOWN else _without_middle(tape, found)


def _middle_trips(tape: Tape) -> list[Fold]:
    found = []
    for loop in tape.loops:
        trips = len(loop.starts) - FIRST_TRIPS - LAST_TRIPS
        if trips > 1 and loop.starts[FIRST_TRIPS] + 1 < loop.starts[-LAST_TRIPS]:
            found.append(Fold(loop.starts[FIRST_TRIPS], loop.starts[-LAST_TRIPS], loop.span, trips))
    return found


def _without_middle(tape: Tape, found: list[Fold]) -> list[Fold]:
    start, stop = 0, len(tape.nodes)
    forwards = {fold.start: fold.stop for fold in found}
    backwards = {fold.stop: fold.start for fold in found}
    for _ in range(MAX_SHOWN // 3):
        start, stop = forwards.get(start, start + 1), backwards.get(stop, stop - 1)
    middle = Fold(start, stop, tape.nodes[start].step.span)
    return [*(f for f in found if f.stop <= start), middle, *(f for f in found if f.start >= stop)]
