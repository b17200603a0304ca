"""The error function, the normal distribution function, and their relatives."""

import math

import numpy as np
from scipy import special

from s2s.helpers.scipy_special import dawsn_slope, erfcx_slope
from s2s.rules.registry import define, elementwise
from s2s.rules.scipy.special._arguments import floating


@elementwise(special.erf, saturates=True, takes_infinity=True)
def _(x):
    return 2 / math.sqrt(math.pi) * np.exp(-x * x)


@elementwise(special.erfc, saturates=True, takes_infinity=True)
def _(x):
    return -2 / math.sqrt(math.pi) * np.exp(-x * x)


@elementwise(special.erfi, overflows=True)
def _(x):
    return 2 / math.sqrt(math.pi) * np.exp(x * x)


@elementwise(special.erfcx, overflows=True)
def _(x, out):
    return erfcx_slope(x, out)


@elementwise(special.erfinv, pole=True)
def _(y, out):
    return math.sqrt(math.pi) / 2 * np.exp(out * out)


@elementwise(special.erfcinv, pole=True)
def _(y, out):
    return -math.sqrt(math.pi) / 2 * np.exp(out * out)


@elementwise(special.ndtr, saturates=True, takes_infinity=True)
def _(x):
    return np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)


@elementwise(special.log_ndtr, saturates=True, takes_infinity=True)
def _(x):
    # The density over the distribution function, with their common exp(-x² / 2) cancelled.
    return math.sqrt(2 / math.pi) / special.erfcx(-x / math.sqrt(2))


@elementwise(special.ndtri, pole=True)
def _(p, out):
    return math.sqrt(2 * math.pi) * np.exp(0.5 * out * out)


@elementwise(special.ndtri_exp, pole=True)
def _(y, out):
    return math.sqrt(math.pi / 2) * special.erfcx(-out / math.sqrt(2))


@elementwise(special.wofz, overflows=True)
def _(z, out):
    # From wofz(z) = erfcx(-iz).
    return -1j * erfcx_slope(-1j * z, out)


@elementwise(special.dawsn)
def _(x, out):
    return dawsn_slope(x, out)


@elementwise(special.owens_t)
def _(h, a):
    h, a = floating(h), floating(a)
    bell, stretch = np.exp(-0.5 * h * h), 1 + a * a
    along_h = -bell * special.erf(a * h / math.sqrt(2)) / math.sqrt(8 * math.pi)
    return along_h, np.exp(-0.5 * h * h * stretch) / (2 * math.pi * stretch)


@define(special.voigt_profile, own_formula=True)
def voigt_profile(x, sigma, gamma, /):
    x, sigma, gamma = floating(x), floating(sigma), floating(gamma)
    width = sigma * math.sqrt(2)
    voigt = np.real(special.wofz(np.divide(x + 1j * gamma, width))) / (width * math.sqrt(math.pi))
    lorentz = np.divide(gamma, math.pi * (x * x + gamma * gamma))
    return np.where(sigma == 0, lorentz, voigt)[()]
