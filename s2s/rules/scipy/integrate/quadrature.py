"""`quad`, by Leibniz's rule: d ∫ f dt = (∫ ∂f/∂p dt) dp + f(b) db - f(a) da.

The derivative is an integral of its own, since nodes that suit f need not suit ∂f/∂p.
"""

from __future__ import annotations

import numpy as np
from scipy import integrate

from s2s.api.derivatives import grad, jacobian
from s2s.helpers.solvers import real_values
from s2s.helpers.solvers_integrals import quad_each
from s2s.rules.registry import define, unsupported
from s2s.rules.solvers.roots import as_number
from s2s.rules.solvers.steps import (
    attach,
    check_continuous,
    check_stateless,
    frozen,
    held,
    is_varied,
    parameters_of,
    places_in,
    with_parameters,
    without_derivative,
)


def _plus_limits(carrier, f, a, b, options):
    weighted = options.get("weight") is not None
    if weighted and (is_varied(a) or is_varied(b) or is_varied(options.get("wvar"))):
        unsupported(
            "the limits and `wvar` of a weighted integral have no derivative",
            "Multiply the weight into the integrand.",
        )
    if is_varied(b):
        carrier = carrier + frozen(f(b)) * b
    if is_varied(a):
        carrier = carrier - frozen(f(a)) * a
    return carrier


@define(integrate.quad)
def _(func, a, b, args=(), full_output=False, **options):
    if full_output or options.get("complex_func"):
        unsupported("`quad` has no derivative with this option", "Leave it out.")
    extra = args if isinstance(args, tuple) else (args,)
    value, error = held(integrate.quad, func, a, b, args, **options)

    def integrand(t):
        return as_number(func(t, *extra))

    check_stateless(integrand, 0.5)
    check_continuous(integrand, 0.5)
    carrier, places = 0.0, places_in(integrand)
    if is_varied(integrand):
        p = parameters_of(integrand, places)

        def integrand_gradient(t):
            return grad(lambda p, t: with_parameters(integrand, places, p)(t))(p, float(t))

        slopes = held(quad_each, integrand_gradient, len(p), a, b, **options)
        carrier = real_values(slopes, "quad", 1) @ p
    carrier = _plus_limits(carrier, integrand, a, b, options)
    integral = attach(real_values(value, "quad", 0), carrier)
    return integral, without_derivative(error, "the error estimate of `quad`")


@define(quad_each)
def _(f, size, a, b, **options):
    values = real_values(held(quad_each, f, size, a, b, **options), "quad", 1)
    check_continuous(f, 0.5)
    carrier, places = 0.0, places_in(f)
    if is_varied(f):
        p = parameters_of(f, places)

        def integrand_jacobian(t):
            entries = jacobian(lambda p, t: with_parameters(f, places, p)(t), mode="forward")
            return np.ravel(entries(p, float(t)))

        slopes = held(quad_each, integrand_jacobian, size * len(p), a, b, **options)
        carrier = np.reshape(real_values(slopes, "quad", 1), (size, len(p))) @ p
    return attach(values, _plus_limits(carrier, f, a, b, options))


@define(integrate.dblquad)
def _(func, a, b, gfun, hfun, args=(), **options):
    def inner(x):
        lower = gfun(x) if callable(gfun) else gfun
        upper = hfun(x) if callable(hfun) else hfun
        return integrate.quad(func, lower, upper, (x, *args), **options)[0]

    return integrate.quad(inner, a, b, **options)
