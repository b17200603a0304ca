"""Linear systems, through triangular, Cholesky, LU and banded forms.

A reverse step passes `check_finite=False`, so that a NaN in a derivative flows on and never raises.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.helpers.adjoints import unbroadcast
from s2s.helpers.linalg import as_columns, from_columns, solved_matrix
from s2s.helpers.scipy_linalg import band_rows, keeps_other_triangle, row_order
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import always, known, shape_of
from s2s.rules.numpy.linalg._matrices import (
    adjoint,
    folded,
    from_hermitian,
    same_shape,
    solution,
    transposed,
    triangle,
)
from s2s.rules.numpy.linalg.triangular import cholesky_pullback
from s2s.rules.registry import define, discrete, pullback, unsupported
from s2s.rules.scipy._results import SOME_ARRAY, returns

_HERMITIAN = ("pos", "positive definite", "her", "hermitian")
_SYMMETRIC = ("sym", "symmetric")
_ORDER = Type(ty.ARRAY, ty.INT)

discrete(keeps_other_triangle, infer=always(ty.BOOLEAN), total=True)
discrete(row_order, infer=lambda pivots: _ORDER._replace(shape=shape_of(pivots)))
discrete(band_rows, infer=always(_ORDER._replace(shape=(None, None))))


def _solve(
    a: Value, b: Value, lower: Any = None, *, check_finite: Any = None, assume_a: Any = None
) -> Type | None:
    handled = known(assume_a) in (None, "gen", "general", *_HERMITIAN, *_SYMMETRIC)
    return solution(a, b) if handled and () not in (shape_of(a), shape_of(b)) else None


@pullback(linalg.solve, wrt="a b", linear_in=("b",), infer=_solve)
def _(g, out, a, b, lower=False, *, check_finite=True, assume_a=None):
    whole = a
    if assume_a in _HERMITIAN:
        whole = folded(a, lower) + adjoint(folded(a, lower))
    elif assume_a in _SYMMETRIC:
        whole = folded(a, lower) + transposed(folded(a, lower))
    db = from_columns(np.linalg.solve(transposed(whole), as_columns(g, a, b)), a, b)
    da = solved_matrix(db, out, b)
    if assume_a in _HERMITIAN:
        da = from_hermitian(da, lower)
    elif assume_a in _SYMMETRIC:
        da = folded(da + transposed(da), lower)
    return unbroadcast(da, a), unbroadcast(db, b)


def solve_back(a, g, trans, lower, unit_diagonal):
    if unit_diagonal:
        return linalg.solve_triangular(a, g, trans, lower, unit_diagonal=True, check_finite=False)
    return linalg.solve_triangular(a, g, trans, lower=lower, check_finite=False)


@pullback(linalg.solve_triangular, wrt="a b", linear_in=("b",), infer=solution)
def _(g, out, a, b, trans=0, lower=False, unit_diagonal=False, *, check_finite=True):
    plain, conjugated = trans == 0 or trans == "N", trans == 2 or trans == "C"
    side = as_columns(np.conj(g) if conjugated else g, a, b)
    db = from_columns(solve_back(a, side, "T" if plain else "N", lower, unit_diagonal), a, b)
    db = np.conj(db) if conjugated else db
    da = solved_matrix(db, out, b)
    da = da if plain else adjoint(da) if conjugated else transposed(da)
    return unbroadcast(triangle(da, lower, unit_diagonal), a), unbroadcast(db, b)


@pullback(linalg.cholesky, infer=same_shape)
def _(g, out, a, lower=False, *, check_finite=True):
    return cholesky_pullback(g, out, lower)


@define(linalg.cho_factor)
def cho_factor(a, lower=False, *, check_finite=True):
    factor = linalg.cholesky(a, lower, check_finite=check_finite)
    if keeps_other_triangle():
        factor = factor + triangle(a, not lower, strict=True)
    return factor, lower if np.ndim(a) == 2 else np.full(np.shape(a)[:-2], lower)


@define(linalg.cho_solve)
def cho_solve(c_and_lower, b, *, check_finite=True):
    c, lower = c_and_lower
    if np.ndim(c) > 2:
        if np.any(lower) and not np.all(lower):
            unsupported("a mix of upper and lower factors has no rule", "Use one kind.")
        lower = bool(np.all(lower))
    half = linalg.solve_triangular(c, b, "N" if lower else "C", lower, check_finite=check_finite)
    half = as_columns(half, c, b)
    found = linalg.solve_triangular(c, half, "C" if lower else "N", lower, check_finite=False)
    return from_columns(found, c, b)


def _lu(a: Value, *, check_finite: Any = None) -> Type | None:
    factors = same_shape(a)
    if factors is None:
        return None
    stack = factors.shape[:-2] if isinstance(factors.shape, tuple) else None
    return ty.tuple_of([factors, _ORDER._replace(shape=None if stack is None else (*stack, None))])


def permuted(b, order):
    """The rows of b in this order. Either may be a stack."""
    if np.ndim(order) > 1:
        return np.eye(order.shape[-1], dtype=bool)[order] @ b
    return b[order] if np.ndim(b) < 3 else b[..., order, :]


@pullback(linalg.lu_factor, infer=_lu)
def _(g, out, a, *, check_finite=True):
    if np.shape(a)[-1] != np.shape(a)[-2]:
        unsupported("the LU factors of a matrix that is not square have no rule", "Use `qr`.")
    # From a[order] = L U: L⁻¹ dL and dU U⁻¹ are the two halves of L⁻¹ da[order] U⁻¹.
    lu, below, above = out[0], np.tril(g[0], -1), np.triu(g[0])
    inner = np.tril(below + transposed(np.tril(lu, -1)) @ below, -1)
    inner = inner + np.triu(above @ transposed(np.triu(lu)))
    half = transposed(solve_back(lu, inner, "T", True, True))
    return permuted(
        transposed(solve_back(lu, half, "N", False, False)), np.argsort(row_order(out[1]))
    )


@define(linalg.lu_solve)
def lu_solve(lu_and_piv, b, trans=0, *, check_finite=True):
    lu, pivots = lu_and_piv
    side, order = as_columns(np.asarray(b), lu, b), row_order(pivots)
    if trans == 0:
        side = permuted(side, order)
        half = linalg.solve_triangular(lu, side, 0, True, True, check_finite=check_finite)
        return from_columns(linalg.solve_triangular(lu, half, check_finite=False), lu, b)
    half = linalg.solve_triangular(lu, side, trans, check_finite=check_finite)
    found = linalg.solve_triangular(lu, half, trans, True, True, check_finite=False)
    return from_columns(permuted(found, np.argsort(order)), lu, b)


def _banded(l_and_u: Value, ab: Value, b: Value, *, check_finite: Any = None) -> Type | None:
    found = solution(ab, b)._replace(shape=shape_of(b))
    return found if ab.type.rank in (2, None) and found.rank in (1, 2, None) else None


def transposed_bands(ab, below, above):
    """The transpose of a banded matrix, in the same storage."""
    columns = band_rows(above, below, np.shape(ab))
    return np.where(columns < 0, 0.0, np.take_along_axis(ab[::-1], columns, 1))


@pullback(linalg.solve_banded, wrt="ab b", linear_in=("b",), infer=_banded)
def _(g, out, l_and_u, ab, b, *, check_finite=True):
    if np.ndim(ab) > 2 or np.ndim(b) > 2:
        unsupported("a stack of banded systems has no rule", "Solve them one at a time.")
    below, above = l_and_u
    flipped = transposed_bands(np.asarray(ab), below, above)
    db = linalg.solve_banded((above, below), flipped, g, check_finite=False)
    rows = band_rows(below, above, np.shape(ab))
    products = db[rows] * out if np.ndim(b) == 1 else np.sum(db[rows] * out, axis=-1)
    return np.where(rows < 0, 0.0, -products), db


@define(linalg.solve_toeplitz, own_formula=True)
def solve_toeplitz(c_or_cr, b, check_finite=True):
    columns = c_or_cr if isinstance(c_or_cr, tuple) else (c_or_cr,)
    matrix = linalg.toeplitz(*columns) * np.float64(1)  # SciPy works in double precision
    return linalg.solve(matrix, b, check_finite=check_finite)


returns(SOME_ARRAY, linalg.solve_toeplitz)
