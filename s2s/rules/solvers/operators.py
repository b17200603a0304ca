"""The derivative of a solution, where the system is known only by its products with vectors.

If r(x, p) = 0 and A = -∂r/∂x, then dx = A⁻¹ ∂r/∂p dp. `forward` gives A @ v, `adjoint` gives
Aᴴ @ v, and `solver` is one of the helpers that can solve with them.
"""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from s2s.helpers.sparse_operators import inverse_times, solve_for
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.primitive import GENERAL
from s2s.rules.inference import shape_of
from s2s.rules.registry import define, pullback, register
from s2s.rules.solvers.steps import attach, held


def _solution(
    solver: Value, forward: Value, adjoint: Value, g: Value, transposed: Value
) -> ty.Type:
    return ty.Type(ty.ARRAY, ty.REAL | ty.COMPLEX, None, shape_of(g))


register(GENERAL, solve_for, infer=_solution, signature=inspect.signature(solve_for))


def _tangent(t: Any, out: Any, solver: Any, forward: Any, adjoint: Any, r: Any, flip: Any) -> Any:
    return solve_for(solver, forward, adjoint, t, flip)


@pullback(inverse_times, wrt="r", like=(1, 2), infer=_solution, tangent=_tangent)
def _(g: Any, out: Any, solver: Any, forward: Any, adjoint: Any, r: Any, flip: Any) -> Any:
    return solve_for(solver, forward, adjoint, g, not flip)


def with_derivative(
    x: Any, solver: Any, forward: Any, adjoint: Any, residual: Any, transposed: Any = False
) -> Any:
    """A solution x, with the derivative that keeps the residual at zero."""
    return attach(x, inverse_times(solver, forward, adjoint, residual, transposed))


@define(solve_for)
def _(solver: Any, forward: Any, adjoint: Any, g: Any, transposed: Any) -> Any:
    x = np.ravel(held(solve_for, solver, forward, adjoint, g, transposed))
    product = np.conj(adjoint(np.conj(x))) if transposed else forward(x)
    return with_derivative(x, solver, forward, adjoint, g - product, transposed)
