"""Interpolating scattered data. The triangulation is a constant, since it changes only in jumps."""

from __future__ import annotations

import numpy as np
from scipy import interpolate

from s2s.helpers.scipy_grids import as_points, corners_of
from s2s.helpers.scipy_piecewise import beside
from s2s.helpers.scipy_splines import combined
from s2s.rules.inference import always, indices
from s2s.rules.registry import define, discrete, unsupported

discrete(corners_of, infer=always(indices((None, None))))


@define(interpolate.griddata, own_formula=True)
def griddata(points, values, xi, method="linear", fill_value=np.nan):
    points = np.stack(points, axis=-1) if isinstance(points, tuple) else np.asarray(points)
    if method == "cubic" or points.ndim != 2 or points.shape[1] < 2:
        unsupported(
            "`griddata` has a derivative only for 'linear' and 'nearest', in several dimensions",
            "Use `interp1d` in one dimension.",
        )
    values, xi = np.asarray(values), as_points(xi, points.shape[1])
    wanted = np.reshape(xi, (-1, points.shape[1]))
    corners = corners_of(points, wanted, method)
    if method == "nearest":
        found = values[corners[0]]
    else:
        outside, corners = corners[0] < 0, np.where(corners < 0, ~corners, corners)
        # The barycentric coordinates of each point in its simplex.
        origin = points[corners[0]]
        edges = np.moveaxis(points[corners[1:]] - origin, 0, -1)
        shares = np.linalg.solve(edges, (wanted - origin)[..., None])[..., 0].T
        found = combined(values, corners, np.concatenate([1 - np.sum(shares, 0)[None], shares]))
        found = np.where(beside(outside, found), fill_value, found)
    return np.reshape(found, xi.shape[:-1] + values.shape[1:])
