"""Correlation as `scipy.ndimage` does it, and its transposes in the image and in the weights.

A `window` is (axes, origins, mode): the weights have an axis for each of those axes of the image.
"""

import numpy as np
from scipy import ndimage


def source_of(index, size, mode):
    """The element that a boundary mode puts at each index. It is `size` where that is `cval`."""
    if mode in ("constant", "grid-constant"):
        return np.where((index >= 0) & (index < size), index, size)
    if mode == "nearest" or size == 1:
        return np.clip(index, 0, size - 1)
    if mode in ("wrap", "grid-wrap"):
        return index % size
    period, turn = (2 * size - 2, 2 * size - 2) if mode == "mirror" else (2 * size, 2 * size - 1)
    return np.minimum(index % period, turn - index % period)


def folded(g, axis, before, after, mode):
    """The transpose of extending an array along an axis: its margins are added to their sources."""
    g, size = g.swapaxes(axis, 0), g.shape[axis] - before - after
    margins = np.array([*range(-before, 0), *range(size, size + after)], int)
    for index, source in zip(margins.tolist(), source_of(margins, size, mode).tolist()):
        if source < size:
            g[before + source] += g[before + index]
    return g[before : before + size].swapaxes(axis, 0)


def with_zeros(g, margins):
    """`np.pad(g, margins)`, in a fraction of the time."""
    found = np.zeros([size + sum(pair) for size, pair in zip(g.shape, margins)], g.dtype)
    found[tuple(slice(pair[0], pair[0] + size) for size, pair in zip(g.shape, margins))] = g
    return found


def each_origin(window):
    axes, origins, _ = window
    return [int(origin) for origin in origins] if np.ndim(origins) else [int(origins)] * len(axes)


def margins_of(shape, rank, window):
    """How far weights of this shape reach before and after an element, along each axis."""
    found = [(0, 0)] * rank
    for axis, origin, size in zip(window[0], each_origin(window), shape):
        found[axis] = size // 2 + origin, (size - 1) // 2 - origin
    return found


def correlated(x, weights, cval, window):
    """The sum of the weights times the elements around each. Nothing is conjugated."""
    (axes, _, mode), origins = window, each_origin(window)
    largest = np.abs(weights).max(initial=0)
    if 0 < largest < 1e-4:  # SciPy takes weights that differ by less than 2e-16 to be equal
        scale = 2.0 ** np.frexp(largest)[1]
        return correlated(x, weights / scale, cval, window) * float(scale)
    if len(axes) == 1:
        return ndimage.correlate1d(x, np.conj(weights), axes[0], None, mode, cval, origins[0])
    shape, every = [1] * x.ndim, [0] * x.ndim
    for axis, size, origin in zip(axes, weights.shape, origins, strict=True):
        shape[axis], every[axis] = size, origin
    return ndimage.correlate(x, np.conj(weights).reshape(shape), None, mode, cval, every)


def spread_back(g, weights, window):
    """The transpose of `correlated` in the image."""
    axes, _, mode = window
    margins = margins_of(weights.shape, g.ndim, window)
    turned = [size % 2 - 1 - origin for size, origin in zip(weights.shape, each_origin(window))]
    found = correlated(with_zeros(g, margins), np.flip(weights), 0.0, (axes, turned, "constant"))
    for axis in axes:
        before, after = margins[axis]
        found = folded(found, axis, before, after, mode)
    return np.ascontiguousarray(found)


def tap_sums(x, g, cval, shape, window):
    """The transpose of `correlated` in weights of this shape."""
    margins = margins_of(shape, x.ndim, window)
    for axis in window[0]:
        (before, after), size = margins[axis], x.shape[axis]
        sources = source_of(np.arange(-before, size + after), size, window[2])
        x = x.take(sources, axis, mode="clip")
        x.swapaxes(axis, 0)[sources == size] = cval
    # With g laid out like the extended image, each weight takes one contiguous product.
    x, g = np.ascontiguousarray(x), with_zeros(g, [(0, sum(pair)) for pair in margins]).ravel()
    steps = np.array([x.strides[axis] // x.itemsize for axis in window[0]])
    offsets, x = (steps @ np.indices(shape).reshape(len(shape), -1)).tolist(), x.ravel()
    length = len(x) - offsets[-1]
    return np.reshape([x[start : start + length] @ g[:length] for start in offsets], shape)
