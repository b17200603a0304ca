"""Sparse linear systems that are solved by factorization, which the derivative uses again.

For x = A⁻¹ b and a cotangent g, b gets A⁻ᵀ g, and A gets -(A⁻ᵀ g) xᵀ on its pattern.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from s2s.helpers.sparse_solvers import (
    LU,
    Factors,
    Triangle,
    factors_behind,
    solve_again,
    solve_with,
)
from s2s.helpers.sparse_values import outer_on
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import array, promoted, shape_of
from s2s.rules.registry import define, discrete, linear, provably, pullback, unsupported
from s2s.rules.scipy._results import makes
from s2s.rules.scipy.sparse.dense import plain
from s2s.rules.scipy.sparse.entries import FIXED, gives
from s2s.rules.scipy.sparse.matrices import as_sparse
from s2s.rules.solvers.steps import at_call, report, without_derivative
from s2s.rules.stand_ins import has_changes, is_sparse, typed_field

SINGULAR = "the matrix that `{}` was given is singular, so the solution has no derivative"

discrete(Factors, Triangle, infer=gives(FIXED))
discrete(factors_behind, infer=gives(Type(ty.FOREIGN, cls=linalg.SuperLU)))
makes(linalg.splu, linalg.SuperLU)


def _solved(solver: Value, pattern: Value, values: Value, b: Value, transposed: Value) -> Type:
    return array(promoted(shape_of(b), values, b, inexact=True))


@pullback(solve_with, solve_again, wrt="values b", infer=_solved, linear_in=("b",))
def _(g, x, solver, pattern, values, b, transposed):
    adjoint = solve_again(solver, pattern, values, g, not transposed)
    return outer_on(pattern, x, -adjoint) if transposed else outer_on(pattern, -adjoint, x), adjoint


def right_side(b):
    """The right side as an array. A single column is a vector, as the solution is."""
    b = b.toarray() if provably(is_sparse(b)) else np.asarray(plain(b))
    return np.ravel(b) if np.ndim(b) == 2 and np.shape(b)[1] == 1 else b


def _entries(A):
    given = as_sparse(A)
    return given.distinct_entries() if has_changes() else given.entries()


@define(linalg.spsolve)
def _(A, b, permc_spec=None, use_umfpack=True):
    pattern, values = _entries(A)
    factors = Factors(pattern, values, at_call(SINGULAR, "spsolve"), True, permc_spec)
    x = solve_with(factors, pattern, values, right_side(b), False)
    if provably(is_sparse(b)) and np.ndim(x) == 2:
        return as_sparse(x).converted("csc", typed_field(pattern, "is_matrix", True))
    return x


@define(linalg.spsolve_triangular)
def _(A, b, lower=True, overwrite_A=False, overwrite_b=False, unit_diagonal=False):
    given, k = as_sparse(A), 1 if unit_diagonal else 0
    message = at_call("the matrix that `{}` was given is not triangular", "spsolve_triangular")
    solver = Triangle(*given.entries(), lower, unit_diagonal, message)
    pattern, values = (sparse.tril(given, -k) if lower else sparse.triu(given, k)).entries()
    return solve_with(solver, pattern, values, np.asarray(plain(b)), False)


@define(linalg.splu)
def splu(A, permc_spec=None, **options):
    pattern, values = _entries(A)
    values = np.copy(values)  # the model may go on to change the matrix
    factors = Factors(pattern, values, at_call(SINGULAR, "splu"), False, permc_spec, **options)

    def solve(rhs, trans="N"):
        rhs = np.asarray(plain(rhs))
        if trans == "H":
            return np.conj(solve_with(factors, pattern, values, np.conj(rhs), True))
        return solve_with(factors, pattern, values, rhs, trans == "T")

    lu = factors.lu
    return report(
        LU,
        solve=solve,
        shape=typed_field(pattern, "shape", (0, 0)),
        nnz=lu.nnz,
        perm_r=lu.perm_r,
        perm_c=lu.perm_c,
        L=without_derivative(lu.L, "a factor from `splu`"),
        U=without_derivative(lu.U, "a factor from `splu`"),
    )


@define(linalg.factorized, always=True)
def _(A):
    lu = linalg.splu(A)
    return lambda b: lu.solve(b)


def call_factorized(solve, *args, **options):
    """A call of a function that `factorized` made before the model ran."""
    message = at_call("s2s has no derivative for this call{}", "")
    return factors_behind(solve, message).solve(*args, **options)


def _solution(self: Value, rhs: Value, *_: Any, **__: Any) -> Type:
    return Type(ty.ARRAY, ty.REAL | ty.COMPLEX, None, shape_of(rhs))


@linear(linalg.SuperLU.solve, wrt="rhs", infer=_solution)
def _(g, self, rhs, trans="N"):
    if trans == "H":
        return np.conj(linalg.SuperLU.solve(self, np.conj(g)))
    return linalg.SuperLU.solve(self, g, "T" if trans == "N" else "N")


@define(linalg.SuperLU.solve)
def _(self, rhs, trans="N"):
    # The factors were constant for an inner derivative, but an outer one passes through them.
    if not provably(isinstance(self, LU)):
        unsupported("these factors have no derivative", "Use `splu`.")
    return self.solve(rhs, trans)
