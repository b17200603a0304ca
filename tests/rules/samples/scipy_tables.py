"""Interpolants, differentiated in their tables as well as their points."""

from dataclasses import replace

import numpy as np
from sampling import between, form, given, number, real, row
from scipy import interpolate
from scipy.sparse.linalg import spsolve

_X = real(6).then(lambda x: 0.2 * x + np.arange(len(x)))
_EVEN = np.arange(6.0)
_INSIDE, _POINTS = given([0.6, 2.4, 3.7]), given([[-0.7, 0.6], [3.7, 5.6]])
_KNOTS = np.array([0, 0, 0, 1.5, 3.2, 5, 5, 5]) * 1.1 - 0.25
_WAVE = given([0.3, 0.9, 1.1, -0.4, -0.2, 0.8])


def _plain(found):
    return found.without("single_precision", "complex", "empty", "stacked", "python_numbers")


def read(make, points, /, *args, then=lambda curve, x: curve(x), sample=form, **keywords):
    """A row that makes an interpolant, and reads it at some points."""

    def caller(points, *args, **keywords):
        return then(make(*args, **keywords), points)

    return _plain(sample(make, points, *args, **keywords).through(caller, 1))


def _calculus(curve, x):
    slopes = curve(x, 1) + curve.derivative(2)(x)
    return slopes, curve.antiderivative()(x), curve.integrate(x[0], x[2] + 4)


def _fitpack_calculus(curve, x):
    return curve(x - 1), curve.derivative()(x), curve.antiderivative()(x), curve.integral(x[0], 9)


def _periodic(make, **options):
    def caller(points, x, y):
        curve = make(x, np.append(y, y[0]), bc_type="periodic", **options)
        return curve(points + 2), curve.integrate(points[0] - 3, points[2] + 4)

    return form(make, _INSIDE, _X, real(5)).through(caller)


def _cubics():
    cubic = interpolate.CubicSpline
    yield read(cubic, _POINTS, _X, real(6), sample=row)
    yield read(cubic, _INSIDE, _X, real(2, 6, 3), 1, "natural", False)
    yield read(cubic, _INSIDE, _EVEN, real(6), bc_type=((1, real()), (2, real())), then=_calculus)
    yield read(cubic, _INSIDE, _EVEN[:3], real(3))
    yield read(cubic, _INSIDE, _EVEN[:2], real(2), bc_type=("clamped", "not-a-knot"))
    yield read(cubic, number(0.5), _X, _WAVE, then=lambda curve, y: curve.solve(y))
    yield _periodic(cubic)
    yield read(interpolate.PchipInterpolator, _POINTS, _X, _WAVE, 0, True, sample=row)
    yield read(interpolate.Akima1DInterpolator, _INSIDE, _X, real(6, 2), 0)
    yield read(
        interpolate.Akima1DInterpolator, _POINTS, _X, _WAVE, method="makima", extrapolate=True
    )
    yield read(interpolate.CubicHermiteSpline, _POINTS, _X, real(6), real(6), 0, None)
    yield read(interpolate.PPoly, _INSIDE, real(2, 3, 5), _X, None, 1)


def _splines():
    make = interpolate.make_interp_spline
    yield read(make, _POINTS, _X, real(6), sample=row)
    yield read(make, _INSIDE, _EVEN, real(2, 6), 2, axis=1, check_finite=False, then=_calculus)
    yield read(make, _INSIDE, _X, real(6), bc_type=([(1, real())], "natural"))
    yield read(make, _INSIDE, _EVEN[:5], real(5), 2, given(_KNOTS + 0.01 * np.arange(8)))
    yield from (_periodic(make, k=k) for k in (2, 3))
    yield read(interpolate.BSpline, _INSIDE, _KNOTS, real(5), 2, False, 0, then=_calculus)
    fast = interpolate.BSpline.construct_fast
    yield replace(
        read(fast, _INSIDE, _KNOTS, real(5), 2, True, 0), function=fast.__func__, passed_from=0
    )
    yield read(interpolate.make_lsq_spline, _INSIDE, _X, real(6), _KNOTS, 2, between(1, 2, 6), 0)
    fitted = {"k": 2, "then": _fitpack_calculus}
    yield read(interpolate.InterpolatedUnivariateSpline, _INSIDE, _EVEN, real(6), ext=3, **fitted)
    yield read(interpolate.UnivariateSpline, _POINTS, _X, real(6), k=3, s=0, ext="zeros")
    yield read(
        interpolate.splrep,
        _POINTS,
        _X,
        real(6),
        k=3,
        s=0,
        then=lambda tck, x: interpolate.splev(x, tck, 1),
    )


def _lookups():
    make = interpolate.interp1d
    yield read(make, _INSIDE, _X, real(6), sample=row)
    yield read(
        make, _POINTS, _EVEN[::-1], real(2, 6), "cubic", 1, True, False, (real(), 0.0), False
    )
    for kind in ("linear", "nearest", "zero", 2):
        yield read(make, _POINTS, _EVEN, real(6, 2), kind, 0, fill_value="extrapolate")
    yield from (read(make, _INSIDE, _EVEN, real(6), kind) for kind in ("previous", "next"))


def _grids():
    make, axes = interpolate.RegularGridInterpolator, (_EVEN, -_EVEN[:4])
    sites = given([[0.6, -0.4], [3.7, -2.3], [5.6, -1.2]])
    yield read(
        make, sites, (_X, -_EVEN[:4]), real(6, 4), bounds_error=False, fill_value=None, sample=row
    )
    yield read(make, sites, axes, real(6, 4, 2), "nearest", False, real())
    yield read(make, sites, axes, real(6, 4), "cubic", False, 0.0, solver=spsolve)
    yield form(interpolate.interpn, axes, real(6, 4), (_INSIDE, number(-1.3)), "linear", True, 0.0)
    scattered = given([[0.0, 0.1], [5.0, 0.3], [4.4, -4.0], [-0.2, -3.0], [2.0, -1.7]])
    yield _plain(row(interpolate.griddata, scattered, real(5), sites, "linear", real()))
    yield form(interpolate.griddata, scattered, real(5, 2), (_INSIDE, -1.3), "nearest")
    table = np.sin(np.arange(24.0)).reshape(6, 4)
    for method, nu in (("linear", None), ("cubic", (1, 0))):
        constant = make(axes, table, method, False, 0.0)
        found = row(make.__call__, constant, sites, method, nu=nu)
        yield _plain(found.through(lambda table, x, method, nu: table(x, method, nu=nu))).without(
            "unknown_types"
        )
    surface = interpolate.RectBivariateSpline

    def everything(curve, x):
        return curve(x, x - 1), curve.ev(x, x[1], 1, 0), curve.integral(x[0], x[1], 0, x[2])

    yield read(
        surface, _INSIDE, _X, _EVEN[:4], real(6, 4), kx=3, ky=2, s=0, then=everything, sample=row
    )


def _constant_integrals():
    cubic = interpolate.CubicSpline(_EVEN, np.sin(_EVEN))
    spline = interpolate.make_interp_spline(_EVEN, np.sin(_EVEN))
    for curve in (cubic, interpolate.BPoly.from_power_basis(cubic), spline):
        found = row(type(curve).integrate, curve, number(0.4), number(5.5), curve is not spline)
        yield _plain(found.through(lambda curve, *ends: curve.integrate(*ends))).without(
            "unknown_types"
        )


ROWS = [*_cubics(), *_splines(), *_lookups(), *_grids(), *_constant_integrals()]
