"""The Cholesky and QR factorizations."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.adjoints import zeros
from s2s.helpers.linalg import invert_lower
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import known
from s2s.rules.numpy.linalg._matrices import (
    adjoint,
    each_matrix,
    folded,
    from_hermitian,
    plus,
    same_shape,
    transposed,
    whole_matrices,
)
from s2s.rules.numpy.linalg._vectors import thin
from s2s.rules.registry import define, pullback, unsupported

_QR_RESULT = type(np.linalg.qr(np.eye(1)))


def cholesky_pullback(g, factor, lower):
    # From a = L Lᴴ: L⁻¹ dL is the lower half of L⁻¹ da L⁻ᴴ.
    g, factor = (g, factor) if lower else (adjoint(g), adjoint(factor))
    inverse = invert_lower(factor)
    half = folded(transposed(factor) @ np.tril(g), True)
    return from_hermitian(transposed(inverse) @ half @ np.conj(inverse), lower)


@pullback(np.linalg.cholesky, infer=same_shape, reach=whole_matrices)
def _(g, out, a, /, *, upper=False):
    return cholesky_pullback(g, out, not upper)


def tall_qr_pullback(dq, dr, q, r):
    """Seeger et al., Auto-differentiating linear algebra. LAPACK keeps r's diagonal real."""
    from_r = None if dr is None else np.conj(r) @ adjoint(np.triu(dr))
    half = folded(plus(from_r, None if dq is None else -adjoint(dq) @ np.conj(q)), True)
    return plus(dq, np.conj(q) @ (half + adjoint(half))) @ invert_lower(transposed(r))


def qr_pullback(g, out, a, complete):
    (dq, dr), (q, r) = g, out
    rows, columns = np.shape(a)[-2], np.shape(a)[-1]
    if rows < columns:
        # The square part fixes q, and the rest of r is qᴴ times the rest of a.
        dr = zeros(r) if dr is None else dr
        rest = dr[..., rows:]
        dq = plus(dq, np.conj(np.asarray(a)[..., rows:]) @ adjoint(rest))
        square = tall_qr_pullback(dq, dr[..., :rows], q, r[..., :rows])
        return np.concatenate([square, np.conj(q) @ rest], axis=-1)
    if not complete:
        return tall_qr_pullback(dq, dr, q, r)
    dq, dr = (
        None if dq is None else thin(dq, q, columns),
        None if dr is None else dr[..., :columns, :],
    )
    return tall_qr_pullback(dq, dr, q[..., :columns], r[..., :columns, :])


def qr_types(a: Value) -> list[Type]:
    return [each_matrix(a, None, None)] * 2


def _qr(a: Value, mode: Any = None) -> Type | None:
    handled = known(mode, "reduced") in ("reduced", "complete")
    return ty.tuple_of(qr_types(a), _QR_RESULT) if handled else None


@pullback(np.linalg.qr, infer=_qr, reach=whole_matrices)
def _(g, out, a, mode="reduced"):
    return qr_pullback(g, out, a, mode == "complete")


@define(np.linalg.qr)
def qr(a, mode="reduced"):
    if mode == "r":
        return np.linalg.qr(a)[1]
    if mode != "reduced" and mode != "complete":
        unsupported("this mode of `qr` has no rule", "Use 'reduced', 'complete' or 'r'.")
    return np.linalg.qr(a, "complete") if mode == "complete" else np.linalg.qr(a)
