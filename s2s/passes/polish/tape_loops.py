"""Loops over a tape itself, where the reverse of a loop needs nothing else of its trips.

    for _ in reversed(range(n)):                for x, v in reversed(tape):
        x, v = tape.pop()               ->          ...

It runs after `save`.
"""

from __future__ import annotations

from collections import Counter

from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Value, Var, blocks, definitions, uses
from s2s.ir.opcodes import Opcode
from s2s.passes.memory.writer import POP_FOR_TRIP, REVERSED, applied


def loop_over_tapes(function: Function) -> None:
    defs, counts = definitions(function.body), Counter[Value](uses(function.body))
    home = {op: block for block in blocks(function.body) for op in block.ops}

    def own_tape(loop: Op) -> Value | None:
        """The list that holds just one item for each trip of this loop."""
        (body,) = loop.regions
        pop = body.ops[0] if body.ops and not counts[body.params[0]] else None
        if pop is None or pop.prim is not POP_FOR_TRIP:
            return None
        store, made = pop.args[0], defs.get(pop.args[0])
        return (
            made.args[0] if made and made.function is list and home[made] is home[loop] else store
        )

    for block in list(blocks(function.body)):
        for loop in [op for op in block.ops if op.code is Opcode.FOR]:
            if store := own_tape(loop):
                body, items = loop.regions[0], Var(type=ty.Type(ty.FOREIGN))
                block.ops.insert(block.ops.index(loop), applied(REVERSED, [store], [items]))
                loop.args[0], saved = items, body.ops[0].results
                if len(saved) == 1:
                    body.params[0] = body.ops.pop(0).result
                else:
                    body.params[0] = Var(type=ty.tuple_of(value.type for value in saved))
                    body.ops[0] = Op(Opcode.LET, [body.params[0]], saved, derived=True)
