"""Arithmetic on single integers, which become polynomials wherever they cannot overflow.

NumPy's integers wrap round, and so do those of code that was written for Numba. Python's own never
do, so a kernel gives up on one that outgrows 64 bits.
"""

from __future__ import annotations

import math
import operator
from functools import partial, reduce
from typing import Any

from s2s.backends.numba.builder import test
from s2s.backends.numba.dtypes import INT, DType
from s2s.backends.numba.loops import LARGE, SMALL, Call, Expr, Load, literal
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import real
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.backends.numba.values import Unsupported, cast, element, shape_of
from s2s.helpers import jitted, kernel_guesses, kernel_math
from s2s.ir import types as ty

_SAFE = LARGE // 2
_WRAPPING = {
    operator.add: kernel_math.wrapped_sum,
    operator.sub: kernel_math.wrapped_difference,
    operator.neg: kernel_math.wrapped_difference,
    operator.mul: kernel_math.wrapped_product,
}


def wraps(k: Lowering) -> bool:
    """Whether the result of the current operation wraps round."""
    result, context = k.op.results[0], k.context
    if not result.type.kinds & ty.NUMBER:
        return True
    readers = {op.function for op in context.readers[result]}
    return readers == {jitted.wrap_integer} and not context.yielded.get(result)


def wrapping(value: Expr) -> Expr:
    """The same 64-bit arithmetic, in a form that is sure to wrap round."""
    if not (isinstance(value, Call) and value.kind == INT and value.function in _WRAPPING):
        return value
    return Call(_WRAPPING[value.function], (ZERO, *value.args)[-2:], INT)


def integer(k: Lowering, value: Expr) -> Poly:
    """An integer, as a polynomial where that cannot overflow, and else as a variable."""
    if not isinstance(value, Call):
        return value if isinstance(value, Poly) else k.variable(cast(value, INT))
    function = value.function
    if function not in _STEPS:
        return k.variable(value)
    return _STEPS[function](k, function, *(integer(k, arg) for arg in value.args))


def _ring(k: Lowering, function: Any, *args: Poly) -> Poly:
    """A sum, a difference, a product or a power."""
    factors = [args[0]] * args[1].offset if function is operator.pow else None
    exact = function(*args) if factors is None else product(factors)
    if exact.magnitude < _SAFE:
        return exact
    if not wraps(k):
        k.check(test(operator.lt, real(abs, real(function, *args)), float(_SAFE)))
        return k.variable(Call(function, args, INT))
    if factors is None:
        return k.variable(wrapping(Call(function, args, INT)))
    return reduce(partial(_ring, k, operator.mul), factors)


def _divided(k: Lowering, function: Any, x: Poly, y: Poly) -> Poly:
    if x.constant is not None and y.constant:
        return Poly.of(function(x.constant, y.constant))
    k.require(y - 1)  # a negative divisor is rare enough to leave to Python
    if function is operator.floordiv:
        return k.quotient(x, y)
    result = k.size(function, x, y, low=ZERO)
    result.atoms[0].high, result.atoms[0].magnitude = y - 1, y.magnitude
    return result


def _absolute(k: Lowering, function: Any, x: Poly) -> Poly:
    k.check(test(operator.gt, x, 1 - LARGE))
    return k.size(abs, x, low=ZERO)


def _masked(k: Lowering, function: Any, *args: Poly) -> Poly:
    """`x & mask` lies between zero and the mask."""
    result = k.variable(Call(function, args, INT))
    for mask in (arg for arg in args if arg.constant is not None and arg.offset >= 0):
        result.atom.low, result.atom.high, result.atom.magnitude = ZERO, mask, mask.offset
    return result


_STEPS: dict[Any, Any] = dict.fromkeys((*_WRAPPING, operator.pow), _ring)
_STEPS |= {operator.floordiv: _divided, operator.mod: _divided}
_STEPS |= {abs: _absolute, operator.and_: _masked}


def python_shift(k: Lowering, function: Any, x: Expr, count: Expr) -> Poly:
    """Python raises on a negative count, and never loses a high bit."""
    x, count = integer(k, cast(x, INT)), integer(k, cast(count, INT))
    k.require(count)
    k.require(-count + 63)
    if function is operator.lshift and count.constant is not None and 0 <= count.offset < 62:
        return _ring(k, operator.mul, x, Poly.of(2**count.offset))
    result = k.variable(Call(function, (x, count), INT))
    if function is operator.rshift:
        result.atom.low, result.atom.magnitude = ZERO if x.is_natural() else None, x.magnitude
    elif not wraps(k):
        k.check(test(operator.eq, Call(operator.rshift, (result, count), INT), x))
    return result


@lowers(kernel_guesses.whole_power)
def _(k: Lowering, base: Poly, exponent: Poly) -> Poly:
    k.require(exponent)
    k.check(test(operator.lt, real(abs, real(math.pow, base, exponent)), float(SMALL)))
    result = k.size(operator.pow, base, exponent, low=ONE if k.knows(base - 1) else None)
    result.atoms[0].magnitude = SMALL
    return result


def _to_integer(rounding: Any, k: Lowering, x: Any) -> Poly:
    if shape_of(x := k.operand(x)):
        raise Unsupported("an array is used as a number")
    x = element(x, ())
    if not x.kind.is_inexact:
        return integer(k, cast(x if wraps(k) else k.as_index(x), INT))
    k.check(test(operator.lt, real(abs, x), literal(float(_SAFE))))
    return k.variable(Call(rounding, (cast(x, DType.FLOAT64),), INT))


for _function in (int, round, math.floor, math.ceil):
    lowers(_function)(partial(_to_integer, _function))
lowers(math.trunc)(partial(_to_integer, int))


@lowers(operator.index)
def _(k: Lowering, x: Any) -> Poly:
    if not isinstance(x := k.as_index(x), Poly):
        raise Unsupported("an index is not an integer")
    return x


@lowers(jitted.wrap_integer)
def _(k: Lowering, n: Any) -> Any:
    """The operation that made it has wrapped round, unless it is a large constant."""
    is_python = k.op.args[0].type.only(ty.NUMBER) and k.op.args[0].type.numbers == ty.INT
    return integer(k, cast(n, INT)) if is_python else n


@lowers(math.factorial)
def _(k: Lowering, n: Any) -> Poly:
    if not isinstance(n, Poly):
        raise Unsupported("its operand is not an integer")
    k.require(n := k.small(n))
    k.require(-n + 20)  # the last that fits 64 bits
    total = k.variable(ONE, "factorial")
    with k.loop(n, over_axis=False) as step:
        k.assign(Load(total.atom), Call(operator.mul, (total, step + 1), INT))
    return total
