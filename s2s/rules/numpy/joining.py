"""Joining arrays, and splitting them."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.arrays import along, cut
from s2s.helpers.numpy_shapes import flat_pieces, pieces
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.inference import known, moved, with_dtype
from s2s.rules.numpy.conversion import with_rank
from s2s.rules.registry import define, linear, provably, unsupported
from s2s.rules.sequences import each, tabulate


def _common_shape(arrays: Value) -> ty.Shape:
    """The shape of each item, as far as they agree."""
    whole = infer.shape_of(arrays)
    return whole[1:] if isinstance(whole, tuple) else None


def _joined_shape(arrays: Value, axis: Value | None) -> ty.Shape:
    if known(axis, 0) is None:
        return (None,)
    items = [infer.as_array(item).shape for item in arrays.type.items or ()]
    ranked = [shape for shape in (*items, _common_shape(arrays)) if isinstance(shape, tuple)]
    if not ranked or axis is not None and not axis.type.is_integer:
        return None
    joined = infer.axes_in(known(axis, 0), len(ranked[0]))
    # The other axes are equal, or else the call fails, so any item can speak for them.
    return tuple(n if joined and k not in joined else None for k, n in enumerate(ranked[0]))


def _concatenated(arrays: Value, axis: Value | None = None, *, dtype: Any = None) -> Type | None:
    if arrays.type.varied and arrays.type.kinds & ty.ARRAY:
        return None
    return with_dtype(moved(_joined_shape(arrays, axis), arrays), dtype)


def _slices(g, arrays, axis, start=None):
    if len(arrays) == 1:
        return (cut(g, start, None, axis),)
    length = len(arrays[0]) if axis == 0 else np.shape(arrays[0])[axis]
    stop = length if start is None else start + length
    return (cut(g, start, stop, axis),) + _slices(g, arrays[1:], axis, stop)


@linear(np.concatenate, infer=_concatenated, routes=True, axes="axis", flattens=True)
def _(g, arrays, axis=0, *, dtype=None):
    if axis is None:
        return flat_pieces(g, arrays)
    return _slices(g, arrays, axis) if provably(len(arrays) <= 8) else pieces(g, arrays, axis)


@define(np.concatenate)
def _(arrays, axis=0, *, dtype=None):
    return np.concatenate(list(arrays), axis=axis, dtype=dtype)


def _stacked(arrays: Value, axis: Value | None = None, *, dtype: Any = None) -> Type:
    shape = infer.shape_of(arrays)
    new = infer.axes_in(known(axis, 0), len(shape)) if isinstance(shape, tuple) else None
    if isinstance(shape, tuple) and new:
        shape = (*shape[1 : new[0] + 1], shape[0], *shape[new[0] + 1 :])
    return with_dtype(moved(shape, arrays) if new else infer.same_rank(arrays), dtype)


@linear(np.stack, infer=_stacked, routes=True, axes="axis")
def _(g, arrays, axis=0, *, dtype=None):
    return g if axis == 0 else np.moveaxis(g, axis, 0)


def _vector(a):
    return a if provably(np.ndim(a) >= 1) else np.atleast_1d(a)


def _matrix(a):
    return a if provably(np.ndim(a) >= 2) else np.atleast_2d(a)


def _column(a):
    return a if np.ndim(a) >= 2 else np.reshape(a, (-1, 1))


@define(np.hstack)
def _(tup, *, dtype=None):
    parts = each(_vector, tup)
    return np.concatenate(parts, axis=0 if np.ndim(parts[0]) == 1 else 1, dtype=dtype)


def _many_vectors(tup):
    """The first item speaks for all, unless the sequence is known item by item."""
    known = provably(len(tup) <= 32) or provably(len(tup) > 32)
    return not known and provably(np.ndim(tup[0]) == 1)


@define(np.vstack)
def _(tup, *, dtype=None):
    if _many_vectors(tup):
        return np.stack(tup, dtype=dtype)
    return np.concatenate(each(_matrix, tup), dtype=dtype)


@define(np.dstack)
def _(tup):
    return np.concatenate(each(np.atleast_3d, tup), axis=2)


@define(np.column_stack)
def _(tup):
    if _many_vectors(tup):
        return np.stack(tup, axis=1)
    return np.concatenate(each(_column, tup), axis=1)


@define(np.append)
def _(arr, values, axis=None):
    if axis is None:
        return np.concatenate((np.ravel(arr), np.ravel(values)))
    return np.concatenate((arr, values), axis=axis)


def _depth(blocks):
    return 1 + _depth(blocks[0]) if isinstance(blocks, list) else 0


def _rank(blocks, depth):
    if depth == 0:
        return np.ndim(blocks)
    return max(each(lambda block: _rank(block, depth - 1), blocks))


def _assembled(blocks, depth, rank):
    if depth == 0:
        return with_rank(blocks, rank)
    parts = each(lambda block: _assembled(block, depth - 1, rank), blocks)
    return np.concatenate(parts, axis=-depth)


@define(np.block)
def _(arrays):
    depth = _depth(arrays)
    if depth == 0:
        return np.array(arrays)
    return _assembled(arrays, depth, max(depth, _rank(arrays, depth)))


def stretch(start, stop, step=None):
    """The numbers that `start:stop:step` stands for in `np.r_` or `np.c_`."""
    start = 0 if start is None else start
    if isinstance(step, complex):
        return np.linspace(start, stop, int(abs(step)))
    return np.arange(start, stop, step)


def _numbers(item):
    if isinstance(item, str):
        unsupported("np.r_ and np.c_ have no derivative with a directive", "Use np.concatenate.")
    return stretch(item.start, item.stop, item.step) if isinstance(item, slice) else item


def join_items(columns, key):
    """`np.c_[key]` or `np.r_[key]`."""
    items = each(_numbers, key if isinstance(key, tuple) else (key,))
    if columns:
        return np.concatenate(each(_column, items), axis=-1)
    return np.concatenate(each(_vector, items))


# Splitting. The pieces are views.


def _split(a, cuts, axis, evenly):
    if np.ndim(cuts) > 0:
        return _parts(a, lambda k: cuts[k - 1], len(cuts) + 1, axis)
    cuts = int(cuts)
    size, extra = a.shape[axis] // cuts, a.shape[axis] % cuts
    if not evenly:
        return _parts(a, lambda k: k * size + min(k, extra), cuts, axis)
    if extra:
        raise ValueError("array split does not result in an equal division")
    return _parts(a, lambda k: k * size, cuts, axis)


def _parts(a, start_of, count, axis):
    def piece(k):
        start, stop = None if k == 0 else start_of(k), None if k == count - 1 else start_of(k + 1)
        return cut(a, start, stop, axis)

    return list(tabulate(piece, count))


@define(np.split)
def _(ary, indices_or_sections, axis=0):
    return _split(np.asarray(ary), indices_or_sections, axis, True)


@define(np.array_split)
def _(ary, indices_or_sections, axis=0):
    return _split(np.asarray(ary), indices_or_sections, axis, False)


@define(np.hsplit)
def _(ary, indices_or_sections):
    return np.split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@define(np.vsplit)
def _(ary, indices_or_sections):
    return np.split(ary, indices_or_sections, 0)


@define(np.dsplit)
def _(ary, indices_or_sections):
    return np.split(ary, indices_or_sections, 2)


@define(np.unstack)
def _(x, /, *, axis=0):
    return tuple(tabulate(lambda k: x[along(axis, k)], x.shape[axis]))
