"""Lets compiled code give up at any point, by starting again in the NumPy version.

That is sound only for code that leaves no trace, so compilation starts after the last print,
random draw or unknown call.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from s2s.backends.numba.driver import RUNNERS, apply
from s2s.helpers import checks, kernel, shadows
from s2s.helpers.singular import made_finite
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import (
    UNBOUND,
    Block,
    Const,
    Function,
    Op,
    Value,
    Var,
    blocks,
    copy_block,
    definitions,
    free_variables,
    walk,
)
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, Primitive, has_effect, writes
from s2s.passes.memory.in_place import overwrites


def _raises(block: Block) -> bool:
    """The rare repair of a discarded NaN counts too, since it is left to the NumPy version."""
    return any(op.applies(syntax.throw, checks.refuse, made_finite) for op in block.ops)


def _reached(block: Block, tried: bool = False) -> Iterator[tuple[Op, bool]]:
    """The operations that compiled code may run, and whether the model may catch their errors.

    Compiled code gives up ahead of a branch that raises.
    """
    for op in block.ops:
        yield op, tried
        for region in op.regions:
            if tried or op.code is not Opcode.IF or not _raises(region):
                yield from _reached(region, tried or op.code is Opcode.TRY)


def _traces(body: Block) -> list[tuple[int, Op]]:
    """The operations that leave a trace, each with the position of the outermost around it."""
    defs = definitions(body)

    def leaves_trace(op: Op) -> bool:
        made = defs.get(op.args[0]) if op.code is Opcode.WITH else op
        function = made and made.function
        only_checks = getattr(function, "__module__", None) == checks.__name__ and op is made
        repeatable = (
            only_checks or op.code is Opcode.SECTION or function in (syntax.throw, np.errstate)
        )
        return has_effect(op) and not repeatable or any(site.shared for site in writes(op))

    reached = [
        (k, inner) for k, op in enumerate(body.ops) for inner, _ in _reached(Block(ops=[op]))
    ]
    return [(k, op) for k, op in reached if leaves_trace(op)]


def last_trace(body: Block) -> int:
    """How many of the function's operations come up to the last that leaves a trace."""
    return max((k + 1 for k, _ in _traces(body)), default=0)


def last_effect(body: Block) -> Op | None:
    """The last operation that leaves a trace, and if possible one of the model's own."""
    ops = [op for _, op in reversed(_traces(body)) if op.span]
    return min(ops, key=lambda op: op.derived, default=None)


def give_up_on_errors(block: Block) -> None:
    for op, tried in list(_reached(block)):
        for region in filter(_raises, op.regions) if op.code is Opcode.IF and not tried else ():
            prim = Primitive(kernel.give_up, DISCRETE, effect=True)
            region.ops = [Op(Opcode.APPLY, [], [Var()], prim=prim)]
            region.yields = [UNBOUND] * len(region.yields)


def private_copy(tail: Block) -> Block | None:
    """A copy of the code that changes nothing that the original reads, if one can be made."""
    ops = list(walk(tail))
    changed = {site for op in ops for site in writes(op)}
    summed = {op.args[0] for op in ops if overwrites(op)}
    summed.update(arg for op in ops if op.is_loop or op.code is Opcode.LET for arg in op.args)
    given = free_variables(tail)
    written = [var for var in given if var.type.reachable() & changed]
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


def with_fallback(fast: Block, slow: Block) -> Block:
    """Code that tries one block and, if that fails in any way, runs the other."""
    result, final = Var("result", keep=True), Var("result")
    handler = Block([Var("error")])
    handler.yields = [apply(handler.ops, kernel.unless_interrupted, *handler.params)]
    ops = [Op(Opcode.TRY, [Const(Exception)], [result], [fast, handler])]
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
    saved = [Var(f"first_{arg.name}", arg.type, keep=True) for arg in args]
    for arg, copy in zip(args, saved):
        apply(copies, shadows.snapshot, arg, result=copy)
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
