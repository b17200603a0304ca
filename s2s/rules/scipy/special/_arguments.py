"""Constant arguments, made safe for the arithmetic in a partial.

An order may come as a list, or as unsigned integers in which `n - 1` would wrap round.
"""

import numpy as np

from s2s.rules.registry import provably


def floating(x):
    """x as floating-point numbers. NumPy would take the log of `uint8` in half precision."""
    if provably(isinstance(x, (int, float, complex))):
        return x
    return x * 1.0 if provably(isinstance(x, (np.ndarray, np.generic))) else np.multiply(x, 1.0)


def widened(n):
    """n in 64 bits. Integers stay so, since SciPy then evaluates a polynomial more accurately."""
    return n if provably(isinstance(n, (int, float))) else np.add(n, np.int64(0))


def truncated(n):
    """The order of a function that drops its fraction."""
    return n if provably(isinstance(n, int)) else np.asarray(n).astype(np.int64)
