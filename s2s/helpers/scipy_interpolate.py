"""The values and slopes of SciPy's interpolants."""

import numpy as np
from scipy import interpolate


def value_axes(axis, x, values):
    """The axes of `values` other than those of the points x, which stand at `axis` or else last."""
    first = values.ndim - np.ndim(x) if axis is None else axis
    return (*range(first), *range(first + np.ndim(x), values.ndim))


def spline_at(spline, x, nu, extrapolate):
    """The derivative of order nu of a piecewise polynomial."""
    return spline(x, nu, extrapolate)


def spline_integral(spline, a, b, extrapolate):
    return np.asarray(spline.integrate(a, b, extrapolate))


def interpolant_at(f, x, nu):
    """The derivative of order nu of an `interp1d`, or of a polynomial through all the data."""
    if nu == 0:
        return f(x)
    if not isinstance(f, interpolate.interp1d):
        return f.derivative(x, nu)
    points, shape = f._prepare_x(x)
    if f._kind == "spline":
        slopes = f._spline(points, nu)
    elif f._kind == "linear" and nu == 1:
        right = np.clip(np.searchsorted(f.x, points), 1, len(f.x) - 1)
        slopes = (f._y[right] - f._y[right - 1]) / (f.x[right] - f.x[right - 1])[:, None]
    else:
        slopes = np.zeros((len(points), f._y.shape[1]))
    if not f._extrapolate:
        slopes[(points < f.x[0]) | (points > f.x[-1])] = 0
    return f._finish_y(slopes, shape)


def fitpack_at(x, tck, der, ext):
    """`splev`, with the coordinates of a curve in one array."""
    return np.asarray(interpolate.splev(x, tck, der, ext))


def fitpack_slope(x, tck, der, ext):
    """A derivative of `splev`. It is zero beyond the degree, and where the ends are held."""
    t, _, k = tck.tck if isinstance(tck, interpolate.BSpline) else tck
    slope = np.asarray(interpolate.splev(x, tck, min(der, k), ext))
    return np.where((der <= k) & ((ext != 3) | within_knots(x, t, k)), slope, 0.0)


def within_knots(x, t, k):
    """Whether x lies where a spline of degree k on the knots t is defined."""
    return np.greater_equal(x, t[k]) & np.less_equal(x, t[-int(k) - 1])


def surface_at(x, y, tck, dx, dy):
    """A partial derivative of a bivariate spline, at points that broadcast together."""
    tx, ty, c = tck[:3]
    kx, ky = int(tck[3]), int(tck[4])
    surface = interpolate.NdBSpline((tx, ty), np.reshape(c, (len(tx) - kx - 1, -1)), (kx, ky))
    points = np.broadcast_arrays(np.clip(x, tx[kx], tx[-kx - 1]), np.clip(y, ty[ky], ty[-ky - 1]))
    return surface(np.stack(points, axis=-1), nu=(dx, dy))


# Each function below gives a value that changes wherever an interpolant's derivative may jump.


def breaks_passed(x, knots, degree):
    """A spline can jump only at a knot that is given more often than its degree."""
    knots, gap = np.asarray(knots), max(degree, 0)
    return np.searchsorted(knots[gap:][knots[gap:] == knots[: len(knots) - gap]], x)


def spline_piece(spline, x, nu, extrapolate):
    if isinstance(spline, interpolate.BSpline):
        knots, degree, ends = spline.t, spline.k, spline.t[[spline.k, -spline.k - 1]]
    else:
        hermite = 2 if isinstance(spline, interpolate.CubicHermiteSpline) else 0
        degree = 3 if isinstance(spline, interpolate.CubicSpline) else hermite
        knots, ends = np.sort(spline.x), np.sort(spline.x[[0, -1]])
    if (spline.extrapolate if extrapolate is None else extrapolate) != "periodic":
        return np.array([np.searchsorted(ends, x), breaks_passed(x, knots, degree - nu)])
    turns, rest = np.divmod(x - ends[0], ends[1] - ends[0])
    return np.array([turns, breaks_passed(ends[0] + rest, knots, degree - nu)])


def interpolant_piece(interpolant, x, nu):
    if not isinstance(interpolant, interpolate.interp1d):
        return 0
    if interpolant._kind == "spline":
        return spline_piece(interpolant._spline, x, nu, False)
    if interpolant._kind != "linear":
        return interpolant(x)  # a table of steps
    knots = interpolant.x
    return breaks_passed(x, np.concatenate((knots[:1], knots, knots[-1:])), 1 - nu)


def fitpack_piece(x, tck, der):
    t, _, k = tck.tck if isinstance(tck, interpolate.BSpline) else tck
    return np.array([within_knots(x, t, k), breaks_passed(x, t, k - der)])


def surface_piece(x, y, tck, dx, dy):
    tx, ty, _, kx, ky = tck
    return np.append(breaks_passed(x, tx, kx - dx), breaks_passed(y, ty, ky - dy))
