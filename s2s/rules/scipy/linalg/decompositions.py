"""SciPy's versions of the functions in `numpy.linalg`, which share their rules."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.api.markers import stop_gradient
from s2s.helpers.adjoints import unbroadcast
from s2s.helpers.linalg import spare_marks
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import as_array, known, promoted, typed
from s2s.rules.numpy.linalg import determinants, eigen, singular, solving, triangular
from s2s.rules.numpy.linalg._matrices import (
    adjoint,
    as_rows,
    from_hermitian,
    identity,
    plus,
    same_shape,
    transposed,
)
from s2s.rules.registry import define, pullback, unsupported
from s2s.rules.scipy._results import returns


@pullback(linalg.inv, infer=same_shape)
def _(g, out, a, *, check_finite=True):
    return solving.inverse_pullback(g, out, a)


def _determinant(a: Value, *, check_finite: Any = None) -> Type:
    found = determinants.determinant_type(a)  # SciPy widens it to double precision
    return promoted(found.shape, typed(found), typed(ty.numeric(ty.REAL, np.dtype(float), ())))


@pullback(linalg.det, infer=_determinant)
def _(g, out, a, *, check_finite=True):
    return determinants.determinant_pullback(g, out, a)


@define(linalg.norm)
def norm(a, ord=None, axis=None, keepdims=False, check_finite=True):
    found = np.linalg.norm(a, ord, axis, keepdims)
    by_blas = np.ndim(a) == 1 and axis is None and not keepdims and (ord is None or ord == 2)
    if by_blas and not 1e-15 < found < 1e15:
        # SciPy rescales a vector whose squares would underflow or overflow.
        largest = np.max(np.abs(stop_gradient(np.asarray(a))), initial=0)
        if 0 < largest < np.inf:
            return largest * np.linalg.norm(np.divide(a, largest))
    return found


returns(ty.Type(ty.NUMERIC, ty.REAL), linalg.norm)  # BLAS gives a Python number


@define(linalg.pinv)
def pinv(a, *, rtol=None, check_finite=True):
    return np.linalg.pinv(a, rtol=rtol)


@define(linalg.pinvh)
def pinvh(a, *, rtol=None, lower=True, check_finite=True):
    return np.linalg.pinv(a if lower else adjoint(a), hermitian=True, rtol=rtol)


def _least_squares(a: Value, b: Value, *_: Any, **__: Any) -> Type | None:
    single = all(as_array(v.type).rank in (1, 2, None) for v in (a, b))
    return solving.least_squares_type(a, b) if single else None


@pullback(linalg.lstsq, wrt="a b", infer=_least_squares)
def _(g, out, a, b, cond=None, *, check_finite=True):
    if np.ndim(a) > 2 or np.ndim(b) > 2:
        unsupported("a stack of least-squares problems has no rule", "Solve them one at a time.")
    return solving.least_squares_pullback(g, out, a, b, cond)


def _qr(a: Value, *, mode: Any = None, check_finite: Any = None) -> Type | None:
    handled = known(mode, "full") in ("full", "economic")
    return ty.tuple_of(triangular.qr_types(a)) if handled else None


@pullback(linalg.qr, infer=_qr)
def _(g, out, a, *, mode="full", check_finite=True):
    return triangular.qr_pullback(g, out, a, mode == "full")


def _svd(a: Value, *_: Any, **__: Any) -> Type:
    return ty.tuple_of(singular.factor_types(a))


@pullback(linalg.svd, infer=_svd)
def _(g, out, a, full_matrices=True, *, check_finite=True, lapack_driver="gesdd"):
    return singular.any_svd_pullback(g, out, a, full_matrices)


@define(linalg.svd)
def svd(a, full_matrices=True, compute_uv=True, *, check_finite=True, lapack_driver="gesdd"):
    full = full_matrices if compute_uv else False
    found = linalg.svd(a, full, check_finite=check_finite, lapack_driver=lapack_driver)
    return found if compute_uv else found[1]


@define(linalg.svdvals)
def svdvals(a, *, check_finite=True):
    return linalg.svd(a, False, check_finite=check_finite)[1]


def _eigh(a: Value, b: Value | None = None, **_: Any) -> Type:
    both = a if b is None or known(b) is None else typed(promoted(None, a, b))
    return ty.tuple_of(eigen.hermitian_types(both))


@pullback(linalg.eigh, wrt="a b", infer=_eigh)
def _(g, out, a, b=None, *, lower=True, check_finite=True, driver=None):
    if b is None:
        return eigen.hermitian_pullback(g, out, lower), None
    # From a V = b V Λ and Vᴴ b V = 1.
    values, vectors = out
    if g[1] is None:
        inner, stretch = identity(vectors) * as_rows(g[0]), None
    else:
        # The phases of complex vectors depend on the Cholesky factor of b, and count as arbitrary.
        dvectors = g[1] * spare_marks(vectors, g[1]) if np.iscomplexobj(vectors) else g[1]
        inner = eigen.in_eigenbasis(g[0], dvectors, values, vectors)
        stretch = identity(vectors) * np.sum(0.5 * dvectors * vectors, axis=-2, keepdims=True)
    da = np.conj(vectors) @ inner @ transposed(vectors)
    db = -np.conj(vectors) @ plus(inner * as_rows(values), stretch) @ transposed(vectors)
    return unbroadcast(from_hermitian(da, lower), a), unbroadcast(from_hermitian(db, lower), b)


@define(linalg.eigh)
def eigh(a, b=None, *, eigvals_only=False, subset_by_index=None, **options):
    if subset_by_index is not None and not eigvals_only:
        unsupported("a subset of eigenvectors has no rule", "Compute them all, and slice.")
    found = linalg.eigh(a, b, **options)
    if subset_by_index is not None:
        return found[0][..., int(subset_by_index[0]) : int(subset_by_index[1]) + 1]
    return found[0] if eigvals_only else found


@define(linalg.eigvalsh)
def eigvalsh(a, b=None, **options):
    return linalg.eigh(a, b, eigvals_only=True, **options)


def _complex(t: Type) -> Type:
    return t._replace(numbers=ty.COMPLEX, dtype=t.dtype if t.numbers == ty.COMPLEX else None)


def _eig(a: Value, *, check_finite: Any = None) -> Type:
    values, vectors = eigen.general_types(a)
    return ty.tuple_of([_complex(values), vectors])


@pullback(linalg.eig, infer=_eig)
def _(g, out, a, *, check_finite=True):
    return eigen.general_pullback(g, out, a)


@pullback(linalg.eigvals, infer=lambda a, **_: _complex(eigen.general_values_type(a)))
def _(g, out, a, *, check_finite=True):
    return eigen.general_values_pullback(g, out, a)
