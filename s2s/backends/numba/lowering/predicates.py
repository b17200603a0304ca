"""Tests of closeness and membership, as a loop makes to see whether it is done."""

from __future__ import annotations

import math
import operator
from functools import partial, reduce
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.dtypes import BOOL, FLOAT, INT, DType
from s2s.backends.numba.loops import Expr, literal
from s2s.backends.numba.lowering.arithmetic import elementwise
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import real
from s2s.backends.numba.lowering.reductions import reduction
from s2s.backends.numba.values import Unsupported, cast, is_tuple, shape_of
from s2s.helpers import checks, kernel_math
from s2s.ir import syntax

_RTOL, _ATOL, _REL_TOL, _ABS_TOL = map(literal, (1e-5, 1e-8, 1e-9, 0.0))


def _doubles(k: Lowering, *values: Any) -> list[Any]:
    found = list(map(k.operand, values))
    if not all(x.kind in (FLOAT, INT) for x in found) or INT == found[0].kind == found[1].kind:
        raise Unsupported("its operands are not real numbers of double precision")
    return found


def _within(a: Expr, b: Expr, tolerance: Expr, finite: Expr) -> Expr:
    is_near = test(operator.le, real(abs, real(operator.sub, a, b)), tolerance)
    is_near = test(operator.and_, is_near, test(math.isfinite, cast(finite, FLOAT)))
    return test(operator.or_, is_near, test(operator.eq, a, b))


@lowers(np.isclose)
def isclose(k: Lowering, a: Any, b: Any, rtol: Any = _RTOL, atol: Any = _ATOL) -> Any:
    def element(kind: DType, a: Expr, b: Expr, rtol: Expr, atol: Expr) -> Expr:
        return _within(a, b, real(operator.add, atol, real(operator.mul, rtol, real(abs, b))), b)

    return elementwise(k, element, BOOL, *_doubles(k, a, b, rtol, atol))


@lowers(np.allclose)
def _(k: Lowering, a: Any, b: Any, rtol: Any = _RTOL, atol: Any = _ATOL) -> Any:
    return reduction(operator.and_, k, isclose(k, a, b, rtol, atol))


@lowers(math.isclose)
def _(k: Lowering, a: Any, b: Any, *, rel_tol: Any = _REL_TOL, abs_tol: Any = _ABS_TOL) -> Any:
    given = a, b, rel_tol, abs_tol = _doubles(k, a, b, rel_tol, abs_tol)
    if not all(isinstance(x, Expr) for x in given):
        raise Unsupported("its operands are not numbers")
    k.check(test(operator.le, 0.0, real(kernel_math.minimum, rel_tol, abs_tol)))
    size = real(kernel_math.maximum, real(abs, a), real(abs, b))
    tolerance = real(kernel_math.maximum, real(operator.mul, rel_tol, size), abs_tol)
    return k.variable(_within(a, b, tolerance, size))


def _of_items(combine: Any, k: Lowering, items: Any) -> Any:
    if len(shape_of(items := k.operand(items))) != 1:
        raise Unsupported("its items are not numbers")
    return reduction(combine, k, items)


lowers(any)(partial(_of_items, operator.or_))
lowers(all)(partial(_of_items, operator.and_))


def _is_among(item: Any, items: Any) -> Expr:
    """Python finds a NaN by its identity, so this is for integers alone."""
    if not (is_tuple(items) and all(isinstance(x, Expr) and x.kind == INT for x in (item, *items))):
        raise Unsupported("it does not look for an integer in a few others")
    matches = (test(operator.eq, item, other) for other in items)
    return reduce(partial(test, operator.or_), matches, literal(False))


lowers(syntax.is_in)(lambda k, item, items: k.variable(_is_among(item, items)))
lowers(syntax.not_in)(
    lambda k, item, items: k.variable(test(operator.not_, _is_among(item, items)))
)


@lowers(checks.refuse_if_used)
def _(k: Lowering, derivative: Any, message: Any) -> None:
    if not (isinstance(derivative, Expr) and derivative.kind == BOOL):
        raise Unsupported("it has no compiled form")
    k.check(test(operator.not_, derivative))
