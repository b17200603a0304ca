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
    if wide[1:] == shape or not shape:  # as for a bias or a scalar
        return np.add.reduce(g, 0 if shape else None)
    axes = [k for k in range(-len(wide), 0) if -k > len(shape) or shape[k] == 1]
    return np.add.reduce(g, tuple(axes)).reshape(shape)[()]


def spread(g, x):
    """g, repeated to fill the shape of x. It takes no memory."""
    shape = getattr(x, "shape", ())
    return g if getattr(g, "shape", ()) == shape else np.broadcast_to(g, shape)


def matmul_left(g, a, b):
    """The derivative for a in a @ b, which may have been broadcast to the shape of g."""
    if b.ndim == 1:
        return unbroadcast(g * b if isinstance(g, float) else g[..., None] * b, a)
    if a.ndim <= 2 < b.ndim:
        return matmul_right(g.mT if a.ndim == 2 else g, b.mT, a.T).T
    g = g.sum(-1, keepdims=True) if b.shape[-1] == 1 else g
    return unbroadcast(g.dot(b.T) if g.ndim == b.ndim == 2 else g @ b.mT, a)


def matmul_right(g, a, b):
    """The derivative for b in a @ b, which may have been broadcast to the shape of g."""
    if a.ndim == b.ndim == 1:
        return matmul_left(g, b, a)
    a, g = (a[None], g[..., None, :]) if a.ndim == 1 else (a, g)
    if b.ndim > 2:
        g = g.sum(-2, keepdims=True) if a.shape[-2] == 1 else g
        return unbroadcast(a.mT @ g, b)
    g, rows = unbroadcast(g, np.empty(a.shape[:-1] + b.shape[1:])), range(a.ndim - 1)
    return a.T.dot(g) if a.ndim == 2 else np.tensordot(a, g, (rows, rows))
