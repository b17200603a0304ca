"""The gamma and beta functions, and their relatives."""

import math

import numpy as np
from scipy import special

from s2s.helpers.scipy_special import (
    binom_slope,
    digamma_rise,
    poch_slope,
    rgamma_slope,
    trigamma,
)
from s2s.rules.registry import define, elementwise, stepwise
from s2s.rules.scipy.special._arguments import floating

stepwise(special.gammasgn)


@elementwise(special.gamma, pole=True, overflows=True)
def _(x, out):
    return out * special.psi(x)


@elementwise(special.gammaln, special.loggamma, pole=True)
def _(x):
    return special.psi(x)


@elementwise(special.rgamma, pole=True, saturates=True)
def _(x, out):
    return rgamma_slope(x, out)


@elementwise(special.psi, pole=True)
def _(x):
    return trigamma(x)


@elementwise(special.polygamma, wrt="x", pole=True)
def _(n, x):
    return None, special.polygamma(floating(n) + 1, x)


@elementwise(special.zeta, wrt="q", pole=True)
def _(x, q):
    x = floating(x)
    return None, -x * special.zeta(x + 1, q)


@define(special.multigammaln)
def multigammaln(a, d):
    if np.any(np.less_equal(a, 0.5 * (d - 1))):
        raise ValueError("condition a > 0.5 * (d - 1) not met")
    terms = special.gammaln(np.expand_dims(a, -1) - np.arange(d) / 2)
    return d * (d - 1) / 4 * math.log(math.pi) + np.sum(terms, axis=-1)


@define(special.factorial)
def factorial(n):
    n = np.asarray(n, float)
    return np.where(n < 0, 0.0, special.gamma(n + 1))[()]


@elementwise(special.poch, pole=True, overflows=True)
def _(z, m, out):
    z, m = floating(z), floating(m)
    return poch_slope(z, m, out), out * special.psi(z + m)


@elementwise(special.binom, pole=True, overflows=True)
def _(n, k, out):
    # binom(n, k) = binom(n, n - k), so the slope in k is a difference of two slopes in n.
    n, k = floating(n), floating(k)
    return binom_slope(n, k, out), binom_slope(n, n - k, out) - binom_slope(n, k, out)


@define(special.comb)
def comb(N, k, *, repetition=False):
    N, k = floating(N), floating(k)
    if repetition:
        return np.where((k == 0) & (N >= 0), 1.0, special.binom(N + k - 1, k))[()]
    return np.where((k >= 0) & (k <= N), special.binom(N, k), 0.0)[()]


@elementwise(special.beta, pole=True, overflows=True)
def _(a, b, out):
    a, b = floating(a), floating(b)
    return -out * digamma_rise(a, b), -out * digamma_rise(b, a)


@elementwise(special.betaln, pole=True)
def _(a, b):
    a, b = floating(a), floating(b)
    return -digamma_rise(a, b), -digamma_rise(b, a)
