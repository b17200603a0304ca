"""Factorizations, through LAPACK. A matrix is factorized once, however often it is used.

As in NumPy, the work is done in double precision, whatever the dtype of the result.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from s2s.backends.numba.builder import test
from s2s.backends.numba.dtypes import DType
from s2s.backends.numba.loops import BOOL, FLOAT, SMALL, Buffer, Call, Do, Expr, Load, literal
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import choose, multiply, real
from s2s.backends.numba.lowering.products import is_transposed, matrix
from s2s.backends.numba.lowering.reductions import reduce_axes, reduction
from s2s.backends.numba.polynomial import ONE, ZERO
from s2s.backends.numba.values import (
    AXES,
    Array,
    Shape,
    Unsupported,
    element,
    is_written,
    shape_of,
    static,
    stretched,
    widest,
)
from s2s.helpers import kernel_linalg, linalg

Arguments = Callable[[Shape], tuple[Expr, ...]]  # of a routine, for one matrix of a stack


class Factors(NamedTuple):
    """LAPACK reads by columns, so these are the factors of the transpose of what it was given."""

    lu: Array
    pivots: Buffer
    transposed: bool  # they are the factors of the transpose of the matrix that was asked about

    def at(self, index: Shape) -> tuple[Expr, Expr]:
        """Those of one matrix of the stack, to which a broadcast index leads."""
        index = tuple(stretched(self.lu.shape[:-2], index))
        return Load(self.lu.buffer, index), Load(self.pivots, index)


def _square(k: Lowering, a: Any) -> Array:
    if len((a := k.array(a)).shape) < 2:
        raise Unsupported("it is not given a matrix")
    k.require(k.same(*a.shape[-2:]) - 1)
    k.inner_sizes.append(a.shape[-1])
    return a


def _routine(k: Lowering, function: Any, changed: list[Buffer]) -> None:
    """Call a routine that says whether it succeeded, for each matrix of the first stack."""
    with k.each_matrix(changed[0].shape[:-2]) as index:
        succeeded = Load(k.buffer(BOOL, name="succeeded"))
        call = Call(function, tuple(Load(buffer, index) for buffer in changed), BOOL)
        k.emit(Do(call, tuple(changed), succeeded, k.span))
        k.check(succeeded)


def _fill(k: Lowering, routine: Any, args: Arguments, out: Array) -> None:
    """Have a routine write to each matrix of a stack, which is its last argument."""
    with k.each_matrix(out.shape[:-2]) as index:
        call = Call(routine, (*args(index), Load(out.buffer, index)), FLOAT)
        k.emit(Do(call, (out.buffer,), span=k.span))


def factorize(k: Lowering, a: Any) -> Factors:
    a = _square(k, a)
    turned = is_transposed(a)
    stored = a.turned() if turned else a
    fixed = not is_written(k.op.args[0].type)
    found = k.recall((factorize, stored)) if fixed else None
    if found is None:
        # Numbers are pivoted as NumPy would, on the matrix as it is first met.
        lu = k.copy(a.turned(), widest(a.kind, FLOAT))
        found = lu, k.empty(a.shape[:-1], DType.INT32).buffer, turned
        _routine(k, kernel_linalg.lu_factor, [found[0].buffer, found[1]])
        k.remember((factorize, stored), found)
    return Factors(found[0], found[1], found[2] != turned)


def _solved(k: Lowering, routine: Any, args: Arguments, shape: Shape, kind: DType, b: Any) -> Array:
    """Solve with a routine that replaces each row of a matrix by the solution for it.

    The shape and dtype are those of the left side. A real one cannot take complex right sides.
    """
    size, vector = shape[-1], len((b := k.array(b)).shape) == 1
    given = b.view(AXES[1:2], (ONE, *b.shape)) if vector else b.turned()
    k.same(size, given.shape[-1])
    k.require(-given.shape[-2] + SMALL - 1)  # LAPACK counts in 32 bits
    stack = k.broadcast(shape[:-2], given.shape[:-2])
    rows = k.compute((*stack, *given.shape[-2:]), kind, lambda index: element(given, index))
    _fill(k, routine, args, rows)
    if vector:
        return k.copy(rows.view((*AXES[: len(stack)], ZERO, AXES[len(stack)]), (*stack, size)))
    return k.copy(rows.turned())


def _check_finite(k: Lowering, a: Array, check_finite: Any) -> None:
    """SciPy's routines raise for inf and NaN, unless they are told not to look."""
    if check_finite is None or static(check_finite):
        k.check(test(math.isfinite, reduction(operator.add, k, a)))


def _finite(k: Lowering, a: Any, check_finite: Any) -> Array:
    """An operand of one of SciPy's general routines."""
    if (a := k.array(a)).kind != FLOAT:
        raise Unsupported("its operands are not real numbers of double precision")
    _check_finite(k, a, check_finite)
    return a


@lowers(scipy.linalg.solve)
def _(k: Lowering, a: Any, b: Any, *, check_finite: Any = None) -> Array:
    a, b = (_finite(k, x, check_finite) for x in (a, b))
    if len(a.shape) != 2 or len(b.shape) > 2 or a.shape[0] == ONE != b.shape[0]:
        raise Unsupported("it works on a stack of matrices")
    return solve(k, a, b)


@lowers(scipy.linalg.inv)
def _(k: Lowering, a: Any, *, check_finite: Any = None) -> Array:
    return inverse(k, _finite(k, a, check_finite))


@lowers(scipy.linalg.det)
def _(k: Lowering, a: Any, *, check_finite: Any = None) -> Any:
    return determinant(k, _finite(k, a, check_finite))


@lowers(np.linalg.solve)
def solve(k: Lowering, a: Any, b: Any) -> Array:
    factors = factorize(k, a)

    def args(index: Shape) -> tuple[Expr, ...]:
        return *factors.at(index), literal(factors.transposed)

    return _solved(k, kernel_linalg.lu_solve, args, factors.lu.shape, factors.lu.kind, b)


@lowers(scipy.linalg.solve_triangular)
def _(
    k: Lowering,
    a: Any,
    b: Any,
    trans: Any = ZERO,
    lower: Any = None,
    *,
    check_finite: Any = None,
) -> Array:
    a, turned = _square(k, a), static(trans) not in (0, "N")
    if len(a.shape) > 2 or len(k.array(b).shape) > 2:
        raise Unsupported("it works on a stack of matrices")
    with k.loop(a.shape[0], over_axis=False) as row:
        k.check(test(operator.ne, a.at([row, row]), 0))
    for operand in (a, k.array(b)):
        _check_finite(k, operand, check_finite)
    stored, is_transpose = matrix(k, a, FLOAT)
    flags = bool(static(lower)) != is_transpose, turned != is_transpose
    args = stored, *map(literal, flags)
    return _solved(k, kernel_linalg.triangular_solve, lambda _: args, a.shape, FLOAT, b)


@lowers(np.linalg.inv, linalg.invert)
def inverse(k: Lowering, a: Any) -> Array:
    factors = factorize(k, a)
    rows = k.empty(factors.lu.shape, factors.lu.kind)
    _fill(k, kernel_linalg.lu_invert, factors.at, rows)
    return k.copy(rows if factors.transposed else rows.turned())


def _as_lower_triangle(k: Lowering, routine: Any, a: Any) -> Array:
    """What a routine makes of a matrix's lower triangle, in place."""
    a = _square(k, a)
    lower = k.compute(
        a.shape, FLOAT, lambda i: choose(test(operator.ge, *i[-2:]), a.at(i), literal(0.0))
    )
    _routine(k, routine, [lower.buffer])
    if not is_written(k.op.result.type):
        k.remember((np.tril, lower), True)  # until a derivative is added to it in place
    return lower


lowers(np.linalg.cholesky)(lambda k, a: _as_lower_triangle(k, kernel_linalg.cholesky, a))
lowers(linalg.invert_lower)(lambda k, a: _as_lower_triangle(k, kernel_linalg.invert_triangle, a))


def _over_pivots(k: Lowering, factors: Factors, function: Any, combine: Any) -> Any:
    """Combine a function of each pivot, negated where its row was swapped."""
    if factors.lu.kind.is_complex:
        raise Unsupported("it has no compiled form for complex numbers")

    def term(index: Shape) -> Expr:
        pivot = factors.lu.at((*index, index[-1]))
        swapped = test(operator.ne, Load(factors.pivots, index), index[-1] + 1)
        return function(choose(swapped, real(operator.neg, pivot), pivot))

    shape = factors.pivots.shape
    return reduce_axes(k, shape, [len(shape) - 1], term, FLOAT, combine)


@lowers(np.linalg.det)
def determinant(k: Lowering, a: Any) -> Any:
    return _over_pivots(k, factorize(k, a), lambda pivot: pivot, operator.mul)


@lowers(linalg.cofactors)
def _(k: Lowering, a: Any) -> Array:
    scale = determinant(k, a)
    stack, inverted = shape_of(scale), inverse(k, a).turned()

    def is_regular(index: Shape) -> Expr:
        return test(operator.gt, real(abs, element(scale, index)), sys.float_info.min)

    def entry(index: Shape) -> Expr:
        return multiply(FLOAT, element(scale, index[:-2]), inverted.at(index))

    k.check(reduce_axes(k, stack, range(len(stack)), is_regular, BOOL, operator.and_))
    return k.compute(inverted.shape, FLOAT, entry)


@lowers(np.linalg.slogdet)
def _(k: Lowering, a: Any) -> tuple[Any, Any]:
    factors = factorize(k, a)
    sign = _over_pivots(k, factors, lambda pivot: real(np.sign, pivot), operator.mul)
    return sign, _over_pivots(k, factors, lambda x: real(math.log, real(abs, x)), operator.add)
