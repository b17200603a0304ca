"""SciPy's root finders. Each runs as it stands, and `solvers/roots.py` gives the derivative."""

from __future__ import annotations

import warnings

import numpy as np
from scipy import optimize

from s2s.helpers.solvers import real_values
from s2s.helpers.solvers_results import ArrayRoots, ScalarRoot, SystemRoot
from s2s.rules.registry import define, provably, unsupported
from s2s.rules.solvers.roots import scalar_root, separate_roots, system_root
from s2s.rules.solvers.steps import attach, check_stateless, held, report, without_derivative


def bound_to(f, args, with_slopes=False):
    """SciPy takes anything but a tuple for a single argument. f may return its derivatives too."""
    extra = args if isinstance(args, tuple) else (args,)
    if with_slopes:
        return lambda x: f(x, *extra)[0]
    return lambda x: f(x, *extra)


def is_included(derivative):
    """Whether an option such as `jac` says that the function returns its own derivative."""
    return derivative is not None and not callable(derivative) and bool(derivative)


def _require_real(start):
    if provably(np.iscomplexobj(start)):
        unsupported("a complex root has no derivative", "Solve for its two parts with fsolve.")


def _scalar_report(x, found):
    return report(
        ScalarRoot,
        root=x,
        converged=found.converged,
        flag=found.flag,
        iterations=found.iterations,
        function_calls=found.function_calls,
        method=found.method,
    )


def _bracketing(solver):
    name = solver.__name__

    @define(solver)
    def _(f, a, b, args=(), *, full_output=False, **options):
        found, details = held(solver, f, a, b, args, full_output=True, **options)
        x = scalar_root(bound_to(f, args), real_values(found, name, 0), name, details.converged)
        return (x, _scalar_report(x, details)) if full_output else x


for _name in ("brentq", "brenth", "bisect", "ridder", "toms748"):
    _bracketing(getattr(optimize, _name))


@define(optimize.root_scalar)
def _(f, args=(), **options):
    _require_real(options.get("x0", 0.0))
    found = held(optimize.root_scalar, f, args, **options)
    included = is_included(options.get("fprime")) or is_included(options.get("fprime2"))
    x = real_values(found.root, "root_scalar", 0)
    x = scalar_root(bound_to(f, args, included), x, "root_scalar", found.converged)
    return _scalar_report(x, found)


@define(optimize.newton)
def _(func, x0, fprime=None, args=(), *, full_output=False, **options):
    def f(x):
        return func(x, *args)

    _require_real(x0)
    found = held(optimize.newton, func, x0, fprime, args, full_output=True, **options)
    if provably(np.ndim(x0) == 0):
        x = scalar_root(f, real_values(found[0], "newton", 0), "newton", found[1].converged)
        return (x, _scalar_report(x, found[1])) if full_output else x
    many = np.size(x0) > 1  # SciPy takes an array of one element for a number
    converged = np.all(found[1]) if many else found[1].converged
    x = separate_roots(f, real_values(found[0], "newton"), "newton", converged)
    if not full_output:
        return x
    # The form of the result must be known when it is compiled.
    several = provably(np.ndim(x0) > 0) and not provably(np.size(x0) == 1)
    if many != several:
        unsupported(
            "the result of `newton` with `full_output` depends on the size of `x0`",
            "Pass a number, or np.ravel of an array with several elements.",
        )
    if several:
        return report(ArrayRoots, root=x, converged=found[1], zero_der=found[2])
    return x, _scalar_report(x, found[1])


@define(optimize.fsolve)
def _(func, x0, args=(), fprime=None, full_output=False, **options):
    found, info, status, message = held(optimize.fsolve, func, x0, args, fprime, True, **options)
    x = system_root(bound_to(func, args), real_values(found, "fsolve", 1), "fsolve", status == 1)[0]
    if full_output:
        return x, without_derivative(info, "the information from `fsolve`"), status, message
    if status != 1:
        warnings.warn(message, RuntimeWarning)  # noqa: B028 - as fsolve does without full_output
    return x


def _estimate(found, name):
    return without_derivative(getattr(found, name, None), "the Jacobian that `root` estimates")


@define(optimize.root)
def _(fun, x0, args=(), method="hybr", jac=None, **options):
    _require_real(x0)
    found = held(optimize.root, fun, x0, args, method, jac, **options)
    # Only these two methods flatten the unknowns.
    flat = method in ("hybr", "lm")
    x = real_values(found.x, "root", 1) if provably(flat) else real_values(found.x, "root")
    if options.get("callback") is not None:
        check_stateless(options["callback"], x, x)
    x, zero = system_root(bound_to(fun, args, is_included(jac)), x, "root", found.success)
    residual = real_values(found.fun, "root")
    return report(
        SystemRoot,
        x=x,
        fun=attach(residual, np.reshape(zero, np.shape(residual))),
        success=found.success,
        status=getattr(found, "status", None),
        message=found.message,
        method=getattr(found, "method", None),
        nfev=getattr(found, "nfev", None),
        njev=getattr(found, "njev", None),
        nit=getattr(found, "nit", None),
        fjac=_estimate(found, "fjac"),
        r=_estimate(found, "r"),
        qtf=_estimate(found, "qtf"),
        ipvt=getattr(found, "ipvt", None),
        cov_x=_estimate(found, "cov_x"),
    )


@define(optimize.fixed_point)
def _(func, x0, args=(), **options):
    _require_real(x0)
    found = real_values(held(optimize.fixed_point, func, x0, args, **options), "fixed_point")
    return system_root(lambda x: func(x, *args) - x, found, "fixed_point")[0]
