"""Distances between vectors, and between all pairs of rows. A distance has derivative 0 at 0."""

import numpy as np
from scipy.spatial import distance

from s2s.ir import types as ty
from s2s.rules.inference import SOME_NUMERIC, known
from s2s.rules.registry import define, pullback, unsupported
from s2s.rules.scipy._results import doubles, returns


def weighted(terms, w):
    return np.sum(terms if w is None else np.multiply(w, terms), axis=-1)


def root(total, p):
    return np.where(total == 0, 0.0, total ** (1 / p))[()]


def between(u, v, metric, p=2, w=None, V=None, VI=None):
    """The distance between vectors that lie along the last axis."""
    gap = np.subtract(u, v)
    if metric == "euclidean" and w is None:
        return np.linalg.norm(gap, axis=-1)
    if metric == "sqeuclidean":
        return weighted(gap**2, w)
    if metric == "cityblock":
        return weighted(np.abs(gap), w)
    if metric == "chebyshev" or metric == "minkowski" and p == np.inf:
        return np.max(np.abs(gap) if w is None else np.abs(gap) * np.not_equal(w, 0), axis=-1)
    if metric == "minkowski" or metric == "euclidean":
        return root(weighted(np.abs(gap) ** p, w), p)
    if metric == "seuclidean" and V is not None:
        return root(np.sum(gap**2 / np.asarray(V), axis=-1), 2)
    if metric == "mahalanobis" and VI is not None:
        return root(np.sum(gap @ np.atleast_2d(VI) * gap, axis=-1), 2)
    if metric == "correlation":
        u, v = centred(u, w), centred(v, w)
    elif metric != "cosine":
        unsupported("this metric has no rule", "Write it out with NumPy.")
    u, v = u * 1.0, v * 1.0
    return 1 - weighted(u * v, w) / np.sqrt(weighted(u * u, w) * weighted(v * v, w))


def centred(u, w):
    return u - np.expand_dims(weighted(u, w) / weighted(np.ones_like(u), w), -1)


def of_two_vectors(metric):
    returns(SOME_NUMERIC, getattr(distance, metric))

    @define(getattr(distance, metric), own_formula=True)
    def _(u, v, w=None):
        return between(np.asarray(u), np.asarray(v), metric, 2, w)


for _metric in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"):
    of_two_vectors(_metric)


@define(distance.correlation, own_formula=True)
def correlation(u, v, w=None, centered=True):
    return between(np.asarray(u), np.asarray(v), "correlation" if centered else "cosine", 2, w)


@define(distance.minkowski, own_formula=True)
def minkowski(u, v, p=2, w=None):
    return between(u, v, "minkowski", p, w)


@define(distance.seuclidean, own_formula=True)
def seuclidean(u, v, V):
    return between(u, v, "seuclidean", V=V)


@define(distance.mahalanobis, own_formula=True)
def mahalanobis(u, v, VI):
    return between(u, v, "mahalanobis", VI=VI)


def _euclidean_table(XA, XB, metric=None):
    return doubles(2) if known(metric, "euclidean") in ("euclidean", "sqeuclidean") else None


@pullback(distance.cdist, wrt="XA XB", infer=_euclidean_table)
def _(g, out, XA, XB, metric="euclidean"):
    # Two products stand in for the table of differences. Centring limits their cancellation.
    weights = 2 * g if metric == "sqeuclidean" else g * (out != 0) / (out + (out == 0))
    centre = np.mean(XB, axis=0, dtype=float)
    a, b = XA - centre, XB - centre
    da = np.sum(weights, axis=1)[:, None] * a - weights @ b
    return da, np.sum(weights, axis=0)[:, None] * b - weights.T @ a


@define(distance.cdist, own_formula=True)
def cdist(XA, XB, metric="euclidean", *, p=2, w=None, V=None, VI=None):
    return between(np.asarray(XA, float)[:, None], np.asarray(XB, float), metric, p, w, V, VI)


@define(distance.pdist, own_formula=True)
def pdist(X, metric="euclidean", *, p=2, w=None, V=None, VI=None):
    first, second = np.triu_indices(len(X), 1)
    rows = np.asarray(X, float)
    return between(rows[first], rows[second], metric, p, w, V, VI)


@define(distance.squareform)
def squareform(X, force="no", checks=True):
    X = np.atleast_1d(X)
    if force == ("tomatrix" if np.ndim(X) == 2 else "tovector"):
        raise ValueError("The distances are already in the form that `force` asks for.")
    if np.ndim(X) == 2:
        if checks and (np.any(np.transpose(X) != X) or np.any(np.diagonal(X))):
            raise ValueError("Distance matrix 'X' must be symmetric, with a zero diagonal.")
        return X[np.triu_indices(len(X), 1)]
    n = int((2 * len(X)) ** 0.5) + 1
    upper = np.zeros((n, n), X.dtype)
    upper[np.triu_indices(n, 1)] = X
    return upper + upper.T


returns(
    SOME_NUMERIC._replace(kinds=ty.NUMERIC),
    distance.correlation,
    distance.euclidean,
    distance.minkowski,
    distance.seuclidean,
    distance.mahalanobis,
)
returns(doubles(1), distance.pdist)
