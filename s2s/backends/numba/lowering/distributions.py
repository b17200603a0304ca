"""The helpers with which SciPy's distributions treat infinite points."""

from __future__ import annotations

import math
import operator
from typing import Any

from s2s.backends.numba.builder import test
from s2s.backends.numba.dtypes import DType
from s2s.backends.numba.loops import Expr, literal
from s2s.backends.numba.lowering.arithmetic import elementwise
from s2s.backends.numba.lowering.core import Lowering, Rule, lowers
from s2s.backends.numba.lowering.formulas import choose, real
from s2s.backends.numba.values import cast
from s2s.helpers import scipy_stats


def _is_infinite(x: Expr) -> Expr:
    return test(operator.eq, real(abs, x), math.inf)


@lowers(scipy_stats.finite_points)
def _(k: Lowering, x: Any) -> Any:
    return elementwise(k, lambda kind, x: choose(_is_infinite(x), literal(0.5), x), k.kind, x)


@lowers(scipy_stats.with_limits)
def _(k: Lowering, *operands: Any) -> Any:
    def element(kind: DType, value: Expr, x: Expr, below: Expr, above: Expr) -> Expr:
        limit = choose(test(operator.gt, x, 0), above, below)
        return choose(_is_infinite(x), choose(test(operator.eq, value, value), limit, value), value)

    return elementwise(k, element, k.kind, *operands)


def _nan_unless(*bounds: tuple[Any, int]) -> Rule:
    def element(kind: DType, x: Expr) -> Expr:
        for comparison, bound in bounds:
            x = choose(test(comparison, x, bound), cast(x, kind), literal(math.nan, kind))
        return x

    return lambda k, x: elementwise(k, element, k.kind, x)


lowers(scipy_stats.positive)(_nan_unless((operator.gt, 0)))
lowers(scipy_stats.at_least_zero)(_nan_unless((operator.ge, 0)))
lowers(scipy_stats.probability)(_nan_unless((operator.ge, 0), (operator.le, 1)))
