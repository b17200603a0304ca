"""Distributions on an interval, and truncated ones. See `_family.py`."""

import math

import numpy as np
from scipy import special

from s2s.helpers.scipy_stats import at_least_zero, positive, probability
from s2s.rules.scipy.stats._continuous import beta, expon, gamma, norm, uniform, weibull_min
from s2s.rules.scipy.stats._family import (
    Continuous,
    ShapeA,
    ShapeC,
    bound,
    real,
    shifted_log,
    valid_if,
)
from s2s.rules.scipy.stats._lifetimes import halflogistic


def log_normal_mass(low, high):
    """The logarithm of the normal probability of an interval, mirrored to lie on the left."""
    low, high = np.where(low < -1e100, -1e100, low), np.where(high > 1e100, 1e100, high)
    right = low > -high
    near, far = norm.logcdf(np.where(right, -low, high)), norm.logcdf(np.where(right, -high, low))
    return near + np.log(-np.expm1(far - near))


class truncnorm(Continuous):
    def parameters(a, b, loc=0, scale=1):
        a, b = bound(a), bound(b)
        return (valid_if(a < b, a), b), loc, scale

    def support(a, b):
        return a, b

    def logpdf(z, a, b):
        return norm.logpdf(z) - log_normal_mass(a, b)

    def logcdf(z, a, b):
        return log_normal_mass(a, z) - log_normal_mass(a, b)

    def logsf(z, a, b):
        return log_normal_mass(z, b) - log_normal_mass(a, b)

    def cdf(z, a, b):
        return np.exp(truncnorm.logcdf(z, a, b))

    def sf(z, a, b):
        return np.exp(truncnorm.logsf(z, a, b))


class alpha(ShapeA):
    low = 0

    def logpdf(z, a):
        return norm.logpdf(a - 1 / z) - 2 * np.log(z) - norm.logcdf(a)

    def cdf(z, a):
        return norm.cdf(a - 1 / z) / norm.cdf(a)

    def sf(z, a):
        return (norm.sf(a - 1 / z) - norm.sf(a)) / norm.cdf(a)


class truncexpon(Continuous):
    def parameters(b, loc=0, scale=1):
        return (positive(bound(b)),), loc, scale

    def support(b):
        return 0.0, b

    def logpdf(z, b):
        return -z - np.log(expon.cdf(b))

    def cdf(z, b):
        return expon.cdf(z) / expon.cdf(b)

    def sf(z, b):
        return expon.sf(z) * expon.cdf(b - z) / expon.cdf(b)


class truncweibull_min(Continuous):
    def parameters(c, a, b, loc=0, scale=1):
        b = bound(b)
        return (positive(c), at_least_zero(a), valid_if(b > a, b)), loc, scale

    def support(c, a, b):
        return a, b

    def logpdf(z, c, a, b):
        width = truncweibull_min.mapped(z, c, a, b)[2][0]
        return weibull_min.logpdf(z, c) + a**c - np.log(expon.cdf(width))

    def mapped(z, c, a, b):
        return truncexpon, z**c - a**c, (np.where(b == np.inf, np.inf, b**c - a**c),)


class truncpareto(Continuous):
    def parameters(b, c, loc=0, scale=1):
        return (real(b), valid_if(np.greater(c, 1), bound(c))), loc, scale

    def support(b, c):
        return 1.0, c

    def mass(b, c):
        return np.where(c == np.inf, 1.0, -np.expm1(-b * np.log(c)))

    def logpdf(z, b, c):
        return np.log(b / truncpareto.mass(b, c)) - (b + 1) * np.log(z)

    def cdf(z, b, c):
        return truncpareto.mass(b, z) / truncpareto.mass(b, c)

    def sf(z, b, c):
        return z**-b * truncpareto.mass(b, c / z) / truncpareto.mass(b, c)


class loguniform(Continuous):
    def parameters(a, b, loc=0, scale=1):
        return (positive(a), valid_if(np.greater(b, a), b)), loc, scale

    def support(a, b):
        return a, b

    def logpdf(z, a, b):
        return -np.log(z) - np.log(np.log(b / a))

    def mapped(z, a, b):
        return uniform, np.log(z / a) / np.log(b / a), ()


class genhalflogistic(ShapeC):
    def support(c):
        return 0.0, 1 / c

    def logpdf(z, c):
        u = shifted_log(z, -c)
        return halflogistic.logpdf(u) + c * u

    def mapped(z, c):
        return halflogistic, shifted_log(z, -c), ()


class bradford(ShapeC):
    low, high = 0, 1

    def logpdf(z, c):
        return np.log(c / np.log1p(c)) - np.log1p(c * z)

    def mapped(z, c):
        return uniform, np.log1p(c * z) / np.log1p(c), ()


class powerlaw(ShapeA):
    low, high, decreasing = 0, 1, True

    def logpdf(z, a):
        return np.log(a) + special.xlogy(a - 1, z)

    def mapped(z, a):
        return expon, -a * np.log(z), ()


class johnsonsb(Continuous):
    low, high = 0, 1

    def parameters(a, b, loc=0, scale=1):
        return (real(a), positive(b)), loc, scale

    def logpdf(z, a, b):
        return norm.logpdf(a + b * special.logit(z)) + np.log(b / (z * (1 - z)))

    def mapped(z, a, b):
        return norm, a + b * special.logit(z), ()


class argus(Continuous):
    low, high = 0, 1

    def parameters(chi, loc=0, scale=1):
        return (positive(chi),), loc, scale

    def logpdf(z, chi):
        u = chi**2 / 2
        return gamma.logpdf(u * (1 - z**2), 1.5) + np.log(2 * u * z / gamma.cdf(u, 1.5))

    def cdf(z, chi):
        return 1 - argus.sf(z, chi)

    def sf(z, chi):
        return gamma.cdf(chi**2 / 2 * (1 - z**2), 1.5) / gamma.cdf(chi**2 / 2, 1.5)


class trapezoid(Continuous):
    low, high = 0, 1

    def parameters(c, d, loc=0, scale=1):
        return (probability(c), valid_if(np.greater_equal(d, c), probability(d))), loc, scale

    def logpdf(z, c, d):
        height = np.where(z < c, z / c, np.where(z > d, (1 - z) / (1 - d), 1.0))
        return np.log(2 * height / (1 + d - c))

    def cdf(z, c, d):
        area = np.where(z < c, z**2 / c, 2 * z - c) - np.where(z > d, (z - d) ** 2 / (1 - d), 0.0)
        return area / (1 + d - c)

    def sf(z, c, d):
        return trapezoid.cdf(1 - z, 1 - d, 1 - c)


class triang(Continuous):
    low, high = 0, 1

    def parameters(c, loc=0, scale=1):
        return (probability(c),), loc, scale

    def logpdf(z, c):
        return np.log(2 * np.where((z < c) | (c == 1), z / c, (1 - z) / (1 - c)))

    def mapped(z, c):
        return trapezoid, z, (c, c)


# Made of the beta distribution, or of an angle


class arcsine(Continuous):
    low, high = 0, 1

    def logpdf(z):
        return beta.logpdf(z, 0.5, 0.5)

    def mapped(z):
        return beta, z, (0.5, 0.5)


class rdist(ShapeC):
    low, high = -1, 1

    def logpdf(z, c):
        return beta.logpdf((1 + z) / 2, c / 2, c / 2) - math.log(2)

    def mapped(z, c):
        return beta, (1 + z) / 2, (c / 2, c / 2)


class semicircular(Continuous):
    low, high = -1, 1

    def logpdf(z):
        return rdist.logpdf(z, 3)

    def mapped(z):
        return rdist, z, (3,)


class anglit(Continuous):
    low, high = -math.pi / 4, math.pi / 4

    def logpdf(z):
        return np.log(np.cos(2 * z))

    def mapped(z):
        return uniform, np.sin(z + math.pi / 4) ** 2, ()


class cosine(Continuous):
    low, high = -math.pi, math.pi

    def logpdf(z):
        return np.log(np.cos(z / 2) ** 2 / math.pi)

    def mapped(z):
        return uniform, (math.pi + z + np.sin(z)) / (2 * math.pi), ()


class wrapcauchy(ShapeC):
    low, high = 0, 2 * math.pi

    def logpdf(z, c):
        return np.log((1 - c**2) / (2 * math.pi * (1 + c**2 - 2 * c * np.cos(z))))

    def mapped(z, c):
        return uniform, np.arctan2((1 + c) * np.sin(z / 2), (1 - c) * np.cos(z / 2)) / math.pi, ()
