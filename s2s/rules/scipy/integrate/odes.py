"""`solve_ivp` and `odeint`. Each runs as it stands, and `solvers/odes.py` gives the derivative."""

from __future__ import annotations

import numpy as np
from scipy import integrate

from s2s.helpers.solvers import as_doubles, real_values
from s2s.helpers.solvers_odes import end_of, recorded_odeint, recorded_solve_ivp
from s2s.helpers.solvers_results import OdeSolution
from s2s.ir import types as ty
from s2s.ir.syntax import call
from s2s.rules.inference import always
from s2s.rules.registry import define, discrete, provably, unsupported
from s2s.rules.solvers import steps
from s2s.rules.solvers.checks import NO_DERIVATIVE, as_vector
from s2s.rules.solvers.odes import (
    at_fixed_times,
    at_moving_times,
    event_times,
    rates_at,
    trajectory,
)

discrete(end_of, infer=always(ty.FLOAT))


def _with_args(function, args):
    return function if args is None else lambda t, y: function(t, y, *args)


def _times(found, t0, t1, t_eval):
    """The reported times. Between the ends, those that the solver chose count as constants."""
    times = real_values(np.asarray(found.t), "solve_ivp", 1)
    if t_eval is not None:
        return steps.attach(times, np.ravel(t_eval)[: len(times)])
    moved = np.zeros(len(times))
    moved[-1] = t1
    moved[0] = t0
    return steps.attach(times, moved)


def _states(found, n, times):
    return real_values(np.reshape(found.y, (n, len(times))), "solve_ivp", 2)  # it may be a list


def _with_events(found, solve, rate, t_span, y0, t_eval, events, args):
    """The fields `t`, `y`, `t_events` and `y_events`. One linear solve serves all of them."""
    (t0, t1), n = t_span, len(y0)
    reported = _times(found, 0.0, 0.0, None)
    events = [events] if callable(events) else events
    parts = [real_values(found.t_events[k], "solve_ivp", 1) for k in range(len(events))]
    times = np.concatenate([reported, *parts])
    rows = [as_doubles(np.reshape(found.y_events[k], (-1, n)), 2) for k in range(len(events))]
    states = np.concatenate([_states(found, n, reported).T, *rows]).T
    rates = rates_at(rate, times, states, t0, solve)
    states = at_fixed_times(rate, t0, y0, times, states, solve)
    t_events, y_events, first, last = [], [], len(reported), 0.0 if found.status == 1 else t1
    for k, event in enumerate(events):
        own = slice(first, first + len(parts[k]))
        when = event_times(_with_args(event, args), parts[k], states[:, own], rates[:, own], solve)
        where = at_moving_times(states[:, own], rates[:, own], when, solve).T
        t_events.append(when)
        y_events.append(where if len(when) else np.zeros(0))
        if found.status == 1 and len(when) and when[-1] == end_of(solve):
            last = when[-1]
        first = own.stop
    times, own = _times(found, t0, last, t_eval), slice(len(reported))
    return times, at_moving_times(states[:, own], rates[:, own], times, solve), t_events, y_events


@define(recorded_solve_ivp)
def _solve_ivp(
    where,
    fun,
    t_span,
    y0,
    *,
    method="RK45",
    t_eval=None,
    events=None,
    args=None,
    vectorized=False,
    **options,
):
    named = {"method": method, "t_eval": t_eval, "events": events, "args": args}
    both = steps.held(
        recorded_solve_ivp, where, fun, t_span, y0, **named, vectorized=vectorized, **options
    )
    found, solve = both[0], both[1]
    (t0, t1), start, extra = t_span, as_vector(y0), () if args is None else args

    def rate(t, y):
        return as_vector(fun(t, y[:, None] if vectorized else y, *extra))

    def interpolated(t):
        states = real_values(steps.held(call, found.sol, t), "solve_ivp")
        columns = np.reshape(states, (len(start), -1))
        return np.reshape(
            trajectory(rate, t0, start, as_vector(t), columns, solve), np.shape(states)
        )

    if events is None:
        times, t_events, y_events = _times(found, t0, t1, t_eval), None, None
        y = trajectory(rate, t0, start, times, _states(found, len(start), times), solve)
    else:
        given = rate, (t0, t1), start, t_eval, events, args
        times, y, t_events, y_events = _with_events(found, solve, *given)
    result = steps.report(
        OdeSolution,
        t=times,
        y=y,
        t_events=t_events,
        y_events=y_events,
        sol=interpolated if options.get("dense_output") else None,
        success=found.success,
        status=found.status,
        message=found.message,
        nfev=found.nfev,
        njev=found.njev,
        nlu=found.nlu,
    )
    return result, solve


@define(integrate.solve_ivp)
def _(
    fun,
    t_span,
    y0,
    method="RK45",
    t_eval=None,
    *,
    events=None,
    vectorized=False,
    args=None,
    **options,
):
    if provably(np.iscomplexobj(y0)):
        unsupported("a complex ODE has no derivative", "Solve for the two parts of its state.")
    where = steps.at_call(NO_DERIVATIVE, "solve_ivp")
    named = {"method": method, "t_eval": t_eval, "events": events, "args": args}
    return _solve_ivp(where, fun, t_span, y0, **named, vectorized=vectorized, **options)[0]


@define(recorded_odeint)
def _odeint(where, func, y0, t, args, *, tfirst=False, **options):
    found = steps.held(recorded_odeint, where, func, y0, t, args, tfirst=tfirst, **options)
    times, states = as_vector(t), real_values(found[0], "odeint", 2).T

    def rate(t, y):
        return as_vector(func(t, y, *args) if tfirst else func(y, t, *args))

    y = trajectory(rate, times[0], as_vector(y0), times, states, found[2]).T
    return y, steps.without_derivative(found[1], "the information from `odeint`"), found[2]


@define(integrate.odeint)
def _(func, y0, t, args=(), *, tfirst=False, full_output=False, **options):
    where = steps.at_call(NO_DERIVATIVE, "odeint")
    y, info, _ = _odeint(where, func, y0, t, args, tfirst=tfirst, **options)
    return (y, info) if full_output else y
