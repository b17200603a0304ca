"""Integrals of sampled values."""

import numpy as np
from scipy import integrate

from s2s.rules.inference import SOME_NUMERIC
from s2s.rules.registry import define
from s2s.rules.scipy._results import returns


def along_last_axis(y, x, dx, axis):
    """The samples and the widths of their intervals, both along the last axis."""
    y = np.moveaxis(np.asarray(y), axis, -1)
    if x is None:
        return y, dx + np.zeros(y.shape[-1] - 1, np.result_type(y, 1.0))
    return y, np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))


@define(integrate.trapezoid)
def trapezoid(y, x=None, dx=1.0, axis=-1):
    return np.trapezoid(y, x, dx, axis)


@define(integrate.cumulative_trapezoid)
def cumulative_trapezoid(y, x=None, dx=1.0, axis=-1, initial=None):
    if initial is not None and initial != 0:
        raise ValueError("`initial` must be `None` or `0`.")
    y, widths = along_last_axis(y, x, dx, axis)
    sums = np.cumsum(widths * (y[..., 1:] + y[..., :-1]) / 2, axis=-1)
    if initial is not None:
        sums = np.concatenate([np.zeros((*sums.shape[:-1], 1), sums.dtype), sums], axis=-1)
    return np.moveaxis(sums, -1, axis)


def over(a, b):
    """a / b. As in SciPy, a term whose interval is empty is left out."""
    return np.where(b == 0, 0.0, a / (b + (b == 0)))


@define(integrate.simpson)
def simpson(y, x=None, *, dx=1.0, axis=-1):
    y, widths = along_last_axis(y, x, dx, axis)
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


returns(SOME_NUMERIC, integrate.simpson)
