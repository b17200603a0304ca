"""Checks that what an unknown call gave is what a kernel was written for."""

import numpy as np

from s2s.helpers.kernel import Unusual


def when_guess_fails(label, form):
    """A derivative from the Python API puts its own function here, to guess better next time."""


def form_of(x):
    """The dtype, and for each axis whether its length is 1. None if it is not a number or array."""
    if type(x) not in (bool, int, float, complex, np.ndarray) and not isinstance(x, np.generic):
        return None
    array = np.asarray(x)
    ones = tuple(n == 1 for n in array.shape)
    return (array.dtype.name, ones) if array.dtype.kind in "biufc" else None


def as_guessed(x, label, form):
    if type(x) in (float, np.float64) and form == ("float64", ()):
        return x
    if form_of(x) != form:
        when_guess_fails(label, form_of(x))
        raise Unusual
    return x[()] if type(x) is np.ndarray and not x.ndim else x


def whole_power(base, exponent):
    """A power of integers that is used as a size or an index, and so is expected to be whole."""
    if exponent < 0:
        raise Unusual
    return base**exponent
