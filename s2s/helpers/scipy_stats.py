"""Checks of a distribution's parameters. As in SciPy, one that is not valid turns into NaN.

The results are in double precision, since a NumPy scalar is not demoted as a Python float is.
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
