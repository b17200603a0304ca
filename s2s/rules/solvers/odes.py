"""The derivative of an ODE's solution, and of its events. s2s compiles this; nothing calls it.

The rate's derivatives are compiled here, and `helpers/solvers_sensitivities.py` integrates them.
Its tangent is a linear function of dz, whose transpose is the adjoint. For a derivative of higher
order, that tangent is in turn the solution of an ODE: the states' own, joined with theirs.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from s2s.api.derivatives import grad, jacobian, jvp
from s2s.helpers.adjoints import divide
from s2s.helpers.solvers import check_solved, real_values, through_solve
from s2s.helpers.solvers_odes import event_problem, joined_solve, margin_of, problem_of
from s2s.helpers.solvers_sensitivities import (
    FEW,
    linearise,
    ode_cotangent,
    ode_tangent,
)
from s2s.helpers.solvers_stepping import Stepping
from s2s.ir import types as ty
from s2s.rules.inference import always
from s2s.rules.registry import batched, define, discrete, linear, provably
from s2s.rules.solvers import steps
from s2s.rules.solvers.checks import PROBLEM, as_doubles, switches_of
from s2s.rules.solvers.roots import as_number

discrete(problem_of, event_problem, infer=PROBLEM)
discrete(margin_of, infer=always(ty.FLOAT))
discrete(joined_solve, infer=always(ty.Type(ty.FOREIGN)))


def _with_axes(more: int) -> Any:
    def infer(x: Any, ode: Any) -> ty.Type:
        rank = x.type.rank
        shape = None if rank is None else (None,) * (rank + more)
        return ty.Type(ty.ARRAY, ty.REAL, np.dtype(float), shape)

    return infer


@linear(ode_tangent, infer=_with_axes(1))
def _(g: Any, dz: Any, ode: Any) -> Any:
    return ode_cotangent(g, ode)


@linear(ode_cotangent, infer=_with_axes(-1))
def _(dz: Any, g: Any, ode: Any) -> Any:
    return ode_tangent(dz, ode)


@batched(ode_tangent)
def _(out: Any, dz: Any, ode: Any) -> Any:
    return ode_tangent(dz, ode)


@batched(ode_cotangent)
def _(out: Any, g: Any, ode: Any) -> Any:
    return ode_cotangent(g, ode)


def _slopes(rate: Any, places: Any, times: Any, states: Any, p: Any, seeds: Any) -> Any:
    """[∂f/∂y, ∂f/∂p] @ seeds at each point, one below the other."""

    def rates(shift: Any, p: Any, times: Any, states: Any) -> Any:
        f, found = steps.with_parameters(rate, places, p), np.empty(states.shape)
        for k in range(len(times)):
            found[k] = f(times[k], states[k] + shift)
        return found

    shift = np.zeros(states.shape[1])
    found = steps.pushed(rates, (0, 1), seeds, shift, p, times, states)
    if found is not None:
        return found
    points = [(times[k : k + 1], states[k : k + 1]) for k in range(len(times))]
    each = [jacobian(rates, (0, 1))(shift, p, t, y) for t, y in points]
    return np.concatenate([np.concatenate(pair, axis=2)[0] for pair in each]) @ seeds


def _response(rate: Any, t0: Any, y0: Any, start: Any, times: Any, states: Any, solve: Any) -> Any:
    """Carries the derivative of the states in the rate's parameters and in the initial state."""
    places = steps.places_in(rate)
    p = steps.parameters_of(rate, places)
    z = np.concatenate((p, start)) if steps.is_varied(start) else p
    kept = rate
    if steps.is_written(rate):  # the reverse sweep needs the parameters as they are now
        kept = steps.with_parameters(rate, places, steps.frozen(p))

    def rate_slopes(times: Any, states: Any, p: Any, seeds: Any) -> Any:
        t, y, seeds = as_doubles(times, 1), as_doubles(states, 2), as_doubles(seeds, 2)
        return _slopes(kept, places, t, y, as_doubles(p, 1), seeds)

    def rate_pullback(times: Any, states: Any, p: Any, cotangents: Any) -> Any:
        t, weights = as_doubles(times, 1), as_doubles(cotangents, 2)

        def total(states: Any, p: Any) -> Any:
            f, found = steps.with_parameters(kept, places, p), 0.0
            for k in range(len(t)):
                found += weights[k] @ f(t[k], np.copy(states[k]))
            return found

        return grad(total, (0, 1))(as_doubles(states, 2), as_doubles(p, 1))

    # What cannot be needed is left out of the module.
    small = provably(len(start) <= FEW // 2)
    backwards = steps.is_reverse() and not (small and provably(len(p) <= FEW // 2))
    switches, watch, edge = switches_of(rate, kept, places, start)
    ode = steps.held(
        linearise,
        *(solve, kept, places, t0, y0, p, len(z), times, states),
        slopes=rate_slopes,
        pullback=rate_pullback if backwards else None,
        switches=switches,
        watch=watch,
        edge=edge,
        stepping=None if small else Stepping,
        at_once=steps.may_change(rate, 0.5, start),
    )
    return ode_tangent(z - steps.frozen(z), ode)


def rates_at(rate: Any, times: Any, states: Any, t0: Any, solve: Any) -> Any:
    """The rate at each time, as a constant.

    One that may jump is read a moment inside the solve, where rounding does not pick its side.
    """
    rates, jumps = np.empty(np.shape(states)), steps.may_jump(rate, 0.5, states[:, 0])
    for k in range(len(times)):
        t, y = steps.frozen(times[k]), np.copy(states[:, k])
        lag = margin_of(solve) if t == t0 else -margin_of(solve)
        for _ in range(2) if jumps else (0,):
            rates[:, k] = steps.frozen(rate(t, y))
            t, y = steps.frozen(times[k]) + lag, states[:, k] + lag * rates[:, k]
    return rates


def at_fixed_times(rate: Any, t0: Any, y0: Any, times: Any, states: Any, solve: Any) -> Any:
    """The states, one column for each time, with their derivative if the times stay put."""
    steps.check_stateless(rate, 0.5, y0)
    if steps.is_examined():
        # This solution is itself integrated, and jumps where its rate does in the outer variable.
        steps.show_switches(rate(t0, y0))
    start = y0
    if steps.is_varied(t0):  # starting later is like starting from a state that lags
        start = y0 - rates_at(rate, np.array([t0]), steps.frozen(y0)[:, None], t0, solve)[:, 0] * t0
    if steps.is_varied(rate) or steps.is_varied(start):
        return steps.attach(states, _response(rate, t0, y0, start, times, states, solve))
    return states


def at_moving_times(states: Any, rates: Any, times: Any, solve: Any) -> Any:
    """Add the derivative in the times to that of `at_fixed_times`."""
    if not steps.is_varied(times):
        return states
    delays = through_solve(times, problem_of(solve))
    return steps.attach(steps.frozen(states), states + rates * delays)


def trajectory(rate: Any, t0: Any, y0: Any, times: Any, states: Any, solve: Any) -> Any:
    """The states, one column for each time, with their derivative."""
    fixed = at_fixed_times(rate, t0, y0, times, states, solve)
    if not steps.is_varied(times):
        return fixed
    return at_moving_times(fixed, rates_at(rate, times, states, t0, solve), times, solve)


def event_times(event: Any, times: Any, states: Any, rates: Any, solve: Any) -> Any:
    """The times of an event with their derivatives, given the states from `at_fixed_times`.

    By the implicit function theorem, an event is delayed by the change in its function at a fixed
    time, over minus the speed at which that function passes zero.
    """

    def level(t: Any, y: Any) -> Any:
        return as_number(event(t, y))

    delays = np.zeros(len(times))
    for k in range(len(times)):
        t, y = times[k], np.copy(states[:, k])
        speed = jvp(level, (0, 1))(t, steps.frozen(y), tangents=(1.0, rates[:, k]))[1]
        change, speed = level(t, y), steps.frozen(speed)
        problem = event_problem(solve, t, change, speed)
        if steps.may_jump(level, t, y):
            check_solved(problem)  # a function that jumps may carry no derivative to raise it
        inverse = 0.0 if problem else divide(-1.0, speed)
        delays[k] = through_solve(through_solve(change, problem) * inverse, problem)
    return steps.attach(times, delays)


# Derivatives of higher order


class _Nearby(NamedTuple):
    """What `linearise` gives where an outer derivative passes through it."""

    ode: Any
    given: Any


@define(linearise)
def _(solve: Any, *given: Any, **parts: Any) -> Any:
    return steps.report(_Nearby, ode=steps.held(linearise, solve, *given, **parts), given=given)


@define(ode_tangent)
def _joined_tangent(dz: Any, nearby: Any) -> Any:
    rate, places, t0, y0, p, count, times, states = nearby.given
    found = real_values(steps.held(ode_tangent, dz, nearby.ode), "solve_ivp")
    n, columns = len(y0), np.reshape(dz, (count, -1))
    dp, dy0 = columns[: len(p)], np.eye(n, count, len(p)) @ columns
    width = 1 + columns.shape[1]

    def joined_rate(t: Any, u: Any) -> Any:
        both = np.reshape(as_doubles(u, 1), (n, width))
        y, seeds = np.copy(both[:, 0]), np.concatenate((both[:, 1:], dp))
        ds = _slopes(rate, places, np.array([t]), y[None], p, seeds)
        return np.ravel(np.concatenate((rate(t, y)[:, None], ds), axis=1))

    tangents = np.swapaxes(np.reshape(found, (n, len(times), width - 1)), 1, 2)
    start = np.ravel(np.concatenate((y0[:, None], dy0), axis=1))
    joined = np.concatenate((steps.frozen(states)[:, None], tangents), axis=1)
    joined = np.reshape(joined, (n * width, len(times)))
    solve = joined_solve(nearby.ode, dy0, tangents)
    moved = np.reshape(trajectory(joined_rate, t0, start, times, joined, solve), (n, width, -1))
    shape = (n, len(times)) + np.shape(dz)[1:]
    return np.reshape(np.swapaxes(moved[:, 1:], 1, 2), shape)


@define(ode_cotangent)
def _(g: Any, nearby: Any) -> Any:
    count = nearby.given[5]
    matrix = np.reshape(_joined_tangent(np.eye(count), nearby), (-1, count))
    return np.reshape(matrix.T @ np.reshape(g, (len(matrix), -1)), (count,) + np.shape(g)[2:])
