"""Products of vectors and tensors, beyond `@` and `dot`."""

from __future__ import annotations

import numpy as np

from s2s.helpers.numpy_products import contracted_axes, crossed, free_axes, restoring_order, turn
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Value
from s2s.ir.primitive import Batching
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.inference import promoted, shape_of
from s2s.rules.numpy.conversion import with_rank
from s2s.rules.registry import define, multilinear, provably, static
from s2s.rules.sequences import tabulate


def conjugated(a):
    return a if provably(np.isrealobj(a)) else np.conj(a)


@define(np.vdot)
def _(a, b, /):
    return np.dot(conjugated(np.ravel(a)), np.ravel(b))


@define(np.inner)
def _(a, b, /):
    if np.ndim(a) == 0 or np.ndim(b) <= 1:
        return np.dot(a, b)
    return np.dot(a, np.swapaxes(b, -1, -2))


@define(np.vecdot)
def _(x1, x2, /, *, axis=-1):
    if axis != -1:
        x1, x2 = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    if np.shape(x1)[-1] != np.shape(x2)[-1]:
        raise ValueError("vecdot: the vectors differ in length")
    return np.einsum("...i,...i->...", conjugated(x1), x2)


if hasattr(np, "matvec"):  # from NumPy 2.2

    @define(np.matvec)
    def _(x1, x2, /):
        return np.matmul(x1, np.expand_dims(x2, -1))[..., 0]

    @define(np.vecmat)
    def _(x1, x2, /):
        return np.matmul(np.expand_dims(conjugated(x1), -2), x2)[..., 0, :]


@define(np.kron)
def _(a, b):
    rank = max(np.ndim(a), np.ndim(b))
    a, b = with_rank(a, rank), with_rank(b, rank)
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return np.reshape(blocks, tuple(tabulate(lambda k: a.shape[k] * b.shape[k], rank)))


# tensordot

_AXES = Type(ty.TUPLE, element=ty.INTEGER)
static(contracted_axes, free_axes, restoring_order, otherwise=_AXES)


def _tensor_product(a: Value, b: Value, axes: Value | None = None) -> Type:
    shapes, given = (shape_of(a), shape_of(b)), 2 if axes is None else infer.literal(axes)
    sizes: list[ty.Dim] = []
    for side, shape in enumerate(shapes):
        if given is UNKNOWN or not isinstance(shape, tuple):
            return infer.array(promoted(None, a, b))
        summed = contracted_axes(given, side, len(shape))
        sizes += [n for k, n in enumerate(shape) if k not in summed]
    return infer.array(promoted(tuple(sizes), a, b))


def _permuted(a, order):
    if provably(order == free_axes((), np.ndim(a))):
        return a
    return a.T if provably(order == (1, 0)) else np.transpose(a, order)


@multilinear(np.tensordot, wrt="a b", infer=_tensor_product)
def _(g, a, b, axes=2):
    left, right = contracted_axes(axes, 0, np.ndim(a)), contracted_axes(axes, 1, np.ndim(b))
    kept_left, kept_right = free_axes(left, np.ndim(a)), free_axes(right, np.ndim(b))
    da = np.tensordot(g, _permuted(b, kept_right + right), len(kept_right))
    db = np.tensordot(_permuted(a, left + kept_left), g, len(kept_left))
    return (
        _permuted(da, restoring_order(kept_left + left)),
        _permuted(db, restoring_order(right + kept_right)),
    )


# cross


def _cross(a: Value, b: Value) -> Type:
    shapes = shape_of(a), shape_of(b)
    ranked = [shape for shape in shapes if isinstance(shape, tuple) and shape]
    # Two vectors of length 2 give a number.
    if len(ranked) < 2 or all(shape[-1] != 3 for shape in ranked):
        return infer.array(promoted(None, a, b))
    return promoted(ty.broadcast((*shape[:-1], 3) for shape in ranked), a, b)


def _cross_of_columns(u, v):
    """The cross product along the last axis but one."""
    x, y, z, p, q, r = (
        u[..., 0, :],
        u[..., 1, :],
        u[..., 2, :],
        v[..., 0, :],
        v[..., 1, :],
        v[..., 2, :],
    )
    return np.stack((y * r - z * q, z * p - x * r, x * q - y * p), -2)


def _cross_left(out, t, b):
    return _cross_of_columns(t, b[..., None])


def _cross_right(out, a, t):
    return _cross_of_columns(a[..., None], t)


def _are_in_space(a, b):
    arrays = isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
    return arrays and a.shape[-1] == 3 and b.shape[-1] == 3


@multilinear(
    np.cross, wrt="a b", infer=_cross, batch=Batching((_cross_left, _cross_right), _are_in_space)
)
def _(g, a, b):
    # g · (a × b) = a · (b × g) = b · (g × a)
    axial = turn(g, a, b)
    return crossed(b, axial, a), crossed(axial, a, b)


@define(np.cross)
def _(a, b, axisa=-1, axisb=-1, axisc=-1, axis=None):
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    product = np.cross(a, b)
    return product if a.shape[-1] == b.shape[-1] == 2 else np.moveaxis(product, -1, axisc)
