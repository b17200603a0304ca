"""Spline interpolation as `scipy.ndimage` does it, with its derivatives and its transposes.

An array of coefficients has an axis for each coordinate, and then one for a stack of images.
The coordinates have a row for each of those axes. A `spline` is (order, mode).
"""

import functools
import itertools
import math

import numpy as np
from scipy import ndimage

from s2s.helpers.ndimage_filters import folded, source_of


def prefiltered(x, axes, margin, spline):
    """The coefficients of the spline through x, which is first extended by a margin."""
    order, mode = spline
    if margin:
        widths = [(margin, margin) if axis in axes else (0, 0) for axis in range(x.ndim)]
        x = np.pad(x, widths, "edge" if mode == "nearest" else "constant")
    for axis in axes:
        x = ndimage.spline_filter1d(x, order, axis, np.result_type(x, np.float64), mode)
    return x


def prefiltered_back(g, axes, margin, spline):
    """The transpose of `prefiltered`."""
    for axis in axes:
        size = g.shape[axis]
        g, ends = np.moveaxis(g, axis, -1), np.ones(size)
        if size < 24:  # SciPy's boundary terms are not quite symmetric on so short an axis
            g = g @ prefiltered(np.eye(size), (0,), 0, spline)
        else:
            # The filter is symmetric, once the ends of a mirrored axis count for half.
            ends[[0, -1]] = (
                1 if spline[1] in ("nearest", "reflect", "grid-mirror", "grid-wrap") else 2
            )
            g = prefiltered(g * ends, (-1,), 0, spline) / ends
        g = folded(np.moveaxis(g, -1, axis), axis, margin, margin, spline[1])
    return g


@functools.cache
def spline_polynomials(order, derivative):
    """Row k is the weight of the k-th coefficient near a point, in rising powers of its offset."""
    found = np.zeros((order + 1, order + 1))
    for k, power in itertools.product(range(order + 1), repeat=2):
        terms = (
            (-1) ** j * math.comb(order + 1, j) * (order - k - j) ** (order - power)
            for j in range(order - k + 1)
        )
        found[k, power] = sum(terms) * math.comb(order, power) / math.factorial(order)
    return np.polynomial.polynomial.polyder(found, derivative, axis=1)


def is_inside(coordinates, size):
    return (coordinates >= 0) & (coordinates <= size - 1)


def neighbours(x, size, spline, rank):
    """Along one axis: the coefficients around each point, and their weights' first derivatives.

    An index of `size` stands for `cval`.
    """
    order, mode = spline
    if order == 0:  # SciPy itself says how ties are broken
        nearest = ndimage.map_coordinates(np.arange(size), [x], None, 0, mode, size)
        return nearest[None], [np.full((1, len(x)), float(k == 0)) for k in range(rank + 1)]
    inside, ends = is_inside(x, size), mode in ("constant", "wrap")  # at the outer elements
    if mode == "wrap" and size > 1:  # the first and last elements overlap
        x = np.where(inside, x, np.where(x < 0, size - 1 - -x % (size - 1), x % (size - 1)))
    x = x if order % 2 else x + 0.5
    if mode in ("constant", "grid-constant", "nearest"):
        x = np.clip(x, -order - 1, size + order + 1)
    start = np.floor(x)
    if ends and order % 2:
        start -= x == size - 1  # at the last element, the slope is that on its left
    powers = np.empty((order + 1, len(x)))
    powers[0] = 1
    np.subtract(x, start, out=powers[1])
    for k in range(2, order + 1):
        np.multiply(powers[k - 1], powers[1], out=powers[k])
    tables = (spline_polynomials(order, k) for k in range(rank + 1))
    weights = [table @ powers[: table.shape[1]] for table in tables]
    low, high = start.min(), start.max()
    if not high - low < 4 * size + 16:  # whole periods make no difference
        period = {"mirror": 2 * size - 2}.get(mode, 2 * size)
        start = np.nan_to_num(start if ends else start % max(period, 1))
        low, high = start.min(), start.max()
    around = np.arange(int(low), int(high) + order + 1) - order // 2
    sources, start = source_of(around, size, "mirror" if ends else mode), start - low
    indices = sources.take(start.astype(np.intp) + np.arange(order + 1)[:, None])
    return np.where(inside, indices, size) if mode == "constant" else indices, weights


def stencils(coordinates, shape, spline, rank):
    """Yield some of the points, the coefficients around each, and the weights of those.

    The coefficients are counted in an array that is one longer on every axis. There is an array of
    weights for each partial derivative of this rank.
    """
    count = len(coordinates)
    # The arrays of a step stay in the cache, and in memory that the allocator keeps.
    step = max(2**14 // (spline[0] + 1) ** count // shape[-1], 16)
    for part in (slice(start, start + step) for start in range(0, coordinates.shape[1], step)):
        axes = [neighbours(x[part], size, spline, rank) for x, size in zip(coordinates, shape)]
        indices, weights = axes[0][0], []
        for (along, _), size in zip(axes[1:], shape[1:]):
            indices = (indices[:, None] * (size + 1) + along).reshape(-1, along.shape[1])
        for chosen in itertools.product(range(count), repeat=rank):
            factors = [along[chosen.count(k)] for k, (_, along) in enumerate(axes)]
            outer = functools.reduce(lambda a, b: (a[:, None] * b).reshape(-1, b.shape[1]), factors)
            weights.append(outer)
        yield part, indices, weights


def sampled(c, coordinates, cval, spline, rank=0):
    """The partial derivatives of this rank at each point, with shape (partial, point, image)."""
    count, dtype = len(coordinates), np.result_type(c, cval, np.float64)
    if rank == 0 and c.shape[-1] == 1:
        found = ndimage.map_coordinates(c[..., 0], coordinates, dtype, *spline, cval, False)
        return found[None, :, None]
    flat = rank > 0 and spline[1] == "constant"  # outside, whatever `cval` is
    extended = np.full((*(n + 1 for n in c.shape[:-1]), c.shape[-1]), 0 if flat else cval, dtype)
    extended[(slice(-1),) * count] = c
    extended = extended.reshape(-1, c.shape[-1])
    found = np.empty((count**rank, coordinates.shape[1], c.shape[-1]), dtype)
    for part, indices, weights in stencils(coordinates, c.shape, spline, rank):
        around = extended.take(indices, 0)
        for k, each in enumerate(weights):
            np.einsum("kp,kpi->pi", each, around, out=found[k, part])
    return found


def scattered(g, coordinates, shape, spline, rank=0):
    """The transpose of `sampled` in coefficients of this shape."""
    total = np.zeros((*(n + 1 for n in shape[:-1]), shape[-1]), np.result_type(g, np.float64))
    for part, indices, weights in stencils(coordinates, shape, spline, rank):
        terms = functools.reduce(np.add, (w[..., None] * each[part] for w, each in zip(weights, g)))
        places = (
            indices if shape[-1] == 1 else indices[..., None] * shape[-1] + np.arange(shape[-1])
        )
        np.add.at(total.reshape(-1), places.ravel(), terms.ravel())
    return total[(slice(-1),) * len(coordinates)]


def spline_region(c, coordinates, spline):
    """A value that changes wherever an interpolated value may jump."""
    sizes = np.reshape(c.shape[:-1], (-1, 1))
    cells = np.floor(coordinates + 0.5) * (spline[0] == 0)
    turns = np.floor(coordinates / np.maximum(sizes - 1, 1)) * (spline[1] == "wrap")
    return np.array([cells, turns, is_inside(coordinates, sizes) * (spline[1] == "constant")])
