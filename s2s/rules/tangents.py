"""Tangents in many directions at once, for Jacobians and Hessians.

Such a tangent has one more axis than its value: the last, with an entry for each direction. If x
has shape (2, 3), its tangent in five directions has shape (2, 3, 5). A rule says how it acts on one
with `axes=`, with `batch=` and a constant from this file, or with `@batched`. Without any of them
it is applied to each direction in turn.
"""

from __future__ import annotations

import numpy as np

from s2s.helpers.adjoints import spread, unbroadcast
from s2s.helpers.batch import (
    as_block,
    as_rows,
    spread_tangents,
    unbroadcast_tangents,
    with_precision,
    zero_tangents,
)
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.primitive import Batching
from s2s.rules import inference as infer
from s2s.rules.registry import discrete, linear, provably
from s2s.rules.sequences import each


def count(t):
    """The number of directions."""
    return np.shape(t)[-1]


def is_double(x):
    """Whether x is known to be a real number or array of the usual precision."""
    return provably(isinstance(x, (float, int))) or provably(x.dtype == np.float64)


def has_rank(x):
    return provably(np.ndim(x) >= 0)


def blank(x, n):
    """A zero tangent for x, in n directions."""
    if is_double(x) and has_rank(x):
        return np.zeros(np.shape(x) + (n,))
    return zero_tangents(x, n)


def spread_over(t, x, n):
    # With ranks known, the optimiser can often drop the usual form.
    return spread(t, blank(x, n)) if has_rank(x) else spread_tangents(t, x)


def tangent_index(index):
    """The same index, made to leave the last axis alone even if it holds an ellipsis."""
    return index + (slice(None),) if isinstance(index, tuple) else (index, slice(None))


# Axes


def first_integers(n):
    return tuple(range(n))


def tangent_axis(axis):
    """The axis of a tangent that matches an axis of its value."""
    return axis - 1 if axis < 0 else axis


def tangent_axes(t, axes, flattens=False):
    if axes is None:
        return 0 if flattens or provably(np.ndim(t) == 2) else first_integers(np.ndim(t) - 1)
    return tangent_axis(axes) if np.isscalar(axes) else tuple(each(tangent_axis, axes))


def has_axes(a, axes, flattens):
    """Whether `axes` picks axes that `a` really has. NumPy lets a number have an axis 0."""
    if axes is None:
        return not flattens or isinstance(a, np.ndarray) and np.ndim(a) == 1
    return isinstance(a, (list, tuple)) or np.ndim(a) > 0


# Forms that several rules share


def reshaped(out, t, *shape, **options):
    return np.reshape(t, np.shape(out) + (count(t),))


def _converted(out, t, dtype=None, order=None):
    return np.asarray(t) if np.iscomplexobj(out) else np.real(np.asarray(t))


CONVERTS = Batching((_converted,))
SPREADS = Batching((lambda out, t, shape: spread_over(np.asarray(t), out, count(t)),))
RESHAPES = Batching((reshaped,))
KEEPS_VALUES = Batching((lambda out, t, *like: t,))


# The rules of the helpers above, so that a Jacobian can be differentiated again


def _zero_tangents(x: Value, n: Value) -> ty.Type:
    shape = infer.shape_of(x)
    longer = (*shape, infer.size_in(n.type)) if isinstance(shape, tuple) else None
    return infer.array(infer.promoted(longer, x, inexact=True))


def _with_precision(t: Value, x: Value) -> ty.Type:
    return infer.array(infer.promoted(infer.shape_of(t), x, inexact=True))


discrete(zero_tangents, infer=_zero_tangents, like=(0,))


@linear(
    with_precision, infer=_with_precision, like=(1,), view=True, routes=True, batch=KEEPS_VALUES
)
def _(g, t, x):
    return g


def _with_directions(t: Value, x: Value) -> ty.Type:
    shape = infer.shape_of(x)
    return infer.array(infer.promoted((*shape, None) if isinstance(shape, tuple) else None, t))


def _fitted(t: Value, x: Value) -> ty.Type:
    found = _with_directions(t, x)
    if found.is_real:
        return found
    return found._replace(
        numbers=ty.REAL if x.type.is_real else found.numbers | ty.REAL, dtype=None
    )


@linear(spread_tangents, infer=_with_directions, like=(1,), view=True, routes=True)
def _(g, t, x):
    return unbroadcast(g, t)


@linear(unbroadcast_tangents, infer=_fitted, like=(1,), view=True, routes=True)
def _(g, t, x):
    return spread(g, t)


def _block(matrix: Value, y: Value, x: Value) -> ty.Type:
    rows, columns = infer.shape_of(y), infer.shape_of(x)
    known = isinstance(rows, tuple) and isinstance(columns, tuple)
    return infer.promoted(rows + columns if known else None, y, x, inexact=True)  # type: ignore[operator]


@linear(
    as_rows, infer=lambda t: infer.array(infer.promoted((None, None), t)), view=True, routes=True
)
def _(g, t):
    return np.reshape(g, np.shape(t))


@linear(as_block, infer=_block, like=(1, 2), routes=True)
def _(g, matrix, y, x):
    return np.reshape(g, np.shape(matrix))
