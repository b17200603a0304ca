"""Sorting, and statistics of order. Among equal elements the derivative follows one fixed order."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers.numpy_indexing import collect
from s2s.helpers.numpy_statistics import neighbours, origins
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.inference import moved, promoted, shape_of
from s2s.rules.registry import define, discrete, pullback


def _sorted(a: Value, axis: Value | None = None, *_: Any, **__: Any) -> Type:
    return moved(infer.scanned_shape(a, axis, -1), a)


discrete(origins, infer=lambda a, axis: infer.indices(infer.scanned_shape(a, axis)))


@pullback(np.sort, infer=_sorted, selects=True)
def _(g, out, a, axis=-1, kind=None, *, stable=None):
    return collect(g, origins(a, axis), a)


@pullback(np.partition, infer=lambda a, kth, axis=None, kind=None: _sorted(a, axis), selects=True)
def _(g, out, a, kth, axis=-1, kind="introselect"):
    # np.argpartition may arrange each side differently, so the elements are matched by rank.
    return collect(np.ravel(g)[origins(out, axis)], origins(a, axis), a)


@pullback(np.unique, infer=lambda ar: moved((None,), ar), selects=True)
def _(g, out, ar):
    # Equal elements share equally.
    groups = np.searchsorted(out, ar)
    return g[groups] / np.bincount(np.ravel(groups))[groups]


@define(np.sort_complex)
def _(a):
    return np.sort(a) if np.iscomplexobj(a) else np.sort(a).astype(complex)


@define(np.ndarray.sort)
def _(a, axis=-1, kind=None, *, stable=None):
    a[...] = np.sort(a, axis=axis, kind=kind, stable=stable)


@define(np.ndarray.partition)
def _(a, kth, axis=-1, kind="introselect"):
    a[...] = np.partition(a, kth, axis=axis, kind=kind)


# Quantiles. Whatever the method, each lies on the line between two neighbours in sorted order.


def _quantiles(a: Value, q: Value, axis: Any = None, **options: Value) -> Type:
    leading, rest = shape_of(q), infer.reduced_shape(a, axis, options.get("keepdims"))
    shape = leading + rest if isinstance(leading, tuple) and isinstance(rest, tuple) else None
    found = promoted(shape, a, inexact=True)
    # The method and the level decide whether integers, or single precision, are kept.
    own = infer.as_array(a.type)
    double = own.dtype is not None and own.dtype == np.float64
    return found if double else found._replace(numbers=found.numbers | own.numbers, dtype=None)


def _neighbours(out: Value, *_: Value) -> Type:
    shape = shape_of(out)
    index, number = (ty.numeric(k, ty.PYTHON_DTYPES[k], shape) for k in (ty.INT, ty.REAL))
    return ty.tuple_of([index, index, number, number])


discrete(neighbours, infer=_neighbours, like=(0,))


def _between_neighbours(g, out, a, q, axis, method, skip_nan):
    below, above, fraction, _ = neighbours(out, a, q, axis, method, skip_nan)
    return collect(np.stack((g * (1 - fraction), g * fraction)), np.stack((below, above)), a)


def _define_quantile(function: Any, whole: int, skip_nan: bool) -> None:
    def result(a: Value, q: Value, axis: Any = None, **options: Value) -> Type | None:
        several = (infer.as_array(q.type).rank or 0) > 1 and axis and axis.type.kinds & ty.TUPLE
        scrambled = skip_nan and several  # NumPy mixes up the axes of such a result
        return None if scrambled else _quantiles(a, q, axis, **options)

    @pullback(function, infer=result, selects=True)
    def for_data(g, out, a, q, axis=None, *, method="linear", keepdims=False):
        return _between_neighbours(g, out, a, np.divide(q, whole), axis, method, skip_nan)

    @define(function)
    def for_level(a, q, axis=None, *, keepdims=False):
        level = stop_gradient(q)
        out = function(a, level, axis=axis, keepdims=keepdims)
        below, above, _, gaps = neighbours(
            out, a, np.divide(level, whole), axis, "linear", skip_nan
        )
        change = np.subtract(q, level)[(...,) + (None,) * (np.ndim(out) - np.ndim(q))]
        slope = gaps / whole * (np.ravel(a)[above] - np.ravel(a)[below])
        return out + (change * slope).astype(out.dtype)


_define_quantile(np.quantile, 1, False)
_define_quantile(np.nanquantile, 1, True)
_define_quantile(np.percentile, 100, False)
_define_quantile(np.nanpercentile, 100, True)


def _median(a: Value, axis: Any = None, *, keepdims: Any = None) -> Type:
    return infer.averaged(a, axis, keepdims=keepdims)


@pullback(np.median, infer=_median, selects=True)
def _(g, out, a, axis=None, *, keepdims=False):
    return _between_neighbours(g, out, a, 0.5, axis, "linear", False)


@pullback(np.nanmedian, infer=_median, selects=True)
def _(g, out, a, axis=None, *, keepdims=False):
    return _between_neighbours(g, out, a, 0.5, axis, "linear", True)
