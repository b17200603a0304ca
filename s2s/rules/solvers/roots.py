"""The derivative of a root, by the implicit function theorem. s2s compiles this; nothing calls it.

If f(x, p) = 0 then dx = -(∂f/∂x)⁻¹ ∂f/∂p dp, which is the derivative of one step of Newton's method
from the root. The parameters p are whatever f captures. In each function below, `reported` is
whether the solver claims to have converged.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.derivatives import grad, jacobian, jvp, vjp
from s2s.helpers.adjoints import divide
from s2s.helpers.solvers import (
    check_diagonal,
    check_solved,
    inverse_or_nan,
    real_values,
    root_problem,
    stays_zero,
    through_solve,
)
from s2s.helpers.solvers_jacobians import Linearization, newton_step
from s2s.ir import types as ty
from s2s.rules.core import NO_VALUE
from s2s.rules.inference import shape_of
from s2s.rules.registry import define, discrete, provably, pullback, unsupported
from s2s.rules.solvers import steps
from s2s.rules.solvers.checks import PROBLEM

discrete(check_diagonal, infer=NO_VALUE, effect=True)
discrete(root_problem, infer=PROBLEM)


@pullback(inverse_or_nan, infer=lambda *_: ty.numeric(ty.REAL, None, (None, None)))
def _(g: Any, out: Any, jacobian: Any, size: Any, message: Any) -> Any:
    return np.reshape(-out.T @ g @ out.T, np.shape(jacobian))


def _residual(f: Any, x: Any) -> Any:
    steps.check_stateless(f, x)
    return f(x)


def _is_fixed(f: Any, x: Any, residual: Any) -> Any:
    """Whether nothing that is differentiated moves the root, not even through a comparison."""
    return not steps.is_varied(residual) and not steps.has_decisions(f, x)


def _problem(f: Any, x: Any, step: Any, inverse: Any, solver: str, reported: Any) -> Any:
    message = steps.at_call("`{}` did not find a simple root, so it has no derivative", solver)
    problem = root_problem(f, x, step, inverse, reported, message)
    if not steps.is_varied(step):
        check_solved(problem)  # no derivative will pass through the step to raise it
    return problem


def as_number(x: Any) -> Any:
    """SciPy lets a scalar function return an array of one element."""
    return x if provably(np.ndim(x) == 0) else np.sum(x)


def scalar_root(f: Any, x: Any, solver: str, reported: Any = True) -> Any:
    residual = as_number(_residual(f, x))
    if _is_fixed(f, x, residual):
        return x
    inverse = divide(1.0, steps.frozen(grad(lambda x: as_number(f(x)))(x)))
    step = -residual * inverse
    return steps.attach(x, through_solve(step, _problem(f, x, step, inverse, solver, reported)))


def products_of(f: Any, x: Any) -> Any:
    """The function that multiplies f's Jacobian at x by a matrix, as the specialiser writes it.

    It is None if f has code that is compiled only when it runs, or if the derivative is to be
    differentiated again, which needs the Jacobian as an array.
    """


@define(Linearization)
def _(*args: Any) -> Any:
    unsupported("this derivative of a root cannot be differentiated", "Start from the model.")


def _stepped(inverse: Any, residual: Any, *_: Any) -> ty.Type:
    return ty.numeric(ty.REAL, None, shape_of(residual))


def _tangent(t: Any, out: Any, inverse: Any, residual: Any, failed: Any, _: Any, flip: Any) -> Any:
    return newton_step(inverse, t, failed, True, flip)


@pullback(newton_step, wrt="residual", infer=_stepped, tangent=_tangent)
def _(g: Any, out: Any, inverse: Any, residual: Any, failed: Any, _: Any, flip: Any) -> Any:
    return newton_step(inverse, g, failed, True, not flip)


def _newton_step(f: Any, x: Any, residual: Any, solver: str) -> Any:
    """One more step from the root, and the inverse of the Jacobian there."""

    def flat(z: Any) -> Any:
        return np.ravel(f(z))

    uneven = steps.at_call("`{}` has a derivative only with one equation for each unknown", solver)
    root = np.copy(x)
    products = products_of(flat, root)
    if products is None:
        inverse = inverse_or_nan(
            steps.frozen(jacobian(flat, mode="forward")(x)), np.size(x), uneven
        )
        return -inverse @ residual, inverse
    # `fsolve` itself keeps a dense Jacobian, so its derivative can afford to.
    pull = None if solver == "fsolve" else lambda g: np.ravel(vjp(flat)(root)[1](np.ravel(g)))
    inverse = steps.held(Linearization, products, pull, len(residual), np.size(x), uneven)
    failed = steps.at_call("the linear solve for the derivative of `{}` has failed", solver)
    return newton_step(inverse, residual, failed, False, False), inverse


def system_root(f: Any, x: Any, solver: str, reported: Any = True) -> Any:
    """The root, and what carries the derivative of the residual there."""
    residual = np.ravel(_residual(f, x))
    if _is_fixed(f, x, residual):
        return x, residual
    step, inverse = _newton_step(f, x, residual, solver)
    step = np.reshape(step, np.shape(x))
    problem = _problem(f, x, step, inverse, solver, reported)
    return steps.attach(x, through_solve(step, problem)), stays_zero(residual, problem)


def separate_roots(f: Any, x: Any, solver: str, reported: Any = True) -> Any:
    """For an elementwise function, whose Jacobian is diagonal."""
    residual = _residual(f, x)
    if _is_fixed(f, x, residual):
        return x
    weights = np.reshape(np.linspace(1.0, 2.0, np.size(x)), np.shape(x))
    slope = steps.frozen(jvp(f)(x, tangents=np.ones(np.shape(x)))[1])
    coupled = steps.at_call("`{}` needs an elementwise function; use fsolve", solver)
    check_diagonal(jvp(f)(x, tangents=weights)[1], slope * weights, coupled)
    inverse = divide(1.0, slope)
    step = -residual * inverse
    return steps.attach(x, through_solve(step, _problem(f, x, step, inverse, solver, reported)))


def solution(result: Any, solver: str, residual: Any, /, *args: Any, **keywords: Any) -> Any:
    """The result of a solver that is decorated with `s2s.implicit`."""
    if provably(isinstance(result, (tuple, list))):
        cls = tuple if isinstance(result, tuple) else list
        stacked = real_values(np.array(result), solver)
        return cls(system_root(lambda x: residual(cls(x), *args, **keywords), stacked, solver)[0])
    x = real_values(result, solver)
    if provably(np.ndim(x) == 0):
        return scalar_root(lambda x: residual(x, *args, **keywords), x, solver)
    return system_root(lambda x: residual(x, *args, **keywords), x, solver)[0]
