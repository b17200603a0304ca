"""Spells some steps of a derivative as a textbook does, for a module that is written to be read.

    dz @ X                                         ->    X.T @ dz
    dy[..., None] * x                              ->    np.outer(dy, x)
    np.where(c, a, 0) + np.where(~c, b, 0)         ->    np.where(c, a, b)
    the slope of np.maximum(x, y), times g         ->    np.where(x > y, g, np.where(x == y, ...))

It runs after `save`, and leaves the operations that it makes needless for dead code removal.
"""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.helpers.adjoints import where_used
from s2s.helpers.arrays import share
from s2s.helpers.linalg import invert
from s2s.helpers.shadows import shadow
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, blocks, constant, uses
from s2s.ir.primitive import reads
from s2s.passes.memory.writer import applied
from s2s.rules.registry import primitive


def _become(op: Op, function: Any, *args: Value) -> None:
    op.prim, op.args, op.names, op.payload = primitive(function), list(args), (), None


class _Speller:
    def __init__(self, block: Block, counts: Counter[Any]) -> None:
        self.counts, self.done, self.shares = counts, list[Op](), list[Op]()
        self.inverses: dict[Value, Value] = {}
        self.defs: dict[Value, Op] = {op.result: op for op in block.ops if op.results}

    def operands(self, value: Value, *functions: Any) -> list[Value]:
        """The arguments of the derivative's call that makes the value, if none is written to."""
        op = self.defs.get(value)
        found = op and op.derived and op.applies(*functions) and not any(op.names)
        return op.args if op and found and not any(site.written for site in reads(op)) else []

    def before(self, op: Op, like: Value, function: Any, *args: Value) -> Var:
        """Write a call just before the operation."""
        self.done.append(replace(op, results=[Var(type=like.type)]))
        _become(self.done[-1], function, *args)
        return self.done[-1].result

    def turned(self, op: Op, matrix: Value) -> Value:
        inner = self.operands(matrix, np.transpose)
        like = Var(type=matrix.type._replace(shape=(None, None)))
        return inner[0] if len(inner) == 1 else self.before(op, like, np.transpose, matrix)

    def vector(self, value: Value, index: Any) -> Value | None:
        """The vector of which the value is a column or a row."""
        read = self.operands(value, syntax.read)
        return read[0] if read and read[0].type.rank == 1 and constant(read[1]) == index else None

    def spell(self, op: Op) -> None:
        ranks = [arg.type.rank if arg.type.only(ty.ARRAY) else None for arg in op.args]
        if op.function is operator.matmul and ranks == [1, 2]:
            vector, matrix = op.args
            _become(op, operator.matmul, self.turned(op, matrix), vector)
        elif op.function is np.transpose and ranks == [2] and self.counts[op.args[0]] == 1:
            factors = self.operands(op.args[0], operator.matmul)
            if [x.type.rank for x in factors if x.type.only(ty.ARRAY)] == [2, 2]:
                _become(op, operator.matmul, *(self.turned(op, x) for x in reversed(factors)))
        elif op.function is operator.mul and ranks in ([2, 1], [2, 2]):
            column, last = self.vector(op.args[0], (..., None)), op.args[1]
            row = last if ranks[1] == 1 else self.vector(last, (..., None, slice(None)))
            if column and row:
                _become(op, np.outer, column, row)
        elif op.function is np.linalg.solve and len(op.args) == 2:
            self.solve(op)
        elif op.function is invert and len(op.args) == 1:
            self.inverses[op.args[0]] = op.result
        elif op.function is shadow and ranks[0] and op.args[0].type.numbers == ty.REAL:
            made = self.defs.get(op.args[0])
            if made and made.prim and not made.prim.view:  # so it has no gaps to imitate
                _become(op, np.zeros_like, op.args[0])
        elif (
            op.function is share and op.result.type.rank and op.result.type.dtype == np.dtype(float)
        ):
            self.shares.append(op)
        elif op.function is np.where and len(op.args) == 3:
            self.choice(op)
        elif op.applies(syntax.accumulate, operator.add):
            self.both_sides(op)

    def solve(self, op: Op) -> None:
        """Multiply by the inverse, if the derivative has had to work that out."""
        matrix, sides = op.args
        if matrix in self.inverses and not any(site.written for site in reads(op)):
            _become(op, operator.matmul, self.inverses[matrix], sides)

    def choice(self, op: Op) -> None:
        test, g, otherwise = op.args
        if opposite := self.operands(test, np.logical_not):
            _become(op, np.where, opposite[0], otherwise, g)
            return
        slope = next(iter(self.operands(test, operator.ne)), None)
        shares = self.operands(slope, share) if slope and constant(otherwise) == 0 else []
        factors = self.operands(g, operator.mul) if self.counts[g] == 1 else []
        if shares and factors[1:] == [slope] and g.type.rank and factors[0].type.rank:
            wins, ties, whole = *shares[:2], factors[0]
            half = self.before(op, whole, operator.mul, Const(0.5), whole)
            _become(op, np.where, wins, whole, self.before(op, g, np.where, ties, half, otherwise))

    def both_sides(self, op: Op) -> None:
        sides = [self.side(arg) if self.counts[arg] == 1 else [] for arg in op.args]
        for one, other in (sides, sides[::-1]):
            apart = len(one) == len(other) == 3 and constant(one[2]) == constant(other[1]) == 0
            if apart and one[0] is other[0] and op.result.type.kinds & ty.ARRAY:
                _become(op, np.where, one[0], one[1], other[2])
                return

    def side(self, value: Value) -> list[Value]:
        """The value as the arguments of `np.where`, if it is a masked derivative."""
        if not (masked := self.operands(value, where_used)):
            return self.operands(value, np.where)
        opposite = self.operands(masked[0], np.logical_not)
        return [opposite[0], Const(0.0), masked[1]] if opposite else [*masked, Const(0.0)]


def use_textbook_forms(function: Function) -> None:
    counts = Counter(uses(function.body))
    for block in blocks(function.body):
        speller = _Speller(block, counts)
        for op in block.ops:
            if op.derived:
                speller.spell(op)
            speller.done.append(op)
        for op in speller.shares:  # once `choice` has seen them
            wins, ties, _ = op.args
            halves = Var(type=op.result.type._replace(shape=ties.type.shape))
            speller.done.insert(
                speller.done.index(op), applied(operator.mul, [0.5, ties], [halves], op.span)
            )
            _become(op, operator.add, wins, halves)
        block.ops = speller.done
