"""Eigenpairs, the exponential, norms and powers of a sparse matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import linalg

from s2s.helpers.sparse_spectra import (
    Spectrum,
    bordered,
    eigenpairs,
    spectrum_of,
    taylor_plan,
    taylor_step,
)
from s2s.helpers.sparse_values import outer_on, times
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import array, promoted, shape_of
from s2s.rules.registry import define, discrete, provably, pullback, unsupported
from s2s.rules.scipy.sparse.dense import plain
from s2s.rules.scipy.sparse.entries import FIXED, gives
from s2s.rules.scipy.sparse.linalg.operators import Operator, as_constant
from s2s.rules.scipy.sparse.matrices import as_sparse
from s2s.rules.solvers.steps import at_call, attach, held
from s2s.rules.stand_ins import is_sparse

REPEATED = "`{}` found a repeated eigenvalue, or one too near another, so it has no derivative here"

_REALS = Type(ty.ARRAY, ty.REAL, None, (None,))
discrete(Spectrum, infer=gives(FIXED), effect=True)  # it may draw its first vector
discrete(
    taylor_plan, infer=gives(Type(ty.SCALAR, ty.REAL | ty.COMPLEX, None, ()), *[ty.INTEGER] * 2)
)


def _vectors(spectrum: Value, first: Value, a: Value, second: Value, m: Value, *_: Any) -> Type:
    real = a.type.only(ty.ARRAY) and a.type.is_real and m.type.is_real
    return Type(ty.ARRAY, ty.REAL if real else ty.REAL | ty.COMPLEX, None, (None, None))


def _outer(pattern, u, v):
    return None if pattern is None else outer_on(pattern, u, v)


def _weighted(pattern, m, x):
    return x if pattern is None else times(pattern, m, x)


def _or_zeros(g, like):
    return np.zeros_like(like) if g is None else g


def _pushed(t, out, spectrum, first, a, second, m):
    w, V = out
    R, c = times(first, t[0], V), np.zeros_like(w)
    if second is not None:
        R, c = R - times(second, t[1], V) * w, np.sum(V * times(second, t[1], V), axis=0) / 2
    # The eigenvalues need no solve.
    dw = np.sum(np.conj(V) * R, axis=0) / np.sum(np.conj(V) * _weighted(second, m, V), axis=0)
    return np.real(dw), bordered(spectrum, first, a, second, m, w, V, -R, -c)[0]


# Differentiating A v = w M v and vᵀ M v = 1 gives a symmetric system for dv and -dw, in which
# A - w M has M v for a border. Its right side is -(dA - w dM) v and -vᵀ dM v / 2.
@pullback(
    eigenpairs,
    wrt="a m",
    tangent=_pushed,
    infer=lambda *args: ty.tuple_of([_REALS, _vectors(*args)]),
)
def _(g, out, spectrum, first, a, second, m):
    w, V = out
    Y, mu = bordered(spectrum, first, a, second, m, w, V, _or_zeros(g[1], V), -_or_zeros(g[0], w))
    return _outer(first, -Y, V), _outer(second, Y * w - V * (mu / 2), V)


@pullback(bordered, wrt="a m w V R c", infer=lambda *args: ty.tuple_of([_vectors(*args), _REALS]))
def _(g, out, spectrum, first, a, second, m, w, V, R, c):
    Y, mu = out
    L, nu = bordered(spectrum, first, a, second, m, w, V, _or_zeros(g[0], V), _or_zeros(g[1], w))
    MY = _weighted(second, m, Y)
    dm = (
        None
        if second is None
        else outer_on(second, L * w - V * nu, Y) - outer_on(second, L * mu, V)
    )
    return (
        _outer(first, -Y, L),
        dm,
        np.sum(L * MY, axis=0),
        -_weighted(second, m, L) * mu - MY * nu,
        L,
        nu,
    )


@define(spectrum_of)
def _(*args, **options):
    unsupported("`eigsh` of a LinearOperator has no second derivative", "Pass a sparse matrix.")


def _pairs_of_operator(A, *settings, **options):
    """The same system gives the first derivative for a matrix that is known by its products."""
    found = held(spectrum_of, A.values[0], A.shape, A.dtype, *settings, **options)
    w, V = np.ravel(found.values) * 1.0, np.reshape(found.vectors, (A.shape[0], -1))
    Y, mu = bordered(found, None, None, None, None, w, V, -(A @ V), np.zeros(len(w)))
    return attach(w, -mu), attach(V, Y)


@define(linalg.eigsh)
def _(A, k=6, M=None, sigma=None, which="LM", *, return_eigenvectors=True, OPinv=None, **options):
    if options.get("mode", "normal") != "normal":
        unsupported("`eigsh` has a derivative only in its normal mode", "Leave out `mode`.")
    settings = k, sigma, which, as_constant(OPinv), return_eigenvectors, at_call(REPEATED, "eigsh")
    if provably(isinstance(A, Operator)) and M is None:
        w, V = _pairs_of_operator(A, *settings, **options)
        return (w, V) if return_eigenvectors else w
    if provably(isinstance(A, Operator) or isinstance(M, Operator)):
        unsupported("`eigsh` has no derivative for an operator with `M`", "Pass sparse matrices.")
    A, M = as_sparse(A), None if M is None else as_sparse(M)
    spectrum = Spectrum(A.constant(), as_constant(M), *settings, **options)
    w, V = eigenpairs(spectrum, *A.entries(), *((None, None) if M is None else M.entries()))
    return (w, V) if return_eigenvectors else w


def _stepped(pattern: Value, values: Value, x: Value, *_: Any) -> Type:
    return array(promoted(shape_of(x), values, x, inexact=True))


@pullback(taylor_step, wrt="values x", infer=_stepped, linear_in=("x",))
def _(g, out, pattern, values, x, shift, terms):
    # The terms are computed again, so that memory holds those of one step only.
    series = [x]
    for k in range(1, terms):
        series.append((times(pattern, values, series[-1]) - shift * series[-1]) / k)
    g = np.exp(shift) * g
    on_values, on_term = np.zeros_like(values), g
    for k in range(terms, 0, -1):
        on_term = on_term / k
        on_values = on_values + outer_on(pattern, on_term, series[k - 1])
        on_term = g + times(pattern, values, on_term, True) - shift * on_term
    return on_values, on_term


def _exponential(pattern, values, x):
    shift, steps, terms = taylor_plan(pattern, values)
    values = values / steps
    for _ in range(steps):
        x = taylor_step(pattern, values, x, shift, terms)
    return x


@define(linalg.expm_multiply)
def _(A, B, start=None, stop=None, num=None, endpoint=None, traceA=None):
    if provably(isinstance(A, Operator) or is_sparse(B)):
        unsupported(
            "`expm_multiply` has a derivative for a matrix A and a dense B", "Convert them."
        )
    (pattern, values), x = as_sparse(A).entries(), np.asarray(plain(B))
    if start is None and stop is None and num is None and endpoint is None:
        return _exponential(pattern, values, x)
    ts = np.linspace(start, stop, 50 if num is None else num, endpoint is None or endpoint)
    states = [_exponential(pattern, ts[0] * values, x)]
    for k in range(1, len(ts)):
        states.append(_exponential(pattern, (ts[k] - ts[k - 1]) * values, states[-1]))
    return np.stack(states)


@define(linalg.norm)
def _(x, ord=None, axis=None):
    if axis is None and (ord is None or ord == "fro"):
        return np.linalg.norm(x.distinct_entries()[1])
    if axis is None and ord in (1, np.inf):
        return np.max(np.ravel(abs(x).sum(axis=0 if ord == 1 else 1)))
    if axis is None or ord not in (None, 1, 2):
        unsupported("this norm of a sparse matrix has no derivative", "Write it with `sum`.")
    if ord == 1:
        return np.ravel(abs(x).sum(axis=axis))
    return np.sqrt(np.ravel(abs(x).power(2).sum(axis=axis)))


@define(linalg.matrix_power)
def _(A, power):
    return A.matrix_power(power)
