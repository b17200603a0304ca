"""Factorizations, through LAPACK. A matrix is factorized once, however often it is used.

As in NumPy, the work is done in double precision, whatever the dtype of the result.
"""

from __future__ import annotations

import math
import operator
import sys
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from s2s.backends.numba.builder import test
from s2s.backends.numba.dtypes import DType
from s2s.backends.numba.loops import BOOL, FLOAT, SMALL, Buffer, Call, Do, Expr, Load, literal
from s2s.backends.numba.lowering.arithmetic import elementwise
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import choose, multiply, real
from s2s.backends.numba.lowering.products import is_transposed, matrix
from s2s.backends.numba.lowering.reductions import reduce_axes, reduction
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import AXES, Array, Shape, Unsupported, is_written, static, widest
from s2s.helpers import kernel_linalg, linalg


class Factors(NamedTuple):
    """LAPACK reads by columns, so these are the factors of the transpose of what it was given."""

    lu: Array
    pivots: Buffer
    transposed: bool  # they are the factors of the transpose of the matrix that was asked about

    @property
    def size(self) -> Poly:
        return self.lu.shape[0]


def _square(k: Lowering, a: Any) -> Array:
    if len((a := k.array(a)).shape) != 2:
        raise Unsupported("it works on a stack of matrices")
    k.require(k.same(*a.shape) - 1)
    k.inner_sizes.append(a.shape[0])
    return a


def _routine(k: Lowering, function: Any, changed: list[Buffer], *others: Expr) -> None:
    """Call a routine that says whether it succeeded."""
    succeeded = Load(k.buffer(BOOL, name="succeeded"))
    call = Call(function, (*map(Load, changed), *others), BOOL)
    k.emit(Do(call, tuple(changed), succeeded, k.span))
    k.check(succeeded)


def factorize(k: Lowering, a: Any) -> Factors:
    a = _square(k, a)
    turned = is_transposed(a)
    stored = a.permuted((1, 0)) if turned else a
    fixed = not is_written(k.op.args[0].type)
    found = k.recall((factorize, stored)) if fixed else None
    if found is None:
        # Numbers are pivoted as NumPy would, on the matrix as it is first met.
        lu = k.copy(a.permuted((1, 0)), widest(a.kind, FLOAT))
        found = lu, k.empty(a.shape[:1], DType.INT32).buffer, turned
        _routine(k, kernel_linalg.lu_factor, [found[0].buffer, found[1]])
        k.remember((factorize, stored), found)
    return Factors(found[0], found[1], found[2] != turned)


def _solved(k: Lowering, routine: Any, args: tuple[Expr, ...], size: Poly, b: Any) -> Array:
    """Solve with a routine that replaces each row of a matrix by the solution for it."""
    if len((b := k.array(b)).shape) > 2:
        raise Unsupported("it works on a stack of matrices")
    k.same(size, b.shape[0])
    kind = args[0].kind  # a real matrix cannot take complex right sides
    vector = len(b.shape) == 1
    if not vector:
        k.require(-b.shape[1] + SMALL - 1)  # LAPACK counts in 32 bits
    rows = k.copy(b.view(AXES[1:2], (ONE, size)) if vector else b.permuted((1, 0)), kind)
    k.emit(Do(Call(routine, (*args, Load(rows.buffer)), FLOAT), (rows.buffer,), span=k.span))
    return k.copy(rows.view((ZERO, AXES[0]), b.shape) if vector else rows.permuted((1, 0)))


@lowers(np.linalg.solve)
def _(k: Lowering, a: Any, b: Any) -> Array:
    factors = factorize(k, a)
    args = Load(factors.lu.buffer), Load(factors.pivots), literal(factors.transposed)
    return _solved(k, kernel_linalg.lu_solve, args, factors.size, b)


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
    with k.loop(a.shape[0], over_axis=False) as row:
        k.check(test(operator.ne, a.at([row, row]), 0))
    for operand in (a, k.array(b)) if check_finite is None or static(check_finite) else ():
        k.check(test(math.isfinite, reduction(operator.add, k, operand)))
    stored, is_transpose = matrix(k, a, FLOAT)
    flags = bool(static(lower)) != is_transpose, turned != is_transpose
    return _solved(k, kernel_linalg.triangular_solve, (stored, *map(literal, flags)), a.shape[0], b)


@lowers(np.linalg.inv, linalg.invert)
def inverse(k: Lowering, a: Any) -> Array:
    factors = factorize(k, a)
    rows = k.empty(factors.lu.shape, factors.lu.kind)
    args = Load(factors.lu.buffer), Load(factors.pivots), Load(rows.buffer)
    k.emit(Do(Call(kernel_linalg.lu_invert, args, FLOAT), (rows.buffer,), span=k.span))
    return k.copy(rows if factors.transposed else rows.permuted((1, 0)))


def _as_lower_triangle(k: Lowering, routine: Any, a: Any) -> Array:
    """What a routine makes of a matrix's lower triangle, in place."""
    a = _square(k, a)
    lower = k.compute(
        a.shape, FLOAT, lambda i: choose(test(operator.ge, *i), a.at(i), literal(0.0))
    )
    _routine(k, routine, [lower.buffer])
    if not is_written(k.op.result.type):
        k.remember((np.tril, lower), True)  # until a derivative is added to it in place
    return lower


lowers(np.linalg.cholesky)(lambda k, a: _as_lower_triangle(k, kernel_linalg.cholesky, a))
lowers(linalg.invert_lower)(lambda k, a: _as_lower_triangle(k, kernel_linalg.invert_triangle, a))


def _over_pivots(k: Lowering, factors: Factors, function: Any, combine: Any) -> Expr:
    """Combine a function of each pivot, negated where its row was swapped."""
    if factors.lu.kind.is_complex:
        raise Unsupported("it has no compiled form for complex numbers")

    def term(index: Shape) -> Expr:
        pivot = factors.lu.at(index * 2)
        swapped = test(operator.ne, Load(factors.pivots, index), index[0] + 1)
        return function(choose(swapped, real(operator.neg, pivot), pivot))

    return reduce_axes(k, (factors.size,), [0], term, FLOAT, combine)


@lowers(np.linalg.det)
def determinant(k: Lowering, a: Any) -> Expr:
    return _over_pivots(k, factorize(k, a), lambda pivot: pivot, operator.mul)


@lowers(linalg.cofactors)
def _(k: Lowering, a: Any) -> Array:
    scale = determinant(k, a)
    k.check(test(operator.gt, real(abs, scale), sys.float_info.min))
    return elementwise(k, multiply, FLOAT, scale, inverse(k, a).permuted((1, 0)))


@lowers(np.linalg.slogdet)
def _(k: Lowering, a: Any) -> tuple[Expr, Expr]:
    factors = factorize(k, a)
    sign = _over_pivots(k, factors, lambda pivot: real(np.sign, pivot), operator.mul)
    return sign, _over_pivots(k, factors, lambda x: real(math.log, real(abs, x)), operator.add)
