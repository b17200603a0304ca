"""SciPy's own interpolants, whose tables are constant, differentiated in the point."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import interpolate

from s2s.helpers.scipy_interpolate import (
    fitpack_at,
    fitpack_piece,
    fitpack_slope,
    interpolant_at,
    interpolant_piece,
    spline_at,
    spline_integral,
    spline_piece,
    surface_at,
    surface_piece,
    value_axes,
    within_knots,
)
from s2s.helpers.scipy_splines import fitpack_values
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import always, array, shape_of
from s2s.rules.registry import define, discrete, elementwise, pullback, unsupported
from s2s.rules.scipy._results import makes
from s2s.rules.solvers.steps import is_varied

for _cls in (
    interpolate.CubicSpline,
    interpolate.CubicHermiteSpline,
    interpolate.PchipInterpolator,
    interpolate.Akima1DInterpolator,
    interpolate.PPoly,
    interpolate.BPoly,
    interpolate.BSpline,
    interpolate.interp1d,
    interpolate.RectBivariateSpline,
):
    makes(_cls, _cls)
makes(interpolate.make_interp_spline, interpolate.BSpline)
makes(interpolate.make_lsq_spline, interpolate.BSpline)
for _cls in (
    interpolate.PPoly,
    interpolate.BPoly,
    interpolate.BSpline,
    interpolate.UnivariateSpline,
):
    makes(_cls.derivative, _cls)
    makes(_cls.antiderivative, _cls)
makes(interpolate.UnivariateSpline, interpolate.UnivariateSpline)
makes(interpolate.InterpolatedUnivariateSpline, interpolate.UnivariateSpline)

_VALUES = Type(ty.ARRAY, ty.REAL | ty.COMPLEX)  # the data may be complex, and have axes of its own
_REAL_VALUES = Type(ty.ARRAY, ty.REAL, np.dtype(float))

discrete(spline_piece, interpolant_piece, fitpack_piece, surface_piece, infer=always(ty.ANY))
discrete(value_axes, infer=always(Type(ty.TUPLE, element=ty.INTEGER)), like=(1, 2))
discrete(within_knots, infer=lambda x, *_: ty.numeric(ty.BOOL, np.dtype(bool), shape_of(x)))


def along_points(g, out, slope, x, axis):
    """The cotangent of the points, whose axes stand at `axis` among those of the values."""
    # Where an interpolant gives NaN for want of data, a model that masks it must get zero.
    return np.sum(g * np.where(np.isnan(out), 0.0, slope), axis=value_axes(axis, x, out))


@pullback(spline_at, wrt="x", piece=spline_piece, infer=always(_VALUES))
def _(g, out, spline, x, nu, extrapolate):
    return along_points(g, out, spline_at(spline, x, nu + 1, extrapolate), x, spline.axis)


@define(interpolate.PPoly.__call__, interpolate.BPoly.__call__, interpolate.BSpline.__call__)
def piecewise(self, x, nu=0, extrapolate=None):
    return spline_at(self, np.asarray(x), nu, extrapolate)


define(spline_at)(spline_at)  # for an outer derivative, in which the spline is not a constant


@pullback(spline_integral, wrt="a b", infer=always(_VALUES))
def _(g, out, spline, a, b, extrapolate):
    # Where a spline that does not extrapolate is NaN, its integral has stopped growing.
    at_a, at_b = spline_at(spline, a, 0, extrapolate), spline_at(spline, b, 0, extrapolate)
    return -np.sum(g * np.where(np.isnan(at_a), 0.0, at_a)), np.sum(
        g * np.where(np.isnan(at_b), 0.0, at_b)
    )


@define(interpolate.PPoly.integrate, interpolate.BPoly.integrate, interpolate.BSpline.integrate)
def integrate(self, a, b, extrapolate=None):
    return spline_integral(self, a, b, extrapolate)


@pullback(interpolant_at, wrt="x", piece=interpolant_piece, infer=always(_VALUES))
def _(g, out, interpolant, x, nu):
    return along_points(g, out, interpolant_at(interpolant, x, nu + 1), x, interpolant._y_axis)


@define(interpolate.interp1d.__call__)
def interp1d(self, x):
    return interpolant_at(self, np.asarray(x), 0)


@pullback(fitpack_at, wrt="x", piece=fitpack_piece, infer=always(_REAL_VALUES))
def _(g, out, x, tck, der, ext):
    # FITPACK holds only the spline itself at its ends. It extrapolates a derivative.
    ext = 0 if ext == 3 and der > 0 else ext
    return along_points(g, out, fitpack_slope(x, tck, der + 1, ext), x, None)


@pullback(fitpack_slope, wrt="x", piece=fitpack_piece, infer=always(_REAL_VALUES))
def _(g, out, x, tck, der, ext):
    return along_points(g, out, fitpack_slope(x, tck, der + 1, ext), x, None)


@define(interpolate.splev)
def splev(x, tck, der=0, ext=0):
    if not is_varied(tck):
        return fitpack_at(np.asarray(x), tck, der, ext)
    t, c, k = tck if isinstance(tck, (tuple, list)) else tck.tck
    if np.ndim(c) != 1:
        unsupported("`splev` of a curve has no derivative in its table", "Call a `BSpline`.")
    return fitpack_values(np.asarray(t), np.asarray(c), k, np.asarray(x), der, ext)


@define(interpolate.UnivariateSpline.__call__)
def univariate(self, x, nu=0, ext=None):
    ext = self.ext if ext is None else ext
    if isinstance(ext, str):
        ext = ("extrapolate", "zeros", "raise", "const").index(ext)
    return fitpack_at(np.asarray(x), self._eval_args, nu, ext)


def _surface(x: Value, y: Value, *_: Any) -> Type:
    return array(_REAL_VALUES._replace(shape=ty.broadcast([shape_of(x), shape_of(y)])))


@elementwise(surface_at, wrt="x y", piece=surface_piece, infer=_surface)
def _(x, y, tck, dx, dy):
    # Beyond its knots, FITPACK holds a surface at its value on the edge.
    along_x = within_knots(x, tck[0], tck[3]) * surface_at(x, y, tck, dx + 1, dy)
    along_y = within_knots(y, tck[1], tck[4]) * surface_at(x, y, tck, dx, dy + 1)
    return along_x, along_y, None, None, None


@define(interpolate.bisplev)
def bisplev(x, y, tck, dx=0, dy=0):
    grid = surface_at(np.reshape(x, (-1, 1)), np.ravel(y), tck, dx, dy)
    if np.size(x) > 1:
        return grid
    return grid[0] if np.size(y) > 1 else grid[0, 0]


@define(interpolate.BivariateSpline.__call__)
def bivariate(self, x, y, dx=0, dy=0, grid=True):
    if grid:
        x, y = np.reshape(x, (-1, 1)), np.ravel(y)
    tck = self.tck[0], self.tck[1], self.tck[2], self.degrees[0], self.degrees[1]
    return surface_at(x, y, tck, dx, dy)


@define(interpolate.BivariateSpline.ev)
def ev(self, xi, yi, dx=0, dy=0):
    return bivariate(self, xi, yi, dx, dy, False)
