"""Helpers for the derivatives of roots and integrals."""

import numpy as np

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.shadows import is_numeric


def real_values(x, solver, ndim=None):
    """Check that a solver has given a real number or array."""
    if not is_numeric(x) or np.iscomplexobj(x) or ndim not in (None, np.ndim(x)):
        raise NotDifferentiable(f"`{solver}` must give a real number or a real NumPy array")
    return x


def inverse_or_nan(jacobian, size):
    """The inverse of the Jacobian of `size` equations. It is NaN where there is none."""
    if np.size(jacobian) != size * size:
        raise NotDifferentiable(f"the residual must have {size} entries, one for each unknown")
    try:
        return np.linalg.inv(np.reshape(jacobian, (size, size)))
    except np.linalg.LinAlgError:
        return np.full((size, size), np.nan)


def is_converged(step, x):
    """Whether one more step of Newton's method would hardly move x."""
    return not np.any(np.isfinite(x) & ~(np.abs(step) <= 1e-2 * np.maximum(np.abs(x), 1.0)))


def through_root(derivative, converged, solver):
    """Check that a derivative passes only through a solve that succeeded."""
    if not converged and np.any(derivative):
        raise NotDifferentiable(f"`{solver}` did not find a simple root, so it has no derivative")
    return derivative


def check_diagonal(product, expected, solver):
    if not np.allclose(product, expected, equal_nan=True):
        raise NotDifferentiable(f"`{solver}` needs an elementwise function; use fsolve")
