"""The commonest continuous distributions, each under its name in `scipy.stats`.

Their formulas give the value as well as the derivative. `_family.py` says what a class may hold.
"""

import math

import numpy as np
from scipy import special

from s2s.helpers.scipy_stats import at_least_zero, positive, skew_normal_cdf
from s2s.rules.scipy.stats._family import Direct, logarithm


class norm(Direct):
    def logpdf(z):
        return -0.5 * z**2 - 0.5 * math.log(2 * math.pi)

    def cdf(z):
        return special.ndtr(z)

    def sf(z):
        return special.ndtr(-z)

    def logcdf(z):
        return special.log_ndtr(z)

    def logsf(z):
        return special.log_ndtr(-z)

    def ppf(q):
        return special.ndtri(q)

    def isf(q):
        return -special.ndtri(q)


class halfnorm(Direct):
    low = 0

    def logpdf(z):
        return norm.logpdf(z) + math.log(2)

    def cdf(z):
        return special.erf(z / math.sqrt(2))

    def sf(z):
        return special.erfc(z / math.sqrt(2))

    def ppf(q):
        return math.sqrt(2) * special.erfinv(q)

    def isf(q):
        return -special.ndtri(q / 2)


class lognorm(Direct):
    low = 0

    def parameters(s, loc=0, scale=1):
        return (positive(s),), loc, scale

    def vanishes(s):
        return True, False

    def logpdf(z, s):
        return norm.logpdf(np.log(z) / s) - np.log(s * z)

    def cdf(z, s):
        return special.ndtr(np.log(z) / s)

    def sf(z, s):
        return special.ndtr(-np.log(z) / s)

    def logcdf(z, s):
        return special.log_ndtr(np.log(z) / s)

    def logsf(z, s):
        return special.log_ndtr(-np.log(z) / s)

    def ppf(q, s):
        return np.exp(s * special.ndtri(q))

    def isf(q, s):
        return np.exp(-s * special.ndtri(q))


class skewnorm(Direct):
    def parameters(a, loc=0, scale=1):
        return (np.asarray(a, float),), loc, scale

    def logpdf(z, a):
        return norm.logpdf(z) + special.log_ndtr(a * z) + math.log(2)

    def cdf(z, a):
        return skew_normal_cdf(z, a)

    def sf(z, a):
        return skew_normal_cdf(-z, -a)


class t(Direct):
    def parameters(df, loc=0, scale=1):
        return (positive(df),), loc, scale

    def logpdf(z, df):
        finite = np.where(df == np.inf, 1.0, df)
        decay = (finite + 1) / 2 * np.log1p(z**2 / finite)
        found = -decay - special.betaln(finite / 2, 0.5) - 0.5 * np.log(finite)
        return np.where(df == np.inf, norm.logpdf(z), found)[()]

    def cdf(z, df):
        return special.stdtr(df, z)

    def sf(z, df):
        return special.stdtr(df, -z)

    def ppf(q, df):
        return special.stdtrit(df, q)

    def isf(q, df):
        return -special.stdtrit(df, q)


class cauchy(Direct):
    def logpdf(z):
        return -2 * np.log(np.hypot(1, z)) - math.log(math.pi)

    def cdf(z):
        return np.arctan2(1, -z) / math.pi

    def sf(z):
        return np.arctan2(1, z) / math.pi

    def logcdf(z):
        return cauchy.logsf(-z)

    def logsf(z):
        # Far out the tail is 1 / (pi z), whose own slope would underflow.
        far = z > 1e8
        near = logarithm(cauchy.sf(z), cauchy.cdf(z))
        return np.where(far, -np.log(np.where(far, z, 1.0)) - math.log(math.pi), near)[()]

    def ppf(q):
        # Each piece keeps the angle small, where rounding pi does no harm.
        tail = -1 / np.tan(math.pi * (q - (q > 0.5)))
        tail = np.where(q == 1, np.inf, tail)
        return np.where(np.abs(q - 0.5) < 0.25, np.tan(math.pi * (q - 0.5)), tail)[()]

    def isf(q):
        return -cauchy.ppf(q)


class halfcauchy(Direct):
    low = 0

    def logpdf(z):
        return cauchy.logpdf(z) + math.log(2)

    def cdf(z):
        return 2 / math.pi * np.arctan(z)

    def sf(z):
        return 2 * cauchy.sf(z)

    def logsf(z):
        return np.where(z > 1, cauchy.logsf(z) + math.log(2), np.log1p(-halfcauchy.cdf(z)))[()]

    def ppf(q):
        return np.where(q > 0.5, cauchy.isf((1 - q) / 2), np.tan(math.pi / 2 * q))[()]

    def isf(q):
        return cauchy.isf(q / 2)


class laplace(Direct):
    underflows = True

    def logpdf(z):
        return -np.abs(z) - math.log(2)

    def cdf(z):
        tail = 0.5 * np.exp(np.where(z > 0, -z, z))
        return np.where(z > 0, 1 - tail, tail)[()]

    def sf(z):
        return laplace.cdf(-z)

    def ppf(q):
        return np.where(q > 0.5, -np.log(2 * (1 - q)), np.log(2 * q))[()]

    def isf(q):
        return -laplace.ppf(q)


class logistic(Direct):
    def logpdf(z):
        return special.log_expit(z) + special.log_expit(-z)

    def cdf(z):
        return special.expit(z)

    def sf(z):
        return special.expit(-z)

    def logcdf(z):
        return special.log_expit(z)

    def logsf(z):
        return special.log_expit(-z)

    def ppf(q):
        return special.logit(q)

    def isf(q):
        return -special.logit(q)


class gumbel_r(Direct):
    def logpdf(z):
        return -z - np.exp(-z)

    def cdf(z):
        return np.exp(-np.exp(-z))

    def sf(z):
        return -np.expm1(-np.exp(-z))

    def logcdf(z):
        return -np.exp(-z)

    def ppf(q):
        return -np.log(-np.log(q))

    def isf(q):
        return -np.log(-np.log1p(-q))


class uniform(Direct):
    low, high = 0, 1

    def logpdf(z):
        return 0.0 * z

    def cdf(z):
        return z

    def sf(z):
        return 1 - z

    def ppf(q):
        return q

    def isf(q):
        return 1 - q


class expon(Direct):
    low = 0

    def logpdf(z):
        return -z

    def cdf(z):
        return -np.expm1(-z)

    def sf(z):
        return np.exp(-z)

    def logsf(z):
        return -z

    def ppf(q):
        return -np.log1p(-q)

    def isf(q):
        return -np.log(q)


class rayleigh(Direct):
    low = 0

    def vanishes(*shapes):
        return True, False

    def logpdf(z):
        return np.log(z) - 0.5 * z**2

    def cdf(z):
        return -np.expm1(-0.5 * z**2)

    def sf(z):
        return np.exp(-0.5 * z**2)

    def logsf(z):
        return -0.5 * z**2

    def ppf(q):
        return np.sqrt(-2 * np.log1p(-q))

    def isf(q):
        return np.sqrt(-2 * np.log(q))


class weibull_min(Direct):
    low = 0

    def parameters(c, loc=0, scale=1):
        return (positive(c),), loc, scale

    def vanishes(c):
        return c > 1, False

    def logpdf(z, c):
        return np.log(c) + special.xlogy(c - 1, z) - z**c

    def cdf(z, c):
        return -np.expm1(-(z**c))

    def sf(z, c):
        return np.exp(-(z**c))

    def logsf(z, c):
        return -(z**c)

    def ppf(q, c):
        return (-np.log1p(-q)) ** (1 / c)

    def isf(q, c):
        return (-np.log(q)) ** (1 / c)


class pareto(Direct):
    low = 1
    underflows = True

    def parameters(b, loc=0, scale=1):
        return (positive(b),), loc, scale

    def logpdf(z, b):
        return np.log(b) - (b + 1) * np.log(z)

    def cdf(z, b):
        return -np.expm1(-b * np.log(z))

    def sf(z, b):
        return np.exp(-b * np.log(z))

    def ppf(q, b):
        return (1 - q) ** (-1 / b)

    def isf(q, b):
        return q ** (-1 / b)


class gamma(Direct):
    low = 0

    def parameters(a, loc=0, scale=1):
        return (positive(a),), loc, scale

    def vanishes(a):
        return a > 1, False

    def logpdf(z, a):
        return special.xlogy(a - 1, z) - z - special.gammaln(a)

    def cdf(z, a):
        return special.gammainc(a, z)

    def sf(z, a):
        return special.gammaincc(a, z)

    def ppf(q, a):
        return special.gammaincinv(a, q)

    def isf(q, a):
        return special.gammainccinv(a, q)


class erlang(gamma):
    pass


class invgamma(gamma):
    def vanishes(a):
        return True, False

    def logpdf(z, a):
        return -(a + 1) * np.log(z) - 1 / z - special.gammaln(a)

    def cdf(z, a):
        return special.gammaincc(a, 1 / z)

    def sf(z, a):
        return special.gammainc(a, 1 / z)

    def ppf(q, a):
        return 1 / special.gammainccinv(a, q)

    def isf(q, a):
        return 1 / special.gammaincinv(a, q)


class chi2(Direct):
    low = 0

    def parameters(df, loc=0, scale=1):
        return (positive(df),), loc, scale

    def vanishes(df):
        return df > 2, False

    def logpdf(z, df):
        return gamma.logpdf(z / 2, df / 2) - math.log(2)

    def cdf(z, df):
        return gamma.cdf(z / 2, df / 2)

    def sf(z, df):
        return gamma.sf(z / 2, df / 2)

    def ppf(q, df):
        return 2 * gamma.ppf(q, df / 2)

    def isf(q, df):
        return 2 * gamma.isf(q, df / 2)


class beta(Direct):
    low, high = 0, 1

    def parameters(a, b, loc=0, scale=1):
        return (positive(a), positive(b)), loc, scale

    def vanishes(a, b):
        return a > 1, b > 1

    def logpdf(z, a, b):
        return special.xlogy(a - 1, z) + special.xlog1py(b - 1, -z) - special.betaln(a, b)

    def cdf(z, a, b):
        return special.betainc(a, b, z)

    def sf(z, a, b):
        return special.betaincc(a, b, z)

    def ppf(q, a, b):
        return special.betaincinv(a, b, q)

    def isf(q, a, b):
        return special.betainccinv(a, b, q)


class vonmises(Direct):
    # SciPy's `vonmises_line` has the same class, and differs only in its support.
    ends_vary = True

    def parameters(kappa, loc=0, scale=1):
        return (at_least_zero(kappa),), loc, scale

    def logpdf(z, kappa):
        return kappa * special.cosm1(z) - np.log(2 * math.pi * special.i0e(kappa))
