"""Moves an operation out of a loop if it gives the same result on every trip.

    for i in range(n):            t = mul a, b
      t = mul a, b          ->    for i in range(n):
      s = add s, t                  s = add s, t

An operation that can raise is moved only if it is costly, and then runs only if the loop does.
It takes along a copy of the slices and other slight steps that it needs.
"""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from s2s.errors import Span
from s2s.ir import nodes
from s2s.ir import types as ty
from s2s.ir.boundaries import boundary_of, within_calls
from s2s.ir.nodes import UNBOUND, UNKNOWN, Block, Const, Function, Op, Value, Var, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint
from s2s.ir.primitive import has_effect, is_constant_formula, reads, writes_within
from s2s.passes.analysis.unassigned import maybe_unassigned
from s2s.passes.optimise.common_subexpressions import is_shareable
from s2s.rules.registry import primitive


def _cannot_raise(op: Op) -> bool:
    if op.prim is None:
        return True
    if is_constant_formula(op) and constant(op.result) is not UNKNOWN:
        return True  # it has been evaluated once already
    types = [arg.type for arg in op.args]
    if op.function is len:
        return types[0].only(ty.ARRAY) and bool(types[0].rank)
    arrays = sum(bool(t.kinds & ty.ARRAY) for t in types)
    return op.prim.total and all(t.only(ty.NUMERIC) for t in types) and arrays <= 1


def _is_costly(op: Op) -> bool:
    if op.prim is None or op.prim.view or op.prim.like:
        return False
    if any(arg.type.kinds & ty.ARRAY for arg in op.args):
        return True
    mathematical = getattr(op.function, "__module__", "numpy") in ("math", "numpy")
    return mathematical and type(op.function) is not type


def _literals_left_in_place(body: Block) -> set[Op]:
    """Those like the `1 / 3` in `x ** (1 / 3)`, which would need a variable only if moved."""
    counts = Counter(nodes.uses(body))
    left: set[Op] = set()
    wanted: set[Value] = set()  # the parts of formulas that may move
    for op in reversed(list(nodes.walk(body))):
        if op.code is Opcode.EXTERN or not op.results or not op.result.type.is_scalar:
            continue
        if is_constant_formula(op) and _cannot_raise(op):
            named = op.result.keep or counts[op.result] > 1
            if named or _is_costly(op) or op.result in wanted:
                wanted.update(op.args)
                continue
        if all(isinstance(arg, Const) for arg in op.args):
            left.add(op)
    return left


def _is_barrier(op: Op) -> bool:
    """Whether what follows may not be reached, or must not fail before this has run."""
    return any(has_effect(inner) or inner.code is Opcode.REQUIRE for inner in nodes.walk_op(op))


class _Bounds(NamedTuple):
    """The ends of a rising range. A loop over it runs if the one is less than the other."""

    start: Value
    stop: Value

    @property
    def surely_runs(self) -> bool:
        start, stop = constant(self.start), constant(self.stop)
        return type(start) is int and type(stop) is int and start < stop


def _bounds(loop: Op, defs: dict[Value, Op]) -> _Bounds | None:
    made = defs.get(loop.args[0])
    if made and made.function is reversed:
        made = defs.get(made.args[0])
    if not made or made.function is not range or len(made.args) > 2:
        return None
    return _Bounds(*made.args) if len(made.args) == 2 else _Bounds(Const(0), made.args[0])


def _repeated(value: Value, slight: dict[Value, Op], ops: list[Op]) -> Value:
    """The value, computed again at the end of `ops` if it comes from a slight operation."""
    if (op := slight.get(value)) is None:
        return value
    args = [_repeated(arg, slight, ops) for arg in op.args]
    ops.append(replace(op, args=args, results=[replace(op.result)]))
    return ops[-1].result


def _take_invariants(
    body: Block, bounds: _Bounds | None, unassigned: set[Value], left: set[Op]
) -> tuple[list[Op], list[Op]]:
    """Remove from a loop's body what may run in any case, and what may only if the loop does."""
    varying = {*nodes.defined(body), *(nodes.defined_flat(body.forward) if body.forward else ())}
    changed = writes_within(*body.ops)
    surely_runs = bounds is not None and bounds.surely_runs
    may_move_failure = bounds is not None
    free: list[Op] = []
    guarded: list[Op] = []
    guarded_results: set[Value] = set()
    slight: dict[Value, Op] = {}  # invariant, as `a[1:-1]` is, but not worth moving for itself
    left = left | within_calls(body)
    for op in body.ops:
        if _is_barrier(op) and not boundary_of(op):
            may_move_failure = False
        same_args = all(arg in slight or arg not in varying for arg in op.args)
        if not (is_shareable(op) and same_args) or reads(op) & changed or op in left:
            continue
        ready = guarded_results.isdisjoint(op.args) and unassigned.isdisjoint(op.args)
        if varying.isdisjoint(op.args) and (
            (_cannot_raise(op) and ready) or (may_move_failure and surely_runs)
        ):
            free.append(op)
        elif may_move_failure and _is_costly(op):
            op.args = [_repeated(arg, slight, guarded) for arg in op.args]
            guarded.append(op)
            guarded_results.update(op.results)
        else:
            slight.update(dict.fromkeys(op.results if len(op.results) == 1 else (), op))
            continue
        varying.difference_update(op.results)
    taken = {*free, *guarded}
    body.ops = [op for op in body.ops if op not in taken]
    return free, guarded


def _if_loop_runs(ops: list[Op], bounds: _Bounds, span: Span | None) -> tuple[Op, Op]:
    """The test `stop > start`, and an `if` on it that gives the results of the operations."""
    runs = Var(type=ty.BOOLEAN)
    test = Op(
        Opcode.APPLY, [bounds.stop, bounds.start], [runs], span=span, prim=primitive(operator.gt)
    )
    inner = [result for op in ops for result in op.results]
    regions = [Block(ops=ops, yields=list(inner)), Block(yields=[UNBOUND] * len(inner))]
    return test, Op(
        Opcode.IF, [runs], [replace(var) for var in inner], regions, span, payload=Hint.HOISTED
    )


def hoist_loop_invariants(function: Function) -> None:
    defs, unassigned = nodes.definitions(function.body), maybe_unassigned(function.body)
    left = _literals_left_in_place(function.body)

    def hoist(loop: Op) -> list[Op]:
        bounds = _bounds(loop, defs)
        free, guarded = _take_invariants(loop.regions[0], bounds, unassigned, left)
        if bounds is None or not guarded:
            return free
        test, branch = _if_loop_runs(guarded, bounds, loop.span)
        # The reverse sweep may read these values too, so look everywhere.
        nodes.substitute(function.body, dict(zip(branch.regions[0].yields, branch.results)))
        unassigned.update(branch.results)
        return [*free, test, branch]

    for block in reversed(list(nodes.blocks(function.body))):
        ops: list[Op] = []
        for op in block.ops:
            if op.is_loop:
                ops += hoist(op)
            ops.append(op)
        block.ops = ops
