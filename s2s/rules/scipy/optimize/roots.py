"""SciPy's root finders. Each runs as it stands, and `solvers/roots.py` gives the derivative."""

from __future__ import annotations

import numpy as np
from scipy import optimize

from s2s.helpers.solvers import real_values
from s2s.helpers.solvers_results import ScalarRoot, SystemRoot
from s2s.rules.registry import define, provably, unsupported
from s2s.rules.solvers.roots import scalar_root, separate_roots, system_root
from s2s.rules.solvers.steps import held, report, without_derivative


def _bound(f, args):
    """SciPy takes anything but a tuple for a single argument."""
    extra = args if isinstance(args, tuple) else (args,)
    return lambda x: f(x, *extra)


def _scalar_report(x, found):
    return report(
        ScalarRoot,
        root=x,
        converged=found.converged,
        flag=found.flag,
        iterations=found.iterations,
        function_calls=found.function_calls,
    )


def _bracketing(solver):
    name = solver.__name__

    @define(solver)
    def _(f, a, b, args=(), *limits, full_output=False, **options):
        if not full_output:
            found = held(solver, f, a, b, args, *limits, **options)
            return scalar_root(_bound(f, args), real_values(found, name, 0), name)
        found, details = held(solver, f, a, b, args, *limits, full_output=True, **options)
        x = scalar_root(_bound(f, args), real_values(found, name, 0), name)
        return x, _scalar_report(x, details)


for _name in ("brentq", "brenth", "bisect", "ridder", "toms748"):
    _bracketing(getattr(optimize, _name))


@define(optimize.root_scalar)
def _(f, args=(), **options):
    if options.get("fprime") is True or options.get("fprime2") is True:
        unsupported("`f` returns its own derivative", "Pass that as a function of its own.")
    found = held(optimize.root_scalar, f, args, **options)
    x = scalar_root(_bound(f, args), real_values(found.root, "root_scalar", 0), "root_scalar")
    return _scalar_report(x, found)


@define(optimize.newton)
def _(func, x0, fprime=None, args=(), *limits, full_output=False, **options):
    if full_output:
        found, details = held(
            optimize.newton, func, x0, fprime, args, *limits, full_output=True, **options
        )
        x = scalar_root(lambda x: func(x, *args), real_values(found, "newton", 0), "newton")
        return x, _scalar_report(x, details)
    found = held(optimize.newton, func, x0, fprime, args, *limits, **options)
    if provably(np.ndim(x0) == 0):
        return scalar_root(lambda x: func(x, *args), real_values(found, "newton", 0), "newton")
    return separate_roots(lambda x: func(x, *args), real_values(found, "newton"), "newton")


@define(optimize.fsolve)
def _(func, x0, args=(), fprime=None, full_output=False, **options):
    if not full_output:
        found = held(optimize.fsolve, func, x0, args, fprime, **options)
        return system_root(_bound(func, args), real_values(found, "fsolve", 1), "fsolve")
    found, info, status, message = held(optimize.fsolve, func, x0, args, fprime, True, **options)
    x = system_root(_bound(func, args), real_values(found, "fsolve", 1), "fsolve")
    return x, without_derivative(info, "the information from `fsolve`"), status, message


@define(optimize.root)
def _(fun, x0, args=(), method="hybr", jac=None, **options):
    if jac is True:
        unsupported("`fun` returns its own Jacobian", "Pass that as a function of its own.")
    found = held(optimize.root, fun, x0, args, method, jac, **options)
    return report(
        SystemRoot,
        x=system_root(_bound(fun, args), real_values(found.x, "root", 1), "root"),
        fun=found.fun,  # it stays zero as the root moves
        success=found.success,
        status=getattr(found, "status", None),
        message=found.message,
        nfev=getattr(found, "nfev", None),
    )


@define(optimize.fixed_point)
def _(func, x0, args=(), **options):
    found = real_values(held(optimize.fixed_point, func, x0, args, **options), "fixed_point")
    return system_root(lambda x: func(x, *args) - x, found, "fixed_point")
