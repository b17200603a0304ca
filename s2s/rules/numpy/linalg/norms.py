"""Norms and condition numbers. A norm has derivative 0 at 0."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.arrays import with_axes
from s2s.helpers.linalg import invert
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import known, real_part, reduced_shape, shape_of
from s2s.rules.numpy.linalg._matrices import inexact
from s2s.rules.registry import define, pullback


def _euclidean(x: Value, ord: Any = None, axis: Any = None, keepdims: Any = None) -> Type | None:
    shape, axes = shape_of(x), known(axis)
    vectors = type(axes) is int or axes is None and isinstance(shape, tuple) and len(shape) == 1
    if known(ord) in (None, "fro") or known(ord) == 2 and vectors:
        return real_part(inexact(reduced_shape(x, axis, keepdims), x))
    return None


def _whole_vectors(used, x, ord=None, axis=None, keepdims=False):
    return with_axes(used, axis, keepdims)


@pullback(np.linalg.norm, infer=_euclidean, reach=_whole_vectors, reduces=True)
def _(g, out, x, ord=None, axis=None, keepdims=False):
    return with_axes(g / (out + (out == 0)), axis, keepdims) * np.conj(x)


@define(np.linalg.norm)
def norm(x, ord=None, axis=None, keepdims=False):
    if ord is None:
        return np.linalg.norm(x, None, axis, keepdims)
    if axis is None and np.ndim(x) != 1 and np.ndim(x) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    if axis is None and np.ndim(x) == 2:
        return norm_of_matrices(x, ord, 0, 1, keepdims)
    if isinstance(axis, tuple) and len(axis) == 2:
        return norm_of_matrices(x, ord, axis[0], axis[1], keepdims)
    return norm_of_vectors(x, ord, axis, keepdims)


def magnitudes(x):
    """The sizes of the entries, in floating point."""
    return np.abs(x) if np.iscomplexobj(x) else np.fabs(x)


def largest(sizes, axis, keepdims):
    """The largest of no sizes is 0, as is their sum."""
    if np.size(sizes) == 0:
        return np.sum(sizes, axis=axis, keepdims=keepdims)
    return np.max(sizes, axis=axis, keepdims=keepdims)


def norm_of_vectors(x, ord, axis, keepdims):
    if isinstance(ord, str):
        raise ValueError("Invalid norm order for vectors.")
    size = magnitudes(x)
    if ord == np.inf:
        return largest(size, axis, keepdims)
    if ord == -np.inf:
        return np.min(size, axis=axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(np.sign(size), axis=axis, keepdims=keepdims)
    if ord == 1:
        return np.sum(size, axis=axis, keepdims=keepdims)
    total = np.sum(size**ord, axis=axis, keepdims=keepdims)
    return np.where(total == 0, 0.0, total ** (1 / ord))[()]


def norm_of_matrices(x, ord, rows, columns, keepdims):
    if ord == "fro" or ord == "f":
        return np.linalg.norm(x, None, (rows, columns), keepdims)
    stack = np.moveaxis(x, (rows, columns), (-2, -1))
    if ord == "nuc":
        found = np.sum(np.linalg.svdvals(stack), axis=-1)
    elif ord == 2 or ord == -2:
        found = extreme(np.linalg.svdvals(stack), ord)
    elif ord == 1 or ord == -1:
        found = extreme(np.sum(magnitudes(stack), axis=-2), ord)
    elif ord == np.inf or ord == -np.inf:
        found = extreme(np.sum(magnitudes(stack), axis=-1), ord)
    else:
        raise ValueError("Invalid norm order for matrices.")
    return np.expand_dims(found, (rows, columns)) if keepdims else found


def extreme(values, ord):
    return largest(values, -1, False) if ord > 0 else np.min(values, axis=-1)


@define(np.linalg.matrix_norm)
def matrix_norm(x, /, *, keepdims=False, ord="fro"):
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


@define(np.linalg.vector_norm)
def vector_norm(x, /, *, axis=None, keepdims=False, ord=2):
    if ord == 2 and not isinstance(axis, tuple):
        return np.linalg.norm(x, None, axis, keepdims)
    return norm_of_vectors(x, ord, axis, keepdims)


@define(np.linalg.cond, own_formula=True)
def cond(x, p=None):
    if p is None or p == 2 or p == -2:
        s = np.linalg.svdvals(x)
        largest, smallest = np.max(s, axis=-1), np.min(s, axis=-1)
        return smallest / largest if p == -2 else largest / smallest
    return np.linalg.norm(x, p, (-2, -1)) * np.linalg.norm(invert(np.asarray(x)), p, (-2, -1))
