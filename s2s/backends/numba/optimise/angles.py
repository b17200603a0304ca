"""Takes the sines of an array by formulas that vectorise, but hold only for angles of a usual size.

    for i: y[i] = sin(x[i])    ->    for i: is_vast |= is_vast_angle(x[i]); y[i] = near_sin(x[i])
                                     if is_vast: return None

A vector unit runs both sides of a branch, so a formula for every angle costs far more.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from s2s.backends.numba.dtypes import COMPLEX
from s2s.backends.numba.loops import (
    BOOL,
    FLOAT,
    Buffer,
    Call,
    Check,
    Expr,
    Load,
    Loop,
    Statement,
    Store,
    blocks,
    bodies,
    buffers_in,
    literal,
    rewrite,
    written,
)
from s2s.backends.numba.values import cast
from s2s.helpers import vector_math

_NEAR = {
    math.sin: vector_math.near_sin,
    math.cos: vector_math.near_cos,
    math.tan: vector_math.near_tan,
}


def _rewrite_block(block: list[Statement], is_vast: Load) -> bool:
    """Returns whether it has found any angle."""
    statements, tested = list(block), dict[Expr, Any]()
    block.clear()

    def held(value: Expr, name: str) -> Expr:
        if isinstance(value, Load) and not value.index:
            return value
        block.append(Store(variable := Load(Buffer(name, value.kind)), value))
        return variable

    def usual(given: Expr) -> Expr:
        if given not in tested:
            tested[given] = held(cast(given, FLOAT), "angle")
            test = Call(vector_math.is_vast_angle, (tested[given],), BOOL)
            block.append(Store(is_vast, test, operator.or_))
        return tested[given]

    def spiral(z: Expr) -> Expr:
        """The exponential of a complex number, unless its size is about to overflow."""
        z = held(cast(z, COMPLEX), "z")
        growth, angle = Call(np.real, (z,), FLOAT), usual(Call(np.imag, (z,), FLOAT))
        block.append(
            Store(is_vast, Call(operator.gt, (growth, literal(709.0)), BOOL), operator.or_)
        )
        size = held(Call(math.exp, (growth,), FLOAT), "size")
        turns = (Call(_NEAR[function], (angle,), FLOAT) for function in (math.cos, math.sin))
        return Call(complex, tuple(Call(operator.mul, (size, x), FLOAT) for x in turns), COMPLEX)

    def near(expr: Expr) -> Expr:
        if isinstance(expr, Call) and expr.function is np.exp and expr.kind.is_complex:
            return cast(spiral(*expr.args), expr.kind)
        if not (isinstance(expr, Call) and expr.function in _NEAR and expr.kind.is_float):
            return expr
        return cast(Call(_NEAR[expr.function], (usual(*expr.args),), FLOAT, expr.name), expr.kind)

    for statement in statements:
        if isinstance(statement, Store):
            statement.value = rewrite(statement.value, near)
        block.append(statement)
        changed = {buffer.memory for buffer in written([statement])}
        for given in [x for x in tested if any(b.memory in changed for b in buffers_in(x))]:
            del tested[given]
    return len(block) > len(statements)


def assume_usual_angles(block: list[Statement]) -> None:
    for statement in list(block):
        if not (isinstance(statement, Loop) and statement.over_axis):
            for body in bodies(statement):
                assume_usual_angles(body)
            continue
        is_vast = Load(Buffer("is_vast", BOOL))
        if sum(_rewrite_block(body, is_vast) for body in blocks(statement.body)):
            at, usual = block.index(statement), Call(operator.not_, (is_vast,), BOOL)
            block[at : at + 1] = Store(is_vast, literal(False)), statement, Check(usual)
