"""Finds which limits hold a minimiser, and checks that it is one.

The limits are lower ≤ c(x) ≤ upper, where c lists the unknowns and then any constraints. `normals`
is the Jacobian of c. In `sides`, a row is -1 at its lower limit, 1 at its upper, and 0 if free.
"""

import numpy as np
from scipy import linalg, optimize

from s2s.helpers.solvers import root_problem


def guessed_sides(x, slope, values, normals, lower, upper):
    """The nearby limits that the slope presses against. An interior method stops short of them."""
    near = 1e-2 * np.abs(normals) @ np.maximum(np.abs(x), 1.0)
    low, high = np.flatnonzero(values - lower <= near), np.flatnonzero(upper - values <= near)
    sides, walls = np.zeros(len(values), int), np.vstack((normals[low], -normals[high])).T
    if walls.size and np.all(np.isfinite(walls)) and np.all(np.isfinite(slope)):
        pressed = optimize.nnls(walls, slope, maxiter=30 * walls.shape[1])[0] > 0
        sides[low[pressed[: len(low)]]], sides[high[pressed[len(low) :]]] = -1, 1
    return sides


def settled_sides(sides, x, slope, curvature, values, normals, lower, upper):
    """The limits that hold at the minimum of the quadratic model around x."""
    sides, n = sides.copy(), len(x)
    slack = 1e-9 * np.abs(normals) @ (np.abs(x) + 1e-6) + 1e-300
    for _ in range(2 * len(sides) + 10):
        rows = np.flatnonzero(sides)
        gaps = (np.where(sides < 0, lower, upper) - values)[rows]
        matrix = np.block(
            [[curvature, normals[rows].T], [normals[rows], np.zeros([len(rows)] * 2)]]
        )
        try:
            step, forces = np.split(np.linalg.solve(matrix, np.append(-slope, gaps)), [n])
        except np.linalg.LinAlgError:
            return sides
        pulls = np.where((lower < upper)[rows], forces * sides[rows], 0.0)
        moved = values + normals @ step
        beyond = np.where(sides == 0, np.maximum(lower - moved, moved - upper) / slack, 0.0)
        if np.any(pulls < 0):
            sides[rows[pulls < 0]] = 0
        elif np.any(beyond > 1):
            k = np.argmax(beyond)
            sides[k] = -1 if moved[k] < lower[k] else 1
        else:
            return sides
    return 0 * sides


def curves_upwards(curvature, walls):
    """Whether a function rises in every direction that the walls leave free."""
    if not (np.all(np.isfinite(curvature)) and np.all(np.isfinite(walls))):
        return False
    scale = np.sqrt(np.abs(np.diagonal(curvature)))
    scale = np.where(scale > 0, scale, 1.0)
    scaled = curvature / scale / scale[:, None]
    if len(walls):
        free = linalg.null_space(walls / scale / np.linalg.norm(walls / scale, axis=1)[:, None])
        scaled = free.T @ scaled @ free
    return np.all(np.linalg.eigvalsh(scaled) > 1e-13)


def minimum_problems(conditions, x, value, residual, inverse, curvature, walls, reported, message):
    """The errors for the derivatives of a minimiser and of the least value, or None for each.

    `conditions(x)` gives the residual, and `inverse` turns that into a step of Newton's method.
    """
    with np.errstate(all="ignore"):
        step = -inverse @ residual
        # A minimiser has half the digits of the value, so solvers often give up on a good one.
        reported = reported or np.max(np.abs(step)) <= 1e-5 * np.max(np.abs(x)) + 1e-8
        strict = curves_upwards(curvature, walls)
        problem = (
            root_problem(conditions, x, step, inverse, reported, message) if strict else message
        )
        # The value has a derivative even along a flat valley, where x has none.
        slope = residual[: len(x)]
        if problem and len(walls) and np.all(np.isfinite(slope)):
            slope = slope - walls.T @ np.linalg.lstsq(walls.T, slope)[0]
        level = np.max(np.abs(slope) * np.maximum(np.abs(x), 1.0)) <= 1e-4 * max(abs(value), 1.0)
    return problem, None if reported and level else problem


def bound_arrays(bounds, n):
    """The lower and upper bounds of n unknowns, from a `Bounds` or from a pair for each."""
    if isinstance(bounds, optimize.Bounds):
        return np.array([np.broadcast_to(side, n) for side in (bounds.lb, bounds.ub)], float)
    pairs = np.array([(None, None)] if bounds is None else list(bounds), float)
    return np.broadcast_to(np.where(np.isnan(pairs), [-np.inf, np.inf], pairs), (n, 2)).T
