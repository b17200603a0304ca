"""Functions that write into an array, in terms of indexing."""

from __future__ import annotations

import numpy as np

from s2s.helpers.numpy_indexing import positions
from s2s.rules.registry import define, provably
from s2s.rules.sequences import tabulate


def _cycled(values, count):
    return values if provably(np.isscalar(values)) else np.resize(values, count)


@define(np.copyto)
def _(dst, src, casting="same_kind", where=True):
    if not np.can_cast(
        np.result_type(dst, src if np.isscalar(src) else np.asarray(src)), dst.dtype, casting
    ):
        raise TypeError("the values cannot be cast to the destination's dtype")
    dst[...] = src if where is True else np.where(where, src, dst)


@define(np.fill_diagonal)
def _(a, val, wrap=False):
    if a.ndim < 2 or a.ndim > 2 and min(a.shape) != max(a.shape):
        raise ValueError("the array must be a matrix, or have axes of equal length")
    if wrap and a.ndim == 2:
        write_flat(a, slice(None, None, a.shape[1] + 1), val)
        return
    steps = np.arange(min(a.shape))
    a[tuple(tabulate(lambda k: steps, a.ndim))] = _cycled(val, len(steps))


def _put_flat(a, places, values):
    a = a if provably(np.ndim(a) > 0) else np.atleast_1d(a)
    a[np.unravel_index(places, a.shape)] = values


@define(np.put)
def _(a, ind, v, mode="raise"):
    places = np.take(positions(a), np.ravel(ind), mode=mode)
    _put_flat(a, places, _cycled(v, len(places)))


@define(np.ndarray.put)
def _(a, indices, values, mode="raise"):
    np.put(a, indices, values, mode)


@define(np.putmask)
def _(a, /, mask, values):
    a[...] = np.where(np.reshape(mask, a.shape), _cycled(values, a.shape), a)


@define(np.place)
def _(arr, mask, vals):
    chosen = np.reshape(mask, arr.shape) != 0
    arr[chosen] = _cycled(vals, np.count_nonzero(chosen))


@define(np.put_along_axis)
def _(arr, indices, values, axis):
    _put_flat(arr, np.take_along_axis(positions(arr), indices, axis), values)


def read_flat(a, index):
    """`a.flat[index]`, which is a copy."""
    return np.take(a, np.arange(a.size)[index])


def write_flat(a, index, values):
    """`a.flat[index] = values`."""
    np.put(a, np.arange(a.size)[index], values)
