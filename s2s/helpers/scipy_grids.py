"""Tables on a grid that have a derivative, and the slopes of those that are constant."""

import itertools
import math

import numpy as np
from scipy import interpolate, spatial

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.scipy_piecewise import beside
from s2s.helpers.scipy_splines import (
    Spline,
    basis,
    held_within,
    not_a_knot,
    spline_values,
    step_of,
    through,
)


def tensor_values(knots, c, degrees, points, orders):
    """A spline of several variables, at rows of coordinates. There is one row for each variable."""
    corner, weights = np.zeros(len(points[0]), int), []
    for axis in range(len(knots)):
        numbers, values = basis(knots[axis], degrees[axis], points[axis], orders[axis])
        corner = corner * c.shape[axis] + numbers[0]
        weights.append(values)
    places = block_places(c.shape, degrees, corner)
    found = np.reshape(np.ravel(c)[np.ravel(places)], places.shape)
    for values in weights:
        blocks = np.reshape(found, (len(values), len(found) // len(values), len(corner)))
        found = np.einsum("kjn,kn->jn", blocks, values)
    return np.reshape(found.T, (len(corner),) + c.shape[len(knots) :])


def block_places(shape, degrees, corner):
    """The flat indices of the coefficients that reach each point, from the first cell of each."""
    block = np.indices([k + 1 for k in degrees] + list(shape[len(degrees) :]))
    offsets = np.ravel_multi_index(tuple(block), shape).reshape(-1, 1)
    return offsets + corner * math.prod(shape[len(degrees) :])


def degree_of(method):
    """The degree of the spline that a method of `RegularGridInterpolator` stands for."""
    degrees = {"nearest": 0, "linear": 1, "slinear": 1, "cubic": 3, "quintic": 5}
    if method.removesuffix("_legacy") not in degrees:
        raise NotDifferentiable(f"the method {method!r} has no derivative; use 'cubic'")
    return degrees[method.removesuffix("_legacy")]


def as_points(xi, count):
    """Points, with their coordinates along the last axis."""
    if isinstance(xi, tuple):
        xi = xi[0] if len(xi) == 1 else np.stack(np.broadcast_arrays(*xi), axis=-1)
    xi = np.asarray(xi)
    return np.reshape(xi, (-1, count)) if xi.ndim == 1 else xi


def beyond_grid(grid, points):
    """Which of the rows of points lie outside the grid."""
    low, high = np.array([[axis[0], axis[-1]] for axis in grid]).T
    return np.any((low[:, None] > points.T) | (high[:, None] < points.T), axis=0)


class Grid:
    """A table that is read as `RegularGridInterpolator` reads it. Its axes are ascending."""

    stands_for = interpolate.RegularGridInterpolator

    def __init__(self, grid, values, method, bounds_error, fill_value):
        self.grid, self.values, self.method = grid, values, method
        self.bounds_error, self.fill_value = bounds_error, fill_value
        self.c = grid_coefficients(grid, values, degree_of(method))

    def __call__(self, xi, method=None, *, nu=None):
        k, count = degree_of(self.method if method is None else method), len(self.grid)
        xi = as_points(xi, count)
        points = np.reshape(xi, (-1, count))
        if xi.shape[-1] != count or self.bounds_error and np.any(beyond_grid(self.grid, points)):
            raise ValueError("one of the requested xi is out of bounds, or has the wrong dimension")
        c = self.c if method is None and k > 1 else grid_coefficients(self.grid, self.values, k)
        found = grid_values(self.grid, c, k, points, nu)
        if not self.bounds_error and self.fill_value is not None:
            found = np.where(beside(beyond_grid(self.grid, points), found), self.fill_value, found)
        return np.reshape(found, xi.shape[:-1] + found.shape[1:])


def grid_coefficients(grid, values, k):
    if k > 1:
        for axis in range(len(grid)):
            values = np.moveaxis(through(grid[axis], np.moveaxis(values, axis, 0), k)[1], 0, axis)
    return values


def grid_values(grid, c, k, points, nu):
    if k == 0:
        return c[tuple([step_of(grid[j], points[:, j], "nearest") for j in range(len(grid))])]
    knots, orders = [not_a_knot(axis, k) for axis in grid], (0,) * len(grid) if nu is None else nu
    return tensor_values(knots, c, (k,) * len(grid), points.T, orders)


def grid_slopes(table, points, method, nu, order):
    """Every partial derivative of this order of one of SciPy's own tables, at rows of points.

    The axes of the result are the derivatives, the points and the values.
    """
    count, k = points.shape[1], degree_of(table.method if method is None else method)
    found = []
    for axes in itertools.product(range(count), repeat=order):
        orders = np.bincount(np.array(axes, int), minlength=count) + (0 if nu is None else nu)
        if order == 0 or k > 1:
            found.append(table(points, method, nu=orders if orders.any() else None))
        else:
            found.append(k * grid_values(table.grid, np.asarray(table.values), k, points, orders))
        if order and not table.bounds_error and table.fill_value is not None:
            found[-1][beyond_grid(table.grid, points)] = 0
    return np.reshape(found, (len(found), len(points), np.prod(found[0].shape[1:], dtype=int)))


def grid_piece(table, points, method, nu, order):
    """A value that changes wherever the result of `grid_slopes` may jump."""
    k, found = (
        degree_of(table.method if method is None else method),
        [beyond_grid(table.grid, points)],
    )
    for axis, x in zip(table.grid, points.T) if order + np.sum(nu or 0) >= k else ():
        found.append(step_of(axis, x, "previous" if k else "nearest"))
    return np.array(found)


def corners_of(points, wanted, method):
    """For each wanted point, a column of the data points that it is interpolated from.

    One that lies outside them all gets the corners of some simplex, each turned into ~corner.
    """
    if method == "nearest":
        return spatial.KDTree(points).query(wanted)[1][None]
    mesh = spatial.Delaunay(points)
    simplex = mesh.find_simplex(wanted)
    corners = mesh.simplices[simplex].T.astype(np.intp)
    return np.where(simplex < 0, ~corners, corners)


class Surface:
    """A spline of two variables, with the methods of `RectBivariateSpline`."""

    stands_for = interpolate.RectBivariateSpline

    def __init__(self, x, y, z, kx, ky):
        self.tx, along_x = through(x, z, kx)
        self.ty, along_both = through(y, along_x.T, ky)
        self.c, self.degrees = along_both.T, (kx, ky)

    def __call__(self, x, y, dx=0, dy=0, grid=True):
        # Beyond its knots, FITPACK holds a surface at its value on the edge.
        kx, ky = self.degrees
        x, y = held_within(np.asarray(x), self.tx, kx), held_within(np.asarray(y), self.ty, ky)
        if grid:
            rows = spline_values(self.tx, self.c, kx, np.ravel(x), dx)
            return spline_values(self.ty, rows.T, ky, np.ravel(y), dy).T
        x, y = np.broadcast_arrays(x, y)
        points = np.ravel(x), np.ravel(y)
        return np.reshape(
            tensor_values((self.tx, self.ty), self.c, (kx, ky), points, (dx, dy)), x.shape
        )

    def ev(self, xi, yi, dx=0, dy=0):
        return self(xi, yi, dx, dy, False)

    def integral(self, xa, xb, ya, yb):
        kx, ky = self.degrees
        along_x = Spline(self.tx, self.c, kx, False, 0).integrate(xa, xb)
        return Spline(self.ty, along_x, ky, False, 0).integrate(ya, yb)[()]

    def get_coeffs(self):
        return np.ravel(self.c)
