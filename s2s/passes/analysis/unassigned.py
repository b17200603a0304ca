"""Finds the variables that have no value on some path.

    if c: z = sin x          z is one, and so is every variable that it is passed on to

The model reads such a variable only where it has a value, but a derivative may move it about, or
ask for its shape, anywhere. An inner derivative also stores it on a tape, so whatever is taken from
a container that may hold one is one too.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from s2s.ir.nodes import UNBOUND, Block, Value, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import STRUCTURAL
from s2s.ir.types import CONTAINER
from s2s.passes.analysis.graphs import reached


def maybe_unassigned(body: Block, through_containers: bool = False) -> set[Value]:
    receivers: dict[Any, list[Any]] = defaultdict(list)
    for op in walk(body):
        if op.is_loop:
            for start, param, end, result in op.carries():
                receivers[start].append(param)
                receivers[end].append(param)
                receivers[param].append(result)
        elif through_containers and (
            op.code is Opcode.LET or op.prim and op.prim.derivative == STRUCTURAL
        ):
            stored = op.args[0].type.sites if op.prim and op.prim.writes else ()
            for arg in op.args:
                receivers[arg] += [*op.results, *stored]
                for site in arg.type.sites if arg.type.kinds & CONTAINER else ():
                    receivers[site] += op.results
        elif op.code is not Opcode.PULLBACK:
            for region in op.regions:
                for value, result in zip(region.yields, op.results):
                    receivers[value].append(result)
    return reached(receivers[UNBOUND], receivers)
