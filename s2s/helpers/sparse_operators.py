"""Solves with a linear operator, which is known only by its products with vectors.

`forward` gives A @ x and `adjoint` gives Aᴴ @ x. A solver's `solution(operator, g, transposed)`
solves for the derivative, or raises its `message`.
"""

import numpy as np
from scipy.sparse import linalg

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.sparse_objects import Proxy
from s2s.helpers.sparse_solvers import Iteration, converged


class OperatorValues(Proxy):
    """A `LinearOperator`, as its functions."""

    __class__ = property(lambda self: linalg.LinearOperator)

    def actual(self):
        return operator_of(self.shape, self.values[0], self.values[1], self.dtype)


def operator_of(shape, forward, adjoint, dtype=None):
    return linalg.LinearOperator(shape, forward, adjoint, dtype=dtype)


def adjoint_product(operator, x, is_symmetric):
    """Aᴴ @ x for a constant operator, which need not have one if it is symmetric."""
    try:
        return linalg.aslinearoperator(operator).rmatvec(x)
    except NotImplementedError:
        if is_symmetric:
            return operator @ x
        raise NotDifferentiable("the derivative needs the `rmatvec` of this operator") from None


class Probe:
    """One product of an operator. It shows that nothing has changed, and tests the adjoint."""

    def __init__(self, forward, size):
        self.x, self.y = np.random.default_rng(0).normal(size=(2, size))
        self.product = np.array(forward(self.x.copy())).ravel()

    def check(self, forward, adjoint):
        size = np.linalg.norm(self.product)
        tolerance = 1e3 * np.finfo(np.result_type(self.product, 1.0)).eps * size
        if np.linalg.norm(np.ravel(forward(self.x.copy())) - self.product) > tolerance:
            raise NotDifferentiable(
                "an array that a linear operator reads was changed after a solve; give it a copy"
            )
        gap = np.vdot(self.y, self.product) - np.vdot(adjoint(self.y.copy()), self.x)
        if abs(gap) > max(tolerance, 1e-7 * size):
            raise NotDifferentiable(
                "a linear operator does not match its adjoint: its `rmatvec` is wrong, "
                "or the method needs it to be symmetric"
            )


def iterate_on(method, forward, adjoint, b, x0, message, M, callback, **options):
    """The model's solve: the solution, its status, and a solver for the derivative."""
    operator = operator_of((len(b), len(b)), forward, adjoint)
    solver = Iteration(method, operator, b, x0, message, M, callback, options)
    solver.probe = Probe(forward, len(b))
    return np.array(solver.x), solver.info, solver


def solve_for(solver, forward, adjoint, g, transposed):
    """A⁻¹ g, or A⁻ᵀ g, for a derivative."""
    dtype = np.result_type(g, solver.probe.product)
    if not g.any():
        return np.zeros(len(g), dtype)
    solver.probe.check(forward, adjoint)
    operator = operator_of((len(g), len(g)), forward, adjoint, dtype)
    return solver.solution(operator.T if transposed else operator, g.astype(dtype), transposed)


def inverse_times(solver, forward, adjoint, residual, transposed):
    """The same for a residual, which is zero at a solution but has a derivative."""
    return np.zeros(len(residual), np.result_type(residual, solver.probe.product))


class NormalEquations:
    """Solves with AᴴA + damp², for the derivative of a least-squares solution."""

    def __init__(self, normal, size, status, message):
        self.probe, self.status, self.message = Probe(normal, size), status, message

    def solution(self, operator, g, transposed):
        if self.status not in (0, 1, 2, 4, 5):
            raise NotDifferentiable(self.message)
        return converged(operator, g, 1e-12, [(linalg.cg, {})], self.message)
