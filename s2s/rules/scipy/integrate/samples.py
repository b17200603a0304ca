"""Integrals of sampled values."""

import numpy as np
from scipy import integrate

from s2s.rules.inference import SOME_NUMERIC
from s2s.rules.registry import define, provably
from s2s.rules.scipy._results import returns


def differences(x, axis):
    """The widths of the intervals between the points x, along the last axis."""
    return np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))


@define(integrate.trapezoid)
def trapezoid(y, x=None, dx=1.0, axis=-1):
    y = np.asarray(y)
    if x is not None and np.ndim(x) != 1:
        x = np.broadcast_to(x, y.shape)
    area = np.trapezoid(y, x, dx, axis)
    # SciPy gives the precision of y, whatever that of x.
    return np.asarray(area, np.float32)[()] if provably(y.dtype == np.float32) else area


@define(integrate.cumulative_trapezoid)
def cumulative_trapezoid(y, x=None, dx=1.0, axis=-1, initial=None):
    if initial is not None and initial != 0:
        raise ValueError("`initial` must be `None` or `0`.")
    along = np.moveaxis(np.asarray(y), axis, -1)
    heights = along[..., 1:] + along[..., :-1]
    if x is None:
        areas = np.multiply(dx, np.moveaxis(heights, -1, axis))
    else:
        areas = np.moveaxis(differences(x, axis) * heights, -1, axis)
    sums = np.cumsum(areas / 2, axis=axis)
    if initial is None:
        return sums
    start = np.zeros_like(np.sum(sums, axis=axis, keepdims=True))
    return np.concatenate([start, sums], axis=axis)


def over(a, b):
    """a / b. As in SciPy, a term whose interval is empty is left out."""
    return np.where(b == 0, 0.0, a / (b + (b == 0)))


def parabolas(y, widths):
    """Simpson's rule along the last axis."""
    count = y.shape[-1]
    if count == 2:
        return widths[..., 0] * (y[..., 0] + y[..., 1]) / 2
    # A parabola through each pair of intervals.
    end = (count - 1) // 2 * 2
    left, right = widths[..., 0:end:2], widths[..., 1:end:2]
    both = left + right
    ends = y[..., 0:end:2] * (2 - over(right, left))
    ends = ends + y[..., 2 : end + 1 : 2] * (2 - over(left, right))
    total = np.sum(both / 6 * (ends + y[..., 1:end:2] * both * over(both, left * right)), axis=-1)
    if count % 2:
        return total
    # An interval that is left over takes the parabola through the last three points.
    h, k = widths[..., -2], widths[..., -1]
    last = y[..., -1] * over(2 * k + 3 * h, h + k) + y[..., -2] * over(k + 3 * h, h)
    return total + k / 6 * (last - y[..., -3] * over(k * k, h * (h + k)))


@define(integrate.simpson, own_formula=True)
def simpson(y, x=None, *, dx=1.0, axis=-1):
    y = np.asarray(y)
    along = np.moveaxis(y, axis, -1)
    if x is not None:
        # SciPy takes the widths in double precision, unless there is only one.
        widths = differences(x, axis)
        return parabolas(along, widths if along.shape[-1] == 2 else widths * np.float64(1))
    # An array of steps broadcasts against the result.
    return np.multiply(dx, parabolas(along, np.ones(along.shape[-1] - 1, np.result_type(y, 1.0))))


returns(SOME_NUMERIC, integrate.simpson)
