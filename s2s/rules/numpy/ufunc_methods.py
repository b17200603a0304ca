"""The methods of ufuncs: `outer`, `reduce`, `accumulate`, `reduceat` and `at`."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.adjoints import where_used
from s2s.helpers.arrays import along, with_axes
from s2s.helpers.numpy_indexing import collect, positions, segments
from s2s.ir import types as ty
from s2s.rules import inference as infer
from s2s.rules.registry import define, discrete, linear, pullback

_ARITHMETIC = (np.add, np.subtract, np.multiply, np.divide, np.power, np.float_power)
_EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)
_OTHERS = (np.mod, np.fmod, np.logaddexp, np.logaddexp2, np.hypot, np.arctan2, np.copysign)


def _define_by_steps(ufunc: np.ufunc) -> None:
    """Definitions that suit any ufunc. Those that have a faster form replace them below."""

    @define(ufunc.outer)
    def outer(a, b, /):
        return ufunc(np.asarray(a)[(...,) + (None,) * np.ndim(b)], np.asarray(b))

    @define(ufunc.accumulate)
    def accumulate(array, axis=0):
        rows = np.swapaxes(array, 0, axis)
        totals = [rows[0]]
        for k in range(1, len(rows)):
            totals.append(ufunc(totals[-1], rows[k]))
        return np.swapaxes(np.array(totals), 0, axis)

    @define(ufunc.reduce)
    def reduce(array, axis=0, *, keepdims=False):
        rows = np.ravel(array) if axis is None else np.moveaxis(array, axis, 0)
        total = np.copy(rows[0])[()]
        for k in range(1, len(rows)):
            total = ufunc(total, rows[k])
        if axis is None and keepdims:
            return np.reshape(total, (1,) * np.ndim(array))
        return np.expand_dims(total, axis) if keepdims else total

    if ufunc is not np.add:  # the compiler knows that one itself
        _define_at(ufunc)


def _define_at(ufunc: np.ufunc) -> None:
    @define(ufunc.at)
    def at(a, indices, b, /):
        # An index that repeats applies each time.
        places = positions(a)[indices]
        operands = np.array(np.broadcast_to(b, np.shape(places))).ravel()
        for k, place in enumerate(np.ravel(places)):
            index = np.unravel_index(place, a.shape)
            a[index] = ufunc(a[index], operands[k])


for _ufunc in (*_ARITHMETIC, *_EXTREMES, *_OTHERS):
    _define_by_steps(_ufunc)


def _define_reduce(ufunc: np.ufunc, reduction: Any) -> None:
    @define(ufunc.reduce)
    def reduce(array, axis=0, **options):
        return reduction(array, axis=axis, **options)


def _define_accumulate(ufunc: np.ufunc, scan: Any) -> None:
    @define(ufunc.accumulate)
    def accumulate(array, axis=0, dtype=None):
        return scan(array, axis=axis, dtype=dtype)


def _define_running_extreme(ufunc: np.ufunc) -> None:
    @pullback(ufunc.accumulate, infer=infer.same_type, selects=True)
    def accumulate(g, out, array, axis=0):
        # Each result comes from the last element that set or equalled the record.
        sets = (array == out) | np.isnan(out) & np.isnan(array)
        return collect(g, np.maximum.accumulate(sets * positions(array), axis), array)


_define_reduce(np.add, np.sum)
_define_reduce(np.multiply, np.prod)
for _extreme, _reduction in zip(_EXTREMES, (np.max, np.min, np.nanmax, np.nanmin)):
    _define_reduce(_extreme, _reduction)
    _define_running_extreme(_extreme)
_define_accumulate(np.add, np.cumsum)
_define_accumulate(np.multiply, np.cumprod)


@define(np.subtract.at)
def _(a, indices, b, /):
    np.add.at(a, indices, np.negative(b))


def _folded(array: Any, axis: Any = None, *, keepdims: Any = None) -> Any:
    first = infer.typed(ty.type_of_constant(0))
    return infer.averaged(array, axis or first, keepdims=keepdims)


def _define_log_sum(ufunc: np.ufunc, exponential: np.ufunc) -> None:
    @pullback(ufunc.reduce, infer=_folded)
    def reduce(g, out, array, axis=0, *, keepdims=False):
        # The terms would add up to 1, but for rounding in a large result.
        # A sum of nothing, which is -inf, has slope 0.
        terms = exponential(array - with_axes(where_used(out != -np.inf, out), axis, keepdims))
        total = np.sum(terms, axis=axis, keepdims=keepdims)
        return with_axes(g / (total + (total == 0)), axis, keepdims) * terms


_define_log_sum(np.logaddexp, np.exp)
_define_log_sum(np.logaddexp2, np.exp2)


@pullback(np.hypot.reduce, infer=_folded)
def _(g, out, array, axis=0, *, keepdims=False):
    return with_axes(g / (out + (out == 0)), axis, keepdims) * array


def _segment_sums(array: Any, indices: Any, axis: Any = None) -> Any:
    return infer.array(infer.summed(array))._replace(shape=infer.resized(array, axis, 0))


@linear(np.add.reduceat, infer=_segment_sums, selects=True)
def _(g, array, indices, axis=0):
    members, owners = segments(indices, np.shape(array)[axis])
    return collect(g[along(axis, owners)], positions(array)[along(axis, members)], array)


discrete(segments, infer=infer.always(ty.tuple_of([infer.indices((None,))] * 2)))
