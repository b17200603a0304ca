"""Tangents in many directions at once, for values whose rank or type is known only at run time."""

import math

import numpy as np

from s2s.helpers.adjoints import unbroadcast


def zero_tangents(x, directions):
    """A zero tangent for x, whose last axis runs over the directions."""
    return np.zeros((*np.shape(x), directions), np.result_type(x, 1.0))


def with_precision(t, x):
    """t, with the floating-point type of x."""
    return np.asarray(t, np.result_type(x, 1.0))


def spread_tangents(t, x):
    """Each direction of t, repeated to fill the shape of x. It takes no memory."""
    return np.broadcast_to(t, (*np.shape(x), t.shape[-1]))


def unbroadcast_tangents(t, x):
    """Each direction of t, summed over the axes along which x was broadcast."""
    return unbroadcast(t, spread_tangents(np.zeros(t.shape[-1], np.result_type(x)), x))


def as_block(matrix, y, x):
    """The derivative of y with respect to x, from a matrix with a row for each number in y."""
    dtype = np.result_type(y, x, 1.0)
    entries = np.array(matrix if dtype.kind == "c" else np.real(matrix), dtype)
    return entries.reshape(np.shape(y) + np.shape(x))[()]


def as_rows(t):
    """A tangent as a matrix, with a row for each number of its value."""
    return t.reshape(math.prod(t.shape[:-1]), t.shape[-1])
