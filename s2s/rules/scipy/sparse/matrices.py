"""The stand-in for a sparse matrix or array that carries a derivative, and its arithmetic."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from s2s.api.markers import stop_gradient
from s2s.helpers import sparse_patterns as patterns
from s2s.helpers.checks import as_factor
from s2s.helpers.sparse_values import move, planned, product_on, select, times
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.rules.registry import define, discrete, provably, unsupported
from s2s.rules.scipy.sparse.dense import DenseMatrix, SparseVector, as_matrix, by_method, plain
from s2s.rules.scipy.sparse.entries import gives
from s2s.rules.scipy.sparse.storage import Stored, new_matrix
from s2s.rules.solvers.steps import is_varied, without_derivative
from s2s.rules.stand_ins import covering, has_changes, is_sparse, known_form, made, typed_field

discrete(patterns.as_scipy, infer=gives(ty.Type(ty.FOREIGN)))

# They keep zero at zero, so SciPy has each as a method.
ELEMENTWISE = (
    *("sin", "tan", "sinh", "tanh", "arcsin", "arctan", "arcsinh", "arctanh", "expm1", "log1p"),
    *("sqrt", "deg2rad", "rad2deg", "conj", "conjugate", "sign", "floor", "ceil", "rint", "trunc"),
)
# Nothing that they give has a derivative.
_QUERIES = (
    *(isinstance, hasattr, print, str, repr, np.size, np.nonzero, np.iscomplexobj, np.result_type),
    *(sparse.isspmatrix, sparse.isspmatrix_csr, sparse.isspmatrix_csc, sparse.isspmatrix_coo),
    *(csgraph.reverse_cuthill_mckee, csgraph.connected_components, csgraph.structural_rank),
)


def matrix(pattern, values, is_matrix=None, known_format=None):
    return new_matrix(SparseMatrix, pattern, values, is_matrix, known_format)


def as_sparse(x):
    """The stand-in for any matrix. A dense one counts as an `spmatrix` in COO format."""
    if provably(isinstance(x, SparseMatrix)):
        return x
    x = plain(x)
    if is_varied(x) or provably(not is_sparse(x)):
        pattern, places = patterns.pattern_where(patterns.may_be_nonzero(x))
        return matrix(pattern, np.ravel(x)[places] * 1.0, True, "coo")
    return from_constant(x if provably(is_sparse(x)) else patterns.sparse_constant(x))


def from_constant(x):
    is_matrix, format = known_form(x)
    return matrix(patterns.pattern_of(x), patterns.values_of(x), is_matrix, format)


def _operand(x):
    """The stand-in for a matrix that must be sparse."""
    return x if provably(isinstance(x, SparseMatrix)) else from_constant(x)


# What was constant for an inner derivative may not be for an outer one.
define(patterns.pattern_of)(lambda matrix: as_sparse(matrix).entries()[0])
define(patterns.values_of)(lambda matrix: np.copy(as_sparse(matrix).entries()[1]))
define(patterns.sparse_constant)(lambda x: as_sparse(x))


def common_class(*flags):
    """Whether a result is an `spmatrix`, if the compiler knows that all its operands agree."""
    return True if provably(False not in flags) else False if provably(True not in flags) else None


def _is_number(x):
    return not provably(is_sparse(x)) and np.ndim(x) == 0


def _elementwise(function):
    def method(self):
        pattern, values = self.distinct_entries()
        return self.like(pattern, function(values), self.known_format)

    return method


def _query(name):
    def method(self, *args, **options):
        return getattr(self.constant(), name)(*args, **options)

    return method


def _asking(function, first, *rest, **options):
    return function(first.constant(), *rest, **options)


def _stopped(first):
    pattern, values = first.entries()
    return first.like(pattern, stop_gradient(values), first.known_format)


def _query_version(function: Any) -> Any:
    return lambda *args, **options: _asking(function, *args, **options)


_VERSIONS = {
    **{ty.Known(function): _query_version(function) for function in _QUERIES},
    **{ty.Known(getattr(np, name)): by_method(name) for name in ELEMENTWISE},
    **{ty.Known(f): by_method(f.__name__) for f in (np.sum, np.mean, np.transpose, np.max, np.min)},
    ty.Known(copy.deepcopy): by_method("copy"),
    ty.Known(np.abs): by_method("__abs__"),
    ty.Known(np.real): lambda first: first.real,
    ty.Known(np.imag): lambda first: first.imag,
    ty.Known(np.shape): lambda first: first.shape,
    ty.Known(np.ndim): lambda first: 2,
    ty.Known(sparse.issparse): lambda first: True,
    ty.Known(as_factor): lambda first: first,
    ty.Known(stop_gradient): _stopped,
    ty.Known(syntax.detach): by_method("constant"),
}


@covering(
    sparse.csr_matrix, sparse.coo_array, sparse.lil_matrix, sparse.dok_array, sparse.bsr_array
)
class SparseMatrix(Stored):
    @staticmethod
    def version_of(function: Any) -> Any:
        return _VERSIONS.get(ty.Known(function))

    def constant(self):
        """SciPy's own matrix, through which no derivative passes."""
        pattern, values = self.entries()
        return patterns.as_scipy(pattern, values)

    def actual(self):
        found = self.constant()
        return (
            without_derivative(found, "this use of a sparse matrix") if is_varied(self) else found
        )

    def missing(self, name):
        return getattr(self.actual(), name)

    nonzero, getnnz, count_nonzero = map(_query, ("nonzero", "getnnz", "count_nonzero"))
    argmax, argmin, getformat, get_shape = map(
        _query, ("argmax", "argmin", "getformat", "get_shape")
    )
    __eq__, __ne__, __lt__, __gt__, __le__, __ge__ = (
        _query(f"__{name}__") for name in ("eq", "ne", "lt", "gt", "le", "ge")
    )

    @property
    def nnz(self):
        return typed_field(self.constant(), "nnz", 0)

    size = nnz

    offsets = property(lambda self: self.constant().offsets)

    def with_values(self, change):
        pattern, values = self.entries()
        return self.like(pattern, change(values), self.known_format)

    def __neg__(self):
        return self.with_values(lambda values: -values)

    __abs__ = _elementwise(np.abs)

    @property
    def real(self):
        return self.with_values(np.real)

    @property
    def imag(self):
        return self.with_values(np.imag)

    def getH(self):
        return self.conj().T

    def power(self, n):
        pattern, values = self.distinct_entries()
        if provably(n > 0):
            return self.like(pattern, values**n, self.known_format)
        if n == 0:
            raise NotImplementedError("the power zero of a sparse matrix is not sparse")
        stored = patterns.is_stored(pattern, values) | (n > 0)
        values = np.where(stored, np.where(stored, values, 1.0) ** n, 0.0)
        return self.like(pattern, values, self.known_format)

    # Sums

    def _with(self, other, pattern, values):
        return matrix(pattern, values, common_class(self.is_matrix, other.is_matrix))

    def _plus(self, other):
        (first, a), (second, b) = self.entries(), other.entries()
        pattern, moves = patterns.union(first, second)
        return self._with(other, pattern, move(np.concatenate((a, b)), moves))

    def _sum(self, other, on_left):
        if provably(_is_number(other)):
            if other != 0:
                raise NotImplementedError("a sparse matrix plus a number is not sparse")
            if is_varied(other):
                unsupported("a sparse matrix plus a number is not sparse", "Call `toarray` first.")
            return self.copy()
        if provably(not is_sparse(other)):
            total = self.toarray() + plain(other)
            return as_matrix(total) if isinstance(other, DenseMatrix) else self.dense_result(total)
        return self._plus(_operand(other)) if on_left else _operand(other)._plus(self)

    def __add__(self, other):
        return self._sum(other, True)

    def __radd__(self, other):
        return self._sum(other, False)

    def __sub__(self, other):
        return self._sum(-other, True)

    def __rsub__(self, other):
        return (-self)._sum(other, False)

    def __iadd__(self, other):
        total = self + other
        if provably(not is_sparse(total)) or not self._may_be_listed():
            return total
        self.own_entries()
        listed = total.converted("lil", self.is_matrix)
        self.pattern, self.values = listed.pattern, listed.values
        return self

    def _may_be_listed(self):
        """Whether `+=` works in place. That can be seen only if the model changes some matrix."""
        known = provably(self.known_format == "lil")
        return known or has_changes() and self._has_format("lil")

    def __isub__(self, other):
        return self.__iadd__(-other)

    # Products

    def multiply(self, other):
        if _is_number(other):
            return self.with_values(lambda values: values * other)
        if is_sparse(other):
            return self._paired("multiply", np.multiply, other)
        (pattern, values), other = self.tocoo().entries(), plain(other)
        factors = np.ravel(other)[patterns.places_in(pattern, np.shape(other))]
        return self.like(pattern, values * factors, "coo")

    def _paired(self, name, function, other):
        other = _operand(other)
        (first, a), (second, b) = self.entries(), other.entries()
        pattern, from_a, from_b = patterns.paired(name, first, second)
        return self._with(other, pattern, function(select(a, from_a), select(b, from_b)))

    def _extreme(self, function, other, is_harmless):
        if is_sparse(other):
            return self._paired("__add__", function, other)
        if np.ndim(other) or is_varied(other) or not is_harmless(other):
            unsupported("this result is not sparse", "Call `toarray` first.")
        pattern, values = self.distinct_entries()
        return self.like(patterns.without_zeros(pattern), function(values, other))

    def maximum(self, other):
        return self._extreme(np.maximum, other, lambda bound: bound <= 0)

    def minimum(self, other):
        return self._extreme(np.minimum, other, lambda bound: bound >= 0)

    def __mul__(self, other):
        if provably(_is_number(other)) or not self.is_matrix or _is_number(other):
            return self.multiply(other)
        return self @ other

    def __rmul__(self, other):
        if provably(is_sparse(other)):
            return _operand(other) * self
        if provably(_is_number(other)) or _is_number(other):
            return self.multiply(other)
        if is_sparse(other):
            return _operand(other) * self
        return other @ self if self.is_matrix else self.multiply(other)

    def __imul__(self, other):
        if not _is_number(other):
            return self * other
        if self.edits is None:
            self.own_entries()
        self.values *= other
        return self

    def __truediv__(self, other):
        if provably(is_sparse(other)):
            unsupported(
                "a quotient of sparse matrices is not sparse", "Use `power` and `multiply`."
            )
        return self.multiply(1 / plain(other))

    def __itruediv__(self, other):
        return self.__imul__(1 / other) if _is_number(other) else self / other

    def _times(self, other):
        (first, a), (second, b) = self.entries(), other.entries()
        pattern, product = planned(first, second)
        return self.like(pattern, product_on(product, a, b))

    def __matmul__(self, other):
        if provably(isinstance(other, (DenseMatrix, SparseVector))):
            return made(type(other), self @ other.values)
        if is_sparse(other):
            return self._times(_operand(other))
        pattern, values = self.entries()
        return times(pattern, values, np.asarray(other))

    def __rmatmul__(self, other):
        if is_sparse(other):
            return _operand(other)._times(self)
        pattern, values = self.entries()
        return times(pattern, values, np.transpose(other), True).T

    def dot(self, other):
        return self.multiply(other) if _is_number(other) else self @ other

    def matrix_power(self, power):
        if power < 0 or self.shape[0] != self.shape[1]:
            raise ValueError(
                "a matrix power needs a square matrix and a power that is not negative"
            )
        if power == 0:
            return as_sparse(sparse.eye(self.shape[0])).converted("dia", self.is_matrix)
        found = self.copy()
        for _ in range(power - 1):
            found = found @ self
        return found

    def __pow__(self, power):
        return self.matrix_power(power) if self.is_matrix else self.power(power)

    # Reductions

    def sum(self, axis=None):
        if axis is None:
            return np.sum((self.distinct_entries() if has_changes() else self.entries())[1])
        pattern, values = self.entries()
        sums = move(values, patterns.along(pattern, axis))
        if not self.is_matrix:
            return sums
        return as_matrix(np.reshape(sums, (1, -1) if axis % 2 == 0 else (-1, 1)))

    def mean(self, axis=None):
        return self.sum(axis) / (
            self.shape[0] * self.shape[1] if axis is None else self.shape[axis]
        )

    def _with_a_zero(self):
        """The values, and a zero if there is a place that has no entry."""
        values = self.distinct_entries()[1]
        gaps = len(values) < self.shape[0] * self.shape[1]
        return np.concatenate((values, np.zeros(int(gaps), values.dtype)))

    def max(self):
        return np.max(self._with_a_zero())

    def min(self):
        return np.min(self._with_a_zero())

    def diagonal(self, k=0):
        pattern, values = self.entries()
        return select(values, patterns.to_diagonal(pattern, k))

    def trace(self, offset=0):
        return np.sum(self.diagonal(offset))


for _name in ELEMENTWISE:
    setattr(SparseMatrix, _name, _elementwise(getattr(np, _name)))
