"""Tidies the derivative's arithmetic as a person would: signs, numbers, and shared factors.

    t = -1.0 / max(y.size, 1)
    dp = -t * (1 - y) / (1 - p)        ->      dp = ((1 - y) / (1 - p) - y / p) / y.size
    dp += t * y / p

The model's own operations are left alone, so its value keeps every bit. The pass runs before
`save`, and leaves the operations that it makes needless for dead code removal.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np

from s2s.helpers.adjoints import divide, drop_discarded, spread, unbroadcast, where_used
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, constant, definitions, uses, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import reads, writes_within
from s2s.ir.recursion import deep
from s2s.ir.types import OUTSIDE
from s2s.passes.polish.products import (
    DIVISIONS,
    Factor,
    Formula,
    Product,
    Unwritable,
    is_inexact,
    is_numpy,
)

_ARITHMETIC = (operator.mul, operator.neg, *DIVISIONS)
# Each is linear in the argument at this position, so a minus sign can go outside.
_LINEAR = {unbroadcast: 0, np.sum: 0, drop_discarded: 1, where_used: 1}
_MAX_FACTORS = 8


def _number(value: Value) -> float | None:
    plain = isinstance(value, Const) and not value.name and type(value.value) in (int, float)
    return constant(value) if plain and math.isfinite(constant(value)) else None


def _is_named(value: Value) -> bool:
    return isinstance(value, Var) and value.keep


def _is_real(value: Value) -> bool:
    return value.type.only(ty.NUMERIC) and value.type.is_real


class _Algebra:
    def __init__(self, function: Function, for_reading: bool) -> None:
        self.for_reading = for_reading
        self.defs, self.counts = definitions(function.body), Counter[Value](uses(function.body))
        self.same: dict[Value, Value] = {}
        self.place: dict[Op, tuple[Block, int]] = {}  # its block, and the writes before it there
        self.here: tuple[Block, int] = function.body, 0
        # Straight-line scalar code shows its seed, as in `dz = 1.0`, as a textbook does.
        self.shows_seeds = not any(
            op.is_loop or any(r.type.kinds & ty.ARRAY for r in op.results)
            for op in walk(function.body)
        )

    # Reading terms

    def temporary(self, value: Value) -> Op | None:
        """The derivative's operation that makes the value, if it can be done here instead."""
        op = self.defs.get(value)
        if op is None or not op.derived or op not in self.place or value.type.written:
            return None
        block, writes = self.place[op]
        changing = any(site.written or site is OUTSIDE for site in reads(op))
        if block is not self.here[0] or changing and writes != self.here[1]:
            return None
        return op

    def count(self, op: Op) -> Factor | None:
        """The divisor, if it is a number of entries that may move to the end of a product."""
        bottom, made = op.args[1], self.defs.get(op.args[1])
        if not (self.for_reading and bottom.type.is_integer and isinstance(bottom, Var)):
            return None
        if made and made.derived and made.function is max and constant(made.args[-1]) == 1:
            return Factor(bottom, op.function, made.args[0]) if len(made.args) == 2 else None
        return Factor(bottom, op.function)

    def read(self, value: Value) -> Product:
        if (number := _number(value)) is not None:
            return Product(number)
        op = self.temporary(value)
        if op and op.result.keep and not (op.function is operator.mul and _number(op.args[0]) == 1):
            op = None
        if op and op.applies(*_ARITHMETIC) and all(map(_is_real, op.args)) and is_inexact(value):
            if op.function is operator.neg and self.counts[value] > 1:
                return Product(-1, (Factor(op.args[0]),))
            found = self.of_operation(op)
            alone = self.counts[value] == 1 and len(found.factors) < _MAX_FACTORS
            scaled = (
                value.type.is_scalar and len(found.factors) == 1 and op.function is operator.mul
            )
            if alone or scaled or not found.factors:
                return found
        return Product(1, (Factor(value),))

    def of_operation(self, op: Op) -> Product:
        left = self.read(op.args[0])
        if op.function is operator.neg:
            return left.negated()
        if op.function is not operator.mul:
            if count := self.count(op):
                return left.times(Product(counts=(count,)))
            python = all(arg.type.kinds & ty.NUMBER for arg in op.args)
            function = divide if op.function is operator.truediv and not python else op.function
            if any(self.is_quotient_by(factor, op.args[1]) for factor in left.factors):
                function = operator.truediv
            return left.times(Product(1, (Factor(op.args[1], function),)))
        right, whole = self.read(op.args[1]), op.result.type
        # What is smaller than the result is cheaper to work out by itself.
        shapes = [factor.value.type.shape for factor in right.factors]
        large = all(
            ty.fills(shape, whole.shape) or whole.rank is None and shape != () for shape in shapes
        )
        plain = all(f.function is operator.mul and is_inexact(f.value) for f in right.factors)
        signed = abs(right.number) == 1 and len(shapes) == 1 and not right.counts
        if left.factors and not (plain and (large or signed)):
            right = Product(1, (Factor(op.args[1]),))
        return left.times(right)

    def is_quotient_by(self, factor: Factor, bottom: Value) -> bool:
        """If so, and the model did not raise on a zero there, then the factor is NumPy's."""
        made = self.defs.get(factor.value)
        return bool(made and made.function is operator.truediv and made.args[1] is bottom)

    def measured(self, product: Product) -> list[Value | None]:
        """For each count, the array of which it is the size."""
        made = [self.defs.get(count.plain or count.value) for count in product.counts]
        return [op.args[0] if op and op.function is np.size else None for op in made]

    # Rewriting

    def written(self, code: Formula, product: Product) -> Value:
        if not math.isfinite(product.number):
            raise Unwritable
        rounded = float(f"{product.number:.8g}")  # so that 3 * 0.1 is written as 0.3
        if abs(rounded - product.number) <= math.ulp(rounded):
            product = product._replace(number=rounded)
        return code.product(product, self.measured(product))

    def adds_in_place(self, op: Op) -> bool:
        first = op.args[0]
        return op.function is syntax.accumulate and (first not in self.defs or _is_named(first))

    def of_sum(self, code: Formula, op: Op) -> Value | None:
        first, made = op.args[0], self.temporary(op.args[0])
        # The terms that one line of the model gives make one formula.
        along = made and made.span and op.span and made.span.statement == op.span.statement
        if made and along and self.counts[first] == 1 and made.result.name == op.result.name:
            made.result.keep &= self.shows_seeds or self.adds_in_place(made)
        a, b = self.read(first), self.read(op.args[1])
        if op.function is operator.sub:
            b = b.negated()
        if not (a.factors or a.counts or b.factors or b.counts):
            return self.written(code, Product(a.number + b.number))
        shared = Product(1, (), a.counts if a.counts == b.counts else ())
        if abs(a.number) == abs(b.number) != 0:
            shared = shared._replace(number=abs(a.number))
        # What is left of a term must not be a division of Python's numbers, which may raise.
        pairs = len(a.factors) == len(b.factors) == 2 and a.counts == b.counts
        rest = (*a.factors[1:], *b.factors[1:])
        safe = all(f.function is operator.mul or is_numpy(f.value) for f in rest)
        if pairs and safe and a.factors[0] == b.factors[0]:
            shared = shared._replace(factors=a.factors[:1])
        if not (a.factors and b.factors):
            shared = Product()
        if shared == Product() and not a.number < 0 < b.number:
            return None
        if a.number < 0 and b.number < 0:
            shared = shared.negated()
        a, b = (
            Product(p.number / shared.number, p.factors[len(shared.factors) :], p.counts)._replace(
                counts=() if shared.counts else p.counts
            )
            for p in (a, b)
        )
        if a.number < 0:
            a, b = b, a
        function, b = (operator.sub, b.negated()) if b.number < 0 else (operator.add, b)
        total = code.apply(function, self.written(code, a), self.written(code, b))
        return self.written(code, shared.times(Product(1, (Factor(total),))))

    def of_linear(self, code: Formula, op: Op) -> Value | None:
        k = _LINEAR[op.function]
        mask = self.defs.get(op.args[0])
        if k and mask and mask.derived and mask.function is operator.neg:
            op.args[0] = op.args[0] if mask.args[0].type.written else mask.args[0]
        filled = self.defs.get(op.args[k])
        if k and filled and filled.derived and not filled.regions and self.counts[op.args[k]] == 1:
            filled.result.keep = False  # it is not the derivative until it has been guarded
        if op.function is np.sum and len(op.args) == 1 and filled and filled.function is spread:
            return self.of_constant_sum(code, filled)
        term = self.read(op.args[k])
        if term.number >= 0 or not term.factors:
            return None
        args = [*op.args[:k], self.written(code, term.negated()), *op.args[k + 1 :]]
        code.ops.append(replace(op, args=args, results=[Var(type=op.result.type)]))
        return code.apply(operator.neg, code.ops[-1].result)

    def of_constant_sum(self, code: Formula, filled: Op) -> Value | None:
        """The sum of one finite number for each entry of an array."""
        term = self.read(filled.args[0])
        if term.factors:
            return None
        size = code.apply(np.float64, code.size(filled.args[1]))
        return self.written(code, term.times(Product(1, (Factor(size),))))

    def formula(self, code: Formula, op: Op) -> Value | None:
        if op.applies(*_LINEAR):
            return self.of_linear(code, op)
        if not all(map(_is_real, op.args)):
            return None
        if op.applies(syntax.accumulate, operator.add, operator.sub):
            return self.of_sum(code, op)
        return self.written(code, self.of_operation(op)) if op.applies(*_ARITHMETIC) else None

    def rewritten(self, op: Op) -> list[Op]:
        """The operations to run in place of this one."""
        code, result = Formula(op), op.result
        with suppress(Unwritable):
            found = self.formula(code, op)
            if found is None or not code.stands_for(found, result):
                return [op]
            if not code.ops or found is not code.ops[-1].result:
                if found.type.written or self.shows_seeds and result.keep:
                    return [op]
                made = self.defs.get(found)
                if (
                    result.keep
                    and made
                    and made.derived
                    and made.results == [found]
                    and not made.result.keep
                ):
                    made.result.name, made.result.keep = result.name, True
                self.same[result] = found
                self.counts[found] += self.counts[result] - 1
                return code.ops
            code.ops[-1].results = [result]
            self.counts.update(new.result for new in code.ops[:-1])
            return code.ops
        return [op]

    @deep
    def scan(self, block: Block) -> None:
        done: list[Op] = []
        writes = 0
        for op in block.ops:
            op.args = [self.same.get(arg, arg) for arg in op.args]
            for region in op.regions:
                self.scan(region)
            self.here, new = (block, writes), [op]
            if op.derived and len(op.results) == 1 and not op.result.type.written:
                if op.code is Opcode.LET and _number(op.args[0]) and not self.shows_seeds:
                    self.same[op.result] = op.args[0]
                elif op.prim and is_inexact(op.result) and _is_real(op.result):
                    new = self.rewritten(op)
            for each in new:
                self.place[each] = self.here
                self.defs.update(dict.fromkeys(each.results, each))
            done += new
            writes += bool(op.regions or writes_within(op))
        block.ops, block.yields = done, [self.same.get(value, value) for value in block.yields]


def tidy_algebra(function: Function, for_reading: bool) -> None:
    """`for_reading` allows a form that is plainer, though it takes one more pass over an array."""
    _Algebra(function, for_reading).scan(function.body)
