"""Checks on what a solver has found.

A check gives a `problem`: the text of an error, or None. It is raised only if a derivative passes
through the solve, since the model may test for failure and take another path.
"""

import numpy as np

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.shadows import is_numeric


def real_values(x, solver, ndim=None):
    """Check that a solver has given a real number or array."""
    if not is_numeric(x) or np.iscomplexobj(x) or ndim not in (None, np.ndim(x)):
        raise NotDifferentiable(f"`{solver}` must give a real number or a real NumPy array")
    return x


def as_doubles(x, ndim):
    """An array that one of these helpers passes to compiled code, which is told its rank."""
    return np.asarray(x, np.float64)


def through_solve(derivative, problem):
    """Check that a derivative passes only through a solve that succeeded."""
    if problem and np.any(derivative):
        raise NotDifferentiable(problem)
    return derivative


def stays_zero(derivative, problem):
    """The derivative of a residual at its root, which is zero if the solve succeeded."""
    return np.zeros(np.shape(through_solve(derivative, problem)))


def check_solved(problem):
    if problem:
        raise NotDifferentiable(problem)


def check_absent(names, options, message):
    if any(name in options for name in names):
        raise NotDifferentiable(message)


def asked_accuracy(relative, absolute, size):
    """The relative error that two tolerances allow in a number of this size.

    For a number near zero that would be any error at all, so it is kept near the tolerances.
    """
    loosest = np.maximum(relative, np.minimum(absolute, 1e-3))
    with np.errstate(all="ignore"):
        return relative + np.fmin(np.divide(absolute, size), loosest)


def irregular(count):
    """Fixed numbers of either sign, from 0.5 to 1 in size, in no pattern that a model has."""
    turns = (np.arange(1.0, count + 1) ** 2 * 0.7548776662466927) % 1.0
    return np.where(turns < 0.5, turns - 1.0, turns)


def inner_margin(start, end):
    """A step from start towards end that is just too long to be lost in rounding."""
    finite = [abs(x) for x in (start, end) if np.isfinite(x)]
    return float(np.copysign(2.0**-46 * max(finite, default=0.0), end - start))


def inverse_or_nan(jacobian, size, message):
    """The inverse of the Jacobian of `size` equations. It is NaN where there is none."""
    if np.size(jacobian) != size * size:
        raise NotDifferentiable(message)
    try:
        return np.linalg.inv(np.reshape(jacobian, (size, size)))
    except np.linalg.LinAlgError:
        return np.full((size, size), np.nan)


def root_problem(f, x, step, inverse, reported, message):
    """The message, unless x is a simple root of f, as Newton's method shows it.

    `step` is one more step from x, and `reported` is whether the solver claims success.
    `inverse` is that of the Jacobian: a matrix, or else the diagonal in the shape of x.
    """
    scale = np.maximum(np.abs(x), 1.0)

    def length(v):
        return np.max(np.abs(v / scale), where=np.isfinite(x), initial=0.0)

    def step_after(count):
        try:
            with np.errstate(all="ignore"):
                residual = np.ravel(f(x + count * step))
        except (ArithmeticError, ValueError):
            return np.nan  # that point is outside the function's domain, and shows nothing
        whole = np.shape(inverse) != np.shape(x)
        return -np.reshape(
            inverse @ residual if whole else np.ravel(inverse) * residual, np.shape(x)
        )

    size = length(step)
    if size <= 1e-13:
        return None
    close = size <= 1e-2 and (reported or np.max(np.abs(step)) <= 1e-8 * np.max(np.abs(x)))
    if not close or size > 1e-6 and length(step_after(1)) > size / 2:  # as it is at a jump
        return message
    # Around a simple root f is a straight line, so it takes 15 steps to come back from 16.
    return message if length(step_after(16) + 15 * step) > 24 * size else None


def check_diagonal(product, expected, message):
    if not np.allclose(product, expected, rtol=1e-5, atol=0, equal_nan=True):
        raise NotDifferentiable(message)
