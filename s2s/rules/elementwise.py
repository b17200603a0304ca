"""Partials of the operators, and of the elementwise functions of `math`, `cmath` and NumPy.

A partial never raises. Where the function itself succeeds at a pole, as `sqrt` does at 0, the
partial uses `divide` or `power`, which give inf there even for Python floats.
"""

from __future__ import annotations

import cmath
import math
import operator

import numpy as np

from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Value, constant
from s2s.rules.inference import same_type
from s2s.rules.registry import ATTRIBUTES, METHODS, elementwise, linear, provably, stepwise
from s2s.templates.adjoints import divide, power

stepwise(math.floor, math.ceil, math.trunc, math.isnan, math.isinf, math.isfinite, math.isclose)
stepwise(np.floor, np.ceil, np.trunc, np.rint, np.floor_divide, np.isnan, np.isinf, np.isfinite)
stepwise(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.isclose)
stepwise(np.logical_and, np.logical_or, np.logical_xor, np.logical_not, np.signbit, total=True)


@elementwise(operator.add, np.add, total=True)
def _(x, y):
    return 1, 1


@elementwise(operator.sub, np.subtract, total=True)
def _(x, y):
    return 1, -1


@elementwise(operator.mul, np.multiply, total=True)
def _(x, y):
    return y, x


@elementwise(operator.neg, np.negative, total=True)
def _(x):
    return -1


@elementwise(operator.pos, np.positive, float, np.float64, np.float32, np.complex128)
def _(x):
    return 1


def _cannot_blow_up(x: Value, y: Value) -> bool:
    # Python raises on a zero denominator, so there is no infinite result to meet later.
    return constant(y) is not UNKNOWN or x.type.only(ty.NUMBER) and y.type.only(ty.NUMBER)


@elementwise(operator.truediv, pole=True, saturates=True, benign=_cannot_blow_up)
def _(x, y, out):
    # With a Python number on top, a Python zero below would have raised already.
    inverse = 1 / y if provably(not isinstance(x, (np.ndarray, np.generic))) else divide(1, y)
    return inverse, -out * inverse


@elementwise(np.divide, pole=True, saturates=True)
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
    lowered = y - 1 if provably(y != 0) else y - 1 + ((y == 0) & (x == 0))
    return y * power(x, lowered), out * np.log(x if provably(x != 0) else x + (x == 0))


@elementwise(operator.mod, np.mod)
def _(x, y):
    return 1, -(x // y)


@elementwise(abs, np.abs, np.fabs, math.fabs, operator.abs)
def _(x):
    return np.conj(np.sign(x))


@elementwise(np.sign)
def _(x):
    # For a complex x, sign(x) is x / |x|, which has no rule of this form.
    return None if provably(np.isrealobj(x)) else np.where(np.iscomplex(x), np.nan, 0.0)


@elementwise(np.real, view=True)
def _(x):
    return 1


@elementwise(np.imag, view=True)
def _(x):
    return None if provably(np.isrealobj(x)) else -1j


@linear(np.conj, infer=same_type)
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


@elementwise(math.log, cmath.log)
def _(x, base=None, out=None):
    if base is None:
        return 1 / x
    return 1 / (x * np.log(base)), -out / (base * np.log(base))


@elementwise(np.sin, math.sin, cmath.sin)
def _(x):
    return np.cos(x)


@elementwise(np.cos, math.cos, cmath.cos)
def _(x):
    return -np.sin(x)


@elementwise(np.tanh, math.tanh, cmath.tanh, saturates=True)
def _(x, out):
    return 1 - out**2


@elementwise(np.log1p, math.log1p, pole=True)
def _(x):
    return divide(1, 1 + x)


@elementwise(np.logaddexp)
def _(x, y, out):
    return np.exp(x - out), np.exp(y - out)


@elementwise(np.where, selects=True)
def _(condition, x, y):
    return None, condition != 0, np.logical_not(condition)


@elementwise(np.maximum, selects=True)
def _(x, y):
    return (x > y) + 0.5 * (x == y), (y > x) + 0.5 * (x == y)


@elementwise(np.minimum, selects=True)
def _(x, y):
    return (x < y) + 0.5 * (x == y), (y < x) + 0.5 * (x == y)


ATTRIBUTES.update(real=np.real, imag=np.imag)
METHODS.update(conj=np.conj, conjugate=np.conj)
