"""Steps of the commonest rules, whose form depends on what is known only at run time."""

import math

import numpy as np

from s2s.helpers.adjoints import unbroadcast


def log_of_base(x, power):
    """log(x), for the derivative of x ** y in y. A negative x has one if the power is complex."""
    return np.log(x + 0j) if np.iscomplexobj(power) else np.log(x)


def sech_squared(x):
    """The slope of tanh, to full precision where 1 - tanh(x) ** 2 would cancel."""
    decay = math.exp(-2 * abs(x))
    return 4 * decay / (1 + decay) ** 2


def conjugate(z):
    """Unlike `np.conj`, this leaves a Python number a Python number."""
    return z.conjugate()


def share(wins, ties, like):
    """1 where an operand is chosen and 0.5 where it ties, in the precision of `like`."""
    dtype = np.result_type(like.real, 1.0)
    whole = np.asarray(wins, dtype)[()]
    return whole + np.asarray(ties, dtype) / 2 if np.count_nonzero(ties) else whole


def along(axis, index):
    """The index of an array that applies `index` to one axis."""
    if axis < 0:
        return (..., index) + (slice(None),) * (-axis - 1)
    return index if axis == 0 else (slice(None),) * axis + (index,)


def cut(a, start, stop, axis):
    """a[start:stop], along any axis."""
    return a[along(axis, slice(start, stop, None))]


def with_axes(g, axis, keepdims):
    """The result of a reduction, with the reduced axes back in place, each of length 1."""
    return g if keepdims or axis is None else np.expand_dims(g, axis)


def undoing(axes):
    """The axes of the transposition that undoes the one with these."""
    return tuple(np.argsort(np.mod(axes, np.size(axes) or 1)).tolist())


def all_rows(a):
    """A stack of matrices as one tall matrix."""
    return a.reshape(math.prod(a.shape[:-1]), a.shape[-1])


def matmul_left(g, a, b):
    """The derivative for a in a @ b."""
    if np.ndim(b) == 1:
        return g * b if np.ndim(a) == 1 else g[..., None] * b
    if np.ndim(b) == 2:
        return b @ g if np.ndim(a) == 1 else g @ b.T
    if np.ndim(a) == 1:
        return unbroadcast((b @ g[..., None])[..., 0], a)
    if np.ndim(a) == 2:
        return all_rows(np.swapaxes(g, -1, -2)).T @ all_rows(np.swapaxes(b, -1, -2))
    return unbroadcast(g @ np.swapaxes(b, -1, -2), a)


def matmul_right(g, a, b):
    """The derivative for b in a @ b."""
    if np.ndim(a) == 1:
        return g * a if np.ndim(b) == 1 else a[:, None] * g[..., None, :]
    if np.ndim(a) == 2:
        return g @ a if np.ndim(b) == 1 else a.T @ g
    if np.ndim(b) == 1:
        return g.ravel() @ all_rows(a)
    if np.ndim(b) == 2:
        return all_rows(a).T @ all_rows(g)
    return unbroadcast(np.swapaxes(a, -1, -2) @ g, b)


def dot_left(g, a, b):
    """The derivative for a in np.dot(a, b)."""
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return unbroadcast(g * b, a)
    if np.ndim(b) <= 2:
        return matmul_left(g, a, b)
    rows = all_rows(np.swapaxes(b, -1, -2))
    return np.reshape(g, (*a.shape[:-1], len(rows))) @ rows


def dot_right(g, a, b):
    """The derivative for b in np.dot(a, b)."""
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return unbroadcast(g * a, b)
    if np.ndim(b) <= 2:
        return matmul_right(g, a, b)
    rows = all_rows(a)
    columns = np.reshape(g, (len(rows), math.prod(b.shape[:-2]) * b.shape[-1])).T @ rows
    return np.swapaxes(np.reshape(columns, (*b.shape[:-2], b.shape[-1], b.shape[-2])), -1, -2)
