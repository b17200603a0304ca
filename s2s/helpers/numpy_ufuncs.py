"""Helpers for elementwise functions."""

import numpy as np

from s2s.helpers.adjoints import where_used


def sinc_slope(x, sinc):
    """The derivative of np.sinc. Near 0, where the closed form cancels, it is a Taylor series."""
    t = np.pi * x
    near = np.abs(t) < 0.05
    closed = (np.cos(t) - sinc) / np.where(near, 1.0, x)
    if not np.any(near):
        return closed
    s = t * t
    return np.where(near, np.pi * t * (-1 / 3 + s * (1 / 30 + s * (s / 45360 - 1 / 840))), closed)


def finite_parts(g, z):
    """g, without the real or imaginary part wherever that part of z is not finite."""
    real = where_used(np.isfinite(np.real(z)), np.real(g))
    return real + 1j * where_used(np.isfinite(np.imag(z)), np.imag(g))


def vectorized(function, otypes, /, *args, **kwargs):
    return np.vectorize(function, otypes)(*args, **kwargs)
