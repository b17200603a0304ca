"""Linear systems, inverses and least squares."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2s.helpers.adjoints import unbroadcast, zeros
from s2s.helpers.linalg import (
    as_columns,
    from_columns,
    invert,
    invert_lower,
    is_truncated,
    rank_cutoff,
    solved_matrix,
)
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.primitive import Batching
from s2s.ir.types import Type
from s2s.rules.inference import always, array, known, real_part, shape_of
from s2s.rules.numpy.linalg._matrices import (
    adjoint,
    each_matrix,
    inexact,
    plus,
    same_shape,
    sides,
    solution,
    transposed,
    whole_matrices,
)
from s2s.rules.numpy.linalg.singular import svd_pullback
from s2s.rules.registry import define, discrete, pullback, unsupported

discrete(np.linalg.matrix_rank, infer=always(ty.numeric(ty.INT, None, None)))
discrete(is_truncated, infer=always(ty.BOOLEAN))
discrete(rank_cutoff, infer=always(ty.FLOAT))


_FOR_VECTORS = Batching(
    (None, lambda out, a, t: np.linalg.solve(a, t)), lambda a, b: np.ndim(b) == 1
)


@pullback(np.linalg.solve, wrt="a b", linear_in=("b",), infer=solution, batch=_FOR_VECTORS)
def _(g, out, a, b):
    # From a @ x = b: db = a⁻ᵀ g, and da = -db xᵀ.
    db = from_columns(np.linalg.solve(transposed(a), as_columns(g, a, b)), a, b)
    return unbroadcast(solved_matrix(db, out, b), a), unbroadcast(db, b)


@pullback(np.linalg.inv, invert, invert_lower, infer=same_shape, reach=whole_matrices)
def inverse_pullback(g, out, a):
    return -transposed(out) @ g @ transposed(out)


@define(np.linalg.tensorinv)
def tensorinv(a, ind=2):
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    shape = np.shape(a)
    inverse = np.linalg.inv(np.reshape(a, (math.prod(shape[ind:]), -1)))
    return np.reshape(inverse, shape[ind:] + shape[:ind])


@define(np.linalg.tensorsolve)
def tensorsolve(a, b, axes=None):
    if axes is not None:
        a = np.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    found = np.linalg.solve(np.reshape(a, (np.size(b), -1)), np.ravel(b))
    return np.reshape(found, np.shape(a)[np.ndim(b) :])


def refuse_truncation():
    unsupported(
        "the cut-off drops singular values that are not zero",
        "Take `np.linalg.svd` and drop them there.",
    )


def tall_pseudoinverse_pullback(g, x, a):
    """Golub and Pereyra's formula for a constant rank, with no product of the long side squared."""
    left = adjoint(g) @ (np.conj(x) @ transposed(x))
    right = np.conj(x) @ adjoint(g)
    inner = right - right @ transposed(x @ a) - transposed(a) @ left - g @ transposed(x)
    return left + transposed(x) @ inner


def pseudoinverse_pullback(g, x, a):
    if a.shape[-2] >= a.shape[-1]:
        return tall_pseudoinverse_pullback(g, x, a)
    return transposed(tall_pseudoinverse_pullback(transposed(g), transposed(x), transposed(a)))


def _pseudoinverse(
    a: Value, rcond: Any = None, hermitian: Any = None, *, rtol: Any = None
) -> Type | None:
    return None if known(hermitian, False) is not False else each_matrix(a, *sides(a)[::-1])


@pullback(np.linalg.pinv, infer=_pseudoinverse)
def _(g, out, a, rcond=None, hermitian=False, *, rtol=None):
    if (rcond is not None or rtol is not None) and is_truncated(a, out):
        refuse_truncation()
    return pseudoinverse_pullback(g, out, np.asarray(a))


@define(np.linalg.pinv)
def pinv(a, rcond=None, hermitian=False, *, rtol=False):
    if hermitian:
        a = 0.5 * (np.tril(a) + np.tril(a, -1))
        a = a + adjoint(a)
    return np.linalg.pinv(a, rcond) if rtol is False else np.linalg.pinv(a, rcond, rtol=rtol)


def least_squares_type(a: Value, b: Value, *_: Any, **__: Any) -> Type:
    right = shape_of(b)
    x = array(inexact((sides(a)[1], *right[1:]) if isinstance(right, tuple) else None, a, b))
    residuals = real_part(inexact(None, a, b))
    rank = ty.Type(ty.NUMBER | ty.SCALAR, ty.INT, None, ())
    return ty.tuple_of([x, residuals, rank, real_part(inexact((None,), a, b))])


@pullback(np.linalg.lstsq, wrt="a b", infer=least_squares_type)
def least_squares_pullback(g, out, a, b, rcond=None):
    a, x, target = np.asarray(a), out[0], np.asarray(b)
    if np.ndim(b) == 1:
        x, target = x[:, None], target[:, None]
    residual, da, db = target - a @ x, None, None
    if g[0] is not None:
        inverse = np.linalg.pinv(a, rank_cutoff(out[3], out[2]))
        if rcond is not None and is_truncated(a, inverse):
            refuse_truncation()
        dx = np.reshape(g[0], np.shape(x))
        db = inverse.T @ dx
        unseen = dx - a.T @ db  # its part in the null space of a
        da = np.conj(residual) @ adjoint(np.conj(inverse) @ db) - db @ x.T
        da = da + inverse.T @ np.conj(x) @ adjoint(unseen)
    if g[1] is not None:
        # The sums of squares are stationary in x. They may be an empty array.
        weighted = 2 * np.conj(residual) * np.sum(np.reshape(g[1], (-1, x.shape[1])), axis=0)
        da, db = plus(da, -weighted @ x.T), plus(db, weighted)
    if g[3] is not None:
        da = plus(da, svd_pullback((None, g[3], None), np.linalg.svd(a, full_matrices=False), a))
    return da, zeros(b) if db is None else np.reshape(db, np.shape(b))
