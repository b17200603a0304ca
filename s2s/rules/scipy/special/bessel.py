"""Bessel and Airy functions. Those whose order must be whole have no derivative in it.

The slopes average the neighbouring orders, which needs no division and so is right at zero.
"""

import numpy as np
from scipy import special

from s2s.helpers.adjoints import divide, unbroadcast
from s2s.helpers.scipy_bessel import modified_slope, order_derivative
from s2s.helpers.scipy_special import scaled_bessel_slope
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.ir.types import Type
from s2s.rules.inference import elementwise_type
from s2s.rules.registry import elementwise, pullback, unsupported
from s2s.rules.scipy.special._arguments import floating, truncated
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
    return scaled_bessel_slope(special.i1e(x) - np.sign(x) * out, 0, x, out, np.sign(x))


@elementwise(special.i1e)
def _(x, out):
    slope = (special.i0e(x) + special.ive(2, x)) / 2 - np.sign(x) * out
    return scaled_bessel_slope(slope, 1, x, out, np.sign(x))


@elementwise(special.k0e, pole=True)
def _(x, out):
    return scaled_bessel_slope(out - special.k1e(x), 0, x, out, -1)


@elementwise(special.k1e, pole=True)
def _(x, out):
    return scaled_bessel_slope(out - special.k0e(x) - out / x, 1, x, out, -1)


def _in_order(function: Value, v: Value, z: Value, n: Value) -> Type:
    found = elementwise_type(constant(function), v, z)
    dtype = {ty.REAL: np.dtype(float), ty.COMPLEX: np.dtype(complex)}.get(found.numbers)
    return ty.numeric(found.numbers, dtype, found.shape)


@elementwise(order_derivative, wrt="v z", infer=_in_order, pole=True)
def _(function, v, z, n, out):
    # The recurrences in the order hold for its derivatives too.
    v = floating(v)
    below, above = order_derivative(function, v - 1, z, n), order_derivative(function, v + 1, z, n)
    if function is special.iv or function is special.ive:
        slope = (below + above) / 2
    elif function is special.kv or function is special.kve:
        slope = -(below + above) / 2
    else:
        slope = (below - above) / 2
    if function is special.ive and np.iscomplexobj(z):
        unsupported("`ive` of a complex number has no second derivative in its order", "Use `iv`.")
    if function is special.ive or function is special.kve:
        slope = slope + (out if function is special.kve else -np.sign(z) * out)
    return None, order_derivative(function, v, z, n + 1), slope, None


def _solves_bessels_equation(function):
    @elementwise(function, pole=True)
    def _(v, z):
        v = floating(v)
        return order_derivative(function, v, z, 1), (function(v - 1, z) - function(v + 1, z)) / 2


for _function in (special.jv, special.yv, special.hankel1, special.hankel2):
    _solves_bessels_equation(_function)


@elementwise(special.yn, wrt="x", pole=True)
def _(n, x, out):
    n = truncated(n)
    return None, divide(n, x) * out - special.yn(n + 1, x)


@elementwise(special.iv, pole=True, overflows=True)
def _(v, z, out):
    v = floating(v)
    slope = modified_slope(special.iv, v, z, out)
    return order_derivative(special.iv, v, z, 1), slope


@elementwise(special.kv, pole=True, saturates=True)
def _(v, z, out):
    v = floating(v)
    slope = -modified_slope(special.kv, v, z, out)
    return order_derivative(special.kv, v, z, 1), slope


@elementwise(special.kn, wrt="x", pole=True, saturates=True)
def _(n, x):
    n = truncated(n)
    return None, -(special.kn(n - 1, x) + special.kn(n + 1, x)) / 2


@pullback(special.ive, wrt="v z", infer=several(special.ive))
def _(g, out, v, z, /):
    v, sign = floating(v), np.sign(np.real(z))
    dv = unbroadcast(g * order_derivative(special.ive, v, z, 1), v)
    unscaled = modified_slope(special.ive, v, z, out)
    if np.isrealobj(z):
        return dv, unbroadcast(g * scaled_bessel_slope(unscaled - sign * out, v, z, out, sign), z)
    # The scale exp(-|Re z|) is not holomorphic, so this is no elementwise partial.
    return dv, unbroadcast(g * unscaled - np.real(g * out) * sign, z)


@elementwise(special.kve, pole=True)
def _(v, z, out):
    v = floating(v)
    slope = out - modified_slope(special.kve, v, z, out)
    return order_derivative(special.kve, v, z, 1), scaled_bessel_slope(slope, v, z, out, -1)


def neighbours(function, n, z):
    """The orders n - 1 and n + 1 of a spherical Bessel function, weighted as in its slope."""
    n = truncated(n)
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
