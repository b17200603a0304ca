"""Transposes of the functions that pick elements."""

import numpy as np


def positions(a):
    """For each element of a, its position in np.ravel(a)."""
    return np.arange(np.size(a)).reshape(np.shape(a))


def with_gap(a, at, axis):
    """The array with a slice of zeros where `np.delete(..., at, axis)` has taken one out."""
    shape, before = list(a.shape), (slice(None),) * (axis % a.ndim)
    shape[axis] += 1
    result, at = np.zeros(shape, a.dtype), at % shape[axis]
    result[(*before, slice(at))] = a[(*before, slice(at))]
    result[(*before, slice(at + 1, None))] = a[(*before, slice(at, None))]
    return result


def collect(g, sources, a):
    """An array shaped like a, with each element of g added at the position that it came from."""
    total = np.zeros(np.size(a), np.result_type(g))
    np.add.at(total, np.ravel(sources), np.ravel(g))
    return total.reshape(np.shape(a))[()]


def writable_diagonal(a, offset=0, axis1=0, axis2=1):
    """The view that np.diagonal gives, but not read-only."""
    view = np.diagonal(a, offset, axis1, axis2)
    view.flags.writeable = a.flags.writeable
    return view


def on_diagonal(g, a, offset=0, axis1=0, axis2=1):
    """An array shaped like a, with g on a diagonal and zeros elsewhere."""
    total = np.zeros(np.shape(a), np.result_type(g))
    writable_diagonal(total, offset, axis1, axis2)[...] = g
    return total


def segments(starts, length):
    """The indices that np.add.reduceat adds up, and for each the total that it goes into."""
    counts = np.maximum(np.diff(starts, append=length), 1)
    owners = np.repeat(np.arange(len(counts)), counts)
    offsets = starts - (np.cumsum(counts) - counts)
    return np.arange(len(owners)) + offsets[owners], owners
