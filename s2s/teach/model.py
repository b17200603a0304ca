"""The user's function as the compiler sees it before optimisation, and its plain derivatives."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from s2s.driver.ahead.generate import Target, probe
from s2s.driver.for_call import literal_default, span_of
from s2s.emit.module import Module, write_module
from s2s.environment.describe import describe
from s2s.environment.observe import World, holder
from s2s.environment.signatures import is_starred, parameter_names, signature_of
from s2s.errors import CompileError, UsageError, refusal
from s2s.helpers.shadows import as_floats
from s2s.ir.nodes import UNBOUND, Const, Function, Op, blocks, defined, functions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DYNAMIC
from s2s.ir.types import Known
from s2s.passes.analysis.parameters.uses import Use, Uses
from s2s.passes.differentiate.request import Request
from s2s.passes.pipeline import Pipeline
from s2s.passes.specialise import Inlined, Options, Parameter
from s2s.teach.renaming import rename, result_name
from s2s.teach.trees import leaves


@dataclass
class Model:
    """A function, specialised for one point."""

    request: Request
    primal: Function
    world: World
    point: dict[str, Any]  # every argument, by parameter
    calls: list[Inlined]  # of the user's functions, inner ones first
    result_name: str

    def derivative(
        self, kind: str, style: str = "push", edit: Callable[[Function], None] | None = None
    ) -> Module:
        """`edit` may change the derivative before its rules are expanded."""
        request = replace(self.request, kind=kind, style=style)
        pipeline = Pipeline(self.world, request, optimise=False)
        if edit:
            pipeline.observers.append(
                lambda stage, f: edit(f) if stage == "differentiate" else None
            )
        return module_for(pipeline.finish(pipeline.differentiate(self.primal)), self.world)

    def call(self, function: Callable[..., Any], point: dict[str, Any]) -> Any:
        bound = inspect.BoundArguments(self.request.signature, point)
        return function(*bound.args, **bound.kwargs)

    @cached_property
    def is_repeatable(self) -> bool:
        """Whether running the function again surely prints, draws and changes nothing."""
        return not any(_acts(op) for f in functions(self.primal) for op in walk(f.body))


def _acts(op: Op) -> bool:
    if op.prim is None:
        return op.code is Opcode.HOLDER
    only_checks = (getattr(op.function, "__module__", None) or "").startswith("s2s.")
    outside = op.prim.writes and any(site.shared for site in op.args[0].type.reachable())
    unknown = op.prim.unseen or op.prim.derivative == DYNAMIC
    return bool(unknown or outside or op.prim.effect and not only_checks)


@dataclass
class _Noting(Pipeline):
    """A pipeline that notes each call that it inlines."""

    inlined: list[Inlined] = field(default_factory=list)

    @property
    def options(self) -> Options:
        return super().options._replace(on_inline=self.inlined.append)


def module_for(function: Function, world: World) -> Module:
    return write_module([function], world, f"`{function.name}`", literal_default, True)


def load(module: Module) -> dict[str, Any]:
    """Run generated code, and give its variables."""
    variables: dict[str, Any] = {}
    exec(compile(module.text, "<s2s>", "exec"), variables)
    for name, (index, how, key) in module.linker.bindings.items():
        variables[name] = holder(module.linker.world.objects[index], how, key)
    variables["NotDifferentiable"] = CompileError
    return variables


def at_point(target: Target, world: World) -> Model:
    """Specialise a function for the arguments in `target.example`."""
    assert target.example is not None
    signature, span = signature_of(target.function), span_of(target.function)
    world.fingerprint_of(Known(target.function))
    try:
        bound = signature.bind(*target.example[0], **target.static | target.example[1])
    except TypeError as error:
        raise UsageError(f"the arguments do not fit `{target.name}`: {error}") from None
    bound.apply_defaults()
    point, request = bound.arguments, Request("vjp", target.name, signature, ())
    if target.wrt is None:
        request.wrt = _real_parameters(target, request, point, world)
    else:
        request.wrt = parameter_names(signature, target.wrt, target.name)
    if not request.wrt or not all(leaves(point[name]) for name in request.wrt):
        advice = "Give it numbers, arrays or containers of them, and name those with wrt."
        raise refusal(span, f"`{target.name}` has no real argument to differentiate by", advice)
    request.bare = len(request.wrt) == 1
    point.update((name, as_floats(point[name])) for name in request.wrt)
    params = [Parameter(describe(value), name in request.wrt) for name, value in point.items()]
    pipeline = _Noting(world, request, optimise=False)
    primal = pipeline.specialise(target.function, params, span)
    _distinguish_spans(primal)
    calls, name = _calls(primal, pipeline.inlined), result_name(primal)
    rename(primal, name, calls)
    return Model(request, primal, world, point, calls, name)


def _calls(primal: Function, inlined: list[Inlined]) -> list[Inlined]:
    """The calls that a derivative passes through, with what is left of their operations."""
    every = [block for function in functions(primal) for block in blocks(function.body)]
    ops = {op for block in every for op in block.ops if op.span}
    variables = {var for block in every for var in defined(block)}
    kept = [
        Inlined(op.callee, op.args, op.span, [op])
        for block in every
        for op in block.ops
        if op.code is Opcode.INVOKE
    ]
    found = []
    for call in (*kept, *inlined):
        left = [op for op in call.ops if op in ops]
        varied = any(result.type.varied for op in left for result in op.results)
        written = call.function.name.isidentifier() or call.function.name == "<lambda>"
        if varied and written and call.span != primal.span:
            args = [a if isinstance(a, Const) or a in variables else UNBOUND for a in call.args]
            found.append(call._replace(args=args, ops=left))
    return found


def _real_parameters(
    target: Target, request: Request, point: dict[str, Any], world: World
) -> list[str]:
    """The required parameters that hold reals. An integer is one, unless it is used as a count."""
    probed = probe(target, request, [describe(value) for value in point.values()], world)
    uses = dict(zip(point, Uses(probed).kinds()))
    facts = {
        name: fact
        for name, fact in target.annotated().items()
        if name in point and not is_starred(request.signature.parameters[name])
    }
    found = []
    for name, fact in facts.items():
        kinds = {np.asarray(leaf).dtype.kind for _, leaf in leaves(point.get(name))}
        real = kinds & set("fc") or kinds & set("iu") and uses[name] is not Use.OTHER
        required = (
            name in point and request.signature.parameters[name].default is inspect.Parameter.empty
        )
        if real and required and name not in target.static and (not fact or fact.is_differentiable):
            found.append(name)
    return found


def _distinguish_spans(primal: Function) -> None:
    """Give each operation a span object of its own.

    Passes hand spans on as they are, so a generated line then tells which operation it came from,
    even where several share a position.
    """
    for function in functions(primal):
        for op in walk(function.body):
            op.span = op.span and op.span._replace()
