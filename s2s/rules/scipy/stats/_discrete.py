"""Discrete distributions, each under its name in `scipy.stats`.

A class here is only a namespace. Its formulas are read at whole numbers within the support.
"""

import numpy as np
from scipy import special

from s2s.api.markers import stop_gradient
from s2s.helpers.scipy_stats import at_least_zero, counts_up_to, positive, probability
from s2s.rules.scipy.stats._family import valid_if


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
    direct = True  # whether the formulas give SciPy's values, or only the derivatives
    cancels = False  # whether `pmf` loses digits at large counts, which SciPy's does not
    pmf = cdf = sf = None  # without them, the probabilities come from `logpmf` and are summed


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

    def sf(k, mu):
        return special.gammainc(k + 1, mu)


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

    def sf(k, p):
        return p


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

    def sf(k, n, p):
        return special.betainc(k + 1, n - k, p)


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

    def sf(k, n, p):
        return special.betaincc(n, k + 1, p)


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

    def sf(k, p):
        return np.where(p < 0.5, np.exp(k * np.log1p(-p)), (1 - p) ** k)[()]


class betabinom(Discrete):
    direct = False

    def parameters(n, a, b, loc=0):
        return (whole(n), positive(a), positive(b)), loc

    def support(n, a, b):
        return 0, n

    def logpmf(k, n, a, b):
        return binom.log_ways(k, n) + special.betaln(k + a, n - k + b) - special.betaln(a, b)


class betanbinom(betabinom):
    def support(n, a, b):
        return 0, np.inf

    def logpmf(k, n, a, b):
        return nbinom.log_ways(k, n) + special.betaln(a + n, b + k) - special.betaln(a, b)


class logser(Discrete):
    direct = False

    def parameters(p, loc=0):
        return (valid_if(np.less(p, 1), positive(p)),), loc

    def support(p):
        return 1, np.inf

    def logpmf(k, p):
        return k * np.log(p) - np.log(-k * np.log1p(-p))


class yulesimon(Discrete):
    direct = False

    def parameters(alpha, loc=0):
        return (positive(alpha),), loc

    def support(alpha):
        return 1, np.inf

    def logpmf(k, alpha):
        return np.log(alpha) + special.betaln(k, alpha + 1)

    def cdf(k, alpha):
        return 1 - yulesimon.sf(k, alpha)

    def sf(k, alpha):
        return k * special.beta(k, alpha + 1)


class zipfian(Discrete):
    direct = False

    def parameters(a, n, loc=0):
        return (at_least_zero(a), whole(n)), loc

    def support(a, n):
        return 1, n

    def logpmf(k, a, n):
        ranks = counts_up_to(n - 1, stop_gradient(a)) + 1
        return -a * np.log(k) - np.log(np.sum(np.where(ranks <= n, ranks**-a, 0.0), axis=0))


class planck(Discrete):
    direct = False

    def parameters(lambda_, loc=0):
        return (positive(lambda_),), loc

    def support(rate):
        return 0, np.inf

    def logpmf(k, rate):
        return np.log(-np.expm1(-rate)) - rate * k

    def cdf(k, rate):
        return -np.expm1(-rate * (k + 1))

    def sf(k, rate):
        return np.exp(-rate * (k + 1))


class boltzmann(Discrete):
    direct = False

    def parameters(lambda_, N, loc=0):
        return (positive(lambda_), whole(N)), loc

    def support(rate, n):
        return 0, n - 1

    def logpmf(k, rate, n):
        return planck.logpmf(k, rate) - np.log(planck.cdf(n - 1, rate))

    def cdf(k, rate, n):
        return planck.cdf(k, rate) / planck.cdf(n - 1, rate)

    def sf(k, rate, n):
        return planck.sf(k, rate) * planck.cdf(n - k - 2, rate) / planck.cdf(n - 1, rate)


class dlaplace(Discrete):
    direct = False

    def parameters(a, loc=0):
        return (positive(a),), loc

    def support(a):
        return -np.inf, np.inf

    def logpmf(k, a):
        return np.log(np.tanh(a / 2)) - a * np.abs(k)

    def cdf(k, a):
        beyond = np.exp(-a * np.where(k < 0, -k - 1, k)) * special.expit(-a)
        return np.where(k < 0, beyond, 1 - beyond)[()]

    def sf(k, a):
        return dlaplace.cdf(-k - 1, a)


class skellam(Discrete):
    direct = False

    def parameters(mu1, mu2, loc=0):
        return (positive(mu1), positive(mu2)), loc

    def support(mu1, mu2):
        return -np.inf, np.inf

    def logpmf(k, mu1, mu2):
        bessel = np.log(special.ive(np.abs(k), 2 * np.sqrt(mu1 * mu2)))
        return bessel + k / 2 * np.log(mu1 / mu2) - (np.sqrt(mu1) - np.sqrt(mu2)) ** 2

    def cdf(k, mu1, mu2):
        def given_second(j):
            return np.where(k + j < 0, 0.0, poisson.cdf(np.maximum(k + j, 0), mu1))

        return poisson_mean(given_second, mu2, np.abs(k), mu1)

    def sf(k, mu1, mu2):
        return skellam.cdf(-k - 1, mu2, mu1)


def whole(n):
    return np.where(at_least_zero(n) == np.floor(n), np.floor(n), np.nan)


def poisson_mean(term, mu, reach, *others):
    """The mean of term(j) over a Poisson count j. The term broadcasts j against `others`.

    In a far tail, the terms that matter may lie beyond the mean by as much as `reach`.
    """
    middle = stop_gradient(mu + reach)
    j = counts_up_to(middle + 12 * np.sqrt(middle) + 30, *stop_gradient(others))
    return np.sum(poisson.pmf(j, mu) * term(j), axis=0)
