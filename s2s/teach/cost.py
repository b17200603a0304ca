"""The multiplications that each mode needs for the whole derivative.

A sweep multiplies once on each active edge: one that lies on a path from its seed to the other end
of the graph. On the edges at the seed it multiplies by 1, and those are not counted.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from s2s.teach.notation import count
from s2s.teach.steps import Node
from s2s.teach.view import View


class Cost(NamedTuple):
    mode: str
    sweeps: int
    multiplications: int
    seeds: str  # "input" or "output": the mode needs one sweep for each

    @property
    def detail(self) -> str:
        return f"{count(self.sweeps, 'sweep')}, one for each {self.seeds}"


def costs(view: View) -> tuple[Cost, Cost]:
    """Of forward mode and of reverse mode."""
    nodes, inputs, outputs = view.tape.nodes, view.tape.inputs, view.outputs
    # For each node, as sets of bits: the inputs that reach it, and the outputs that it reaches.
    sources, sinks = _own_bits(nodes, inputs), _own_bits(nodes, outputs)
    own_source, own_sink = list(sources), list(sinks)
    for node in reversed(nodes):
        for parent in node.parents:
            sinks[parent.index] |= sinks[node.index]
    forward, reverse = list[int](), list[int]()  # for each edge, the sweeps that multiply on it
    for node in nodes:
        here = node.index
        for parent in node.parents if sinks[here] else ():
            if reaching := sources[parent.index]:
                sources[here] |= reaching
                forward.append(reaching ^ own_source[parent.index])
                reverse.append(sinks[here] ^ own_sink[here])
    return _cost("forward", inputs, forward, "input"), _cost("reverse", outputs, reverse, "output")


def _own_bits(nodes: list[Node], ends: list[Node]) -> list[int]:
    """For each node, bit k if it is the k-th of `ends`, and otherwise 0."""
    bits = [0] * len(nodes)
    for k, node in enumerate(ends):
        bits[node.index] = 1 << k
    return bits


def _cost(mode: str, ends: list[Node], edges: list[int], seeds: str) -> Cost:
    sizes = [int(np.size(node.value)) for node in ends]
    total = sum(
        repeats * size
        for bits, repeats in Counter(edges).items()
        for k, size in enumerate(sizes)
        if bits >> k & 1
    )
    arrays = any(np.ndim(node.value) for node in ends)
    return Cost(mode, sum(sizes), total, f"element of an {seeds}" if arrays else seeds)


def advice(view: View, forward: Cost, reverse: Cost) -> str:
    if forward.multiplications == reverse.multiplications:
        text = "Either mode will do. Forward mode has no values to store."
    else:
        better = min(forward, reverse, key=lambda cost: cost.multiplications)
        text = f"Choose {better.mode} mode."
    arrays = any(np.ndim(node.value) for node in view.nodes)
    return text + " A product along an edge between arrays is counted as one." * arrays
