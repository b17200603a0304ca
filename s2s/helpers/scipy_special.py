"""Slopes of special functions that SciPy does not supply."""

import math

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide


def trigamma(x):
    """The slope of digamma."""
    return special.zeta(2, x) if np.isrealobj(x) else complex_trigamma(x)


def complex_trigamma(z):
    """The slope of digamma: reflect, step to the right, then sum the asymptotic series."""
    left = np.real(z) < 0.5
    w = np.where(left, 1 - z, z)
    r = 1 / (w + 20)
    s = r * r
    total = r + s / 2 + r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * 5 / 66))))
    for k in range(20):
        total = total + (w + k) ** -2
    return np.where(left, (math.pi / np.sin(math.pi * z)) ** 2 - total, total)[()]


def rgamma_slope(x, out):
    """The slope of out = 1 / gamma(x). On the left it is reflected, to avoid gamma's poles."""
    angle = math.pi * x
    reflected = special.gamma(1 - x) * (
        np.cos(angle) - special.psi(1 - x) * np.sin(angle) / math.pi
    )
    return np.where(np.real(x) < 0.25, reflected, -out * special.psi(x))[()]


def exprel_slope(x):
    """The slope of (exp(x) - 1) / x, with no cancellation near 0."""
    return special.hyp1f1(2, 3, x) / 2


def gamma_density(a, x):
    """The slope of gammainc(a, x) in x."""
    return np.exp(special.xlogy(a - 1, x) - x - special.gammaln(a))


def beta_density(a, b, x):
    """The slope of betainc(a, b, x) in x."""
    return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))


def ratio_or_zero(x, y):
    """x / y, taking 0 / 0 as 0."""
    return divide(x, y + ((x == 0) & (y == 0)))
