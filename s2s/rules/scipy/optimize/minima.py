"""SciPy's minimisers. Each runs as it stands, and `solvers/minima.py` gives the derivative."""

from __future__ import annotations

import numpy as np
from scipy import optimize

from s2s.api.derivatives import jacobian
from s2s.helpers.solvers import inverse_or_nan, real_values
from s2s.helpers.solvers_results import Fit, Minimum
from s2s.rules.registry import define, unsupported
from s2s.rules.scipy.optimize.constraints import limits_of, two_sides
from s2s.rules.scipy.optimize.roots import bound_to
from s2s.rules.solvers.checks import as_vector
from s2s.rules.solvers.minima import free_minimum, limited_minimum
from s2s.rules.solvers.steps import attach, check_stateless, held, is_varied, report
from s2s.rules.solvers.steps import without_derivative as unfollowed


def _minimum(f, limits, x, value, solver, reported):
    if limits is None:
        return free_minimum(f, x, value, solver, reported)
    return limited_minimum(f, limits, x, value, solver, reported)


def _report(found, x, value):
    def estimate(name):
        return unfollowed(getattr(found, name, None), "what a minimiser estimates on its way")

    return report(
        Minimum,
        x=x,
        fun=value,
        success=found.success,
        status=getattr(found, "status", None),
        message=found.message,
        nit=getattr(found, "nit", None),
        nfev=found.nfev,
        njev=getattr(found, "njev", None),
        nhev=getattr(found, "nhev", None),
        maxcv=getattr(found, "maxcv", None),
        jac=estimate("jac"),
        hess=estimate("hess"),
        hess_inv=estimate("hess_inv"),
        multipliers=estimate("multipliers"),
    )


@define(optimize.minimize)
def _(fun, x0, args=(), method=None, jac=None, *, bounds=None, constraints=None, **options):
    given = () if constraints is None else constraints
    found = held(
        optimize.minimize, fun, x0, args, method, jac, bounds=bounds, constraints=given, **options
    )
    x, value = real_values(found.x, "minimize", 1), real_values(found.fun, "minimize", 0)
    if options.get("callback") is not None and is_varied(options["callback"]):
        check_stateless(options["callback"], x)
    f, limits = bound_to(fun, args, jac is True), limits_of(bounds, constraints, x)
    x, value = _minimum(f, limits, x, value, "minimize", found.success)
    return _report(found, x, value)


@define(optimize.minimize_scalar)
def _(fun, bracket=None, bounds=None, args=(), **options):
    found = held(optimize.minimize_scalar, fun, bracket, bounds, args, **options)
    f, x = bound_to(fun, args), as_vector(real_values(found.x, "minimize_scalar", 0))
    value = real_values(found.fun, "minimize_scalar", 0)
    x, value = _minimum(
        lambda x: f(x[0]), two_sides(bounds, 1), x, value, "minimize_scalar", found.success
    )
    return _report(found, x[0], value)


def _cost(residuals, loss, scale):
    if callable(loss):
        unsupported("a fit has no derivative with a function for `loss`", "Use `minimize`.")
    if loss == "linear":
        return 0.5 * np.sum(residuals**2)
    z = (residuals / scale) ** 2
    if loss == "huber":
        rho = np.where(z <= 1, z, 2 * np.sqrt(np.maximum(z, 0.5)) - 1)
    elif loss == "soft_l1":
        rho = 2 * (np.sqrt(1 + z) - 1)
    else:
        rho = np.log1p(z) if loss == "cauchy" else np.arctan(z)
    return 0.5 * scale**2 * np.sum(rho)


def _fitted(residuals, bounds, x, cost, solver, reported, options):
    loss, scale = options.get("loss", "linear"), options.get("f_scale", 1.0)

    def f(x):
        return _cost(residuals(x), loss, scale)

    return _minimum(f, two_sides(bounds, len(x)), x, cost, solver, reported)


def _from_jacobian(value, carrier, options):
    """A robust loss scales the Jacobian that SciPy reports."""
    if options.get("loss", "linear") == "linear":
        return attach(real_values(value, "least_squares", 2), carrier())
    return unfollowed(value, "the Jacobian or covariance of a fit with a robust `loss`")


@define(optimize.least_squares)
def _(fun, x0, jac="2-point", bounds=None, *, args=(), kwargs=None, **options):
    given = (-np.inf, np.inf) if bounds is None else bounds
    found = held(optimize.least_squares, fun, x0, jac, given, args=args, kwargs=kwargs, **options)

    def residuals(x):
        return as_vector(fun(x, *args) if kwargs is None else fun(x, *args, **kwargs))

    x, cost = real_values(found.x, "least_squares", 1), real_values(found.cost, "least_squares", 0)
    x, cost = _fitted(residuals, bounds, x, cost, "least_squares", found.success, options)
    return report(
        Fit,
        x=x,
        cost=cost,
        fun=attach(real_values(found.fun, "least_squares", 1), residuals(x)),
        jac=_from_jacobian(found.jac, lambda: jacobian(residuals, mode="forward")(x), options),
        grad=unfollowed(found.grad, "the gradient that `least_squares` estimates"),
        optimality=unfollowed(found.optimality, "the gradient that `least_squares` estimates"),
        active_mask=found.active_mask,
        nfev=found.nfev,
        njev=found.njev,
        status=found.status,
        message=found.message,
        success=found.success,
    )


def _whitened(errors, sigma):
    if sigma is None:
        return errors
    if np.ndim(sigma) == 2 and np.size(sigma) > 1:
        return np.linalg.solve(np.linalg.cholesky(np.asarray(sigma)), errors)
    return errors / as_vector(sigma)


@define(optimize.curve_fit)
def _(
    f,
    xdata,
    ydata,
    p0=None,
    sigma=None,
    absolute_sigma=False,
    *,
    bounds=None,
    full_output=False,
    **options,
):
    if options.get("nan_policy") == "omit":
        unsupported("`curve_fit` has no derivative with nan_policy='omit'", "Drop those points.")
    given = (-np.inf, np.inf) if bounds is None else bounds
    found = held(
        optimize.curve_fit,
        *(f, xdata, ydata, p0, sigma, absolute_sigma),
        bounds=given,
        full_output=True,
        **options,
    )
    points = np.asarray(xdata, float) if isinstance(xdata, (list, tuple, np.ndarray)) else xdata

    def residuals(x):
        return _whitened(as_vector(f(points, *x) - np.asarray(ydata)), sigma)

    def covariance():
        slopes = jacobian(residuals, mode="forward")(x)
        variance = 1.0 if absolute_sigma else np.sum(residuals(x) ** 2) / (len(slopes) - len(x))
        return inverse_or_nan(slopes.T @ slopes, len(x), "") * variance

    # It raises if it fails.
    x = _fitted(
        residuals, bounds, real_values(found[0], "curve_fit", 1), 0.0, "curve_fit", True, options
    )[0]
    spread = _from_jacobian(found[1], covariance, options)
    if full_output:
        return (
            x,
            spread,
            unfollowed(found[2], "the information from `curve_fit`"),
            found[3],
            found[4],
        )
    return x, spread
