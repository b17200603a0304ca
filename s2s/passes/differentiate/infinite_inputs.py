"""Finds the products and quotients that scale an infinity on its way to a function that takes one.

    special.ndtr((edges - mean) / width)        special.softmax(logits / temperature)

An edge may be infinite, and so may a masked logit. The result then does not depend on the scale,
but the chain rule gives 0 * inf for it. Only these steps get a guard, so other code pays nothing.
"""

from __future__ import annotations

import math

import numpy as np

from s2s.ir import primitive as kinds
from s2s.ir.nodes import Op, Value, constant
from s2s.passes.differentiate.analysis import Analysis, operands

_ARITHMETIC = (*kinds.SUMS, *kinds.NEGATIONS, *kinds.PRODUCTS, *kinds.QUOTIENTS, np.where)
_DEPTH = 5  # how many operations back to look


def _may_be_infinite(value: Value, analysis: Analysis, depth: int = _DEPTH) -> bool:
    """Whether a value may hold an infinity that was put there on purpose."""
    if isinstance(number := constant(value), int | float):
        return math.isinf(number)
    op = analysis.defs.get(value)
    if op is None or op.prim is None or not depth:
        return True
    if op.applies(*_ARITHMETIC):
        sources = op.args[:1] if op.applies(*kinds.QUOTIENTS) else op.args
        return any(_may_be_infinite(source, analysis, depth - 1) for source in sources)
    if op.prim.derivative == kinds.ELEMENTWISE:
        return op.applies(np.log)
    return op.prim.derivative != kinds.MULTILINEAR


def scaled_infinities(analysis: Analysis) -> dict[tuple[Op, int], bool]:
    """Each such operation with the position of its scale, and whether only the function reads it.

    Forward mode may drop an infinite tangent only then, since any other reader must see it.
    """
    found = {}

    def look(value: Value, depth: int, alone: bool) -> None:
        op = analysis.defs.get(value)
        if op is None or not depth or not op.applies(*_ARITHMETIC):
            return
        alone &= len(analysis.users[value]) == 1 and value not in analysis.function.body.yields
        for k in operands(op):
            scales = op.applies(*kinds.PRODUCTS) or op.applies(*kinds.QUOTIENTS) and k == 1
            if scales and _may_be_infinite(op.args[1 - k], analysis):
                found[op, k] = alone
            look(op.args[k], depth - 1, alone)

    for op in analysis.start:
        if op.prim and op.prim.takes_infinity:
            for k in operands(op):
                look(op.args[k], _DEPTH, True)
    return found
