"""Integrates the derivatives of an integrand, each as accurately as the integral was asked for."""

import functools
import warnings

import numpy as np
from scipy import integrate

from s2s.helpers.solvers import asked_accuracy
from s2s.helpers.solvers_jumps import moving_jump

QUAD_TOLERANCE = 1.49e-8  # SciPy's default, both absolute and relative


def checked_quad(func, a, b, args, where, warn, **options):
    """`quad`'s value, error and information, and the problem if it did not converge."""
    value, error, info, *trouble = integrate.quad(func, a, b, args, 1, **options)
    if trouble and warn:
        warnings.warn(trouble[0], integrate.IntegrationWarning, stacklevel=2)
    # A tolerance near the rounding error is often missed, although the answer is good.
    rounded = trouble and "occurrence of roundoff" in trouble[0]
    failed = trouble and not (warn and rounded and error <= QUAD_TOLERANCE * abs(value))
    return value, error, info, f"{where}\n{trouble[0]}" if failed else None


def integral_to(accuracy, f, a, b, guess, options):
    """An integral to a relative accuracy, and SciPy's message if that could not be reached.

    `guess` is its likely size. Where its parts cancel, the accuracy is relative to their size.
    """
    samples = {}

    def sampled(t):
        samples[t] = f(t)
        return samples[t]

    def attempt(epsabs, limit):
        settings = options | {"epsabs": epsabs, "epsrel": accuracy, "limit": limit, "wopts": None}
        value, error, _, *trouble = integrate.quad(sampled, a, b, full_output=1, **settings)
        return value, error, trouble[0] if trouble else None

    def parts():
        nodes = sorted(samples)
        return integrate.trapezoid(np.abs([samples[t] for t in nodes]), nodes)

    limit = options.get("limit", 50)
    value, error, trouble = attempt(1e-3 * accuracy * guess, limit)
    if not trouble and error <= 10 * accuracy * abs(value):
        return value, None
    if not np.isfinite(value + parts()):
        return value, "The derivative of the integrand is not finite."
    # An integrand that is nothing but rounding error cannot be integrated any better.
    noise, first = not trouble and parts() <= 1e-14 * guess, value
    for size in (abs(value), parts()):
        epsabs = max(accuracy * size, 1e-13 * parts(), 1e-300)
        value, error, trouble = attempt(epsabs, limit if noise else 10 * limit)
        if not trouble:
            return value, None
    return (first, None) if noise else (value, trouble)


def nodes_of(f, a, b, options):
    """Where `quad` evaluates the entries of f, and the ends of the range, as a column."""
    at, nodes = functools.cache(f), set()

    def entry(t, k):
        nodes.add(t)
        return at(t)[k]

    integrate.quad(entry, a, b, (0,), 1, **options)
    for k in range(1, len(at(min(nodes))) if nodes else 0):
        integrate.quad(entry, a, b, (k,), 1, **options)
    ends = [end + 1e-9 * (min(nodes, key=lambda t: abs(t - end)) - end) for end in (a, b) if nodes]
    found = np.array(sorted(t for t in (*nodes, *ends) if np.isfinite(t)))
    # Nodes that crowd round a pole would leave no room to examine it.
    kept = [0]
    for k in range(1, len(found)):
        if found[k] - found[kept[-1]] > min(1e-7 * abs(found[k]), 1e-4 * (found[-1] - found[0])):
            kept.append(k)
    return found[kept[: len(found)], None]


def integrate_slopes(slopes, watch, p, values, a, b, where, problem, **options):
    """The derivatives of some integrals in the parameters p, flattened, and the problem if any.

    `slopes(t)` gives the integrands' derivatives, and `values` are the integrals themselves.
    """
    found = np.zeros((np.size(values), len(p)))
    if watch and not problem:
        path = nodes_of(lambda t: np.ravel(watch([], p, t, p[:0])), float(a), float(b), options)
        jump = moving_jump(watch, p, path)
        problem = jump and f"{where}\n{jump}"
    epsrel = max(options.get("epsrel", QUAD_TOLERANCE), 1e-13)
    epsabs = max(options.get("epsabs", QUAD_TOLERANCE), 0.0)
    at = functools.cache(slopes)  # the entries share the evaluations at common nodes
    for k, (row, column) in enumerate(np.ndindex(found.shape)):
        if problem:
            break
        size = abs(np.ravel(values)[row])
        accuracy = float(asked_accuracy(epsrel, epsabs, size))
        guess = (max(size, epsabs / accuracy) or 1.0) / max(abs(p[column]), 1.0)
        found[row, column], trouble = integral_to(
            accuracy, lambda t, k=k: at(t)[k], a, b, guess, options
        )
        problem = trouble and f"{where}\nThe integral of the derivative failed. {trouble}"
    return np.zeros(found.size) if problem else found.ravel(), problem
