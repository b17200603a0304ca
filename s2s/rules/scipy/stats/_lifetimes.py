"""Distributions on a half line, each under its name in `scipy.stats`. See `_family.py`."""

import math

import numpy as np
from scipy import special

from s2s.helpers.scipy_stats import at_least_zero, positive
from s2s.rules.scipy.stats._continuous import (
    cauchy,
    expon,
    gamma,
    gumbel_r,
    laplace,
    logistic,
    lognorm,
    norm,
    weibull_min,
)
from s2s.rules.scipy.stats._family import (
    Continuous,
    ShapeA,
    ShapeB,
    ShapeC,
    ShapesAB,
    real,
    shifted_log,
    tail,
    valid_if,
)

# A cumulative hazard has the exponential distribution.


class lomax(ShapeC):
    low = 0

    def logpdf(z, c):
        return np.log(c) - (c + 1) * np.log1p(z)

    def mapped(z, c):
        return expon, c * np.log1p(z), ()


class genpareto(Continuous):
    def parameters(c, loc=0, scale=1):
        return (real(c),), loc, scale

    def support(c):
        return 0.0, np.where(c < 0, -1 / np.where(c < 0, c, 1.0), np.inf)

    def logpdf(z, c):
        return -(1 + c) * shifted_log(z, c)

    def mapped(z, c):
        return expon, shifted_log(z, c), ()


class gompertz(ShapeC):
    low = 0

    def logpdf(z, c):
        return np.log(c) + z - c * np.expm1(z)

    def mapped(z, c):
        return expon, c * np.expm1(z), ()


class genexpon(Continuous):
    low = 0

    def parameters(a, b, c, loc=0, scale=1):
        return (positive(a), positive(b), positive(c)), loc, scale

    def logpdf(z, a, b, c):
        return np.log(a - b * np.expm1(-c * z)) - genexpon.mapped(z, a, b, c)[1]

    def mapped(z, a, b, c):
        return expon, (a + b) * z + b * np.expm1(-c * z) / c, ()


class exponpow(ShapeB):
    low = 0

    def logpdf(z, b):
        return np.log(b) + special.xlogy(b - 1, z) + z**b - np.expm1(z**b)

    def mapped(z, b):
        return expon, np.expm1(z**b), ()


class exponweib(Continuous):
    low, decreasing = 0, True

    def parameters(a, c, loc=0, scale=1):
        return (positive(a), positive(c)), loc, scale

    def logpdf(z, a, c):
        return np.log(a) + special.xlogy(a - 1, weibull_min.cdf(z, c)) + weibull_min.logpdf(z, c)

    def mapped(z, a, c):
        return expon, -a * tail(weibull_min, "logcdf", z, (c,)), ()


class burr12(Continuous):
    low = 0

    def parameters(c, d, loc=0, scale=1):
        return (positive(c), positive(d)), loc, scale

    def logpdf(z, c, d):
        return np.log(c * d) + special.xlogy(c - 1, z) - (d + 1) * np.log1p(z**c)

    def mapped(z, c, d):
        return expon, -d * special.log_expit(-c * np.log(z)), ()


class burr(burr12):
    decreasing = True

    def logpdf(z, c, d):
        return np.log(c * d) + special.xlogy(c * d - 1, z) - (d + 1) * np.log1p(z**c)

    def mapped(z, c, d):
        return expon, -d * special.log_expit(c * np.log(z)), ()


class mielke(Continuous):
    low = 0

    def parameters(k, s, loc=0, scale=1):
        return (positive(k), positive(s)), loc, scale

    def logpdf(z, k, s):
        return burr.logpdf(z, s, k / s)

    def mapped(z, k, s):
        return burr, z, (s, k / s)


class kappa3(ShapeA):
    low = 0

    def logpdf(z, a):
        return np.log(a) - (1 + 1 / a) * np.log(a + z**a)

    def mapped(z, a):
        return burr, z * a ** (-1 / a), (a, 1 / a)


# The logarithm has a simpler distribution.


class fisk(ShapeC):
    low = 0

    def logpdf(z, c):
        return burr12.logpdf(z, c, 1.0)

    def mapped(z, c):
        return logistic, c * np.log(z), ()


class invweibull(ShapeC):
    low = 0

    def logpdf(z, c):
        return np.log(c / z) + gumbel_r.logpdf(c * np.log(z))

    def mapped(z, c):
        return gumbel_r, c * np.log(z), ()


class loglaplace(ShapeC):
    low = 0

    def logpdf(z, c):
        return np.log(c / 2) + special.xlogy(np.where(z < 1, c, -c) - 1, z)

    def mapped(z, c):
        return laplace, c * np.log(z), ()


class gibrat(Continuous):
    low = 0

    def logpdf(z):
        return lognorm.logpdf(z, 1.0)

    def mapped(z):
        return norm, np.log(z), ()


class powerlognorm(Continuous):
    low = 0

    def parameters(c, s, loc=0, scale=1):
        return (positive(c), positive(s)), loc, scale

    def logpdf(z, c, s):
        return np.log(c) + lognorm.logpdf(z, s) + (c - 1) * lognorm.logsf(z, s)

    def mapped(z, c, s):
        return expon, -c * lognorm.logsf(z, s), ()


# A power has the gamma distribution, or a ratio has Fisher's.


class gengamma(Continuous):
    low = 0

    def parameters(a, c, loc=0, scale=1):
        return (positive(a), valid_if(np.not_equal(c, 0), c)), loc, scale

    def logpdf(z, a, c):
        return np.log(np.abs(c)) + special.xlogy(a * c - 1, z) - z**c - special.gammaln(a)

    def cdf(z, a, c):
        return np.where(c > 0, gamma.cdf(z**c, a), gamma.sf(z**c, a))[()]

    def sf(z, a, c):
        return np.where(c > 0, gamma.sf(z**c, a), gamma.cdf(z**c, a))[()]


class halfgennorm(Continuous):
    low = 0

    def parameters(beta, loc=0, scale=1):
        return (positive(beta),), loc, scale

    def logpdf(z, beta):
        return -(z**beta) - special.gammaln(1 + 1 / beta)

    def mapped(z, beta):
        return gamma, z**beta, (1 / beta,)


class chi(Continuous):
    low = 0

    def parameters(df, loc=0, scale=1):
        return (positive(df),), loc, scale

    def logpdf(z, df):
        volume = special.gammaln(df / 2) + (df / 2 - 1) * math.log(2)
        return special.xlogy(df - 1, z) - z**2 / 2 - volume

    def mapped(z, df):
        return gamma, z**2 / 2, (df / 2,)


class maxwell(Continuous):
    low = 0

    def logpdf(z):
        return chi.logpdf(z, 3)

    def mapped(z):
        return chi, z, (3,)


class nakagami(Continuous):
    low = 0

    def parameters(nu, loc=0, scale=1):
        return (positive(nu),), loc, scale

    def logpdf(z, nu):
        return chi.logpdf(z * np.sqrt(2 * nu), 2 * nu) + np.log(2 * nu) / 2

    def mapped(z, nu):
        return gamma, nu * z**2, (nu,)


class levy(Continuous):
    low, decreasing = 0, True

    def logpdf(z):
        return -1.5 * np.log(z) - 0.5 / z - 0.5 * math.log(2 * math.pi)

    def mapped(z):
        return gamma, 0.5 / z, (0.5,)


class betaprime(ShapesAB):
    low = 0

    def logpdf(z, a, b):
        return special.xlogy(a - 1, z) - (a + b) * np.log1p(z) - special.betaln(a, b)

    def mapped(z, a, b):
        return f, z * b / a, (2 * a, 2 * b)


class f(Continuous):
    low = 0

    def parameters(dfn, dfd, loc=0, scale=1):
        return (positive(dfn), positive(dfd)), loc, scale

    def logpdf(z, dfn, dfd):
        return betaprime.logpdf(z * dfn / dfd, dfn / 2, dfd / 2) + np.log(dfn / dfd)

    def cdf(z, dfn, dfd):
        return special.fdtr(dfn, dfd, z)

    def sf(z, dfn, dfd):
        return special.fdtrc(dfn, dfd, z)


# The upper half of a symmetric distribution, or both halves folded over.


class halflogistic(Continuous):
    low = 0

    def logpdf(z):
        return logistic.logpdf(z) + math.log(2)

    def cdf(z):
        return np.tanh(z / 2)

    def sf(z):
        return 2 * logistic.sf(z)


class foldnorm(Continuous):
    low = 0

    def parameters(c, loc=0, scale=1):
        return (at_least_zero(c),), loc, scale

    def logpdf(z, c):
        return np.logaddexp(norm.logpdf(z - c), norm.logpdf(z + c))

    def cdf(z, c):
        return norm.cdf(z - c) - norm.sf(z + c)

    def sf(z, c):
        return norm.sf(z - c) + norm.sf(z + c)


class foldcauchy(foldnorm):
    def logpdf(z, c):
        return np.logaddexp(cauchy.logpdf(z - c), cauchy.logpdf(z + c))

    def cdf(z, c):
        return cauchy.cdf(z - c) - cauchy.sf(z + c)

    def sf(z, c):
        return cauchy.sf(z - c) + cauchy.sf(z + c)
