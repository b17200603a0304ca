"""The probabilities and tails of SciPy's discrete distributions."""

from __future__ import annotations

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers.scipy_stats import counts_up_to
from s2s.rules.registry import provably
from s2s.rules.scipy.stats._family import logarithm
from s2s.rules.scipy.stats._tables import double, if_valid, known_family


def on_counts(family, formula, k, shapes, otherwise):
    """A formula at the whole numbers within the support, and a constant elsewhere."""
    low, high = family.support(*shapes)
    outside = if_valid((k < low) | (k > high) | (k > np.floor(k)), shapes)
    inner = np.where(outside, 0 if provably(low < 0) else low, np.floor(k))
    return np.where(outside, otherwise, formula(inner, *shapes))[()]


def summed(family, k, shapes):
    """The distribution function of a family that has no formula for it."""
    j = counts_up_to(k, *stop_gradient(shapes))
    return np.sum(
        np.where(j <= k, np.exp(on_counts(family, family.logpmf, j, shapes, -np.inf)), 0), 0
    )


def cumulative(family, upper, k, shapes):
    k, (low, high) = np.floor(k), family.support(*shapes)
    outside = if_valid((k < low) | (k >= high) | (k == -np.inf), shapes)
    inner = np.where(outside, 0 if provably(low < 0) else low, k)
    if family.cdf is None:
        found = 1 - summed(family, inner, shapes) if upper else summed(family, inner, shapes)
    else:
        found = family.sf(inner, *shapes) if upper else family.cdf(inner, *shapes)
    # Adding 0 * k broadcasts a formula that ignores k, and passes on its NaN.
    return np.where(outside, k < high if upper else k >= high, found + 0 * inner)[()]


def by_formula(distribution, method, k, args, kwds):
    """Any of the methods that take a count."""
    family = known_family(distribution)
    shapes, loc = family.parameters(*args, **kwds)
    k = double(np.subtract(k, loc))
    if method == "pmf" and family.pmf is not None:
        return on_counts(family, family.pmf, k, shapes, 0.0)
    if method == "pmf" or method == "logpmf":
        found = on_counts(family, family.logpmf, k, shapes, -np.inf)
        return np.exp(found) if method == "pmf" else found
    upper = method == "sf" or method == "logsf"
    found = cumulative(family, upper, k, shapes)
    if method == "cdf" or method == "sf":
        return found
    return logarithm(found, cumulative(family, not upper, k, shapes))
