"""Slopes of special functions that SciPy does not supply.

Where the textbook formula is a difference of nearly equal numbers, a series takes its place. The
series is summed only if some entry needs it.
"""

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


def digamma_rise(x, step):
    """psi(x + step) - psi(x). A small step takes the slope at its midpoint."""
    rise = special.psi(x + step) - special.psi(x)
    small = np.abs(step) < 2e-5 * x
    if not np.count_nonzero(small):
        return rise
    return np.where(small, step * special.zeta(2, np.where(small, x + step / 2, 1.0)), rise)[()]


def rgamma_slope(x, out):
    """The slope of out = 1 / gamma(x). On the left it is reflected, to avoid gamma's poles."""
    left = np.real(x) < 0.25
    mirror = np.where(left, 1 - x, 1.0)
    angle = math.pi * (x - 2 * np.rint(np.real(x) / 2))
    wave = np.cos(angle) - special.psi(mirror) * np.sin(angle) / math.pi
    right = -out * special.psi(np.where(np.real(x) == np.inf, 1.0, x))
    return np.where(left, special.gamma(mirror) * wave, right)[()]


def poch_slope(z, m, out):
    """The slope in z of out = gamma(z + m) / gamma(z), also at the poles of these two."""
    slope = out * digamma_rise(z, m)
    pole = (z <= 0) & (z == np.floor(z))
    if not np.count_nonzero(pole):
        return slope
    top = z + m
    one = out * special.psi(top) + special.gamma(top) * rgamma_slope(z, special.rgamma(z))
    both = out * digamma_rise(1 - z, -m)
    return np.where(pole, np.where((top <= 0) & (m == np.floor(m)), both, one), slope)[()]


def binom_slope(n, k, out):
    """The slope of out = binom(n, k) in n, also where out is zero."""
    rest = n - k + 1
    slope = out * digamma_rise(rest, k)
    zero = (rest <= 0) & (rest == np.floor(rest))
    if not np.count_nonzero(zero):
        return slope
    # By reflection, binom(n, k) = beta(n + 1, k - n) sin(pi (k - n)) / pi.
    gap = np.where(zero, k - n, 1.0)
    reflected = -special.beta(n + 1, gap) * np.cos(math.pi * gap)
    return np.where(zero, reflected + out * (special.psi(n + 1) - special.psi(gap)), slope)[()]


def exprel_slope(x):
    """The slope of (exp(x) - 1) / x, with no cancellation near 0."""
    # Far to the left the exponential has vanished, and SciPy's series would take a long time.
    far = x < -50
    near = special.hyp1f1(2, 3, np.where(far, 0.0, np.where(x > 750, 750.0, x))) / 2
    return np.where(far, np.where(far, x, 1.0) ** -2, near)[()]


def expit_slope(x, out):
    """The slope of out = expit(x). The usual 1 - out loses its digits when x is large."""
    return out * (special.expit(-x) if np.count_nonzero(x > 12) else 1 - out)


def gaussian_tail(z, sign):
    """u - 3u² + 15u³ - ... for u = sign / (2z²). It has converged if abs(z) > 30 (DLMF 7.12.1)."""
    u = sign / 2 / z / z
    return u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u * (1 - 9 * u * (1 - 11 * u)))))


def erfcx_slope(z, out):
    """The slope of out = erfcx(z)."""
    slope = 2 * z * out - 2 / math.sqrt(math.pi)
    far = np.abs(z) > 30
    if not np.count_nonzero(far):
        return slope
    # On the left, the series leaves out 2 exp(z²).
    far = far & ((np.real(z) >= 0) | (np.real(z * z) < -80))
    series = -2 / math.sqrt(math.pi) * gaussian_tail(np.where(far, z, 30.0), 1)
    return np.where(far, series, slope)[()]


def dawsn_slope(z, out):
    """The slope of out = dawsn(z)."""
    slope = 1 - 2 * z * out
    far = np.abs(z) > 30
    if not np.count_nonzero(far):
        return slope
    far = far & (np.real(z * z) > 80)
    return np.where(far, gaussian_tail(np.where(far, z, 30.0), -1), slope)[()]


def scaled_bessel_slope(slope, v, x, out, sign):
    """A slope of out = ive(v, x) (sign 1) or kve(v, x) (sign -1), mended where x is large.

    The series for slope / out comes from putting one in powers of 1 / x into Bessel's equation.
    """
    far = np.abs(np.real(x)) > 1000 * (1 + np.abs(v))
    if not np.count_nonzero(far):
        return slope
    c, r = v * v - 0.25, 1 / np.where(far, x, 1.0)
    series = out * r / 2 * (c * r * (sign + r - sign * (c - 6) / 4 * r * r) - 1)
    return np.where(far, series, slope)[()]


def spence_slope(z):
    """log(z) / (1 - z), without its gap at z = 1."""
    near = np.abs(1 - z) < 0.01
    gap = np.where(near, 1 - z, 0.0)
    return np.where(near, -special.hyp2f1(1, 1, 2, gap), np.log(z) / np.where(near, 1.0, 1 - z))[()]


def log_gamma_density(a, x):
    """The logarithm of x ** (a - 1) exp(-x) / gamma(a)."""
    plain = special.xlogy(a - 1, x) - x - special.gammaln(a)
    if not np.count_nonzero((a > 1e4) | (x == np.inf)):
        return plain
    # The three terms cancel for a large shape, so Stirling's series takes out what they share.
    gap = (x - a) / a
    stirling = special.xlog1py(a - 1, gap) - a * gap - np.log(2 * math.pi * a) / 2 - 1 / (12 * a)
    return np.where(x == np.inf, -np.inf, np.where(a > 1e4, stirling, plain))[()]


def gamma_density(a, x):
    """The slope of gammainc(a, x) in x."""
    return np.exp(log_gamma_density(a, x))


def beta_density(a, b, x):
    """The slope of betainc(a, b, x) in x."""
    n = a + b
    if not np.count_nonzero(n > 1e4):
        return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))
    parts = log_gamma_density(a, n * x) + log_gamma_density(b, n * (1 - x))
    return n * np.exp(parts - log_gamma_density(n, n))


def ratio_or_zero(x, y):
    """x / y, taking 0 / 0 as 0."""
    return divide(x, y + ((x == 0) & (y == 0)))


def log_ratio(x, y):
    """log(x / y), also where the ratio is too large or too small to be held."""
    with np.errstate(over="ignore", under="ignore"):
        found = np.log(np.divide(x, y))
    far = np.abs(found) > 80
    return np.where(far, np.log(x) - np.log(y), found)[()] if np.count_nonzero(far) else found
