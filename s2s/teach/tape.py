"""The record of one run: a node for each differentiated value, and the path that it took."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from s2s.environment.observe import World
from s2s.errors import Span
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir.nodes import Op
from s2s.passes.differentiate.analysis import COMPUTING, operands
from s2s.teach.general_steps import General
from s2s.teach.memory_steps import Read
from s2s.teach.steps import Elementwise, Node, Step


class Decision(NamedTuple):
    """A branch that the run took, just before the node with this index."""

    before: int
    span: Span
    taken: bool


@dataclass
class Loop:
    """One run of a loop. Each trip starts at the node with that index."""

    span: Span | None
    starts: list[int] = field(default_factory=list)
    end: int = 0


@dataclass
class Tape:
    nodes: list[Node] = field(default_factory=list)
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node | None] = field(default_factory=list)  # for each leaf of the result
    result: Any = None
    decisions: list[Decision] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)

    def add(self, step: Step, value: Any, *rest: Any) -> Node:
        self.nodes.append(Node(len(self.nodes), step, value, *rest))
        return self.nodes[-1]


def step_for(op: Op, which: int, world: World) -> Step | None:
    """The step that makes one result of an operation, if a derivative passes through it."""
    result = op.results[which]
    if op.prim is None or not result.type.varied or not operands(op):
        return None
    name = result.name or "t"
    if op.function is syntax.read:
        return Read(name, op.span, op)
    if op.prim.derivative == kinds.ELEMENTWISE:
        return Elementwise(name, op.span, op, world=world)
    return (
        General(name, op.span, op, which, world=world) if op.prim.derivative in COMPUTING else None
    )
