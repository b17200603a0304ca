"""Making B-splines from tables or coefficients that have a derivative."""

from __future__ import annotations

import numpy as np
from scipy import interpolate

from s2s.helpers.scipy_piecewise import as_table, beside
from s2s.helpers.scipy_splines import (
    FittedSpline,
    Lookup,
    Spline,
    basis,
    basis_values,
    collocated,
    through,
    with_ends,
)
from s2s.rules.inference import always
from s2s.rules.registry import define, pullback, unsupported
from s2s.rules.scipy._results import doubles
from s2s.rules.scipy.interpolate.cubics import is_named
from s2s.rules.sequences import each


@pullback(basis_values, wrt="x", infer=always(doubles(2)))
def _(g, out, t, k, x, first, nu):
    return np.sum(g * basis_values(t, k, x, first, nu + 1), axis=0)


define(basis_values)(basis_values)  # a derivative in the knots goes through the recurrence


@define(interpolate.BSpline)
def _(t, c, k, extrapolate=True, axis=0):
    t, c = np.asarray(t, float), np.asarray(c)
    if len(t) < 2 * k + 2 or np.any(t[1:] < t[:-1]):
        raise ValueError("a spline of degree k needs 2k + 2 knots that do not decrease")
    return Spline(
        t, c if c.ndim == 1 else np.moveaxis(c, axis, 0), int(k), extrapolate, axis % c.ndim
    )


@define(interpolate.BSpline.construct_fast.__func__)
def _(cls, t, c, k, extrapolate=True, axis=0):
    return Spline(np.asarray(t), np.asarray(c), int(k), extrapolate, axis)


def design(t, k, x, count):
    """The value of each B-spline at each point. Their numbers wrap round after `count`."""
    (numbers, weights), matrix = basis(t, k, x, 0), np.zeros((len(x), count))
    np.add.at(matrix, (np.arange(len(x)), numbers % count), weights)
    return matrix


def solved(matrix, y):
    columns = np.linalg.solve(matrix, np.reshape(y, (len(y), -1)))
    return np.reshape(columns, y.shape)


def periodic(x, y, k):
    """The knots and coefficients of a periodic spline through a table."""
    count = len(x) - 1
    sites = x[:-1] if k % 2 else np.concatenate([x[:1], (x[1:-1] + x[:-2]) / 2])
    j = np.arange(-k, count + k + 1)
    t = sites[j % count] + (x[-1] - x[0]) * (j // count)
    return t, solved(design(t, k, x[:-1], count), y[:-1])[np.arange(count + k) % count]


def end_conditions(conditions, t, k, x, y):
    """For each derivative that is given at the end x: its B-splines, their weights, its value."""
    if isinstance(conditions, str):
        conditions = ((1 if conditions == "clamped" else 2, 0.0),)
    if conditions is None:
        return ()
    return tuple(each(lambda pair: basis(t, k, x, pair[0]) + (pair[1] + 0 * y[:1],), conditions))


@define(interpolate.make_interp_spline)
def _(x, y, k=3, t=None, bc_type=None, axis=0, check_finite=True):
    (x, y), k = as_table(x, y, axis), int(k)
    axis = axis % y.ndim
    if k == 0:
        return Spline(np.append(x, x[-1]), y, 0, True, axis)
    if is_named(bc_type, "periodic") and k > 1:
        if np.any(np.abs(y[0] - y[-1]) > 1e-15 + 1e-5 * np.abs(y[-1])):
            raise ValueError("the first and last y of a periodic spline must be equal")
        t, c = periodic(x, y, k)
        return Spline(t, c, k, "periodic", axis)
    free = bc_type is None or is_named(bc_type, "not-a-knot") or is_named(bc_type, "periodic")
    if free and t is None:
        t, c = through(x, y, k)
        return Spline(t, c, k, True, axis)
    left, right = (
        (None, None) if free else (bc_type, bc_type) if isinstance(bc_type, str) else bc_type
    )
    t = with_ends(x, x[1:-1], k) if t is None else np.asarray(t, float)
    rows = end_conditions(left, t, k, x[:1], y) + (basis(t, k, x, 0) + (y,),)
    rows = rows + end_conditions(right, t, k, x[-1:], y)
    values = np.concatenate(each(lambda row: row[2], rows))
    if len(values) != len(t) - k - 1:
        raise ValueError("the number of derivatives at the ends does not fit the knots")
    numbers, weights = each(lambda row: row[0], rows), each(lambda row: row[1], rows)
    c = collocated(np.concatenate(numbers, axis=1), np.concatenate(weights, axis=1), values)
    return Spline(t, c, k, True, axis)


@define(interpolate.make_lsq_spline)
def _(x, y, t, k=3, w=None, axis=0):
    x, y, t = np.asarray(x, float), np.moveaxis(np.asarray(y), axis, 0), np.asarray(t, float)
    matrix = design(t, int(k), x, len(t) - k - 1)
    if w is not None:
        matrix, y = np.asarray(w)[:, None] * matrix, beside(np.asarray(w), y) * y
    q, r = np.linalg.qr(matrix)
    return Spline(t, solved(r, np.tensordot(q, y, (0, 0))), int(k), True, axis % y.ndim)


def require_interpolation(s):
    if s is None or s != 0:
        unsupported(
            "FITPACK moves the knots of a smoothing spline in jumps, so it has no derivative",
            "Pass s=0, or fit it on fixed knots with `make_lsq_spline`.",
        )


@define(interpolate.InterpolatedUnivariateSpline)
def interpolated(x, y, *, k=3, ext=0):
    t, c = through(*as_table(x, y, 0), int(k))
    return FittedSpline(t, c, int(k), ext)


@define(interpolate.UnivariateSpline)
def _(x, y, *, k=3, s=None, ext=0):
    require_interpolation(s)
    return interpolated(x, y, k=k, ext=ext)


@define(interpolate.splrep)
def _(x, y, *, k=3, s=0):
    require_interpolation(0 if s is None else s)
    t, c = through(*as_table(x, y, 0), int(k))
    return t, np.concatenate([c, np.zeros(k + 1)]), k


@define(interpolate.interp1d)
def _(
    x,
    y,
    kind="linear",
    axis=-1,
    copy=True,
    bounds_error=None,
    fill_value=np.nan,
    assume_sorted=False,
):
    x, y = np.asarray(x), np.asarray(y)
    order = np.arange(len(x)) if assume_sorted else np.argsort(x, kind="stable")
    if len(x) != y.shape[axis]:
        raise ValueError("x and y must be equal in length along the axis of the interpolation")
    x, y = x[order] * 1.0, np.moveaxis(y, axis, 0)[order] * 1.0
    if kind == "quadratic" or kind == "cubic":
        kind = 2 if kind == "quadratic" else 3
    elif kind == "slinear" or kind == 1:
        kind = "linear"
    elif kind == 0:
        kind = "zero"
    strict = not isinstance(fill_value, str) if bounds_error is None else bounds_error
    return Lookup(x, y, kind, axis % y.ndim, strict, fill_value)
