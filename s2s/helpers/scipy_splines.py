"""B-splines whose tables have a derivative. They stand in for SciPy's classes of splines."""

import numpy as np
from scipy import interpolate

from s2s.helpers.scipy_piecewise import Curve, beside, interval_of, placed, solve_bands


def basis_values(t, k, x, first, nu):
    """Derivative nu of the k + 1 B-splines from number `first` on, with a column for each point.

    This is the recurrence of Cox and de Boor, whose last nu steps are differentiated.
    """
    if nu > k:
        return np.zeros((k + 1, len(x)))
    knots, found = t[first + np.arange(1, 2 * k + 1)[:, None]], np.ones((1, len(x)))
    for degree in range(1, k + 1):
        low, high = knots[k - degree : k], knots[k : k + degree]
        share = found / (high - low)
        found = np.zeros((degree + 1, len(x)))
        if degree > k - nu:
            found[1:] = degree * share
            found[:-1] -= degree * share
        else:
            found[1:] = (x - low) * share
            found[:-1] += (high - x) * share
    return found


def basis(t, k, x, nu):
    """The numbers and the values of the B-splines that are not zero, at each of a row of points."""
    first = interval_of(t[k : len(t) - k], x)
    return first + np.arange(k + 1)[:, None], basis_values(t, k, x, first, nu)


def combined(c, numbers, weights):
    """The weighted sum of some rows of c, for each column of the numbers."""
    chosen = np.reshape(c[np.ravel(numbers)], numbers.shape + c.shape[1:])
    return np.sum(beside(weights, chosen) * chosen, axis=0)


def spline_values(t, c, k, x, nu):
    numbers, weights = basis(t, k, np.ravel(x), nu)
    return np.reshape(combined(c, numbers, weights), np.shape(x) + c.shape[1:])


def spans(t, k, c):
    """The integral of each B-spline, shaped to multiply its coefficients."""
    return beside((t[k + 1 :] - t[: len(t) - k - 1]) / (k + 1), c)


def differentiated_spline(t, c, k, nu):
    c = c[: len(t) - k - 1]
    for _ in range(nu):
        t, k = t[1:-1], k - 1
        c = (c[1:] - c[:-1]) / spans(t, k, c)
    return t, c, k


def integrated_spline(t, c, k, nu):
    c = c[: len(t) - k - 1]
    for _ in range(nu):
        c = np.concatenate([np.zeros_like(c[:1]), np.cumsum(c * spans(t, k, c), axis=0)])
        t, k = np.concatenate([t[:1], t, t[-1:]]), k + 1
    return t, c, k


class Spline(Curve):
    """The B-spline of degree k that has the knots t and the coefficients c."""

    stands_for = interpolate.BSpline

    def __init__(self, t, c, k, extrapolate, axis):
        self.t, self.c, self.k, self.extrapolate, self.axis = t, c, k, extrapolate, axis

    @property
    def tck(self):
        return self.t, self.c, self.k

    def ends(self):
        return self.t[self.k], self.t[-self.k - 1]

    def in_range(self, x):
        return held_within(x, self.t, self.k)

    def at(self, x, nu):
        return spline_values(self.t, self.c, self.k, x, nu)

    def derivative(self, nu=1):
        t, c, k = differentiated_spline(self.t, self.c, self.k, nu)
        return Spline(t, c, k, self.extrapolate, self.axis)

    def antiderivative(self, nu=1):
        t, c, k = integrated_spline(self.t, self.c, self.k, nu)
        return Spline(t, c, k, self.extrapolate and self.extrapolate != "periodic", self.axis)


def held_within(x, t, k):
    """x, moved to the nearer end if it lies beyond the range. On an end it keeps its slope."""
    low, high = t[k], t[-k - 1]
    return np.where(x < low, low, np.where(x > high, high, x))


class FittedSpline:
    """A spline with FITPACK's methods. `ext` says what it is beyond its ends."""

    stands_for = interpolate.UnivariateSpline

    def __init__(self, t, c, k, ext):
        self.t, self.c, self.k, self.ext = t, c, k, ext

    def __call__(self, x, nu=0, ext=None):
        return fitpack_values(
            self.t, self.c, self.k, np.asarray(x), nu, self.ext if ext is None else ext
        )

    def derivative(self, n=1):
        t, c, k = differentiated_spline(self.t, self.c, self.k, n)
        return FittedSpline(t, c, k, 1 if self.ext == 3 or self.ext == "const" else self.ext)

    def antiderivative(self, n=1):
        t, c, k = integrated_spline(self.t, self.c, self.k, n)
        return FittedSpline(t, c, k, self.ext)

    def integral(self, a, b):
        return Spline(self.t, self.c, self.k, False, 0).integrate(a, b)[()]

    def get_coeffs(self):
        return self.c

    def get_knots(self):
        return self.t[self.k : len(self.t) - self.k]


def fitpack_values(t, c, k, x, nu, ext):
    outside = (x < t[k]) | (x > t[-k - 1])
    if (ext == 2 or ext == "raise") and np.any(outside):
        raise ValueError("a point lies beyond the knots")
    held = (ext == 3 or ext == "const") and nu == 0  # FITPACK extrapolates a derivative
    found = spline_values(t, c, k, held_within(x, t, k) if held else x, nu)
    return np.where(outside, 0.0, found) if ext == 1 or ext == "zeros" else found


def with_ends(x, inner, k):
    """Knots: these inner ones, and each end of x as often as degree k needs."""
    return np.concatenate([np.repeat(x[:1], k + 1), inner, np.repeat(x[-1:], k + 1)])


def not_a_knot(x, k):
    """The knots on which a spline through the points x needs no conditions at its ends."""
    inner, count = x if k % 2 else (x[1:] + x[:-1]) / 2, (k + 1) // 2
    return with_ends(x, inner[count : len(inner) - count], k)


def collocated(numbers, weights, right):
    """The coefficients of the spline that meets one condition for each of them."""
    k = len(weights) - 1
    bands = np.zeros((2 * k + 1, len(right)))
    bands[k + np.arange(len(right)) - numbers, numbers] = weights
    return solve_bands(bands, k, k, right)


def through(x, y, k):
    """The knots and coefficients of the plainest spline through a table."""
    t = not_a_knot(x, k)
    if k == 1:
        return t, y
    if len(x) <= k:
        raise ValueError("a spline needs more points than its degree")
    numbers, weights = basis(t, k, x, 0)
    return t, collocated(numbers, weights, y)


class Lookup:
    """A table that is read as `interp1d` reads it. `kind` is a degree or the name of a step."""

    stands_for = interpolate.interp1d

    def __init__(self, x, y, kind, axis, bounds_error, fill_value):
        self.x, self.y, self.axis = x, np.moveaxis(y, 0, axis), axis
        self.kind, self.bounds_error, self.fill_value = kind, bounds_error, fill_value
        self.table = y if isinstance(kind, str) else through(x, y, kind)

    def __call__(self, x):
        x, kind, fill = np.asarray(x), self.kind, self.fill_value
        below, above = x < self.x[0], x > self.x[-1]
        if self.bounds_error and np.any(below | above):
            raise ValueError("a value in x_new is outside the interpolation range")
        if kind == "linear":
            piece = interval_of(self.x, x)
            start, rise = self.table[piece], (self.table[1:] - self.table[:-1])[piece]
            found = start + rise * beside((x - self.x[piece]) / np.diff(self.x)[piece], rise)
        elif isinstance(kind, str):
            found = self.table[step_of(self.x, x, kind)]
        else:
            found = spline_values(self.table[0], self.table[1], kind, x, 0)
        if isinstance(fill, str):
            if kind == "previous" or kind == "next":
                found = np.where(
                    beside(below if kind == "previous" else above, found), np.nan, found
                )
        elif not self.bounds_error:
            low, high = fill if isinstance(fill, tuple) else (fill, fill)
            found = np.where(beside(below, found), low, np.where(beside(above, found), high, found))
        return np.asarray(placed(found, x, self.axis))


def step_of(knots, x, kind):
    """The row of a table of steps that holds at each point."""
    if kind == "nearest" or kind == "nearest-up":
        return np.searchsorted(
            (knots[1:] + knots[:-1]) / 2, x, "left" if kind == "nearest" else "right"
        )
    return (
        np.searchsorted(knots[:-1], x) if kind == "next" else np.searchsorted(knots[1:], x, "right")
    )
