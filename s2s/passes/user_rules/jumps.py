"""Finds where an integrand may jump at a place that moves with a parameter, as in `t < onset`.

Moving a jump changes the integral, but no derivative of the integrand shows it.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from s2s.ir.nodes import UNKNOWN, Block, Op, Value, constant, walk
from s2s.ir.opcodes import Opcode

_STEPS = (
    *(operator.lt, operator.le, operator.gt, operator.ge, operator.floordiv, operator.mod),
    *(np.less, np.less_equal, np.greater, np.greater_equal),
    *(np.sign, np.heaviside, np.floor, np.ceil, np.mod),
)


def _dependents(block: Block, sources: Sequence[Value]) -> set[Value]:
    found, count = set(sources), 0
    while count != len(found):
        count = len(found)
        for op in walk(block):
            inner = [value for region in op.regions for value in region.yields]
            if found.intersection([*op.args, *inner]):
                found.update(op.results, *(region.params for region in op.regions))
    return found


def _is_maximum(comparison: Op, user: Op) -> bool:
    """Whether the user of a comparison picks one of the values compared, which is continuous."""

    def keys(values: Sequence[Value]) -> set[object]:
        return {value if constant(value) is UNKNOWN else constant(value) for value in values}

    if user.code is Opcode.IF and not any(region.ops for region in user.regions):
        return keys([v for region in user.regions for v in region.yields]) == keys(comparison.args)
    return user.function is np.where and keys(user.args[1:]) == keys(comparison.args)


def moving_jump(block: Block, variables: Sequence[Value]) -> Op | None:
    """A step function of both the variables of integration and a differentiated value."""
    ops, moving = list(walk(block)), _dependents(block, variables)
    for op in ops:
        if any(op.function is step for step in _STEPS) and op.result in moving:
            users = [user for user in ops if op.result in user.args]
            continuous = users and all(_is_maximum(op, user) for user in users)
            if any(arg.type.varied for arg in op.args) and not continuous:
                return op
    return None
