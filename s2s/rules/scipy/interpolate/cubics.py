"""Making piecewise polynomials from tables that have a derivative.

Each constructor finds the slopes at the knots, and gives an object that stands in for SciPy's.
"""

from __future__ import annotations

import numpy as np
from scipy import interpolate

from s2s.helpers.scipy_piecewise import (
    Piecewise,
    as_table,
    beside,
    check_table,
    hermite,
    secants,
    simple_roots,
    solve_bands,
)
from s2s.rules.core import NO_VALUE
from s2s.rules.inference import always
from s2s.rules.registry import define, discrete, unsupported
from s2s.rules.scipy._results import doubles

discrete(check_table, infer=NO_VALUE, effect=True, like=(1,))
discrete(simple_roots, infer=always(doubles(1)))


@define(interpolate.PPoly)
def _(c, x, extrapolate=None, axis=0):
    c, x = np.asarray(c), np.asarray(x)
    if x[-1] < x[0]:
        unsupported("breakpoints that decrease have no rule", "Put them in increasing order.")
    c = c if axis == 0 else np.moveaxis(c, (axis, axis + 1), (0, 1))
    return Piecewise(c, x, True if extrapolate is None else extrapolate, axis)


@define(interpolate.CubicHermiteSpline)
def _(x, y, dydx, axis=0, extrapolate=None):
    x, y = as_table(x, y, axis)
    return hermite(x, y, as_table(x, dydx, axis)[1], extrapolate, axis)


def end_row(condition, h, m, sign):
    """An end's equation for the slopes: its own weight, its neighbour's, and the right side.

    The widths h and secants m run inwards from the end, and `sign` is -1 on the right.
    """
    if not isinstance(condition, str):
        order, value = condition
        return (
            (1.0, 0.0, value + 0 * m[0])
            if order == 1
            else (2.0, 1.0, 3 * m[0] - sign * value * h[0] / 2)
        )
    if condition == "clamped":
        return 1.0, 0.0, 0 * m[0]
    if condition == "natural":
        return 2.0, 1.0, 3 * m[0]
    if condition != "not-a-knot":
        raise ValueError("this bc_type is not allowed")
    if len(h) == 1:
        return 1.0, 0.0, m[0]
    both = h[0] + h[1]
    return h[1], both, ((h[0] + 2 * both) * h[1] * m[0] + h[0] ** 2 * m[1]) / both


def smooth_slopes(h, m, first, last):
    """The slopes at which the curvature is continuous, given the equation at each end."""
    inner = 3 * (beside(h[1:], m) * m[:-1] + beside(h[:-1], m) * m[1:])
    right = np.concatenate([np.asarray(first[2])[None], inner, np.asarray(last[2])[None]])
    upper = np.concatenate([[0.0, first[1]], h[:-1]])
    diagonal = np.concatenate([[first[0]], 2 * (h[:-1] + h[1:]), [last[0]]])
    lower = np.concatenate([h[1:], [last[1], 0.0]])
    return solve_bands(np.stack([upper, diagonal, lower]), 1, 1, right)


def periodic_slopes(h, m):
    """The slopes with flat ends, plus the response to the slope that joins the ends smoothly."""
    flat, unit = (1.0, 0.0, 0 * m[0]), (1.0, 0.0, 1.0)
    level, response = (
        smooth_slopes(h, m, flat, flat),
        smooth_slopes(h, np.zeros(len(h)), unit, unit),
    )
    wanted = h[0] * (3 * m[-1] - level[-2]) + h[-1] * (3 * m[0] - level[1])
    slope = wanted / (h[0] * (2 + response[-2]) + h[-1] * (2 + response[1]))
    return level + beside(response, level) * slope


def is_named(condition, name):
    return isinstance(condition, str) and condition == name


@define(interpolate.CubicSpline)
def _(x, y, axis=0, bc_type="not-a-knot", extrapolate=None):
    x, y = as_table(x, y, axis)
    h, m = x[1:] - x[:-1], secants(x, y)[1]
    if is_named(bc_type, "periodic"):
        if np.any(np.abs(y[0] - y[-1]) > 1e-15 * (1 + np.abs(y[-1]))):
            raise ValueError("the first and last y of a periodic spline must be equal")
        extrapolate = "periodic" if extrapolate is None else extrapolate
        return hermite(x, y, periodic_slopes(h, m), extrapolate, axis)
    start, end = (bc_type, bc_type) if isinstance(bc_type, str) else bc_type
    first, last = end_row(start, h, m, 1), end_row(end, h[::-1], m[::-1], -1)
    if is_named(start, "not-a-knot") and is_named(end, "not-a-knot") and len(x) == 3:
        last = 1.0, 1.0, 2 * m[1]  # both ends ask the same, so it is made a parabola
    return hermite(x, y, smooth_slopes(h, m, first, last), extrapolate, axis)


def monotone_end(h, m):
    """The slope of the parabola through three points, limited so that it keeps their shape."""
    slope = m[:1] + h[:1] * (m[:1] - m[1:2]) / (h[:1] + h[1:2])
    steep = (np.sign(m[:1]) != np.sign(m[1:2])) & (np.abs(slope) > 3 * np.abs(m[:1]))
    return np.where(np.sign(slope) != np.sign(m[:1]), 0.0, np.where(steep, 3 * m[:1], slope))


@define(interpolate.PchipInterpolator)
def pchip(x, y, axis=0, extrapolate=None):
    x, y = as_table(x, y, axis)
    h, m = secants(x, y)
    if len(x) == 2:
        slopes = np.concatenate([m, m])
    else:
        # A weighted harmonic mean of the secants, or zero at a peak (Fritsch and Butland, 1984).
        steady = np.sign(m[:-1]) * np.sign(m[1:]) > 0
        blend = (2 * h[1:] + h[:-1]) * m[1:] + (h[1:] + 2 * h[:-1]) * m[:-1]
        share = m[1:] / np.where(steady, blend, 1.0)
        inner = np.where(steady, 3 * (h[1:] + h[:-1]) * m[:-1] * share, 0.0)
        slopes = np.concatenate([monotone_end(h, m), inner, monotone_end(h[::-1], m[::-1])])
    return hermite(x, y, slopes, extrapolate, axis)


@define(interpolate.Akima1DInterpolator)
def _(x, y, axis=0, *, method="akima", extrapolate=None):
    x, y = as_table(x, y, axis)
    m = secants(x, y)[1]
    # Two more secants at each end continue the trend of the last two.
    left, right = m[:1] - m[:2][-1:], m[-1:] - m[-2:][:1]
    m = np.concatenate([m[:1] + 2 * left, m[:1] + left, m, m[-1:] + right, m[-1:] + 2 * right])
    bends = np.abs(m[1:] - m[:-1])
    if method == "makima":
        bends = bends + np.abs(m[1:] + m[:-1]) / 2
    total = bends[:-2] + bends[2:]
    bent = total > 1e-9 * np.max(total)
    weighted = m[1:-2] + bends[:-2] / np.where(bent, total, 1.0) * (m[2:-1] - m[1:-2])
    slopes = np.where(bent, weighted, (m[3:] + m[:-3]) / 2)
    return hermite(x, y, slopes, False if extrapolate is None else extrapolate, axis)
