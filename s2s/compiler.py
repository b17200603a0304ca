"""Compiles a live callable for the arguments of one call. A cache hit never imports this."""

from __future__ import annotations

import inspect
from types import FunctionType
from typing import Any

import numpy as np

from s2s.backends import FLAGS, load_backend
from s2s.cache import Compiled
from s2s.emit.linker import Linker
from s2s.errors import CompileError, Span, refusal
from s2s.frontend.limits import deep_recursion
from s2s.frontend.lower import lower
from s2s.frontend.source import NoSource
from s2s.ir.nodes import Function
from s2s.ir.types import Known, is_literal
from s2s.options import Options
from s2s.passes.differentiate.entry import Guard, Request
from s2s.passes.specialise import Parameter
from s2s.pipeline import Pipeline
from s2s.rules.registry import lookup
from s2s.templates.shadows import as_floats
from s2s.world.describe import is_derivative, is_library
from s2s.world.observe import World


def floating(description: Any) -> Any:
    """The description of a value once the integers in it are made floating point."""
    if description is int or description is bool:
        return float
    if type(description) is not tuple or not description:
        return description
    tag = description[0]
    if tag == "constant" and type(description[1]) is bool:
        return float
    if tag in ("array", "scalar") and isinstance(description[1], np.dtype):
        whole = description[1].kind in "biu"
        converted = ("array", np.dtype(float), *description[2:]) if tag == "array" else float
        return converted if whole else description
    return tuple(map(floating, description))


def _check_differentiable(name: str, description: Any, span: Span | None) -> None:
    tag = (
        description[0]
        if type(description) is tuple
        else "number"
        if description is not str
        else "any"
    )
    named = tag == "record" and (
        hasattr(description[1].value, "__dataclass_fields__")
        or description[1].value.__name__ == "SimpleNamespace"
    )
    if tag in ("any", "foreign", "code", "callable", "constant") or tag == "record" and not named:
        what = description[1] if tag != "any" else "this kind of value"
        what = (
            getattr(what.value, "__name__", "an object")
            if isinstance(what, Known)
            else repr(what).strip("'")
        )
        raise refusal(
            span,
            f"cannot differentiate with respect to `{name}`, which is {what}",
            "Pass a number, a NumPy array, or a tuple, list, dict or dataclass of them.",
        )


def _check_borrowed(primal: Function, borrowing: str) -> None:
    lent = {site for param in primal.body.params for site in param.type.reachable()}
    outliving = {s for s in primal.body.yields[0].type.reachable() if s in lent or s.shared}
    if any(site.written and not site.shared for site in lent) or borrowing == "owns" and outliving:
        raise CompileError("the call changes its arguments, or returns a view of them")


def span_of(function: Any) -> Span | None:
    """Where a callable is defined. Raises if it is Python code whose text cannot be had."""
    while is_derivative(function):
        function = function.function
    function = getattr(function, "__func__", function)
    if (
        not isinstance(function, FunctionType)
        or lookup(function)
        or is_library(function.__module__)
    ):
        return None
    try:
        return lower(function).span
    except NoSource as problem:
        code = function.__code__
        cause, advice = problem.args
        raise CompileError(
            f"{code.co_filename}:{code.co_firstlineno}:1: {cause}\n{advice}"
        ) from None


def literal_default(linker: Linker, function: Function, param: inspect.Parameter) -> str:
    """The caller passes every argument, so a default that is hard to write can be left out."""
    return linker.literal(param.default) if is_literal(param.default) else "None"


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
        span, world.compiles_late = span_of(function), True
        request = Request(options.kind, name, signature, options.wrt, options.bare, options.has_aux)
        request.mode, request.sparse, request.model = options.mode, options.sparse, function
        request.checkpoint = options.checkpoint
        params = []
        for parameter, given in zip(signature.parameters, descriptions):
            active = parameter in options.wrt
            description = floating(given) if active and not options.borrowing else given
            if active:
                _check_differentiable(parameter, description, span)
            if description != given:
                convert = float if description is float else as_floats
                request.guards.append(Guard(convert, (parameter,), converts=True))
            params.append(
                Parameter(description, active, shared=bool(options.borrowing and not active))
            )
        pipeline = Pipeline(world, request, flags=FLAGS[options.backend])
        primal = pipeline.specialise(function, params, span)
        if options.borrowing:
            _check_borrowed(primal, options.borrowing)
        derivative = pipeline.differentiate(primal)
        module = load_backend(options.backend)(
            [(pipeline, derivative)], f"`{name}`", literal_default
        )
    log = list(world.log.values())
    origins = module.origins + ([(0, span.file, span.line, span.column)] if span else [])
    return Compiled(module.text, derivative.name, log, module.linker.bindings, origins)
