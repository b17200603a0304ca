"""Checks that a user's rule is linear, as it must be if its transpose is to serve the other mode.

A rule that clips its cotangent is fine in reverse mode, but it is the pullback of no tangent.
"""

from __future__ import annotations

import operator

import numpy as np

from s2s.helpers.adjoints import divide, where_used
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir.nodes import Function, Op, constant, functions, walk

_SUMS = (operator.add, operator.sub, np.add, np.subtract)
_PRODUCTS = (operator.mul, np.multiply, syntax.scale)
_QUOTIENTS = (operator.truediv, np.divide, divide)
_SELECTIONS = (np.where, where_used)
_ALWAYS = (operator.neg, operator.pos, np.negative, np.positive, np.conj, np.real, np.imag, float)
_ALWAYS += (syntax.accumulate, np.float64, np.float32, np.deg2rad, np.rad2deg)  # type: ignore[assignment]


def _is_linear_elementwise(op: Op, varied: list[int]) -> bool:
    function = op.function
    if function in _SUMS:
        return not any(
            isinstance(constant(arg), int | float | complex) and constant(arg) for arg in op.args
        )
    if function in _PRODUCTS:
        return len(varied) == 1
    if function in _QUOTIENTS:
        return varied == [0]
    return 0 not in varied if function in _SELECTIONS else function in _ALWAYS


def _is_linear(op: Op) -> bool:
    prim = op.prim
    if prim is None or prim.effect:
        return True
    varied = [k for k, arg in enumerate(op.args) if arg.type.varied and k not in prim.like]
    if not varied:
        return True
    if prim.derivative == kinds.ELEMENTWISE:
        return _is_linear_elementwise(op, varied)
    if prim.derivative == kinds.MULTILINEAR:
        return len(varied) == 1
    if prim.derivative == kinds.GENERAL:
        return "solve" in prim.name and 0 not in varied
    if prim.derivative == kinds.OPAQUE:
        return not op.refusal
    return prim.derivative != kinds.DISCRETE


def first_nonlinear(function: Function) -> Op | None:
    """The first operation that is not known to be linear in the function's active parameters."""
    ops = (op for each in functions(function) for op in walk(each.body))
    return next((op for op in ops if not _is_linear(op)), None)
