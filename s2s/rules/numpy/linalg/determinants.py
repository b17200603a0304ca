"""Determinants, whose derivatives of first and second order are right at singular matrices too."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.linalg import cofactors, invert, products_of_others
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import real_part
from s2s.rules.numpy.linalg._matrices import (
    as_rows,
    as_scale,
    each_matrix,
    identity,
    plus,
    same_shape,
    transposed,
    whole_matrices,
)
from s2s.rules.registry import pullback

_SLOGDET_RESULT = type(np.linalg.slogdet(np.eye(1)))


def determinant_type(a: Value, *_: Any, **__: Any) -> Type:
    return each_matrix(a)


@pullback(np.linalg.det, infer=determinant_type, reach=whole_matrices)
def determinant_pullback(g, out, a):
    return as_scale(g) * cofactors(a)


@pullback(cofactors, infer=same_shape)
def _(g, out, a):
    # The Hessian of the determinant, taken where it is simple: at the diagonal of the SVD.
    u, s, vh = np.linalg.svd(a)
    eye = identity(a)
    turned = np.conj(transposed(u)) @ g @ np.conj(transposed(vh))
    pairs = np.where(eye, 0.0, products_of_others(np.where(eye, 1.0, as_rows(s))))
    diagonal = np.sum(pairs * as_rows(np.diagonal(turned, 0, -2, -1)), axis=-1)
    inner = eye * as_rows(diagonal) - pairs * transposed(turned)
    return as_scale(np.linalg.det(u @ vh)) * (np.conj(u) @ inner @ np.conj(vh))


def _slogdet(a: Value) -> Type:
    return ty.tuple_of([each_matrix(a), real_part(each_matrix(a))], _SLOGDET_RESULT)


@pullback(np.linalg.slogdet, infer=_slogdet, pole=True, reach=whole_matrices)
def _(g, out, a):
    # d log det(a) = trace(a⁻¹ da). The sign of a complex determinant turns with its imaginary part.
    turn = 1j * np.imag(g[0] * out[0]) if g[0] is not None and np.iscomplexobj(a) else None
    weight = plus(g[1], turn)
    return None if weight is None else as_scale(weight) * invert(transposed(a))
