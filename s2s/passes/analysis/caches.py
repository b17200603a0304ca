"""Finds the state outside the call that could be a cache of what depends on the arguments.

    if x != self.key:
        self.key, self.value = x, math.exp(x)
    return self.value

Here `self.value` may be left from an earlier call, and its derivative would be lost. It differs
from a simulator's position, or from the edge of a buffer, in that old state decides whether it is
stored anew. This module follows those decisions to the stores that they govern.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from s2s.helpers.collections_ import items_of
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Block, Function, Op, Value, constant, functions
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import MEMORY, STRUCTURAL
from s2s.ir.recursion import deep
from s2s.ir.types import Site
from s2s.passes.analysis.graphs import reached

_KEYED = (
    getattr,
    hasattr,
    setattr,
    items_of,
    object.__setattr__,
    operator.getitem,
    operator.setitem,
    dict.get,
)
_MATCHES = (
    *(operator.eq, operator.ne, operator.is_, operator.is_not, syntax.is_in, syntax.not_in),
    *(np.equal, np.not_equal, np.array_equal, np.allclose, np.isclose, math.isclose),
)
_PASSES_ON = (syntax.narrow, syntax.make_tuple, syntax.make_list, syntax.make_dict, vars)
_EVERY = object()  # stands for all the keys of a site at once


class Store(NamedTuple):
    """A write of a differentiated value that old state governs."""

    op: Op
    site: Site
    key: Any  # a string, or UNKNOWN
    matched: bool  # it follows from a test for equality, and not only from a threshold


def _key(op: Op) -> Any:
    key = constant(op.args[1]) if op.applies(*_KEYED) and len(op.args) > 1 else UNKNOWN
    return key if type(key) is str else UNKNOWN


def _is_generator(value: Value) -> bool:
    return "random" in str(getattr(value.type.cls, "__module__", ""))


class _Influences:
    """From each value, operation and place in memory to those that it has a say in."""

    def __init__(self, entry: Function) -> None:
        self.edges: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.old: list[Hashable] = []  # the places outside the call that the model changes
        self.decisions: list[tuple[Hashable, Op]] = []  # each, with what it is taken on
        self.ops: list[Op] = []
        for function in functions(entry):
            self.add_block(function.body, function)

    def link(self, sources: Any, targets: Any) -> None:
        for source in sources:
            self.edges[source] += targets

    @deep
    def add_block(self, block: Block, parent: Hashable) -> None:
        for op in block.ops:
            self.ops.append(op)
            self.link([parent], [op])
            self.link([op], op.results)
            if op.regions:
                self.add_regions(op)
            elif op.code is Opcode.INVOKE:
                self.link([op], [op.callee])
                self.link(op.callee.body.yields, op.results)
                for arg, param in zip(op.args, op.callee.body.params):
                    self.link([arg], [param])
            else:
                self.add_simple(op)
            if isinstance(parent, Op) and (op.code is Opcode.REQUIRE or parent.code is Opcode.TRY):
                self.link([op], [parent])
                self.decisions.append((op, parent))

    def add_regions(self, op: Op) -> None:
        tests: list[Hashable] = [*op.args[:1], *self.places_read(op, op.args[:1])]
        for region in op.regions:
            self.add_block(region, op)
            self.link([op], region.params)
            for value, result in zip(region.yields, () if op.is_loop else op.results):
                self.link([value], [result])
        if op.is_loop:
            tests.append(op.regions[0].yields[0])
            for start, param, end, result in op.carries():
                self.link([start, end], [param, result])
        self.link(tests, [op])
        self.decisions += [(test, op) for test in tests]

    def add_simple(self, op: Op) -> None:
        like = op.prim.like if op.prim else ()
        args = [a for k, a in enumerate(op.args) if not (k in like and a.type.only(ty.NUMERIC))]
        stores = op.prim is not None and op.prim.writes
        self.link([*args, *self.places_read(op, args[stores:])], [op])
        if op.code is Opcode.EXTERN and op.link.volatile:
            self.old.append(op)
        if stores and op.results and not op.result.type.only(ty.NONE):  # as `pop` does
            self.link(self.places_read(op, args[:1]), [op])
        if op.prim and op.prim.derivative in (MEMORY, STRUCTURAL) and op.prim.view != stores:
            indexed = op.prim.derivative == MEMORY or op.applies(*_KEYED)
            self.decisions += [(index, op) for index in op.args[1:2] if indexed]
        changed = op.args[:1] if stores else op.args if op.prim and op.prim.unseen else []
        for site in (site for arg in changed if not _is_generator(arg) for site in arg.type.sites):
            places = [(site.family or site, key) for key in (_key(op), _EVERY)]
            self.link([op], places)
            self.old += places if site.shared else []

    def places_read(self, op: Op, args: list[Value]) -> Iterator[Hashable]:
        key = _key(op)
        moves = op.prim is None or op.prim.derivative == STRUCTURAL or op.applies(hasattr)
        for arg in () if op.applies(*_PASSES_ON) or op.code is Opcode.LET else args:
            keyed = op.applies(*_KEYED) and arg is op.args[0]
            for site in arg.type.sites if moves else arg.type.reachable():
                if keyed and key is not UNKNOWN:
                    yield from ((site.family or site, each) for each in (key, UNKNOWN))
                elif keyed or not moves or site.kind != ty.RECORD:
                    yield site.family or site, _EVERY


def _matches(op: Op) -> bool:
    """Whether the operation asks if two things that can both change are the same."""
    looks_up = op.applies(operator.getitem, dict.get) and op.args[0].type.only(ty.DICT)
    unknown = all(constant(arg) is UNKNOWN for arg in op.args[:2])
    return unknown and (looks_up and op.args[1].type.varied or op.applies(*_MATCHES))


def governed_stores(entry: Function) -> list[Store]:
    graph = _Influences(entry)
    old = reached(graph.old, graph.edges)
    tests = [op for op in graph.ops if op in old and _matches(op)]
    matched = reached(tests, graph.edges)
    decided = reached([op for test, op in graph.decisions if test in old], graph.edges)
    # Once an argument is looked for in the old state, any of that state may be the answer.
    looked_up = any(arg.type.varied for op in tests for arg in op.args[:2])
    return [
        Store(op, site, _key(op), looked_up or op in matched)
        for op in graph.ops
        if op.prim and op.prim.writes and any(arg.type.varied for arg in op.args[1:])
        if looked_up or op in matched or op in decided
        for site in op.args[0].type.sites
        if site.shared
    ]
