"""The incomplete gamma and beta functions, their inverses, and the distributions made of them.

Each is a distribution function, so its slope in the point is a density. An inverse keeps the
probability fixed, so the point moves by the slope in the shape over minus the density.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide
from s2s.helpers.scipy_incomplete import betainc_derivative, gammainc_derivative
from s2s.helpers.scipy_special import beta_density, gamma_density, ratio_or_zero
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import shape_of
from s2s.rules.registry import define, elementwise
from s2s.rules.scipy.special._arguments import floating

_CUMULATIVE: dict[str, Any] = {"pole": True, "saturates": True, "takes_infinity": True}


def _doubles(*args: Value) -> Type:
    return ty.numeric(ty.REAL, np.dtype(float), ty.broadcast(map(shape_of, args)))


@elementwise(gammainc_derivative, wrt="a x", infer=_doubles, **_CUMULATIVE)
def _(a, x, i, k):
    return gammainc_derivative(a, x, i + 1, k), gammainc_derivative(a, x, i, k + 1), None, None


@elementwise(betainc_derivative, wrt="a b x", infer=_doubles, pole=True)
def _(a, b, x, i, j, k):
    in_a, in_b = betainc_derivative(a, b, x, i + 1, j, k), betainc_derivative(a, b, x, i, j + 1, k)
    return in_a, in_b, betainc_derivative(a, b, x, i, j, k + 1), None, None, None


def gamma_slopes(a, x):
    return gammainc_derivative(a, x, 1, 0), gamma_density(floating(a), x)


def beta_slopes(a, b, x):
    in_a, in_b = betainc_derivative(a, b, x, 1, 0, 0), betainc_derivative(a, b, x, 0, 1, 0)
    return in_a, in_b, beta_density(floating(a), floating(b), x)


def student_slopes(df, t):
    """From stdtr(df, -|t|) = betainc(df / 2, 1 / 2, df / (df + t²)) / 2."""
    df, t = np.minimum(floating(df), 1e30), floating(t)  # as good as infinite
    far = np.abs(t) > 1e100
    spread = np.log1p(np.square(np.where(far, 0.0, t)) / df)
    spread = np.where(far, 2 * np.log(np.abs(np.where(far, t, 1.0))) - np.log(df), spread)
    density = np.exp(-(df + 1) / 2 * spread - special.betaln(df / 2, 0.5)) / df**0.5
    # Of the argument and its complement, the smaller has more digits. Near zero it is linear in t.
    near, small = np.abs(t) < 1e-9, spread < 0.7
    inner = np.where(small & ~near, -np.expm1(-spread), 0.0)
    tail = betainc_derivative(df / 2, 0.5, np.where(small, 0.0, np.exp(-spread)), 1, 0, 0)
    tail = tail - betainc_derivative(0.5, df / 2, inner, 0, 1, 0)
    rise = near * (special.psi((df + 1) / 2) - special.psi(df / 2))
    stretch = np.where(np.isinf(t), 0.0, t) * density * (rise - 1 / df) / 2
    return stretch - np.sign(t) * tail / 4, density


def _with_inverse(function, inverse, slopes, sign, **traits):
    """`slopes` gives the partials of the distribution function, and `sign` is -1 for its rest."""

    def of_one_shape(a, x):
        in_a, density = slopes(a, x)
        return (in_a, density) if sign > 0 else (-in_a, -density)

    def of_two_shapes(a, b, x):
        in_a, in_b, density = slopes(a, b, x)
        return (in_a, in_b, density) if sign > 0 else (-in_a, -in_b, -density)

    def inverse_of_one_shape(a, y, out):
        in_a, density = slopes(a, out)
        return -ratio_or_zero(in_a, density), divide(sign, density)

    def inverse_of_two_shapes(a, b, y, out):
        in_a, in_b, density = slopes(a, b, out)
        return -ratio_or_zero(in_a, density), -ratio_or_zero(in_b, density), divide(sign, density)

    one = function.nin == 2
    elementwise(function, **traits)(of_one_shape if one else of_two_shapes)
    elementwise(inverse, pole=True)(inverse_of_one_shape if one else inverse_of_two_shapes)


def chi_square_slopes(v, x):
    in_a, density = gamma_slopes(floating(v) / 2, floating(x) / 2)
    return in_a / 2, density / 2


_with_inverse(special.gammainc, special.gammaincinv, gamma_slopes, 1, **_CUMULATIVE)
_with_inverse(special.gammaincc, special.gammainccinv, gamma_slopes, -1, **_CUMULATIVE)
_with_inverse(special.betainc, special.betaincinv, beta_slopes, 1, pole=True)
_with_inverse(special.betaincc, special.betainccinv, beta_slopes, -1, pole=True)
_with_inverse(special.stdtr, special.stdtrit, student_slopes, 1, **_CUMULATIVE)
_with_inverse(special.chdtrc, special.chdtri, chi_square_slopes, -1, **_CUMULATIVE)
elementwise(special.chdtr, **_CUMULATIVE)(chi_square_slopes)


def fisher_slopes(dfn, dfd, x):
    """From fdtr(dfn, dfd, x) = betainc(dfn / 2, dfd / 2, odds / (1 + odds))."""
    dfn, dfd, x = floating(dfn), floating(dfd), floating(x)
    odds = dfn * np.where(x == np.inf, 1.0, x) / dfd
    low = odds < 1  # of the argument and its complement, the smaller has more digits
    a, b = np.where(low, dfn, dfd) / 2, np.where(low, dfd, dfn) / 2
    in_a, in_b, density = beta_slopes(a, b, np.where(low, odds, 1.0) / (1 + odds))
    density = density / (1 + odds) / (1 + odds)
    stretch = odds * np.where(odds == 0, 0.0, density)
    in_dfn, in_dfd = np.where(low, in_a, -in_b) / 2, np.where(low, in_b, -in_a) / 2
    in_dfn, in_dfd, finite = in_dfn + stretch / dfn, in_dfd - stretch / dfd, x != np.inf
    return finite * in_dfn, finite * in_dfd, finite * density * dfn / dfd


_with_inverse(special.fdtr, special.fdtri, fisher_slopes, 1, **_CUMULATIVE)


@elementwise(special.fdtrc, **_CUMULATIVE)
def _(dfn, dfd, x):
    in_dfn, in_dfd, density = fisher_slopes(dfn, dfd, x)
    return -in_dfn, -in_dfd, -density


@define(special.gdtr)
def _(a, b, x, /):
    return special.gammainc(b, floating(a) * floating(x))


@define(special.gdtrc)
def _(a, b, x, /):
    return special.gammaincc(b, floating(a) * floating(x))


def _of_counts(function, sign):
    """`function` sums the probabilities of the counts up to k, or of those above if `sign` is 1."""

    def poisson(k, m):
        return None, sign * gamma_density(np.floor(floating(k)) + 1, m)

    def binomial(k, n, p):
        k, n = np.floor(floating(k)), np.floor(floating(n))
        density = beta_density(k + 1, np.maximum(n - k, 1), p)
        return None, None, sign * np.where(k < n, density, 0.0)[()]

    def negative_binomial(k, n, p):
        return None, None, -sign * beta_density(np.floor(floating(n)), np.floor(floating(k)) + 1, p)

    rule = {"p": poisson, "b": binomial, "n": negative_binomial}[function.__name__[0]]
    elementwise(function, wrt="m" if rule is poisson else "p", pole=True)(rule)


for _name in ("pdtr", "bdtr", "nbdtr"):
    _of_counts(getattr(special, _name), -1)
    _of_counts(getattr(special, _name + "c"), 1)
