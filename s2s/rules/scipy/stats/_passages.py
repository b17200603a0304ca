"""Times of first passage, and noncentral distributions. See `_family.py`."""

import math

import numpy as np
from scipy import special

from s2s.helpers.scipy_stats import at_least_zero, positive
from s2s.rules.scipy.stats._continuous import chi2, norm
from s2s.rules.scipy.stats._discrete import poisson_mean
from s2s.rules.scipy.stats._family import Continuous, ShapeC, real
from s2s.rules.scipy.stats._lifetimes import f as fisher


class fatiguelife(ShapeC):
    low = 0

    def logpdf(z, c):
        return norm.logpdf((z - 1) / (c * np.sqrt(z))) + np.log((z + 1) / (2 * c)) - 1.5 * np.log(z)

    def mapped(z, c):
        return norm, (z - 1) / (c * np.sqrt(z)), ()


class invgauss(Continuous):
    low = 0

    def parameters(mu, loc=0, scale=1):
        return (positive(mu),), loc, scale

    def logpdf(z, mu):
        return norm.logpdf((z / mu - 1) / np.sqrt(z)) - 1.5 * np.log(z)

    def reflected(z, mu):
        return 2 / mu + norm.logsf((z / mu + 1) / np.sqrt(z))

    def logcdf(z, mu):
        return np.logaddexp(norm.logcdf((z / mu - 1) / np.sqrt(z)), invgauss.reflected(z, mu))

    def logsf(z, mu):
        plain = norm.logsf((z / mu - 1) / np.sqrt(z))
        return plain + np.log1p(-np.exp(invgauss.reflected(z, mu) - plain))

    def cdf(z, mu):
        return np.exp(invgauss.logcdf(z, mu))

    def sf(z, mu):
        return np.exp(invgauss.logsf(z, mu))


class wald(Continuous):
    low = 0

    def logpdf(z):
        return invgauss.logpdf(z, 1.0)

    def mapped(z):
        return invgauss, z, (1.0,)


class recipinvgauss(Continuous):
    low, decreasing = 0, True

    def parameters(mu, loc=0, scale=1):
        return (positive(mu),), loc, scale

    def logpdf(z, mu):
        return invgauss.logpdf(1 / z, mu) - 2 * np.log(z)

    def mapped(z, mu):
        return invgauss, 1 / z, (mu,)


class geninvgauss(Continuous):
    low = 0

    def parameters(p, b, loc=0, scale=1):
        return (real(p), positive(b)), loc, scale

    def logpdf(z, p, b):
        return (p - 1) * np.log(z) - b * (z - 1) ** 2 / (2 * z) - np.log(2 * special.kve(p, b))


class ncx2(Continuous):
    low = 0

    def parameters(df, nc, loc=0, scale=1):
        return (positive(df), at_least_zero(nc)), loc, scale

    def logpdf(z, df, nc):
        # The central density times 0F1(; b; u). That is a Bessel function, except near zero.
        b, u = df / 2, nc * z / 4
        near = u < 1e-4 * b
        root = np.sqrt(np.where(near, b, u))
        bessel = np.log(special.ive(b - 1, 2 * root)) + 2 * root - (b - 1) * np.log(root)
        series = u / b * (1 + u / (2 * b + 2) * (1 + u / (3 * b + 6) * (1 + u / (4 * b + 12))))
        factor = np.where(near, np.log1p(series), bessel + special.gammaln(b))
        return chi2.logpdf(z, df) - nc / 2 + factor

    def cdf(z, df, nc):
        return poisson_mean(lambda j: chi2.cdf(z, df + 2 * j), nc / 2, 0, z, df)

    def sf(z, df, nc):
        return poisson_mean(lambda j: chi2.sf(z, df + 2 * j), nc / 2, np.sqrt(nc * z) / 2, df)


class rice(Continuous):
    low = 0

    def parameters(b, loc=0, scale=1):
        return (at_least_zero(b),), loc, scale

    def logpdf(z, b):
        return np.log(z * special.i0e(z * b)) - (z - b) ** 2 / 2

    def mapped(z, b):
        return ncx2, z**2, (2.0, b**2)


class ncf(Continuous):
    low = 0

    def parameters(dfn, dfd, nc, loc=0, scale=1):
        return (positive(dfn), positive(dfd), at_least_zero(nc)), loc, scale

    def mixed(formula, z, dfn, dfd, nc):
        def term(j):
            return formula(z * dfn / (dfn + 2 * j), dfn + 2 * j, dfd)

        return poisson_mean(term, nc / 2, np.sqrt(nc * dfd), z, dfn)

    def logpdf(z, dfn, dfd, nc):
        def density(x, more, dfd):
            return np.exp(fisher.logpdf(x, more, dfd)) * dfn / more

        return np.log(ncf.mixed(density, z, dfn, dfd, nc))

    def cdf(z, dfn, dfd, nc):
        return ncf.mixed(fisher.cdf, z, dfn, dfd, nc)

    def sf(z, dfn, dfd, nc):
        return ncf.mixed(fisher.sf, z, dfn, dfd, nc)


class rel_breitwigner(Continuous):
    low = 0

    def parameters(rho, loc=0, scale=1):
        return (positive(rho),), loc, scale

    def logpdf(z, rho):
        square = 1 + rho**-2
        volume = math.log(math.pi / 2) + np.log((1 + np.sqrt(square)) / (2 * square)) / 2
        return -np.log1p(((z - rho) * (z + rho) / rho) ** 2) - volume
