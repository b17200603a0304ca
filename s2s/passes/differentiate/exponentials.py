"""Finds the exponentials whose overflow needs no guard.

    p = 1 / (1 + np.exp(u))        ->    du = -dp * p * (1 - p)
    z = x / np.exp(u)              ->    du = -dz * z

Step by step, the chain rule would divide by an exponential that may be infinite, and then multiply
by it. Taken as one step, the slope is finite. And `np.exp(x - np.max(x))` never overflows at all.
The same knowledge of signs shows that some roots and quotients cannot reach their poles.
"""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from s2s.ir import primitive as kinds
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value, constant
from s2s.passes.differentiate.analysis import Analysis, operands
from s2s.passes.differentiate.norms import SIZES, exponent
from s2s.passes.differentiate.writer import Writer

_DEPTH = 6  # how many operations back to look


def _number(value: Value) -> Any:
    """The value if it is a known real number, and else NaN."""
    return constant(value) if type(constant(value)) in (int, float) else math.nan


def _is_less_its_maximum(op: Op, analysis: Analysis) -> bool:
    top = analysis.defs.get(op.args[1]) if op.applies(operator.sub, np.subtract) else None
    if top is None or not top.applies(np.max, np.amax) or top.args[0] is not op.args[0]:
        return False
    options = dict(zip(top.keywords()[1:], top.args[1:]))
    aligned = not options or "keepdims" in options and constant(options["keepdims"]) is True
    return aligned and not any(arg.type.written for arg in op.args)


def sign(value: Value, analysis: Analysis, depth: int = _DEPTH) -> int:
    """1 if no entry can be negative, -1 if none can be positive, and else 0."""
    if not math.isnan(number := _number(value)):
        return 1 if number >= 0 else -1
    op = analysis.defs.get(value)
    if op is None or op.prim is None or not depth or value.type.written or not op.args:
        return 0
    if op.applies(*SIZES):
        return 1
    if not (value.type.is_real and value.type.numbers & ty.REAL):
        return 0  # it is complex, or an integer that may have wrapped round
    squares = op.applies(*kinds.PRODUCTS) and op.args[0] is op.args[1]
    if squares or exponent(op) % 2 == 0 or op.applies(np.exp, np.sqrt):
        return 1
    if op.applies(*kinds.PRODUCTS, *kinds.QUOTIENTS, *kinds.NEGATIONS, np.sum, np.mean):
        factors = op.args[:1] if op.applies(np.sum, np.mean) else op.args
        found = math.prod(sign(factor, analysis, depth - 1) for factor in factors)
        return -found if op.applies(*kinds.NEGATIONS) else found
    if op.applies(operator.add, np.add):
        signs = {sign(term, analysis, depth - 1) for term in op.args}
        return signs.pop() if len(signs) == 1 else 0
    return -1 if _is_less_its_maximum(op, analysis) else 0


def _is_positive(value: Value, analysis: Analysis) -> bool:
    op = analysis.defs.get(value)
    if op is None or value.type.written or not op.applies(operator.add, np.add, np.sqrt):
        return _number(value) > 0
    return sign(value, analysis) > 0 and any(_is_positive(arg, analysis) for arg in op.args)


def is_off_its_pole(op: Op, analysis: Analysis) -> bool:
    """Whether it is the like of `x / (1 + x**2)` or `np.sqrt(x**2 + 0.01)`."""
    at_zero = op.applies(np.sqrt, np.log, *kinds.QUOTIENTS)
    return at_zero and _is_positive(op.args[-1], analysis)


class Denominator(NamedTuple):
    """A denominator `offset + c * exp(power * source)`, where c has no derivative."""

    source: Value
    power: float
    offset: float = 0

    def partial(self, code: Writer, top: Value, bottom: Value, out: Value) -> Value:
        """The slope of the quotient `out = top / bottom` in the source."""
        slope = code.call(operator.mul, self.power, out)
        if self.offset:
            same = _number(top) == self.offset
            rest = out if same else code.call(operator.truediv, self.offset, bottom)
            slope = code.call(operator.mul, slope, code.call(operator.sub, 1, rest))
        return code.call(operator.neg, slope)


def denominator(quotient: Op, analysis: Analysis) -> Denominator | None:
    """The exponential by which the operation divides, if it does."""

    def made(value: Value) -> Op | None:
        op = analysis.defs.get(value)
        if op is None or op.prim is None or analysis.home[op] is not analysis.home[quotient]:
            return None
        plain = all(v.type.is_real and not v.type.written for v in (value, *op.args))
        return op if plain and len(operands(op)) == 1 else None

    if not quotient.applies(*kinds.QUOTIENTS) or not quotient.result.type.is_real:
        return None
    op, power, offset = made(quotient.args[1]), 1.0, 0
    if op and op.applies(operator.add, np.add):
        (k,) = operands(op)
        offset = _number(op.args[1 - k])
        op = made(op.args[k])
    while op and offset >= 0:
        (k,) = operands(op)
        if op.function is np.exp:
            return Denominator(op.args[0], int(power) if power % 1 == 0 else power, offset)
        if k == 0 and exponent(op) > 0:
            power *= exponent(op)
        elif not op.applies(*kinds.PRODUCTS):
            break
        op = made(op.args[k])
    return None
