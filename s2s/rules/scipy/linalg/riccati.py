"""The algebraic Riccati equations.

The solution is stationary in the gain k. So its tangent solves a Lyapunov equation in the closed
loop a - b k, and the gain's own tangent is never needed.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import array, as_array, promoted
from s2s.rules.numpy.linalg._matrices import adjoint
from s2s.rules.registry import pushforward, unsupported


def _solution(
    a: Value, b: Value, q: Value, r: Value, e: Any = None, s: Any = None, balanced: Any = None
) -> Type:
    given = [m for m in (a, b, q, r, e, s) if m is not None and not m.type.only(ty.NONE)]
    ranks = [as_array(m.type).rank for m in given]
    shape = (None, None) if all(rank in (0, 1, 2) for rank in ranks) else None
    found = array(promoted(shape, *given, inexact=True))
    return found if found.dtype in (float, complex) else found._replace(dtype=None)


def matrix(m):
    if np.ndim(m) > 2:
        unsupported("a stack of Riccati equations has no rule", "Solve them one at a time.")
    return np.atleast_2d(m)


def change_of_cost(gain, dq, dr, ds, s):
    """Half the tangent of the running cost under a fixed gain. Its adjoint is the other half."""
    half = (matrix(dq) + adjoint(gain) @ matrix(dr) @ gain) / 2
    return half if s is None else half - matrix(ds) @ gain


def lyapunov_terms(closed, half, e):
    """The two matrices of the Lyapunov equation, with e divided out."""
    whole = half + adjoint(half)
    if e is None:
        return adjoint(closed), whole
    inverse = np.linalg.inv(matrix(e))
    return adjoint(closed @ inverse), adjoint(inverse) @ whole @ inverse


@pushforward(linalg.solve_continuous_are, wrt="a b q r e s", infer=_solution)
def _(t, out, a, b, q, r, e=None, s=None, balanced=True):
    da, db, dq, dr, de, ds = t
    b, xe = matrix(b), out if e is None else out @ matrix(e)
    pull = adjoint(b) @ xe
    gain = np.linalg.solve(matrix(r), pull if s is None else pull + adjoint(matrix(s)))
    closed = matrix(a) - b @ gain
    half = adjoint(xe) @ (matrix(da) - matrix(db) @ gain) + change_of_cost(gain, dq, dr, ds, s)
    if e is not None:
        half = half + adjoint(closed) @ out @ matrix(de)
    loop, change = lyapunov_terms(closed, half, e)
    return linalg.solve_continuous_lyapunov(loop, -change)


@pushforward(linalg.solve_discrete_are, wrt="a b q r e s", infer=_solution)
def _(t, out, a, b, q, r, e=None, s=None, balanced=True):
    da, db, dq, dr, de, ds = t
    a, b = matrix(a), matrix(b)
    pull = adjoint(b) @ out @ a
    pull = pull if s is None else pull + adjoint(matrix(s))
    gain = np.linalg.solve(matrix(r) + adjoint(b) @ out @ b, pull)
    closed = a - b @ gain
    half = adjoint(closed) @ out @ (matrix(da) - matrix(db) @ gain)
    half = half + change_of_cost(gain, dq, dr, ds, s)
    if e is not None:
        half = half - adjoint(matrix(e)) @ out @ matrix(de)
    loop, change = lyapunov_terms(closed, half, e)
    return linalg.solve_discrete_lyapunov(loop, change)
