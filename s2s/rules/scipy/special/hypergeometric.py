"""Hypergeometric functions and orthogonal polynomials, in their last argument."""

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide
from s2s.rules.registry import elementwise


@elementwise(special.hyp0f1, wrt="z", pole=True, overflows=True)
def _(v, z):
    return None, special.hyp0f1(v + 1, z) / v


@elementwise(special.hyp1f1, wrt="x", pole=True, overflows=True)
def _(a, b, x):
    return None, None, divide(a, b) * special.hyp1f1(a + 1, b + 1, x)


@elementwise(special.hyp2f1, wrt="z", pole=True)
def _(a, b, c, z):
    return None, None, None, divide(a * b, c) * special.hyp2f1(a + 1, b + 1, c + 1, z)


@elementwise(special.hyperu, wrt="x", pole=True)
def _(a, b, x):
    return None, None, -a * special.hyperu(a + 1, b + 1, x)


def lowered(polynomial, n, *args):
    """The polynomial of degree n - 1, which is zero when n is 0."""
    return (n != 0) * polynomial(n - 1 + (n == 0), *args)


@elementwise(special.eval_legendre, wrt="x")
def _(n, x):
    return None, (n + 1) / 2 * lowered(special.eval_jacobi, n, 1, 1, x)


@elementwise(special.eval_chebyt, wrt="x")
def _(n, x):
    return None, n * special.eval_chebyu(n - 1, x)


@elementwise(special.eval_chebyu, wrt="x")
def _(n, x):
    return None, 2 * lowered(special.eval_gegenbauer, n, 2, x)


@elementwise(special.eval_gegenbauer, wrt="x")
def _(n, alpha, x):
    return None, None, 2 * alpha * lowered(special.eval_gegenbauer, n, alpha + 1, x)


@elementwise(special.eval_jacobi, wrt="x")
def _(n, alpha, beta, x):
    lower = lowered(special.eval_jacobi, n, alpha + 1, beta + 1, x)
    return None, None, None, (n + alpha + beta + 1) / 2 * lower


@elementwise(special.eval_hermite, wrt="x")
def _(n, x):
    return None, 2 * n * special.eval_hermite(np.abs(n - 1), x)


@elementwise(special.eval_hermitenorm, wrt="x")
def _(n, x):
    return None, n * special.eval_hermitenorm(np.abs(n - 1), x)


@elementwise(special.eval_laguerre, wrt="x")
def _(n, x):
    return None, -lowered(special.eval_genlaguerre, n, 1, x)


@elementwise(special.eval_genlaguerre, wrt="x")
def _(n, alpha, x):
    return None, None, -lowered(special.eval_genlaguerre, n, alpha + 1, x)
