"""Compiles a live callable for the arguments of one call. A cache hit never imports this."""

from __future__ import annotations

import inspect
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

from s2s.backends import KERNEL_BACKENDS, load_backend
from s2s.calling.cache import Compiled, Estimate
from s2s.calling.options import Options
from s2s.emit.linker import Linker
from s2s.emit.module import Module
from s2s.environment.describe import is_derivative, is_library
from s2s.environment.differentiable import floating, obstacle
from s2s.environment.observe import World
from s2s.errors import CompileError, Span, refusal
from s2s.frontend.limits import deep_recursion
from s2s.frontend.lower import lower
from s2s.frontend.source import NoSource
from s2s.helpers.shadows import as_floats
from s2s.ir.nodes import Function
from s2s.ir.recursion import deep
from s2s.ir.types import is_literal
from s2s.passes.analysis.work import is_slight
from s2s.passes.differentiate.decisions import hidden_dependence
from s2s.passes.differentiate.request import Guard, Request
from s2s.passes.pipeline import Pipeline
from s2s.passes.specialise import Parameter
from s2s.rules.registry import lookup

if TYPE_CHECKING:
    from s2s.passes.analysis.work.estimate import Work


def _check_borrowed(primal: Function, borrowing: str) -> None:
    """Refuse to write to arguments that were not copied, or to return a view of them if the
    caller must own the result. See `Options.borrowing`."""
    lent = {site for param in primal.body.params for site in param.type.reachable()}
    returned = primal.body.yields[0].type.reachable()
    writes = any(site.written and not site.shared for site in lent)
    returns_view = any(site in lent or site.shared for site in returned)
    if writes or (borrowing == "owns" and returns_view):
        raise CompileError("the call changes its arguments, or returns a view of them")


def span_of(function: Any) -> Span | None:
    """Where a callable is defined. Raises if it is Python code whose text cannot be had."""
    while is_derivative(function):
        function = function.function
    function = getattr(function, "__func__", function)
    if not isinstance(function, FunctionType):
        return None
    if lookup(function) or is_library(function.__module__):
        return None
    try:
        return lower(function).span
    except NoSource as problem:
        code = function.__code__
        cause, advice = problem.args
        place = f"{code.co_filename}:{code.co_firstlineno}:1"
        raise CompileError(f"{place}: {cause}\n{advice}") from None


def literal_default(linker: Linker, function: Function, param: inspect.Parameter) -> str:
    """The caller passes every argument, so a default that is hard to write can be left out."""
    return linker.literal(param.default) if is_literal(param.default) else "None"


def _request(function: Any, name: str, signature: inspect.Signature, options: Options) -> Request:
    return Request(
        options.kind,
        name,
        signature,
        options.wrt,
        options.bare,
        options.has_aux,
        mode=options.mode,
        sparse=options.sparse,
        checkpoint=options.checkpoint,
        seen=options.seen,
        model=function,
    )


def _parameter(
    name: str, given: Any, options: Options, span: Span | None
) -> tuple[Parameter, list[Guard]]:
    """What to specialise a parameter on, and the conversion that makes the argument so."""
    if name not in options.wrt:
        return Parameter(given, False, shared=bool(options.borrowing)), []
    description = given if options.borrowing else floating(given)
    if problem := obstacle(description):
        raise refusal(
            span,
            f"cannot differentiate with respect to `{name}`, which {problem}",
            "Pass a number, a NumPy array, or a plain tuple, list, dict or dataclass of them.",
        )
    if description == given:
        return Parameter(description, True), []
    convert = float if description is float else as_floats
    return Parameter(description, True), [Guard(convert, (name,), converts=True)]


def _work(pipeline: Pipeline, derivative: Function) -> Work | None:
    """What the derivative costs, unless that is too little to matter."""
    if is_slight(derivative):
        return None
    from s2s.passes.analysis.work.estimate import Work

    try:
        return Work(derivative, pipeline.world)
    except Exception:
        if pipeline.observers:  # the tests want to know
            raise
        return None  # the derivative is right without it


def _estimate(work: Work, module: Module) -> Estimate:
    lines = [(text, line.op) for line in module.lines for text in line.text.split("\n")]
    return work.written(lines, module.obstacles)


@deep
def compile_call(
    function: Any,
    name: str,
    signature: inspect.Signature,
    options: Options,
    descriptions: list[Any],
    world: World,
) -> Compiled:
    """`descriptions` has one entry for each parameter. With no function, the first is called."""
    with deep_recursion():
        world.compiles_at_run_time = True
        span, request = span_of(function), _request(function, name, signature, options)
        params = []
        for parameter, given in zip(signature.parameters, descriptions):
            param, guards = _parameter(parameter, given, options, span)
            params.append(param)
            request.guards += guards
        pipeline = Pipeline(world, request, for_kernels=options.backend in KERNEL_BACKENDS)
        primal = pipeline.specialise(function, params, span)
        if options.borrowing:
            _check_borrowed(primal, options.borrowing)
        doubts = hidden_dependence(primal, request)
        derivative = pipeline.differentiate(primal)
        work = (
            None
            if options.backend == "numpy" or options.from_numba
            else _work(pipeline, derivative)
        )
        write = load_backend(options.backend)
        write = partial(write, for_callers=True) if options.from_numba else write
        module = write([(pipeline, derivative)], f"`{name}`", literal_default)
    log = list(world.log.values())
    origins = module.origins + ([(0, span.file, span.line, span.column)] if span else [])
    estimate = _estimate(work, module) if work else None
    compiled = Compiled(
        module.text, derivative.name, log, module.linker.bindings, origins, estimate
    )
    return compiled._replace(doubts=doubts, relied_on=sorted(world.relied_on))
