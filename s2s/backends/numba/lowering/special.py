"""Those of SciPy's special functions that have no formula here. A kernel calls SciPy's own code."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

from s2s.backends.numba.dtypes import FLOAT, DType
from s2s.backends.numba.loops import Call, Expr, Literal
from s2s.backends.numba.lowering.arithmetic import elementwise
from s2s.backends.numba.lowering.core import RULE_MAKERS, Lowering, Rule
from s2s.backends.numba.values import Unsupported, cast


def _lower(ufunc: Any, k: Lowering, *operands: Any) -> Any:
    from s2s.helpers.kernel_special import special_function

    operands = tuple(map(k.operand, operands))
    is_real = k.kind.is_float and not any(x.kind.is_complex for x in operands)
    if len(operands) != ufunc.nin or not is_real:
        raise Unsupported("it has no compiled form with these arguments")

    def formula(kind: DType, *elements: Expr) -> Expr:
        args = Literal(ufunc.__name__, ufunc.__name__, FLOAT), *(cast(x, FLOAT) for x in elements)
        return cast(Call(special_function, args, FLOAT), kind)

    return elementwise(k, formula, k.kind, *operands)


@cache
def _rule(function: Any) -> Rule | None:
    from s2s.helpers.kernel_special import real_routines  # it imports scipy.special

    _, count = real_routines().get(function.__name__, (None, 0))
    is_plain = (getattr(function, "nin", None), getattr(function, "nout", None)) == (count, 1)
    # For an order that is an integer, SciPy has another routine.
    takes_orders = is_plain and any(set(loop) & set("ilpq") for loop in function.types)
    return partial(_lower, function) if is_plain and not takes_orders else None


RULE_MAKERS["scipy.special"] = _rule
