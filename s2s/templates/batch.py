"""Tangents in many directions at once, for values whose rank or type is known only at run time."""

import numpy as np


def zero_tangents(x, directions):
    """A zero tangent for x, whose last axis runs over the directions."""
    return np.zeros((*np.shape(x), directions), np.result_type(x, 1.0))


def with_precision(t, *values):
    """t, with the floating-point type that arithmetic on these values gives."""
    return np.asarray(t, np.result_type(*values, 1.0))
