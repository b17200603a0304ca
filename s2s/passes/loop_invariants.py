"""Moves what every trip of a loop computes alike to before the loop.

    for i in range(n):            t = mul a, b
      t = mul a, b          ->    for i in range(n):
      s = add s, t                  s = add s, t

An operation that can raise is moved only if it is costly, and then runs only if the loop does.
"""

from __future__ import annotations

import operator
from dataclasses import replace

from s2s.ir import types as ty
from s2s.ir.nodes import (
    UNBOUND,
    Block,
    Const,
    Function,
    Op,
    Value,
    Var,
    blocks,
    constant,
    defined,
    defined_flat,
    definitions,
    substitute,
    walk,
)
from s2s.ir.primitive import has_effect, reads, writes
from s2s.passes.common_subexpressions import is_shareable
from s2s.passes.unassigned import maybe_unassigned
from s2s.rules.registry import primitive


def _cannot_raise(op: Op) -> bool:
    if op.prim is None:
        return True
    types = [arg.type for arg in op.args]
    if op.function is len:
        return types[0].only(ty.ARRAY) and bool(types[0].rank)
    arrays = sum(bool(t.kinds & ty.ARRAY) for t in types)
    return op.prim.total and all(t.only(ty.NUMERIC) for t in types) and arrays <= 1


def _is_costly(op: Op) -> bool:
    on_arrays = any(arg.type.kinds & ty.ARRAY for arg in op.args)
    cheap = op.prim is None or op.prim.view or op.prim.like
    return not cheap and (on_arrays or op.function.__class__ is not type and _is_call(op))


def _is_call(op: Op) -> bool:
    return getattr(op.function, "__module__", "numpy") in ("math", "numpy")


def _runs(loop: Op, defs: dict[Value, Op]) -> list[Value] | None:
    """(start, stop) of a loop over a rising range: it runs if the one is less than the other."""
    made = defs.get(loop.args[0])
    if made and made.function is reversed:
        made = defs.get(made.args[0])
    if not made or made.function is not range or len(made.args) > 2:
        return None
    return [Const(0), *made.args][-2:]


def _hoist(
    loop: Op, defs: dict[Value, Op], unassigned: set[Value], moved: dict[Value, Value]
) -> list[Op]:
    (body,) = loop.regions
    inside = {*defined(body), *(defined_flat(body.twin) if body.twin else ())}
    changed = {site for op in walk(body) for site in writes(op)}
    bounds = _runs(loop, defs)
    known = [constant(bound) for bound in bounds or ()]
    certain = bool(known and all(type(n) is int for n in known) and known[0] < known[1])
    free: list[Op] = []
    guarded: list[Op] = []
    risky: set[Value] = set()
    for op in body.ops:
        if any(has_effect(inner) or inner.code == "require" for inner in walk(Block(ops=[op]))):
            bounds = None  # what follows may not be reached, and must not fail before this runs
        invariant = (
            is_shareable(op) and not inside.intersection(op.args) and not reads(op) & changed
        )
        literal = op.code != "extern" and all(isinstance(arg, Const) for arg in op.args)
        if not invariant or literal and op.results[0].type.is_scalar:
            continue
        ready = risky.isdisjoint(op.args) and unassigned.isdisjoint(op.args)
        if _cannot_raise(op) and ready or bounds and certain:
            free.append(op)
        elif bounds and _is_costly(op):
            guarded.append(op)
            risky.update(op.results)
        else:
            continue
        inside.difference_update(op.results)
    hoisted = {*free, *guarded}
    body.ops = [op for op in body.ops if op not in hoisted]
    if not guarded:
        return free
    start, stop = _runs(loop, defs) or [UNBOUND, UNBOUND]
    test = Op(
        "apply", [stop, start], [Var(type=ty.BOOLEAN)], span=loop.span, prim=primitive(operator.gt)
    )
    inner = [result for op in guarded for result in op.results]
    outer = [replace(var) for var in inner]
    regions = [Block(ops=guarded, yields=list(inner)), Block(yields=[UNBOUND] * len(inner))]
    moved.update(zip(inner, outer))
    return [*free, test, Op("if", [test.result], outer, regions, loop.span, attr="hoisted")]


def hoist_loop_invariants(function: Function) -> None:
    defs, unassigned = definitions(function.body), maybe_unassigned(function.body)
    for block in reversed(list(blocks(function.body))):
        ops: list[Op] = []
        for op in block.ops:
            moved: dict[Value, Value] = {}
            ops += [*(_hoist(op, defs, unassigned, moved) if op.is_loop else ()), op]
            if moved:
                # The reverse sweep may read these values too, so look everywhere.
                substitute(function.body, moved)
                unassigned.update(moved.values())
        block.ops = ops
