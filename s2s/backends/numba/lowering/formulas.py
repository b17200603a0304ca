"""One element of each elementwise function, as an expression."""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.dtypes import COMPLEX, PLAIN, DType
from s2s.backends.numba.loops import BOOL, FLOAT, INT, Call, Expr, literal, zero
from s2s.backends.numba.values import Unsupported, cast, fixed_value, widest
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


# The functions that take complex numbers, and what a kernel calls for each.
_ON_COMPLEX: dict[Any, Any] = {
    f: f for f in (operator.add, operator.sub, operator.mul, operator.neg)
}
_ON_COMPLEX |= {operator.truediv: np.divide, math.pow: np.power, np.conj: np.conj}
_COMPLEX_NAMES = ("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_ON_COMPLEX |= {getattr(math, name): getattr(np, name) for name in _COMPLEX_NAMES}


def _expressions(operands: tuple[Expr | float, ...]) -> list[Expr]:
    return [x if isinstance(x, Expr) else literal(x) for x in operands]


def common(*operands: Expr) -> DType:
    """The dtype to which operands are promoted. A constant takes the precision of the others."""
    kind = widest(*(x.kind for x in operands))
    strong = [x.kind for x in operands if fixed_value(x) is None or x.kind not in PLAIN]
    if not (strong and widest(*strong).is_single):
        return kind
    return DType.COMPLEX64 if kind.is_complex else DType.FLOAT32


def call(function: Any, kind: DType, *operands: Expr | float) -> Expr:
    """A function whose operands and result all have one dtype."""
    if kind.is_complex:
        if function not in _ON_COMPLEX:
            raise Unsupported("it has no compiled form for complex numbers")
        function = _ON_COMPLEX[function]
    return Call(function, tuple(cast(x, kind) for x in _expressions(operands)), kind)


def real(function: Any, *operands: Expr | float) -> Expr:
    """A function of real numbers, in double precision."""
    return call(function, FLOAT, *operands)


def inexact(function: Any, *operands: Expr | float) -> Expr:
    """A function of real or complex numbers, in the precision that they have."""
    return call(function, common(*_expressions(operands)).inexact, *operands)


def truth(x: Expr) -> Expr:
    return x if x.kind == BOOL else test(operator.ne, x, 0)


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    kind = common(then, otherwise)
    return Call(
        kernel_math.where, (truth(condition), cast(then, kind), cast(otherwise, kind)), kind
    )


def _arithmetic(function: Any, on_truths: Any = None) -> Formula:
    def element(kind: DType, *operands: Expr) -> Expr:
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
formula("maximum")(maximum)
formula("minimum")(minimum)
formula(operator.pos, "positive", float)(lambda kind, x: cast(x, kind))
formula(bool)(lambda kind, x: truth(x))
formula(operator.not_, "logical_not")(lambda kind, x: test(operator.not_, truth(x)))
formula(np.where)(lambda kind, condition, x, y: choose(condition, cast(x, kind), cast(y, kind)))
formula(adjoints.where_used, adjoints.drop_discarded, adjoints.discard_nans)(
    lambda kind, used, g: choose(used, g, literal(0.0))
)
formula("square")(lambda kind, x: power(kind, x, literal(2)))
formula("reciprocal")(lambda kind, x: power(kind, x, literal(-1)))


def _comparison(function: Any) -> Formula:
    def element(kind: DType, x: Expr, y: Expr) -> Expr:
        kinds = x.kind, y.kind
        if DType.UINT64 not in kinds or x.kind == y.kind or any(k.is_inexact for k in kinds):
            return test(function, x, y)
        # No dtype holds both, but a negative number is less than any unsigned one.
        signed, order = (y, (1, 0)) if x.kind == DType.UINT64 else (x, (0, 1))
        unsigned = test(function, cast(x, DType.UINT64), cast(y, DType.UINT64))
        if fixed_value(signed) is not None:
            return literal(function(*order)) if fixed_value(signed) < 0 else unsigned
        return choose(test(operator.lt, signed, 0), literal(function(*order)), unsigned)

    return element


def _logical(function: Any) -> Formula:
    return lambda kind, x, y: test(function, truth(x), truth(y))


def _same_in_numba(function: Any) -> Formula:
    def element(kind: DType, *operands: Expr) -> Expr:
        if kind == BOOL:
            return test(function, *(cast(x, x.kind.inexact) for x in operands))
        return call(function, kind, *operands)

    return element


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
for _name in _COMPLEX_NAMES:
    formula(getattr(cmath, _name))(_same_in_numba(getattr(math, _name)))
formula(cmath.log)(lambda kind, z: call(math.log, kind, z))
del FORMULAS["gamma"]  # at its poles, Numba's differs from SciPy's


def _rounding(function: Any) -> Formula:
    return lambda kind, x: call(function, kind, x) if x.kind.is_inexact else cast(x, kind)


for _name in ("floor", "ceil", "trunc", "rint"):
    formula(_name)(_rounding(getattr(np, _name)))


@formula(operator.pow, pow, math.pow, "power", "float_power", adjoints.power)
def power(kind: DType, x: Expr, y: Expr) -> Expr:
    """Small whole and half powers are products and square roots, which vectorise."""
    if kind.is_float and y.kind == INT and fixed_value(x) == -1:  # the sign of a term of a series
        return choose(call(operator.and_, INT, y, 1), literal(-1, kind), literal(1, kind))
    exponent, x = None if y.kind.is_complex else fixed_value(y), cast(x, kind)
    if not kind.is_inexact:
        if kind == BOOL or exponent is None or not 0 <= exponent <= MAX_UNROLLED_POWER:
            raise Unsupported("it raises an integer to a power that is not a small constant")
        return _whole_power(x, int(exponent))
    step = 1 if kind.is_complex else 0.5
    if exponent is None or not abs(exponent) <= MAX_UNROLLED_POWER or exponent % step:
        return call(math.pow, kind, x, y)
    if exponent < 0:
        return call(operator.truediv, kind, 1.0, power(kind, x, literal(-exponent)))
    whole = int(exponent)
    product = x if whole == 1 else _whole_power(x, whole)
    if whole == exponent:
        return product
    root = call(math.sqrt, kind, x)
    return call(operator.mul, kind, product, root) if whole else root


def _whole_power(x: Expr, exponent: int) -> Expr:
    if x.kind == INT or x.kind.is_float:
        return Call(operator.pow, (x, literal(exponent)), x.kind)
    factors = [x] * exponent or [literal(1, x.kind)]
    return reduce(lambda a, b: multiply(x.kind, a, b), factors)


def shift(function: Any, kind: DType, x: Expr, count: Expr) -> Expr:
    """As in NumPy, a count that is negative or too large shifts every bit out."""
    x, count, last = cast(x, kind), cast(count, kind), literal(63, kind)
    if fixed_value(count) is not None and 0 <= fixed_value(count) < 64:
        return call(function, kind, x, count)
    low_bits = call(operator.and_, kind, count, last)
    keeps_sign = function is operator.rshift and kind.bounds[0] < 0
    emptied = call(function, kind, x, last) if keeps_sign else zero(kind)
    return choose(test(operator.eq, low_bits, count), call(function, kind, x, low_bits), emptied)


formula(operator.lshift, "left_shift")(partial(shift, operator.lshift))
formula(operator.rshift, "right_shift")(partial(shift, operator.rshift))


def _parts(z: Expr) -> tuple[Expr, Expr]:
    return Call(np.real, (z,), z.kind.real), Call(np.imag, (z,), z.kind.real)


@formula(abs, operator.abs, math.fabs, "absolute", "fabs")
def absolute(kind: DType, x: Expr) -> Expr:
    if x.kind.is_complex:
        return cast(real(kernel_math.modulus, *_parts(x)), kind)
    return call(bool if kind == BOOL else abs, kind, x)


def squared_modulus(kind: DType, x: Expr) -> Expr:
    squares = [power(kind, part, literal(2)) for part in (_parts(x) if x.kind.is_complex else [x])]
    return reduce(lambda a, b: add(kind, a, b), squares)


@formula("sign")
def _(kind: DType, x: Expr) -> Expr:
    if not kind.is_complex:
        return _arithmetic(np.sign)(kind, x)
    return cast(Call(kernel_math.direction, (cast(x, COMPLEX),), COMPLEX), kind)


@formula("conjugate", arrays.conjugate)
def _(kind: DType, x: Expr) -> Expr:
    return call(np.conj, kind, x) if kind.is_complex else cast(x, kind)


@formula(np.angle, cmath.phase)
def _(kind: DType, z: Expr) -> Expr:
    x, y = _parts(z) if z.kind.is_complex else (z, literal(0.0))
    return call(math.atan2, kind, y, x)


@formula("expit")
def _(kind: DType, x: Expr) -> Expr:
    decay = call(math.exp, kind, call(operator.neg, kind, x))
    return call(operator.truediv, kind, 1.0, add(kind, 1.0, decay))


@formula("s2s.helpers.scipy_special.expit_slope")
def _(kind: DType, x: Expr, out: Expr) -> Expr:
    decay = call(math.exp, kind, call(operator.neg, kind, x))
    rest = choose(
        test(operator.gt, x, 0), multiply(kind, decay, out), call(operator.sub, kind, 1, out)
    )
    return multiply(kind, out, rest)


@formula("ndtr")
def _(kind: DType, x: Expr) -> Expr:
    return real(operator.mul, 0.5, real(math.erfc, real(operator.mul, x, -math.sqrt(0.5))))


@formula("heaviside")
def _(kind: DType, x: Expr, at_zero: Expr) -> Expr:
    step = real(kernel_math.maximum, real(np.sign, x), 0.0)
    return choose(test(operator.eq, x, 0), at_zero, step)


def _ignoring_nan(extreme: Formula) -> Formula:
    def element(kind: DType, x: Expr, y: Expr) -> Expr:
        either = choose(test(operator.ne, y, y), x, extreme(kind, x, y))
        return choose(test(operator.ne, x, x), y, either)

    return element


formula("fmax")(_ignoring_nan(maximum))
formula("fmin")(_ignoring_nan(minimum))


@formula(arrays.share)
def _(kind: DType, wins: Expr, ties: Expr, like: Expr) -> Expr:
    return add(kind, wins, multiply(kind, 0.5, ties))


@formula(arrays.sech_squared)
def _(kind: DType, x: Expr) -> Expr:
    decay = real(math.exp, real(operator.mul, -2.0, real(abs, x)))
    below = power(FLOAT, real(operator.add, 1.0, decay), literal(2))
    return real(operator.truediv, real(operator.mul, 4.0, decay), below)


@formula("log_expit")
def _(kind: DType, x: Expr) -> Expr:
    return real(operator.neg, real(np.logaddexp, 0.0, real(operator.neg, x)))


@formula("xlogy")
def _(kind: DType, x: Expr, y: Expr) -> Expr:
    vanishes = test(operator.and_, test(operator.eq, x, 0), test(operator.eq, y, y))
    return choose(vanishes, literal(0.0), real(operator.mul, x, real(math.log, y)))
