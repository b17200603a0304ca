"""Bessel and Airy functions. A derivative in the order is refused.

The slopes average the neighbouring orders, which needs no division and so is right at zero.
"""

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide, unbroadcast
from s2s.rules.registry import elementwise, pullback
from s2s.rules.scipy.special._several import pulled, same_entries, several


@elementwise(special.j0)
def _(x):
    return -special.j1(x)


@elementwise(special.j1)
def _(x):
    return (special.j0(x) - special.jv(2, x)) / 2


@elementwise(special.y0, pole=True)
def _(x):
    return -special.y1(x)


@elementwise(special.y1, pole=True)
def _(x, out):
    return special.y0(x) - out / x


@elementwise(special.i0, overflows=True)
def _(x):
    return special.i1(x)


@elementwise(special.i1, overflows=True)
def _(x):
    return (special.i0(x) + special.iv(2, x)) / 2


@elementwise(special.k0, pole=True, saturates=True)
def _(x):
    return -special.k1(x)


@elementwise(special.k1, pole=True, saturates=True)
def _(x, out):
    return -special.k0(x) - out / x


@elementwise(special.i0e)
def _(x, out):
    return special.i1e(x) - np.sign(x) * out


@elementwise(special.i1e)
def _(x, out):
    return (special.i0e(x) + special.ive(2, x)) / 2 - np.sign(x) * out


@elementwise(special.k0e, pole=True)
def _(x, out):
    return out - special.k1e(x)


@elementwise(special.k1e, pole=True)
def _(x, out):
    return out - special.k0e(x) - out / x


@elementwise(special.jv, wrt="z", pole=True)
def _(v, z):
    return None, (special.jv(v - 1, z) - special.jv(v + 1, z)) / 2


@elementwise(special.yv, wrt="z", pole=True)
def _(v, z):
    return None, (special.yv(v - 1, z) - special.yv(v + 1, z)) / 2


@elementwise(special.yn, wrt="x", pole=True)
def _(n, x, out):
    return None, divide(n, x) * out - special.yn(n + 1, x)


@elementwise(special.iv, wrt="z", pole=True, overflows=True)
def _(v, z):
    return None, (special.iv(v - 1, z) + special.iv(v + 1, z)) / 2


@elementwise(special.kv, wrt="z", pole=True, saturates=True)
def _(v, z):
    return None, -(special.kv(v - 1, z) + special.kv(v + 1, z)) / 2


@elementwise(special.kn, wrt="x", pole=True, saturates=True)
def _(n, x):
    return None, -(special.kn(n - 1, x) + special.kn(n + 1, x)) / 2


@pullback(special.ive, wrt="z", infer=several(special.ive))
def _(g, out, v, z, /):
    # The scale exp(-|Re z|) is not holomorphic, so this is no elementwise partial.
    unscaled = (special.ive(v - 1, z) + special.ive(v + 1, z)) / 2
    return unbroadcast(g * unscaled - np.real(g * out) * np.sign(np.real(z)), z)


@elementwise(special.kve, wrt="z", pole=True)
def _(v, z, out):
    return None, out - (special.kve(v - 1, z) + special.kve(v + 1, z)) / 2


@elementwise(special.hankel1, wrt="z", pole=True)
def _(v, z):
    return None, (special.hankel1(v - 1, z) - special.hankel1(v + 1, z)) / 2


@elementwise(special.hankel2, wrt="z", pole=True)
def _(v, z):
    return None, (special.hankel2(v - 1, z) - special.hankel2(v + 1, z)) / 2


def neighbours(function, n, z):
    """The orders n - 1 and n + 1 of a spherical Bessel function, weighted as in its slope."""
    below = n * function(np.abs(n - 1), z)
    return below / (2 * n + 1), (n + 1) * function(n + 1, z) / (2 * n + 1)


@elementwise(special.spherical_jn, wrt="z")
def _(n, z):
    below, above = neighbours(special.spherical_jn, n, z)
    return None, below - above


@elementwise(special.spherical_yn, wrt="z", pole=True)
def _(n, z):
    below, above = neighbours(special.spherical_yn, n, z)
    return None, below - above


@elementwise(special.spherical_in, wrt="z", overflows=True)
def _(n, z):
    below, above = neighbours(special.spherical_in, n, z)
    return None, below + above


@elementwise(special.spherical_kn, wrt="z", pole=True, saturates=True)
def _(n, z):
    below, above = neighbours(special.spherical_kn, n, z)
    return None, -below - above


@pullback(special.airy, infer=several(special.airy), reach=same_entries)
def _(g, out, z, /):
    ai, ai_slope, bi, bi_slope = out
    return pulled(g, (ai_slope, z * ai, bi_slope, z * bi), z)
