"""Decides which sums of derivatives may overwrite their first operand, and makes that safe.

    dx.2 = accumulate dx, g         ->    prints as `dx += g` if `attr` is set here

Adding to one element must always be in place, or a loop would copy the whole array on every trip.
So where its operand is shared, a copy is made first, outside as many loops as possible.
"""

from __future__ import annotations

from dataclasses import replace

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, Var, blocks, definitions, substitute, walk
from s2s.passes.ownership import exclusive_operands
from s2s.rules.registry import primitive
from s2s.templates.adjoints import as_gradient, scatter_add, writable

IN_PLACE = "in place"


def _is_scatter(op: Op) -> bool:
    return op.function is syntax.accumulate_at or op.function is scatter_add


def _copy_before(block: Block, user: Op | None, values: list[Value], k: int) -> None:
    value = values[k]
    assert isinstance(value, Var)
    values[k] = copy = replace(value, type=value.type._replace(sites=frozenset()))
    at = block.ops.index(user) if user else len(block.ops)
    span = user.span if user else None
    block.ops.insert(at, Op("apply", [value], [copy], span=span, prim=primitive(writable)))


def _own_at_loop_entries(body: Block, shared: list[Op]) -> None:
    """Give each loop that scatters into a carried array a copy of its own to start from."""
    defs = definitions(body)
    carried = {
        param: (block, op, k)
        for block in blocks(body)
        for op in block.ops
        if op.is_loop
        for k, param in enumerate(op.regions[0].params)
    }

    def source(value: Value) -> Value:
        """Go back along a chain of sums to where it starts."""
        op = defs.get(value)
        if op and op.is_loop:
            return source(op.args[op.results.index(value) + 1])  # type: ignore[arg-type]
        if op and op.code == "if":
            return source(op.regions[0].yields[op.results.index(value)])  # type: ignore[arg-type]
        summing = op and (_is_scatter(op) or op.function is syntax.accumulate)
        return source(op.args[0]) if op and summing else value

    entries = {}
    for op in shared:
        start, entry = source(op.args[0]), None
        while start in carried:
            entry = carried[start]
            start = source(entry[1].args[entry[2]])
        if entry:
            entries[entry[1:]] = entry[0]
    for (loop, k), block in entries.items():
        if isinstance(loop.args[k], Var):
            _copy_before(block, loop, loop.args, k)


def choose_in_place(function: Function) -> None:
    body = function.body
    exclusive = exclusive_operands(body)
    shared = [op for op in walk(body) if _is_scatter(op) and op not in exclusive]
    if shared:
        _own_at_loop_entries(body, shared)
        exclusive = exclusive_operands(body)
        for block in blocks(body):
            for op in [op for op in block.ops if _is_scatter(op) and op not in exclusive]:
                _copy_before(block, op, op.args, 0)
        exclusive = exclusive_operands(body)
    same: dict[Value, Value] = {}
    for op in exclusive:
        first = op.args[0]
        if _is_scatter(op) and isinstance(first, Var) and not first.keep:
            first.name, first.keep = op.result.name, op.result.keep  # it is the same array
        if op.function is syntax.accumulate or op.function is as_gradient:
            own, result = op.args[0].type, op.result.type
            alike = own.dtype is not None and result.dtype is not None and own.dtype == result.dtype
            if op.function is syntax.accumulate:
                op.attr = IN_PLACE if own.is_scalar or alike or result.is_real else None
            elif alike and own.only(ty.ARRAY):
                same[op.result] = op.args[0]
    for copy, source in same.items():
        while source in same:
            source = same[copy] = same[source]
    substitute(body, same)
    for block in blocks(body):
        block.ops = [op for op in block.ops if not (op.results and op.result in same)]
