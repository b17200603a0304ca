"""Removes operations whose results nothing reads.

    a = sin x
    b = cos x        ->    a = sin x
    return a               return a

That includes the variables that a loop updates in vain, and writes to arrays that are never read.
An operation with an effect, such as `print`, stays. So do the model's operations inside `try`,
since whether they raise decides which path is taken.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from typing import Any

from s2s.helpers.checks import unsuppressed
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, blocks, definitions, substitute, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import ELEMENTWISE, has_effect, reads, writes
from s2s.ir.recursion import deep
from s2s.ir.types import OUTSIDE, Site
from s2s.passes.analysis.graphs import reached

Node = Value | Op | Site | tuple[Site]
_LAZY = ("closure", "zip", "enumerate")  # they only wrap their arguments
_ITERABLE = ty.LIST | ty.TUPLE | ty.DICT | ty.RANGE | ty.STRING


def _forward_constant_carries(body: Block) -> None:
    """A loop that passes a value round unchanged need not carry it."""
    same: dict[Value, Value] = {}

    def resolve(value: Value) -> Value:
        while value in same:
            value = same[value]
        return value

    for op in reversed(list(walk(body))):
        if op.is_loop:
            for start, param, end, result in op.carries():
                if resolve(end) is param or resolve(end) is start:
                    same[param] = same[result] = start
        elif op.code is Opcode.IF:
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
    needs = _Needs(body)
    needs.add_block(body, None, may_be_tried)
    visible = [site for value in (*body.yields, *body.params) for site in value.type.reachable()]
    live = reached([*body.yields, *kept, *needs.effects, *visible, OUTSIDE], needs.of)
    for block in list(blocks(body)):
        block.ops = [op for op in block.ops if op in live]
        for op in block.ops:
            _drop_dead_results(op, live)


def runs_unseen_code(loop: Op, defs: dict[Value, Op]) -> bool:
    """Whether taking a loop's items may have effects, as with a generator or a progress bar."""

    pending = loop.args[:1] if loop.code is Opcode.FOR else []
    for value in pending:
        if value.type.kinds & ty.FOREIGN:
            made = defs.get(value)
            if not (made and made.prim and made.prim.pure):
                return True
            pending += [arg for arg in made.args if arg not in pending]
    return False


class _Needs:
    """What each variable, operation and site keeps alive."""

    def __init__(self, body: Block) -> None:
        self.defs = definitions(body)
        self.of: dict[Node, list[Node]] = defaultdict(list)
        self.effects: list[Op] = []  # these run whether or not anything needs them

    @deep
    def add_block(self, block: Block, parent: Op | None, tried: bool) -> None:
        for op in block.ops:
            iterates = not op.derived and runs_unseen_code(op, self.defs)
            if has_effect(op) or iterates or (tried and _may_raise_in_model(op)):
                self.effects.append(op)
            else:
                for site in writes(op):
                    self.of[site].append(op)
            if parent:
                self.of[op].append(parent)
                if op.code is Opcode.REQUIRE:
                    self.of[parent].append(op)
            self._add_reads(op)
            for result in op.results:
                self.of[result].append(op)
            self._add_operands(op)
            for k, region in enumerate(op.regions):
                self.add_block(region, op, tried or (k == 0 and self._catches(op)))

    def _add_reads(self, op: Op) -> None:
        """`(site,)` stands for a site with all that it holds, so that each is searched once."""
        if op.code is Opcode.LET or op.prim and op.prim.like:
            self.of[op] += reads(op)
            return
        for arg in op.args[:1] if op.regions else op.args:
            pending = list(arg.type.own_sites())
            self.of[op] += zip(pending)
            for site in pending:
                if (site,) not in self.of:
                    inner = set[Site]().union(*(held.own_sites() for held in site.held()))
                    self.of[site,] = [site, *zip(inner)]
                    pending += inner

    def _add_operands(self, op: Op) -> None:
        if op.is_loop:
            (body,) = op.regions
            self.of[op] += [op.args[0], body.yields[0]]
            self.of[body.params[0]].append(op)
            for start, param, end, result in op.carries():
                self.of[result].append(param)
                self.of[param] += [start, end, op]
        elif op.code is Opcode.PULLBACK:
            (body,) = op.regions
            self.of[op] += [*body.yields, *body.yields[0].type.reachable()]
        else:
            self.of[op] += op.args
            for region in op.regions:
                for result, value in zip(op.results, region.yields):
                    self.of[result].append(value)

    def _catches(self, op: Op) -> bool:
        if op.code is Opcode.WITH:
            manager = self.defs.get(op.args[0])
            return manager is not None and manager.function is unsuppressed
        return op.code is Opcode.TRY


def _drop_dead_results(op: Op, live: set[Any]) -> None:
    if op.is_loop:
        (body,) = op.regions
        carried = [param in live for param in body.params[1:]]
        op.results = list(compress(op.results, carried))
        used = [True, *carried]  # the iterable, the item and the flag that stops the loop
        op.args = list(compress(op.args, used))
        body.params = list(compress(body.params, used))
        body.yields = list(compress(body.yields, used))
    elif op.regions and op.code is not Opcode.PULLBACK:
        used = [result in live for result in op.results]
        op.results = list(compress(op.results, used))
        for region in op.regions:
            region.yields = list(compress(region.yields, used))


def _may_raise_in_model(op: Op) -> bool:
    if op.prim is None or op.derived:
        return False
    if op.function is iter:  # which is how a model asks whether something is iterable
        return not op.args[0].type.only(_ITERABLE) and op.args[0].type.kinds != ty.FOREIGN
    # Arithmetic that is total on numbers still raises on unequal shapes, or as a warning.
    safe = op.prim.total and op.prim.derivative != ELEMENTWISE
    return not safe and op.prim.name not in _LAZY
