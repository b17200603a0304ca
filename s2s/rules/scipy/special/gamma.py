"""The gamma and beta functions, and their relatives."""

import math

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide
from s2s.helpers.scipy_special import beta_density, gamma_density, rgamma_slope, trigamma
from s2s.rules.registry import define, elementwise, stepwise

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
    return None, special.polygamma(n + 1, x)


@elementwise(special.zeta, wrt="q", pole=True)
def _(x, q):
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
    upper = special.psi(z + m)
    return out * (upper - special.psi(z)), out * upper


@elementwise(special.binom, pole=True, overflows=True)
def _(n, k, out):
    rest = special.psi(n - k + 1)
    return out * (special.psi(n + 1) - rest), out * (rest - special.psi(k + 1))


@define(special.comb)
def comb(N, k):
    N, k = np.asarray(N), np.asarray(k)
    return np.where((k >= 0) & (k <= N), special.binom(N, k), 0.0)[()]


@elementwise(special.beta, pole=True, overflows=True)
def _(a, b, out):
    both = special.psi(a + b)
    return out * (special.psi(a) - both), out * (special.psi(b) - both)


@elementwise(special.betaln, pole=True)
def _(a, b):
    both = special.psi(a + b)
    return special.psi(a) - both, special.psi(b) - both


# The incomplete functions are distribution functions, so their slopes are densities.


@elementwise(special.gammainc, wrt="x", pole=True, saturates=True)
def _(a, x):
    return None, gamma_density(a, x)


@elementwise(special.gammaincc, wrt="x", pole=True, saturates=True)
def _(a, x):
    return None, -gamma_density(a, x)


@elementwise(special.gammaincinv, wrt="y", pole=True)
def _(a, y, out):
    return None, divide(1, gamma_density(a, out))


@elementwise(special.gammainccinv, wrt="y", pole=True)
def _(a, y, out):
    return None, divide(-1, gamma_density(a, out))


@elementwise(special.betainc, wrt="x", pole=True)
def _(a, b, x):
    return None, None, beta_density(a, b, x)


@elementwise(special.betaincc, wrt="x", pole=True)
def _(a, b, x):
    return None, None, -beta_density(a, b, x)


@elementwise(special.betaincinv, wrt="y", pole=True)
def _(a, b, y, out):
    return None, None, divide(1, beta_density(a, b, out))


@elementwise(special.betainccinv, wrt="y", pole=True)
def _(a, b, y, out):
    return None, None, divide(-1, beta_density(a, b, out))


@elementwise(special.stdtr, wrt="t", pole=True, saturates=True)
def _(df, t):
    logarithm = -(df + 1) / 2 * np.log1p(t * t / df) - special.betaln(df / 2, 0.5)
    return None, np.exp(logarithm) / df**0.5


@elementwise(special.chdtr, wrt="x", pole=True, saturates=True)
def _(v, x):
    return None, gamma_density(v / 2, x / 2) / 2


@elementwise(special.chdtrc, wrt="x", pole=True, saturates=True)
def _(v, x):
    return None, -gamma_density(v / 2, x / 2) / 2
