"""The multiplications that each mode needs for the whole derivative.

A sweep multiplies once on each active edge: one that lies on a path from its seed to the other end
of the graph. On the edges at the seed it multiplies by 1, and those are not counted.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from s2s.teach.lesson import Lesson
from s2s.teach.notation import count
from s2s.teach.scenes import edge_key
from s2s.teach.steps import Node
from s2s.teach.tape import Tape


class Cost(NamedTuple):
    mode: str
    sweeps: int
    multiplications: int
    seeds: str  # "input" or "output": the mode needs one sweep for each
    paid: dict[str, int]  # the multiplications on each edge that a scene draws

    @property
    def detail(self) -> str:
        return f"{count(self.sweeps, 'sweep')}, one for each {self.seeds}"


def costs(lesson: Lesson) -> tuple[Cost, Cost]:
    """Of forward mode and of reverse mode."""
    tape, outputs = lesson.tape, lesson.view.outputs
    tails, heads = tape.edge_lists
    sources = _reached(tape, tape.inputs, zip(tails, heads))
    sinks = _reached(tape, outputs, zip(reversed(heads), reversed(tails)))
    tail, head = tape.sources(0, len(tape.nodes)), tape.targets
    # For each edge, as a set of bits, the sweeps that multiply on it.
    forward = np.where(sinks[head] != 0, _without_own(sources, tape.inputs)[tail], 0)
    reverse = np.where(sources[tail] != 0, _without_own(sinks, outputs)[head], 0)
    return (
        _cost(lesson, "forward", tape.inputs, "input", forward),
        _cost(lesson, "reverse", outputs, "output", reverse),
    )


def _reached(tape: Tape, ends: list[Node], edges: Iterable[tuple[int, int]]) -> np.ndarray:
    """For each node, a set of bits: bit k says that the edges lead to it from `ends[k]`."""
    bits = [0] * len(tape.nodes)
    for k, node in enumerate(ends):
        bits[node.index] = 1 << k
    for start, end in edges:
        bits[end] |= bits[start]
    return np.array(bits, np.int64 if len(ends) < 63 else object)


def _without_own(bits: np.ndarray, ends: list[Node]) -> np.ndarray:
    found = bits.copy()
    for k, node in enumerate(ends):
        found[node.index] ^= 1 << k
    return found


def _cost(lesson: Lesson, mode: str, ends: list[Node], seeds: str, edges: np.ndarray) -> Cost:
    sizes = [int(np.size(node.value)) for node in ends]
    sweeps_in = cache(lambda bits: sum(size for k, size in enumerate(sizes) if bits >> k & 1))
    total = sum(sweeps_in(bits) * repeats for bits, repeats in Counter(edges.tolist()).items())
    paid = {
        edge_key(node, edge): sweeps_in(int(bits))
        for node in sorted(lesson.shown, key=lambda node: node.index)
        for edge, bits in enumerate(edges[lesson.tape.edges_into(node.index, node.index + 1)])
        if bits
    }
    seeds = f"element of an {seeds}" if any(np.ndim(node.value) for node in ends) else seeds
    return Cost(mode, sum(sizes), total, seeds, paid)


def advice(lesson: Lesson, forward: Cost, reverse: Cost) -> str:
    if forward.multiplications == reverse.multiplications:
        text = "Either mode will do. Forward mode has no values to store."
    else:
        better = min(forward, reverse, key=lambda cost: cost.multiplications)
        text = f"Choose {better.mode} mode."
    arrays = any(np.ndim(node.prototype) for node in lesson.tape.first_nodes.values())
    return text + " A product along an edge between arrays is counted as one." * arrays
