"""Hypergeometric functions and orthogonal polynomials, in their last argument."""

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide
from s2s.rules.registry import elementwise, provably
from s2s.rules.scipy.special._arguments import floating, widened


def scaled(factor, series):
    """factor * series. A factor of zero means a constant function, even if the series diverges."""
    return (
        factor * series
        if provably(factor != 0)
        else np.where(factor == 0, 0.0, factor * series)[()]
    )


@elementwise(special.hyp0f1, wrt="z", pole=True, overflows=True)
def _(v, z):
    v = floating(v)
    return None, special.hyp0f1(v + 1, z) / v


@elementwise(special.hyp1f1, wrt="x", pole=True, overflows=True)
def _(a, b, x):
    a, b = floating(a), floating(b)
    return None, None, scaled(divide(a, b), special.hyp1f1(a + 1, b + 1, x))


@elementwise(special.hyp2f1, wrt="z", pole=True)
def _(a, b, c, z):
    a, b, c = floating(a), floating(b), floating(c)
    return None, None, None, scaled(divide(a * b, c), special.hyp2f1(a + 1, b + 1, c + 1, z))


@elementwise(special.hyperu, wrt="x", pole=True)
def _(a, b, x):
    a, b = floating(a), floating(b)
    return None, None, scaled(-a, special.hyperu(a + 1, b + 1, x))


def lowered(polynomial, n, *args):
    """The polynomial of degree n - 1, which is zero when n is 0."""
    n = widened(n)
    return (n != 0) * polynomial(n - 1 + (n == 0), *args)


@elementwise(special.eval_legendre, wrt="x")
def _(n, x):
    n = widened(n)
    n = n - (n < -0.5) * (2 * n + 1)  # P(-n - 1) = P(n)
    return None, (n + 1) / 2 * lowered(special.eval_jacobi, n, 1, 1, x)


@elementwise(special.eval_chebyt, wrt="x")
def _(n, x):
    n = widened(n)
    return None, n * special.eval_chebyu(n - 1, x)


@elementwise(special.eval_chebyu, wrt="x")
def _(n, x):
    above = widened(n) + 1  # U(n - 1) is odd in n
    sign = (above > 0) * 1 - (above < 0)
    return None, 2 * sign * lowered(special.eval_gegenbauer, abs(above) - 1 + (above == 0), 2, x)


@elementwise(special.eval_gegenbauer, wrt="x")
def _(n, alpha, x):
    alpha = floating(alpha)
    return None, None, 2 * alpha * lowered(special.eval_gegenbauer, n, alpha + 1, x)


@elementwise(special.eval_jacobi, wrt="x")
def _(n, alpha, beta, x):
    n, alpha, beta = widened(n), floating(alpha), floating(beta)
    lower = lowered(special.eval_jacobi, n, alpha + 1, beta + 1, x)
    return None, None, None, (n + alpha + beta + 1) / 2 * lower


@elementwise(special.eval_hermite, wrt="x")
def _(n, x):
    n = widened(n)
    return None, 2 * n * special.eval_hermite(np.abs(n - 1), x)


@elementwise(special.eval_hermitenorm, wrt="x")
def _(n, x):
    n = widened(n)
    return None, n * special.eval_hermitenorm(np.abs(n - 1), x)


@elementwise(special.eval_laguerre, wrt="x")
def _(n, x):
    return None, -lowered(special.eval_genlaguerre, n, 1, x)


@elementwise(special.eval_genlaguerre, wrt="x")
def _(n, alpha, x):
    alpha = floating(alpha)
    return None, None, -lowered(special.eval_genlaguerre, n, alpha + 1, x)
