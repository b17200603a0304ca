"""The Numba back end: Python that calls compiled kernels, with the NumPy version behind it.

docs/numba.md describes the steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from s2s.backends.numba import restart
from s2s.backends.numba.driver import apply, call_kernels, note
from s2s.backends.numba.partition import Partition, Run
from s2s.emit.module import Module, write_module
from s2s.environment.descriptions import UNKNOWN_VALUE
from s2s.errors import CompileError
from s2s.helpers import kernel
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, copy_block
from s2s.ir.opcodes import Opcode
from s2s.passes.analysis.parameters.likely import Form, likely_forms
from s2s.passes.differentiate.request import Guard
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.pipeline import Pipeline

MAX_GUESSES = 3
Guess = dict[str, Form]  # for each parameter whose rank or dtype is not known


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


def _open_parameters(pipeline: Pipeline) -> dict[Value, Form | None]:
    """The parameters whose rank or dtype is unknown, each with the form of its default, if any."""
    assert pipeline.model is not None
    _, params, _, primal = pipeline.model
    found: dict[Value, Form | None] = {}
    for var, param, listed in zip(
        primal.body.params, params, pipeline.request.signature.parameters.values()
    ):
        held, number = var.type, type(listed.default) in (int, float)
        real = held.only(ty.NUMERIC) and not held.numbers & ty.COMPLEX and held.known is None
        unknown = param.description == UNKNOWN_VALUE and (number or listed.default is listed.empty)
        if unknown or real and (held.rank is None or held.dtype is None):
            found[var] = (
                Form(float if param.active else type(listed.default), 0) if number else None
            )
    return found


def _guesses(pipeline: Pipeline) -> Iterator[tuple[Guess, Pipeline, Function]]:
    """The model, specialised for each likely guess under which it can return."""
    assert pipeline.model is not None
    (callee, params, span, generic), request = pipeline.model, pipeline.request
    names = dict[Value, str](zip(generic.body.params, request.signature.parameters))
    given = _open_parameters(pipeline)
    for forms in likely_forms(generic, given) if given else ():
        guess = {names[param]: form for param, form in forms.items()}
        guards = [guard for guard in request.guards if not guess.keys() & guard.names]
        guards += [
            Guard(float, (name,), converts=True) for name in guess if guess[name] == (float, 0)
        ]
        own = replace(pipeline, request=replace(request, guards=guards), observers=[])
        narrowed = [
            param._replace(description=guess[name].description) if name in guess else param
            for name, param in zip(names.values(), params)
        ]
        with suppress(CompileError):
            if (primal := own.specialise(callee, narrowed, span)).body.yields[0].type.kinds:
                yield guess, own, primal


def _for_guess(
    guess: Guess, pipeline: Pipeline, primal: Function, params: list[Var], otherwise: Block
) -> Block:
    """Code that runs kernels if the arguments are as guessed."""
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
    body = function.body
    fast = nothing = Block(yields=[Const(None)])
    guesses = list(islice(_guesses(pipeline), MAX_GUESSES if pipeline.world.standalone else 0))
    for guess in reversed(guesses):
        fast = _for_guess(*guess, body.params, fast)
    if fast is not nothing:
        return _install(function, 0, fast)
    start = restart.last_trace(body)
    tail = Block(ops=body.ops[start:], yields=body.yields)
    return _install(function, start, _compiled(tail, function.name))


def write(derivatives: Sequence[tuple[Pipeline, Function]], origin: str, default: Any) -> Module:
    entries = [accelerate(pipeline, function) for pipeline, function in derivatives]
    pipeline = derivatives[0][0]
    return write_module(entries, pipeline.world, origin, default, not pipeline.optimise)
