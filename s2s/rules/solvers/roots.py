"""The derivative of a root, by the implicit function theorem. s2s compiles this; nothing calls it.

If f(x, p) = 0 then dx = -(∂f/∂x)⁻¹ ∂f/∂p dp, which is the derivative of one step of Newton's method
from the root. The parameters p are whatever f captures.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.derivatives import grad, jacobian, jvp
from s2s.helpers.adjoints import divide
from s2s.helpers.solvers import (
    check_diagonal,
    inverse_or_nan,
    is_converged,
    real_values,
    through_root,
)
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.rules.core import NO_VALUE, unchanged
from s2s.rules.inference import always
from s2s.rules.registry import discrete, linear, provably, pullback
from s2s.rules.solvers.steps import attach, check_stateless, frozen, is_varied


def _real(x: Value, solver: Value, ndim: Value | None = None) -> ty.Type:
    rank = constant(ndim) if ndim else x.type.rank if x.type.only(ty.NUMERIC) else None
    if rank is None:
        return ty.Type(ty.NUMERIC, ty.REAL)
    return ty.Type(ty.ARRAY if rank else ty.NUMBER | ty.SCALAR, ty.REAL, None, (None,) * rank)


discrete(check_diagonal, infer=NO_VALUE, effect=True)
discrete(is_converged, infer=always(ty.BOOLEAN))


@linear(through_root, infer=unchanged, view=True)
def _(g: Any, derivative: Any, converged: Any, solver: Any) -> Any:
    return through_root(g, converged, solver)


@linear(real_values, infer=_real, view=True)
def _(g: Any, x: Any, solver: Any, ndim: Any = None) -> Any:
    return g


@pullback(inverse_or_nan, infer=lambda *_: ty.numeric(ty.REAL, None, (None, None)))
def _(g: Any, out: Any, jacobian: Any, size: Any) -> Any:
    return np.reshape(-out.T @ g @ out.T, np.shape(jacobian))


def _residual(f: Any, x: Any) -> Any:
    check_stateless(f, x)
    return f(x)


def _moved_by(x: Any, step: Any, solver: str) -> Any:
    converged = is_converged(step, x)
    return attach(x, through_root(step, converged, solver))


def as_number(x: Any) -> Any:
    """SciPy lets a scalar function return an array of one element."""
    return x if provably(np.ndim(x) == 0) else np.sum(x)


def scalar_root(f: Any, x: Any, solver: str) -> Any:
    residual = as_number(_residual(f, x))
    if not is_varied(residual):
        return x
    slope = frozen(grad(lambda x: as_number(f(x)))(x))
    step = -residual * divide(1.0, slope)
    return _moved_by(x, step, solver)


def system_root(f: Any, x: Any, solver: str) -> Any:
    residual = np.ravel(_residual(f, x))
    if not is_varied(residual):
        return x
    matrix = frozen(jacobian(lambda x: np.ravel(f(x)), mode="forward")(x))
    step = np.reshape(-inverse_or_nan(matrix, np.size(x)) @ residual, np.shape(x))
    return _moved_by(x, step, solver)


def separate_roots(f: Any, x: Any, solver: str) -> Any:
    """For an elementwise function, whose Jacobian is diagonal."""
    residual = _residual(f, x)
    if not is_varied(residual):
        return x
    weights = np.reshape(np.linspace(1.0, 2.0, np.size(x)), np.shape(x))
    slope = frozen(jvp(f)(x, tangents=np.ones(np.shape(x)))[1])
    check_diagonal(jvp(f)(x, tangents=weights)[1], slope * weights, solver)
    step = -residual * divide(1.0, slope)
    return _moved_by(x, step, solver)


def solution(result: Any, solver: str, residual: Any, /, *args: Any, **keywords: Any) -> Any:
    """The result of a solver that is decorated with `s2s.implicit`."""
    if provably(isinstance(result, (tuple, list))):
        cls = tuple if isinstance(result, tuple) else list
        stacked = real_values(np.array(result), solver)
        return cls(system_root(lambda x: residual(cls(x), *args, **keywords), stacked, solver))
    x = real_values(result, solver)
    root = scalar_root if provably(np.ndim(x) == 0) else system_root
    return root(lambda x: residual(x, *args, **keywords), x, solver)
