"""Functions of a matrix, and the matrix equations that their derivatives solve."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import array, known, shape_of
from s2s.rules.numpy.linalg._matrices import adjoint, inexact, maybe_complex, same_shape, transposed
from s2s.rules.registry import define, pullback


def doubled(a, e):
    """[[a, e], [0, a]]. The top right block of any function of it is the derivative along e."""
    bottom = np.concatenate([np.zeros_like(a), a], axis=-1)
    return np.concatenate([np.concatenate([a, e], axis=-1), bottom], axis=-2)


def frechet(a, e):
    return linalg.expm_frechet(a, e, compute_expm=False, check_finite=False)


@pullback(linalg.expm, infer=same_shape)
def _(g, out, A):
    return frechet(transposed(A), g)


def _frechet(A: Value, E: Value, *, compute_expm: Any, check_finite: Any = None) -> Type | None:
    found = array(inexact(shape_of(E), A, E))._replace(dtype=None)
    return found if known(compute_expm) is False else None


@pullback(linalg.expm_frechet, wrt="A E", infer=_frechet)
def _(g, out, A, E, *, compute_expm, check_finite=True):
    n = np.shape(A)[-1]
    both = frechet(transposed(doubled(A, E)), doubled(np.zeros_like(out), g))
    return both[..., :n, :n] + both[..., n:, n:], frechet(transposed(A), g)


@define(linalg.expm_frechet)
def expm_frechet(A, E, *, compute_expm=True, check_finite=True):
    along = linalg.expm_frechet(A, E, compute_expm=False, check_finite=check_finite)
    return (linalg.expm(np.asarray(A, along.dtype)), along) if compute_expm else along


def _principal(A: Value) -> Type | None:
    found = same_shape(A)
    return found and maybe_complex(found)._replace(dtype=None)


@pullback(linalg.sqrtm, infer=_principal)
def _(g, out, A):
    return linalg.solve_sylvester(transposed(out), transposed(out), g + np.zeros_like(out))


@pullback(linalg.logm, infer=_principal)
def _(g, out, A):
    n = np.shape(A)[-1]
    return linalg.logm(doubled(transposed(A), g))[..., :n, n:]


@define(linalg.cosm)
def cosm(A):
    ahead = linalg.expm(1j * A)
    return np.real(ahead) if np.isrealobj(A) else 0.5 * (ahead + linalg.expm(-1j * A))


@define(linalg.sinm)
def sinm(A):
    ahead = linalg.expm(1j * A)
    return np.imag(ahead) if np.isrealobj(A) else -0.5j * (ahead - linalg.expm(-1j * A))


@define(linalg.tanm)
def tanm(A):
    return np.linalg.solve(linalg.cosm(A), linalg.sinm(A))


@define(linalg.coshm)
def coshm(A):
    return 0.5 * (linalg.expm(A) + linalg.expm(-A))


@define(linalg.sinhm)
def sinhm(A):
    return 0.5 * (linalg.expm(A) - linalg.expm(-A))


@define(linalg.tanhm)
def tanhm(A):
    return np.linalg.solve(linalg.coshm(A), linalg.sinhm(A))


def _equation(*matrices: Value) -> Type | None:
    single = all(matrix.type.rank in (2, None) for matrix in matrices)
    return array(inexact((None, None), *matrices))._replace(dtype=None) if single else None


@pullback(linalg.solve_sylvester, wrt="a b q", infer=_equation)
def _(g, out, a, b, q):
    # From a x + x b = q.
    dq = linalg.solve_sylvester(transposed(a), transposed(b), g)
    return -dq @ out.T, -out.T @ dq, dq


@pullback(linalg.solve_continuous_lyapunov, wrt="a q", infer=_equation)
def _(g, out, a, q):
    # From a x + x aᴴ = q.
    dq = linalg.solve_continuous_lyapunov(transposed(a), g)
    return -dq @ out.T - adjoint(dq) @ np.conj(out), dq


@pullback(linalg.solve_discrete_lyapunov, wrt="a q", infer=_equation)
def _(g, out, a, q):
    # From x = a x aᴴ + q.
    dq = linalg.solve_discrete_lyapunov(transposed(a), g)
    return dq @ np.conj(a) @ out.T + adjoint(dq) @ np.conj(a @ out), dq
