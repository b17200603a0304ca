"""Piecewise polynomials whose tables have a derivative. They stand in for SciPy's `PPoly`."""

# `Curve` uses what its subclasses supply.
# mypy: disable-error-code="attr-defined"

import numpy as np
from scipy import interpolate, linalg, special

from s2s.helpers.checks import NotDifferentiable


def as_table(x, y, axis):
    """Copies of the data in double precision, with the axis of the interpolation first."""
    x, y = np.asarray(x) * np.float64(1), np.asarray(y) * np.float64(1)
    y = y if y.ndim == 1 else np.moveaxis(y, axis, 0)
    check_table(x, y)
    return x, y


def check_table(x, y):
    if np.ndim(x) != 1 or len(x) != len(y) or len(x) < 2 or not np.all(np.diff(x) > 0):
        raise ValueError("x must increase strictly, and have one entry for each of y")


def beside(weights, values):
    """Weights for the leading axes of some values, shaped to broadcast against them."""
    extra = np.ndim(values) - np.ndim(weights)
    return weights if extra == 0 else np.reshape(weights, np.shape(weights) + (1,) * extra)


def placed(values, x, axis):
    """Move the axes of the points x from the front of the values to the interpolation's axis."""
    if np.ndim(values) == np.ndim(x) or axis == 0:
        return values
    return np.moveaxis(values, tuple(range(np.ndim(x))), tuple(range(axis, axis + np.ndim(x))))


def interval_of(breaks, x):
    """The piece that holds each point. The first and the last piece reach to infinity."""
    return np.searchsorted(breaks[1:-1], x, "right")


class Curve:
    """What piecewise polynomials and B-splines share. `at` ignores the ends of the range."""

    def __call__(self, x, nu=0, extrapolate=None):
        x, (low, high) = np.asarray(x), self.ends()
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        found = self.at(low + (x - low) % (high - low) if extrapolate == "periodic" else x, nu)
        if not extrapolate:
            found = np.where(beside((x < low) | (x > high), found), np.nan, found)
        return np.asarray(placed(found, x, self.axis))

    def integrate(self, a, b, extrapolate=None):
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        x, (low, high) = np.array([a, b], float), self.ends()
        weights = np.array([-1.0, 1.0])
        if extrapolate == "periodic":
            turns = (x - low) // (high - low)
            x = np.concatenate([x - turns * (high - low), [low, high]])
            weights = np.concatenate([weights, weights * (turns[1] - turns[0])])
        elif not extrapolate:
            x = self.in_range(x)
        totals = self.antiderivative().at(x, 0)
        return np.asarray(np.sum(beside(weights, totals) * totals, axis=0))


class Piecewise(Curve):
    """On piece i it is the polynomial c[:, i] in the distance from x[i], highest power first."""

    stands_for = interpolate.PPoly

    def __init__(self, c, x, extrapolate, axis):
        self.c, self.x, self.extrapolate, self.axis = c, x, extrapolate, axis

    def ends(self):
        return self.x[0], self.x[-1]

    def in_range(self, x):
        return np.where((x < self.x[0]) | (x > self.x[-1]), np.nan, x)

    def at(self, x, nu):
        c, piece = differentiated(self.c, nu), interval_of(self.x, x)
        found = c[0][piece]
        gap = beside(x - self.x[piece], found)
        for k in range(1, len(c)):
            found = found * gap + c[k][piece]
        return found

    def derivative(self, nu=1):
        return Piecewise(differentiated(self.c, nu), self.x, self.extrapolate, self.axis)

    def antiderivative(self, nu=1):
        c, widths = self.c, np.diff(self.x)
        for _ in range(nu):
            powers = np.arange(len(c), 0, -1)
            c = c / beside(powers, c)
            rises = np.sum(c * beside(widths ** powers[:, None], c), axis=0)
            c = np.concatenate([c, (np.cumsum(rises, axis=0) - rises)[None]])
        extrapolate = False if self.extrapolate == "periodic" else self.extrapolate
        return Piecewise(c, self.x, extrapolate, self.axis)

    def solve(self, y=0.0, discontinuity=True, extrapolate=None):
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        x = simple_roots(self.c, self.x, y, discontinuity, extrapolate)
        for _ in range(2):  # two of Newton's steps from a root are right to third order
            x = x - (self.at(x, 0) - y) / self.at(x, 1)
        return x

    def roots(self, discontinuity=True, extrapolate=None):
        return self.solve(0.0, discontinuity, extrapolate)


def simple_roots(c, x, y, discontinuity, extrapolate):
    """The points at which a piecewise polynomial crosses y with a slope that is not zero."""
    if np.ndim(c) == 2:
        curve = interpolate.PPoly(c, x)
        roots = curve.solve(y, discontinuity, extrapolate)
        if np.all(np.abs(curve(roots) - y) < 1e-9 * np.ptp(x) * np.abs(curve(roots, 1))):
            return roots
    raise NotDifferentiable("only the simple roots of a curve with scalar values have a derivative")


def differentiated(c, nu):
    """The coefficients of a derivative."""
    if nu == 0:
        return c
    if nu < 0:
        raise NotDifferentiable("a derivative of negative order has no rule; use `antiderivative`")
    kept = c[: max(len(c) - nu, 1)]
    return kept * beside(special.poch(len(c) - nu - np.arange(len(kept)), nu) * (nu < len(c)), kept)


def secants(x, y):
    """The width of each interval, and the slope across it."""
    widths = beside(x[1:] - x[:-1], y)
    return widths, (y[1:] - y[:-1]) / widths


def hermite(x, y, slopes, extrapolate, axis):
    """The cubic pieces that have these values and slopes."""
    h, m = secants(x, y)
    before, after = slopes[:-1] - m, slopes[1:] - m
    c = np.stack([(before + after) / h**2, -(2 * before + after) / h, slopes[:-1], y[:-1]])
    return Piecewise(c, x, True if extrapolate is None else extrapolate, axis % y.ndim)


def solve_bands(bands, below, above, right):
    """Solve a banded system whose right side may have any number of further axes."""
    if right.ndim <= 2:
        return linalg.solve_banded((below, above), bands, right)
    columns = np.reshape(right, (len(right), -1))
    return np.reshape(linalg.solve_banded((below, above), bands, columns), right.shape)
