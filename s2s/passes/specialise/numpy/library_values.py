"""Takes a result from the library, where a definition has a formula of its own for it.

                               formula = (the definition of np.cov, inlined)
    c = np.cov x        ->     exact = np.cov x        (no derivative passes)
                               c = library_value formula, exact

The derivative of `library_value` is that of the formula. Once the derivative is written, the
operation is replaced by the library's result, and what only the formula's value needed is dead
code. A kernel cannot call the library, so there it is replaced by the formula.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.engine.contents import display
from s2s.passes.specialise.engine.heap import inactive
from s2s.rules.core import library_value
from s2s.rules.registry import OWN_FORMULAS

HANDLERS = Handlers()


def with_library_value(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, formula: Value
) -> Value:
    """The result of a call, given what the function's definition makes of it."""
    needless = s.frame.rule or any(frame.scope in OWN_FORMULAS for frame in s.frame.callers())
    if needless or not formula.type.varied:
        return formula
    result = s.heap.rebuilt(formula.type, s.key(), inactive)
    return _joined(s, formula, s.opaque(function, args, names, result=result))


def _joined(s: Specialiser, formula: Value, exact: Value) -> Value:
    t = formula.type
    if t.only(ty.NUMERIC):
        return s.call(library_value, formula, exact)
    if parts := t.only(ty.TUPLE) and display(s, formula):
        joined = [_joined(s, x, s.call(operator.getitem, exact, k)) for k, x in enumerate(parts)]
        return make_tuple(s, joined, t.cls)
    return formula


@HANDLERS.function(library_value)
def _choose(s: Specialiser, formula: Value, exact: Value) -> Value | None:
    if exact.type.varied:  # an outer derivative has expanded the library's call again
        return exact
    if s.options.differentiating or s.options.nested:
        return None
    return formula if s.options.for_kernels else exact
