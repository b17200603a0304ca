"""Elementwise operations, with checks wherever Python would raise or outgrow 64 bits."""

from __future__ import annotations

import inspect
import math
import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.loops import FLOAT, INT, LARGE, Call, Expr, literal
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import FORMULAS, Formula, real
from s2s.backends.numba.polynomial import ZERO, Poly, product
from s2s.backends.numba.values import Array, Unsupported, cast, element, shape_of
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.payloads import Hint

_EXACT = (operator.add, operator.sub, operator.mul, operator.neg)
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
_SAFE = LARGE // 2


def elementwise(k: Lowering, formula: Formula, kind: str, *operands: Any) -> Any:
    operands = tuple(map(k.operand, operands))
    shape = k.broadcast(*map(shape_of, operands))
    if shape or kind != INT:
        return k.compute(shape, kind, lambda i: formula(kind, *(element(x, i) for x in operands)))
    return integer(k, formula(kind, *(element(x, ()) for x in operands)))


def integer(k: Lowering, value: Expr) -> Poly:
    """An integer, as a polynomial where that cannot overflow and else as a checked variable."""
    if not isinstance(value, Call):
        return value if isinstance(value, Poly) else k.variable(cast(value, INT))
    function = value.function
    if function not in (*_EXACT, operator.pow, operator.floordiv, operator.mod, abs):
        return k.variable(value)
    args = [integer(k, arg) for arg in value.args]
    if function in _DIVISIONS:
        return _divided(k, function, *args)
    if function is abs:
        k.check(test(operator.gt, args[0], -_SAFE))
        return k.size(abs, *args, low=ZERO)
    exact = product([args[0]] * args[1].offset) if function is operator.pow else function(*args)
    if exact.magnitude < _SAFE:
        return exact
    k.check(test(operator.lt, real(abs, real(function, *args)), float(_SAFE)))
    return k.variable(Call(function, tuple(args), INT))


def _divided(k: Lowering, function: Any, x: Poly, y: Poly) -> Poly:
    if x.constant is not None and y.constant:
        return Poly.of(function(x.constant, y.constant))
    k.require(y - 1)  # a negative divisor is rare enough to leave to Python
    if function is operator.floordiv:
        return k.quotient(x, y)
    result = k.size(function, x, y, low=ZERO)
    result.atoms[0].high, result.atoms[0].magnitude = y - 1, y.magnitude
    return result


def _check_python_errors(k: Lowering, operands: tuple[Any, ...], result: Any) -> None:
    """Where NumPy gives inf or NaN, Python's own numbers and `math` raise."""
    op = k.op
    if op.derived or isinstance(result, Array) or result.kind != FLOAT:
        return
    in_math = getattr(op.function, "__module__", None) == "math"
    plain = all(arg.type.kinds & ty.NUMBER for arg in op.args)
    if plain and op.function in _DIVISIONS:
        if not getattr(operands[1], "value", None) and not getattr(operands[1], "constant", None):
            k.check(test(operator.ne, element(operands[1], ()), 0))
    elif in_math or plain and op.function in (operator.pow, pow):
        k.check(test(math.isfinite, result))


def _lower(formula: Formula, k: Lowering, *operands: Any) -> Any:
    try:
        inspect.signature(formula).bind(FLOAT, *operands)
    except TypeError:
        raise Unsupported("it has no compiled form with these arguments") from None
    if getattr(k.op.function, "nin", len(operands)) != len(operands):
        raise Unsupported("it writes to `out`")
    augmented = k.op.function in (operator.iadd, operator.isub, operator.imul)
    if augmented and isinstance(operands[0], Array):
        raise Unsupported("it may change an array in place")
    result = elementwise(k, formula, k.kind, *operands)
    _check_python_errors(k, operands, result)
    return result


for _subject, _formula in FORMULAS.items():
    lowers(_subject)(partial(_lower, _formula))


@lowers(np.float64)
def _(k: Lowering, x: Any) -> Any:
    if shape_of(x) and k.operand(x).kind == FLOAT:
        return k.operand(x)  # NumPy gives the array itself
    return _lower(FORMULAS[np.float64], k, x)


@lowers(syntax.accumulate)
def _(k: Lowering, total: Any, term: Any) -> Any:
    if k.op.payload is not Hint.IN_PLACE or not shape_of(total) or total.kind != FLOAT:
        return _lower(FORMULAS[syntax.accumulate], k, total, term)
    k.write(total, k.operand(term), operator.add)
    return total


def _to_integer(rounding: Any, k: Lowering, x: Any) -> Poly:
    if shape_of(x := k.operand(x)):
        raise Unsupported("an array is used as a number")
    x = element(x, ())
    if x.kind != FLOAT:
        return integer(k, cast(x, INT))
    k.check(test(operator.lt, real(abs, x), literal(float(_SAFE))))
    return k.variable(Call(rounding, (x,), INT))


for _function in (int, round, math.floor, math.ceil):
    lowers(_function)(partial(_to_integer, _function))
lowers(math.trunc)(partial(_to_integer, int))


@lowers(operator.index)
def _(k: Lowering, x: Any) -> Poly:
    if not isinstance(x, Poly):
        raise Unsupported("an index is not an integer")
    return x
