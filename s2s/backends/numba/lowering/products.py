"""Products of arrays. One of two matrices calls a routine; the others are loops, which fuse."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.backends.numba.dtypes import BOOL, FLOAT, DType
from s2s.backends.numba.loops import Call, Do, Expr, Load, Statement, buffers_in, literal
from s2s.backends.numba.lowering.arithmetic import elementwise
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import multiply
from s2s.backends.numba.lowering.reductions import reduce_axes
from s2s.backends.numba.lowering.shapes import lies_in_order, ravel, with_unit_axes
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.backends.numba.values import (
    AXES,
    Array,
    Shape,
    Unsupported,
    is_written,
    shape_of,
    stretched,
)
from s2s.helpers import arrays, kernel_linalg, kernel_workspace

_FACTORING = (
    *(kernel_linalg.lu_factor, kernel_linalg.lu_solve, kernel_linalg.lu_invert),
    *(kernel_linalg.cholesky, kernel_linalg.invert_triangle),
)


def calls_fortran(statement: Statement) -> bool:
    """Whether the statement hands arrays to BLAS or LAPACK, which take them to be contiguous."""
    function = getattr(statement.value, "function", None) if isinstance(statement, Do) else None
    return getattr(function, "__module__", None) == kernel_linalg.__name__


def multiplications(statement: Statement) -> Poly:
    """Roughly how many the statement does, if it multiplies or factorizes matrices."""
    match statement:
        case Do(Call(kernel_linalg.matmul, (*_, Poly() as inner, Load(out)))):
            return product([*out.shape[-2:], inner])
        case Do(Call(routine, (Load(square), *_)), (changed, *_)) if routine in _FACTORING:
            # A small matrix takes longer to pivot and divide.
            return product(changed.shape[-2:]) * (square.shape[-1] + 16)
    return ZERO


def readable(part: Load) -> Expr:
    return Call(np.ascontiguousarray, (part,), part.kind) if part.buffer.pinned else part


def _all_rows(k: Lowering, a: Array, kind: DType) -> Expr | None:
    """A matrix, or a stack of them as one, if it is a reshaped view of its buffer."""
    if a.kind != kind or not a.buffer.shape or not lies_in_order(k, a):
        return None
    sizes = product(a.shape[:-1]), a.shape[-1]
    return Call(kernel_workspace.as_matrix, (readable(Load(a.buffer)), *sizes), kind)


def in_rows(k: Lowering, a: Array, kind: DType) -> Expr | None:
    """The array as one that a library can read, if its elements lie in order in memory."""
    rank, buffer = len(a.shape), a.buffer
    leading = a.index[: len(a.index) - rank]
    whole = a.index[len(leading) :] == AXES[:rank] and k.are_equal(a.shape, buffer.shape[-rank:])
    varying = {atom for position in leading for atom in position.atoms} & {x.atom for x in AXES}
    if not whole or varying or a.component or a.kind != kind:
        return _all_rows(k, a, kind) if rank == 2 and not buffer.pinned else None
    return readable(Load(buffer, leading))


def _corner(k: Lowering, a: Array, kind: DType) -> Expr | None:
    """The kernel's own matrix or a parameter, if the array is its first rows and columns."""
    is_corner = a.index == AXES[:2] and not a.component and a.kind == kind
    # A parameter that is not contiguous would be copied whole on every trip.
    return readable(Load(a.buffer)) if is_corner and not (a.buffer.pinned and k.in_loop) else None


def matrix(k: Lowering, a: Array, kind: DType, *also: Any) -> tuple[Expr, bool]:
    """A matrix that a library can read, and whether `a` is its transpose."""
    sides = (a.permuted((1, 0)), True), (a, False)
    for find in (in_rows, *also):
        for side, turned in sides:
            if found := find(k, side, kind):
                return found, turned
    side, turned = sides[not is_transposed(a)]
    return Load(k.copy(side, kind).buffer), turned


def _multiply(k: Lowering, left: tuple[Expr, bool], a: Array, b: Array, out: Any) -> None:
    """`left` is `a` as a library reads it."""
    right = matrix(k, b, out.kind, _corner)
    args = left[0], literal(left[1]), right[0], literal(right[1]), b.shape[0], out
    changed = tuple(buffer for buffer in buffers_in(out) if buffer.shape)
    routine = kernel_linalg.matmul if k.in_loop else kernel_linalg.blas_product
    k.emit(Do(Call(routine, args, out.kind), changed, span=k.span))
    k.inner_sizes += [*a.shape, b.shape[1]] * k.in_loop
    k.in_routines += product([*a.shape, b.shape[1]])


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
        a, axis = a.turned(), 2 * rank - 3 - axis

    def term(index: Shape) -> Expr:
        return multiply(kind, a.at(index), vector.at([index[axis]]))

    return reduce_axes(k, a.shape, [axis], term, kind, in_double=rank == 1)


def _with_stack(k: Lowering, a: Array, b: Array) -> Array:
    """A stack of matrices times one matrix is a single product, of all the rows."""
    kind = k.kind
    k.same(a.shape[-1], b.shape[0])
    rows = _all_rows(k, a, kind) or _all_rows(k, k.copy(a, kind), kind)
    assert rows
    out = k.empty((*a.shape[:-1], b.shape[1]), kind)
    _multiply(k, (rows, False), a, b, _all_rows(k, out, kind))
    return out


def _with_triangle(k: Lowering, a: Array, b: Array) -> Array | None:
    """In a pullback, a product with a Cholesky factor or its inverse takes half the work."""
    for on_left, triangle, other in ((True, a, b), (False, b, a)):
        matrices = len(a.shape) == len(b.shape) == 2 and k.op.derived
        is_lower = k.recall((np.tril, Array.of(triangle.buffer)))
        if matrices and is_lower and triangle.kind == k.kind == FLOAT:
            turned = is_transposed(triangle)
            if (triangle.permuted((1, 0)) if turned else triangle).is_whole:
                k.same(a.shape[1], b.shape[0])
                out = k.copy(other, FLOAT)
                args = Load(triangle.buffer), literal(turned), literal(on_left), Load(out.buffer)
                step = Call(kernel_linalg.triangular_product, args, FLOAT)
                k.emit(Do(step, (out.buffer,), span=k.span))
                k.in_routines += product([*a.shape, b.shape[1]])
                return out
    return None


def matmul(k: Lowering, a: Any, b: Any) -> Any:
    a, b, kind = k.array(a), k.array(b), k.kind
    if kind == BOOL:
        raise Unsupported("it multiplies matrices of booleans")
    if len(b.shape) == 1:
        return _with_vector(k, a, b, len(a.shape) - 1)
    if len(a.shape) == 1:
        return _with_vector(k, b, a, len(b.shape) - 2)
    if len(a.shape) > len(b.shape) == 2 and b.shape[1] != ONE and kind.is_inexact:
        return _with_stack(k, a, b)
    if triangular := _with_triangle(k, a, b):
        return triangular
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
    with k.each_matrix(batch) as index:
        left, right = _one_matrix(a, index), _one_matrix(b, index)
        _multiply(k, matrix(k, left, kind, _corner), left, right, Load(result.buffer, index))
    return result


@lowers(operator.matmul, np.matmul)
def _(k: Lowering, a: Any, b: Any) -> Any:
    """A product that is only transposed, as in the derivative of `x @ w.T`, is laid out so."""
    a, b, readers = k.array(a), k.array(b), k.context.readers[k.op.result]
    turned = readers and all(op.applies(np.transpose, np.swapaxes) for op in readers)
    if turned and len(a.shape) == len(b.shape) == 2 and not is_written(k.op.result.type):
        return matmul(k, b.turned(), a.turned()).turned()
    return matmul(k, a, b)


def _operand_derivative(side: int, k: Lowering, g: Any, a: Any, b: Any) -> Any:
    """The derivative for one operand of a product whose ranks the IR does not know."""
    (a, b), g = (k.array(a), k.array(b)), k.operand(g)
    if max(len(a.shape), len(b.shape)) > 2:
        raise Unsupported("the rank of a value is not known")
    rows, columns = a.shape[:-1] or (ONE,), b.shape[1:] or (ONE,)
    g = with_unit_axes(k, g, rows + columns)
    left = with_unit_axes(k, a, rows + a.shape[-1:]).permuted((1, 0))
    right = with_unit_axes(k, b, b.shape[:1] + columns).permuted((1, 0))
    found = matmul(k, left, g) if side else matmul(k, g, right)
    return k.copy(with_unit_axes(k, found, (b if side else a).shape))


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
