"""The part of a full convolution that the other modes keep."""

import numpy as np


def window(full, kept):
    """The index of a central block of shape `kept` in an array of shape `full`."""
    return tuple(slice((m - n) // 2, (m - n) // 2 + n) for m, n in zip(full, kept))


def as_full(g, in1, in2):
    """g, padded with zeros to the shape of the full convolution of two arrays."""
    full = np.zeros([m + n - 1 for m, n in zip(np.shape(in1), np.shape(in2))], np.result_type(g))
    full[window(full.shape, np.shape(g))] = g
    return full
