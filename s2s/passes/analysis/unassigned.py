"""Finds the variables that have no value on some path.

    if c: z = sin x          z is one, and so is every variable that it is passed on to

The model reads such a variable only where it has a value, but a derivative may move it about, or
ask for its shape, anywhere.
"""

from __future__ import annotations

from collections import defaultdict

from s2s.ir.nodes import UNBOUND, Block, Value, walk
from s2s.ir.opcodes import Opcode
from s2s.passes.analysis.graphs import reached


def maybe_unassigned(body: Block) -> set[Value]:
    receivers: dict[Value, list[Value]] = defaultdict(list)
    for op in walk(body):
        if op.is_loop:
            for start, param, end, result in op.carries():
                receivers[start].append(param)
                receivers[end].append(param)
                receivers[param].append(result)
        elif op.code is not Opcode.PULLBACK:
            for region in op.regions:
                for value, result in zip(region.yields, op.results):
                    receivers[value].append(result)
    return reached(receivers[UNBOUND], receivers)
