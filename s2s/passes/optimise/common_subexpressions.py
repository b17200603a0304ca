"""Computes a repeated operation once, and drops copies of arrays that are not needed.

    a = mul x, y              a = mul x, y
    b = mul x, y        ->    c = add a, a
    c = add a, b

    t = snapshot v            a = mul v, 2
    a = mul t, 2        ->    write v, 0, 1
    write v, 0, 1

A `snapshot` is a copy that keeps an array's contents from a later write. Here the copy is read
only before the write, so the array itself will do. Both passes leave the operations that they make
needless for dead code removal.
"""

from __future__ import annotations

import operator
from collections import ChainMap, Counter
from collections.abc import Hashable

import numpy as np

from s2s.helpers import adjoints, checks, shadows
from s2s.ir import nodes, syntax
from s2s.ir import types as ty
from s2s.ir.boundaries import enter, leave
from s2s.ir.nodes import Block, Function, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import OPAQUE, STRUCTURAL, memory, reads, writes, writes_within
from s2s.ir.recursion import deep
from s2s.ir.types import Site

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
    if op.code is Opcode.EXTERN:
        return not op.link.volatile
    prim = op.prim
    if prim is None or not prim.pure or op.applies(*_DISTINCT):
        return False
    for result in op.results:
        t = result.type
        if not t.kinds or (t.kinds & (ty.FOREIGN | ty.CODE) and prim.derivative == OPAQUE):
            return False
        if any(site.written or (site.escaped and not prim.view) for site in t.reachable()):
            return False
    return True


def _key(op: Op, versions: Counter[Site]) -> Hashable:
    """Equal for operations that compute the same thing from the same memory."""
    what = (*op.link[1:], id(op.link.owner)) if op.code is Opcode.EXTERN else op.prim
    args = tuple(map(nodes.identity, op.args))
    commutes = op.function is operator.mul and all(arg.type.is_scalar for arg in op.args)
    state = frozenset((site, versions[site]) for site in reads(op))
    return what, op.keywords(), frozenset(args) if commutes else args, state


def eliminate_common_subexpressions(function: Function, locally: bool = False) -> None:
    """`locally` shares nothing between blocks, which would tangle the derivatives of branches."""
    versions: Counter[Site] = Counter()  # how often each site may have been written so far
    same: dict[Value, Value] = {}

    def share(first: Op, repeat: Op) -> None:
        for kept, dropped in zip(first.results, repeat.results):
            same[dropped] = kept
            if dropped.keep and not kept.keep:
                kept.name, kept.keep = dropped.name, True

    @deep
    def scan(block: Block, available: ChainMap[Hashable, Op]) -> None:
        outside = []  # a call that will stay a call shares nothing with its caller
        for op in block.ops:
            op.args = [same.get(arg, arg) for arg in op.args]
            if op.function is enter:
                outside.append(available)
                available = ChainMap()
            elif op.function is leave and outside:
                available = outside.pop()
            if op.is_loop or op.code in (Opcode.TRY, Opcode.PULLBACK):
                versions.update(writes_within(*op.regions[0].ops))
            apart = locally or op.code is Opcode.PULLBACK  # which may run after any write at all
            for region in op.regions:
                scan(region, ChainMap() if apart else available.new_child())
            versions.update(writes(op))
            if is_shareable(op):
                first = available.setdefault(_key(op, versions), op)
                if first is not op:
                    share(first, op)
        block.yields = [same.get(value, value) for value in block.yields]

    scan(function.body, ChainMap())


def _only_computes(op: Op) -> bool:
    """Whether the operation only reads its arguments, and neither stores nor views them."""
    prim = op.prim
    return prim is not None and not prim.view and prim.derivative not in (OPAQUE, STRUCTURAL)


def _is_unwritten_snapshot(op: Op) -> bool:
    if op.function is not shadows.snapshot or not op.result.type.only(ty.NUMERIC):
        return False
    return not op.result.type.written


def elide_snapshots(function: Function) -> None:
    """Read the original in place of a snapshot that is used up before the next write."""
    uses_left = Counter[Value](nodes.uses(function.body))
    same: dict[Value, Value] = {}
    viewed: dict[Value, Value] = {}  # the snapshot behind each transpose of one
    for block in nodes.blocks(function.body):
        intact: dict[Value, Value] = {}  # the original of each snapshot that still equals it
        for op in block.ops:
            for arg in (viewed.get(arg, arg) for arg in op.args):
                if arg in intact and op.applies(np.transpose) and not intact[arg].type.written:
                    viewed[op.result] = arg
                    uses_left[arg] += uses_left[op.result] - 1
                elif arg in intact and _only_computes(op):
                    uses_left[arg] -= 1
                    if uses_left[arg] == 0:
                        same[arg] = intact.pop(arg)
            if intact and (changed := writes_within(op)):
                intact = {
                    snapshot: original
                    for snapshot, original in intact.items()
                    if changed.isdisjoint(memory(original.type))
                }
            if _is_unwritten_snapshot(op):
                intact[op.result] = same.get(op.args[0], op.args[0])
    for view, snapshot in viewed.items():
        if snapshot in same and isinstance(view, Var):
            view.type = view.type._replace(sites=same[snapshot].type.sites)
    nodes.substitute(function.body, same)
