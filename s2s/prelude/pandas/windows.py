"""Formulas for the methods of what `rolling`, `expanding` and `ewm` give."""

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers.pandas_numbers import aligned, window_bounds, window_places, window_sums
from s2s.prelude.pandas.steps import checked, for_columns


def _known(result, windows):
    """The values with zero for those that are missing, and 1.0 for each that is not."""
    values = for_columns(result, windows)
    missing = np.isnan(values)
    return np.where(missing, 0.0, values), np.where(missing, 0.0, 1.0)


def _centred(values, known):
    """A variance ignores a shift, and this one keeps digits in the difference of two moments."""
    fixed = stop_gradient(values)
    return known * (values - np.sum(fixed, axis=0) / np.maximum(np.sum(known, axis=0), 1))


def _root(squares, root):
    return np.where(squares > 0, np.sqrt(squares), 0.0) if root else squares


def total(result, windows):
    values, _ = _known(result, windows)
    return checked(window_sums(values, window_bounds(windows, result)), result)


def mean(result, windows):
    (values, known), bounds = _known(result, windows), window_bounds(windows, result)
    return checked(window_sums(values, bounds) / np.maximum(window_sums(known, bounds), 1), result)


def spread(root, result, windows, ddof=1):
    (values, known), bounds = _known(result, windows), window_bounds(windows, result)
    values, counts = _centred(values, known), window_sums(known, bounds)
    squares = window_sums(values**2, bounds) - window_sums(values, bounds) ** 2 / np.maximum(
        counts, 1
    )
    return checked(_root(squares / np.maximum(counts - ddof, 1), root), result)


def ordered(statistic, result, windows):
    values = for_columns(result, windows)
    inside = aligned(values, window_places(window_bounds(windows, result), values))
    empty = np.all(np.isnan(inside), axis=-1, keepdims=True)
    return checked(statistic(np.where(empty, 0.0, inside), axis=-1), result)


def smoothing(
    com=None, span=None, halflife=None, alpha=None, min_periods=0, adjust=True, ignore_na=False
):
    """The factor alpha of `ewm`, from whichever parameter gives it."""
    if com is not None:
        return 1 / (1 + com)
    if span is not None:
        return 2 / (span + 1)
    return alpha if halflife is None else -np.expm1(-np.log(2) / halflife)


def _decayed(terms, factor):
    """y[t] = terms[t] + factor * y[t - 1]"""
    from scipy import signal

    return signal.lfilter(np.ones(1), np.array([1.0, -factor]), terms, axis=0)


def _weights(windows, known, alpha):
    """Without `adjust`, the first value has weight 1, and each later one enters with alpha."""
    if windows.adjust:
        return known
    return known * np.where(np.cumsum(known, axis=0) == 1, 1.0, alpha)


def _averaged(terms, weights, alpha):
    whole = _decayed(weights, 1 - alpha)
    return _decayed(weights * terms, 1 - alpha) / np.where(whole > 0, whole, 1.0)


def decayed_mean(alpha, result, windows):
    values, known = _known(result, windows)
    return checked(_averaged(values, _weights(windows, known, alpha), alpha), result)


def decayed_spread(root, alpha, result, windows, bias=False):
    values, known = _known(result, windows)
    values, weights = _centred(values, known), _weights(windows, known, alpha)
    squares = _averaged(values**2, weights, alpha) - _averaged(values, weights, alpha) ** 2
    if not bias:
        whole = _decayed(weights, 1 - alpha) ** 2
        rest = whole - _decayed(weights**2, (1 - alpha) ** 2)
        squares = squares * whole / np.where(rest > 0, rest, 1.0)
    return checked(_root(squares, root), result)
