"""Shorter forms of some helpers, for modules that meet only real numbers and plain arrays.

Each takes the place of the helper of the same name. In the products, g may be larger than a @ b,
as it is when the model goes on to broadcast that.
"""

import numpy as np


def unbroadcast(g, x):
    """Sum g over the axes along which x was broadcast."""
    wide, shape = getattr(g, "shape", ()), getattr(x, "shape", ())
    if wide == shape:
        return g
    extra = len(wide) - len(shape)
    axes = [k for k in range(len(wide)) if k < extra or shape[k - extra] == 1]
    return np.add.reduce(g, tuple(axes)).reshape(shape)[()]


def matmul_left(g, a, b):
    """The derivative for a in a @ b, which may have been broadcast to the shape of g."""
    if b.ndim == 1:
        return unbroadcast(np.multiply.outer(g, b), a)
    if a.ndim <= 2 < b.ndim:
        return matmul_right(g.mT if a.ndim == 2 else g, b.mT, a.T).T
    g = g.sum(-1, keepdims=True) if b.shape[-1] == 1 else g
    return unbroadcast(g @ b.mT, a)


def matmul_right(g, a, b):
    """The derivative for b in a @ b, which may have been broadcast to the shape of g."""
    if b.ndim > 2 and a.ndim == 1:
        return unbroadcast(a[:, None] * g[..., None, :], b)
    if b.ndim > 2:
        g = g.sum(-2, keepdims=True) if a.shape[-2] == 1 else g
        return unbroadcast(a.mT @ g, b)
    g = unbroadcast(g, np.empty(a.shape[:-1] + b.shape[1:]))
    if a.ndim > 2:
        return np.tensordot(a, g, 2 * [range(a.ndim - 1)])
    return a.T @ g if a.ndim == 2 else np.multiply.outer(a, g)
