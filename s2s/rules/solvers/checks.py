"""The checks that the rules of all solvers share: on a solve's result, its status and its jumps."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.derivatives import grad
from s2s.helpers.solvers import (
    as_doubles,
    check_absent,
    check_solved,
    real_values,
    stays_zero,
    through_solve,
)
from s2s.helpers.solvers_jumps import Switches
from s2s.helpers.solvers_switches import log_decision, log_sign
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


discrete(
    check_absent,
    check_solved,
    log_decision,
    log_sign,
    steps.show_switches,
    infer=NO_VALUE,
    effect=True,
)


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


def as_vector(x: Any) -> Any:
    return np.ravel(np.asarray(x, dtype=float))


def _doubles(x: Value, ndim: Value) -> ty.Type:
    return ty.Type(ty.ARRAY, ty.REAL, np.dtype(float), (None,) * constant(ndim))


@linear(as_doubles, infer=_doubles)
def _(g: Any, x: Any, ndim: Any) -> Any:
    return g


def switches_of(f: Any, kept: Any, places: Any, state: Any) -> Any:
    """`Switches` and its two functions for f(t, y). They are None if no switch can move.

    `kept` is f, or a copy of it that later writes do not reach.
    """
    if not steps.may_jump(f, 0.5, state):
        return None, None, None

    def examined(t: Any, y: Any, p: Any) -> Any:
        return steps.examined(steps.with_parameters(kept, places, p), t, y)

    def watch(log: Any, t: Any, y: Any, p: Any) -> Any:
        def write(place: Any, by_sign: Any, value: Any, edge: Any) -> None:
            (log_sign if by_sign else log_decision)(log, place, value)

        return steps.call_logged(examined, write, float(t), as_doubles(y, 1), as_doubles(p, 1))

    def edge_gradient(t: Any, y: Any, p: Any, entry: Any, element: Any) -> Any:
        def chosen(t: Any, y: Any, p: Any) -> Any:
            edges = []

            def keep(place: Any, by_sign: Any, value: Any, edge: Any) -> None:
                edges.append(np.zeros(0) if edge is None else as_vector(edge))

            steps.call_logged(examined, keep, t, y, p)
            return edges[int(entry)][int(element) % len(edges[int(entry)])]

        return grad(chosen, (0, 1, 2))(float(t), as_doubles(y, 1), as_doubles(p, 1))

    return Switches, watch, edge_gradient
