"""Stores the forward values that the reverse sweep reads, and no others.

    for i in range(n):                    tape = []
      y = sin x                           for i in range(n):
    for i in reversed(range(n)):    ->      y = sin x; append tape, y
      dx = mul dy, y                      for i in reversed(range(n)):
                                            y = pop tape; dx = mul dy, y

Each block in a loop has a list of its own. What is cheap to find again is computed again, and a
value from a branch outside any loop simply becomes one of its results. Afterwards no block has a
twin, and the IR is ordinary SSA.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from s2s.errors import Span
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Function, Op, Value, Var, blocks, defined
from s2s.ir.primitive import memory
from s2s.ir.types import OUTSIDE, Site, Type
from s2s.rules.inference import is_basic_index
from s2s.rules.registry import primitive
from s2s.templates.adjoints import outline

_SPELLED_OUT = (slice, range, syntax.make_tuple)  # they are written in place, never stored
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.neg, operator.floordiv)
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
MAX_RECOMPUTED = 4  # the depth of an expression that is computed again


def _apply(function: Any, args: list[Value], results: list[Var], like: Op) -> Op:
    return Op("apply", args, results, span=like.span, prim=primitive(function), derived=True)


@dataclass
class _Tape:
    """What one forward block hands to its twin."""

    forward: Block
    reverse: Block
    loop: Op  # the outermost loop around `forward` that the list serves
    values: dict[Var, Var] = field(default_factory=dict)
    whole: set[Var] = field(default_factory=set)  # more than the shape of these is read


class _Saver:
    def __init__(self, body: Block) -> None:
        self.home: dict[Value, Block] = {}
        self.defs: dict[Value, Op] = {}
        self.owner: dict[Block, tuple[Op, Block]] = {}
        for block in blocks(body):
            self.home.update(dict.fromkeys(defined(block), block))
            for op in block.ops:
                self.defs.update(dict.fromkeys(op.results, op))
                self.owner.update(dict.fromkeys(op.regions, (op, block)))
        self.unseen = any(op.prim and op.prim.unseen for op in self.defs.values())
        self.stack: dict[Block, list[Op]] = {}  # the open blocks, and their operations so far
        self.reverse_of: dict[Block, Block] = {}
        self.again: dict[tuple[Block, Var], Var] = {}
        self.items: dict[Value, Var] = {}  # of reversed loops, for those of their twins
        self.span: Span | None = None  # of the operation whose operands are being found
        self.exported: dict[Var, Var] = {}
        self.tapes: dict[Block, _Tape] = {}

    def scan(self, block: Block) -> None:
        done = self.stack[block] = []
        if block.twin:
            self.reverse_of[block.twin] = block
            loop = self.owner[block][0]
            made = self.defs.get(loop.args[0]) if loop.is_loop else None
            if made and made.function is reversed:
                self.items[block.twin.params[0]] = block.params[0]
        for op in block.ops:
            self.span = op.span
            like = op.prim.like if op.prim else ()
            op.args = [self.resolve(arg, k not in like) for k, arg in enumerate(op.args)]
            for region in op.regions:
                self.scan(region)
            done.append(op)
        block.yields = [self.resolve(value) for value in block.yields]
        block.ops = done
        if block.twin in self.tapes and self.tapes[block.twin].reverse is block:
            self.write_tape(self.tapes.pop(block.twin))
        self.reverse_of.pop(block.twin, None)  # type: ignore[arg-type]
        del self.stack[block]
        block.twin = None

    def is_visible(self, value: Value) -> bool:
        return not isinstance(value, Var) or self.home[value] in self.stack

    def is_free(self, value: Value, depth: int = MAX_RECOMPUTED) -> bool:
        """Whether the value can be had again without storing anything."""
        if self.is_visible(value) or value in self.items:
            return True
        op = self.defs.get(value)
        cheap = depth > 0 and op is not None and self.is_cheap(op)
        return cheap and all(self.is_free(arg, depth - 1) for arg in op.args)  # type: ignore[union-attr]

    def is_cheap(self, op: Op) -> bool:
        function, types = op.function, [arg.type for arg in op.args]
        if op.code == "let" or any(function is f for f in _SPELLED_OUT):
            return True
        if any(function is f for f in (*_ARITHMETIC, *_COMPARISONS)):
            return all(t.is_scalar for t in types)
        if not (types and types[0].only(ty.NUMERIC)):
            return False
        if function is syntax.read:
            sites = memory(types[0])
            fixed = not any(site.written for site in sites) and not (
                self.unseen and OUTSIDE in sites
            )
            in_pullback = any(self.owner.get(b, (op,))[0].code == "pullback" for b in self.stack)
            view = op.result.type.only(ty.ARRAY)
            return is_basic_index(types[1]) and (view or fixed and not in_pullback)
        return function is len or function is np.shape or function is np.transpose

    def is_test_of_saved(self, op: Op) -> bool:
        """Whether the operation compares named numbers, which reads better than a saved flag."""
        named = [arg for arg in op.args if not self.is_free(arg)]
        simple = len(named) == 1 and getattr(named[0], "keep", False)
        return simple and any(op.function is f for f in _COMPARISONS) and self.is_cheap(op)

    def outermost_loop(self, block: Block) -> Op | None:
        """The outermost loop between a forward block and where it is read from.

        A list must not outlive a `try`, which may fail with the list half filled.
        """
        found = None
        while block not in self.stack and self.owner[block][0].code != "try":
            op, block = self.owner[block]
            found = op if op.is_loop else found
        return found

    def resolve(self, value: Value, whole: bool = True) -> Value:
        if not isinstance(value, Var) or self.is_visible(value):
            return value
        if value in self.items:
            return self.items[value]
        block, op = self.home[value], self.defs.get(value)
        reverse, loop = self.reverse_of.get(block), self.outermost_loop(block)
        spelled = (
            op and any(op.function is f for f in _SPELLED_OUT) and not op.result.type.reachable()
        )
        compared = op and any(op.function is f for f in _COMPARISONS)
        if op and (
            spelled
            or (loop or compared)
            and self.is_free(value)
            or loop
            and self.is_test_of_saved(op)
        ):
            return self.recompute(value, op, reverse or next(reversed(self.stack)))
        if reverse is None or loop is None:
            return self.resolve(self.export(value), whole)
        tape = self.tapes.setdefault(block, _Tape(block, reverse, loop))
        if value not in tape.values:
            tape.values[value] = replace(value)
            self.home[tape.values[value]] = reverse
        if whole:
            tape.whole.add(value)
        return tape.values[value]

    def recompute(self, value: Var, op: Op, block: Block) -> Var:
        if (block, value) not in self.again:
            args = [self.resolve(arg) for arg in op.args]
            deepest = [
                b for b in self.stack if b is block or any(self.home.get(a) is b for a in args)
            ]
            block = deepest[-1]
            copy = self.again[block, value] = replace(value)
            self.stack[block].append(replace(op, args=args, results=[copy], span=self.span))
            self.home[copy] = block
        return self.again[block, value]

    def export(self, value: Var) -> Var:
        """Make a value of a branch one of the results of its operation."""
        if value not in self.exported:
            block = self.home[value]
            op, outer = self.owner[block]
            if value in block.yields:
                self.exported[value] = op.results[block.yields.index(value)]
            else:
                self.exported[value] = replace(value)
                self.home[self.exported[value]] = outer
                op.results.append(self.exported[value])
                for region in op.regions:
                    region.yields.append(value if region is block else UNBOUND)
        return self.exported[value]

    def write_tape(self, tape: _Tape) -> None:
        forward, loop = tape.forward, tape.loop
        outer = self.owner[loop.regions[0]][1]
        store: Value = Var(
            "tape", Type(ty.LIST, sites=frozenset({Site(ty.LIST, written=True)})), True
        )
        assert isinstance(store, Var)
        ops = self.stack.get(outer, outer.ops)
        ops.insert(ops.index(loop), _apply(syntax.make_list, [], [store], loop))
        self.home[store] = outer

        # Push as soon as the values exist, which leaves a final `if` free to end in `break`.
        after = [
            k + 1
            for k, op in enumerate(forward.ops)
            if op.code == "require" or tape.values.keys() & op.results
        ]
        pushes, items = [], list[Value]()
        for value in tape.values:
            items.append(value)
            if value not in tape.whole and value.type.kinds & ty.ARRAY and value in self.defs:
                items[-1] = Var(type=value.type)
                pushes.append(_apply(outline, [value], [items[-1]], loop))  # type: ignore[list-item]
        if len(items) > 1:
            row = Var(type=ty.tuple_of(item.type for item in items))
            pushes.append(_apply(syntax.make_tuple, items, [row], loop))
            items = [row]
        pushes.append(_apply(list.append, [store, items[0]], [Var(type=Type(ty.NONE))], loop))
        at = max(after, default=0)
        forward.ops[at:at] = pushes

        store = self.resolve(store)
        if any(self.owner.get(block, (loop,))[0].code == "pullback" for block in self.stack):
            # A pullback can be called again, so it uses up a copy.
            first = self.reverse_of[loop.regions[0]]
            block, copy = self.owner[first][1], Var("saved", store.type, True)
            self.stack[block].append(_apply(list, [store], [copy], loop))
            self.home[copy], store = block, copy
        pop = _apply(list.pop, [store], list(tape.values.values()), loop)
        pop.span = None
        tape.reverse.ops.insert(0, pop)


def save_values(function: Function) -> None:
    _Saver(function.body).scan(function.body)
