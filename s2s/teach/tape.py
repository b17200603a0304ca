"""The record of one run: a node for each differentiated value, and the path that it took."""

from __future__ import annotations

import bisect
import itertools
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from s2s.environment.observe import World
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir.nodes import Op
from s2s.passes.differentiate.analysis import COMPUTING, operands
from s2s.teach.general_steps import General, Mean
from s2s.teach.memory_steps import Read
from s2s.teach.scopes import Decision, Loop, Mark
from s2s.teach.steps import Elementwise, Node, Step


@dataclass
class Tape:
    """Read the cached properties only once the run has ended."""

    nodes: list[Node] = field(default_factory=list)
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node | None] = field(default_factory=list)  # for each leaf of the result
    result: Any = None
    decisions: list[Decision] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)

    def add(self, step: Step, value: Any, *rest: Any) -> Node:
        self.nodes.append(Node(len(self.nodes), step, value, *rest))
        return self.nodes[-1]

    @property
    def end(self) -> Mark:
        return Mark(len(self.nodes), len(self.decisions), len(self.loops))

    def mark_at(self, index: int) -> Mark:
        """The point just after the node before this one."""
        decisions = bisect.bisect_left(self.decisions, index, key=attrgetter("before"))
        return Mark(index, decisions, bisect.bisect_left(self._loop_starts, index))

    @cached_property
    def _loop_starts(self) -> list[int]:
        starts = (loop.marks[0][0] if loop.marks else 0 for loop in self.loops)
        return list(itertools.accumulate(starts, max))

    @cached_property
    def steps(self) -> list[Step]:
        """The step of each node."""
        return list(map(attrgetter("step"), self.nodes))

    @cached_property
    def first_nodes(self) -> dict[Step, Node]:
        """Each step that ran, with the first node that it made."""
        first = dict(zip(reversed(self.steps), reversed(self.nodes)))
        return dict(sorted(first.items(), key=lambda pair: pair[1].index))

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        """The parent's index for each edge, and the position of each node's first edge."""
        parents = list(map(attrgetter("parents"), self.nodes))
        every = itertools.chain.from_iterable(parents)
        sources = np.fromiter(map(attrgetter("index"), every), np.intp)
        return sources, np.fromiter(itertools.accumulate(map(len, parents), initial=0), np.intp)

    def edges_into(self, start: int, stop: int) -> slice:
        """Where the edges into a stretch of nodes lie, among all the edges."""
        return slice(self._edges[1][start], self._edges[1][stop])

    def sources(self, start: int, stop: int) -> np.ndarray:
        """The index of the parent, for each edge into a stretch of nodes."""
        return self._edges[0][self.edges_into(start, stop)]

    @cached_property
    def edge_lists(self) -> tuple[list[int], list[int]]:
        """The indices of every edge's parent and child. Python loops over these the fastest."""
        return self._edges[0].tolist(), self.targets.tolist()

    @property
    def targets(self) -> np.ndarray:
        """The index of the child, for every edge."""
        return np.repeat(np.arange(len(self.nodes)), np.diff(self._edges[1]))

    @cached_property
    def fan_out(self) -> np.ndarray:
        """The number of edges out of each node."""
        return np.bincount(self._edges[0], minlength=len(self.nodes))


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
    if op.prim.derivative not in COMPUTING:
        return None
    return (Mean if op.function is np.mean else General)(name, op.span, op, which, world=world)
