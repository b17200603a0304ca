"""Products, running totals and the less common arguments of `sum`, `mean`, `max` and `min`."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.arrays import along, with_axes
from s2s.helpers.numpy_statistics import can_divide, lanes, products_of_others, through_products
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.registry import define, discrete, linear, provably, pullback

discrete(can_divide, infer=infer.always(ty.BOOLEAN))
discrete(lanes, infer=lambda a, axis: infer.indices((None, None)), like=(0,))


@pullback(np.prod, infer=infer.summed, reduces=True)
def _(g, out, a, axis=None, dtype=None, *, keepdims=False):
    return with_axes(g, axis, keepdims) * products_of_others(
        a, with_axes(out, axis, keepdims), axis
    )


# Running totals


def _running(a: Value, axis: Value | None = None, dtype: Value | None = None) -> Type:
    return infer.array(infer.summed(a, None, dtype))._replace(shape=infer.scanned_shape(a, axis))


def _shaped(flat, a):
    return flat if provably(np.ndim(a) == np.ndim(flat)) else np.reshape(flat, np.shape(a))


@linear(np.cumsum, infer=_running, routes=True, axes="axis", flattens=True)
def _(g, a, axis=None, dtype=None):
    backwards = along(0 if axis is None else axis, slice(None, None, -1))
    return _shaped(np.cumsum(g[backwards], axis=axis)[backwards], a)


@pullback(np.cumprod, infer=_running)
def _(g, out, a, axis=None, dtype=None):
    factors = np.reshape(a, np.shape(out))
    return _shaped(through_products(g, out, factors, 0 if axis is None else axis), a)


def _from_identity(totals, identity, axis):
    """Running totals, with the total of no elements put first."""
    first = np.full_like(np.sum(totals, axis=axis, keepdims=True), identity)
    return np.concatenate((first, totals), axis=axis)


def _define_cumulative(function: Any, scan: Any, identity: int) -> None:
    @define(function)
    def cumulative(x, /, *, axis=None, dtype=None, include_initial=False):
        if axis is None and np.ndim(x) > 1:
            raise ValueError("For arrays which have more than one dimension `axis` is required.")
        totals = scan(x, axis=axis, dtype=dtype)
        return _from_identity(totals, identity, axis or 0) if include_initial else totals


_define_cumulative(np.cumulative_sum, np.cumsum, 0)
_define_cumulative(np.cumulative_prod, np.cumprod, 1)


# `where` and `initial`


def masked(a, where, filler):
    return a if where is True else np.where(where, a, filler)


@define(np.sum)
def _(a, axis=None, dtype=None, *, keepdims=False, initial=None, where=True):
    total = np.sum(masked(a, where, False), axis=axis, dtype=dtype, keepdims=keepdims)
    return total if initial is None else total + np.asarray(initial, total.dtype)


@define(np.prod)
def _(a, axis=None, dtype=None, *, keepdims=False, initial=None, where=True):
    total = np.prod(masked(a, where, True), axis=axis, dtype=dtype, keepdims=keepdims)
    return total if initial is None else total * np.asarray(initial, total.dtype)


def per_element(total, count):
    """total / count, which keeps single precision although the count is an integer array."""
    return total / np.asarray(count, np.real(total / 1).dtype)


def count_of(a, where, axis, keepdims):
    return np.count_nonzero(np.broadcast_to(where, np.shape(a)), axis=axis, keepdims=keepdims)


@define(np.mean)
def _(a, axis=None, dtype=None, *, keepdims=False, where=True):
    total = np.sum(a, axis=axis, dtype=dtype, keepdims=keepdims, where=where)
    return per_element(total, count_of(a, where, axis, keepdims))


def _define_extreme(functions: tuple[Any, ...], pairwise: Any) -> None:
    reduction = functions[0]

    @define(*functions)
    def extreme(a, axis=None, *, keepdims=False, initial=None, where=True):
        if initial is None:
            if where is not True:
                raise ValueError("to use a where mask one has to specify 'initial'")
            return reduction(a, axis=axis, keepdims=keepdims)
        a = np.asarray(a)
        start = np.asarray(initial, a.dtype)
        if a.size == 0:
            return np.sum(a, axis=axis, dtype=a.dtype, keepdims=keepdims) + start
        return pairwise(reduction(masked(a, where, start), axis=axis, keepdims=keepdims), start)


_define_extreme((np.max, np.amax), np.maximum)
_define_extreme((np.min, np.amin), np.minimum)
_define_extreme((np.nanmax,), np.fmax)
_define_extreme((np.nanmin,), np.fmin)


@define(np.ptp)
def _(a, axis=None, *, keepdims=False):
    return np.max(a, axis=axis, keepdims=keepdims) - np.min(a, axis=axis, keepdims=keepdims)


# Skipping NaN


def present(a, where=True):
    return ~np.isnan(a) if where is True else ~np.isnan(a) & where


@define(np.nansum)
def _(a, axis=None, dtype=None, *, keepdims=False, initial=None, where=True):
    kept = present(a, where)
    return np.sum(a, axis=axis, dtype=dtype, keepdims=keepdims, initial=initial, where=kept)


@define(np.nanprod)
def _(a, axis=None, dtype=None, *, keepdims=False, initial=None, where=True):
    kept = present(a, where)
    return np.prod(a, axis=axis, dtype=dtype, keepdims=keepdims, initial=initial, where=kept)


@define(np.nanmean)
def _(a, axis=None, dtype=None, *, keepdims=False, where=True):
    return np.mean(a, axis=axis, dtype=dtype, keepdims=keepdims, where=present(a, where))


@define(np.nancumsum)
def _(a, axis=None, dtype=None):
    return np.cumsum(np.where(np.isnan(a), False, a), axis=axis, dtype=dtype)


@define(np.nancumprod)
def _(a, axis=None, dtype=None):
    return np.cumprod(np.where(np.isnan(a), True, a), axis=axis, dtype=dtype)
