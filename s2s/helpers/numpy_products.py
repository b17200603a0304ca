"""Steps in the transposes of `tensordot`, `cross` and `convolve`."""

import numpy as np

from s2s.helpers.adjoints import unbroadcast


def contracted_axes(axes, side, rank):
    """The axes of the left (0) or right (1) operand that np.tensordot sums over."""
    if np.iterable(axes):
        return tuple(int(k) % max(rank, 1) for k in np.ravel(list(axes)[side]))
    return tuple(range(axes) if side else range(rank - int(axes), rank))


def free_axes(contracted, rank):
    return tuple(k for k in range(rank) if k not in contracted)


def restoring_order(order):
    """The transposition that undoes this one."""
    return tuple(map(order.index, range(len(order))))


def turn(g, a, b):
    """The derivative of np.cross(a, b) as vectors, although two plane vectors give a number."""
    if np.shape(a)[-1] == 2 and np.shape(b)[-1] == 2:
        return np.stack((np.zeros_like(g), np.zeros_like(g), g), -1)
    return g


def crossed(u, v, like):
    """u × v, fitted to the shape of an operand that may be a plane vector."""
    return unbroadcast(np.cross(in_space(u), in_space(v))[..., : np.shape(like)[-1]], like)


def in_space(v):
    v = np.asarray(v)
    return v if v.shape[-1] == 3 else np.concatenate((v, np.zeros_like(v[..., :1])), -1)


def convolved(g, a, v):
    """The derivative for a in np.convolve(a, v), whose every mode keeps the middle."""
    n, m, flipped = np.size(a), np.size(v), np.ravel(v)[::-1]
    dropped = n + m - 1 - len(g)
    start = dropped // 2
    if len(g) < n:
        da = np.convolve(g, flipped)[m - 1 - start :][:n]
    else:
        da = np.convolve(np.pad(g, (start, dropped - start)) if dropped else g, flipped, "valid")
    return np.reshape(da, np.shape(a))
