"""Steps in the transposes of Fourier transforms."""

import numpy as np


def resized(g, x):
    """g, cut short or padded with zeros to the shape of x."""
    shape = np.shape(x)
    if g.shape == shape:
        return g.copy()
    common = tuple(slice(min(m, n)) for m, n in zip(g.shape, shape))
    found = np.zeros(shape, g.dtype)
    found[common] = g[common]
    return found


def opposite(norm):
    """The `norm` that scales the inverse transform as this one scales the transform."""
    if norm == "ortho":
        return "ortho"
    return "backward" if norm == "forward" else "forward"


def multiplicity(spectrum, n, axis):
    """For each term in the half spectrum of n real points, how many terms it stands for."""
    n = int(n)
    counts = np.ones(n // 2 + 1, spectrum.real.dtype)
    counts[1 : (n + 1) // 2] = 2
    return along(counts, axis, spectrum.ndim)


def lengths_along(x, axes, s):
    """The lengths of a transform of x. In `s`, None and -1 leave a length as it is."""
    wanted = [None] * len(axes) if s is None else s
    return tuple(np.shape(x)[k] if n in (None, -1) else n for k, n in zip(axes, wanted))


def end_weights(g, axis, ends):
    """Weights along an axis of g: 2 at these end points, and 1 elsewhere."""
    weights = np.ones(g.shape[axis], g.real.dtype)
    weights[list(ends)] = 2
    return along(weights, axis, g.ndim)


def along(vector, axis, ndim):
    """A vector, shaped to broadcast along an axis."""
    shape = [1] * ndim
    shape[axis] = -1
    return vector.reshape(shape)
