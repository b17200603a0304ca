"""Partials of the operators, and of the elementwise functions of `math`, `cmath` and NumPy.

A partial never raises. Where the function itself succeeds at a pole, as `sqrt` does at 0, the
partial uses `divide` or `power`, which give inf there even for Python floats.
"""

from __future__ import annotations

import cmath
import math
import operator

import numpy as np

from s2s.helpers.adjoints import divide, drop_discarded, power, where_used
from s2s.helpers.arrays import conjugate, log_of_base, sech_squared, share
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Value, constant
from s2s.ir.primitive import Batching
from s2s.ir.types import Type
from s2s.rules.inference import (
    always,
    as_array,
    elementwise_type,
    known,
    promoted,
    real_part,
    same_type,
    shape_of,
)
from s2s.rules.registry import define, discrete, elementwise, linear, provably, stepwise

stepwise(math.floor, math.ceil, math.trunc, math.isnan, math.isinf, math.isfinite)
stepwise(np.floor, np.ceil, np.trunc, np.rint, np.floor_divide, np.isnan, np.isinf, np.isfinite)
stepwise(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
stepwise(np.logical_and, np.logical_or, np.logical_xor, np.logical_not, np.signbit, total=True)
discrete(math.isclose, infer=always(ty.BOOLEAN))


def _close(*args: Value, **tolerances: Value) -> Type:
    shape = ty.broadcast(map(shape_of, (*args, *tolerances.values())))
    return ty.numeric(ty.BOOL, np.dtype(bool), shape)


discrete(np.isclose, infer=_close)


def _rounded(number: Value, ndigits: Value | None = None) -> Type:
    if not number.type.only(ty.NUMERIC):
        return ty.ANY
    whole = ty.INTEGER if ndigits is None or ndigits.type.kinds & ty.NONE else ty.NOTHING
    return whole if known(ndigits) is None else ty.join(whole, elementwise_type(abs, number))


discrete(round, infer=_rounded)


@elementwise(operator.add, np.add, linear_in=("x y",), total=True)
def _(x, y):
    return 1, 1


@elementwise(operator.sub, np.subtract, linear_in=("x y",), total=True)
def _(x, y):
    return 1, -1


@elementwise(operator.mul, np.multiply, linear_in=("x", "y"), total=True)
def _(x, y):
    return y, x


@elementwise(operator.neg, np.negative, linear_in=("x",), total=True)
def _(x):
    return -1


@elementwise(operator.pos, np.positive, float, linear_in=("x",))
@elementwise(np.float16, np.float32, np.float64, np.longdouble, linear_in=("x",), view=True)
@elementwise(np.complex64, np.complex128, linear_in=("x",), view=True)
def _(x):
    return 1


def _cannot_blow_up(x: Value, y: Value) -> bool:
    # Python raises on a zero denominator, so there is no infinite result to meet later.
    return constant(y) is not UNKNOWN or x.type.only(ty.NUMBER) and y.type.only(ty.NUMBER)


@elementwise(operator.truediv, linear_in=("x",), pole=True, saturates=True, benign=_cannot_blow_up)
def _(x, y, out):
    # With a Python number on top, a Python zero below would have raised already.
    inverse = 1 / y if provably(not isinstance(x, (np.ndarray, np.generic))) else divide(1, y)
    return inverse, -out * inverse


@elementwise(np.divide, linear_in=("x",), pole=True, saturates=True)
def _(x, y, out):
    return divide(1, y), -out * divide(1, y)


def _is_polynomial(x: Value, y: Value) -> bool:
    return type(constant(y)) in (int, float) and constant(y) >= 1 and constant(y) % 1 == 0


@elementwise(
    operator.pow,
    pow,
    math.pow,
    np.power,
    np.float_power,
    power,
    pole=True,
    overflows=True,
    saturates=True,
    benign=_is_polynomial,
)
def _(x, y, out):
    # At x = 0 the limits are 0, both for the slope of x ** 0 and for the slope in y.
    if provably(isinstance(y, (np.ndarray, np.generic))):
        y = y * 1.0  # a small integer type would wrap round
    lowered = y - 1 if provably(y != 0) else y - 1 + ((y == 0) & (x == 0))
    base = x if provably(x != 0) else x * 1.0 + (x == 0)
    plain = provably(x > 0) or provably(np.isrealobj(out)) or provably(np.iscomplexobj(x))
    logarithm = np.log(base) if plain else log_of_base(base, out)
    return y * power(x, lowered), out * syntax.in_precision(logarithm, out)


def _quotient(x, y, out):
    return np.rint((x - out) / y) + 0.0  # adding zero makes -0.0 the same as 0.0


@elementwise(operator.mod, np.mod, piece=_quotient)
def _(x, y):
    return 1, -(x // y)


@elementwise(abs, np.abs, np.fabs, math.fabs, operator.abs)
def _(x):
    return np.conj(np.sign(x))


def _sign(x: Value) -> Type | None:
    turns = x.type.varied and as_array(x.type).numbers & ty.COMPLEX
    return None if turns else elementwise_type(np.sign, x)


discrete(np.sign, infer=_sign)


@define(np.sign)
def _(x, /):
    if np.iscomplexobj(x):
        return x / (abs(x) + (x == 0))
    return np.sign(np.real(x))


@elementwise(np.real, linear_in=("x",), view=True, attribute="real")
def _(x):
    return 1


@elementwise(np.imag, linear_in=("x",), view=True, attribute="imag")
def _(x):
    return None if provably(np.isrealobj(x)) else -1j


_CONJUGATES = Batching((lambda out, t: np.conj(t),))


@linear(np.conj, infer=same_type, batch=_CONJUGATES)
@linear(conjugate, infer=lambda z: elementwise_type(conjugate, z), batch=_CONJUGATES)
def _(g, x, /):
    return np.conj(g)


@elementwise(np.sqrt, math.sqrt, cmath.sqrt, pole=True)
def _(x, out):
    return divide(0.5, out)


@elementwise(np.square, total=True)
def _(x):
    return 2 * x


@elementwise(math.exp, cmath.exp, saturates=True)
@elementwise(np.exp, overflows=True, saturates=True, total=True)
def _(x, out):
    return out


@elementwise(np.log, pole=True, total=True)
def _(x):
    return divide(1, x)


@elementwise(math.log, unbounded=True)
def _(x, base=None, out=None):
    if base is None:
        return 1 / x
    scale = np.log(base * 1.0)
    return 1 / (x * scale), -out / (base * scale)


@elementwise(np.sin, math.sin, cmath.sin)
def _(x):
    return np.cos(x)


@elementwise(np.cos, math.cos, cmath.cos)
def _(x):
    return -np.sin(x)


@elementwise(np.tanh, cmath.tanh, saturates=True)
def _(x, out):
    # This is within 2e-16 of 1 / cosh², which would double the cost of a layer of a network.
    return 1 - out**2


@elementwise(math.tanh, saturates=True)
def _(x):
    return sech_squared(x)


@elementwise(sech_squared, saturates=True, infer=lambda x: ty.FLOAT)
def _(x, out):
    return -2 * out * math.tanh(x)


@elementwise(np.log1p, math.log1p, pole=True)
def _(x):
    return divide(1, 1 + x)


@elementwise(np.log2, math.log2, pole=True)
def _(x):
    return divide(1, x * math.log(2))


@elementwise(np.log10, math.log10, cmath.log10, pole=True)
def _(x):
    return divide(1, x * math.log(10))


@elementwise(math.expm1, saturates=True)
@elementwise(np.expm1, overflows=True, saturates=True)
def _(x):
    return np.exp(x)


@elementwise(math.exp2, saturates=True)
@elementwise(np.exp2, overflows=True, saturates=True)
def _(x, out):
    return math.log(2) * out


@elementwise(np.cbrt, math.cbrt, pole=True)
def _(x, out):
    return divide(1, 3 * out * out)


@elementwise(np.tan, math.tan, cmath.tan)
def _(x, out):
    return 1 + out**2


@elementwise(math.sinh, cmath.sinh)
@elementwise(np.sinh, overflows=True)
def _(x):
    return np.cosh(x)


@elementwise(math.cosh, cmath.cosh)
@elementwise(np.cosh, overflows=True)
def _(x):
    return np.sinh(x)


# Differences of squares are factored, which keeps their digits near ±1.


@elementwise(np.arcsin, math.asin, pole=True)
def _(x):
    return 1 / np.sqrt((1 - x) * (1 + x))


@elementwise(np.arccos, math.acos, pole=True)
def _(x):
    return -1 / np.sqrt((1 - x) * (1 + x))


@elementwise(np.arctan, math.atan, cmath.atan, saturates=True)
def _(x):
    return divide(1, 1 + x * x)


@elementwise(np.arcsinh, math.asinh, cmath.asinh)
def _(x, out):
    return 1 / np.cosh(out)


@elementwise(np.arccosh, math.acosh, pole=True)
def _(x):
    return 1 / (np.sqrt(x - 1) * np.sqrt(x + 1))


@elementwise(np.arctanh, math.atanh, cmath.atanh, pole=True)
def _(x):
    return divide(1, (1 - x) * (1 + x))


def _sign_of_y(y):
    return np.signbit(y)


@elementwise(np.arctan2, math.atan2, piece=_sign_of_y, pole=True)
def _(y, x):
    # x / (x² + y²) and its mirror image, scaled so that the squares cannot overflow.
    scale = divide(1, abs(x) + abs(y))
    u, v = x * scale, y * scale
    weight = scale / (u * u + v * v)
    finite = scale != 0  # at infinity the angle does not move
    return where_used(finite, u * weight), where_used(finite, -v * weight)


@elementwise(np.hypot, math.hypot)
def _(x, y, out):
    # Like a norm, it has derivative 0 at the origin.
    length = out + (out == 0)
    return x / length, y / length


@elementwise(np.degrees, np.rad2deg, math.degrees, linear_in=("x",))
def _(x):
    return 180 / math.pi


@elementwise(np.radians, np.deg2rad, math.radians, linear_in=("x",))
def _(x):
    return math.pi / 180


@elementwise(np.copysign, math.copysign, piece=_sign_of_y)
def _(x, y, out):
    return np.sign(x) * np.sign(out), None


@elementwise(np.fmod, math.fmod, math.remainder, piece=_quotient)
def _(x, y, out):
    return 1, -np.rint((x - out) / y)


@elementwise(np.nextafter, math.nextafter)
def _(x, y):
    return 1, None


@elementwise(np.ldexp, math.ldexp)
def _(x, i):
    return np.ldexp(1.0, i), None


@elementwise(np.angle, cmath.phase, pole=True)
def _(z):
    return None if provably(np.isrealobj(z)) else divide(-1j, z)


def shares(p, q, x, y, out):
    """The partials of logaddexp(x, y), from the exponentials p of x - out and q of y - out.

    Where x and y are both large, rounding in `out` scales p and q alike, so their sum is not 1.
    Where both are -inf, the sum is empty and has slope 0.
    """
    if provably(x == 0) or provably(y == 0):
        return p, q
    filled = out != -np.inf
    return drop_discarded(filled, p / (p + q)), drop_discarded(filled, q / (p + q))


@elementwise(np.logaddexp)
def _(x, y, out):
    return shares(np.exp(x - out), np.exp(y - out), x, y, out)


@elementwise(np.where, linear_in=("x y",), piece=lambda condition: condition != 0, selects=True)
def _(condition, x, y):
    return None, condition != 0, np.logical_not(condition)


def _share(wins: Value, ties: Value, like: Value) -> Type:
    shape = ty.broadcast(map(shape_of, (wins, ties)))
    return real_part(promoted(shape, like, inexact=True))


discrete(share, infer=_share, like=(2,), total=True)


def chosen(wins, x, y, out):
    """The partial of an extreme of x and y, for the operand that `wins`. Ties share equally."""
    return wins + 0.5 * (x == y) if provably(np.ndim(out) == 0) else share(wins, x == y, out)


@elementwise(np.maximum, selects=True)
def _(x, y, out):
    return chosen(x > y, x, y, out), chosen(y > x, x, y, out)


@elementwise(np.minimum, selects=True)
def _(x, y, out):
    return chosen(x < y, x, y, out), chosen(y < x, x, y, out)


@define(np.ndarray.conj, np.ndarray.conjugate, always=True)
def _(a):
    """Unlike the function, the method gives a real array itself."""
    if not np.iscomplexobj(a):
        return a
    return np.conj(a) if provably(isinstance(a, (np.ndarray, np.generic))) else conjugate(a)
