"""One element of each elementwise function, as an expression."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.loops import BOOL, FLOAT, INT, Call, Expr, Literal, literal
from s2s.backends.numba.values import Unsupported, cast, widest
from s2s.helpers import adjoints, arrays, kernel_math
from s2s.ir import syntax

MAX_UNROLLED_POWER = 16
Formula = Callable[..., Expr]
# Each takes the kind of the result, then the operands. A string names a ufunc.
FORMULAS: dict[Any, Formula] = {}


def formula(*subjects: Any) -> Callable[[Formula], Formula]:
    def register(function: Formula) -> Formula:
        FORMULAS.update(dict.fromkeys(subjects, function))
        return function

    return register


def call(function: Any, kind: str, *operands: Expr | float) -> Expr:
    args = (x if isinstance(x, Expr) else literal(x) for x in operands)
    return Call(function, tuple(cast(x, kind) for x in args), kind)


def real(function: Any, *operands: Expr | float) -> Expr:
    return call(function, FLOAT, *operands)


def truth(x: Expr) -> Expr:
    return x if x.kind == BOOL else test(operator.ne, x, 0)


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    kind = widest(then.kind, otherwise.kind)
    return Call(
        kernel_math.where, (truth(condition), cast(then, kind), cast(otherwise, kind)), kind
    )


def _arithmetic(function: Any, on_truths: Any = None) -> Formula:
    def element(kind: str, *operands: Expr) -> Expr:
        if kind == BOOL and on_truths is None:
            raise Unsupported("it is not defined on booleans")
        return call(on_truths if kind == BOOL else function, kind, *operands)

    return element


add, multiply = _arithmetic(operator.add, operator.or_), _arithmetic(operator.mul, operator.and_)
maximum = _arithmetic(kernel_math.maximum, operator.or_)
minimum = _arithmetic(kernel_math.minimum, operator.and_)
formula(operator.add, operator.iadd, "add", syntax.accumulate)(add)
formula(operator.mul, operator.imul, "multiply", syntax.scale)(multiply)
formula(operator.sub, operator.isub, "subtract")(_arithmetic(operator.sub))
formula(operator.neg, "negative")(_arithmetic(operator.neg))
formula(operator.truediv, "divide", adjoints.divide)(_arithmetic(operator.truediv))
formula(operator.floordiv, "floor_divide")(_arithmetic(operator.floordiv))
formula(operator.mod, "remainder")(_arithmetic(operator.mod))
formula(operator.and_, "bitwise_and")(_arithmetic(operator.and_, operator.and_))
formula(operator.or_, "bitwise_or")(_arithmetic(operator.or_, operator.or_))
formula(operator.xor, "bitwise_xor")(_arithmetic(operator.xor, operator.xor))
formula(operator.invert, "invert")(_arithmetic(operator.invert, operator.not_))
formula(abs, operator.abs, math.fabs, "absolute", "fabs")(_arithmetic(abs, bool))
formula("sign")(_arithmetic(np.sign))
formula("maximum")(maximum)
formula("minimum")(minimum)
formula(operator.pos, "positive", "conjugate", float, np.float64)(lambda kind, x: cast(x, kind))
formula(bool)(lambda kind, x: truth(x))
formula(operator.not_, "logical_not")(lambda kind, x: test(operator.not_, truth(x)))
formula(np.where)(lambda kind, condition, x, y: choose(condition, x, y))
formula(adjoints.where_used, adjoints.drop_discarded, adjoints.discard_nans)(
    lambda kind, used, g: choose(used, g, literal(0.0))
)
formula("square")(lambda kind, x: power(kind, x, literal(2)))
formula("reciprocal")(lambda kind, x: power(kind, x, literal(-1)))


def _comparison(function: Any) -> Formula:
    return lambda kind, x, y: test(function, x, y)


def _logical(function: Any) -> Formula:
    return lambda kind, x, y: test(function, truth(x), truth(y))


def _same_in_numba(function: Any) -> Formula:
    return lambda kind, *operands: Call(function, tuple(cast(x, FLOAT) for x in operands), kind)


for _name, _ufunc in {"lt": "less", "gt": "greater", "eq": "equal", "ne": "not_equal"}.items():
    formula(getattr(operator, _name), _ufunc)(_comparison(getattr(operator, _name)))
formula(operator.le, "less_equal")(_comparison(operator.le))
formula(operator.ge, "greater_equal")(_comparison(operator.ge))
formula("logical_and")(_logical(operator.and_))
formula("logical_or")(_logical(operator.or_))
formula("logical_xor")(_logical(operator.xor))

_IN_MATH = """sqrt exp expm1 log log1p log2 log10 sin cos tan sinh cosh tanh hypot copysign
    isnan isinf isfinite erf erfc gamma degrees radians"""
_RENAMED = {
    f"a{name}": f"arc{name}" for name in ["sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh"]
}
for _name, _ufunc in ({n: n for n in _IN_MATH.split()} | _RENAMED | {"lgamma": "gammaln"}).items():
    formula(getattr(math, _name), _ufunc)(_same_in_numba(getattr(math, _name)))
for _name in ["exp2", "cbrt", "logaddexp", "logaddexp2", "fmod", "deg2rad", "rad2deg"]:
    formula(_name)(_same_in_numba(getattr(np, _name)))
formula(math.log)(lambda kind, x: real(math.log, x))
formula(math.hypot)(lambda kind, x, y: real(math.hypot, x, y))
del FORMULAS["gamma"]  # at its poles, Numba's differs from SciPy's


def _rounding(function: Any) -> Formula:
    return lambda kind, x: real(function, x) if x.kind == FLOAT else cast(x, kind)


for _name in ("floor", "ceil", "trunc", "rint"):
    formula(_name)(_rounding(getattr(np, _name)))


@formula(operator.pow, pow, math.pow, "power", "float_power", adjoints.power)
def power(kind: str, x: Expr, y: Expr) -> Expr:
    """Small whole and half powers are products and square roots, which vectorise."""
    exponent = y.value if isinstance(y, Literal) else getattr(y, "constant", None)
    if kind != FLOAT:
        if kind != INT or exponent is None or not 0 <= exponent <= MAX_UNROLLED_POWER:
            raise Unsupported("it raises an integer to a power that is not a small constant")
        return Call(operator.pow, (cast(x, INT), literal(int(exponent))), INT)
    if exponent is None or not abs(exponent) <= MAX_UNROLLED_POWER or exponent % 0.5:
        return real(math.pow, x, y)
    if exponent < 0:
        return real(operator.truediv, 1.0, power(kind, x, literal(-exponent)))
    whole, x = int(exponent), cast(x, FLOAT)
    product = x if whole == 1 else Call(operator.pow, (x, literal(whole)), FLOAT)
    if whole == exponent:
        return product
    return real(operator.mul, product, real(math.sqrt, x)) if whole else real(math.sqrt, x)


@formula("expit")
def _(kind: str, x: Expr) -> Expr:
    return real(
        operator.truediv, 1.0, real(operator.add, 1.0, real(math.exp, real(operator.neg, x)))
    )


@formula("ndtr")
def _(kind: str, x: Expr) -> Expr:
    return real(operator.mul, 0.5, real(math.erfc, real(operator.mul, x, -math.sqrt(0.5))))


@formula("heaviside")
def _(kind: str, x: Expr, at_zero: Expr) -> Expr:
    step = real(kernel_math.maximum, real(np.sign, x), 0.0)
    return choose(test(operator.eq, x, 0), at_zero, step)


def _ignoring_nan(extreme: Formula) -> Formula:
    def element(kind: str, x: Expr, y: Expr) -> Expr:
        either = choose(test(operator.ne, y, y), x, extreme(kind, x, y))
        return choose(test(operator.ne, x, x), y, either)

    return element


formula("fmax")(_ignoring_nan(maximum))
formula("fmin")(_ignoring_nan(minimum))


@formula(arrays.sech_squared)
def _(kind: str, x: Expr) -> Expr:
    decay = real(math.exp, real(operator.mul, -2.0, real(abs, x)))
    below = power(FLOAT, real(operator.add, 1.0, decay), literal(2))
    return real(operator.truediv, real(operator.mul, 4.0, decay), below)


@formula("log_expit")
def _(kind: str, x: Expr) -> Expr:
    return real(operator.neg, real(np.logaddexp, 0.0, real(operator.neg, x)))


@formula("xlogy")
def _(kind: str, x: Expr, y: Expr) -> Expr:
    vanishes = test(operator.and_, test(operator.eq, x, 0), test(operator.eq, y, y))
    return choose(vanishes, literal(0.0), real(operator.mul, x, real(math.log, y)))
