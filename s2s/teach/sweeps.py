"""The two sweeps over a tape."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from s2s.teach.steps import Node
from s2s.teach.tape import Tape


class Seed(NamedTuple):
    """Where a sweep starts: one element of one node has derivative 1."""

    node: Node
    element: tuple[int, ...]

    @property
    def derivative(self) -> Any:
        found = np.zeros(np.shape(self.node.value))
        found[self.element] = 1.0
        return found if found.ndim else 1.0


def seeds(nodes: list[Node]) -> Iterator[Seed]:
    for node in nodes:
        yield from (Seed(node, element) for element in np.ndindex(np.shape(node.value)))


class Flow(NamedTuple):
    """What passed along one edge."""

    before: Any  # the sum that it went into, or None if it is the first term
    term: Any
    total: Any


@dataclass
class Sweep:
    seed: Seed
    derivatives: list[Any]  # for each node; None if the sweep never reached it
    flows: dict[Node, dict[int, Flow]] = field(default_factory=lambda: defaultdict(dict))
    totals: dict[tuple[int, Node], Any] = field(default_factory=dict)  # part-way: see `reverse`

    def of(self, node: Node) -> Any:
        found = self.derivatives[node.index]
        return np.zeros(np.shape(node.prototype))[()] if found is None else found


def _start(tape: Tape, seed: Seed) -> Sweep:
    sweep = Sweep(seed, [None] * len(tape.nodes))
    sweep.derivatives[seed.node.index] = seed.derivative
    return sweep


def reverse(tape: Tape, seed: Seed, shown: set[Node], watched: Mapping[int, set[Node]]) -> Sweep:
    """It keeps what flows along the edges into the nodes that are shown.

    It also keeps the adjoints of `watched[k]` as they are once it has undone the node with index k.
    """
    sweep, stop = _start(tape, seed), len(tape.nodes)
    for start in sorted({0, *watched}, reverse=True):
        _undo(sweep, reversed(tape.nodes[start:stop]), shown)
        for node in watched.get(start, ()):
            if (total := sweep.derivatives[node.index]) is not None:
                sweep.totals[start, node] = np.array(total)[()]
        stop = start
    return sweep


def _undo(sweep: Sweep, nodes: Iterable[Node], shown: set[Node]) -> None:
    adjoints = sweep.derivatives
    for node in nodes:
        adjoint, partials = adjoints[node.index], node.partials
        if adjoint is None:
            continue
        if partials and node not in shown:  # most of a long loop
            for parent, partial in zip(node.parents, partials):
                total = adjoints[parent.index]
                term = adjoint * partial if adjoint and partial else 0.0
                adjoints[parent.index] = term if total is None else total + term
            continue
        for edge, parent in enumerate(node.parents):
            total = adjoints[parent.index]
            if node in shown:
                term = node.step.pull(node, edge, adjoint)
                after = term if total is None else total + term
                sweep.flows[node][edge] = Flow(total, term, after)
                total = np.array(after)[()]  # a copy, since indexing adds to it in place
            else:
                total = node.step.add_pulled(node, edge, adjoint, total)
            adjoints[parent.index] = total


def forward(tape: Tape, seed: Seed, kept: set[Node]) -> Sweep:
    """The tangent of an array that is written to survives only if its node is in `kept`."""
    sweep = _start(tape, seed)
    tangents = sweep.derivatives
    for node in tape.nodes:
        reaching = {
            edge: tangents[parent.index]
            for edge, parent in enumerate(node.parents)
            if tangents[parent.index] is not None
        }
        if not reaching:
            continue
        if partials := node.partials:
            total = sum([t * partials[e] for e, t in reaching.items() if t and partials[e]], 0.0)
        else:
            total = node.step.push_all(node, reaching, kept)
        tangents[node.index] = total
    return sweep
