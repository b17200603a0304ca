"""Elliptic, exponential and trigonometric integrals."""

import math

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide
from s2s.helpers.scipy_special import spence_slope
from s2s.rules.registry import elementwise, pullback
from s2s.rules.scipy.special._arguments import floating, truncated
from s2s.rules.scipy.special._several import pulled, same_entries, several

# The usual slopes of the elliptic integrals divide by m. These forms are right at m = 0.


@elementwise(special.ellipk, pole=True)
def _(m):
    return math.pi / 8 * special.hyp2f1(1.5, 1.5, 2, m)


@elementwise(special.ellipe, pole=True)
def _(m):
    return -math.pi / 8 * special.hyp2f1(0.5, 1.5, 2, m)


@elementwise(special.ellipkm1, pole=True)
def _(p):
    return -math.pi / 8 * special.hyp2f1(0.5, 0.5, 2, 1 - p) / p


def quarter_periods(phi, m):
    """Split an amplitude as turns * pi + rest; give turns, sin(rest), cos(rest)², 1 - m sin²."""
    phi = floating(phi)
    turns = np.rint(phi / math.pi)
    sine = np.sin(phi - turns * math.pi)
    return turns, sine, np.cos(phi) ** 2, 1 - m * sine**2


@elementwise(special.ellipkinc, pole=True)
def _(phi, m):
    turns, sine, cosine2, delta2 = quarter_periods(phi, m)
    whole = np.where(turns == 0, 0.0, 2 * turns * special.elliprd(0, 1, 1.0 - m))
    return delta2**-0.5, (whole + sine**3 * special.elliprd(cosine2, 1, delta2)) / 6


@elementwise(special.ellipeinc, pole=True)
def _(phi, m):
    turns, sine, cosine2, delta2 = quarter_periods(phi, m)
    whole = np.where(turns == 0, 0.0, 2 * turns * special.elliprd(0, 1.0 - m, 1))
    return np.sqrt(delta2), -(whole + sine**3 * special.elliprd(cosine2, delta2, 1)) / 6


@elementwise(special.elliprf, pole=True)
def _(x, y, z):
    along_x, along_y = special.elliprd(y, z, x), special.elliprd(z, x, y)
    return -along_x / 6, -along_y / 6, -special.elliprd(x, y, z) / 6


@pullback(special.ellipj, infer=several(special.ellipj))
def _(g, out, u, m, /):
    sn, cn, dn, _ = out
    return pulled(g, (cn * dn, -sn * dn, -floating(m) * sn * cn, dn), u)


@elementwise(special.exp1, pole=True, overflows=True, saturates=True)
def _(z):
    return -np.exp(-z) / z


@elementwise(special.expi, pole=True, overflows=True, saturates=True)
def _(x):
    return np.exp(x) / x


@elementwise(special.expn, wrt="x", pole=True, saturates=True)
def _(n, x, out):
    n = truncated(n)
    return None, np.where(n == 0, -out * (1 + divide(1, x)), -special.expn(np.abs(n - 1), x))


@elementwise(special.spence, pole=True)
def _(z):
    return spence_slope(z)


@pullback(special.sici, infer=several(special.sici), reach=same_entries)
def _(g, out, x, /):
    return pulled(g, (special.spherical_jn(0, x), np.cos(x) / x), x)


@pullback(special.shichi, infer=several(special.shichi), reach=same_entries)
def _(g, out, x, /):
    return pulled(g, (special.spherical_in(0, x), np.cosh(x) / x), x)


@pullback(special.fresnel, infer=several(special.fresnel), reach=same_entries)
def _(g, out, z, /):
    phase = math.pi / 2 * z * z
    return pulled(g, (np.sin(phase), np.cos(phase)), z)
