"""Elementwise operations, with NumPy's promotion, and checks wherever Python would raise."""

from __future__ import annotations

import inspect
import math
import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.dtypes import BOOL, COMPLEX, FLOAT, INT, DType
from s2s.backends.numba.loops import Expr
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import FORMULAS, Formula
from s2s.backends.numba.lowering.integers import integer, python_shift, wrapping
from s2s.backends.numba.lowering.stretching import stretch_together
from s2s.backends.numba.values import (
    Array,
    Shape,
    Unsupported,
    as_variable,
    cast,
    element,
    fixed_value,
    in_turn,
    kind_of,
    may_be_real,
    restored,
    shape_of,
    wrapping_kinds,
)
from s2s.helpers import adjoints
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.payloads import Hint

_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
_POWERS = (operator.pow, pow)


def elementwise(k: Lowering, formula: Formula, kind: DType, *operands: Any) -> Any:
    operands = stretch_together(k, tuple(map(k.operand, operands)))
    shape = k.broadcast(*map(shape_of, operands))

    def one(own: DType, index: Shape) -> Expr:
        return formula(own, *(element(x, index) for x in operands))

    def of_array(index: Shape) -> Expr:
        value = one(kind, index)
        return wrapping(value) if getattr(value, "function", None) is operator.mul else value

    if not shape and kind == INT:
        return integer(k, one(INT, ()))
    if not shape and kind.is_narrow:
        value = one(INT, ())
        return k.variable(cast(wrapping(value) if kind == DType.UINT32 else value, kind))
    if order := k.order_of(*operands):
        turned = [shape[axis] for axis in order]
        return restored(k.compute(turned, kind, lambda i: of_array(in_turn(i, order))), order)
    return k.compute(shape, kind, of_array)


def _check_python_errors(k: Lowering, operands: tuple[Any, ...], result: Any) -> None:
    """Where NumPy gives inf or NaN, Python's own numbers, `math` and `cmath` raise."""
    op = k.op
    if op.derived or isinstance(result, Array) or result.kind not in (FLOAT, COMPLEX):
        return
    in_math = getattr(op.function, "__module__", None) in ("math", "cmath")
    plain = all(arg.type.kinds & ty.NUMBER for arg in op.args)
    overflows = op.function in _POWERS or op.function is abs and operands[0].kind.is_complex
    if plain and op.function in _DIVISIONS:
        if not fixed_value(operands[1]):
            k.check(test(operator.ne, element(operands[1], ()), 0))
    elif in_math or plain and overflows:
        k.check(test(math.isfinite, result))


def _with_python_numbers(k: Lowering, kind: DType, operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """A Python number takes the dtype of the other operand, and as an integer must fit it."""
    compared_in_single = kind == BOOL and any(x.kind.is_single for x in operands)
    found = []
    for arg, x in zip(k.op.args, operands):
        if isinstance(x, Expr) and arg.type.kinds & ty.NUMBER:
            if x.kind.is_integer:
                k.check_fits(x, kind)
            if compared_in_single and arg.type.only(ty.NUMBER):
                x = cast(x, DType.COMPLEX64 if x.kind.is_complex else DType.FLOAT32)
        found.append(x)
    return tuple(found)


def _lower(formula: Formula, k: Lowering, *operands: Any) -> Any:
    function = k.op.function
    try:
        inspect.signature(formula).bind(FLOAT, *operands)
    except TypeError:
        raise Unsupported("it has no compiled form with these arguments") from None
    if getattr(function, "nin", len(operands)) != len(operands):
        raise Unsupported("it writes to `out`")
    augmented = function in (operator.iadd, operator.isub, operator.imul)
    if augmented and isinstance(operands[0], Array):
        raise Unsupported("it may change an array in place")
    operands = tuple(map(k.operand, operands))
    if may_be_real(k.op.result.type) and _has_real_domain(function, operands):
        raise Unsupported("its operand is real at some times and complex at others")
    if k.op.result.type.is_integer and wrapping_kinds(k.op.result.type):
        return _without_wrapping(k, formula, operands)
    return _apply(k, formula, k.kind, operands)


def _has_real_domain(function: Any, operands: tuple[Any, ...]) -> bool:
    """Whether a negative number gives NaN, where the same as a complex number does not."""
    if function in (*_POWERS, np.power, np.float_power, adjoints.power):
        return not operands[1].kind.is_integer
    return function in (np.sqrt, np.log, np.log10)


def _without_wrapping(k: Lowering, formula: Formula, operands: tuple[Any, ...]) -> Expr:
    """Arithmetic on an integer whose dtype varies. All agree for as long as none wraps round."""
    held, operands = k.op.result.type, tuple(map(k.as_index, operands))
    result = _apply(k, formula, INT, operands)
    for kind in wrapping_kinds(held):
        for value in (*operands, result):
            k.check_fits(value, kind)
    return k.copy(result, as_variable(kind_of(held)))


def _apply(k: Lowering, formula: Formula, kind: DType, operands: tuple[Any, ...]) -> Any:
    function, operands = k.op.function, _with_python_numbers(k, kind, operands)
    if function in (operator.lshift, operator.rshift) and k.op.result.type.kinds & ty.NUMBER:
        return python_shift(k, function, *(element(x, ()) for x in operands))
    result = elementwise(k, formula, kind, *operands)
    _check_python_errors(k, operands, result)
    return result


for _subject, _formula in FORMULAS.items():
    lowers(_subject)(partial(_lower, _formula))


@lowers(*(kind.numpy.type for kind in DType))
def _(k: Lowering, x: Any) -> Any:
    """`np.uint8(x)` and its kin. NumPy's integers wrap round, where other numbers must fit."""
    x, kind = k.operand(x), k.kind
    if x.kind == kind and (shape_of(x) or isinstance(x, Expr)):
        return x  # NumPy gives an array itself
    wraps = x.kind.is_integer and k.op.args[0].type.only(ty.SCALAR | ty.ARRAY)
    convert = partial(cast, kind=kind) if wraps else lambda value: value
    return k.compute(shape_of(x), kind, lambda index: convert(element(x, index)))


@lowers(syntax.accumulate)
def _(k: Lowering, total: Any, term: Any) -> Any:
    if k.op.payload is not Hint.IN_PLACE or not shape_of(total) or not total.kind.is_inexact:
        return _lower(FORMULAS[syntax.accumulate], k, total, term)
    k.write(total, k.operand(term), operator.add)
    return total
