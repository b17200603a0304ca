"""Removes what nothing reads, including carried values and writes to unread arrays.

    a = sin x
    b = cos x        ->    a = sin x
    return a               return a

The model's operations inside `try` stay, since whether they raise decides the path.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from s2s.ir.nodes import Block, Function, Op, Value, Var, blocks, definitions, substitute, walk
from s2s.ir.primitive import has_effect, reads, writes
from s2s.ir.types import OUTSIDE, Site
from s2s.templates.checks import unsuppressed


def _forward_constant_carries(body: Block) -> None:
    """A loop that passes a value round unchanged need not carry it."""
    same: dict[Value, Value] = {}

    def resolve(value: Value) -> Value:
        while value in same:
            value = same[value]
        return value

    for op in reversed(list(walk(body))):
        if op.is_loop:
            region = op.regions[0]
            rows = zip(op.args[1:], region.params[1:], region.yields[1:], op.results)
            for start, param, end, result in rows:
                if resolve(end) is param or resolve(end) is start:
                    same[param] = same[result] = start
        elif op.code == "if":
            for result, first, second in zip(op.results, *(r.yields for r in op.regions)):
                if resolve(first) is resolve(second):
                    same[result] = resolve(first)
    if same:
        substitute(body, {value: resolve(value) for value in same})


def remove_dead_code(
    function: Function, may_be_tried: bool = False, kept: Iterable[Op] = ()
) -> None:
    """`may_be_tried` says that the function may be called inside `try`; `kept` stay regardless."""
    body = function.body
    _forward_constant_carries(body)
    needs: dict[Any, list[Any]] = defaultdict(list)  # for a variable, an operation or a site
    roots: list[Any] = [*body.yields, *kept, OUTSIDE]

    defs = definitions(body)

    def catches(op: Op) -> bool:
        manager = defs.get(op.args[0]) if op.code == "with" else None
        return op.code == "try" or manager is not None and manager.function is unsuppressed

    def link(block: Block, parent: Op | None, tried: bool) -> None:
        for op in block.ops:
            needs[op] += [parent, *reads(op)]
            for site in writes(op):
                needs[site].append(op)
            for result in op.results:
                needs[result].append(op)
            risky = op.prim and not (op.prim.total or op.derived or _is_lazy(op))
            if has_effect(op) or tried and risky:
                roots.append(op)
            if op.code == "require" and parent:
                needs[parent].append(op)
            if op.is_loop:
                region = op.regions[0]
                needs[op] += [op.args[0], region.yields[0]]
                needs[region.params[0]].append(op)
                rows = zip(op.args[1:], region.params[1:], region.yields[1:], op.results)
                for start, param, end, result in rows:
                    needs[result].append(param)
                    needs[param] += [start, end, op]
            elif op.code == "pullback":
                (region,) = op.regions
                needs[op] += [*region.yields, *region.yields[0].type.reachable()]
            else:
                needs[op] += op.args
                for region in op.regions:
                    for result, value in zip(op.results, region.yields):
                        needs[result].append(value)
            for k, region in enumerate(op.regions):
                link(region, op, tried or k == 0 and catches(op))

    link(body, None, may_be_tried)
    for value in (*body.yields, *body.params):
        roots += value.type.reachable()
    live: set[Any] = set()
    while roots:
        item = roots.pop()
        if item is not None and item not in live and isinstance(item, Var | Op | Site):
            live.add(item)
            roots += needs.get(item, ())

    for block in list(blocks(body)):
        block.ops = [op for op in block.ops if op in live]
        for op in block.ops:
            if op.is_loop:
                region = op.regions[0]
                used = [True, *(param in live for param in region.params[1:])]
                op.args, op.results = _pick(op.args, used), _pick(op.results, used[1:])
                region.params, region.yields = (
                    _pick(region.params, used),
                    _pick(region.yields, used),
                )
            elif op.regions and op.code != "pullback":
                used = [result in live for result in op.results]
                op.results = _pick(op.results, used)
                for region in op.regions:
                    region.yields = _pick(region.yields, used)


def _is_lazy(op: Op) -> bool:
    """Whether the operation only wraps its arguments, which cannot fail."""
    return op.prim is not None and op.prim.name in ("closure", "zip", "enumerate", "iter")


def _pick(items: list[Any], used: list[bool]) -> list[Any]:
    return [item for item, keep in zip(items, used) if keep]
