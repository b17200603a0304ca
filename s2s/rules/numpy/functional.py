"""Functions that call a function of the user's, in terms of loops."""

from __future__ import annotations

import math

import numpy as np

from s2s.helpers.numpy_ufuncs import vectorized
from s2s.rules.registry import define, unsupported
from s2s.rules.sequences import each, tabulate


@define(np.apply_along_axis)
def _(func1d, axis, arr, *args, **kwargs):
    lanes = np.moveaxis(arr, axis, -1)
    rows = np.reshape(lanes, (math.prod(lanes.shape[:-1]), lanes.shape[-1]))
    parts = [np.array(func1d(row, *args, **kwargs)) for row in rows]
    results = np.array(parts, parts[0].dtype)  # as in NumPy, the first decides the dtype
    results = np.reshape(results, lanes.shape[:-1] + results.shape[1:])
    # The axes of each result take the place of the axis that the function consumed.
    return np.transpose(results, _splice_order(lanes.ndim - 1, results.ndim, axis % lanes.ndim))


def _splice_order(outer, rank, axis):
    return tuple(range(axis)) + tuple(range(outer, rank)) + tuple(range(axis, outer))


@define(np.apply_over_axes)
def _(func, a, axes):
    rank = np.ndim(a)
    for axis in (axes,) if np.isscalar(axes) else axes:
        a = func(a, axis % rank)
        if np.ndim(a) != rank:
            a = np.expand_dims(a, axis % rank)
    return a


@define(np.piecewise)
def _(x, condlist, funclist, *args, **kw):
    x = np.asarray(x)
    conditions = np.array(condlist, bool)
    if conditions.ndim == 0 or conditions.ndim == 1 and x.ndim > 0:
        conditions = conditions[None]
    if len(funclist) == len(conditions) + 1:
        conditions = np.concatenate((conditions, ~np.any(conditions, axis=0, keepdims=True)))
    if len(funclist) != len(conditions):
        raise ValueError("np.piecewise needs one function for each condition, or one more")
    y = np.zeros_like(x)

    def fill(k):
        piece, chosen = funclist[k], conditions[k]
        if not callable(piece):
            y[chosen] = piece
        elif np.any(chosen):
            y[chosen] = piece(x[chosen], *args, **kw)

    tabulate(fill, len(funclist))
    return y


def _item_at(k):
    return lambda column: column[k].item()


@define(vectorized)
def _(function, otypes, /, *args):
    arrays = np.broadcast_arrays(*args)
    columns = each(np.ravel, arrays)

    def at(element):
        result = function(*each(element, columns))
        if np.ndim(result) > 0:
            unsupported("np.vectorize has a derivative only for one number", "Write a loop.")
        return result

    # As in NumPy, an extra call on the first element decides the dtype.
    dtype = np.result_type(at(lambda column: column[0])) if otypes is None else otypes[0]
    results = np.empty(arrays[0].size, dtype)
    for k in range(len(results)):
        results[k] = at(_item_at(k))
    return np.reshape(results, arrays[0].shape)
