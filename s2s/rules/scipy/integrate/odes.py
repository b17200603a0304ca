"""`solve_ivp` and `odeint`, by the forward sensitivity equations.

Let z hold the differentiated parameters, and then the initial state if that is differentiated.
S = ∂y/∂z obeys S' = (∂f/∂y) S + ∂f/∂z, which the same method solves together with y.
"""

from __future__ import annotations

import numpy as np
from scipy import integrate

from s2s.api.derivatives import jacobian
from s2s.helpers.solvers import real_values, through_solve
from s2s.helpers.solvers_odes import ivp_settings, odeint_settings, problem_of, solve_sensitivities
from s2s.helpers.solvers_results import OdeSolution
from s2s.ir import types as ty
from s2s.ir.syntax import call
from s2s.rules.inference import always
from s2s.rules.registry import define, discrete, provably, unsupported
from s2s.rules.solvers import steps
from s2s.rules.solvers.checks import NO_DERIVATIVE, PROBLEM, times_checked, watcher

discrete(ivp_settings, odeint_settings, infer=always(ty.Type(ty.FOREIGN)))
discrete(problem_of, infer=PROBLEM)


def _state_carrier(rate, t0, y0, start, times, states, settings):
    """S z at each time. `start` has the value of y0, and carries the initial state's derivative."""
    places, n = steps.places_in(rate), len(y0)
    p = steps.parameters_of(rate, places)
    z = np.concatenate((p, start)) if steps.is_varied(start) else p
    m = len(z)

    def sensitivity_equations(t, state):
        time, joined = float(t), np.reshape(real_values(state, "solve_ivp", 1), (n, 1 + m))
        y, s = np.copy(joined[:, 0]), joined[:, 1:]

        def moved(dz):
            return steps.with_parameters(rate, places, p + dz[: len(p)])(time, y + s @ dz)

        ds = jacobian(moved, mode="forward")(np.zeros(m))
        return np.ravel(np.concatenate((rate(time, y)[:, None], ds), axis=1))

    initial = np.concatenate((y0[:, None], np.eye(n, m, len(p))), axis=1)
    watch = watcher(rate, 0.5, y0)
    joined, used = steps.held(
        solve_sensitivities,
        sensitivity_equations,
        watch,
        t0,
        initial,
        times,
        states,
        p,
        z,
        settings,
    )
    s = np.reshape(real_values(joined, "solve_ivp", 2), (n, 1 + m, len(times)))[:, 1:]
    return times_checked(z, np.swapaxes(s, 1, 2), problem_of(used))


def _trajectory(rate, t0, y0, times, states, settings):
    """The states, one column for each time, with their derivative."""
    steps.check_stateless(rate, 0.5, y0)
    if steps.is_examined():
        # This solution is itself integrated, and jumps where its rate does in the outer variable.
        steps.show_switches(rate(t0, y0))
    carrier = np.zeros(np.shape(states))
    # Starting later is like starting from a state that lags.
    start = y0 - steps.frozen(rate(t0, y0)) * t0 if steps.is_varied(t0) else y0
    if steps.is_varied(rate) or steps.is_varied(start):
        carrier = _state_carrier(rate, t0, y0, start, times, states, settings)
    if steps.is_varied(times):
        rates = np.array([rate(times[k], np.copy(states[:, k])) for k in range(len(times))])
        carrier = carrier + through_solve(steps.frozen(rates).T * times, problem_of(settings))
    return steps.attach(states, carrier)


@define(solve_sensitivities)
def _(equations, watch, t0, initial, times, states, p, z, settings):
    joined, used = steps.held(
        solve_sensitivities, equations, watch, t0, initial, times, states, p, z, settings
    )
    joined = real_values(joined, "solve_ivp", 2)
    return _trajectory(equations, t0, np.ravel(initial), times, joined, used), used


def _times(found, t_span, t_eval):
    """The reported times. Between the ends, those that the solver chose count as constants."""
    times = real_values(np.asarray(found.t), "solve_ivp", 1)
    if t_eval is not None:
        return steps.attach(times, np.ravel(t_eval)[: len(times)])
    t0, t1 = t_span
    return steps.attach(times, (times == t0) * t0 + (times == t1) * t1)


def _vector(x):
    return np.ravel(np.asarray(x, dtype=float))


@define(integrate.solve_ivp)
def _(fun, t_span, y0, method="RK45", t_eval=None, *, events=None, args=None, **options):
    if events is not None:
        unsupported("`solve_ivp` has no derivative with `events`", "Leave them out.")
    if provably(np.iscomplexobj(y0)):
        unsupported("a complex ODE has no derivative", "Solve for the two parts of its state.")
    extra = () if args is None else args
    found = steps.held(integrate.solve_ivp, fun, t_span, y0, method, t_eval, args=args, **options)
    vectorized = options.get("vectorized", False)
    where = steps.at_call(NO_DERIVATIVE, "solve_ivp")
    settings = ivp_settings(
        where, found.success, found.message, found.nfev, t_span, method, extra, **options
    )

    def rate(t, y):
        return np.ravel(fun(t, y[:, None] if vectorized else y, *extra))

    def trajectory(times, states):
        return _trajectory(rate, t_span[0], _vector(y0), times, states, settings)

    def interpolated(t):
        states = real_values(steps.held(call, found.sol, t), "solve_ivp")
        columns = np.reshape(states, (len(states), -1))
        return np.reshape(trajectory(_vector(t), columns), np.shape(states))

    times = _times(found, t_span, t_eval)
    states = np.reshape(found.y, (np.size(y0), len(times)))  # it is a list if there are no times
    return steps.report(
        OdeSolution,
        t=times,
        y=trajectory(times, real_values(states, "solve_ivp", 2)),
        t_events=None,
        y_events=None,
        sol=interpolated if options.get("dense_output") else None,
        success=found.success,
        status=found.status,
        message=found.message,
        nfev=found.nfev,
        njev=found.njev,
        nlu=found.nlu,
    )


@define(integrate.odeint)
def _(func, y0, t, args=(), *, tfirst=False, full_output=False, **options):
    found, info = steps.held(
        integrate.odeint, func, y0, t, args, tfirst=tfirst, full_output=True, **options
    )
    times = _vector(t)
    settings = odeint_settings(steps.at_call(NO_DERIVATIVE, "odeint"), info, times, **options)

    def rate(t, y):
        return np.ravel(func(t, y, *args) if tfirst else func(y, t, *args))

    states = real_values(found, "odeint", 2).T
    y = _trajectory(rate, times[0], _vector(y0), times, states, settings).T
    if full_output:
        return y, steps.without_derivative(info, "the information from `odeint`")
    return y
