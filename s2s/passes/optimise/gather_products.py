"""Turns a loop's products of one matrix with each row or column of another into a single product.

    for i in range(n):                        products = xs[:n] @ W.T
        h = tanh(W @ xs[i] + h)       ->      for i in range(n):
                                                  h = tanh(products[i] + h)

BLAS does that several times as fast, in both sweeps. The matrix may also be cut at the counter, as
in `data[:, i] @ data[:, i + 1 :]`, since about half of the whole product is then needed.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Function, Op, Value, Var, blocks, constant, defined, definitions
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import memory, writes_within
from s2s.rules.registry import primitive

WHOLE = slice(None)
MAX_OFFSET = 4


def _is_none(value: Value) -> bool:
    return constant(value) is None


class _Writer:
    def __init__(self, product: Op) -> None:
        self.span, self.ops = product.span, list[Op]()

    def apply(self, function: Any, args: list[Value], held: ty.Type) -> Var:
        prim = primitive(function)
        self.ops.append(Op(Opcode.APPLY, args, [Var(None, held)], span=self.span, prim=prim))
        return self.ops[-1].result

    def cut(self, *bounds: Value) -> Value:
        if all(map(_is_none, bounds)):
            return Const(WHOLE)
        return self.apply(slice, list(bounds), ty.Type(ty.SLICE))

    def read(self, source: Value, items: list[Value], shape: ty.Shape) -> Var:
        index = self.apply(syntax.make_tuple, items, ty.tuple_of(item.type for item in items))
        return self.apply(syntax.read, [source, index], source.type._replace(shape=shape))

    def turned(self, matrix: Value) -> Var:
        return self.apply(np.transpose, [matrix], matrix.type._replace(shape=(None, None)))

    def leading(self, matrix: Value, axis: int, stop: Value) -> Value:
        """The first rows or columns of a matrix."""
        if _is_none(stop):
            return matrix
        items = [*[Const(WHOLE)] * axis, self.cut(Const(None), stop)]
        return self.read(matrix, items, (None, None))


class _Loop:
    def __init__(self, loop: Op, stop: Value, defs: dict[Value, Op]) -> None:
        (self.body,), self.stop, self.defs = loop.regions, stop, defs
        self.counter, self.changed = self.body.params[0], writes_within(loop)
        self.own = set(defined(self.body))

    def made_by(self, value: Value, *functions: Any) -> list[Value]:
        op = self.defs.get(value)
        return op.args if op and op.applies(*functions) and not any(op.names) else []

    def is_fixed_matrix(self, value: Value) -> bool:
        held = value.type
        plain = held.only(ty.ARRAY) and held.rank == 2 and held.dtype is not None
        return plain and value not in self.own and not memory(held) & self.changed

    def part(self, value: Value) -> tuple[Value, int, Value] | None:
        """The matrix, the axis and the index, if the value is indexed along one axis of one."""
        args = self.made_by(value, syntax.read)
        if not (args and self.is_fixed_matrix(args[0])):
            return None
        items = self.made_by(args[1], syntax.make_tuple) or args[1:]
        picked = [(axis, item) for axis, item in enumerate(items) if constant(item) != WHOLE]
        return (args[0], *picked[0]) if len(picked) == 1 and len(items) <= 2 else None

    def follows_counter(self, value: Value, most: int) -> bool:
        base, offset = self.made_by(value, operator.add) or (value, Const(0))
        return base is self.counter and type(k := constant(offset)) is int and 0 <= k <= most

    def triangle(self, index: Value) -> tuple[Value, list[Value]] | None:
        """How far a slice with one end at the counter can reach, and its bounds within that."""
        bounds = self.made_by(index, slice)
        if len(bounds) < 2 or not all(map(_is_none, bounds[2:])):
            return None
        start, stop = bounds[:2]
        if self.follows_counter(start, MAX_OFFSET) and stop not in self.own:
            return stop, [start, Const(None)]
        if _is_none(start) and self.follows_counter(stop, 1):
            return self.stop, [start, stop]
        return None

    def gather(self, op: Op) -> list[Op]:
        """Make a product read its result from a larger one. Returns what computes that."""
        # `free` is the matrix's axis that is not summed over.
        for free, (matrix, vector) in enumerate((op.args, op.args[::-1])):
            vectors = self.part(vector)
            if not vectors or vectors[2] is not self.counter:
                continue
            reach: Value = Const(None)
            bounds: list[Value] = [Const(None)]
            if not self.is_fixed_matrix(matrix):
                part = self.part(matrix)
                if not (part and part[1] == free and (ends := self.triangle(part[2]))):
                    continue
                matrix, (reach, bounds) = part[0], ends
            ahead, inside = _Writer(op), _Writer(op)
            left = ahead.leading(vectors[0], vectors[1], self.stop)
            right = ahead.leading(matrix, free, reach)
            pair = [
                ahead.turned(left) if vectors[1] else left,
                right if free else ahead.turned(right),
            ]
            sites = frozenset({ty.Site(ty.ARRAY, active=op.result.type.varied)})
            held = op.result.type._replace(shape=(None, None), sites=sites)
            products = ahead.apply(operator.matmul, pair, held)
            products.name = "products"
            row = inside.read(products, [self.counter, inside.cut(*bounds)], (None,))
            at = self.body.ops.index(op)
            self.body.ops[at:at] = inside.ops
            op.prim, op.args, op.names = primitive(np.array), [row], ()
            return ahead.ops
        return []


def _stop_of(loop: Op, defs: dict[Value, Op]) -> Value | None:
    """Where a loop ends, if it counts up from about zero and is never left early."""
    made = defs.get(loop.args[0]) if loop.code is Opcode.FOR else None
    if not (made and made.applies(range)) or constant(loop.regions[0].yields[0]) is not False:
        return None
    *start, stop = made.args
    from_zero = not start or len(start) == 1 and constant(start[0]) in range(MAX_OFFSET)
    return stop if from_zero else None


def gather_products(function: Function) -> None:
    every = list(blocks(function.body))
    if any(block.forward for block in every):
        return  # an inner derivative's reverse sweep reads the values of the loop as it is
    defs = definitions(function.body)
    for block in every:
        for loop in list(block.ops):
            if (stop := _stop_of(loop, defs)) is None:
                continue
            for op in [op for op in loop.regions[0].ops if len(op.args) == 2 and not any(op.names)]:
                if op.applies(operator.matmul, np.matmul, np.dot) and op.result.type.varied:
                    at = block.ops.index(loop)
                    block.ops[at:at] = _Loop(loop, stop, defs).gather(op)
