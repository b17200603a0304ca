"""Discrete distributions, each under its name in `scipy.stats`.

A class here is only a namespace. Its formulas are read at whole numbers within the support.
"""

import numpy as np
from scipy import special

from s2s.helpers.scipy_stats import at_least_zero, positive, probability


class poisson:
    def parameters(mu, loc=0):
        return (at_least_zero(mu),), loc

    def support(mu):
        return 0, np.inf

    def logpmf(k, mu):
        return special.xlogy(k, mu) - special.gammaln(k + 1) - mu

    def cdf(k, mu):
        return special.gammaincc(k + 1, mu)


class bernoulli:
    def parameters(p, loc=0):
        return (probability(p),), loc

    def support(p):
        return 0, 1

    def logpmf(k, p):
        return special.xlogy(k, p) + special.xlog1py(1 - k, -p)

    def cdf(k, p):
        return 1 - p


class binom:
    def parameters(n, p, loc=0):
        return (whole(n), probability(p)), loc

    def support(n, p):
        return 0, n

    def logpmf(k, n, p):
        ways = -special.betaln(k + 1, n - k + 1) - np.log1p(n)
        return ways + special.xlogy(k, p) + special.xlog1py(n - k, -p)

    def cdf(k, n, p):
        return special.betaincc(k + 1, n - k, p)


class nbinom:
    def parameters(n, p, loc=0):
        return (positive(n), probability(positive(p))), loc

    def support(n, p):
        return 0, np.inf

    def logpmf(k, n, p):
        ways = -special.betaln(k + 1, n) - np.log(n + k)
        return ways + n * np.log(p) + special.xlog1py(k, -p)

    def cdf(k, n, p):
        return special.betainc(n, k + 1, p)


class geom:
    def parameters(p, loc=0):
        return (probability(positive(p)),), loc

    def support(p):
        return 1, np.inf

    def logpmf(k, p):
        return special.xlog1py(k - 1, -p) + np.log(p)

    def cdf(k, p):
        return -np.expm1(k * np.log1p(-p))


def whole(n):
    return np.where(at_least_zero(n) == np.floor(n), np.floor(n), np.nan)
