"""Iterative solvers. The derivative is that of the exact solution, and takes one more solve."""

from __future__ import annotations

import numpy as np
from scipy.sparse import linalg

from s2s.helpers.sparse_operators import NormalEquations, iterate_on
from s2s.helpers.sparse_solvers import Iterated, solve_with
from s2s.rules.registry import define, discrete, provably, unsupported
from s2s.rules.scipy.sparse.entries import FIXED, gives
from s2s.rules.scipy.sparse.linalg.direct import right_side
from s2s.rules.scipy.sparse.linalg.operators import as_constant, as_operator
from s2s.rules.scipy.sparse.matrices import as_sparse
from s2s.rules.sequences import tabulate
from s2s.rules.solvers.operators import with_derivative
from s2s.rules.solvers.steps import at_call, check_stateless, held, is_varied, without_derivative
from s2s.rules.stand_ins import is_sparse, typed_field

FAILED = "`{}` did not converge, for the solution or for its derivative, so there is no derivative"

discrete(Iterated, infer=gives(FIXED), effect=True)  # it may call back
discrete(NormalEquations, infer=gives(FIXED))


def is_explicit(A):
    """Whether A is known by its entries."""
    return (
        provably(is_sparse(A))
        or is_varied(A)
        and not provably(isinstance(A, linalg.LinearOperator))
    )


@define(iterate_on)
def _iterate_on(method, forward, adjoint, b, x0, message, M, callback, **options):
    found = held(iterate_on, method, forward, adjoint, b, x0, message, M, callback, **options)
    x = np.ravel(found[0])
    return with_derivative(x, found[2], forward, adjoint, b - forward(x)), found[1], found[2]


def _iterative(method, is_symmetric):
    name = method.__name__

    @define(method)
    def _(A, b, x0=None, *, M=None, callback=None, **options):
        b, message = right_side(b), at_call(FAILED, name)
        M = as_constant(M)
        if callback is not None:
            check_stateless(callback, b)
        if is_varied(options.get("shift")) or "shift" in options and not is_explicit(A):
            unsupported("this `shift` has no derivative", "Subtract it from the matrix.")
        if is_explicit(A):
            pattern, values = as_sparse(A).entries()
            solver = Iterated(pattern, values, method, b, x0, message, M, callback, **options)
            return solve_with(solver, pattern, values, b, False), typed_field(solver, "info", 0)
        forward, adjoint = as_operator(A, is_symmetric).products(is_symmetric)
        return _iterate_on(method, forward, adjoint, b, x0, message, M, callback, **options)[:2]


for _name in (
    "cg",
    "minres",
    "gmres",
    "lgmres",
    "gcrotmk",
    "bicg",
    "bicgstab",
    "cgs",
    "qmr",
    "tfqmr",
):
    _iterative(getattr(linalg, _name), _name in ("cg", "minres"))


def _least_squares(method, count):
    name = method.__name__

    @define(method)
    def _(A, b, damp=0.0, **options):
        if options.get("x0") is not None:
            unsupported("a least-squares solution that starts from `x0` has no derivative", "")
        (forward, adjoint), b = as_operator(A).products(), right_side(b)
        found = held(method, A, b, damp, **options)
        x = np.ravel(found[0])

        def normal(v):
            return adjoint(forward(v)) + damp**2 * v

        solver = NormalEquations(normal, len(x), found[1], at_call(FAILED, name))
        x = with_derivative(x, solver, normal, normal, adjoint(b) - normal(x))
        rest = tabulate(lambda k: without_derivative(found[k + 3], "this estimate"), count - 3)
        return (x, found[1], found[2], *rest)


_least_squares(linalg.lsqr, 10)
_least_squares(linalg.lsmr, 8)
