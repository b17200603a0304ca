"""Computes each pure value once, and drops copies that no write makes necessary.

a = mul x, y              a = mul x, y
b = mul x, y        ->    c = add a, a
c = add a, b
"""

from __future__ import annotations

import operator
from collections import ChainMap, Counter
from typing import Any

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, blocks, identity, substitute, uses, walk
from s2s.ir.primitive import OPAQUE, STRUCTURAL, memory, reads, writes
from s2s.ir.types import Site
from s2s.templates import adjoints, checks, shadows

# Each call must give an object of its own, or must stay where it is.
_DISTINCT = (
    adjoints.zeros,
    adjoints.zeros_if_set,
    adjoints.as_gradient,
    checks.no_tangent,
    syntax.accumulate_at,
)


def is_shareable(op: Op) -> bool:
    """Whether one result can stand for several, because nothing ever changes it."""
    if op.code == "extern":
        return not op.attr.volatile
    prim = op.prim
    if prim is None or not prim.pure or any(prim.function is f for f in _DISTINCT):
        return False
    for result in op.results:
        t = result.type
        if not t.kinds or t.kinds & (ty.FOREIGN | ty.CODE) and prim.derivative == OPAQUE:
            return False
        if any(site.written or site.escaped and not prim.view for site in t.reachable()):
            return False
    return True


def eliminate_common_subexpressions(function: Function, locally: bool = False) -> None:
    """`locally` shares nothing between blocks, which would tangle the derivatives of branches."""
    versions: Counter[Site] = Counter()  # how often each site may have been written so far
    same: dict[Value, Value] = {}

    def scan(block: Block, available: ChainMap[Any, Op]) -> None:
        for op in block.ops:
            op.args = [same.get(arg, arg) for arg in op.args]
            if op.is_loop or op.code in ("try", "pullback"):
                versions.update({s for inner in walk(op.regions[0]) for s in writes(inner)})
            for region in op.regions:
                # A pullback may run after any write at all.
                scan(
                    region,
                    ChainMap() if locally or op.code == "pullback" else available.new_child(),
                )
            versions.update(writes(op))
            if is_shareable(op):
                args = list(map(identity, op.args))
                commutes = op.function is operator.mul and all(a.type.is_scalar for a in op.args)
                state = frozenset((site, versions[site]) for site in reads(op))
                what = op.attr[1:] + (id(op.attr.owner),) if op.code == "extern" else op.prim
                key = what, op.keywords(), frozenset(args) if commutes else tuple(args), state
                first = available.get(key) or available.setdefault(key, op)
                for kept, repeat in zip(first.results, op.results) if first is not op else ():
                    same[repeat] = kept
                    if repeat.keep and not kept.keep:
                        kept.name, kept.keep = repeat.name, True
        block.yields = [same.get(value, value) for value in block.yields]

    scan(function.body, ChainMap())


def elide_snapshots(function: Function) -> None:
    """Read the original in place of a snapshot that is used up before the next write."""
    counts, same = Counter(uses(function.body)), dict[Value, Value]()
    for block in blocks(function.body):
        pending: dict[Value, tuple[Value, int]] = {}  # each snapshot's source, and uses to come
        for op in block.ops:
            computes = (
                op.prim and not op.prim.view and op.prim.derivative not in (OPAQUE, STRUCTURAL)
            )
            for arg in op.args if computes else ():
                if arg in pending:
                    source, left = pending.pop(arg)
                    if left == 1:
                        same[arg] = source
                    else:
                        pending[arg] = source, left - 1
            changed = {s for inner in walk(Block(ops=[op] * bool(pending))) for s in writes(inner)}
            if changed:
                pending = {k: v for k, v in pending.items() if not memory(v[0].type) & changed}
            copy = op.function is shadows.snapshot and op.result.type.only(ty.NUMERIC)
            if copy and not any(site.written for site in op.result.type.sites):
                pending[op.result] = same.get(op.args[0], op.args[0]), counts[op.result]
    substitute(function.body, same)
