"""Changing an array's shape, and the order of its axes and elements."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from s2s.helpers.adjoints import spread
from s2s.helpers.numpy_indexing import collect, positions
from s2s.helpers.numpy_shapes import (
    common_outline,
    even_axes,
    interior,
    memory_order,
    repeats_apart,
    tiles_apart,
)
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Value
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.inference import known, moved, shape_of
from s2s.rules.registry import define, discrete, linear, provably, static, unsupported
from s2s.rules.sequences import each, tabulate
from s2s.rules.tangents import RESHAPES

rearranging = partial(linear, routes=True)
viewing = partial(linear, view=True, routes=True)

# Orders that depend on strides

discrete(memory_order, infer=infer.always(Type(ty.TUPLE, element=ty.INTEGER)))


def _is_column_major(a, order):
    return order in ("F", "f") or order in ("A", "a") and np.isfortran(np.asarray(a))


@define(np.reshape)
def _(a, shape, order="C", *, copy=None):
    fortran = _is_column_major(a, order)
    found = np.reshape(a, shape, order="F") if fortran else np.reshape(a, shape)
    return np.copy(found) if copy else found


@define(np.ravel)
def _(a, order="C"):
    if order in ("K", "k"):
        return np.ravel(np.transpose(a, memory_order(a)))
    return np.ravel(a, "F") if _is_column_major(a, order) else np.ravel(a)


@define(np.ndarray.flatten)
def _(a, order="C"):
    return np.copy(np.ravel(a, order))


# Axes of length 1


def _squeezed(a: Value, axis: Value | None = None) -> Type:
    shape = shape_of(a)
    if known(axis) is not None:
        shape = infer.reduced_shape(a, axis)
    elif isinstance(shape, tuple) and all(n == 1 or ty.is_not_one(n) for n in shape):
        shape = tuple(n for n in shape if n != 1)
    else:
        shape = None
    return moved(shape, a)._replace(kinds=ty.ARRAY | a.type.kinds & ty.SCALAR)


@viewing(np.squeeze, infer=_squeezed, batch=RESHAPES)
def _(g, a, axis=None):
    return np.reshape(g, np.shape(a))


def _raised(rank: int, a: Value) -> Type:
    shape = shape_of(a)
    if isinstance(shape, tuple) and len(shape) < rank:
        shape = (1,) * (min(rank, 2) - len(shape)) + shape + (1,) * (rank == 3)
    return moved(shape if isinstance(shape, tuple) else None, a)


def _define_atleast(function: Any, rank: int) -> None:
    @viewing(function, infer=partial(_raised, rank), batch=RESHAPES)
    def transpose(g, a, /):
        return np.reshape(g, np.shape(a))

    @define(function)
    def several(*arrays):
        return tuple(each(function, arrays))


_define_atleast(np.atleast_1d, 1)
_define_atleast(np.atleast_2d, 2)
_define_atleast(np.atleast_3d, 3)


# Broadcasting


def _outline(*arrays: Value) -> Type:
    return Type(ty.ARRAY, ty.REAL, np.dtype(float), ty.broadcast(map(shape_of, arrays)))


discrete(common_outline, infer=_outline)


@define(np.broadcast_arrays)
def _(*args):
    outline = common_outline(*args)
    return tuple(each(lambda a: spread(np.asarray(a), outline), args))


@define(np.meshgrid)
def _(*xi, copy=True, sparse=False, indexing="xy"):
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")

    def line(k):
        axis = 1 - k if indexing == "xy" and k < 2 and len(xi) > 1 else k
        return np.ravel(xi[k])[(None,) * axis + (slice(None),) + (None,) * (len(xi) - axis - 1)]

    lines = tabulate(line, len(xi))
    grids = lines if sparse else np.broadcast_arrays(*lines)
    return tuple(each(np.array, grids) if copy else grids)


# The order of axes


def _moved_axes(a: Value, source: Value, destination: Value) -> Type:
    shape, ends = shape_of(a), (infer.literal(source), infer.literal(destination))
    if not isinstance(shape, tuple) or UNKNOWN in ends:
        return infer.same_rank(a)
    try:
        order = np.moveaxis(np.broadcast_to(0, range(len(shape))), *ends).shape
    except ValueError:
        return infer.same_rank(a)
    return moved(tuple(shape[k] for k in order), a)


@viewing(np.moveaxis, infer=_moved_axes, axes="source destination")
def _(g, a, source, destination):
    return np.moveaxis(g, destination, source)


@define(np.rollaxis)
def _(a, axis, start=0):
    axis, start = int(axis), int(start)
    axis, start = axis + a.ndim * (axis < 0), start + a.ndim * (start < 0)
    return np.moveaxis(a, axis, start - (axis < start))


# The order of elements


@viewing(np.flip, infer=infer.same_type, axes="axis")
def _(g, m, axis=None):
    return np.flip(g, axis)


@define(np.flipud)
def _(m):
    return np.asarray(m)[::-1]


@define(np.fliplr)
def _(m):
    return np.asarray(m)[:, ::-1]


@viewing(np.rot90, infer=infer.same_rank, axes="axes")
def _(g, m, k=1, axes=(0, 1)):
    return np.rot90(g, -int(k), axes)


@rearranging(
    np.roll, infer=lambda a, shift, axis=None: moved(shape_of(a), a), axes="axis", flattens=True
)
def _(g, a, shift, axis=None):
    # The shift may be unsigned, and then its own negative would wrap round.
    back = -int(shift) if provably(np.isscalar(shift)) else -np.asarray(shift, int)
    return np.roll(g, back, axis=axis)


# Repetition


def _tiled(A: Value, reps: Value) -> Type:
    shape, counts = shape_of(A), infer.shape_in(reps)
    if not (isinstance(shape, tuple) and isinstance(counts, tuple)):
        return moved(None, A)
    rank = max(len(shape), len(counts))
    pairs = zip(((1,) * rank + shape)[len(shape) :], ((1,) * rank + counts)[len(counts) :])
    return moved(tuple(_times(n, count) for n, count in pairs), A)


def _times(m: ty.Dim, n: ty.Dim) -> ty.Dim:
    if isinstance(m, int) and isinstance(n, int):
        return m * n
    return m if n == 1 else n if m == 1 else None


discrete(tiles_apart, repeats_apart, infer=infer.always(Type(ty.TUPLE, element=ty.INTEGER)))
static(even_axes, otherwise=Type(ty.TUPLE, element=ty.INTEGER))


@rearranging(np.tile, infer=_tiled)
def _(g, A, reps):
    apart = np.reshape(g, tiles_apart(np.shape(A), reps))
    return np.reshape(np.sum(apart, axis=even_axes(np.ndim(g))), np.shape(A))


@rearranging(
    np.repeat,
    infer=lambda a, repeats, axis=None: moved(infer.resized(a, axis), a),
    axes="axis",
    flattens=True,
)
def _(g, a, repeats, axis=None):
    if not provably(np.isscalar(repeats)):
        return collect(g, np.repeat(positions(a), repeats, axis=axis), a)
    apart = np.reshape(g, repeats_apart(np.shape(a), repeats, axis))
    return np.reshape(np.einsum("ijk->ik", apart), np.shape(a))


@linear(np.resize, infer=lambda a, new_shape: moved(infer.shape_in(new_shape), a), selects=True)
def _(g, a, new_shape):
    return collect(g, np.resize(positions(a), new_shape), a)


def _windows(x: Value, window_shape: Value, axis: Any = None) -> Type:
    shape, window = shape_of(x), infer.shape_in(window_shape)
    if isinstance(shape, tuple) and isinstance(window, tuple):
        return moved((None,) * len(shape) + window, x)
    return moved(None, x)


@viewing(sliding_window_view, infer=_windows, repeats=True)
def _(g, x, window_shape, axis=None):
    return collect(g, sliding_window_view(positions(x), window_shape, axis), x)


# Padding

static(interior, otherwise=Type(ty.TUPLE, element=Type(ty.SLICE)))


def _padded(array: Value, pad_width: Value, mode: Value | None = None) -> Type | None:
    copying = known(mode, "constant") in ("constant", "edge", "wrap", "reflect", "symmetric")
    return infer.same_rank(array) if copying else None


@rearranging(np.pad, infer=_padded)
def _(g, array, pad_width, mode="constant"):
    if mode == "constant":
        return g[interior(pad_width, np.ndim(array))]
    return collect(g, np.pad(positions(array), pad_width, mode), array)


@define(np.pad)
def _(array, pad_width, mode="constant", *, constant_values=0, reflect_type="even"):
    a = np.asarray(array)
    if reflect_type != "even":
        unsupported("np.pad has no derivative with odd reflection", "Use np.concatenate.")
    if mode in ("edge", "wrap", "reflect", "symmetric"):
        return np.ravel(a)[np.pad(positions(a), pad_width, mode)]
    if mode != "constant":
        unsupported("np.pad has no derivative in this mode", "Join the border with np.concatenate.")
    border = np.asarray(constant_values, a.dtype)
    if not provably(np.ndim(border) == 0):
        sides = np.pad(np.zeros(a.shape, int), pad_width, constant_values=positions(border))
        border = np.ravel(border)[sides]
    return np.where(np.pad(np.ones(a.shape, bool), pad_width), np.pad(a, pad_width), border)
