"""The stand-in for a `LinearOperator` whose functions hold differentiated values."""

from __future__ import annotations

import numpy as np
from scipy.sparse import linalg

from s2s.api.derivatives import vjp
from s2s.helpers.shadows import new_record
from s2s.helpers.sparse_operators import OperatorValues, adjoint_product, operator_of
from s2s.ir import types as ty
from s2s.rules.registry import define, discrete, provably
from s2s.rules.scipy.sparse.entries import gives
from s2s.rules.scipy.sparse.matrices import SparseMatrix
from s2s.rules.solvers.steps import is_varied, without_derivative
from s2s.rules.stand_ins import StandIn, is_sparse, made

discrete(operator_of, infer=gives(ty.Type(ty.FOREIGN)))


def operator(shape, forward, adjoint, dtype=None):
    found = made(Operator, (forward, adjoint))
    found.shape, found.dtype = shape, dtype
    return found


@define(linalg.LinearOperator)
def _(shape, matvec, rmatvec=None, matmat=None, dtype=None, rmatmat=None):
    return operator(tuple(shape), matvec, rmatvec, dtype)


@define(linalg.aslinearoperator)
def _(A):
    return as_operator(A)


def as_operator(A, is_symmetric=False):
    if provably(isinstance(A, Operator)):
        return A
    if provably(isinstance(A, linalg.LinearOperator)) and is_varied(A):  # of the model's own class
        has_adjoint = type(A)._rmatvec is not linalg.LinearOperator._rmatvec
        return operator(
            A.shape, lambda x: A._matvec(x), (lambda y: A._rmatvec(y)) if has_adjoint else None
        )
    if is_varied(A) or provably(is_sparse(A) or isinstance(A, np.ndarray)):
        return operator(A.shape, lambda x: A @ x, lambda y: np.conj(np.conj(y) @ A))
    return operator(A.shape, lambda x: A @ x, lambda y: adjoint_product(A, y, is_symmetric))


@define(linalg.LinearOperator.__new__, always=True)
def _(cls, *args, **keywords):
    return new_record(cls)


@define(linalg.LinearOperator.__init__, always=True)
def _(self, dtype, shape):
    self.dtype, self.shape = None if dtype is None else np.dtype(dtype), tuple(shape)


@define(linalg.LinearOperator.matvec, linalg.LinearOperator.dot)
def _(self, x):
    return as_operator(self) @ x if is_varied(self) else self @ x


def as_constant(x):
    """A preconditioner as SciPy's own object. A solution does not depend on it."""
    return x.constant() if provably(isinstance(x, (Operator, SparseMatrix))) else x


def _by_columns(product, x):
    if np.ndim(x) == 1:
        return product(x)
    return np.stack([product(x[:, k]) for k in range(np.shape(x)[1])], axis=1)


class Operator(StandIn):
    """`values` holds the function for A @ x, and that for Aᴴ @ x or else None."""

    proxy, base = OperatorValues, linalg.LinearOperator

    def constant(self):
        return operator_of(self.shape, self.values[0], self.values[1], self.dtype)

    def actual(self):
        return without_derivative(self.constant(), "this use of a LinearOperator")

    def products(self, is_symmetric=False):
        """Functions of a vector for A @ x and Aᴴ @ x. Without `rmatvec`, s2s derives the second."""
        (matvec, rmatvec), size = self.values, self.shape[1]

        def forward(x):
            return np.ravel(matvec(np.ravel(x)))

        def adjoint(y):
            y = np.ravel(y)
            if rmatvec is not None:
                return np.ravel(rmatvec(y))
            return forward(y) if is_symmetric else vjp(forward)(np.zeros(size, y.dtype))[1](y)

        return forward, adjoint

    def matvec(self, x):
        return _by_columns(self.products()[0], np.asarray(x))

    def rmatvec(self, x):
        return _by_columns(self.products()[1], np.asarray(x))

    matmat, rmatmat = matvec, rmatvec

    def adjoint(self):
        return operator(self.shape[::-1], *self.products()[::-1])

    def transpose(self):
        forward, adjoint = self.products()
        shape = self.shape[::-1]
        return operator(
            shape, lambda x: np.conj(adjoint(np.conj(x))), lambda y: np.conj(forward(np.conj(y)))
        )

    H, T = property(adjoint), property(transpose)

    def dot(self, x):
        if provably(isinstance(x, linalg.LinearOperator)):
            return _composed(self, as_operator(x))
        if np.ndim(x) > 0:
            return self.matvec(x)
        forward, adjoint = self.products()
        return operator(self.shape, lambda v: x * forward(v), lambda v: np.conj(x) * adjoint(v))

    __call__ = __mul__ = __matmul__ = dot

    def __rmul__(self, x):
        if provably(isinstance(x, linalg.LinearOperator)):
            return _composed(as_operator(x), self)
        return self.dot(x) if np.ndim(x) == 0 else self.T.dot(np.transpose(x)).T

    __rmatmul__ = __rmul__

    def __truediv__(self, x):
        return self.dot(1 / x)

    def __neg__(self):
        return self.dot(-1)

    def __add__(self, other):
        (f, fh), (g, gh) = self.products(), as_operator(other).products()
        return operator(self.shape, lambda x: f(x) + g(x), lambda y: fh(y) + gh(y))

    __radd__ = __add__

    def __sub__(self, other):
        return self + -as_operator(other)

    def __rsub__(self, other):
        return -self + other


def _composed(first, second):
    (f, fh), (g, gh) = first.products(), second.products()
    return operator((first.shape[0], second.shape[1]), lambda x: f(g(x)), lambda y: gh(fh(y)))
