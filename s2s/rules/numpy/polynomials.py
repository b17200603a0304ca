"""Polynomials with the highest power first, as `np.polyval` has them."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers.numpy_polynomials import moments
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.inference import promoted, shape_of
from s2s.rules.registry import define, pullback, unsupported
from s2s.rules.sequences import as_inexact, tabulate


def _evaluated(p: Value, x: Value) -> Type | None:
    if infer.as_array(p.type).rank != 1 or (p.type.kinds | x.type.kinds) & ty.FOREIGN:
        return None
    return promoted(shape_of(x), p, infer.typed(infer.array(infer.as_array(x.type))))


@pullback(np.polyval, wrt="p x", infer=_evaluated)
def _(g, out, p, x):
    return moments(g, x, len(p)), g * np.polyval(np.polyder(p), x)


@define(np.polyval)
def _(p, x):
    x = np.asarray(x)
    y = np.zeros_like(x)
    for coefficient in np.asarray(p):
        y = y * x + coefficient
    return y


@define(np.polyder)
def _(p, m=1):
    p = np.asarray(p)
    for _ in tabulate(lambda k: k, m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@define(np.polyint)
def _(p, m=1, k=None):
    p = np.asarray(p)
    constants = np.broadcast_to(0.0 if k is None else k, max(int(m), np.size(k)))
    for step in range(m):
        p = np.append(p / np.arange(len(p), 0, -1), constants[step])
    return p


def _aligned(p, other):
    return np.pad(np.atleast_1d(p), (max(np.size(other) - np.size(p), 0), 0))


@define(np.polyadd)
def _(a1, a2):
    return _aligned(a1, a2) + _aligned(a2, a1)


@define(np.polysub)
def _(a1, a2):
    return _aligned(a1, a2) - _aligned(a2, a1)


def _with_leading_term(p):
    p = np.atleast_1d(p)
    if p[0] == 0 and len(p) > 1:
        unsupported(
            "NumPy drops a leading coefficient of zero here, so the result's length jumps",
            "Drop it first, or use np.convolve to multiply.",
        )
    return p


@define(np.polymul)
def _(a1, a2):
    return np.convolve(_with_leading_term(a1), _with_leading_term(a2))


@define(np.poly, own_formula=True)
def _(seq_of_zeros):
    zeros = np.atleast_1d(seq_of_zeros)
    if zeros.ndim == 2:
        zeros = np.linalg.eigvals(zeros)
    p = np.ones(1, (zeros / 1).dtype)
    for zero in zeros:
        p = np.convolve(p, np.array([1, -zero], p.dtype))
    return p if np.iscomplexobj(np.poly(stop_gradient(zeros))) else np.real(p)


def _roots(p: Value) -> Type:
    return Type(ty.ARRAY, ty.REAL | ty.COMPLEX, None, (None,))


@pullback(np.roots, infer=_roots)
def _(g, out, p):
    # From p(r) = 0: dr = -dp(r) / p′(r).
    slopes = np.polyval(np.polyder(_with_leading_term(p)), out)
    return moments(-g / slopes, out, len(p))


def _vandermonde(x: Value, N: Any = None, increasing: Any = None) -> Type:
    whole = infer.typed(infer.array(ty.INTEGER))
    return promoted((*infer.flat_shape(x), None), x, whole)


@pullback(np.vander, infer=_vandermonde)
def _(g, out, x, N=None, increasing=False):
    # The slope of each power is a multiple of the column beside it.
    powers = np.arange(1.0, out.shape[1])
    if increasing:
        return (g[:, 1:] * out[:, :-1]) @ powers
    return (g[:, :-1] * out[:, 1:]) @ powers[::-1]


@define(np.polyfit, own_formula=True)
def _(x, y, deg, rcond=None, *, w=None):
    x = as_inexact(x)
    design, y = np.vander(x, int(deg) + 1), as_inexact(y)
    if w is not None:
        design, y = design * np.asarray(w)[:, None], np.transpose(y.T * w)
    # The columns are scaled as NumPy scales them, since that decides the rank.
    scale = np.sqrt(np.sum(design * design, axis=0))
    cutoff = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    return np.transpose(np.linalg.lstsq(design / scale, y, cutoff)[0].T / scale)


@define(np.poly1d.__call__)
def _(polynomial, val):
    return np.polyval(np.ravel(polynomial.coeffs), val)
