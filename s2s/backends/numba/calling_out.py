"""Decides whether a loop stays compiled round operations that only Python can do."""

from __future__ import annotations

from collections.abc import Iterator

from s2s.backends.numba.motion import computes_arrays
from s2s.helpers.journal import record
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Op, walk_op
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import has_effect
from s2s.ir.recursion import deep

# Times, where that of one operation on numbers in Python is 1.
ARRAY_OPERATION, CALL_OUT, EACH_ARRAY = 10, 10, 15
_CODES = (Opcode.APPLY, Opcode.LET, Opcode.EXTERN, Opcode.IF)


def can_call_out(op: Op) -> bool:
    """Whether Python can do the operation for a kernel, and do it again if that gives up."""
    return all(
        inner.code in _CODES
        and not has_effect(inner)
        and not (inner.derived and inner.applies(syntax.make_list, list.append, list.pop))
        for inner in walk_op(op)
    )


@deep
def _gain(block: Block, called_out: set[Op], always: bool) -> int:
    """The time that compiling saves on one trip. A call in a branch is taken to be rare."""
    total = 0
    for op in block.ops:
        if op in called_out or op.applies(record):
            arrays = sum(bool(value.type.kinds & ty.ARRAY) for value in (*op.args, *op.results))
            total -= (CALL_OUT + EACH_ARRAY * arrays) * always
        elif op.regions:
            total += sum(_gain(r, called_out, always and op.is_loop) for r in op.regions)
            total += CALL_OUT * op.is_loop
        else:
            # The reverse sweep does about twice as much, and is compiled only if this is.
            total += (ARRAY_OPERATION if computes_arrays(op) else 1) * (1 if op.derived else 3)
    return total


def calls_out_pay(loop: Op, called_out: set[Op]) -> bool:
    return _gain(loop.regions[0], called_out, True) >= 0


def outermost_loops(ops: list[Op]) -> Iterator[Op]:
    for op in ops:
        inside = (inner for region in op.regions for inner in outermost_loops(region.ops))
        yield from [op] if op.is_loop else inside
