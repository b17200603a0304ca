"""Integrates the derivatives of an integrand, each as accurately as the integral was asked for."""

import functools
import warnings

import numpy as np
from scipy import integrate

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.solvers import asked_accuracy, inner_margin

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
    """Where `quad` evaluates the entries of f, and the ends of the range, in order."""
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
    margin, found = abs(inner_margin(a, b)), found[kept[: len(found)]]
    low, high = min(a, b) + margin, max(a, b) - margin
    return np.unique([*found[(found > low) & (found < high)], *filter(np.isfinite, (low, high))])


def jumps_in(switches, p, a, b, options):
    """The switches that an integrand passes between its limits."""
    nothing = np.zeros(0)
    nodes = nodes_of(lambda t: np.ravel(switches.watch([], t, nothing, p)), a, b, options)
    if a == b or len(nodes) < 2:
        return []
    with np.errstate(all="ignore"):
        jumps = switches.along(nodes, lambda t: nothing, p)
    for jump in jumps if options.get("weight") else ():
        if np.any(jump.sizes):
            advice = "Multiply the weight into the integrand."
            switches.refuse("has a weight, and jumps", jump.before, jump.logs, advice)
    return jumps


def integrate_slopes(
    slopes, p, values, a, b, where, problem, *, switches=None, watch=None, edge=None, **options
):
    """The derivatives of some integrals in the parameters p, flattened, and the problem if any.

    `slopes(t)` gives the integrands' derivatives, and `values` are the integrals themselves. The
    third result is the problem for a derivative of the next order.
    """
    found, jumps, later = np.zeros((np.size(values), len(p))), [], None
    if switches and not problem:
        switches = switches(watch, edge, where)
        try:
            jumps = jumps_in(switches, p, float(a), float(b), options)
        except NotDifferentiable as error:
            problem = str(error)
        later = switches.higher_order_problem(jumps)
    if jumps and np.isfinite(b - a) and not options.get("weight"):
        given = options.get("points")
        points = [*(() if given is None else given), *(jump.before for jump in jumps)]
        options = options | {"points": points, "limit": options.get("limit", 50) + len(points)}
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
    for jump in jumps:
        found += np.sign(b - a) * jump.sizes @ jump.delays
    return np.zeros(found.size) if problem else found.ravel(), problem, problem or later
