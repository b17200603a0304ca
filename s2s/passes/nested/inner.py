"""Compiles a derivative that is called inside another function, into IR that can be read again."""

from __future__ import annotations

import inspect
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Protocol

from s2s.environment.observe import World
from s2s.errors import Span
from s2s.helpers.adjoints import writable
from s2s.ir import nodes
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Builder, Const, Function, Op, Value
from s2s.ir.opcodes import Opcode
from s2s.ir.types import Site, Type
from s2s.passes.differentiate.request import Request
from s2s.passes.memory.save import save_values
from s2s.passes.nested.kinks import smooth_kinks
from s2s.passes.specialise import Parameter
from s2s.passes.specialise.engine import Specialiser
from s2s.prelude.derivatives import BATCHED, Settings
from s2s.rules.registry import primitive

Key = int | str  # the position of an argument in a call, or its keyword


class Stages(Protocol):
    """The part of a `Pipeline` that an inner derivative goes through."""

    def specialise(
        self, callee: Any, params: list[Parameter], span: Span | None, stale: int
    ) -> Function: ...

    def typed(self, untyped: Function, params: list[Parameter]) -> Function: ...

    def differentiate(self, primal: Function) -> Function: ...


class Start(Protocol):
    def __call__(
        self, world: World, request: Request, optimise: bool, *, for_kernels: bool = False
    ) -> Stages: ...


def compile_inner(
    start: Start,
    s: Specialiser,
    settings: Settings,
    function: Value,
    given: dict[Key, Value],
    labels: dict[Key, str],
) -> Function:
    """The derivative, which takes the function and then the given arguments, in order.

    It is kept from one round to the next, so that its operations keep their identity.
    """
    types = {key: value.type for key, value in given.items()}
    fingerprints = tuple(fingerprint(t, {}) for t in (function.type, *types.values()))
    second = any(t.varied for t in (function.type, *types.values()))
    key = s.key(), settings, tuple(given), fingerprints, second, _is_stale(s)
    if key not in s.facts.nested:
        inner = _differentiate(
            *specialise_inner(start, s, settings, function.type, types, labels, second)
        )
        s.facts.nested[key] = inner
        for part in nodes.functions(inner):
            _make_ordinary(part)
    return s.facts.nested[key]


def _is_stale(s: Specialiser) -> int:
    """Whether the outer function may change the program's containers, as a global dict."""
    sites = s.heap.sites.values()
    if s.heap.rewritten or s.facts.outside_changed and not s.facts.following:
        return 2
    return int(any(x.shared and x.written and x.kind != ty.ARRAY for x in sites))


def fingerprint(t: Type, seen: dict[Site, int], outside: bool = False) -> Hashable:
    """What the inner compilation learns from a type, in a form that no later round changes.

    `outside` says that an object from outside holds the value. The inner derivative stores its own
    arrays and lists there, so those count by what they are like, and not by where they were made.
    """

    def of_site(site: Site) -> Hashable:
        if site in seen:
            return seen[site]
        if outside and not site.family:
            return _likeness(site, 3)
        seen[site] = len(seen)
        held = tuple(fingerprint(part, seen, bool(site.family)) for part in site.held())
        fixed = site.exact, site.length, (site.exact or site.length) and site.written
        return site.kind, fixed, tuple(site.fields), held

    bare = t._replace(items=None, element=None, sites=frozenset(), active=False, refusal=None)
    parts = tuple(fingerprint(part, seen, outside) for part in t.parts())
    return (
        bare._replace(options=()),
        t.items is None,
        parts,
        frozenset(map(of_site, sorted(t.sites, key=id))),
    )


def _likeness(site: Site, depth: int) -> Hashable:
    def of(t: Type) -> Hashable:
        inside = frozenset(x.family or _likeness(x, depth - 1) for x in t.sites if depth)
        return t.kinds, t.numbers, t.dtype, t.shape, t.known, t.cls, inside, *map(of, t.parts())

    return site.kind, tuple(site.fields), *map(of, site.held())


def _signature(labels: dict[Key, str]) -> inspect.Signature:
    spec = inspect.Parameter
    positional = [spec(v, spec.POSITIONAL_ONLY) for k, v in labels.items() if isinstance(k, int)]
    keywords = [spec(v, spec.KEYWORD_ONLY) for k, v in labels.items() if isinstance(k, str)]
    return inspect.Signature([spec("inner_function", spec.POSITIONAL_ONLY), *positional, *keywords])


def _is_object(t: Type) -> bool:
    """Whether the value holds something that a derivative call does not copy before writing."""
    return any(site.kind == ty.RECORD for site in t.reachable())


def specialise_inner(
    start: Start,
    s: Specialiser,
    settings: Settings,
    function: Type,
    types: dict[Key, Type],
    labels: dict[Key, str],
    second: bool = False,
) -> tuple[Stages, Function]:
    """The inner function, with only its own `wrt` active, and the pipeline to take it further.

    `second` says that an outer derivative passes through the inner one.
    """
    bare = not isinstance(settings.wrt, tuple)
    wrt = [settings.wrt] if bare else settings.wrt
    keys = [key for key in types if key != "tangents" or settings.kind not in ("jvp", *BATCHED)]
    signature, chosen = _signature({k: labels[k] for k in keys}), [labels[k] for k in wrt]
    request = Request(settings.kind, "inner", signature, chosen, bare, settings.has_aux)
    params = [Parameter(function, active=False, shared=True)]
    params += [Parameter(types[k], k in wrt, k not in wrt and _is_object(types[k])) for k in keys]
    pipeline = start(s.world, request, s.options.optimise, for_kernels=s.options.for_kernels)
    primal = pipeline.specialise(None, params, s.at.span, _is_stale(s))
    s.facts.outside_changed |= primal.changes_outside
    if second and smooth_kinks(primal):
        primal = pipeline.typed(primal, params)
    request.twice = second
    return pipeline, primal


def _differentiate(pipeline: Stages, primal: Function) -> Function:
    if not primal.body.yields[0].type.kinds:
        return primal  # it always raises
    derivative = pipeline.differentiate(primal)
    for part in nodes.functions(derivative):
        _detach_carried_adjoints(part)
        save_values(part)
    return derivative


def _detach_carried_adjoints(function: Function) -> None:
    """Start each reverse loop from arrays that nothing writes to.

    Otherwise an adjoint gets a shadow at the next order, and adding to one element copies it all.
    """
    for block in list(nodes.blocks(function.body)):
        for loop in [op for op in block.ops if op.is_loop and op.regions[0].forward]:
            for k, start in enumerate(loop.args[1:], 1):
                if start.type.only(ty.NUMERIC) and start.type.written:
                    loop.args[k] = copy = replace(loop.regions[0].params[k], type=start.type)
                    made = Op(
                        Opcode.APPLY, [start], [copy], span=loop.span, prim=primitive(writable)
                    )
                    block.ops.insert(block.ops.index(loop), made)


def _make_ordinary(function: Function) -> None:
    """Replace what only an outermost derivative may hold."""
    recursive = function.signature is None
    for block in reversed(list(nodes.blocks(function.body))):
        ops = []
        for op in block.ops:
            if op.code is Opcode.PULLBACK:
                ops += _as_closure(op, recursive)
            elif op.code is not Opcode.SECTION:
                ops.append(op)
        block.ops = ops
        if recursive and block is not function.body:
            # The pullback takes these out of the function, so they need a value on every path.
            block.yields = [Const(None) if value is UNBOUND else value for value in block.yields]


def _as_closure(pullback: Op, recursive: bool) -> list[Op]:
    (region,) = pullback.regions
    captured = nodes.free_variables(region)
    params = [replace(var) for var in captured]
    body = nodes.copy_block(region, dict(zip(captured, params)))
    body.params[:0] = params
    cotangent = inspect.Parameter("cotangent", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    function = Function(
        "pullback", body, pullback.span, inspect.Signature([cotangent]), len(params)
    )
    code = Builder(span=pullback.span)
    closure = code.add(Opcode.CLOSURE, captured, payload=function)
    if recursive:
        code.call(_in_a_list, closure)
    code.block.ops[-1].results = pullback.results
    return code.block.ops


def _in_a_list(pullback: Any) -> Any:
    """A recursive function's pullback holds those of its calls, so its type would have no end.

    A list's type may refer to itself.
    """
    held = [pullback]
    return lambda cotangent: held[0](cotangent)
