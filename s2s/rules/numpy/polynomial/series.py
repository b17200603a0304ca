"""Series of powers and of orthogonal polynomials.

Each basis obeys P[n + 1] = a P[n] - c P[n - 1], and is stated by a and c (DLMF 18.9). The factor a
uses x just as NumPy does, so that the two agree even where small integers wrap round.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial

from s2s.rules.registry import define, provably
from s2s.rules.sequences import as_numbers


def _powers(n, x):
    return x, 0


def _chebyshev(n, x):
    return (2 if n else 1) * x, 1


def _legendre(n, x):
    return (2 * n + 1) / (n + 1) * x, n / (n + 1)


def _hermite(n, x):
    return 2 * x, 2 * n


def _hermite_e(n, x):
    return x, n


def _laguerre(n, x):
    return (2 * n + 1 - x) / (n + 1), n / (n + 1)


def _next(recurrence, n, x, current, previous):
    a, c = recurrence(n, x)
    return a * current - c * previous


def _coefficients(c, x, tensor):
    """With `tensor`, each series that `c` holds is evaluated at every x."""
    c = np.atleast_1d(c) * 1.0
    return c[(...,) + (None,) * np.ndim(x)] if tensor and not provably(c.ndim == 1) else c


def _define_basis(module: Any, prefix: str, recurrence: Any) -> None:
    evaluate = getattr(module, f"{prefix}val")

    @define(evaluate, own_formula=True)
    def value(x, c, tensor=True):
        x = as_numbers(x)
        c = _coefficients(c, x, tensor)
        previous = 0.0 * x
        current = previous + 1
        total = c[0] * current
        for n in range(len(c) - 1):
            previous, current = current, _next(recurrence, n, x, current, previous)
            total = total + c[n + 1] * current
        return total

    @define(getattr(module, f"{prefix}val2d"), own_formula=True)
    def value_2d(x, y, c):
        if np.shape(x) != np.shape(y):
            raise ValueError("x, y are incompatible")
        return evaluate(y, evaluate(x, c), tensor=False)

    @define(getattr(module, f"{prefix}vander"), own_formula=True)
    def vandermonde(x, deg):
        x = np.atleast_1d(x) * 1.0
        previous, columns = np.zeros_like(x), [np.ones_like(x)]
        for n in range(deg):
            columns.append(_next(recurrence, n, x, columns[n], previous))
            previous = columns[n]
        return np.stack(columns, axis=-1)


_define_basis(polynomial, "poly", _powers)
_define_basis(chebyshev, "cheb", _chebyshev)
_define_basis(legendre, "leg", _legendre)
_define_basis(hermite, "herm", _hermite)
_define_basis(hermite_e, "herme", _hermite_e)
_define_basis(laguerre, "lag", _laguerre)


@define(polynomial.polyval)
def _(x, c, tensor=True):
    # Horner's rule, which is what NumPy runs.
    x = as_numbers(x)
    c = _coefficients(c, x, tensor)
    total = c[-1] + x * 0
    for n in range(len(c) - 2, -1, -1):
        total = c[n] + total * x
    return total


@define(polynomial.polyvalfromroots)
def _(x, r, tensor=True):
    x = as_numbers(x)
    roots = np.atleast_1d(r) * 1.0
    return np.prod(x - (roots[(...,) + (None,) * np.ndim(x)] if tensor else roots), axis=0)


@define(polynomial.Polynomial.__call__)
def _(series, arg):
    """A call of a series object, such as `Chebyshev.fit` gives. The classes share this method."""
    shift = np.asarray(series.mapparms())
    x, c = shift[0] + shift[1] * as_numbers(arg), np.ravel(series.coef)
    return type(series)._val(x, c)
