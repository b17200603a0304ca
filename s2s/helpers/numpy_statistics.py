"""Steps in the derivatives of products, sorting and quantiles."""

import math

import numpy as np

from s2s.helpers.arrays import along
from s2s.helpers.numpy_indexing import collect, positions


def lanes(a, axis):
    """The positions in a, as a matrix with a row for each result of a reduction."""
    axes = range(np.ndim(a)) if axis is None else np.ravel(axis)
    moved = np.moveaxis(positions(a), axes, range(-len(axes), 0))
    kept = np.ndim(a) - len(axes)
    return moved.reshape(math.prod(moved.shape[:kept]), math.prod(moved.shape[kept:]))


def can_divide(products):
    """Whether dividing a factor back out of these is accurate."""
    sizes, limits = np.abs(products), np.finfo(products.dtype)
    return limits.tiny <= np.min(sizes, initial=1.0) and np.max(sizes, initial=1.0) <= limits.max


def products_before(rows):
    """For each element, the product of those before it along the last axis."""
    return np.cumprod(np.concatenate((np.ones_like(rows[..., :1]), rows[..., :-1]), -1), -1)


def products_of_others(a, product, axis):
    """For each factor of a product, the product of the rest. It is right through zeros."""
    if can_divide(product):
        return product / a
    places = lanes(a, axis)
    rows = np.ravel(a)[places]
    return collect(products_before(rows) * products_before(rows[:, ::-1])[:, ::-1], places, a)


def through_products(g, products, a, axis):
    """The derivative for a in products = np.cumprod(a, axis). It is right through zeros."""
    if can_divide(products):
        backwards = along(axis, slice(None, None, -1))
        return np.cumsum((g * products)[backwards], axis)[backwards] / a
    # Solve total[i] = g[i] + a[i + 1] * total[i + 1], doubling the reach on every pass.
    rows, total = np.swapaxes(a, axis, -1), np.swapaxes(g, axis, -1)
    links, reach = rows[..., 1:], 1
    while reach < rows.shape[-1]:
        head = total[..., :-reach] + links * total[..., reach:]
        total = np.concatenate((head, total[..., -reach:]), -1)
        links = links[..., :-reach] * links[..., reach:]
        reach *= 2
    return np.swapaxes(products_before(rows) * total, axis, -1)


def origins(a, axis):
    """For each element of np.sort(a, axis), its position in a."""
    order = np.argsort(a, axis)
    return order if order.ndim == 1 else np.take_along_axis(positions(a), order, axis)


def neighbours(quantiles, a, q, axis, method, skip_nan):
    """For each quantile: the positions in a that it lies between, how far along it lies, and
    the number of gaps in its sample."""
    places = lanes(a, axis)
    rows, levels = np.ravel(a)[places], np.ravel(q)
    gaps = rows.shape[1] - 1 - np.count_nonzero(np.isnan(rows) if skip_nan else rows[:, :0], 1)
    gaps = np.maximum(gaps, 0)[:, None]
    ranks = gaps * levels
    for n in np.unique(gaps) if method != "linear" else ():
        ranks = np.where(gaps == n, np.quantile(np.arange(n + 1), levels, method=method), ranks)
    high = np.minimum(ranks.astype(int) + 1, gaps)
    low = np.maximum(high - 1, 0)
    order = np.argsort(rows) if skip_nan else np.argpartition(rows, np.union1d(low, high))
    below, above = (np.take_along_axis(order, k, 1) for k in (low, high))
    below, above = (np.take_along_axis(places, k, 1) for k in (below, above))
    found = below, above, ranks - low, np.broadcast_to(gaps, ranks.shape) * 1.0
    return tuple(np.reshape(part.T, np.shape(quantiles))[()] for part in found)


def bins_of(a, bins, limits):
    """The bin of each value in a histogram, and an empty total for each bin.

    One more bin, at the end, takes the values that are out of range.
    """
    edges, values = np.histogram_bin_edges(a, bins, limits), np.ravel(a)
    count = len(edges) - 1
    with np.errstate(all="ignore"):  # guess as if the bins were equal, and search for the misses
        guess = (values - np.float64(edges[0])) * (count / (np.float64(edges[-1]) - edges[0]))
        which = np.clip(guess.astype(np.intp), 0, count - 1)
    (missed,) = np.nonzero(~((edges[which] <= values) & (values < edges[1:][which])))
    found = np.searchsorted(edges, values[missed], side="right") - 1
    which[missed] = np.where(values[missed] == edges[-1], count - 1, found % (count + 1))
    return which, np.zeros(count + 1)
