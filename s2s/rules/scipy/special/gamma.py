"""The gamma and beta functions, and their relatives."""

import math

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide
from s2s.helpers.scipy_special import (
    beta_density,
    binom_slope,
    digamma_rise,
    gamma_density,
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


# The incomplete functions are distribution functions, so their slopes are densities.


@elementwise(special.gammainc, wrt="x", pole=True, saturates=True, takes_infinity=True)
def _(a, x):
    return None, gamma_density(floating(a), x)


@elementwise(special.gammaincc, wrt="x", pole=True, saturates=True, takes_infinity=True)
def _(a, x):
    return None, -gamma_density(floating(a), x)


@elementwise(special.gammaincinv, wrt="y", pole=True)
def _(a, y, out):
    return None, divide(1, gamma_density(floating(a), out))


@elementwise(special.gammainccinv, wrt="y", pole=True)
def _(a, y, out):
    return None, divide(-1, gamma_density(floating(a), out))


@elementwise(special.betainc, wrt="x", pole=True)
def _(a, b, x):
    return None, None, beta_density(floating(a), floating(b), x)


@elementwise(special.betaincc, wrt="x", pole=True)
def _(a, b, x):
    return None, None, -beta_density(floating(a), floating(b), x)


@elementwise(special.betaincinv, wrt="y", pole=True)
def _(a, b, y, out):
    return None, None, divide(1, beta_density(floating(a), floating(b), out))


@elementwise(special.betainccinv, wrt="y", pole=True)
def _(a, b, y, out):
    return None, None, divide(-1, beta_density(floating(a), floating(b), out))


@elementwise(special.stdtr, wrt="t", pole=True, saturates=True, takes_infinity=True)
def _(df, t):
    df = np.minimum(floating(df), 1e30)  # as good as infinite
    logarithm = -(df + 1) / 2 * np.log1p(t * t / df) - special.betaln(df / 2, 0.5)
    return None, np.exp(logarithm) / df**0.5


@elementwise(special.chdtr, wrt="x", pole=True, saturates=True, takes_infinity=True)
def _(v, x):
    return None, gamma_density(floating(v) / 2, x / 2) / 2


@elementwise(special.chdtrc, wrt="x", pole=True, saturates=True, takes_infinity=True)
def _(v, x):
    return None, -gamma_density(floating(v) / 2, x / 2) / 2
