"""Sparse linear systems, differentiated with respect to the right side."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import linalg

from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import shape_of
from s2s.rules.registry import linear
from s2s.rules.scipy._results import makes

makes(linalg.splu, linalg.SuperLU)


def _solution(A: Value, b: Value, *_: Any, **__: Any) -> Type:
    return Type(ty.ARRAY, ty.REAL | ty.COMPLEX, None, shape_of(b))


def _squeezed(A: Value, b: Value, *_: Any, **__: Any) -> Type:
    """`spsolve` returns a vector for a single column."""
    found = _solution(A, b)
    return found if found.rank == 1 else found._replace(shape=None)


@linear(linalg.spsolve, wrt="b", infer=_squeezed)
def _(g, A, b, permc_spec=None, use_umfpack=True):
    return np.reshape(linalg.spsolve(A.T, g), np.shape(b))


@linear(linalg.spsolve_triangular, wrt="b", infer=_solution)
def _(g, A, b, lower=True, *, unit_diagonal=False):
    return linalg.spsolve_triangular(A.T, g, not lower, unit_diagonal=unit_diagonal)


@linear(linalg.SuperLU.solve, wrt="rhs", infer=_solution)
def _(g, self, rhs, trans="N"):
    if trans == "H":
        return np.conj(linalg.SuperLU.solve(self, np.conj(g)))
    return linalg.SuperLU.solve(self, g, "T" if trans == "N" else "N")
