"""The Numba back end: Python that calls compiled kernels, with the NumPy version behind it.

docs/numba.md describes the steps.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from s2s.backends.numba import restart
from s2s.backends.numba.driver import apply, call_kernels, note
from s2s.backends.numba.guess import Guess, Guesser
from s2s.backends.numba.partition import Partition, Run
from s2s.emit.module import Module, write_module
from s2s.helpers import kernel
from s2s.ir import syntax
from s2s.ir.nodes import Block, Const, Function, Op, Var, copy_block
from s2s.ir.opcodes import Opcode
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.pipeline import Pipeline


def _compiled(tail: Block, name: str) -> Block | None:
    """A copy of the code with kernels in it, or None if no part of it is worth one."""
    block = restart.private_copy(tail)
    if block is None:
        return None
    restart.give_up_on_errors(block)
    partition = Partition(block, pullbacks=restart.can_replay(block))
    if not any(isinstance(step, Run) for steps in partition.plan.values() for step in steps):
        return None
    call_kernels(partition, block, f"{name}_kernel")
    remove_dead_code(Function(name, block))
    return block


def _install(function: Function, start: int, fast: Block | None) -> Function:
    """Make a function try compiled code in place of its operations from `start` on."""
    body = function.body
    if fast is None:
        body.ops.insert(0, note("Nothing here is compiled."))
        return function
    tail = Block(ops=body.ops[start:], yields=body.yields)
    slow, args = restart.outlined(tail, f"{function.name}_numpy")
    restart.protect_pullbacks(fast, slow, args)
    whole = restart.with_fallback(fast, restart.invocation(slow, args))
    body.ops[start:], body.yields = whole.ops, whole.yields
    return function


def _for_guess(guesser: Guesser, guess: Guess, params: list[Var], otherwise: Block) -> Block:
    """Code that runs kernels if the arguments are as guessed."""
    pipeline, primal = guesser.specialised(guess)
    narrow = pipeline.finish(pipeline.differentiate(primal))
    tail = Block(ops=narrow.body.ops, yields=narrow.body.yields)
    fast = None if restart.last_trace(tail) else _compiled(tail, narrow.name)
    if fast is None:
        return otherwise
    ops: list[Op] = []
    given = apply(ops, syntax.make_tuple, *(param for param in params if param.name in guess))
    forms = tuple((form.number.__name__, form.rank) for form in guess.values())
    fits, result = apply(ops, kernel.fits, given, forms), Var("result")
    fast = copy_block(fast, dict(zip(narrow.body.params, params)))
    return Block(ops=[*ops, Op(Opcode.IF, [fits], [result], [fast, otherwise])], yields=[result])


def accelerate(pipeline: Pipeline, derivative: Function) -> Function:
    function = pipeline.finish(derivative)
    body, guesser = function.body, Guesser(pipeline) if pipeline.world.standalone else None
    if guesser and guesser.forms:
        fast = nothing = Block(yields=[Const(None)])
        for guess in reversed(guesser.guesses()):
            fast = _for_guess(guesser, guess, body.params, fast)
        if fast is not nothing:
            return _install(function, 0, fast)
    start = restart.last_trace(body)
    tail = Block(ops=body.ops[start:], yields=body.yields)
    return _install(function, start, _compiled(tail, function.name))


def write(derivatives: Sequence[tuple[Pipeline, Function]], origin: str, default: Any) -> Module:
    entries = [accelerate(pipeline, function) for pipeline, function in derivatives]
    pipeline = derivatives[0][0]
    return write_module(entries, pipeline.world, origin, default, not pipeline.optimise)
