"""The diagonals and triangles of matrices."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.loops import Expr, zero
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import choose
from s2s.backends.numba.lowering.reductions import reduce_axes
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import (
    AXES,
    Array,
    Shape,
    Unsupported,
    axes_of,
    element,
    shape_of,
    static,
)
from s2s.helpers import numpy_indexing


@lowers(np.diagonal, numpy_indexing.writable_diagonal)
def diagonal(k: Lowering, a: Any, offset: Any = ZERO, axis1: Any = ZERO, axis2: Any = ONE) -> Array:
    rank, shift = len((a := k.array(a)).shape), static(offset)
    pair = axes_of((axis1, axis2), rank)
    a = a.permuted([axis for axis in range(rank) if axis not in pair] + pair)
    down, across = max(-shift, 0), max(shift, 0)
    rows, columns = a.shape[-2] - down, a.shape[-1] - across
    shorter = next((m for m, n in [(rows, columns), (columns, rows)] if k.knows(n - m)), None)
    if shorter is None:  # nearly always, the matrix is square
        k.same(*a.shape[-2:])
        shorter = a.shape[-1] - abs(shift)
    k.require(shorter)
    step = AXES[rank - 2]
    return a.view((*AXES[: rank - 2], step + down, step + across), (*a.shape[:-2], shorter))


@lowers(np.trace)
def _(k: Lowering, a: Any, offset: Any = ZERO, axis1: Any = ZERO, axis2: Any = ONE) -> Any:
    line = diagonal(k, a, offset, axis1, axis2)
    return reduce_axes(k, line.shape, [len(line.shape) - 1], line.at, k.kind)


def _with_diagonal(k: Lowering, shape: Shape, values: Any, *where: Any) -> Array:
    result = k.compute(shape, k.kind, lambda _: zero(k.kind))
    k.write(diagonal(k, result, *where), values)
    return result


@lowers(numpy_indexing.on_diagonal)
def _(
    k: Lowering, g: Any, a: Any, offset: Any = ZERO, axis1: Any = ZERO, axis2: Any = ONE
) -> Array:
    return _with_diagonal(k, k.array(a).shape, k.operand(g), offset, axis1, axis2)


def _diag(lowering: Lowering, /, v: Any, k: Any = ZERO) -> Array:
    rank = len((v := lowering.array(v)).shape)
    if rank > 2:
        raise Unsupported("its operand has more than two axes")
    if rank == 2:
        return diagonal(lowering, v, k)
    return _with_diagonal(lowering, (v.shape[0] + abs(static(k)),) * 2, v, k)


def triangle(keep: Any, lowering: Lowering, /, m: Any, k: Any = ZERO) -> Array:
    if len(shape_of(m := lowering.operand(m))) < 2 or not isinstance(k, Poly):
        raise Unsupported("its operand is not a matrix")

    def kept(index: Shape) -> Expr:
        return choose(test(keep, index[-1], index[-2] + k), element(m, index), zero(m.kind))

    return lowering.compute(m.shape, m.kind, kept)


lowers(np.diag)(_diag)
lowers(np.tril)(partial(triangle, operator.le))
lowers(np.triu)(partial(triangle, operator.ge))
