"""Discrete distributions, each under its name in `scipy.stats`.

A class here is only a namespace. Its formulas are read at whole numbers within the support.
"""

import numpy as np
from scipy import special

from s2s.helpers.scipy_stats import at_least_zero, positive, probability


def near_edge(found, p, factor, successes, failures):
    """A probability `found`, with p ** successes * (1 - p) ** failures spelled out at p = 0 or 1.

    Its logarithm has a pole there, but the probability itself has a finite slope. `factor` is the
    logarithm of the rest.
    """
    edge = (p == 0) | (p == 1)
    if not np.count_nonzero(edge):
        return found
    powers = p**successes * (1 - p) ** failures
    return np.where(edge, np.exp(np.minimum(factor, 700.0)) * powers, found)[()]


class Discrete:
    cancels = False  # whether `pmf` loses digits at large counts, which SciPy's does not


class poisson(Discrete):
    def parameters(mu, loc=0):
        return (at_least_zero(mu),), loc

    def support(mu):
        return 0, np.inf

    def logpmf(k, mu):
        return special.xlogy(k, mu) - special.gammaln(k + 1) - mu

    def pmf(k, mu):
        return near_edge(np.exp(poisson.logpmf(k, mu)), mu, -special.gammaln(k + 1) - mu, k, 0)

    def cdf(k, mu):
        return special.gammaincc(k + 1, mu)


class bernoulli(Discrete):
    def parameters(p, loc=0):
        return (probability(p),), loc

    def support(p):
        return 0, 1

    def logpmf(k, p):
        return special.xlogy(k, p) + special.xlog1py(1 - k, -p)

    def pmf(k, p):
        return (1 - k) * (1 - p) + k * p

    def cdf(k, p):
        return 1 - p


class binom(Discrete):
    cancels = True

    def parameters(n, p, loc=0):
        return (whole(n), probability(p)), loc

    def support(n, p):
        return 0, n

    def log_ways(k, n):
        return -special.betaln(k + 1, n - k + 1) - np.log1p(n)

    def logpmf(k, n, p):
        return binom.log_ways(k, n) + special.xlogy(k, p) + special.xlog1py(n - k, -p)

    def pmf(k, n, p):
        return near_edge(np.exp(binom.logpmf(k, n, p)), p, binom.log_ways(k, n), k, n - k)

    def cdf(k, n, p):
        return special.betaincc(k + 1, n - k, p)


class nbinom(Discrete):
    cancels = True

    def parameters(n, p, loc=0):
        return (positive(n), probability(positive(p))), loc

    def support(n, p):
        return 0, np.inf

    def log_ways(k, n):
        return -special.betaln(k + 1, n) - np.log(n + k)

    def logpmf(k, n, p):
        return nbinom.log_ways(k, n) + n * np.log(p) + special.xlog1py(k, -p)

    def pmf(k, n, p):
        return near_edge(np.exp(nbinom.logpmf(k, n, p)), p, nbinom.log_ways(k, n), n, k)

    def cdf(k, n, p):
        return special.betainc(n, k + 1, p)


class geom(Discrete):
    def parameters(p, loc=0):
        return (probability(positive(p)),), loc

    def support(p):
        return 1, np.inf

    def logpmf(k, p):
        return special.xlog1py(k - 1, -p) + np.log(p)

    def pmf(k, p):
        return (1 - p) ** (k - 1) * p

    def cdf(k, p):
        return np.where(p < 0.5, -np.expm1(k * np.log1p(-p)), 1 - (1 - p) ** k)[()]


def whole(n):
    return np.where(at_least_zero(n) == np.floor(n), np.floor(n), np.nan)
