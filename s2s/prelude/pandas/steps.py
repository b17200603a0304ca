"""The steps that the formulas for pandas are written in.

A formula takes the result that pandas gave, which is a constant, and then the call's arguments.
It gives the result's numbers as an array. A definition takes the arguments, and gives the result.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from s2s.helpers import pandas_numbers as helpers
from s2s.helpers.pandas_numbers import aligned, picked, running_totals, scattered, window_sums
from s2s.ir import types as ty
from s2s.rules import inference
from s2s.rules.inference import always
from s2s.rules.registry import discrete, linear, pullback


def numbers(x):
    """The numbers in a Series or DataFrame, or in one that is grouped or in windows."""
    raise NotImplementedError("the specialiser writes this")


def coded(x):
    """x, with addresses in place of the differentiated numbers and arrays in it."""
    raise NotImplementedError("the specialiser writes this")


def plain(x):
    """x, with arrays in place of the pandas objects in it."""
    raise NotImplementedError("the specialiser writes this")


def exported(result):
    """What the model returns, with arrays in place of differentiated pandas objects."""
    return result


def each(change, items):
    if isinstance(items, dict):
        return {key: change(items[key]) for key in items}
    return [change(item) for item in items]


def row_items(row):
    return [row[k] for k in range(len(row))]


def gathered(arrays, entries, places, constants):
    if places is None:
        return arrays[entries[0]]
    pool = [arrays[k] for k in entries]
    pool.append(np.zeros(0))  # there may be no other
    return aligned(np.concatenate(pool), places, constants)


def checked(formula, result):
    """The formula, which is missing wherever the result is, and must agree with it elsewhere."""
    helpers.check_agrees(formula, result)
    return np.where(np.isnan(numbers(result)), np.nan, formula)


def for_columns(result, x):
    """The numbers in x, for those columns that the result has."""
    values = numbers(x)
    return values if values.ndim == 1 else picked(values, helpers.columns_for(result, x, values))


def _floats(values, shape):
    t = inference.promoted(shape, values, inexact=True)
    return t._replace(kinds=ty.ARRAY)


def _moved(values, places, missing=None):
    return _floats(
        values,
        ty.without_sizes(places.type).shape if places.type.kinds & ty.NONE else places.type.shape,
    )


def _same(values, *_):
    return _floats(values, values.type.shape)


def _positions(values, extra=0):
    rank = values.type.rank
    shape = None if rank is None else (None,) * (rank + extra)
    return ty.Type(ty.ARRAY, ty.INT, np.dtype(np.intp), shape)


@linear(picked, infer=_moved, routes=True, view=True, selects=True)
def _(g, values, places):
    return scattered(g, places, values)


@pullback(aligned, infer=_moved, view=True, selects=True)
def _(g, out, values, places, missing=np.nan):
    return scattered(g, places, values)


@linear(
    scattered,
    infer=lambda v, _, like: _floats(v, like.type.shape),
    like=(2,),
    routes=True,
    view=True,
    selects=True,
)
def _(g, values, places, like):
    return picked(g, places)


@linear(running_totals, infer=_same, routes=True)
def _(g, values, numbers, backwards):
    return running_totals(g, numbers, not backwards)


@linear(window_sums, infer=_same, routes=True)
def _(g, values, bounds):
    return window_sums(g, helpers.windows_holding(bounds))


def _maybe_positions(result, x, values):
    return _positions(values)._replace(kinds=ty.ARRAY | ty.NONE)


def _outline(numbers, values):
    return _floats(values, ty.without_sizes(values.type).shape)


def _values(dtype, x, ndim, given=None):
    dtype, rank = np.dtype(float) if given else dtype, inference.known(ndim)
    shape = (None,) * rank if type(rank) is int else None
    return ty.Type(ty.ARRAY, ty.REAL if dtype else ty.WHOLE | ty.REAL, dtype, shape)


discrete(helpers.cells, infer=partial(_values, np.dtype(float)), view=True)
discrete(helpers.array_of, infer=partial(_values, None), view=True)
discrete(helpers.may_be_floats, infer=always(ty.numeric(ty.BOOL, np.dtype(bool), None)))
_BOUNDS = inference.indices((2, None))
discrete(
    helpers.check_agrees, helpers.check_axes, infer=always(ty.type_of_constant(None)), effect=True
)
discrete(helpers.name_of, infer=always(ty.ANY))
discrete(helpers.position_of, infer=always(ty.INTEGER))
discrete(helpers.columns_for, infer=_maybe_positions, like=(2,))
discrete(helpers.group_numbers, infer=always(inference.indices((None,))))
discrete(helpers.group_places, infer=lambda numbers, used: _positions(used))
discrete(helpers.group_outline, infer=_outline, like=(1,))
discrete(helpers.window_bounds, helpers.windows_holding, infer=always(_BOUNDS))
discrete(helpers.window_places, infer=lambda bounds, values: _positions(values, 1), like=(1,))
