"""Rewrites the derivative's array arithmetic in forms that NumPy runs faster.

    t = mul a, b         ->    s = vdot a, b
    s = sum t

    t = mul 2, matrix    ->    t = mul 2, column
    d = mul column, t          d = mul t, matrix

The model's own operations are left alone, so its value keeps every bit. The pass runs after `save`
and before `in_place`, and leaves the operations that it makes needless for dead code removal.
"""

from __future__ import annotations

import itertools
import operator
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.helpers.adjoints import discard_nans, drop_discarded, scatter_add, spread
from s2s.helpers.arrays import share
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, blocks, constant, uses
from s2s.ir.payloads import Hint
from s2s.ir.primitive import (
    ELEMENTWISE,
    GENERAL,
    NEGATIONS,
    PRODUCTS,
    QUOTIENTS,
    Primitive,
    reads,
    writes,
)
from s2s.rules.registry import primitive

_VDOT, _DISCARD_NANS = Primitive(np.vdot, GENERAL), Primitive(discard_nans, GENERAL)
_PRODUCTS = operator.mul, syntax.scale


def _is_real_array(value: Value) -> bool:
    return value.type.only(ty.ARRAY) and value.type.numbers == ty.REAL and bool(value.type.rank)


def _fills(value: Value, result: Value) -> bool:
    return _is_real_array(value) and ty.fills(value.type.shape, result.type.shape)


class _Respeller:
    def __init__(self, block: Block, counts: Counter[Any]) -> None:
        self.counts = counts
        self.defs: dict[Value, Op] = {op.result: op for op in block.ops if op.results}
        self.since_write: set[Op] = set()

    def temporary(self, value: Value) -> Op | None:
        """The operation that makes the value, if it is the derivative's and has one reader."""
        op = self.defs.get(value)
        return op if op and op.derived and op.prim and self.counts[value] == 1 else None

    def operands(self, value: Value, *functions: Any) -> list[Value]:
        """The arguments of a temporary that one of the functions makes, if they are unchanged."""
        op = self.temporary(value)
        if op is None or op.function not in functions:
            return []
        changed = op not in self.since_write and any(site.written for site in reads(op))
        return [] if changed else op.args

    def respell(self, op: Op) -> list[Op]:
        if op.function is np.sum and len(op.args) == 1:
            self.sum_of_products(op)
        elif op.function is drop_discarded or op.payload is Hint.DROPS_DISCARDED:
            self.guard(op)
        elif op.function is np.where and len(op.args) == 3 and constant(op.args[2]) == 0:
            self.guard_of_choice(op)
        elif (
            op.function is syntax.accumulate_at
            or op.function is scatter_add
            and _is_real_array(op.args[0])
        ):
            self.added_spread(op)
        elif op.function in _PRODUCTS:
            return [*self.scale_the_smaller(op), op]
        return [op]

    def sum_of_products(self, op: Op) -> None:
        factors = self.operands(op.args[0], *_PRODUCTS)
        double = op.result.type.dtype == np.dtype(float)  # BLAS does not sum pairwise
        if factors and double and all(_fills(factor, op.args[0]) for factor in factors):
            op.prim, op.args, op.names = _VDOT, list(factors), ()

    def guard(self, op: Op) -> None:
        """A new array may be passed on as it is, when it has nothing to drop."""
        used, g = op.args[:2]
        made = self.temporary(g)
        new = made and made.prim and made.prim.derivative == ELEMENTWISE and not made.prim.view
        new = new or made and made.function is share
        whole = ty.fills(g.type.shape, op.result.type.shape)
        if new and whole and g.type.numbers == ty.REAL and not g.type.is_scalar:
            op.prim, op.args, op.names, op.payload = _DISCARD_NANS, [used, g], (), None

    def guard_of_choice(self, op: Op) -> None:
        """After `np.maximum`, the partial has already zeroed all that is not chosen, bar NaNs."""
        used, g = op.args[:2]
        if not self.is_zero_unless(used, g):
            return
        if self.operands(used, operator.ne)[:1] == [g] and self.counts[g] == 2:
            self.counts[g] = 1  # the comparison goes
        self.guard(op)
        if op.prim is _DISCARD_NANS and (compared := self.operands(used, operator.ne)):
            op.args[0] = compared[0]

    def is_zero_unless(self, used: Value, g: Value) -> bool:
        mask, made = self.defs.get(used), self.defs.get(g)
        if not (mask and mask.derived and made and made.derived):
            return False
        if mask.function is np.logical_and:
            return all(self.is_zero_unless(part, g) for part in mask.args)
        if mask.function is not operator.ne or constant(mask.args[1]) != 0:
            return False
        if mask.args[0] is g:
            return made.function is share
        factors = made.args if made.applies(*_PRODUCTS, operator.neg) else []
        return any(self.is_zero_unless(used, factor) for factor in factors)

    def added_spread(self, op: Op) -> None:
        """`+=` broadcasts by itself."""
        op.args[1] = next(iter(self.operands(op.args[1], spread)), op.args[1])

    def scale_the_smaller(self, op: Op) -> list[Op]:
        """Move a constant factor from a whole array to a partner that is broadcast against it."""
        small, large = op.args
        factors = self.operands(large, operator.mul)
        if not (factors and isinstance(factors[0], Const) and _fills(factors[1], op.result)):
            return []
        stretched = isinstance(small.type.shape, tuple) and 1 in small.type.shape
        if not (stretched and _is_real_array(small)):
            return []
        scaled = Var(type=small.type._replace(sites=frozenset()))
        op.args = [scaled, factors[1]]
        return [
            replace(op, args=[factors[0], small], results=[scaled], prim=primitive(operator.mul))
        ]


def _start_shadows(block: Block, respeller: _Respeller) -> None:
    """`du = 2 * error`, in place of adding that to an array of zeros."""
    for zeros, first in list(itertools.pairwise(block.ops)):
        if not (zeros.derived and zeros.function is np.zeros_like):
            continue
        shadow, whole = zeros.result, first.function is syntax.write_add
        if not (whole and first.args[0] is shadow and constant(first.args[1]) is ...):
            continue
        term, dtype = first.args[2], shadow.type.dtype
        made = respeller.temporary(term)
        alike = _fills(term, shadow) and dtype is not None and term.type.dtype is dtype
        if made and alike and made.applies(*PRODUCTS, *QUOTIENTS, *NEGATIONS):
            made.results = [shadow]
            block.ops = [op for op in block.ops if op is not zeros and op is not first]


def use_numpy_idioms(function: Function) -> None:
    counts = Counter(uses(function.body))
    for block in blocks(function.body):
        respeller, done = _Respeller(block, counts), []
        for op in block.ops:
            done += respeller.respell(op) if op.derived else [op]
            respeller.since_write.add(op)
            if op.regions or writes(op):
                respeller.since_write.clear()
        block.ops = done
        _start_shadows(block, respeller)
