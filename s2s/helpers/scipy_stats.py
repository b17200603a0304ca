"""Checks of a distribution's parameters. As in SciPy, one that is not valid turns into NaN."""

import numpy as np


def positive(x):
    """x, or NaN where it is not positive."""
    return np.where(np.greater(x, 0), x, np.nan)[()]


def at_least_zero(x):
    """x, or NaN where it is negative."""
    return np.where(np.greater_equal(x, 0), x, np.nan)[()]


def probability(x):
    """x, or NaN where it is not between 0 and 1."""
    return np.where(np.greater_equal(x, 0) & np.less_equal(x, 1), x, np.nan)[()]
