"""Marks where the operations of an inlined call begin and end, so that it can be a call again.

    enter <layer: W, x>, W1, X
    ...                                 the body of layer(W1, X)
    leave <layer: None>, h

Differentiation marks the call's reverse steps in the same way, with the derivatives that go in and
come out. The marks change no value. `passes/polish/halves.py` turns each stretch into a function.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from s2s.ir.nodes import Block, Function, Op, constant


@dataclass(eq=False)
class KeptCall:
    """One call of one of the user's functions."""

    function: Function


@dataclass(eq=False)
class Boundary:
    """The first argument of a mark."""

    call: KeptCall
    names: list[str | None]  # what the function itself calls each of the mark's other arguments
    reverse: bool = False
    unnamed: frozenset[int] = frozenset()  # those arguments that the caller gave no name
    outer: Sequence[str | None] = ()  # of a reverse mark: what the caller calls each derivative


def enter(boundary: Boundary, *values: Any) -> None:
    """The call's operations follow. No generated module calls this."""


def leave(boundary: Boundary, *values: Any) -> None:
    """They are done."""


def boundary_of(op: Op) -> Boundary | None:
    return constant(op.args[0]) if op.applies(enter, leave) else None


class Stretch(NamedTuple):
    """What lies between two marks."""

    block: Block
    first: Op
    last: Op

    @property
    def inside(self) -> slice:
        return slice(self.block.ops.index(self.first) + 1, self.block.ops.index(self.last))

    @property
    def ops(self) -> list[Op]:
        return self.block.ops[self.inside]

    @property
    def boundary(self) -> Boundary:
        return constant(self.first.args[0])


def stretches(block: Block) -> Iterator[Stretch]:
    """Those of the block itself, each after those that lie inside it."""
    entered: dict[tuple[KeptCall, bool], Op] = {}
    for op in block.ops:
        if boundary := boundary_of(op):
            key = boundary.call, boundary.reverse
            if op.function is enter:
                entered[key] = op
            elif key in entered:
                yield Stretch(block, entered.pop(key), op)


def within_calls(block: Block) -> set[Op]:
    return {op for stretch in stretches(block) for op in stretch.ops}
