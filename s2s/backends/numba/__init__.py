"""The Numba back end: Python that calls compiled kernels, with the NumPy version behind it.

docs/numba.md describes the steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

from s2s.backends.numba import from_numba, readable, recursion, restart
from s2s.backends.numba.driver import apply, note, notes
from s2s.backends.numba.guessing import Guesser
from s2s.backends.numba.regions import Job, add_kernels, compiled
from s2s.backends.numba.restart import Variant
from s2s.backends.numba.side_effects import SideEffects
from s2s.backends.numpy import polished
from s2s.emit.lines import Line
from s2s.emit.module import Module, write_module
from s2s.environment.descriptions import UNKNOWN_VALUE
from s2s.errors import CompileError, Obstacle
from s2s.helpers import kernel
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, copy_block, operations
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, Primitive
from s2s.passes.analysis.parameters.likely import Form, likely_forms
from s2s.passes.analysis.work import callbacks
from s2s.passes.differentiate.one_input import goes_forward
from s2s.passes.differentiate.request import Guard
from s2s.passes.memory.independent_trips import separate_trips
from s2s.passes.pipeline import Pipeline, respecialise
from s2s.passes.polish.short_helpers import shorter_helpers

MAX_GUESSES = 3
Guess = dict[str, Form]  # for each parameter whose rank or dtype is not known


@dataclass
class Report:
    """What became of one derivative."""

    obstacles: list[Obstacle] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)  # those for which it has kernels
    guesses: list[Guess] = field(default_factory=list)  # likewise, if their types were guessed
    versions: list[from_numba.Version] = field(default_factory=list)  # for callers under `njit`


def _finished(pipeline: Pipeline, derivative: Function) -> Function:
    separate_trips(derivative)
    return pipeline.finish(derivative)


def _job(pipeline: Pipeline, function: Function) -> Job:
    retype = partial(respecialise, world=pipeline.world, options=pipeline.options)
    guesser = Guesser(retype, dict(pipeline.request.seen), function.body.params)
    compact = pipeline.request.small and not any(op.is_loop for op in operations(function))
    return Job(function.name, guesser, [], compact=compact)


def _in_callbacks(pipeline: Pipeline, function: Function, obstacles: list[Obstacle]) -> bool:
    """Put kernels in the functions that helpers call. Returns whether any is worth one."""
    done = [add_kernels(f.body, _job(pipeline, f), obstacles) for f in callbacks(function)]
    return any(done)


def _for_callers(pipeline: Pipeline, function: Function, job: Job) -> list[from_numba.Version]:
    """The derivative as `njit` code may call it. `job` is about to compile it for Python."""
    assert function.signature
    request, listed = pipeline.request, function.signature.parameters
    params = dict(zip(listed, function.body.params))
    types = {name: var.type for name, var in params.items() if from_numba.numba_type(var.type)}
    if request.kind in ("jvp", "hvp") and types.keys() >= set(request.wrt):
        seeds = [ty.without_sizes(types[name]) for name in request.wrt]
        types["tangents"] = seeds[0] if request.bare else ty.tuple_of(seeds)
    needed = {name for name, param in listed.items() if param.default is param.empty}
    if pipeline.world.standalone and not needed <= types.keys():
        return []
    code = copy_block(Block(ops=function.body.ops, yields=function.body.yields), {})

    def ways() -> Iterator[Block]:
        if not SideEffects(code).effects:
            yield from job.plain
            yield from filter(None, [compiled(code, job._replace(eager=True), [])])

    return [from_numba.Version(params, types, code.yields[0].type, ways())]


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


def _with_guesses(pipeline: Pipeline, function: Function, report: Report) -> Block | None:
    """Code that runs kernels if the arguments are as one of the guesses says."""
    guesses = islice(_guesses(pipeline), MAX_GUESSES if pipeline.world.standalone else 0)
    versions = [
        (*guess, _finished(guess[1], guess[1].differentiate(guess[2]))) for guess in guesses
    ]
    # Without effects, all the versions can fall back on the general one.
    repeatable = not any(SideEffects(narrow.body).effects for *_, narrow in versions)
    params, branches = function.body.params, list[Block]()
    for guess, own, primal, narrow in versions:
        code, obstacles = Block(ops=narrow.body.ops, yields=narrow.body.yields), list[Obstacle]()
        job = _job(own, narrow)
        report.versions += _for_callers(own, narrow, job)
        has_kernels = _in_callbacks(own, narrow, obstacles)
        if repeatable:
            fast = compiled(code, job, obstacles)
            job.plain.extend([fast] if fast else [])
        else:
            fast = code if add_kernels(code, job, obstacles) or has_kernels else None
        if fast:
            report.obstacles = report.obstacles if branches else obstacles
            report.calls.append(_call_text(narrow, own, primal))
            report.guesses.append(guess)
            branches.append(copy_block(fast, dict(zip(narrow.body.params, params))))
    if not branches:
        return None
    general = Block(ops=function.body.ops, yields=function.body.yields)
    warning = _misfit_warning(function, report.guesses)
    whole = Block(yields=[Const(None)])
    if not repeatable:
        whole = Block(ops=warning + general.ops, yields=general.yields)
    for guess, fast in reversed(list(zip(report.guesses, branches))):
        ops: list[Op] = []
        fits, result = (
            apply(ops, kernel.fits, _guessed(ops, params, guess), _forms(guess)),
            Var("result"),
        )
        whole = Block(ops=[*ops, Op(Opcode.IF, [fits], [result], [fast, whole])], yields=[result])
    return (
        restart.with_numpy_version(whole, general, function.name, warning) if repeatable else whole
    )


def _by_tangent(pipeline: Pipeline, function: Function) -> Variant | None:
    """The gradient in forward mode, if that is as good."""
    if not pipeline.model or pipeline.world.standalone or SideEffects(function.body).effects:
        return None
    callee, params, span, primal = pipeline.model
    if not goes_forward(primal, pipeline.request):
        return None
    own = replace(pipeline, request=replace(pipeline.request, by_tangent=True))
    return Variant(own, own.differentiate(own.specialise(callee, params, span, pipeline.stale)))


def _with_variant(pipeline: Pipeline, function: Function, report: Report) -> Block | None:
    """Code whose kernels are made from another form of the derivative than its NumPy version."""
    variant = _by_tangent(pipeline, function) or recursion.written_out(pipeline)
    if variant is None:
        return None
    own, obstacles = variant.pipeline, list[Obstacle]()
    other = _finished(own, variant.derivative)
    job = _job(own, other)
    versions = _for_callers(own, other, job)
    fast = compiled(Block(ops=other.body.ops, yields=other.body.yields), job, obstacles)
    if fast is None:
        return None
    job.plain.append(fast)
    report.versions += versions
    report.obstacles += obstacles
    fast = copy_block(fast, dict(zip(other.body.params, function.body.params)))
    general = Block(ops=[*function.body.ops, *variant.afterwards], yields=function.body.yields)
    return restart.with_numpy_version(fast, general, function.name)


def accelerate(pipeline: Pipeline, derivative: Function, report: Report) -> Function:
    function = _finished(pipeline, derivative)
    body, job = function.body, _job(pipeline, function)
    general = _for_callers(pipeline, function, job)
    has_kernels = _in_callbacks(pipeline, function, report.obstacles)
    whole = _with_variant(pipeline, function, report) or _with_guesses(pipeline, function, report)
    if whole:
        body.ops, body.yields = whole.ops, whole.yields
    elif not (add_kernels(body, job, report.obstacles) or has_kernels):
        why = notes(report.obstacles)
        body.ops[:0] = why or [note("Nothing here is compiled, since it is as quick in Python.")]
    elif pipeline.model:
        report.calls.append(_call_text(function, pipeline, pipeline.model[-1]))
    report.versions = report.versions or general
    return function


def _leading(
    derivatives: Sequence[tuple[Pipeline, Function]], entries: list[Function]
) -> tuple[list[Function], dict[Any, Any]]:
    """The NumPy versions with which a file opens, and the short helpers that it can use."""
    found = [
        (entry, call, *readable.for_numpy(pipeline))
        for (pipeline, _), entry in zip(derivatives, entries)
        if (call := readable.whole_fallback(pipeline, entry))
    ]
    shorter = shorter_helpers([*entries, *(function for *_, function in found)])
    return [
        readable.fall_back_on(polished(own, function, bool(shorter)), call, entry)
        for entry, call, own, function in found
    ], shorter


def write(
    derivatives: Sequence[tuple[Pipeline, Function]],
    origin: str,
    default: Any,
    for_callers: bool = False,
) -> Module:
    """With `for_callers`, the module holds only what code under `njit` needs."""
    reports = [Report() for _ in derivatives]
    entries = [accelerate(*derivative, report) for derivative, report in zip(derivatives, reports)]
    pipeline = derivatives[0][0]
    last = None
    if for_callers:
        entries = [from_numba.versions_of(entries[0], reports[0].versions)]
    elif pipeline.world.standalone:
        last = from_numba.registration({f: r.versions for f, r in zip(entries, reports)})
        entries += [last] if last else []
    leading, shorter = _leading(derivatives, entries) if pipeline.world.standalone else ([], {})
    world, plain = pipeline.world, not pipeline.optimise
    module = write_module(
        entries, world, origin, default, plain, stand_ins=shorter, leading=leading
    )
    module.lines += [Line(""), Line(""), Line(f"{last.name}()")] if last else []
    module.obstacles = list(dict.fromkeys(each for r in reports for each in r.obstacles))
    module.compiled_for = [call for report in reports for call in report.calls]
    return module
