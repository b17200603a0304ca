"""The array operations that nearly every model uses: creation, views, sums and products."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.helpers import real
from s2s.helpers.adjoints import spread, unbroadcast, where_used
from s2s.helpers.arrays import dot_left, dot_right, matmul_left, matmul_right, undoing, with_axes
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.boundaries import enter, leave
from s2s.ir.nodes import Value
from s2s.ir.primitive import Batching
from s2s.ir.types import Shape, Type
from s2s.rules import inference as infer
from s2s.rules.inference import array, known, moved, promoted, shape_of, with_dtype
from s2s.rules.registry import (
    batched,
    define,
    discrete,
    linear,
    multilinear,
    provably,
    pullback,
    static,
)
from s2s.rules.tangents import CONVERTS, RESHAPES, SPREADS, count, first_integers, tangent_axes

discrete(enter, leave, infer=infer.always(ty.type_of_constant(None)), effect=True)

# Creation


def _filled(shape: Value, dtype: Value | None = None, *_: Any, **__: Any) -> Type:
    return with_dtype(array(ty.FLOAT)._replace(shape=infer.shape_in(shape)), dtype)


def filled_like(a: Value, dtype: Value | None = None, *_: Any, **options: Value) -> Type:
    shape = infer.shape_in(options["shape"]) if "shape" in options else shape_of(a)
    return with_dtype(moved(shape, a), dtype)


def _identity(N: Value, M: Value | None = None, k: Any = None, dtype: Any = None, **_: Any) -> Type:
    shape = infer.size_in(N.type), infer.size_in((N if known(M) is None else M or N).type)
    return with_dtype(array(ty.FLOAT)._replace(shape=shape), dtype)


def _arange(*args: Value, dtype: Value | None = None, **named: Value) -> Type:
    # Every bound counts as an array, and is promoted with the default integer.
    bounds = [
        array(infer.as_array(x.type)) for x in (*args[:3], *named.values()) if known(x) is not None
    ]
    counts = len(args) == 1 and not named and args[0].type.is_integer
    shape = (infer.size_in(args[0].type) if counts else None,)
    found = array(promoted(shape, *map(infer.typed, [array(ty.INTEGER), *bounds])))
    return with_dtype(found, args[3] if len(args) > 3 else dtype)


discrete(np.zeros, np.ones, np.empty, infer=_filled)


@define(np.ndarray, always=True)
def _(shape, dtype=float):
    return np.empty(shape, dtype)


discrete(np.zeros_like, np.ones_like, np.empty_like, infer=filled_like, like=(0,))
discrete(np.eye, infer=_identity)


def converted(a: Value, dtype: Value | None = None, *_: Any, **__: Any) -> Type:
    if a.type.kinds & (ty.STRING | ty.DICT | ty.CODE | ty.NONE) and not a.type.varied:
        numeric = known(dtype) not in (None, infer.UNKNOWN)
        if not numeric:
            return ty.ANY
    found = moved(shape_of(a), a)
    return with_dtype(found, dtype)


@linear(np.array, infer=converted, routes=True)
def _(g, object, dtype=None, *, order=None):
    return g


@linear(np.asarray, np.asanyarray, infer=converted, view=True, routes=True, batch=CONVERTS)
def _(g, a, dtype=None, order=None):
    return g


@linear(np.copy, np.ndarray.copy, infer=lambda a, order=None: converted(a), routes=True)
def _(g, a, order=None):
    return g


@linear(np.ndarray.astype, infer=converted, routes=True)
def _(g, a, dtype, order=None):
    return g


@batched(np.array, np.copy, np.ndarray.copy, np.ndarray.astype)
def _(out, t, dtype=None, order=None):
    return np.array(t if np.iscomplexobj(out) else np.real(t))


def _count(out, start=None, stop=None, step=None):
    """It names the bounds, since a derivative in any of them moves the jumps."""
    return len(out)


@pullback(np.arange, piece=_count, wrt="start stop step", infer=_arange)
def _(g, out, start=None, stop=None, step=None, dtype=None):
    # A lone bound is the stop, which changes only the length.
    return None if stop is None else np.sum(g), None, np.sum(g * np.arange(len(g)))


# Views


def _transposed(a: Value, axes: Value | None = None) -> Type:
    shape, order = shape_of(a), known(axes)
    if not isinstance(shape, tuple):
        return moved(None, a)
    positions = infer.axes_in(order, len(shape))
    if positions is None:
        return moved((None,) * len(shape), a)
    return moved(shape[::-1] if order is None else tuple(shape[k] for k in positions), a)


static(undoing, otherwise=Type(ty.TUPLE, element=ty.INTEGER))


@linear(np.transpose, infer=_transposed, view=True, routes=True, total=True, attribute="T")
def _(g, a, axes=None):
    return np.transpose(g) if axes is None else np.transpose(g, undoing(axes))


@batched(np.transpose)
def _(out, t, axes=None):
    rank = np.ndim(t) - 1
    order = first_integers(rank)[::-1] if axes is None else tangent_axes(t, axes)
    return np.transpose(t, order + (rank,))


def _swapped(a: Value, axis1: Value, axis2: Value) -> Type:
    shape = shape_of(a)
    if not isinstance(shape, tuple):
        return moved(None, a)
    pair = infer.axes_in((known(axis1), known(axis2)), len(shape))
    sizes: list[ty.Dim] = list(shape) if pair else [None] * len(shape)
    if pair:
        sizes[pair[0]], sizes[pair[1]] = shape[pair[1]], shape[pair[0]]
    return moved(tuple(sizes), a)


@linear(np.swapaxes, infer=_swapped, view=True, routes=True, axes="axis1 axis2")
def _(g, a, axis1, axis2):
    return np.swapaxes(g, axis1, axis2)


@define(np.matrix_transpose, attribute="mT")
def _(x, /):
    return np.swapaxes(x, -1, -2)


def _is_plain(a: Value, order: Value | None) -> bool:
    """Orders A and K depend on strides, which a derivative does not share with its value."""
    return known(order, "C") in ("C", "F") or not a.type.varied


def _reshaped(a: Value, shape: Value, order: Value | None = None) -> Type | None:
    return moved(infer.shape_in(shape), a) if _is_plain(a, order) else None


def _flat(a: Value, order: Value | None = None) -> Type | None:
    return moved(infer.flat_shape(a), a) if _is_plain(a, order) else None


def _unflattened(g, a, order):
    return np.reshape(g, np.shape(a)) if order == "C" else np.reshape(g, np.shape(a), order="F")


_RESHAPES_IN_C_ORDER = RESHAPES._replace(applies=lambda a, shape, order="C": order == "C")
_FLATTENS_IN_C_ORDER = RESHAPES._replace(applies=lambda a, order="C": order == "C")


@linear(np.reshape, infer=_reshaped, view=True, routes=True, batch=_RESHAPES_IN_C_ORDER)
def _(g, a, shape, order="C"):
    return _unflattened(g, a, order)


@linear(np.ravel, infer=_flat, view=True, routes=True, batch=_FLATTENS_IN_C_ORDER)
@linear(np.ndarray.flatten, infer=_flat, routes=True, batch=_FLATTENS_IN_C_ORDER)
def _(g, a, order="C"):
    return _unflattened(g, a, order)


def _expanded(a: Value, axis: Value) -> Type:
    shape, given = shape_of(a), known(axis)
    if not isinstance(shape, tuple):
        return moved(None, a)
    rank = len(shape) + (len(given) if isinstance(given, tuple) else 1)
    new, sizes = infer.axes_in(given, rank), iter(shape)
    found = None if new is None else tuple(1 if k in new else next(sizes) for k in range(rank))
    return moved(found, a)


@linear(np.expand_dims, infer=_expanded, view=True, routes=True, batch=RESHAPES)
def _(g, a, axis):
    return np.reshape(g, np.shape(a))


@linear(np.broadcast_to, infer=_reshaped, view=True, repeats=True, routes=True, batch=SPREADS)
def _(g, array, shape):
    return unbroadcast(g, array)


# Reductions

discrete(
    np.argmax,
    np.argmin,
    np.nanargmax,
    np.nanargmin,
    np.count_nonzero,
    infer=partial(infer.reduced_to, ty.INT),
)
discrete(np.any, np.all, infer=partial(infer.reduced_to, ty.BOOL))


@linear(np.sum, infer=infer.summed, routes=True, axes="axis")
def _(g, a, axis=None, dtype=None, *, keepdims=False):
    if provably(axis == 0) or provably(axis == -1):  # which NumPy allows even for a number
        axis = axis if np.ndim(a) else ()
    return spread(with_axes(g, axis, keepdims), a)


@linear(np.mean, infer=infer.averaged, routes=True, axes="axis")
def _(g, a, axis=None, dtype=None, *, keepdims=False):
    if provably(isinstance(axis, int)):
        count = np.shape(a)[axis]
    else:
        count = np.size(a) if axis is None else np.size(a) / max(np.size(g), 1)
    return spread(with_axes(g, axis, keepdims) / max(count, 1), a)


@pullback(
    np.max,
    np.amax,
    np.min,
    np.amin,
    np.nanmax,
    np.nanmin,
    infer=infer.extreme,
    selects=True,
    reduces=True,
)
def _(g, out, a, axis=None, *, keepdims=False):
    # Ties share equally.
    chosen = a == with_axes(out, axis, keepdims)
    ties = np.sum(chosen, axis=axis, keepdims=True)
    return where_used(chosen, syntax.in_precision(with_axes(g, axis, keepdims) / ties, out))


# Products


def _product_shape(a: Shape, b: Shape) -> Shape:
    if not (isinstance(a, tuple) and isinstance(b, tuple) and a and b):
        return None
    batch = ty.broadcast([a[:-2], b[:-2]])
    assert isinstance(batch, tuple)
    return batch + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


def _product(a: Value, b: Value) -> Type:
    if (a.type.kinds | b.type.kinds) & ty.FOREIGN:
        return ty.ANY
    return promoted(_product_shape(shape_of(a), shape_of(b)), a, b)


def _dot(a: Value, b: Value) -> Type:
    left, right = shape_of(a), shape_of(b)
    if left == () or right == ():
        return promoted(left or right if None not in (left, right) else None, a, b)
    simple = isinstance(right, tuple) and len(right) <= 2
    return promoted(_product_shape(left, right) if simple else None, a, b)


def _product_left(out, t, b):
    return np.transpose(b) @ t if np.ndim(b) <= 2 else _left_of_stacks(t, b)


def _left_of_stacks(t, b):
    return np.expand_dims(np.swapaxes(b, -1, -2), -3) @ t


def _product_right(out, a, t):
    if np.ndim(t) == 2:
        return a @ t
    columns, n = np.shape(t)[-2:]
    return np.reshape(a @ np.reshape(t, np.shape(t)[:-2] + (columns * n,)), np.shape(out) + (n,))


def _is_matrix_product(a, b):
    if not (isinstance(b, (np.ndarray, list, tuple)) or np.ndim(a) == 1):
        return False  # a sparse matrix multiplies nothing with more than two axes
    return np.ndim(a) > 0 and np.ndim(b) > 0 and np.ndim(b) <= 2


def _is_product_of_stacks(a, b):
    return np.ndim(a) > 1 if np.ndim(b) > 2 else _is_matrix_product(a, b)


_PRODUCT = Batching((_product_left, _product_right), _is_matrix_product)
_STACKS = _PRODUCT._replace(applies=_is_product_of_stacks)


@multilinear(operator.matmul, np.matmul, wrt="a b", infer=_product, batch=_STACKS)
def _(g, a, b):
    return matmul_left(g, a, b), matmul_right(g, a, b)


@multilinear(np.dot, wrt="a b", infer=_dot, batch=_PRODUCT)
def _(g, a, b):
    return dot_left(g, a, b), dot_right(g, a, b)


# A generated module may hold these short helpers, and be differentiated again.


@define(real.unbroadcast)
def _(g, x):
    return unbroadcast(g, x)


@define(real.spread)
def _(g, x):
    return spread(g, x)


@define(real.matmul_left)
def _(g, a, b):
    return matmul_left(unbroadcast(g, a @ b), a, b)


@define(real.matmul_right)
def _(g, a, b):
    return matmul_right(unbroadcast(g, a @ b), a, b)


def _outer(a: Value, b: Value) -> Type:
    return promoted(infer.flat_shape(a) + infer.flat_shape(b), a, b)


def _outer_left(out, t, b):
    return np.reshape(t, (np.shape(out)[0], 1, count(t))) * np.reshape(b, (-1, 1))


def _outer_right(out, a, t):
    return np.reshape(a, (-1, 1, 1)) * np.reshape(t, (np.shape(out)[1], count(t)))


@multilinear(np.outer, wrt="a b", infer=_outer, batch=Batching((_outer_left, _outer_right)))
def _(g, a, b):
    return np.reshape(g @ np.ravel(b), np.shape(a)), np.reshape(np.ravel(a) @ g, np.shape(b))


# Methods whose arguments differ from those of the function


@define(np.ndarray.reshape, always=True)
def _(a, *shape, order="C"):
    shape = shape[0] if len(shape) == 1 else shape
    return np.reshape(a, shape) if order == "C" else np.reshape(a, shape, order=order)


@define(np.ndarray.transpose, always=True)
def _(a, *axes):
    if len(axes) == 0:
        return np.transpose(a)
    return np.transpose(a, axes[0] if len(axes) == 1 and not np.isscalar(axes[0]) else axes)


@define(np.ndarray.fill, always=True)
def _(a, value):
    a[...] = value


def _item(a: Value) -> Type:
    return ty.number(infer.as_array(a.type).numbers)


@linear(np.ndarray.item, infer=_item, tangent=lambda t, out, a: np.sum(t), routes=True)
def _(g, a):
    return spread(g, a)


@define(np.ndarray.item)
def _(a, *index):
    position = index[0] if len(index) == 1 else index
    return (np.ravel(a)[position] if np.isscalar(position) else a[position]).item()
