"""The derivative of a minimiser, and of the least value. s2s compiles this; nothing calls it.

At a minimum of f, with the limits c(x) = b that hold there, some multipliers m make ∇f + m ∇c zero.
These conditions are a system of equations, so the minimiser has the derivative of one step of
Newton's method on them, as in `roots.py`. The least value has that of f + m (c - b) at a fixed x.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.derivatives import grad, hessian, jacobian
from s2s.helpers.solvers import as_doubles, check_solved, inverse_or_nan, through_solve
from s2s.helpers.solvers_minima import guessed_sides, minimum_problems, settled_sides
from s2s.ir import types as ty
from s2s.rules.inference import always
from s2s.rules.registry import discrete
from s2s.rules.solvers import steps
from s2s.rules.solvers.checks import as_vector
from s2s.rules.solvers.roots import as_number

_PROBLEM = ty.Type(ty.NONE | ty.STRING)
_NO_MINIMUM = (
    "`{}` did not converge to a minimum at which the function is smooth and curves upwards, "
    "so its result has no derivative"
)

discrete(guessed_sides, settled_sides, infer=always(ty.numeric(ty.INT, np.dtype(int), (None,))))
discrete(minimum_problems, infer=always(ty.tuple_of([_PROBLEM] * 2)))


def _multipliers(walls: Any, slope: Any) -> Any:
    return steps.frozen(-inverse_or_nan(walls @ walls.T, len(walls), "") @ (walls @ slope))


def _attached(x: Any, value: Any, least: Any, residual: Any, inverse: Any, problems: Any) -> Any:
    if not steps.is_varied(residual):
        check_solved(problems[0])  # no derivative will pass through the step to raise it
    step = through_solve(-inverse @ through_solve(residual, problems[0]), problems[0])
    return steps.attach(x, step), steps.attach(value, through_solve(least, problems[1]))


def _is_fixed(f: Any, x: Any, value: Any) -> Any:
    steps.check_stateless(f, x)
    return not steps.is_varied(value) and not steps.has_decisions(f, x)


def free_minimum(objective: Any, x: Any, value: Any, solver: str, reported: Any) -> Any:
    """The minimiser x, a vector, and the least value, each with its derivative."""

    def f(x: Any) -> Any:
        return as_number(objective(x))

    def conditions(x: Any) -> Any:
        return grad(f)(as_doubles(x, 1))

    least = f(x)
    if _is_fixed(f, x, least):
        return x, value
    residual, curvature = conditions(x), steps.frozen(hessian(f)(x))
    inverse, walls = inverse_or_nan(curvature, len(x), ""), np.zeros((0, len(x)))
    message = steps.at_call(_NO_MINIMUM, solver)
    problems = minimum_problems(
        conditions, x, value, residual, inverse, curvature, walls, reported, message
    )
    return _attached(x, value, least, residual, inverse, problems)


def limited_minimum(
    objective: Any, limits: Any, x: Any, value: Any, solver: str, reported: Any
) -> Any:
    """The same within limits: (c, lower, upper), where c gives the constraints or is None.

    `lower` and `upper` hold the bounds of the unknowns, and then those of the constraints.
    """
    constraints, lower, upper = limits
    n = len(x)

    def f(x: Any) -> Any:
        return as_number(objective(x))

    def c(x: Any) -> Any:
        return x if constraints is None else np.concatenate((x, as_vector(constraints(x))))

    least, values = f(x), c(x)
    if _is_fixed(f, x, (least, values, lower, upper)):
        return x, value
    normals = np.eye(n) if constraints is None else steps.frozen(jacobian(c, mode="forward")(x))
    slope = grad(f)(x)
    guess = guessed_sides(x, slope, values, normals, lower, upper)
    near = np.flatnonzero(guess)
    weights = _multipliers(normals[near], slope)

    def lagrangian(x: Any) -> Any:
        return f(x) if constraints is None else f(x) + weights @ c(x)[near]

    curvature = steps.frozen(hessian(lagrangian)(x))
    sides = settled_sides(guess, x, slope, curvature, values, normals, lower, upper)
    rows = np.flatnonzero(sides)
    walls, targets = normals[rows], np.where(sides < 0, lower, upper)[rows]

    def conditions(x: Any) -> Any:
        x = as_doubles(x, 1)
        return np.concatenate((grad(lagrangian)(x), c(x)[rows] - targets))

    residual, below = conditions(x), np.hstack((walls, np.zeros((len(rows), len(rows)))))
    matrix = np.vstack((np.hstack((curvature, walls.T)), below))
    inverse, message = (
        inverse_or_nan(matrix, len(matrix), "")[:n],
        steps.at_call(_NO_MINIMUM, solver),
    )
    problems = minimum_problems(
        conditions, x, value, residual, inverse, curvature, walls, reported, message
    )
    least = least + _multipliers(walls, slope) @ (values[rows] - targets)
    return _attached(x, value, least, residual, inverse, problems)
