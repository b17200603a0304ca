"""Where in the program a run was: in which trip of which loop, in which call, and on which branch.

A long run makes one of these records for each trip, so they are kept small.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from s2s.errors import Span


class Mark(NamedTuple):
    """A point in a run, given by how much the tape held then."""

    nodes: int
    decisions: int
    loops: int


@dataclass(eq=False, slots=True)
class Loop:
    """One run of a loop."""

    span: Span | None
    variable: str  # the name of its item, if that is a number
    outer: Scope
    marks: list[Any] = field(default_factory=list)  # the start of each trip, and the last one's end
    ended: bool = False

    @property
    def trips(self) -> int:
        return max(len(self.marks) - 1, 0)

    def mark(self, k: int) -> Mark:
        return Mark(*self.marks[k])


@dataclass(eq=False, slots=True)
class Trip:
    outer: Scope
    loop: Loop
    number: int  # from 1. The last test of a `while` is one more than the loop's trips.
    item: Any


class CallSite(NamedTuple):
    name: str
    parameters: list[str]
    captured: int  # how many of those are variables of an enclosing function
    passed: list[int]  # the positions of the arguments that are recorded: numbers and arrays
    arrays: bool


@dataclass(eq=False, slots=True)
class Call:
    outer: Scope
    site: CallSite
    args: tuple[Any, ...]


Scope = Trip | Call | None


def enclosing(scope: Scope) -> Iterator[Trip | Call]:
    """The scope and those around it, innermost first."""
    while scope is not None:
        yield scope
        scope = scope.outer


class Comparison(NamedTuple):
    """A comparison of two numbers in the program, such as `s > 1.0`."""

    span: Span | None
    symbol: str


@dataclass(eq=False)
class Test:
    """A condition in the program: of an `if`, a `while`, `a if c else b`, `max` or `min`."""

    span: Span
    kind: str  # "if", "while", "expression", "max" or "min"
    direct: bool = False  # the condition is one comparison
    compared: list[tuple[Comparison, Any, Any]] = field(default_factory=list)  # not yet decided on


@dataclass(eq=False, slots=True)
class Decision:
    """One outcome of a test, just before the node whose index is `before`."""

    before: int
    test: Test
    taken: bool
    compared: tuple[tuple[Comparison, Any, Any], ...]
    scope: Scope

    @property
    def only_comparison(self) -> Span | None:
        """Where the condition stands, if it is one comparison of numbers."""
        return self.compared[0][0].span if self.test.direct and self.compared else None
