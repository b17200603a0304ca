"""Compiles functions ahead of any call, for `s2s gen` and for the decorator."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from s2s.backends import FLAGS, load_backend
from s2s.compiler import span_of
from s2s.emit.linker import Linker
from s2s.emit.module import Module
from s2s.errors import CompileError, UsageError, refusal
from s2s.frontend.limits import deep_recursion
from s2s.frontend.source import locate
from s2s.generic.assumptions import Fact, assume, from_annotation, from_example, merged
from s2s.generic.ranks import forced_ranks
from s2s.generic.usage import Use, classify
from s2s.ir.nodes import Function, functions
from s2s.ir.types import Known, is_literal
from s2s.options import Options
from s2s.passes.differentiate.entry import Request, caller
from s2s.passes.specialise import Parameter, specialise
from s2s.pipeline import Pipeline, refusals
from s2s.world.describe import UNKNOWN_VALUE
from s2s.world.observe import Link, World
from s2s.world.signatures import Wrt, parameter_names, signature_of

DEFAULT_KINDS = ("value_and_grad", "grad")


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
        return self.function.__name__ if self.function.__name__.isidentifier() else "f"

    @property
    def declared(self) -> Any:
        """The function whose signature the derivative takes."""
        own = inspect.signature(self.function, follow_wrapped=False)
        return (
            self.function if own == signature_of(self.function) else inspect.unwrap(self.function)
        )


def _facts(target: Target, request: Request, world: World) -> dict[str, Fact]:
    """What is known of each parameter: from options, else annotations, else how it is used."""
    params, node = request.signature.parameters, locate(target.declared)[1]
    annotations = {
        arg.arg: arg.annotation for arg in ast.walk(node.args) if isinstance(arg, ast.arg)
    }
    stated = {name: from_annotation(annotations.get(name)) for name in params}
    if target.example:
        try:
            given = request.signature.bind(*target.example[0], **target.example[1]).arguments
        except TypeError as error:
            raise UsageError(f"--example does not fit `{target.name}`: {error}") from None
        stated |= {name: from_example(value) or stated[name] for name, value in given.items()}
    stated |= {k: Fact("static", value=value) for k, value in target.static.items() if k in params}
    for name, param in params.items():
        if param.kind in (param.VAR_POSITIONAL, param.VAR_KEYWORD):
            stated[name] = Fact(Use.OTHER)
    unknown = [
        Parameter(assume(k, f, False)[0] if f and f.kind == "static" else UNKNOWN_VALUE, False)
        for k, f in stated.items()
    ]
    untyped = caller(target.function, request, span_of(target.function))
    probe = specialise(untyped, None, unknown, world, flags=["probing"])
    found = {}
    for (name, fact), use, rank in zip(stated.items(), classify(probe), forced_ranks(probe)):
        default, annotated = params[name].default, from_annotation(annotations.get(name))
        if fact is None:
            fact = Fact(
                use if default is params[name].empty or type(default) in (int, float) else Use.OTHER
            )
        elif fact.kind is int and annotated is None and use is not Use.OTHER:
            fact = Fact(Use.SCALAR)  # an example such as 3 is only a short way to write 3.0
        found[name] = fact._replace(rank=fact.rank or rank or None)
    return found


def prepare(
    target: Target, kind: str, world: World, optimise: bool, flags: Sequence[str] = ()
) -> tuple[Pipeline, Function]:
    """Choose the parameters and the assumptions, and specialise the function."""
    signature, span = signature_of(target.function), span_of(target.function)
    world.fingerprint_of(Known(target.function))
    request = Request(kind, target.name, signature, (), has_aux=target.has_aux)
    request.mode, request.sparse, request.model = target.mode, target.sparse, target.function
    request.checkpoint = target.checkpoint
    facts = _facts(target, request, world)
    if target.wrt is None:
        required = [name for name, p in signature.parameters.items() if p.default is p.empty]
        request.wrt = [name for name in required if facts[name].is_differentiable]
        request.bare = len(request.wrt) == 1
    else:
        request.wrt = parameter_names(signature, target.wrt, target.name)
        request.bare = not isinstance(target.wrt, tuple | list)
    if not request.wrt:
        advice = "Name the parameters to differentiate with respect to, with wrt."
        raise refusal(
            span, f"`{target.name}` has no parameter that is used as a real number", advice
        )
    params, guards = [], []
    for name, fact in facts.items():
        variadic = signature.parameters[name].kind in (
            inspect.Parameter.VAR_POSITIONAL,
            inspect.Parameter.VAR_KEYWORD,
        )
        if name in request.wrt and (fact.kind == "static" or variadic):
            raise UsageError(f"`{name}` cannot be differentiated: it is static or starred")
        description, checks = assume(name, fact, name in request.wrt)
        params.append(Parameter(description, name in request.wrt))
        guards += checks
    request.guards = merged(guards)
    pipeline = Pipeline(world, request, optimise, flags=flags)
    return pipeline, pipeline.specialise(target.function, params, span)


@dataclass
class Generated:
    module: Module
    requests: list[Request]
    conditional: list[str]  # refusals that some path would raise


def generate(
    targets: Sequence[Target],
    world: World,
    kinds: Sequence[str] = DEFAULT_KINDS,
    backend: str = "numpy",
    optimise: bool = True,
    style: str = "push",
) -> Generated:
    """One module with these kinds of derivative for each target."""
    write, derivatives, owners = load_backend(backend), [], {}
    with deep_recursion():
        for target in targets:
            for kind in kinds:
                pipeline, primal = prepare(target, kind, world, optimise, FLAGS[backend])
                pipeline.request.style = style
                derivatives.append((pipeline, pipeline.differentiate(primal)))
                owners[derivatives[-1][1].name] = target.declared
        found = [m for _, entry in derivatives for f in functions(entry) for m in refusals(f.body)]

        def default(linker: Linker, function: Function, param: inspect.Parameter) -> str:
            if is_literal(param.default):
                return linker.literal(param.default)
            owner = owners[function.name]
            positional = list(inspect.signature(owner).parameters.values())
            with_defaults = [p.name for p in positional if p.default is not p.empty]
            keyword = param.kind is param.KEYWORD_ONLY
            link = (
                Link(owner, "keyword", param.name)
                if keyword
                else Link(owner, "default", with_defaults.index(param.name))
            )
            fixed, value = world.read(link)
            return linker.refer(value) if fixed else linker.link(link)

        module = write(derivatives, ", ".join(f"`{target.name}`" for target in targets), default)
    return Generated(
        module, [pipeline.request for pipeline, _ in derivatives], list(dict.fromkeys(found))
    )


def generic_source(function: Any, options: Options) -> str:
    """The text of one derivative, for any real arguments."""
    if not isinstance(function, FunctionType):
        raise CompileError("call this derivative first: its source depends on the arguments")
    target = Target(
        function, options.wrt[0] if options.bare else options.wrt, has_aux=options.has_aux
    )
    target.mode, target.sparse = options.mode, options.sparse
    target.checkpoint = options.checkpoint
    return generate([target], World(), [options.kind], options.backend).module.text
