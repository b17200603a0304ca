"""Checks of a distribution's parameters, and its values at infinity.

As in SciPy, a parameter that is not valid turns into NaN, and all are in double precision.
"""

import math

import numpy as np
import scipy


def positive(x):
    """x, or NaN where it is not positive."""
    return np.where(np.greater(x, 0), x, np.float64(np.nan))[()]


def at_least_zero(x):
    """x, or NaN where it is negative."""
    return np.where(np.greater_equal(x, 0), x, np.float64(np.nan))[()]


def probability(x):
    """x, or NaN where it is not between 0 and 1."""
    return np.where(np.greater_equal(x, 0) & np.less_equal(x, 1), x, np.float64(np.nan))[()]


def finite_points(x):
    """A copy of x with a finite number in place of each infinity, for `with_limits` to discard."""
    infinite = np.isinf(x)
    return np.where(infinite, 0.5, x)[()] if np.count_nonzero(infinite) else x * 1.0


def with_limits(values, x, below, above):
    """A copy of a function's values at x, with its limits where x is infinite. NaN stays NaN."""
    infinite = np.isinf(x)
    if not np.count_nonzero(infinite):
        return values * 1.0
    return np.where(infinite & (values == values), np.where(x > 0, above, below), values)[()]


def by_library(distribution, method, x, shapes, place):
    """A method of a distribution, exactly as SciPy gives it. `place` is the location and scale."""
    return getattr(distribution, method)(x, *shapes, *place)


def standard_quantile(distribution, method, q, shapes):
    """`ppf` or `isf`, with no shift or scale."""
    return getattr(distribution, method)(q, *shapes)


def interior(low, high):
    """A point between two ends, which may be infinite."""
    low, high = np.where(low == -np.inf, np.minimum(high, 1) - 2, low), np.asarray(high)
    return np.where(high == np.inf, low + 1, low / 2 + high / 2)[()]


def beyond_support(distribution, z, low, high, shapes):
    """Where the density is zero: outside its ends, and on one at which it vanishes."""
    outside, on_end = (z < low) | (z > high), (z == low) | (z == high)
    if np.count_nonzero(on_end):
        with np.errstate(all="ignore"):
            outside = outside | on_end & (distribution.pdf(z, *shapes) == 0)
    return outside


def log1p_ratio(u, n):
    """Derivative number n of log1p(u) / u, which is smooth at zero."""
    u = np.asarray(u, float)
    near = np.abs(u) < 0.02
    far = np.where(near, 1.0, u)
    found = np.asarray(np.log1p(far) / far)
    for k in range(1, n + 1):
        found = np.asarray(
            ((-1) ** (k - 1) * math.factorial(k - 1) / (1 + far) ** k - k * found) / far
        )
    series = [(-1) ** k * math.perm(k, n) / (k + 1) for k in range(n + 10, n - 1, -1)]
    found[near] = np.polyval(series, u[near])
    return found[()]


def skew_normal_cdf(z, a):
    """The distribution function of the skew normal. Its own rule keeps the thin tail accurate."""
    return scipy.stats.skewnorm.cdf(z, a)


def counts_up_to(largest, *others):
    """0, 1, ... up to the largest number, along an axis in front of those of all the arguments."""
    rank = max(np.ndim(x) for x in (largest, *others))
    top = np.max(largest, initial=0, where=np.isfinite(largest))
    return np.arange(top + 1.0).reshape((-1,) + (1,) * rank)
