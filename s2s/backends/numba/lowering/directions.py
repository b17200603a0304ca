"""The helpers that make tangents in many directions, where a type leaves a rank or dtype open."""

from __future__ import annotations

from typing import Any

from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.shapes import broadcast_to, reshaped
from s2s.backends.numba.polynomial import ZERO, product
from s2s.backends.numba.values import Array, cast, element, shape_of
from s2s.helpers import batch


@lowers(batch.zero_tangents)
def _(k: Lowering, x: Any, directions: Any) -> Array:
    x = k.operand(x)
    return k.compute((*shape_of(x), k.natural(directions)), x.kind.inexact, lambda _: ZERO)


@lowers(batch.spread_tangents)
def _(k: Lowering, t: Any, x: Any) -> Array:
    t = k.array(t)
    return broadcast_to(k, t, (*shape_of(k.operand(x)), t.shape[-1]))


@lowers(batch.with_precision)
def _(k: Lowering, t: Any, x: Any) -> Array:
    t, kind = k.array(t), k.operand(x).kind.inexact
    return t if t.kind == kind else k.copy(t, kind)


@lowers(batch.as_rows)
def _(k: Lowering, t: Any) -> Array:
    t = k.array(t)
    return reshaped(k, t, (product(t.shape[:-1]), t.shape[-1]))


@lowers(batch.as_block)
def _(k: Lowering, matrix: Any, y: Any, x: Any) -> Any:
    shape = (*shape_of(k.operand(y)), *shape_of(k.operand(x)))
    block = reshaped(k, k.array(matrix), shape)
    return k.copy(block, k.kind) if shape else k.variable(cast(element(block, ()), k.kind))
