"""Turns a loop's body into one that is safe to run again, and makes the first run record for it."""

from __future__ import annotations

from typing import Any

from s2s.ir import primitive as kinds
from s2s.ir.nodes import Block, Const, Op, Var, blocks
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Recorded
from s2s.ir.primitive import Primitive
from s2s.passes.memory.checkpoint.memory import LoopMemory
from s2s.passes.memory.writer import NEXT, Writer

# A value that the replay gets from the first run. It is pure, so it goes if nothing needs it.
RECALLED = Primitive(next, kinds.OPAQUE)


def recall(result: Var, source: Recorded | None = None) -> Op:
    return Op(Opcode.APPLY, [], [result], prim=RECALLED, payload=source, derived=True)


def make_replay(memory: LoopMemory, first_run: dict[Any, Any]) -> None:
    """Change the body in place. `first_run` maps its blocks and variables to those of a copy."""
    body = memory.body
    for block in list(blocks(body)):
        first, ops = first_run[block], []
        for op, own, following in zip(block.ops, first.ops, [*first.ops[1:], None]):
            if memory.runs_once(op):
                ops += [recall(r, Recorded(first, following, first_run[r])) for r in op.results]
            elif op.code is not Opcode.REQUIRE or block is not body:
                for k in memory.pinned_operands(op):
                    operand = op.args[k]
                    op.args[k] = copy = Var(type=operand.type._replace(sites=frozenset()))
                    ops.append(recall(copy, Recorded(first, own, own.args[k], copied=True)))
                ops.append(op)
        block.ops = ops
    body.yields[0] = Const(False)


def recalled(body: Block) -> list[Op]:
    return [op for block in blocks(body) for op in block.ops if op.prim is RECALLED]


def record(body: Block, records: Var, reader: Var) -> None:
    """Let the first run append each recalled value to a list, and the replay read them in order."""
    for op in recalled(body):
        block, before, value, copied = op.held(Recorded)
        code = Writer()
        code.push(records, [code.copy(value) if copied else value])
        at = block.ops.index(before) if before else len(block.ops)
        block.ops[at:at] = code.ops
        op.prim, op.args, op.payload = NEXT, [reader], None
