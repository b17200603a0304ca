"""Distributions that can reach minus infinity. See `_family.py`."""

import math

import numpy as np
from scipy import special

from s2s.helpers.scipy_stats import positive
from s2s.rules.registry import unsupported
from s2s.rules.scipy.stats._continuous import (
    beta,
    cauchy,
    expon,
    gamma,
    gumbel_r,
    norm,
    weibull_min,
)
from s2s.rules.scipy.stats._family import (
    Continuous,
    ShapeA,
    ShapeC,
    ShapesAB,
    real,
    shifted_log,
    tail,
    valid_if,
)
from s2s.rules.scipy.stats._lifetimes import halfgennorm, levy
from s2s.rules.solvers.steps import is_varied

# Extreme values


class genextreme(Continuous):
    decreasing = True

    def parameters(c, loc=0, scale=1):
        return (real(c),), loc, scale

    def support(c):
        end = 1 / np.where(c == 0, 1.0, c)
        return np.where(c < 0, end, -np.inf), np.where(c > 0, end, np.inf)

    def logpdf(z, c):
        u = shifted_log(z, -c)
        return (c - 1) * u - np.exp(-u)

    def mapped(z, c):
        return expon, np.exp(-shifted_log(z, -c)), ()


class gumbel_l(Continuous):
    decreasing = True

    def logpdf(z):
        return gumbel_r.logpdf(-z)

    def mapped(z):
        return gumbel_r, -z, ()


class weibull_max(ShapeC):
    high, decreasing = 0, True

    def logpdf(z, c):
        return weibull_min.logpdf(-z, c)

    def mapped(z, c):
        return weibull_min, -z, (c,)


class levy_l(Continuous):
    high, decreasing = 0, True

    def logpdf(z):
        return levy.logpdf(-z)

    def mapped(z):
        return levy, -z, ()


class genlogistic(ShapeC):
    decreasing = True

    def logpdf(z, c):
        return np.log(c) + c * special.log_expit(z) + special.log_expit(-z)

    def mapped(z, c):
        return expon, -c * special.log_expit(z), ()


class powernorm(ShapeC):
    def logpdf(z, c):
        return np.log(c) + norm.logpdf(z) + (c - 1) * norm.logsf(z)

    def mapped(z, c):
        return expon, -c * norm.logsf(z), ()


# Made of the gamma distribution


class loggamma(ShapeC):
    def logpdf(z, c):
        return c * z - np.exp(z) - special.gammaln(c)

    def mapped(z, c):
        return gamma, np.exp(z), (c,)


class moyal(Continuous):
    decreasing = True

    def logpdf(z):
        return -(z + np.exp(-z) + math.log(2 * math.pi)) / 2

    def mapped(z):
        return gamma, np.exp(-z) / 2, (0.5,)


class pearson3(Continuous):
    def parameters(skew, loc=0, scale=1):
        return (real(skew),), loc, scale

    def support(skew):
        if np.any(np.abs(skew) < (0.01 if is_varied(skew) else 1e-4)):
            unsupported("the slopes of `pearson3` cancel at so small a skew", "Use `skewnorm`.")
        return np.where(skew > 0, -2 / skew, -np.inf), np.where(skew < 0, -2 / skew, np.inf)

    def as_gamma(z, skew):
        return 2 / skew * (z + 2 / skew), 4 / skew**2

    def logpdf(z, skew):
        return gamma.logpdf(*pearson3.as_gamma(z, skew)) + np.log(2 / np.abs(skew))

    def cdf(z, skew):
        u, a = pearson3.as_gamma(z, skew)
        return np.where(skew > 0, gamma.cdf(u, a), gamma.sf(u, a))[()]

    def sf(z, skew):
        return pearson3.cdf(-z, -skew)


# Two halves, joined at zero


def both_sides(half, z, shapes):
    """The distribution function of a symmetric family, from the family of its size."""
    size, middle = np.where(z < 0, -z, z), z == 0
    beyond = tail(half, "sf", np.where(middle, 1.0, size), shapes) / 2
    straight = 0.5 + z * np.exp(half.logpdf(np.where(middle, 0.0, 1.0), *shapes)) / 2
    return np.where(middle, straight, np.where(z < 0, beyond, 1 - beyond))[()]


def symmetric(half, family):
    """Give a family the formulas that follow from those of its size."""
    family.logpdf = lambda z, shape: half.logpdf(np.abs(z), shape) - math.log(2)
    family.cdf = lambda z, shape: both_sides(half, z, (shape,))
    family.sf = lambda z, shape: both_sides(half, -z, (shape,))


class dgamma(ShapeA):
    pass


class dweibull(ShapeC):
    pass


class gennorm(Continuous):
    def parameters(beta, loc=0, scale=1):
        return halfgennorm.parameters(beta, loc, scale)


symmetric(gamma, dgamma)
symmetric(weibull_min, dweibull)
symmetric(halfgennorm, gennorm)


class laplace_asymmetric(Continuous):
    def parameters(kappa, loc=0, scale=1):
        return (positive(kappa),), loc, scale

    def logpdf(z, kappa):
        return z * np.where(z < 0, 1 / kappa, -kappa) - np.log(kappa + 1 / kappa)

    def cdf(z, kappa):
        density = np.exp(laplace_asymmetric.logpdf(z, kappa))
        return np.where(z < 0, density * kappa, 1 - density / kappa)[()]

    def sf(z, kappa):
        return laplace_asymmetric.cdf(-z, 1 / kappa)


class skewcauchy(Continuous):
    def parameters(a, loc=0, scale=1):
        return (valid_if(np.abs(a) < 1, a),), loc, scale

    def logpdf(z, a):
        return cauchy.logpdf(z / np.where(z < 0, 1 - a, 1 + a))

    def cdf(z, a):
        left, right = (1 - a) * cauchy.cdf(z / (1 - a)), (1 + a) * cauchy.sf(z / (1 + a))
        return np.where(z < 0, left, 1 - right)[()]

    def sf(z, a):
        return skewcauchy.cdf(-z, -a)


class crystalball(Continuous):
    def parameters(beta, m, loc=0, scale=1):
        return (positive(beta), valid_if(np.greater(m, 1), m)), loc, scale

    def below(z, beta, m):
        """The mass below z of the power law on the left, if the core is the standard normal."""
        stretch = 1 - beta * (np.where(z < -beta, z, -beta) + beta) / m
        return np.exp(norm.logpdf(beta)) * m / (beta * (m - 1)) * stretch ** (1 - m)

    def total(beta, m):
        return crystalball.below(-beta, beta, m) + norm.cdf(beta)

    def logpdf(z, beta, m):
        power = -m * np.log1p(-beta * (np.where(z < -beta, z, -beta) + beta) / m)
        core = norm.logpdf(np.where(z < -beta, -beta, z))
        return core + power - np.log(crystalball.total(beta, m))

    def cdf(z, beta, m):
        core = np.where(z < -beta, 0.0, norm.cdf(z) - norm.sf(beta))
        return (crystalball.below(z, beta, m) + core) / crystalball.total(beta, m)

    def sf(z, beta, m):
        core = norm.sf(z) / crystalball.total(beta, m)
        return np.where(z < -beta, 1 - crystalball.cdf(z, beta, m), core)[()]


# Others


class hypsecant(Continuous):
    def logpdf(z):
        return math.log(2 / math.pi) - np.logaddexp(z, -z)

    def cdf(z):
        return 2 / math.pi * np.arctan(np.exp(z))

    def sf(z):
        return hypsecant.cdf(-z)


class exponnorm(Continuous):
    def parameters(K, loc=0, scale=1):
        return (positive(K),), loc, scale

    def logpdf(z, K):
        return (0.5 / K - z) / K + norm.logcdf(z - 1 / K) - np.log(K)

    def cdf(z, K):
        return norm.cdf(z) - K * np.exp(exponnorm.logpdf(z, K))

    def sf(z, K):
        return norm.sf(z) + K * np.exp(exponnorm.logpdf(z, K))


class johnsonsu(Continuous):
    def parameters(a, b, loc=0, scale=1):
        return (real(a), positive(b)), loc, scale

    def logpdf(z, a, b):
        return norm.logpdf(a + b * np.arcsinh(z)) + np.log(b / np.hypot(1, z))

    def mapped(z, a, b):
        return norm, a + b * np.arcsinh(z), ()


class jf_skew_t(ShapesAB):
    def logpdf(z, a, b):
        u = 2 * np.arcsinh(z / np.sqrt(a + b))
        powers = (a + 0.5) * special.log_expit(u) + (b + 0.5) * special.log_expit(-u)
        return powers - special.betaln(a, b) - np.log((a + b) / 16) / 2

    def cdf(z, a, b):
        return beta.cdf(special.expit(2 * np.arcsinh(z / np.sqrt(a + b))), a, b)

    def sf(z, a, b):
        return jf_skew_t.cdf(-z, b, a)


class norminvgauss(Continuous):
    def parameters(a, b, loc=0, scale=1):
        return (positive(a), valid_if(np.abs(b) < a, b)), loc, scale

    def logpdf(z, a, b):
        r = np.hypot(1, z)
        return np.log(a / math.pi * special.k1e(a * r) / r) + b * z - a * r + np.sqrt(a**2 - b**2)


class genhyperbolic(Continuous):
    def parameters(p, a, b, loc=0, scale=1):
        return (real(p), real(a), real(b)), loc, scale

    def logpdf(z, p, a, b):
        r, root = np.hypot(1, z), np.sqrt(a**2 - b**2)
        bessels = np.log(special.kve(p - 0.5, a * r) / special.kve(p, root)) + root - a * r
        return bessels + p * np.log(root) + (p - 0.5) * np.log(r / a) + b * z + norm.logpdf(0.0)
