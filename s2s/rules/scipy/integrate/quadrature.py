"""`quad`, by Leibniz's rule: d ∫ f dt = (∫ ∂f/∂p dt) dp + f(b) db - f(a) da.

The derivative is an integral of its own, since nodes that suit f need not suit ∂f/∂p.
"""

from __future__ import annotations

import numpy as np
from scipy import integrate

from s2s.api.derivatives import grad, jacobian
from s2s.helpers.solvers import check_solved, inner_margin, real_values, through_solve
from s2s.helpers.solvers_integrals import checked_quad, integrate_slopes
from s2s.ir import types as ty
from s2s.rules.inference import always
from s2s.rules.registry import define, discrete, provably, unsupported
from s2s.rules.solvers import steps
from s2s.rules.solvers.checks import NO_DERIVATIVE, switches_of, times_checked
from s2s.rules.solvers.roots import as_number

discrete(inner_margin, infer=always(ty.FLOAT))


def _inside(a, b):
    """A point of the range, at which an integrand is unlikely to have a pole."""
    low, high = min(a, b), max(a, b)
    low = low if np.isfinite(low) else min(high, 0.0) - 1.0
    return low + 0.382 * (high - low if np.isfinite(high) else 1.0)


def _at_limit(f, limit, other):
    """The integrand at a limit. If it jumps just there, its value inside the range counts."""
    # With its inputs frozen, no reverse sweep meets a slope that is infinite there.
    held, limit = steps.frozen(f), steps.frozen(limit)
    if not steps.may_jump(lambda t, y: f(t), 0.5, np.zeros(0)):
        return steps.frozen(held(limit))
    margin = inner_margin(limit, other)
    at, near, further = [steps.frozen(held(limit + k * margin)) for k in (0, 1, 16)]
    # A root's steep rise goes on past the margin, and a jump does not.
    return at if np.all(abs(near - at) <= 8 * abs(further - near)) else near


def _plus_limits(carrier, f, a, b, problem, options):
    weighted = options.get("weight") is not None
    if weighted and (
        steps.is_varied(a) or steps.is_varied(b) or steps.is_varied(options.get("wvar"))
    ):
        unsupported(
            "the limits and `wvar` of a weighted integral have no derivative",
            "Multiply the weight into the integrand.",
        )
    if steps.is_examined():
        # This is itself integrated, and jumps where its integrand does in the outer variable.
        steps.show_switches(f(_inside(steps.frozen(a), steps.frozen(b))))
    if steps.is_varied(b):
        carrier = carrier + through_solve(_at_limit(f, b, a) * through_solve(b, problem), problem)
    if steps.is_varied(a):
        carrier = carrier - through_solve(_at_limit(f, a, b) * through_solve(a, problem), problem)
    return carrier


def _carrier(f, values, a, b, where, problem, options):
    """(∫ ∂f/∂p dt) p, with an entry for each of the values."""
    places = steps.places_in(f)
    p = steps.parameters_of(f, places)
    single = provably(np.ndim(values) == 0)

    def slopes(t):
        def entries(p, t):
            return steps.with_parameters(f, places, p)(t)

        derivative = grad(entries) if single else jacobian(entries, mode="forward")
        return np.ravel(derivative(p, float(t)))

    def rate(t, y):
        return f(t)

    switches, watch, edge = switches_of(rate, rate, steps.places_in(rate), np.zeros(0))
    found, problem, _ = steps.held(
        integrate_slopes,
        slopes,
        p,
        values,
        a,
        b,
        where,
        problem,
        switches=switches,
        watch=watch,
        edge=edge,
        **options,
    )
    return times_checked(p, np.reshape(real_values(found, "quad", 1), (-1, len(p))), problem)


@define(checked_quad)
def _checked_quad(func, a, b, args, where, warn, **options):
    value, error, info, problem = steps.held(checked_quad, func, a, b, args, where, warn, **options)
    extra = args if isinstance(args, tuple) else (args,)

    def integrand(t):
        return as_number(func(t, *extra))

    steps.check_stateless(integrand, 0.5)
    value, carrier = real_values(value, "quad", 0), 0.0
    if steps.is_varied(integrand):
        carrier = _carrier(integrand, value, a, b, where, problem, options)[0]
    return (
        steps.attach(value, _plus_limits(carrier, integrand, a, b, problem, options)),
        steps.without_derivative(error, "the error estimate of `quad`"),
        steps.without_derivative(info, "the information from `quad`"),
        problem,
    )


@define(integrate_slopes)
def _(slopes, p, values, a, b, where, problem, *, switches=None, watch=None, edge=None, **options):
    found, problem, later = steps.held(
        integrate_slopes,
        slopes,
        p,
        values,
        a,
        b,
        where,
        problem,
        switches=switches,
        watch=watch,
        edge=edge,
        **options,
    )
    found, carrier = real_values(found, "quad", 1), 0.0
    if steps.is_varied(slopes):
        carrier = _carrier(slopes, found, a, b, where, later, options)
    return steps.attach(found, _plus_limits(carrier, slopes, a, b, later, options)), problem, later


@define(integrate.quad)
def _(func, a, b, args=(), full_output=False, *, complex_func=False, **options):
    if complex_func:
        unsupported("`quad` has no derivative with `complex_func`", "Integrate the two parts.")
    where = steps.at_call(NO_DERIVATIVE, "quad")
    value, error, info, problem = _checked_quad(func, a, b, args, where, not full_output, **options)
    if full_output:
        check_solved(problem)  # SciPy's result would be longer
        return value, error, info
    return value, error


@define(integrate.dblquad)
def _(func, a, b, gfun, hfun, args=(), **options):
    def inner(x):
        lower = gfun(x) if callable(gfun) else gfun
        upper = hfun(x) if callable(hfun) else hfun
        return integrate.quad(func, lower, upper, (x, *args), **options)[0]

    # It is the largest of all the estimates, and is computed only if the model reads it.
    error = steps.held(integrate.dblquad, func, a, b, gfun, hfun, args, **options)[1]
    value = integrate.quad(inner, a, b, **options)[0]
    return value, steps.without_derivative(error, "the error estimate of `dblquad`")
