"""Special functions, distances, and the parts of a float."""

from __future__ import annotations

import math

import numpy as np

from s2s.helpers.gamma import polygamma
from s2s.ir import types as ty
from s2s.rules.inference import always
from s2s.rules.registry import define, discrete, elementwise, pullback

discrete(math.factorial, math.comb, math.perm, infer=always(ty.INTEGER))
discrete(math.gcd, math.lcm, math.isqrt, infer=always(ty.INTEGER))
discrete(math.ulp, infer=always(ty.FLOAT))


@elementwise(math.erf, saturates=True)
def _(x):
    return 2 / math.sqrt(math.pi) * math.exp(-x * x)


@elementwise(math.erfc, saturates=True)
def _(x):
    return -2 / math.sqrt(math.pi) * math.exp(-x * x)


@elementwise(math.gamma)
def _(x, out):
    return out * polygamma(0, x)


@elementwise(math.lgamma)
def _(x):
    return polygamma(0, x)


@elementwise(polygamma, infer=always(ty.FLOAT))
def _(n, x):
    return None, polygamma(n + 1, x)


@define(math.hypot)
def _(*coordinates):
    length = 0.0
    for x in coordinates:
        length = math.hypot(length, x)
    return length


@define(math.dist)
def _(p, q, /):
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    length = 0.0
    for k in range(len(p)):
        length = math.hypot(length, p[k] - q[k])
    return length


@pullback(math.frexp, infer=always(ty.tuple_of([ty.FLOAT, ty.INTEGER])))
def _(g, out, x, /):
    return np.ldexp(g[0], -out[1])


@pullback(math.modf, piece=lambda x: math.trunc(x), infer=always(ty.tuple_of([ty.FLOAT] * 2)))
def _(g, out, x, /):
    return g[0]
