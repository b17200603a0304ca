"""Picking elements out of arrays.

For most of these the transpose is found by running the function on the elements' positions, which
tells where each element of the result came from.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from s2s.helpers.adjoints import unbroadcast
from s2s.helpers.numpy_indexing import collect, on_diagonal, positions, with_gap, writable_diagonal
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.inference import known, moved, promoted, shape_of
from s2s.rules.registry import define, discrete, linear, provably, unsupported
from s2s.rules.sequences import tabulate

selecting = partial(linear, selects=True)

discrete(positions, infer=lambda a: infer.indices(shape_of(a)), like=(0,))


@linear(collect, infer=lambda g, sources, like: promoted(shape_of(like), g), like=(2,), routes=True)
def _(g, a, sources, like):
    return np.ravel(g)[sources]


def _taken(a: Value, indices: Value, axis: Value | None = None, *, mode: Any = None) -> Type:
    shape, inner = shape_of(a), shape_of(indices)
    if known(axis) is None:
        return promoted(inner, a)
    if not (isinstance(shape, tuple) and isinstance(inner, tuple)):
        return promoted(None, a)
    at = infer.axes_in(known(axis), len(shape))
    return promoted(shape[: at[0]] + inner + shape[at[0] + 1 :] if at else None, a)


@selecting(np.take, infer=_taken, axes="axis", flattens=True)
def _(g, a, indices, axis=None, *, mode="raise"):
    return collect(g, np.take(positions(a), indices, axis=axis, mode=mode), a)


@selecting(np.take_along_axis, infer=lambda arr, indices, axis=None: _ranked_like(indices, arr))
def _(g, arr, indices, axis=-1):
    return collect(g, np.take_along_axis(positions(arr), indices, axis), arr)


def _ranked_like(model: Value, a: Value) -> Type:
    return moved(infer.same_rank(model).shape, a)


def _compressed(condition: Value, a: Value, axis: Value | None = None) -> Type:
    return moved(infer.resized(a, axis), a)


@selecting(np.compress, wrt="a", infer=_compressed, axes="axis", flattens=True)
def _(g, condition, a, axis=None):
    return collect(g, np.compress(condition, positions(a), axis=axis), a)


@define(np.ndarray.compress)
def _(a, condition, axis=None):
    return np.compress(condition, a, axis=axis)


@define(np.extract)
def _(condition, arr):
    return np.ravel(arr)[np.flatnonzero(condition)]


@selecting(
    np.delete,
    infer=lambda arr, obj, axis=None: moved(infer.resized(arr, axis), arr),
    axes="axis",
    flattens=True,
)
def _(g, arr, obj, axis=None):
    if provably(isinstance(obj, int) and isinstance(axis, int)):
        return with_gap(g, obj, axis)
    return collect(g, np.delete(positions(arr), obj, axis=axis), arr)


@linear(
    with_gap, infer=lambda a, at, axis: moved(infer.resized(a, axis), a), routes=True, axes="axis"
)
def _(g, a, at, axis):
    return np.delete(g, at, axis=axis)


def _inserted(arr: Value, obj: Value, values: Value, axis: Value | None = None) -> Type | None:
    found = moved(infer.resized(arr, axis), arr)
    return None if values.type.varied and found.numbers & ty.WHOLE else found


@linear(np.insert, wrt="arr values", infer=_inserted, routes=True)
def _(g, arr, obj, values, axis=None):
    sources = np.insert(np.full(np.shape(arr), -1), obj, positions(values), axis=axis)
    new = sources >= 0
    return np.reshape(g[~new], np.shape(arr)), collect(g[new], sources[new], values)


@define(np.insert)
def _(arr, obj, values, axis=None):
    # The conversion back checks that the values are not rounded to integers.
    arr = np.asarray(arr)
    return np.insert(arr * 1.0, obj, values, axis).astype(arr.dtype)


@define(np.trim_zeros)
def _(filt, trim="fb"):
    if np.ndim(filt) != 1:
        unsupported("np.trim_zeros has a derivative only for a vector", "Use a slice.")
    kept = np.flatnonzero(filt)
    if len(kept) == 0:
        return filt[:0]
    start = kept[0] if "f" in trim.lower() else 0
    stop = kept[-1] + 1 if "b" in trim.lower() else len(filt)
    return filt[start:stop]


@define(np.select)
def _(condlist, choicelist, default=0):
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    chosen = default
    for k in tabulate(lambda k: -1 - k, len(condlist)):
        chosen = np.where(condlist[k], choicelist[k], chosen)
    return chosen


@define(np.choose, np.ndarray.choose)
def _(a, choices, *, mode="raise"):
    which = np.choose(a, range(len(choices)), mode=mode)
    chosen = choices[0]
    for k in range(len(choices)):
        chosen = np.where(which == k, choices[k], chosen)
    return chosen[()]


# Triangles and diagonals


def _triangle(m: Value, k: Any = None) -> Type:
    shape = shape_of(m)
    return moved((shape * 2 if len(shape) == 1 else shape) if isinstance(shape, tuple) else None, m)


@selecting(np.tril, infer=_triangle)
def _(g, m, k=0):
    return unbroadcast(np.tril(g, k=k), m)


@selecting(np.triu, infer=_triangle)
def _(g, m, k=0):
    return unbroadcast(np.triu(g, k=k), m)


def _diagonal(a: Value, offset: Any = None, axis1: Any = None, axis2: Any = None) -> Type:
    shape = shape_of(a)
    if not isinstance(shape, tuple):
        return moved(None, a)
    pair = infer.axes_in((known(axis1, 0), known(axis2, 1)), len(shape))
    if not pair:
        return moved((None,) * (len(shape) - 1), a)
    square = shape[pair[0]] == shape[pair[1]] and known(offset, 0) == 0
    others = [n for k, n in enumerate(shape) if k not in pair]
    return moved((*others, shape[pair[0]] if square else None), a)


def _is_written(a: Value) -> bool:
    """NumPy's diagonal is a read-only view, and that of a shadow must be written to."""
    return a.type.shadowed and bool(a.type.kinds & ty.ARRAY)


def _read_only_diagonal(a: Value, *args: Value, **keywords: Value) -> Type | None:
    return None if _is_written(a) else _diagonal(a, *args, **keywords)


@selecting(np.diagonal, infer=_read_only_diagonal, view=True)
@selecting(writable_diagonal, infer=_diagonal, view=True)
def _(g, a, offset=0, axis1=0, axis2=1):
    return on_diagonal(g, a, offset=offset, axis1=axis1, axis2=axis2)


@define(np.diagonal)
def _(a, offset=0, axis1=0, axis2=1):
    return writable_diagonal(a, offset=offset, axis1=axis1, axis2=axis2)


@linear(on_diagonal, infer=lambda g, like, **_: moved(shape_of(like), g), like=(1,), routes=True)
def _(g, a, like, offset=0, axis1=0, axis2=1):
    return unbroadcast(np.diagonal(g, offset=offset, axis1=axis1, axis2=axis2), a)


def _diag(v: Value, k: Value | None = None) -> Type | None:
    shape = shape_of(v)
    if isinstance(shape, tuple) and len(shape) == 1:
        return moved(shape * 2 if known(k, 0) == 0 else (None, None), v)
    return None if _is_written(v) else _diagonal(v, k)


@selecting(np.diag, infer=_diag, view=True)
def _(g, v, k=0):
    return np.diagonal(g, offset=k) if np.ndim(v) == 1 else on_diagonal(g, v, offset=k)


@define(np.diag)
def _(v, k=0):
    return np.diagflat(v, k) if np.ndim(v) == 1 else np.diagonal(v, offset=k)


@define(np.diagflat)
def _(v, k=0):
    return np.diag(np.reshape(v, -1), k=k)


def _trace(a: Value, offset: Any = None, axis1: Any = None, axis2: Any = None) -> Type:
    line = infer.typed(_diagonal(a, offset, axis1, axis2))
    return infer.summed(line, infer.typed(ty.type_of_constant(-1)))


@selecting(np.trace, infer=_trace)
def _(g, a, offset=0, axis1=0, axis2=1):
    line = g if provably(np.ndim(g) == 0) else np.expand_dims(g, -1)
    return on_diagonal(line, a, offset=offset, axis1=axis1, axis2=axis2)


@define(np.trace)
def _(a, offset=0, axis1=0, axis2=1, dtype=None):
    return np.sum(np.diagonal(a, offset, axis1, axis2), axis=-1, dtype=dtype)
