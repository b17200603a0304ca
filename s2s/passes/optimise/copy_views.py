"""Copies an array into a loop's or a branch's variable, where nothing could tell the difference.

    y = for steps, x                     y = for steps, (copy x)
      do(i, a):                            do(i, a):
        write rows, i, (sin a)     ->        write rows, i, (sin a)
        b = read rows, i                     b = read rows, i
        yield False, b                       yield False, (copy b)

`a` is now an array that nothing writes to. Its derivative needs no shadow, and a kernel keeps it
in one buffer. That is sound if the variable is only read, and never after a write to the memory
that it had when it was set.

A reshaped array is copied on the same terms. Whether NumPy gives a view there depends on the order
in memory, which a kernel does not follow.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, Var, blocks, walk, walk_op
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DYNAMIC, ELEMENTWISE, OPAQUE, STRUCTURAL, memory, writes
from s2s.ir.recursion import deep
from s2s.passes.analysis.graphs import reached
from s2s.rules.registry import primitive

_LAYOUT = (np.may_share_memory, id)
_WRITES = (syntax.write, syntax.write_add)
_MAKERS = (np.zeros, np.zeros_like, np.empty, np.empty_like, np.copy, np.ndarray.copy)
_PLAIN_VIEWS = (syntax.read, np.transpose, np.swapaxes, np.expand_dims)


def _reshapes(op: Op) -> bool:
    """Whether the operation changes an array's shape, taking its elements in C's order."""
    plain = op.applies(np.reshape, np.ravel) and len(op.args) == 1 + op.applies(np.reshape)
    return plain and all(x.type.only(ty.ARRAY) and x.type.rank for x in (op.args[0], op.result))


def _may_change(value: Value) -> bool:
    return any(site.written or site.shared or site.escaped for site in value.type.sites)


def _flows(op: Op) -> list[tuple[Value, Var]]:
    """Each value that the operation puts in one of its variables, and that variable."""
    if op.is_loop:
        return [
            pair
            for start, param, end, result in op.carries()
            for pair in ((start, param), (end, param), (param, result))
        ]
    ends = [region.yields for region in op.regions] if op.code is Opcode.IF else []
    return [pair for end in ends for pair in zip(end, op.results)]


def _groups(body: Block) -> list[set[Value]]:
    """The variables that hold arrays which are written to, with those that flow into each other."""
    flows = [pair for op in walk(body) for pair in _flows(op)]
    written = {to: None for _, to in flows if any(s.written for s in to.type.sites)}
    linked: dict[Value, list[Value]] = defaultdict(list)
    for value, to in flows:
        if value in written:
            linked[value].append(to)
            linked[to].append(value)
    groups: list[set[Value]] = []
    for var in written:
        if not any(var in group for group in groups):
            groups.append(set(reached([var], linked)))
    return [group for group in groups if all(v.type.only(ty.ARRAY) and v.type.rank for v in group)]


class _Check:
    """Follows a group of variables and their views, in the order in which the code runs."""

    def __init__(self, group: set[Value]) -> None:
        self.group, self.sites = group, set().union(*(memory(var.type) for var in group))
        self.views: set[Value] = set()
        self.intact: set[Value] = set()  # nothing has written to their memory since they were set
        self.newer: set[Value] = set()  # arrays that were made since any variable was set
        self.holds = True

    def is_followed(self, value: Value) -> bool:
        return value in self.group or value in self.views

    def read(self, value: Value) -> None:
        self.holds &= value in self.intact or not self.is_followed(value)

    def overwrites(self, op: Op) -> bool:
        """Arrays from one site are told apart only if one is newer than all the variables."""
        sets_any = any(self.group.intersection(inner.results) for inner in walk_op(op))
        return any(
            writes(inner) & self.sites
            and not (inner.applies(*_WRITES) and inner.args[0] in self.newer and not sets_any)
            for inner in walk_op(op)
        )

    def assigned(self, values: Sequence[Value]) -> None:
        if found := self.group.intersection(values):
            self.intact.update(found)
            self.newer.clear()

    @deep
    def block(self, block: Block, targets: list[Var | None]) -> None:
        self.assigned(block.params)
        for op in block.ops:
            (self.nested if op.regions else self.simple)(op)
        self.hand_over(block.yields, targets)

    def hand_over(self, values: list[Value], targets: list[Var | None]) -> None:
        for value, target in zip(values, targets, strict=True):
            self.read(value)
            self.holds &= target in self.group or not self.is_followed(value)

    def nested(self, op: Op) -> None:
        targets: list[Var | None] = [None] * op.is_loop + list(op.results)
        self.hand_over(op.args, targets if op.is_loop else [None] * len(op.args))
        changes, before = self.overwrites(op), set(self.intact)
        for region in op.regions:
            self.intact = set() if changes and op.code is not Opcode.IF else set(before)
            self.block(region, targets)
        self.intact = set() if changes else before
        self.assigned(op.results)

    def simple(self, op: Op) -> None:
        prim = op.prim
        for k, arg in enumerate(op.args):
            if not self.is_followed(arg):
                continue
            kept = prim is None or prim.unseen or prim.derivative in (OPAQUE, STRUCTURAL, DYNAMIC)
            if prim is None or kept or prim.writes and k == 0 or op.applies(*_LAYOUT):
                self.holds = False
            elif prim.view and op.result.type.sites:
                self.holds &= k == 0 and (op.applies(*_PLAIN_VIEWS) or _reshapes(op))
                self.views.add(op.result)
                self.intact.add(op.result)
            if prim is None or k not in prim.like:
                self.read(arg)
        if self.overwrites(op):
            self.intact.clear()
        computes = prim and prim.derivative == ELEMENTWISE and prim.pure and not prim.view
        if computes or op.applies(*_MAKERS):
            self.newer.update(op.results)
        self.assigned(op.results)


def _copy(block: Block, at: int, value: Value, target: Var, op: Op) -> Var:
    sites = frozenset({ty.Site(ty.ARRAY, active=value.type.varied)})
    t = value.type._replace(sites=sites, active=value.type.varied)
    copy = Op(Opcode.APPLY, [value], [Var(target.name, t)], span=op.span, prim=primitive(np.array))
    block.ops.insert(at, copy)
    return copy.result


def _detach(body: Block, group: set[Value], views: set[Value]) -> None:
    for block in list(blocks(body)):
        for op in [op for op in block.ops if group.intersection(op.results)]:
            if not op.regions:
                op.args[0] = _copy(block, block.ops.index(op), op.args[0], op.result, op)
            for k, result in enumerate(op.results, op.is_loop):
                places = [(region, region.yields) for region in op.regions]
                for home, values in places + [(block, op.args)] * op.is_loop:
                    if result in group and values[k] not in group and _may_change(values[k]):
                        at = block.ops.index(op) if home is block else len(home.ops)
                        values[k] = _copy(home, at, values[k], result, op)
    active = any(var.type.varied for var in group)
    sites = frozenset({ty.Site(ty.ARRAY, active=active)})
    for var in group | views:
        var.type = var.type._replace(sites=sites, active=var.type.varied)


def copy_views(function: Function) -> None:
    body = function.body
    if any(op.code is Opcode.PULLBACK for op in walk(body)) or any(b.forward for b in blocks(body)):
        return  # an inner derivative's reverse sweep reads values later than they are written
    reshapes = [op for op in walk(body) if _reshapes(op) and op.args[0].type.rank != 1]
    for group in _groups(body) + [set[Value](op.results) for op in reshapes]:
        if not any(site.written for var in group for site in var.type.sites):
            continue
        check = _Check(group)
        check.block(body, [None])
        if check.holds:
            _detach(body, group, check.views)
