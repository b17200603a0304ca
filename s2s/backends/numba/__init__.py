"""The Numba back end: Python that calls compiled kernels, with the NumPy version behind it.

docs/numba.md describes the steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from s2s.backends.numba import restart
from s2s.backends.numba.driver import apply, call_kernels, note, notes
from s2s.backends.numba.obstacles import because_of, obstacles_of
from s2s.backends.numba.partition import Partition, Run
from s2s.emit.module import Module, write_module
from s2s.environment.descriptions import UNKNOWN_VALUE
from s2s.errors import CompileError, Obstacle
from s2s.helpers import kernel
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, copy_block
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, Primitive
from s2s.passes.analysis.parameters.likely import Form, likely_forms
from s2s.passes.differentiate.request import Guard
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.pipeline import Pipeline

MAX_GUESSES = 3
Guess = dict[str, Form]  # for each parameter whose rank or dtype is not known


@dataclass
class Report:
    """What became of one derivative."""

    obstacles: list[Obstacle] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)  # those for which it has kernels
    guesses: list[Guess] = field(default_factory=list)  # likewise, if their types were guessed


def _compiled(tail: Block, name: str, report: Report) -> Block | None:
    """A copy of the code with kernels in it, or None if no part of it is worth one."""
    block = restart.private_copy(tail)
    if block is None:
        cause = "it changes a list, dict or object that was made before a print or an unknown call"
        report.obstacles += because_of(None, cause, "Make that after the call.", tail.ops)
        return None
    restart.give_up_on_errors(block)
    partition = Partition(block, pullbacks=restart.can_replay(block))
    obstacles = obstacles_of(partition)
    report.obstacles += [obstacle for found in obstacles.values() for obstacle in found]
    if not any(isinstance(step, Run) for steps in partition.plan.values() for step in steps):
        return None
    call_kernels(partition, block, f"{name}_kernel", obstacles)
    remove_dead_code(Function(name, block))
    return block


def _before_effects(ops: list[Op]) -> list[Obstacle]:
    """The obstacles of code that comes up to the last print, random draw or unknown call."""
    cause = "machine code starts only after the last print, random draw or unknown call"
    advice = "Do that outside the function, and pass in what it gives."
    return because_of(restart.last_effect(Block(ops=ops)), cause, advice, ops)


def _call_text(derivative: Function, pipeline: Pipeline, primal: Function) -> str:
    """Such as `f_grad(w: float64 array of rank 1, n: int)`."""

    def shown(held: ty.Type) -> str:
        if held.only(ty.ARRAY) and held.rank is not None and held.dtype is not None:
            return f": {held.dtype} array of rank {held.rank}"
        names = {ty.BOOL: ": bool", ty.INT: ": int", ty.COMPLEX: ": complex"}
        return names.get(held.numbers, ": float") if held.is_scalar else ""

    params = zip(pipeline.request.signature.parameters, primal.body.params)
    return f"{derivative.name}({', '.join(name + shown(var.type) for name, var in params)})"


def _forms(guess: Guess) -> tuple[tuple[str, int], ...]:
    return tuple((form.number.__name__, form.rank) for form in guess.values())


def _guessed(ops: list[Op], params: list[Var], guess: Guess) -> Var:
    return apply(ops, syntax.make_tuple, *(param for param in params if param.name in guess))


def _misfit_warning(function: Function, guesses: list[Guess]) -> list[Op]:
    ops: list[Op] = []
    if guesses:
        given = _guessed(ops, function.body.params, guesses[0])
        apply(ops, kernel.warn_of_misfit, function.name, given, *map(_forms, guesses))
        ops[-1].prim = Primitive(kernel.warn_of_misfit, DISCRETE, effect=True)
    return ops


def _install(function: Function, start: int, fast: Block | None, report: Report) -> Function:
    """Make a function try compiled code in place of its operations from `start` on."""
    body = function.body
    if fast is None:
        why = notes(report.obstacles)
        body.ops[:0] = why or [note("Nothing here is compiled, since it is as quick in Python.")]
        return function
    tail = Block(ops=body.ops[start:], yields=body.yields)
    slow, args = restart.outlined(tail, f"{function.name}_numpy")
    restart.protect_pullbacks(fast, slow, args)
    fallback = restart.invocation(slow, args)
    fallback.ops[:0] = _misfit_warning(function, report.guesses)
    whole = restart.with_fallback(fast, fallback)
    body.ops[start:], body.yields = whole.ops, whole.yields
    body.ops[:0] = notes(_before_effects(body.ops[:start]))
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
    guess: Guess,
    pipeline: Pipeline,
    primal: Function,
    params: list[Var],
    otherwise: Block,
    report: Report,
) -> Block:
    """Code that runs kernels if the arguments are as guessed."""
    narrow = pipeline.finish(pipeline.differentiate(primal))
    call = _call_text(narrow, pipeline, primal)
    tail = Block(ops=narrow.body.ops, yields=narrow.body.yields)
    own = Report()
    fast = None if restart.last_trace(tail) else _compiled(tail, narrow.name, own)
    if fast is None:
        return otherwise
    report.obstacles = own.obstacles  # the likeliest guess comes last
    report.calls.insert(0, call)
    report.guesses.insert(0, guess)
    ops: list[Op] = []
    given = _guessed(ops, params, guess)
    fits, result = apply(ops, kernel.fits, given, _forms(guess)), Var("result")
    fast = copy_block(fast, dict(zip(narrow.body.params, params)))
    return Block(ops=[*ops, Op(Opcode.IF, [fits], [result], [fast, otherwise])], yields=[result])


def accelerate(pipeline: Pipeline, derivative: Function, report: Report) -> Function:
    function = pipeline.finish(derivative)
    body = function.body
    fast = nothing = Block(yields=[Const(None)])
    guesses = list(islice(_guesses(pipeline), MAX_GUESSES if pipeline.world.standalone else 0))
    for guess in reversed(guesses):
        fast = _for_guess(*guess, body.params, fast, report)
    if fast is not nothing:
        return _install(function, 0, fast, report)
    start = restart.last_trace(body)
    tail = Block(ops=body.ops[start:], yields=body.yields)
    report.obstacles += _before_effects(body.ops[:start])
    compiled = _compiled(tail, function.name, report)
    if compiled and pipeline.model:
        report.calls.append(_call_text(function, pipeline, pipeline.model[-1]))
    return _install(function, start, compiled, report)


def write(derivatives: Sequence[tuple[Pipeline, Function]], origin: str, default: Any) -> Module:
    reports = [Report() for _ in derivatives]
    entries = [accelerate(*derivative, report) for derivative, report in zip(derivatives, reports)]
    pipeline = derivatives[0][0]
    module = write_module(entries, pipeline.world, origin, default, not pipeline.optimise)
    module.obstacles = list(dict.fromkeys(each for r in reports for each in r.obstacles))
    module.compiled_for = [call for report in reports for call in report.calls]
    return module
