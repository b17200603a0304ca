"""Checks of a distribution's parameters, and its values at infinity.

As in SciPy, a parameter that is not valid turns into NaN, and all are in double precision.
"""

import numpy as np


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


def library_logpdf(distribution, x, shapes, loc, scale):
    """The logarithm of a density, exactly as SciPy gives it."""
    return distribution.logpdf(x, *shapes, loc, scale)


def library_pmf(distribution, k, shapes, loc):
    """A probability, exactly as SciPy gives it."""
    return distribution.pmf(k, *shapes, loc)
