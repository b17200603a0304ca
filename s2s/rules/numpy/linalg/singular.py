"""The singular value decomposition."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.adjoints import zeros
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import real_part
from s2s.rules.numpy.linalg._matrices import (
    adjoint,
    as_rows,
    each_matrix,
    identity,
    plus,
    transposed,
    whole_matrices,
)
from s2s.rules.numpy.linalg._vectors import anchored, first_row, inverse_gaps, thin, twist
from s2s.rules.registry import define, pullback, unsupported

_SVD_RESULT = type(np.linalg.svd(np.eye(1)))


def factor_types(a: Value) -> list[Type]:
    vectors = each_matrix(a, None, None)
    return [vectors, real_part(each_matrix(a, None)), vectors]


def with_fixed_phases(du, dv, u, v):
    """LAPACK makes the first row of v real, or that of u if the matrix is wide."""
    du, dv = zeros(u) if du is None else du, zeros(v) if dv is None else dv
    twists, wide = twist(du, u) + twist(dv, v), u.shape[-2] < v.shape[-2]
    du = anchored(du, u, first_row(u) & wide, twists)
    return du, anchored(dv, v, first_row(v) & (not wide), twists)


def one_side(du, ds, u, s):
    """The cotangent of a @ v that comes from the turning of u."""
    inside = transposed(u) @ du
    skew = inside - adjoint(inside)
    sums = as_rows(s) + s[..., None]
    turning = skew * inverse_gaps(s, ds, du) * (as_rows(s) / (sums + (sums == 0)))
    divisor = np.where(np.any(du != 0, axis=-2, keepdims=True), as_rows(s), 1.0)
    if np.iscomplexobj(u):
        turning = turning + identity(u) * skew / (4 * divisor)
    if u.shape[-2] == u.shape[-1]:
        return np.conj(u) @ turning
    return np.conj(u) @ (turning - inside / divisor) + du / divisor


def svd_pullback(g, out, a):
    """For thin factors."""
    u, s, v = out[0], out[1], adjoint(out[2])
    du, dv = g[0], None if g[2] is None else adjoint(g[2])
    if np.iscomplexobj(u) and not (du is None and dv is None):
        du, dv = with_fixed_phases(du, dv, u, v)
    left = None if g[1] is None else np.conj(u) * as_rows(g[1])
    left = plus(left, None if du is None else one_side(du, g[1], u, s))
    right = None if dv is None else np.conj(u) @ adjoint(one_side(dv, g[1], v, s))
    return plus(None if left is None else left @ np.conj(out[2]), right)


def _svd(a: Value, full_matrices: Any = None) -> Type:
    return ty.tuple_of(factor_types(a), _SVD_RESULT)


@pullback(np.linalg.svd, infer=_svd, reach=whole_matrices)
def any_svd_pullback(g, out, a, full_matrices=True):
    if not full_matrices:
        return svd_pullback(g, out, a)
    u, s, vh = out
    k = s.shape[-1]
    du = None if g[0] is None else thin(g[0], u, k)
    dvh = None if g[2] is None else transposed(thin(transposed(g[2]), transposed(vh), k))
    return svd_pullback((du, g[1], dvh), (u[..., :k], s, vh[..., :k, :]), a)


@define(np.linalg.svd)
def svd(a, full_matrices=True, compute_uv=True, hermitian=False):
    if hermitian and compute_uv:
        unsupported("the vectors of `svd(a, hermitian=True)` have no rule", "Use `np.linalg.eigh`.")
    if hermitian:
        return np.sort(np.abs(np.linalg.eigvalsh(a)))[..., ::-1]
    return np.linalg.svd(a, full_matrices) if compute_uv else np.linalg.svdvals(a)


@define(np.linalg.svdvals)
def svdvals(x, /):
    return np.linalg.svd(x, full_matrices=False)[1]
