"""Functions of a matrix, and the matrix equations that their derivatives solve."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.helpers.adjoints import unbroadcast
from s2s.ir import types as ty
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


def _stack_of(*matrices: Value) -> Type:
    """A matrix for each place in the stacks, which broadcast together."""
    shapes = [shape_of(matrix) for matrix in matrices]
    stack = ty.broadcast(shape[:-2] if isinstance(shape, tuple) else None for shape in shapes)
    shape = (*stack, None, None) if isinstance(stack, tuple) else None
    return array(inexact(shape, *matrices))._replace(dtype=None)


def _frechet(A: Value, E: Value, *, compute_expm: Any, check_finite: Any = None) -> Type | None:
    found = _stack_of(A, E)
    return found if known(compute_expm) is False else None


@pullback(linalg.expm_frechet, wrt="A E", infer=_frechet)
def _(g, out, A, E, *, compute_expm, check_finite=True):
    n = np.shape(A)[-1]
    zero = np.zeros_like(out)
    both = frechet(transposed(doubled(A + zero, E + zero)), doubled(zero, g))
    dA = both[..., :n, :n] + both[..., n:, n:]
    return unbroadcast(dA, A), unbroadcast(frechet(transposed(A), g), E)


@define(linalg.expm_frechet)
def expm_frechet(A, E, *, compute_expm=True, check_finite=True):
    along = linalg.expm_frechet(A, E, compute_expm=False, check_finite=check_finite)
    return (linalg.expm(A + np.zeros_like(along)), along) if compute_expm else along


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
    A = np.asarray(A)
    ahead = linalg.expm(1j * A)
    return np.real(ahead) if np.isrealobj(A) else 0.5 * (ahead + linalg.expm(-1j * A))


@define(linalg.sinm)
def sinm(A):
    A = np.asarray(A)
    ahead = linalg.expm(1j * A)
    return np.imag(ahead) if np.isrealobj(A) else -0.5j * (ahead - linalg.expm(-1j * A))


@define(linalg.tanm)
def tanm(A):
    return np.linalg.solve(linalg.cosm(A), linalg.sinm(A))


@define(linalg.coshm)
def coshm(A):
    A = np.asarray(A)
    return 0.5 * (linalg.expm(A) + linalg.expm(-A))


@define(linalg.sinhm)
def sinhm(A):
    A = np.asarray(A)
    return 0.5 * (linalg.expm(A) - linalg.expm(-A))


@define(linalg.tanhm)
def tanhm(A):
    return np.linalg.solve(linalg.coshm(A), linalg.sinhm(A))


@pullback(
    linalg.solve_sylvester, wrt="a b q", linear_in=("q",), infer=lambda a, b, q: _stack_of(a, b, q)
)
def _(g, out, a, b, q):
    # From a x + x b = q.
    dq = linalg.solve_sylvester(transposed(a), transposed(b), g)
    x = transposed(out)
    return unbroadcast(-dq @ x, a), unbroadcast(-x @ dq, b), unbroadcast(dq, q)


@pullback(
    linalg.solve_continuous_lyapunov,
    wrt="a q",
    linear_in=("q",),
    infer=lambda a, q: _stack_of(a, q),
)
def _(g, out, a, q):
    # From a x + x aᴴ = q.
    dq = linalg.solve_continuous_lyapunov(transposed(a), g)
    da = -dq @ transposed(out) - adjoint(dq) @ np.conj(out)
    return unbroadcast(da, a), unbroadcast(dq, q)


@pullback(
    linalg.solve_discrete_lyapunov,
    wrt="a q",
    linear_in=("q",),
    infer=lambda a, q, method=None: _stack_of(a, q),
)
def _(g, out, a, q, method=None):
    # From x = a x aᴴ + q.
    dq = linalg.solve_discrete_lyapunov(transposed(a), g, method)
    da = dq @ np.conj(a) @ transposed(out) + adjoint(dq) @ np.conj(a @ out)
    return unbroadcast(da, a), unbroadcast(dq, q)
