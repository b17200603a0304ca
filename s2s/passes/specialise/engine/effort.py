"""Bounds how much of other people's code the specialiser reads."""

from __future__ import annotations

from dataclasses import dataclass

from s2s.errors import Span

MAX_OPTIONAL = 250  # operations for a call that is read only for the sake of its result's type
MAX_ROUND = 15_000  # operations in one reading of the packages that a model calls
MAX_TOTAL = 80_000  # and in all of them


class NotWorthIt(Exception):
    """An optional call has grown too large, and is better run as it stands."""


class TooMuch(Exception):
    """The model reaches more code than can be compiled in a tolerable time."""

    def __init__(self, span: Span | None) -> None:
        self.span = span


@dataclass
class Effort:
    """Work is counted and never timed, so that a model compiles or not on every machine alike."""

    earlier: float = 0  # in the rounds before this one
    spent: float = 0
    optional_until: float | None = None

    def spend(self, operations: float, span: Span | None) -> None:
        self.spent += operations
        if self.optional_until is not None and self.spent > self.optional_until:
            raise NotWorthIt
        if self.spent > MAX_ROUND or self.earlier + self.spent > MAX_TOTAL:
            raise TooMuch(span)

    def next_round(self) -> None:
        self.earlier, self.spent = self.earlier + self.spent, 0
