"""Compiles a derivative that is called inside another function, into IR that can be read again."""

from __future__ import annotations

import inspect
from collections.abc import Hashable
from dataclasses import replace

from s2s.ir import types as ty
from s2s.ir.nodes import (
    Function,
    Op,
    Value,
    blocks,
    copy_block,
    free_variables,
    functions,
)
from s2s.ir.types import Site, Type
from s2s.passes.differentiate.entry import Request
from s2s.passes.save import save_values
from s2s.passes.specialise import Parameter
from s2s.passes.specialise.core import Specialiser
from s2s.passes.specialise.nested import Key, Settings
from s2s.pipeline import Pipeline
from s2s.rules.registry import primitive
from s2s.templates import checks


class _Inner(Pipeline):
    def check(self, function: Function) -> None:
        """Leave refusals where they stand, since the outer function may never reach them."""


def compile_inner(
    s: Specialiser, settings: Settings, function: Value, given: dict[Key, Value], names: list[str]
) -> Function:
    """The derivative, which takes the function and then the given arguments, in order.
    `names` are those of the function's parameters, as far as they are known.

    It is kept from one round to the next, so that its operations keep their identity.
    """
    types = {key: value.type for key, value in given.items()}
    varied = any(t.varied for t in (function.type, *types.values()))
    outlines = tuple(_outline(t, {}) for t in (function.type, *types.values()))
    key = s.key(), settings, tuple(given), outlines, varied
    if key not in s.notes.nested:
        inner = s.notes.nested[key] = _compile(s, settings, function.type, types, names)
        for part in functions(inner):
            _make_ordinary(part, varied)
    return s.notes.nested[key]


def _outline(t: Type, seen: dict[Site, int]) -> Hashable:
    """What the inner compilation learns from a type, in a form that no later round changes."""

    def of_site(site: Site) -> Hashable:
        if site in seen:
            return seen[site]
        seen[site] = len(seen)
        held = tuple(_outline(part, seen) for part in site.held())
        return site.kind, site.exact, tuple(site.fields), held

    bare = t._replace(items=None, element=None, sites=frozenset(), active=False, taint=None)
    parts = tuple(_outline(part, seen) for part in t.parts())
    return bare, t.items is None, parts, frozenset(map(of_site, sorted(t.sites, key=id)))


def _name(key: Key, names: list[str]) -> str:
    if isinstance(key, str):
        return key
    return names[key] if key < len(names) else f"argument_{key}"


def _signature(keys: list[Key], names: list[str]) -> inspect.Signature:
    spec = inspect.Parameter
    kinds = {int: spec.POSITIONAL_ONLY, str: spec.KEYWORD_ONLY}
    params = [spec(_name(key, names), kinds[type(key)]) for key in keys]
    return inspect.Signature([spec("inner_function", spec.POSITIONAL_ONLY), *params])


def _is_object(t: Type) -> bool:
    """Whether the value holds something that a derivative call does not copy before writing."""
    return any(site.kind in (ty.RECORD, ty.FOREIGN) for site in t.reachable())


def _compile(
    s: Specialiser, settings: Settings, function: Type, types: dict[Key, Type], names: list[str]
) -> Function:
    bare = not isinstance(settings.wrt, tuple)
    wrt = [settings.wrt] if bare else settings.wrt
    keys = [key for key in types if key != "tangents" or settings.kind != "jvp"]
    signature, chosen = _signature(keys, names), [_name(key, names) for key in wrt]
    request = Request(settings.kind, "inner", signature, chosen, bare, settings.has_aux)
    params = [Parameter(function, active=False, shared=True)]
    params += [Parameter(types[k], k in wrt, k not in wrt and _is_object(types[k])) for k in keys]
    pipeline = _Inner(s.world, request, s.optimise, observers=[], flags=("nested",))
    primal = pipeline.specialise(None, params, s.span)
    if not primal.body.yields[0].type.kinds:
        return primal  # it always raises
    derivative = pipeline.differentiate(primal)
    for part in functions(derivative):
        save_values(part)
    return derivative


def _make_ordinary(function: Function, varied: bool) -> None:
    """Replace what only an outermost derivative may hold. `varied`: it is differentiated again."""
    for param in function.body.params:
        param.name = None if function.signature else param.name
    for block in reversed(list(blocks(function.body))):
        block.ops = [op for op in block.ops if op.code != "section"]
        for k, op in enumerate(block.ops):
            if op.code == "pullback":
                block.ops[k] = _as_closure(op)
            elif varied and op.function is checks.refuse_if_used:
                # A derivative that is zero here need not be zero nearby.
                op.prim, op.args = primitive(checks.refuse), op.args[1:]


def _as_closure(pullback: Op) -> Op:
    (region,) = pullback.regions
    captured = free_variables(region)
    params = [replace(var) for var in captured]
    body = copy_block(region, dict(zip(captured, params)))
    body.params[:0] = params
    cotangent = inspect.Parameter("cotangent", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    code = Function("pullback", body, pullback.span, inspect.Signature([cotangent]), len(captured))
    return Op("closure", list(captured), pullback.results, span=pullback.span, attr=code)
