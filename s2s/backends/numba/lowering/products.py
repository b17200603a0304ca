"""Products of arrays. One of two matrices calls a routine; the others are loops, which fuse."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.backends.numba.dtypes import BOOL, DType
from s2s.backends.numba.loops import Call, Do, Expr, Load, Statement, literal
from s2s.backends.numba.lowering.arithmetic import elementwise
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import multiply
from s2s.backends.numba.lowering.reductions import reduce_axes
from s2s.backends.numba.lowering.shapes import ravel, with_unit_axes
from s2s.backends.numba.polynomial import ONE
from s2s.backends.numba.values import AXES, Array, Shape, Unsupported, shape_of, stretched
from s2s.helpers import arrays, kernel_linalg


def calls_fortran(statement: Statement) -> bool:
    """Whether the statement hands arrays to BLAS or LAPACK, which take them to be contiguous."""
    function = getattr(statement.value, "function", None) if isinstance(statement, Do) else None
    return getattr(function, "__module__", None) == kernel_linalg.__name__


def in_rows(k: Lowering, a: Array, kind: DType) -> Expr | None:
    """The array as one that a library can read, if its elements lie in order in memory."""
    rank, buffer = len(a.shape), a.buffer
    leading = a.index[: len(a.index) - rank]
    whole = a.index[len(leading) :] == AXES[:rank] and k.are_equal(a.shape, buffer.shape[-rank:])
    varying = {atom for position in leading for atom in position.atoms} & {x.atom for x in AXES}
    if not whole or varying or a.component or a.kind != kind:
        return None
    part = Load(buffer, leading)
    return Call(np.ascontiguousarray, (part,), kind) if buffer.pinned else part


def matrix(k: Lowering, a: Array, kind: DType) -> tuple[Expr, bool]:
    """A matrix that a library can read, and whether `a` is its transpose."""
    if transpose := in_rows(k, a.permuted((1, 0)), kind):
        return transpose, True
    return in_rows(k, a, kind) or Load(k.copy(a, kind).buffer), False


def _multiply_matrices(k: Lowering, a: Array, b: Array, out: Load) -> None:
    (left, turn_left), (right, turn_right) = matrix(k, a, out.kind), matrix(k, b, out.kind)
    args = left, literal(turn_left), right, literal(turn_right), out
    k.emit(Do(Call(kernel_linalg.matmul, args, out.kind), (out.buffer,), span=k.span))
    k.inner_sizes += [*a.shape, b.shape[1]]


def _one_matrix(a: Array, batch: Shape) -> Array:
    return a.view((*stretched(a.shape[:-2], batch), *AXES[:2]), a.shape[-2:])


def is_transposed(a: Array) -> bool:
    """Whether the elements of a column are closer together than those of a row."""
    return bool(a.index) and AXES[len(a.shape) - 2].atom in a.index[-1].atoms


def _with_vector(k: Lowering, a: Array, vector: Array, axis: int) -> Any:
    """Sum over one axis of an array, weighted by a vector, in the order of its memory."""
    kind, rank = k.kind, len(a.shape)
    k.same(a.shape[axis], vector.shape[0])
    if rank > 1 and is_transposed(a):
        a, axis = a.permuted([*range(rank - 2), rank - 1, rank - 2]), 2 * rank - 3 - axis

    def term(index: Shape) -> Expr:
        return multiply(kind, a.at(index), vector.at([index[axis]]))

    return reduce_axes(k, a.shape, [axis], term, kind, in_double=rank == 1)


@lowers(operator.matmul, np.matmul)
def matmul(k: Lowering, a: Any, b: Any) -> Any:
    a, b, kind = k.array(a), k.array(b), k.kind
    if kind == BOOL:
        raise Unsupported("it multiplies matrices of booleans")
    if len(b.shape) == 1:
        return _with_vector(k, a, b, len(a.shape) - 1)
    if len(a.shape) == 1:
        return _with_vector(k, b, a, len(b.shape) - 2)
    batch, inner = k.broadcast(a.shape[:-2], b.shape[:-2]), k.same(a.shape[-1], b.shape[-2])
    rows, columns = a.shape[-2], b.shape[-1]
    if ONE in (rows, inner, columns) or kind.is_integer:

        def term(index: Shape) -> Expr:
            *outer, row, step, column = index
            left, right = _one_matrix(a, tuple(outer)), _one_matrix(b, tuple(outer))
            return multiply(kind, left.at([row, step]), right.at([step, column]))

        shape = (*batch, rows, inner, columns)
        return reduce_axes(k, shape, [len(batch) + 1], term, kind, in_double=False)
    result = k.empty((*batch, rows, columns), kind)
    with k.loops(batch, over_axis=False) as index:
        out = Load(result.buffer, index)
        _multiply_matrices(k, _one_matrix(a, index), _one_matrix(b, index), out)
    return result


def _operand_derivative(side: int, k: Lowering, g: Any, a: Any, b: Any) -> Any:
    """The derivative for one operand of a product whose ranks the IR does not know."""
    (a, b), g = (k.array(a), k.array(b)), k.operand(g)
    if max(len(a.shape), len(b.shape)) > 2:
        raise Unsupported("the rank of a value is not known")
    rows, columns = a.shape[:-1] or (ONE,), b.shape[1:] or (ONE,)
    g = with_unit_axes(k, g, rows + columns)
    left = with_unit_axes(k, a, rows + a.shape[-1:]).permuted((1, 0))
    right = with_unit_axes(k, b, b.shape[:1] + columns).permuted((1, 0))
    product = matmul(k, left, g) if side else matmul(k, g, right)
    return k.copy(with_unit_axes(k, product, (b if side else a).shape))


lowers(arrays.matmul_left, arrays.dot_left)(partial(_operand_derivative, 0))
lowers(arrays.matmul_right, arrays.dot_right)(partial(_operand_derivative, 1))


@lowers(np.dot)
def _(k: Lowering, a: Any, b: Any) -> Any:
    a, b = k.operand(a), k.operand(b)
    if not (shape_of(a) and shape_of(b)):
        return elementwise(k, multiply, k.kind, a, b)
    if len(b.shape) > 2:
        raise Unsupported("its second operand has more than two axes")
    return matmul(k, a, b)


@lowers(np.outer)
def _(k: Lowering, a: Any, b: Any) -> Array:
    a, b, kind = ravel(k, a), ravel(k, b), k.kind
    return k.compute(a.shape + b.shape, kind, lambda i: multiply(kind, a.at(i[:1]), b.at(i[1:])))
