"""SciPy's own versions of elementary functions, and Lambert's W."""

import math

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide
from s2s.helpers.scipy_special import exprel_slope
from s2s.rules.registry import define, elementwise, stepwise

stepwise(special.round)


@elementwise(special.log1p, pole=True)
def _(x):
    return divide(1, 1 + x)


@elementwise(special.expm1, overflows=True, saturates=True)
def _(x):
    return np.exp(x)


@elementwise(special.exprel, overflows=True, saturates=True)
def _(x):
    return exprel_slope(x)


@elementwise(special.exp2, overflows=True, saturates=True)
def _(x, out):
    return math.log(2) * out


@elementwise(special.exp10, overflows=True, saturates=True)
def _(x, out):
    return math.log(10) * out


@elementwise(special.cbrt, pole=True)
def _(x, out):
    return 1 / (3 * out * out)


@elementwise(special.cosm1)
def _(x):
    return -np.sin(x)


@elementwise(special.sindg)
def _(x):
    return math.pi / 180 * special.cosdg(x)


@elementwise(special.cosdg)
def _(x):
    return -math.pi / 180 * special.sindg(x)


@elementwise(special.tandg, pole=True)
def _(x, out):
    return math.pi / 180 * (1 + out * out)


@elementwise(special.lambertw, wrt="z", pole=True)
def _(z, k=None, tol=None, out=None):
    # From w exp(w) = z. This form is right at z = 0.
    slope = np.exp(-out) / (1 + out)
    return slope if k is None else (slope, None, None)


@define(special.lambertw)
def lambertw(z, k=0, tol=1e-8):
    return special.lambertw(z, k, tol)


@elementwise(special.wrightomega, pole=True)
def _(z, out):
    return out / (1 + out)
