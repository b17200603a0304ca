"""Compiles functions ahead of any call, for `s2s gen` and for the decorator."""

from __future__ import annotations

import ast
import inspect
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from s2s.backends import KERNEL_BACKENDS, load_backend
from s2s.calling.options import Options
from s2s.driver.ahead.assumptions import assume, merged
from s2s.driver.ahead.facts import ANY_SIZE, Fact, from_annotation, from_example
from s2s.driver.ahead.sizes import Axes, name_axes
from s2s.driver.for_call import span_of
from s2s.emit.linker import Linker
from s2s.emit.module import Module
from s2s.environment import signatures
from s2s.environment.descriptions import UNKNOWN_VALUE
from s2s.environment.observe import World
from s2s.environment.signatures import Wrt, is_starred, signature_of
from s2s.errors import CompileError, UsageError, refusal
from s2s.frontend.limits import deep_recursion
from s2s.frontend.source import locate
from s2s.ir.nodes import Function, functions, walk
from s2s.ir.types import Known, is_literal, type_of_constant
from s2s.passes.analysis.parameters.uses import Use, Uses
from s2s.passes.differentiate.decisions import hidden_dependence
from s2s.passes.differentiate.request import Request, caller
from s2s.passes.entry import gradient_from
from s2s.passes.optimise.mark_calls import Calls
from s2s.passes.pipeline import Pipeline, refusals, specialise
from s2s.passes.specialise import Options as SpecialiserOptions
from s2s.passes.specialise import Parameter

DEFAULT_KINDS = ("value_and_grad", "grad")
SMALL = 1000  # entries of an array, up to which threads and a workspace gain little


@dataclass
class Target:
    """A function to differentiate, and what the user has said about it."""

    function: Any
    wrt: Wrt | None = None  # None leaves the choice to usage; a single name gives a bare gradient
    static: dict[str, Any] = field(default_factory=dict)
    example: tuple[tuple[Any, ...], dict[str, Any]] | None = None
    has_aux: bool = False
    mode: str = "auto"
    sparse: bool = False
    checkpoint: bool = False

    @property
    def name(self) -> str:
        return signatures.name_of(self.function)

    @property
    def declared(self) -> Any:
        """The function whose signature the derivative takes."""
        own = signatures.declared_signature(self.function, follow_wrapped=False)
        passes_on = own != signature_of(self.function)
        return inspect.unwrap(self.function) if passes_on else self.function

    def annotated(self) -> dict[str, Fact | None]:
        """What the annotation of each parameter says."""
        _, node = locate(self.declared)
        args = [part for part in ast.iter_child_nodes(node.args) if isinstance(part, ast.arg)]
        return {arg.arg: from_annotation(arg.annotation) for arg in args}


def _stated(target: Target, signature: inspect.Signature) -> dict[str, Fact | None]:
    """What the user has said of each parameter: by `--static`, an example, or an annotation."""
    annotated, example = target.annotated(), _example(target, signature)
    stated: dict[str, Fact | None] = {}
    for name, param in signature.parameters.items():
        shown = from_example(example[name]) if name in example else None
        if is_starred(param):
            stated[name] = Fact(Use.OTHER)
        elif name in target.static:
            stated[name] = Fact(Use.STATIC, value=target.static[name])
        else:
            stated[name] = _combined(shown, annotated.get(name))
    return stated


def _combined(shown: Fact | None, annotated: Fact | None) -> Fact | None:
    """An example wins over an annotation, but takes from it the names of its axes."""
    if shown and annotated and shown.shape and len(shown.shape) == len(annotated.shape or ()):
        return shown._replace(shape=annotated.shape)
    return shown or annotated


def _example(target: Target, signature: inspect.Signature) -> dict[str, Any]:
    """The example's arguments, by parameter. It need not repeat those that are static."""
    if not target.example:
        return {}
    args, kwargs = target.example
    try:
        given = signature.bind_partial(*args, **kwargs).arguments
    except TypeError as error:
        raise UsageError(f"the arguments do not fit `{target.name}`: {error}") from None
    for name, param in signature.parameters.items():
        optional = param.default is not param.empty or is_starred(param)
        if not (optional or name in given or name in target.static):
            raise UsageError(f"the arguments do not fit `{target.name}`: `{name}` is missing")
    return given


def _is_small(target: Target, signature: inspect.Signature) -> bool:
    sizes = [x.size for x in _example(target, signature).values() if isinstance(x, np.ndarray)]
    return bool(sizes) and max(sizes) <= SMALL


def probe(target: Target, request: Request, descriptions: list[Any], world: World) -> Function:
    """Specialise the function with nothing differentiated, to see how it uses its parameters."""
    untyped = caller(target.function, request, span_of(target.function))
    params = [Parameter(description, False) for description in descriptions]
    return specialise(untyped, None, params, world, SpecialiserOptions(probing=True))


def _inferred(use: Use, default: Any) -> Fact:
    if default is inspect.Parameter.empty or type(default) in (int, float):
        return Fact(use)
    return Fact(Use.TUPLE if type(default) is tuple else Use.OTHER)


def _facts(target: Target, request: Request, world: World) -> dict[str, Fact]:
    """What is known of each parameter: what the user has said, or else how it is used."""
    stated, annotated = _stated(target, request.signature), target.annotated()
    descriptions = [
        type_of_constant(fact.value) if fact and fact.kind is Use.STATIC else UNKNOWN_VALUE
        for fact in stated.values()
    ]
    uses = Uses(probe(target, request, descriptions, world))
    facts, in_double = {}, _in_double(stated.values())
    found = zip(uses.params, uses.kinds(), uses.forced_ranks())
    for (name, fact), (param, use, rank) in zip(stated.items(), found):
        if fact is None:
            fact = _inferred(use, request.signature.parameters[name].default)
        elif fact.kind is Use.INTEGER and not annotated.get(name) and use is not Use.OTHER:
            fact = Fact(Use.SCALAR)  # an example such as 3 is only a short way to write 3.0
        elif fact.kind is Use.REAL and fact.shape:
            fact = fact._replace(indexes=use is Use.OTHER)
        elif fact.kind is Use.SCALAR:
            fact = fact._replace(as_float=in_double)
        if fact.kind in (Use.REAL, Use.ARRAY) and fact.shape is None and rank:
            fact = fact._replace(shape=(ANY_SIZE,) * rank)
        facts[name] = fact._replace(aliased=param in uses.aliased)
    return facts


def _in_double(stated: Iterable[Fact | None]) -> bool:
    """Whether the arrays are float64, so that it makes no difference which type a scalar has."""
    arrays = [fact for fact in stated if fact and fact.kind in (Use.REAL, Use.ARRAY)]
    return {fact.dtype for fact in arrays if fact.is_differentiable} == {np.float64}


def _with_sizes(
    target: Target, request: Request, facts: dict[str, Fact], world: World
) -> dict[str, Fact]:
    """The facts, with names for the axes of those arrays of the example that have none."""
    example = {
        name: value.shape
        for name, value in _example(target, request.signature).items()
        if isinstance(value, np.ndarray) and set(facts[name].shape or ()) == {ANY_SIZE}
    }

    def shaped(shapes: dict[str, Axes]) -> dict[str, Fact]:
        return facts | {name: facts[name]._replace(shape=shapes[name]) for name in shapes}

    def typed(shapes: dict[str, Axes]) -> Function:
        found = [assume(name, fact, name in request.wrt) for name, fact in shaped(shapes).items()]
        return probe(target, request, [description for description, _ in found], world)

    named = {
        axis: n
        for name, value in _example(target, request.signature).items()
        for axis, n in zip(facts[name].shape or (), getattr(value, "shape", ()))
        if isinstance(axis, str) and axis != ANY_SIZE
    }
    return shaped(name_axes(example, named, typed)) if example else facts


def _choose_wrt(target: Target, request: Request, facts: dict[str, Fact]) -> None:
    params = request.signature.parameters
    if target.wrt is None:
        required = [name for name, param in params.items() if param.default is param.empty]
        request.wrt = [name for name in required if facts[name].is_differentiable]
        request.bare = len(request.wrt) == 1
    else:
        request.wrt = signatures.parameter_names(request.signature, target.wrt, target.name)
        request.bare = signatures.is_single(target.wrt)
    if not request.wrt:
        raise refusal(
            span_of(target.function),
            f"`{target.name}` has no parameter that is used as a real number",
            "Name the parameters to differentiate with respect to, with wrt.",
        )
    for name in request.wrt:
        if facts[name].kind is Use.STATIC or is_starred(params[name]):
            raise UsageError(f"`{name}` cannot be differentiated: it is static or starred")


def real_parameters(function: FunctionType, world: World) -> list[str]:
    """The parameters that are differentiated when `wrt` is not given."""
    target = Target(function, None)
    request = Request("grad", target.name, signature_of(function), wrt=())
    with deep_recursion():
        _choose_wrt(target, request, _facts(target, request, world))
    return list(request.wrt)


def prepare(
    target: Target,
    kind: str,
    world: World,
    optimise: bool,
    for_kernels: bool = False,
    keeps_calls: bool = False,
) -> tuple[Pipeline, Function]:
    """Choose the parameters and the assumptions, and specialise the function.

    `keeps_calls` lets the user's functions stay functions, in a gradient for the NumPy back end.
    """
    signature, span = signature_of(target.function), span_of(target.function)
    world.fingerprint_of(Known(target.function))
    request = Request(
        kind,
        target.name,
        signature,
        wrt=(),
        has_aux=target.has_aux,
        mode=target.mode,
        sparse=target.sparse,
        checkpoint=target.checkpoint,
        model=target.function,
        small=_is_small(target, signature),
        for_reading=optimise and not for_kernels,
    )
    facts = _facts(target, request, world)
    _choose_wrt(target, request, facts)
    params, guards = [], []
    for name, fact in _with_sizes(target, request, facts, world).items():
        description, checks = assume(name, fact, name in request.wrt)
        params.append(Parameter(description, name in request.wrt))
        guards += checks
    request.guards = merged(guards)
    pipeline = Pipeline(world, request, optimise, for_kernels=for_kernels)
    plain_gradient = kind in DEFAULT_KINDS and not (for_kernels or target.checkpoint)
    pipeline.calls = Calls() if keeps_calls and plain_gradient else None
    return pipeline, pipeline.specialise(target.function, params, span)


@dataclass
class Generated:
    module: Module
    requests: list[Request]
    conditional: list[str]  # the refusals that are raised only if a certain branch is taken
    tests_for_views: bool  # it must test whether `x[i]` is a view, as the rank of `x` is unknown
    doubts: list[str]  # warnings of a derivative that misses what comparisons decide


def generate(
    targets: Sequence[Target],
    world: World,
    kinds: Sequence[str] = DEFAULT_KINDS,
    backend: str = "numpy",
    optimise: bool = True,
    style: str = "push",
) -> Generated:
    """One module with these kinds of derivative for each target."""
    write = load_backend(backend)
    derivatives, models, doubts = [], dict[str, Any](), dict[str, None]()
    shared = "grad" in kinds and "value_and_grad" in kinds  # then the one calls the other
    kinds = [kind for kind in kinds if kind != "grad" or not shared]
    with deep_recursion():
        for target, kind in itertools.product(targets, kinds):
            for_kernels, keeps_calls = backend in KERNEL_BACKENDS, style == "push"
            pipeline, primal = prepare(target, kind, world, optimise, for_kernels, keeps_calls)
            pipeline.request.style = style
            doubts |= {text: None for *_, text in hidden_dependence(primal, pipeline.request)}
            derivative = pipeline.differentiate(primal)
            derivatives.append((pipeline, derivative))
            if shared and kind == "value_and_grad":
                derivative.wrappers.append(gradient_from(derivative, pipeline.request))
            models |= {f.name: target.declared for f in (derivative, *derivative.wrappers)}
        bodies = [f.body for _, derivative in derivatives for f in functions(derivative)]
        conditional = dict.fromkeys(message for body in bodies for message in refusals(body))
        tests = any(op.function is np.may_share_memory for body in bodies for op in walk(body))
        origin = ", ".join(f"`{target.name}`" for target in targets)
        module = write(derivatives, origin, partial(_default_text, models))
    requests = [pipeline.request for pipeline, _ in derivatives]
    return Generated(module, requests, list(conditional), tests, list(doubts))


def _default_text(
    models: dict[str, Any], linker: Linker, derivative: Function, param: inspect.Parameter
) -> str:
    """A literal, or else an expression that finds the default which the model itself has."""
    if is_literal(param.default):
        return linker.literal(param.default)
    link = signatures.default_link(models[derivative.name], param)
    fixed, value = linker.world.read(link)
    return linker.refer(value) if fixed else linker.link(link)


def generic_source(function: Any, options: Options) -> str:
    """The text of one derivative, for any real arguments."""
    plain = isinstance(function, FunctionType)
    if not (plain and set(options.wrt) <= signature_of(function).parameters.keys()):
        raise CompileError("call this derivative first: its source depends on the arguments")
    target = Target(
        function,
        options.wrt[0] if options.bare else options.wrt,
        has_aux=options.has_aux,
        mode=options.mode,
        sparse=options.sparse,
        checkpoint=options.checkpoint,
    )
    return generate([target], World(), [options.kind], options.backend).module.text
