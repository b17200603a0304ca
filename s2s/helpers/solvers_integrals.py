"""Helpers for the derivatives of integrals."""

import functools

import numpy as np
from scipy import integrate

from s2s.helpers.checks import NotDifferentiable


def quad_each(f, size, a, b, **options):
    """Integrate each entry of a vector function. They share the evaluations at common nodes."""
    at = functools.cache(f)
    return np.array(
        [integrate.quad(lambda t, k: at(t)[k], a, b, (k,), **options)[0] for k in range(size)]
    )


def check_solved(success, message):
    if not success:
        raise NotDifferentiable(f"the sensitivity equations could not be solved: {message}")
