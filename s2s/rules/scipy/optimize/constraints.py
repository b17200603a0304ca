"""Bounds and constraints, as the limits (c, lower, upper) that `solvers/minima.py` takes."""

from __future__ import annotations

import numpy as np
from scipy import optimize

from s2s.helpers.shadows import new_record
from s2s.helpers.solvers import real_values
from s2s.helpers.solvers_minima import bound_arrays
from s2s.ir import types as ty
from s2s.rules.inference import always
from s2s.rules.registry import define, discrete, provably
from s2s.rules.scipy._results import makes
from s2s.rules.solvers.checks import as_vector
from s2s.rules.solvers.steps import attach, held, is_varied

discrete(bound_arrays, infer=always(ty.numeric(ty.REAL, np.dtype(float), (2, None))))
makes(optimize.Bounds, optimize.Bounds)
makes(optimize.LinearConstraint, optimize.LinearConstraint)


# These make SciPy's own objects field by field, so that s2s sees what they hold.


def _moving(value, given, name):
    if not is_varied(given):
        return value
    value = real_values(value, name)
    return attach(value, np.asarray(given) + np.zeros(np.shape(value)))


def _with_limits(cls, made, lb, ub):
    own = new_record(cls)
    own.lb, own.ub = _moving(made.lb, lb, "lb"), _moving(made.ub, ub, "ub")
    own.keep_feasible = made.keep_feasible
    return own


@define(optimize.Bounds)
def _(lb=-np.inf, ub=np.inf, keep_feasible=False):
    return _with_limits(optimize.Bounds, held(optimize.Bounds, lb, ub, keep_feasible), lb, ub)


@define(optimize.LinearConstraint)
def _(A, lb=-np.inf, ub=np.inf, keep_feasible=False):
    made = held(optimize.LinearConstraint, A, lb, ub, keep_feasible)
    own = _with_limits(optimize.LinearConstraint, made, lb, ub)
    own.A = _moving(made.A, A, "A")
    return own


@define(optimize.NonlinearConstraint, always=True)
def _(fun, lb, ub, jac="2-point", hess=None, keep_feasible=False):
    own = new_record(optimize.NonlinearConstraint)
    own.fun, own.lb, own.ub, own.jac, own.keep_feasible = fun, lb, ub, jac, keep_feasible
    own.hess = optimize.BFGS() if hess is None else hess
    own.finite_diff_rel_step = own.finite_diff_jac_sparsity = None
    return own


def _spread(limit, n):
    return as_vector(limit) + np.zeros(n)


def two_sides(bounds, n):
    """The limits for a `Bounds`, or for the lower bounds and the upper as a pair."""
    if bounds is None:
        return None
    lower, upper = (bounds.lb, bounds.ub) if isinstance(bounds, optimize.Bounds) else bounds
    return None, _spread(lower, n), _spread(upper, n)


def _pairs(bounds, n):
    """The bounds of `minimize`: a `Bounds`, or for each unknown a pair that may hold None."""
    if not is_varied(bounds):
        found = bound_arrays(bounds, n)
        return found[0], found[1]
    if isinstance(bounds, optimize.Bounds):
        return _spread(bounds.lb, n), _spread(bounds.ub, n)
    lower = [-np.inf if pair[0] is None else pair[0] for pair in bounds]
    upper = [np.inf if pair[1] is None else pair[1] for pair in bounds]
    return _spread(lower, n), _spread(upper, n)


def _values(constraint, x):
    if isinstance(constraint, dict):
        return as_vector(constraint["fun"](x, *constraint.get("args", ())))
    if isinstance(constraint, optimize.LinearConstraint):
        return as_vector(constraint.A @ x)
    return as_vector(constraint.fun(x))


def _range(constraint, count):
    if isinstance(constraint, dict):
        return np.zeros(count), np.full(
            count, 0.0 if constraint["type"].lower() == "eq" else np.inf
        )
    return _spread(constraint.lb, count), _spread(constraint.ub, count)


def limits_of(bounds, constraints, x):
    """The limits for the arguments of `minimize`, or None if there are none."""
    several = constraints if isinstance(constraints, (list, tuple)) else (constraints,)
    if constraints is None or provably(len(several) == 0):
        if bounds is None:
            return None
        lower, upper = _pairs(bounds, len(x))
        return None, lower, upper
    (lower, upper), each = _pairs(bounds, len(x)), ()
    for constraint in several:
        low, high = _range(constraint, len(_values(constraint, x)))
        lower, upper = np.concatenate((lower, low)), np.concatenate((upper, high))
        each = each + (constraint,)  # unlike a list, a tuple keeps the type of each item

    def all_values(x):
        found = np.zeros(0)
        for constraint in each:
            found = np.concatenate((found, _values(constraint, x)))
        return found

    return all_values, lower, upper
