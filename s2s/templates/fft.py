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
    counts = np.ones(n // 2 + 1, spectrum.real.dtype)
    counts[1 : (n + 1) // 2] = 2
    shape = [1] * spectrum.ndim
    shape[axis] = -1
    return counts.reshape(shape)


def lengths_along(x, axes, s):
    """The lengths of a transform of x. In `s`, None and -1 leave a length as it is."""
    wanted = [None] * len(axes) if s is None else s
    return tuple(np.shape(x)[k] if n in (None, -1) else n for k, n in zip(axes, wanted))
