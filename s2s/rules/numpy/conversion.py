"""Making arrays from other arrays and numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.adjoints import unbroadcast
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.arrays import converted, filled_like
from s2s.rules.inference import array, promoted, shape_of, with_dtype
from s2s.rules.registry import define, linear, provably, pushforward, unsupported
from s2s.rules.sequences import tabulate


def with_rank(a, rank):
    """An array with leading axes of length 1 added, until it has at least this many."""
    a = np.asarray(a)
    return a if rank <= a.ndim else a[(None,) * (int(rank) - a.ndim)]


@define(np.array)
def _(object, dtype=None, *, copy=True, order=None, ndmin=0):
    a = (
        np.array(object, dtype=dtype, order=order)
        if copy
        else np.asarray(object, dtype=dtype, order=order)
    )
    return with_rank(a, ndmin)


@define(np.asarray, np.asanyarray)
def _(a, dtype=None, order=None, *, copy=None):
    return (
        np.array(a, dtype=dtype, order=order) if copy else np.asarray(a, dtype=dtype, order=order)
    )


@define(np.ndarray.astype)
def _(a, dtype, order="K", *, copy=True):
    if copy or np.isscalar(a):
        return a.astype(dtype, order)
    return np.asarray(a, dtype=dtype, order=order)


@define(np.astype)
def _(x, dtype, /, *, copy=True):
    return x.astype(dtype, copy=copy)


@define(np.asarray_chkfinite)
def _(a, dtype=None, order=None):
    a = np.asarray(a, dtype=dtype, order=order)
    if not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


def _contiguous(a: Value, dtype: Value | None = None) -> Type:
    found = converted(a, dtype)
    return found._replace(shape=(found.shape or (1,)) if found.rank is not None else None)


@linear(np.ascontiguousarray, np.asfortranarray, infer=_contiguous, view=True, routes=True)
def _(g, a, dtype=None):
    return np.reshape(g, np.shape(a))


@linear(np.require, infer=converted, view=True, routes=True)
def _(g, a, dtype=None, requirements=None):
    return g


@define(np.fromiter)
def _(iter, dtype, count=-1):
    if count < 0:
        return np.array(list(iter), dtype)
    items = list(iter)
    if len(items) < count:
        raise ValueError("iterator too short")
    if len(items) > count:
        unsupported("np.fromiter has no derivative if it leaves items unread", "Slice them first.")
    return np.array(items, dtype)


@define(np.fromfunction)
def _(function, shape, *, dtype=float, **options):
    grids = np.indices(shape, dtype)
    return function(*tabulate(lambda k: grids[k], len(shape)), **options)


# Filling


def _full(shape: Value, fill_value: Value, dtype: Value | None = None, order: Any = None) -> Type:
    value = infer.typed(array(infer.as_array(fill_value.type)))
    return with_dtype(array(promoted(infer.shape_in(shape), value)), dtype)


@linear(np.full, wrt="fill_value", infer=_full, routes=True)
def _(g, shape, fill_value, dtype=None, order="C"):
    return unbroadcast(g, fill_value)


def _full_like(
    a: Value, fill_value: Value, dtype: Any = None, order: Any = None, **options: Value
) -> Type | None:
    found = filled_like(a, dtype, **options)
    return None if fill_value.type.varied and found.numbers & ty.WHOLE else found


@linear(np.full_like, wrt="fill_value", infer=_full_like, like=(0,), routes=True)
def _(g, a, fill_value, dtype=None, order="K", *, shape=None):
    return unbroadcast(g, fill_value)


@define(np.full_like)
def _(a, fill_value, dtype=None):
    # Writing checks that the value is not rounded to an integer.
    filled = np.empty_like(a, dtype)
    filled[...] = fill_value
    return filled


# Evenly spaced numbers


def _spaced(start: Value, stop: Value, num: Any = None, endpoint: Any = None, **named: Any) -> Type:
    ends = ty.broadcast([shape_of(start), shape_of(stop)])
    count = 50 if num is None else infer.size_in(num.type)
    shape = (count, *ends) if isinstance(ends, tuple) else None
    return with_dtype(array(promoted(shape, start, stop, inexact=True)), named.get("dtype"))


@linear(np.linspace, wrt="start stop", infer=_spaced, routes=True)
def _(g, start, stop, num=50, endpoint=True, *, dtype=None):
    fractions = np.linspace(0.0, 1.0, num, endpoint=endpoint)
    rows = g if provably(np.ndim(g) == 1) else np.moveaxis(g, 0, -1)
    return unbroadcast(rows @ (1 - fractions), start), unbroadcast(rows @ fractions, stop)


def _to_axis(samples, axis):
    return samples if axis == 0 else np.moveaxis(samples, 0, axis)


@define(np.linspace)
def _(start, stop, num=50, endpoint=True, retstep=False, dtype=None, axis=0):
    samples = _to_axis(np.linspace(start, stop, num, endpoint, dtype=dtype), axis)
    if not retstep:
        return samples
    steps = int(num) - 1 if endpoint else num
    return samples, np.subtract(stop, start) / steps if steps > 0 else np.nan


@define(np.logspace, own_formula=True)
def _(start, stop, num=50, endpoint=True, base=10.0, dtype=None, axis=0):
    if np.ndim(base) > 0:
        start = start + np.zeros_like(base)
    powers = _to_axis(np.power(base, np.linspace(start, stop, num, endpoint)), axis)
    return powers if dtype is None else powers.astype(dtype)


def _geometric(start: Value, stop: Value, num: Any = None, endpoint: Any = None) -> Type:
    # NumPy works in double precision here, whatever it is given.
    found = _spaced(start, stop, num)
    return found._replace(dtype=ty.PYTHON_DTYPES.get(found.numbers))


@pushforward(np.geomspace, wrt="start stop", infer=_geometric)
def _(t, out, start, stop, num=50, endpoint=True):
    return out * np.linspace(np.divide(t[0], start), np.divide(t[1], stop), num, endpoint)


@define(np.geomspace)
def _(start, stop, num=50, endpoint=True, dtype=None, axis=0):
    samples = _to_axis(np.geomspace(start, stop, num, endpoint), axis)
    return samples if dtype is None else samples.astype(dtype)
