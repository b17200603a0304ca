"""Tables on a grid, differentiated in their values, their axes and the points."""

from __future__ import annotations

import numpy as np
from scipy import interpolate

from s2s.helpers.scipy_grids import (
    Grid,
    Surface,
    as_points,
    beyond_grid,
    block_places,
    degree_of,
    grid_piece,
    grid_slopes,
)
from s2s.helpers.scipy_piecewise import as_table, check_table
from s2s.ir import types as ty
from s2s.ir.types import Type
from s2s.rules.inference import always, indices
from s2s.rules.registry import define, discrete, pullback, static
from s2s.rules.scipy._results import makes
from s2s.rules.scipy.interpolate.bsplines import require_interpolation
from s2s.rules.sequences import each

makes(interpolate.RegularGridInterpolator, interpolate.RegularGridInterpolator)
discrete(grid_piece, infer=always(ty.ANY))
discrete(block_places, infer=always(indices((None, None))))
static(degree_of, otherwise=ty.INTEGER)
discrete(beyond_grid, infer=always(ty.numeric(ty.BOOL, np.dtype(bool), (None,))))


def ascending(axis):
    axis = np.asarray(axis, float)
    return axis[:: 1 if axis[0] < axis[-1] else -1]


@define(interpolate.RegularGridInterpolator)
def _(points, values, method="linear", bounds_error=True, fill_value=np.nan, *, solver=None):
    grid, values = each(ascending, points), np.asarray(values)
    for k in range(len(grid)):
        check_table(grid[k], np.moveaxis(values, k, 0))
        values = values if points[k][0] < points[k][-1] else np.flip(values, k)
    return Grid(grid, values, method, bounds_error, fill_value)


@define(interpolate.interpn)
def _(points, values, xi, method="linear", bounds_error=True, fill_value=np.nan):
    return interpolate.RegularGridInterpolator(points, values, method, bounds_error, fill_value)(xi)


@pullback(
    grid_slopes,
    wrt="points",
    piece=grid_piece,
    infer=always(Type(ty.ARRAY, ty.REAL | ty.COMPLEX, shape=(None, None, None))),
)
def _(g, out, table, points, method, nu, order):
    slopes = grid_slopes(table, points, method, nu, order + 1)
    return np.sum(np.reshape(slopes, (points.shape[1],) + out.shape) * g, axis=(1, 3)).T


@define(interpolate.RegularGridInterpolator.__call__)
def _(self, xi, method=None, *, nu=None):
    xi = as_points(xi, len(self.grid))
    found = grid_slopes(self, np.reshape(xi, (-1, xi.shape[-1])), method, nu, 0)
    return np.reshape(found, xi.shape[:-1] + np.shape(self.values)[xi.shape[-1] :])


@define(interpolate.RectBivariateSpline)
def _(x, y, z, *, kx=3, ky=3, s=0):
    require_interpolation(s)
    x, z = as_table(x, z, 0)
    return Surface(x, as_table(y, z, 1)[0], z, int(kx), int(ky))
