"""Stores the forward values that the reverse sweep reads, and no others.

    for i in range(n):                    tape = []
      y = sin x                           for i in range(n):
    for i in reversed(range(n)):    ->      y = sin x; append tape, y
      dx = mul dy, y                      for i in reversed(range(n)):
                                            y = pop tape; dx = mul dy, y

Before this pass, a block of the reverse sweep reads the variables of the forward block that it
reverses as if they were still there. Afterwards every variable is read only where Python
would have it. Each block in a loop gets a list of its own, and what is cheap is computed again
instead. A value from a branch outside any loop needs no list: it becomes a result of the `if`.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, field, replace

import numpy as np

from s2s.errors import Span
from s2s.helpers.adjoints import outline
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.boundaries import stretches
from s2s.ir.nodes import (
    UNBOUND,
    Block,
    Function,
    Op,
    Value,
    Var,
    blocks,
    constant,
    defined,
    defined_flat,
)
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import COMPARISONS, is_constant_formula, memory
from s2s.ir.recursion import deep
from s2s.ir.types import OUTSIDE, Type
from s2s.passes.memory.writer import POP_FOR_TRIP, Writer, applied, mutable
from s2s.rules.inference import is_basic_index

_SPELLED_OUT = (slice, range, syntax.make_tuple)  # they are written in place, never stored
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.neg, operator.floordiv)
_LOGIC = (operator.and_, operator.or_, operator.invert, np.logical_and, np.logical_or)
MAX_RECOMPUTED = 4  # the depth of an expression that is computed again


@dataclass
class _Tape:
    """What one forward block hands to its reverse block."""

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
        self.items: dict[Value, Var] = {}  # of reversed loops, for those of the forward loops
        self.span: Span | None = None  # of the operation whose operands are being found
        self.exported: dict[Var, Var] = {}
        self.tapes: dict[Block, _Tape] = {}

    @deep
    def scan(self, block: Block) -> None:
        done = self.stack[block] = []
        if block.forward:
            self.open_reverse(block.forward, block)
        for op in block.ops:
            self.span = op.span
            like = op.prim.like if op.prim else ()
            op.args = [self.resolve(arg, k not in like) for k, arg in enumerate(op.args)]
            for region in op.regions:
                self.scan(region)
            done.append(op)
        block.yields = [self.resolve(value) for value in block.yields]
        block.ops = done
        if block.forward:
            self.close_reverse(block.forward, block)
        del self.stack[block]
        block.forward = None

    def open_reverse(self, forward: Block, reverse: Block) -> None:
        self.reverse_of[forward] = reverse
        loop, _ = self.owner[reverse]
        iterable = self.defs.get(loop.args[0]) if loop.is_loop else None
        if iterable and iterable.function is reversed:
            self.items[forward.params[0]] = reverse.params[0]

    def close_reverse(self, forward: Block, reverse: Block) -> None:
        if forward in self.tapes and self.tapes[forward].reverse is reverse:
            self.write_tape(self.tapes.pop(forward))
        self.reverse_of.pop(forward, None)

    def in_pullback(self) -> bool:
        owners = (self.owner[block][0] for block in self.stack if block in self.owner)
        return any(op.code is Opcode.PULLBACK for op in owners)

    def is_visible(self, value: Value) -> bool:
        return not isinstance(value, Var) or self.home[value] in self.stack

    def is_free(self, value: Value, depth: int = MAX_RECOMPUTED) -> bool:
        """Whether the value can be had again without storing anything."""
        if self.is_visible(value) or value in self.items:
            return True
        op = self.defs.get(value)
        if depth == 0 or op is None or not self.is_cheap(op):
            return False
        return all(self.is_free(arg, depth - 1) for arg in op.args)

    def is_cheap(self, op: Op) -> bool:
        if op.code is Opcode.LET or op.applies(*_SPELLED_OUT) or is_constant_formula(op):
            return True
        by_number = op.function is operator.truediv and not isinstance(op.args[1], Var)
        by_number |= (
            op.function is operator.pow
            and constant(op.args[1]) == 2
            and self.is_visible(op.args[0])
        )
        if op.applies(*_ARITHMETIC, *COMPARISONS) or by_number:
            return all(arg.type.is_scalar for arg in op.args)
        if not (op.args and op.args[0].type.only(ty.NUMERIC)):
            return False
        if op.function is syntax.read:
            source, index = op.args[0].type, op.args[1].type
            view = op.result.type.only(ty.ARRAY)
            return is_basic_index(index) and (view or self.is_unchanged(source))
        return op.applies(len, np.shape, np.transpose)

    def is_unchanged(self, held: Type) -> bool:
        """Whether an array of this type still holds what the forward sweep saw."""
        sites = memory(held)
        written = any(site.written for site in sites) or (self.unseen and OUTSIDE in sites)
        return not written and not self.in_pullback()

    def is_test_of_saved(self, op: Op) -> bool:
        """Whether the operation compares named numbers, which reads better than a saved flag."""
        if not (op.applies(*COMPARISONS) and self.is_cheap(op)):
            return False
        saved = [arg for arg in op.args if isinstance(arg, Var) and not self.is_free(arg)]
        return len(saved) == 1 and saved[0].keep

    def is_mask_of_fixed(self, value: Value, depth: int = MAX_RECOMPUTED) -> bool:
        """Whether an array only compares numbers with arrays that are still there as they were."""
        op = self.defs.get(value)
        if not (depth and op and value.type.only(ty.ARRAY) and self.is_unchanged(value.type)):
            return False
        if op.applies(*_LOGIC):
            return all(self.is_mask_of_fixed(arg, depth - 1) for arg in op.args)
        return op.applies(*COMPARISONS) and all(
            arg.type.is_scalar
            or (arg.type.only(ty.ARRAY) and self.is_free(arg) and self.is_unchanged(arg.type))
            for arg in op.args
        )

    def is_better_recomputed(self, value: Var, op: Op, in_loop: bool) -> bool:
        if op.applies(*_SPELLED_OUT) and not op.result.type.reachable():
            return True
        if in_loop:
            return self.is_free(value) or self.is_test_of_saved(op) or self.is_mask_of_fixed(value)
        return op.applies(*COMPARISONS) and self.is_free(value)

    def outermost_loop(self, block: Block) -> Op | None:
        """The outermost loop between a forward block and where it is read from.

        A list must not outlive a `try`, which may fail with the list half filled.
        """
        found = None
        while block not in self.stack and self.owner[block][0].code is not Opcode.TRY:
            op, block = self.owner[block]
            found = op if op.is_loop else found
        return found

    @deep
    def resolve(self, value: Value, whole: bool = True) -> Value:
        """What stands for the value here. Without `whole`, only its shape and dtype are read."""
        if not isinstance(value, Var) or self.is_visible(value):
            return value
        if value in self.items:
            return self.items[value]
        block, op = self.home[value], self.defs.get(value)
        reverse, loop = self.reverse_of.get(block), self.outermost_loop(block)
        if op and self.is_better_recomputed(value, op, in_loop=loop is not None):
            return self.recompute(value, op, reverse or next(reversed(self.stack)))
        if reverse is None or loop is None:
            return self.resolve(self.export(value), whole)
        tape = self.tapes.setdefault(block, _Tape(block, reverse, loop))
        if value not in tape.values:
            tape.values[value] = value.again()
            self.home[tape.values[value]] = reverse
        if whole:
            tape.whole.add(value)
        return tape.values[value]

    def recompute(self, value: Var, op: Op, block: Block) -> Var:
        if (block, value) not in self.again:
            args = [self.resolve(arg) for arg in op.args]
            homes = {block, *(self.home.get(arg) for arg in args)}
            block = next(inner for inner in reversed(self.stack) if inner in homes)
            copy = self.again[block, value] = value.again()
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
                self.exported[value] = value.again()
                self.home[self.exported[value]] = outer
                op.results.append(self.exported[value])
                for region in op.regions:
                    region.yields.append(value if region is block else UNBOUND)
        return self.exported[value]

    def write_tape(self, tape: _Tape) -> None:
        tape.values = {
            v: tape.values[v] for v in defined_flat(tape.forward) if v in tape.values
        } | tape.values
        store = self.start_list(tape.loop)
        at = _first_place_to_push(tape)
        tape.forward.ops[at:at] = self.pushes(tape, store)
        source = self.resolve(store)
        if self.in_pullback():
            source = self.copy_list(source, tape.loop)
        popping = POP_FOR_TRIP if tape.forward is tape.loop.regions[0] else list.pop
        pop = applied(popping, [source], list(tape.values.values()))
        tape.reverse.ops.insert(0, pop)

    def start_list(self, loop: Op) -> Var:
        """Make an empty list just before the loop."""
        _, outer = self.owner[loop.regions[0]]
        store = Var("tape", mutable(ty.LIST), keep=True)
        ops = self.stack.get(outer, outer.ops)
        ops.insert(ops.index(loop), applied(syntax.make_list, [], [store], loop.span))
        self.home[store] = outer
        return store

    def copy_list(self, store: Value, loop: Op) -> Var:
        """A pullback can be called again, so it uses up a copy, made before it undoes the loop."""
        _, outer = self.owner[self.reverse_of[loop.regions[0]]]
        copy = Var("saved", store.type, keep=True)
        self.stack[outer].append(applied(list, [store], [copy], loop.span))
        self.home[copy] = outer
        return copy

    def pushes(self, tape: _Tape, store: Var) -> list[Op]:
        """The operations that append one trip's values to the list."""
        code, items = Writer(tape.loop.span), []
        for value in tape.values:
            only_shape = value not in tape.whole and value.type.kinds & ty.ARRAY
            outlined = only_shape and value in self.defs
            items.append(code.apply(outline, [value], value.type) if outlined else value)
        code.push(store, items)
        return code.ops


def _first_place_to_push(tape: _Tape) -> int:
    """Pushing as soon as the values exist leaves a final `if` free to end in `break`."""
    place = 0
    for k, op in enumerate(tape.forward.ops):
        if op.code is Opcode.REQUIRE or tape.values.keys() & op.results:
            place = k + 1
    around = (stretch.inside for stretch in stretches(tape.forward))
    return max(
        [place, *(inside.stop + 1 for inside in around if inside.start <= place <= inside.stop)]
    )


def save_values(function: Function) -> None:
    _Saver(function.body).scan(function.body)
