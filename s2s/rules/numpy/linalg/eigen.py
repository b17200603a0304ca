"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.linalg import largest_real_entries, matching_order
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import real_part, shape_of
from s2s.rules.numpy.linalg._matrices import (
    as_rows,
    each_matrix,
    from_hermitian,
    identity,
    maybe_complex,
    plus,
    sides,
    transposed,
    whole_matrices,
)
from s2s.rules.numpy.linalg._vectors import anchored, first_row, inverse_gaps, twist
from s2s.rules.registry import define, discrete, pullback

_EIGH_RESULT, _EIG_RESULT = type(np.linalg.eigh(np.eye(1))), type(np.linalg.eig(np.eye(1)))

discrete(largest_real_entries, infer=lambda a: ty.numeric(ty.BOOL, np.dtype(bool), shape_of(a)))
discrete(matching_order, infer=lambda a, b: ty.numeric(ty.INT, np.dtype(np.intp), shape_of(a)))


def hermitian_types(a: Value) -> list[Type]:
    return [real_part(each_matrix(a, sides(a)[0])), each_matrix(a, *sides(a))]


def in_eigenbasis(dvalues, dvectors, values, vectors):
    """The cotangent of V⁻¹ A V."""
    diagonal = None if dvalues is None else identity(vectors) * as_rows(dvalues)
    turning = inverse_gaps(values, dvalues, dvectors) * (transposed(vectors) @ dvectors)
    return plus(diagonal, turning)


def hermitian_pullback(g, out, lower):
    values, vectors = out
    if g[1] is None:
        return from_hermitian((np.conj(vectors) * as_rows(g[0])) @ transposed(vectors), lower)
    dvectors = g[1]
    if np.iscomplexobj(vectors):
        # LAPACK leaves real the row at which it starts to reduce the matrix.
        anchor = first_row(vectors) if lower else first_row(vectors)[::-1]
        dvectors = anchored(dvectors, vectors, anchor, twist(dvectors, vectors))
    inner = in_eigenbasis(g[0], dvectors, values, vectors)
    return from_hermitian(np.conj(vectors) @ inner @ transposed(vectors), lower)


@pullback(
    np.linalg.eigh,
    infer=lambda a, UPLO=None: ty.tuple_of(hermitian_types(a), _EIGH_RESULT),
    reach=whole_matrices,
)
def _(g, out, a, UPLO="L"):
    return hermitian_pullback(g, out, UPLO == "L" or UPLO == "l")


@define(np.linalg.eigvalsh)
def eigvalsh(a, UPLO="L"):
    return (np.linalg.eigh(a) if UPLO == "L" else np.linalg.eigh(a, UPLO))[0]


def general_values_type(a: Value, *_: Any, **__: Any) -> Type:
    return maybe_complex(each_matrix(a, sides(a)[0]))


def general_types(a: Value) -> list[Type]:
    return [general_values_type(a), maybe_complex(each_matrix(a, *sides(a)))]


@pullback(np.linalg.eig, infer=lambda a: ty.tuple_of(general_types(a), _EIG_RESULT))
def general_pullback(g, out, a):
    values, vectors = out
    if g[1] is None:
        return np.linalg.solve(transposed(vectors), g[0][..., None] * transposed(vectors))
    # LAPACK gives each vector length 1, and makes its largest entry real.
    dvectors = g[1]
    if np.iscomplexobj(vectors):
        anchor = largest_real_entries(vectors)
        dvectors = anchored(dvectors, vectors, anchor, twist(dvectors, vectors))
    stretch = np.real(np.sum(dvectors * vectors, axis=-2, keepdims=True))
    inner = in_eigenbasis(g[0], dvectors - stretch * np.conj(vectors), values, vectors)
    return np.linalg.solve(transposed(vectors), inner @ transposed(vectors))


@pullback(np.linalg.eigvals, infer=general_values_type)
def general_values_pullback(g, out, a):
    # With the vectors, LAPACK may find the values in another order.
    found = np.linalg.eig(a)
    dvalues = np.take_along_axis(g, matching_order(out, found[0]), -1)
    return general_pullback((dvalues, None), found, a)
