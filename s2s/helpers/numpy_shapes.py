"""Arithmetic on shapes, for the transposes of joining, padding and repeating."""

import math

import numpy as np

from s2s.helpers.arrays import cut
from s2s.helpers.checks import refuse


def pieces(g, arrays, axis):
    """g, cut as the arrays were before np.concatenate joined them."""
    found, start = [], 0
    for a in arrays:
        stop = start + np.shape(a)[axis]
        found.append(cut(g, start, stop, axis))
        start = stop
    return found


def flat_pieces(g, arrays):
    """g, cut and reshaped as the arrays were before they were flattened and joined."""
    found, start = [], 0
    for a in arrays:
        found.append(np.reshape(g[start : start + np.size(a)], np.shape(a)))
        start += np.size(a)
    return found


def interior(pad_width, rank):
    """The index of the original within a padded array."""
    if isinstance(pad_width, dict):
        given = {axis % rank: width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(given.get(axis, 0), 2) for axis in range(rank)]
    widths = np.broadcast_to(pad_width, (rank, 2)).tolist()
    return tuple(slice(before or None, -after or None) for before, after in widths)


def tiles_apart(shape, reps):
    """A shape for the result of np.tile, in which every second axis counts the copies."""
    reps = np.ravel(reps).tolist()
    extra = len(reps) - len(shape)
    pairs = zip([1] * -extra + reps, [1] * extra + list(shape))
    return tuple(n for pair in pairs for n in pair)


def even_axes(rank):
    return tuple(range(0, 2 * rank, 2))


def repeats_apart(shape, repeats, axis):
    """A shape for the result of np.repeat, in which the middle axis counts the copies."""
    after = len(shape) if axis is None or not shape else int(axis) % len(shape) + 1
    return math.prod(shape[:after]), int(repeats), math.prod(shape[after:])


def common_outline(*arrays):
    """An array of the shape that all of these broadcast to. It takes no memory."""
    return np.broadcast_to(0.0, np.broadcast_shapes(*map(np.shape, arrays)))


def memory_order(a):
    """The axes of a, from the longest stride to the shortest, as order="K" reads them."""
    a = np.asarray(a)
    if a.size and any(stride == 0 and n > 1 for stride, n in zip(a.strides, a.shape)):
        refuse("order='K' has no derivative on a broadcast array")
    return tuple(sorted(range(a.ndim), key=lambda k: -abs(a.strides[k])))
