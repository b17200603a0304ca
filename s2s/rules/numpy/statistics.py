"""Variance, weighted averages, covariance and weighted counts."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers.adjoints import divide
from s2s.helpers.arrays import with_axes
from s2s.helpers.numpy_indexing import collect
from s2s.helpers.numpy_statistics import bins_of
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.inference import known
from s2s.rules.numpy.products import conjugated
from s2s.rules.numpy.reductions import count_of, masked, per_element, present
from s2s.rules.registry import define, discrete, linear, provably, pullback


def _spread(a: Value, axis: Any = None, dtype: Any = None, **options: Value) -> Type | None:
    found = infer.averaged(a, axis, keepdims=options.get("keepdims"))
    return infer.real_part(found) if known(dtype) is None else None


def _deviations(a, axis):
    return a - (np.mean(a) if axis is None else np.mean(a, axis=axis, keepdims=True))


def _along(deviations, weight, a, axis, ddof, keepdims):
    count = np.size(a) if axis is None else np.size(a) // max(np.size(weight), 1)
    freedom = count - (ddof if provably(isinstance(ddof, (int, float))) else float(ddof))
    return divide(with_axes(weight, axis, keepdims), freedom) * np.conj(deviations)


@pullback(np.var, infer=_spread, reduces=True)
def _(g, out, a, axis=None, dtype=None, *, ddof=0, keepdims=False):
    return _along(_deviations(a, axis), 2 * g, a, axis, ddof, keepdims)


@pullback(np.std, infer=_spread, reduces=True)
def _(g, out, a, axis=None, dtype=None, *, ddof=0, keepdims=False):
    # Like a norm, it has derivative 0 where it is 0. Rounding in the mean gives equal numbers a
    # tiny common deviation, which the division would magnify, so they are centred once more.
    deviations = _deviations(_deviations(a, axis), axis)
    return _along(deviations, g / (out + (out == 0)), a, axis, ddof, keepdims)


@define(np.var)
def _(a, axis=None, dtype=None, *, ddof=0, keepdims=False, where=True, mean=None, correction=None):
    a = np.asarray(a, dtype)
    centre = np.mean(a, axis=axis, keepdims=True, where=where) if mean is None else mean
    deviations = masked(a - centre, where, False)
    # NumPy conjugates only if `a` itself is complex, whatever `mean` is.
    squares = deviations**2 if np.isrealobj(a) else np.real(deviations * conjugated(deviations))
    freedom = count_of(a, where, axis, keepdims) - (ddof if correction is None else correction)
    return per_element(np.sum(squares, axis=axis, keepdims=keepdims), np.maximum(freedom, 0))


def _root(variance):
    """The square root, with derivative 0 at 0."""
    flat = variance == 0
    return np.sqrt(variance + flat) * ~flat


@define(np.std)
def _(a, axis=None, dtype=None, **options):
    return _root(np.var(a, axis, dtype, **options))


@define(np.nanvar)
def _(a, axis=None, dtype=None, *, where=True, **options):
    return np.var(a, axis, dtype, where=present(a, where), **options)


@define(np.nanstd)
def _(a, axis=None, dtype=None, **options):
    return _root(np.nanvar(a, axis, dtype, **options))


def _aligned(weights, a, axis):
    """Weights for some axes of `a`, with those axes in their places."""
    if axis is None:
        if np.shape(weights) != np.shape(a):
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        return weights
    if np.ndim(weights) == np.ndim(a) and np.shape(weights) == np.shape(a):
        return weights
    widened = weights[(...,) + (None,) * (np.ndim(a) - np.ndim(weights))]
    return np.moveaxis(widened, 0 if np.isscalar(axis) else tuple(range(len(axis))), axis)


@define(np.average)
def _(a, axis=None, weights=None, returned=False, *, keepdims=False):
    axis = tuple(axis) if isinstance(axis, list) else axis
    if weights is None:
        mean = np.mean(a, axis=axis, keepdims=keepdims)
        return (mean, np.full_like(mean, np.size(a) / np.size(mean))[()]) if returned else mean
    a, weights = np.asarray(a), np.asarray(weights)
    if not provably(weights.dtype == np.float64):
        # The weights are added up in the precision of the result.
        weights = weights * np.real(np.ones((), a.dtype) / 1)
    weights = _aligned(weights, a, axis)
    total = np.sum(weights, axis=axis, keepdims=keepdims)
    if np.any(total == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    mean = np.sum(a * weights, axis=axis, keepdims=keepdims) / total
    return (mean, np.full_like(mean, total)[()]) if returned else mean


# Covariance


def _variables(m, rowvar):
    """A matrix with one variable to a row."""
    if rowvar and provably(isinstance(m, np.ndarray) and np.ndim(m) == 2):
        return m
    return np.atleast_2d(m) if rowvar or np.ndim(m) < 2 else np.transpose(m)


@define(np.cov, own_formula=True)
def _(m, y=None, rowvar=True, bias=False, ddof=None, fweights=None, aweights=None, *, dtype=None):
    x = _variables(m, rowvar)
    if y is not None:
        other = _variables(y, rowvar or np.ndim(y) == 2 and len(y) == 1)
        x = np.concatenate((x, other))
    if dtype is None:
        dtype = complex if np.iscomplexobj(x) else float
    x = np.asarray(x, dtype)
    lost = (0 if bias else 1) if ddof is None else ddof
    if fweights is None and aweights is None:
        x = x - np.mean(x, axis=1, keepdims=True)
        weighted, freedom = x, max(x.shape[1] - int(lost), 0)
    else:
        trust = 1.0 if aweights is None else np.asarray(aweights, float)
        w = trust if fweights is None else np.asarray(fweights) * trust
        x = x - np.average(x, axis=1, weights=w, keepdims=True)
        weighted, freedom = x * w, np.sum(w) - lost * np.sum(w * trust) / np.sum(w)
    return np.squeeze(x @ conjugated(weighted).T / freedom)


@define(np.corrcoef, own_formula=True)
def _(x, y=None, rowvar=True, *, dtype=None):
    c = np.cov(x, y, rowvar, dtype=dtype)
    if np.ndim(c) == 0:
        return c / c
    deviations = np.sqrt(np.real(np.diagonal(c)))
    r = c / deviations[:, None] / deviations
    # NumPy clips what rounding has pushed past ±1, which is no part of the mathematics.
    rounded = stop_gradient(np.real(r))
    return r + (np.clip(rounded, -1, 1) - rounded)


# Counting with weights

_TOTALS = infer.array(ty.FLOAT)._replace(shape=(None,))


def _counts(x: Value, weights: Value | None = None, minlength: Any = None) -> Type:
    counts, totals = infer.indices((None,)), _TOTALS
    if known(weights) is None:
        return counts
    return ty.join(counts, totals) if weights and weights.type.kinds & ty.NONE else totals


discrete(bins_of, infer=lambda *_: ty.tuple_of([infer.indices((None,)), _TOTALS]))


def _edges(a, bins, limits):
    if not provably(isinstance(bins, int) and limits is None):
        return np.histogram_bin_edges(a, bins, limits)
    # No check stands in this form, so it goes if only the totals are used.
    low, high = np.min(a), np.max(a)
    flat = low == high
    return np.linspace(np.where(flat, low - 0.5, low), np.where(flat, high + 0.5, high), bins + 1)


@define(np.histogram)
def _(a, bins=10, range=None, *, weights=None):
    which, slots = bins_of(a, bins, range)
    if weights is None:
        totals = np.bincount(which, minlength=len(slots))
    else:
        totals = collect(np.ravel(weights), which, slots)
    return totals[:-1], _edges(a, bins, range)


@linear(np.bincount, wrt="weights", infer=_counts, routes=True)
def _(g, x, weights=None, minlength=0):
    return g[np.asarray(x, np.intp)]
