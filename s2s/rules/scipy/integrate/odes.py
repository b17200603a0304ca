"""`solve_ivp` and `odeint`, by the forward sensitivity equations.

Let z hold the differentiated parameters, and then the initial state if that is differentiated.
S = ∂y/∂z obeys S' = (∂f/∂y) S + ∂f/∂z, which the same method solves together with y.
"""

from __future__ import annotations

import numpy as np
from scipy import integrate

from s2s.api.derivatives import jacobian
from s2s.helpers.solvers import real_values
from s2s.helpers.solvers_integrals import check_solved
from s2s.helpers.solvers_results import OdeSolution
from s2s.ir.syntax import call
from s2s.rules.core import NO_VALUE
from s2s.rules.registry import define, discrete, provably, unsupported
from s2s.rules.solvers.steps import (
    attach,
    check_continuous,
    check_stateless,
    frozen,
    held,
    is_varied,
    parameters_of,
    places_in,
    report,
    with_parameters,
)

discrete(check_solved, infer=NO_VALUE, effect=True)


def _state_carrier(rate, y0, start, times, solve):
    """S z at each time. `start` has the value of y0, and carries the initial state's derivative."""
    places, n = places_in(rate), len(y0)
    p = parameters_of(rate, places)
    z = np.concatenate((p, start)) if is_varied(start) else p
    m = len(z)

    def sensitivity_equations(t, state):
        time, joined = float(t), real_values(state, "solve_ivp", 1)
        y, s = joined[:n], np.reshape(joined[n:], (m, n))

        def moved(dz):
            return with_parameters(rate, places, p + dz[: len(p)])(time, y + dz @ s)

        ds = jacobian(moved, mode="forward")(np.zeros(m)).T
        return np.concatenate((rate(time, y), np.ravel(ds)))

    initial = np.concatenate((y0, np.ravel(np.eye(m, n, -len(p)))))
    states = solve(sensitivity_equations, initial, times)
    return np.reshape(z @ np.reshape(states[n:], (m, -1)), (n, -1))


def _trajectory(rate, t0, y0, times, states, solve):
    """The states, one column for each time, with their derivative."""
    check_stateless(rate, times[0], y0)
    check_continuous(rate, times[0], y0)
    carrier = np.zeros(np.shape(states))
    # Starting later is like starting from a state that lags.
    start = y0 - frozen(rate(t0, y0)) * t0 if is_varied(t0) else y0
    if is_varied(rate) or is_varied(start):
        carrier = _state_carrier(rate, y0, start, times, solve)
    if is_varied(times):
        rates = np.array([rate(times[k], states[:, k]) for k in range(len(times))])
        carrier = carrier + frozen(rates).T * times
    return attach(states, carrier)


def _times(found, t_span, t_eval):
    """The reported times. Between the ends, those that the solver chose count as constants."""
    times = real_values(found.t, "solve_ivp", 1)
    if t_eval is not None:
        return attach(times, np.ravel(t_eval)[: len(times)])
    t0, t1 = t_span
    return attach(times, (times == t0) * t0 + (times == t1) * t1)


def _strictest(tolerance):
    return tolerance if provably(np.ndim(tolerance) == 0) else np.min(tolerance)


def _vector(x):
    return np.ravel(np.asarray(x, dtype=float))


@define(integrate.solve_ivp)
def _(fun, t_span, y0, method="RK45", t_eval=None, *, events=None, args=None, **options):
    if events is not None or options.get("vectorized"):
        unsupported("`solve_ivp` has no derivative with `events` or `vectorized`", "Leave it out.")
    extra = () if args is None else args
    found = held(integrate.solve_ivp, fun, t_span, y0, method, t_eval, args=args, **options)
    rtol, atol = _strictest(options.get("rtol", 1e-3)), _strictest(options.get("atol", 1e-6))

    def rate(t, y):
        return np.ravel(fun(t, y, *extra))

    def solve(equations, initial, times):
        more = held(
            integrate.solve_ivp,
            equations,
            t_span,
            initial,
            method,
            dense_output=True,
            rtol=rtol,
            atol=atol,
            max_step=options.get("max_step", np.inf),
        )
        check_solved(more.success, more.message)
        return real_values(held(call, more.sol, times), "solve_ivp", 2)

    def trajectory(times, states):
        return _trajectory(rate, t_span[0], _vector(y0), times, states, solve)

    def dense_output(t):
        states = real_values(held(call, found.sol, t), "solve_ivp")
        columns = np.reshape(states, (len(states), -1))
        return np.reshape(trajectory(_vector(t), columns), np.shape(states))

    times = _times(found, t_span, t_eval)
    return report(
        OdeSolution,
        t=times,
        y=trajectory(times, real_values(found.y, "solve_ivp", 2)),
        t_events=None,
        y_events=None,
        sol=dense_output if options.get("dense_output") else None,
        success=found.success,
        status=found.status,
        message=found.message,
        nfev=found.nfev,
        njev=found.njev,
        nlu=found.nlu,
    )


@define(integrate.odeint)
def _(func, y0, t, args=(), *, tfirst=False, full_output=False, **options):
    if full_output:
        unsupported("`odeint` has no derivative with `full_output`", "Leave it out.")
    found = held(integrate.odeint, func, y0, t, args, tfirst=tfirst, **options)
    times = _vector(t)

    def solve(equations, initial, times):
        settings = {
            "rtol": _strictest(options.get("rtol", 1.49012e-8)),
            "atol": _strictest(options.get("atol", 1.49012e-8)),
            "hmax": options.get("hmax", 0.0),
            "mxstep": options.get("mxstep", 0),
        }
        more = held(integrate.odeint, equations, initial, times, tfirst=True, **settings)
        return real_values(more, "odeint", 2).T

    def rate(t, y):
        return np.ravel(func(t, y, *args) if tfirst else func(y, t, *args))

    states = real_values(found, "odeint", 2).T
    return _trajectory(rate, times[0], _vector(y0), times, states, solve).T
