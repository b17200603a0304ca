"""The elementwise functions that only NumPy has."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers.adjoints import where_used
from s2s.helpers.numpy_ufuncs import finite_parts, sinc_slope
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.elementwise import chosen, shares
from s2s.rules.inference import elementwise_type, known, same_type
from s2s.rules.registry import define, discrete, elementwise, pullback, stepwise

stepwise(np.fix, np.spacing, np.isposinf, np.isneginf, np.isreal, np.iscomplex, np.gcd, np.lcm)
stepwise(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.left_shift, np.right_shift)
stepwise(np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64, np.bool_)
discrete(np.round, np.around, infer=lambda a, decimals=None: elementwise_type(np.round, a))


@elementwise(np.reciprocal, pole=True, saturates=True)
def _(x, out):
    return -(out**2)


@elementwise(np.logaddexp2)
def _(x, y, out):
    return shares(np.exp2(x - out), np.exp2(y - out), x, y, out)


@elementwise(np.sinc)
def _(x, out):
    return sinc_slope(x, out)


@define(np.i0, own_formula=True)
def _(x):
    from scipy import special  # NumPy lacks I₁, the derivative

    return special.i0(x)


@elementwise(np.heaviside, piece=lambda x: np.sign(x), selects=True)
def _(x, at_zero):
    return 0.0, x == 0


@elementwise(np.fmax, selects=True)
def _(x, y, out):
    first = chosen((x > y) | np.isnan(y), x, y, out)
    return first, 1 - first


@elementwise(np.fmin, selects=True)
def _(x, y, out):
    first = chosen((x < y) | np.isnan(y), x, y, out)
    return first, 1 - first


@define(np.clip)
def _(a, a_min=None, a_max=None, *, min=None, max=None):
    low, high = a_min if min is None else min, a_max if max is None else max
    if low is None:
        return np.positive(a) if high is None else np.minimum(a, high)
    return np.maximum(a, low) if high is None else np.minimum(np.maximum(a, low), high)


@define(np.angle)
def _(z, deg=False):
    return np.angle(z) * (180 / math.pi) if deg else np.angle(z)


@define(np.divmod)
def _(x, y, /):
    return np.floor_divide(x, y), np.mod(x, y)


def _mantissa_and_exponent(x: Value) -> Type:
    mantissa = elementwise_type(np.fabs, x)
    return ty.tuple_of([mantissa, mantissa._replace(numbers=ty.INT, dtype=np.dtype(np.intc))])


@pullback(np.frexp, infer=_mantissa_and_exponent)
def _(g, out, x, /):
    return np.ldexp(g[0], -out[1])


def _two_parts(x: Value) -> Type:
    return ty.tuple_of([elementwise_type(np.fabs, x)] * 2)


@pullback(np.modf, piece=lambda x: np.trunc(x), infer=_two_parts)
def _(g, out, x, /):
    return g[0]


def _cleaned(x: Value, copy: Value | None = None, *_: Any, **__: Any) -> Type | None:
    return same_type(x) if known(copy, True) is True else None


@pullback(np.nan_to_num, infer=_cleaned, selects=True)
def _(g, out, x, copy=True, nan=0.0, posinf=None, neginf=None):
    return finite_parts(g, x) if np.iscomplexobj(x) else where_used(np.isfinite(x), g)


@define(np.nan_to_num)
def _(x, copy=True, nan=0.0, posinf=None, neginf=None):
    cleaned = np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
    if copy or not isinstance(x, np.ndarray):
        return cleaned
    x[...] = cleaned
    return x


@define(np.real_if_close)
def _(a, tol=100):
    a = np.asarray(a)
    if np.isrealobj(a) or np.iscomplexobj(np.real_if_close(stop_gradient(a), tol)):
        return a
    return np.real(a)


def _define_with_complex_results(function: Any, ufunc: np.ufunc) -> None:
    @define(function)
    def extended(x):
        x = np.asarray(x)
        return ufunc(x + 0j) if np.isrealobj(x) and np.any(x < 0) else ufunc(x)


for _name in ("sqrt", "log", "log2", "log10"):
    _define_with_complex_results(getattr(np.emath, _name), getattr(np, _name))
