"""Differences, integrals, interpolation and convolution of sampled data."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.adjoints import where_used
from s2s.helpers.arrays import along, cut
from s2s.helpers.numpy_indexing import collect
from s2s.helpers.numpy_products import convolved
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules.inference import promoted, shape_of
from s2s.rules.numpy.products import conjugated
from s2s.rules.registry import define, multilinear, pullback
from s2s.rules.sequences import as_inexact, tabulate


def _steps(a, axis):
    return cut(a, 1, None, axis) - cut(a, None, -1, axis)


def _as_border(value, a, axis):
    if np.ndim(value) > 0:
        return value
    return np.broadcast_to(value, np.shape(cut(a, None, 1, axis)))


@define(np.diff)
def _(a, n=1, axis=-1, prepend=None, append=None):
    if n == 0:
        return a
    if n < 0:
        raise ValueError("order must be non-negative")
    a = np.asarray(a)
    if prepend is not None:
        a = np.concatenate((_as_border(prepend, a, axis), a), axis=axis)
    if append is not None:
        a = np.concatenate((a, _as_border(append, a, axis)), axis=axis)
    for _ in tabulate(lambda k: k, n):
        a = _steps(a, axis)
    return a


@define(np.ediff1d)
def _(ary, to_end=None, to_begin=None):
    steps = np.diff(np.ravel(ary))
    if to_begin is not None:
        steps = np.append(np.asarray(to_begin, steps.dtype), steps)
    return steps if to_end is None else np.append(steps, np.asarray(to_end, steps.dtype))


def _as_lane(v, rank, axis):
    """A vector, turned to lie along one axis of an array of this rank."""
    return v[(slice(None),) + (None,) * (rank - 1 - int(axis) % rank)]


@define(np.trapezoid)
def _(y, x=None, dx=1.0, axis=-1):
    y = np.asarray(y)
    if x is not None:
        dx = _as_lane(np.diff(x), y.ndim, axis) if np.ndim(x) == 1 else np.diff(x, axis=axis)
    return np.sum(dx * (cut(y, 1, None, axis) + cut(y, None, -1, axis)) / 2.0, axis=axis)


def _slopes(f, h, axis):
    """The slope from each element to the next. `h` is one step, or a lane of steps."""
    return _steps(f, axis) / h


def _end_slope(f, h, axis, edge_order):
    """The slope at the first element, of the line or parabola through the first few."""
    near, far = (h, h) if np.ndim(h) == 0 else (h[:1], h[1:2])
    slope = _slopes(cut(f, None, 2, axis), near, axis)
    if edge_order == 1:
        return slope
    return slope - (_slopes(cut(f, 1, 3, axis), far, axis) - slope) * near / (near + far)


def _gradient(f, spacing, axis, edge_order):
    if f.shape[axis] <= edge_order or edge_order > 2:
        raise ValueError("np.gradient needs an edge order of 1 or 2, and more elements than that")
    if np.ndim(spacing) == 0:
        h, back = 1.0 * spacing, -1.0 * spacing
        inner = (cut(f, 2, None, axis) - cut(f, None, -2, axis)) / (2.0 * h)
    else:
        h = _as_lane(np.diff(as_inexact(spacing)), f.ndim, axis)
        slopes, back = _slopes(f, h, axis), -h[::-1]
        inner = cut(slopes, None, -1, axis) + _steps(slopes, axis) * (h[:-1] / (h[:-1] + h[1:]))
    tail = cut(f, -3, None, axis)[along(axis, slice(None, None, -1))]
    start, end = _end_slope(f, h, axis, edge_order), _end_slope(tail, back, axis, edge_order)
    # The result has the precision of f, whatever that of the spacing.
    return np.concatenate((start, inner, end), axis=axis, dtype=f.dtype)


@define(np.gradient, own_formula=True)
def _(f, *varargs, axis=None, edge_order=1):
    f = as_inexact(f)
    count = f.ndim if axis is None else 1 if np.isscalar(axis) else len(axis)

    def partial_derivative(k):
        spacing = 1.0 if len(varargs) == 0 else varargs[0] if len(varargs) == 1 else varargs[k]
        direction = k if axis is None else axis if np.isscalar(axis) else axis[k]
        return _gradient(f, spacing, direction, edge_order)

    return partial_derivative(0) if count == 1 else tuple(tabulate(partial_derivative, count))


def _unwrapped(p: Value, *_: Any, **__: Any) -> Type | None:
    # For integers, the period decides the dtype.
    unclear = infer.as_array(p.type).numbers & ty.WHOLE and not p.type.varied
    return None if unclear else promoted(shape_of(p), p, inexact=True)


def _added_turns(p, out):
    return np.round(out - p, 6) + 0.0


@pullback(np.unwrap, piece=_added_turns, infer=_unwrapped)
def _(g, out, p, discont=None, axis=-1, *, period=2 * np.pi):
    return g


# Interpolation


def _interpolated(x: Value, xp: Value, fp: Value) -> Type:
    numbers = ty.REAL if infer.as_array(fp.type).is_real else promoted((), fp, inexact=True).numbers
    return ty.numeric(numbers, ty.PYTHON_DTYPES.get(numbers), shape_of(x))


def _repeated_knots_passed(x, xp):
    """A table makes a step by giving two values for one knot."""
    knots = np.asarray(xp)
    return np.searchsorted(knots[1:][knots[1:] == knots[:-1]], x)


@pullback(np.interp, piece=_repeated_knots_passed, wrt="x xp fp", infer=_interpolated, selects=True)
def _(g, out, x, xp, fp):
    # At a knot the slope is that of the piece to its right, and at the last knot to its left.
    xp, fp = xp * 1.0, fp * 1.0
    high = np.searchsorted(xp[1:-1], x, side="right") + (len(xp) > 1)
    low = high - 1
    width = xp[high] - xp[low]
    inside = (x >= xp[0]) & (x <= xp[-1]) & (width > 0)
    width = np.where(inside, width, 1.0)
    t = np.where(inside, (x - xp[low]) / width, x >= xp[-1])
    dx = where_used(inside, g * (fp[high] - fp[low]) / width)
    dxp = -collect(dx * (1 - t), low, xp) - collect(dx * t, high, xp)
    return dx, dxp, collect(g * (1 - t), low, fp) + collect(g * t, high, fp)


@define(np.interp)
def _(x, xp, fp, left=None, right=None, period=None):
    if period is not None:
        turn = abs(1.0 * period)
        order = np.argsort(np.mod(xp, turn))
        xp, fp = np.mod(xp, turn)[order], np.asarray(fp)[order]
        around = np.concatenate((xp[-1:] - turn, xp, xp[:1] + turn))
        return np.interp(np.mod(x, turn), around, np.concatenate((fp[-1:], fp, fp[:1])))
    y = np.interp(x, xp, fp)
    if left is not None:
        y = np.where(np.less(x, xp[0]), left, y)[()]
    return y if right is None else np.where(np.greater(x, xp[-1]), right, y)[()]


# Convolution


def _convolution(a: Value, v: Value, mode: Any = None) -> Type:
    return promoted((None,), *(infer.typed(infer.array(infer.as_array(x.type))) for x in (a, v)))


@multilinear(np.convolve, wrt="a v", infer=_convolution)
def _(g, a, v, mode="full"):
    return convolved(g, a, v), convolved(g, v, a)


@define(np.correlate)
def _(a, v, mode="valid"):
    a, v = np.asarray(a), conjugated(np.asarray(v))
    # NumPy puts the longer one first, which moves the centre of an even overlap.
    if mode != "valid" and mode != "full" and len(v) > len(a):
        return np.convolve(v, a[::-1], mode)[::-1]
    return np.convolve(a, v[::-1], mode)
