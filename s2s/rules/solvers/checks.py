"""The checks that the rules of all solvers share: on a solve's result, its status and its jumps."""

from __future__ import annotations

from typing import Any

from s2s.helpers.solvers import check_solved, real_values, stays_zero, through_solve
from s2s.helpers.solvers_jumps import log_decision, log_sign
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.rules.core import NO_VALUE, unchanged
from s2s.rules.inference import always
from s2s.rules.registry import discrete, linear
from s2s.rules.solvers import steps

PROBLEM = always(ty.Type(ty.NONE | ty.STRING))  # the text of an error, or None
NO_DERIVATIVE = "this call of `{}` has no derivative"


def _real(x: Value, solver: Value, ndim: Value | None = None) -> ty.Type:
    rank = constant(ndim) if ndim else x.type.rank if x.type.only(ty.NUMERIC) else None
    if rank is None:
        return ty.Type(ty.NUMERIC, ty.REAL)
    return ty.Type(ty.ARRAY if rank else ty.NUMBER | ty.SCALAR, ty.REAL, None, (None,) * rank)


discrete(check_solved, log_decision, log_sign, steps.show_switches, infer=NO_VALUE, effect=True)


@linear(real_values, infer=_real, view=True)
def _(g: Any, x: Any, solver: Any, ndim: Any = None) -> Any:
    return g


@linear(through_solve, infer=unchanged, view=True)
def _(g: Any, derivative: Any, problem: Any) -> Any:
    return through_solve(g, problem)


@linear(stays_zero, infer=unchanged)
def _(g: Any, derivative: Any, problem: Any) -> Any:
    return stays_zero(g, problem)


def times_checked(z: Any, slopes: Any, problem: Any) -> Any:
    """Zero, with the derivative of slopes @ z.

    A failed solve leaves slopes of zero, so each mode makes its check before it multiplies.
    """
    return through_solve(slopes @ through_solve(z - steps.frozen(z), problem), problem)


def watcher(f: Any, time: Any, state: Any) -> Any:
    """f(t, y) in the form that `moving_jump` takes, or None if it has no switch that can move."""
    if not steps.may_jump(f, time, state):
        return None
    places = steps.places_in(f)

    def watch(log: Any, p: Any, t: Any, y: Any) -> Any:
        def with_log(log: Any, p: Any, t: Any, y: Any) -> Any:
            return steps.examined(steps.with_parameters(f, places, p), t, y)

        vectors = real_values(p, "watch", 1), real_values(y, "watch", 1)
        return steps.call_logged(with_log, log, vectors[0], float(t), vectors[1])

    return watch
