"""Lets compiled code give up at any point, by starting again in the NumPy version.

The code must be safe to repeat. `recording.py` makes it so, if it has effects.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from s2s.backends.numba.driver import RUNNERS, apply
from s2s.backends.numba.recording import OBJECT
from s2s.helpers import journal, kernel, shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import (
    Block,
    Const,
    Function,
    Op,
    Value,
    Var,
    blocks,
    copy_block,
    free_variables,
    walk,
)
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import writes
from s2s.passes.memory.in_place import summed_into
from s2s.passes.pipeline import Pipeline


class Variant(NamedTuple):
    """A form of a derivative that suits kernels, but does not serve every call."""

    pipeline: Pipeline
    derivative: Function
    afterwards: Sequence[Op] = ()  # what follows the NumPy version, if that has had to run


def written_inputs(code: Block) -> list[Var]:
    """The values from outside that the code changes, other than through the journal."""
    changed = {site for op in walk(code) if not op.applies(journal.record) for site in writes(op)}
    return [var for var in free_variables(code) if var.type.reachable() & changed]


def private_copy(tail: Block) -> Block | None:
    """A copy of the code that changes nothing that the original reads, if one can be made."""
    summed = summed_into(tail)
    given, written = free_variables(tail), written_inputs(tail)
    sites = [site for var in written for site in var.type.reachable()]
    if len(sites) > len(set(sites)) or not all(var.type.only(ty.ARRAY) for var in written):
        return None
    copies: list[Op] = []
    mapping: dict[Value, Value] = {}
    for var in given:
        if var in written or var in summed and var.type.kinds & ty.ARRAY:
            mapping[var] = apply(copies, shadows.laid_out_copy, var, result=replace(var))
    copy = copy_block(tail, mapping)
    copy.ops[:0] = copies
    return copy


def with_fallback(fast: Block, slow: Block, postponing: Var | None = None) -> Block:
    """Code that tries one block and, if that fails in any way, runs the other.

    Ctrl-C passes straight through, unless there is a journal for `postponing` it.
    """
    result, final = Var("result", keep=True), Var("result")
    handler = Block([Var("error")])
    respond = (journal.postpone, postponing) if postponing else (kernel.unless_interrupted,)
    handler.yields = [apply(handler.ops, *respond, *handler.params)]
    ops = [
        Op(
            Opcode.TRY,
            [Const(BaseException if postponing else Exception)],
            [result],
            [fast, handler],
        )
    ]
    failed = apply(ops, operator.is_, result, None)
    ops.append(Op(Opcode.IF, [failed], [final], [slow, Block(yields=[result])]))
    return Block(ops=ops, yields=[final])


def invocation(function: Function, args: Sequence[Value]) -> Block:
    result = Var()
    return Block(ops=[Op(Opcode.INVOKE, list(args), [result], payload=function)], yields=[result])


def outlined(tail: Block, name: str) -> tuple[Function, list[Var]]:
    """The code as a function of what it reads, and the arguments for that."""
    given = free_variables(tail)
    body = copy_block(Block(given, tail.ops, tail.yields), {})
    doc = "The same in NumPy, for whatever the compiled code gives up on."
    return Function(name, body, doc=doc), given


def can_replay(block: Block) -> bool:
    """Whether the same arguments would give the same pullback again later."""
    return not any(op.code is Opcode.EXTERN and op.link.volatile for op in walk(block))


def _protect(pullback: Block, slow: Function, args: list[Var]) -> list[Op]:
    """Give a pullback its fallback. Returns the operations that save the arguments for that."""
    copies: list[Op] = []
    saved = [
        apply(copies, shadows.snapshot, arg, result=Var(f"first_{arg.name}", arg.type, keep=True))
        if arg.type != OBJECT
        else arg
        for arg in args
    ]
    again = invocation(slow, saved)
    in_numpy = apply(again.ops, operator.getitem, again.yields[0], 1)
    again.yields = [apply(again.ops, syntax.call, in_numpy, pullback.params[0])]
    whole = with_fallback(Block(ops=pullback.ops, yields=pullback.yields), again)
    pullback.ops, pullback.yields = whole.ops, whole.yields
    return copies


def protect_pullbacks(fast: Block, slow: Function, args: list[Var]) -> None:
    """A compiled pullback that gives up runs both sweeps again in NumPy, on saved arguments."""
    for block in list(blocks(fast)):
        for region in [op.regions[0] for op in block.ops if op.code is Opcode.PULLBACK]:
            if any(op.function in RUNNERS for op in walk(region)):
                block.ops[:0] = _protect(region, slow, args)


def with_numpy_version(
    fast: Block, code: Block, name: str, first: Sequence[Op] = (), postponing: Var | None = None
) -> Block:
    """Try compiled code, and else run `first` and then the code that it was made from."""
    slow, args = outlined(code, f"{name}_numpy")
    protect_pullbacks(fast, slow, args)
    fallback = invocation(slow, args)
    fallback.ops[:0] = first
    return with_fallback(fast, fallback, postponing)
