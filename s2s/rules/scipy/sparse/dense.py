"""Stand-ins for the results of sparse operations that are neither sparse matrices nor arrays."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from s2s.helpers.sparse_objects import MatrixValues, SparseVectorValues
from s2s.rules.registry import provably, unsupported
from s2s.rules.stand_ins import StandIn, covering, is_sparse, made

_AS_ARRAY = "Pass it through np.asarray first."
# These do the same to an `np.matrix` as to an array.
_PLAIN = (np.asarray, np.array, np.ravel, np.diag, np.trace, np.shape, np.ndim, np.size)
_PLAIN_LINALG = ("det", "slogdet", "norm", "eigvalsh", "solve")


def plain(x):
    """The numbers of an `np.matrix` or a sparse vector, or else x itself."""
    return x.values if provably(isinstance(x, (DenseMatrix, SparseVector))) else x


def as_matrix(x):
    return made(DenseMatrix, np.atleast_2d(x))


def _on_array(function, first, *rest, **options):
    return function(plain(first), *rest, **options)


def _on_elements(function, first, *rest):
    if len(rest) == 0:
        return as_matrix(function(plain(first)))
    return as_matrix(function(plain(first), plain(rest[0])))


def _by_method(name, first, *rest, **options):
    return getattr(first, name)(*rest, **options)


@cache
def by_method(name: str) -> Any:
    """The function that calls a method of its first argument."""
    return lambda first, *rest, **options: _by_method(name, first, *rest, **options)


@cache
def _through(how: Any, function: Any) -> Any:
    return lambda *args, **options: how(function, *args, **options)


@covering(np.matrix)
class DenseMatrix(StandIn):
    """An `np.matrix`, such as the sums of the rows of an `spmatrix`."""

    proxy, base = MatrixValues, np.matrix

    @staticmethod
    def version_of(function: Any) -> Any:
        name, home = getattr(function, "__name__", ""), getattr(function, "__module__", None) or ""
        linalg = home.startswith("scipy.linalg") or home == "numpy.linalg" and name in _PLAIN_LINALG
        if linalg or any(function is each for each in _PLAIN):
            return _through(_on_array, function)
        if isinstance(function, np.ufunc) and not function.signature:
            return _through(_on_elements, function)
        reduces = home == "numpy" and name in ("sum", "mean", "max", "min", "squeeze", "transpose")
        return by_method(name) if reduces else None

    def actual(self):
        return np.ndarray.view(self.values, np.matrix)

    def missing(self, name):
        unsupported("this attribute of an np.matrix has no derivative", _AS_ARRAY)

    def getA(self):
        return self.values

    def getA1(self):
        return np.ravel(self.values)

    def transpose(self):
        return as_matrix(self.values.T)

    A, A1, T = property(getA), property(getA1), property(transpose)

    @property
    def shape(self):
        return self.values.shape

    @property
    def dtype(self):
        return self.values.dtype

    @property
    def ndim(self):
        return 2

    def ravel(self):
        return as_matrix(np.ravel(self.values))

    def flatten(self):
        return as_matrix(self.values.flatten())

    def squeeze(self):
        return self.ravel() if 1 in self.shape else self

    def reshape(self, *shape):
        return as_matrix(self.values.reshape(*shape))

    def tolist(self):
        return self.values.tolist()

    def item(self, *index):
        return self.values.item(*index)

    def _reduced(self, function, axis):
        if axis is None:
            return function(self.values)
        return as_matrix(function(self.values, axis=axis, keepdims=True))

    def sum(self, axis=None):
        return self._reduced(np.sum, axis)

    def mean(self, axis=None):
        return self._reduced(np.mean, axis)

    def max(self, axis=None):
        return self._reduced(np.max, axis)

    def min(self, axis=None):
        return self._reduced(np.min, axis)

    def __getitem__(self, key):
        found = self.values[key]
        if not provably(np.ndim(found) != 1):
            unsupported("this index of an np.matrix has no derivative", _AS_ARRAY)
        return found if np.ndim(found) == 0 else as_matrix(found)

    def __setitem__(self, key, value):
        self.values[key] = plain(value)

    def __neg__(self):
        return as_matrix(-self.values)

    def __add__(self, other):
        return as_matrix(self.values + (other.toarray() if is_sparse(other) else plain(other)))

    __radd__ = __add__

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        return as_matrix(self.values / plain(other))

    def __rtruediv__(self, other):
        return as_matrix(other / self.values)

    def __matmul__(self, other):
        return as_matrix(self.values @ plain(other))

    def __rmatmul__(self, other):
        return as_matrix(other @ self.values)

    def __mul__(self, other):
        if np.ndim(other) == 0:
            return as_matrix(self.values * other)
        return self @ (other if np.ndim(other) == 2 else np.atleast_2d(other))

    def __rmul__(self, other):
        return as_matrix(other * self.values if np.ndim(other) == 0 else other @ self.values)

    def __iadd__(self, other):
        self.values[...] = plain(self + other)
        return self

    def __isub__(self, other):
        return self.__iadd__(-other)

    def __imul__(self, other):
        self.values[...] = plain(self * other)
        return self

    def __itruediv__(self, other):
        self.values[...] = plain(self / other)
        return self

    def __eq__(self, other):
        return np.ndarray.view(self.values == plain(other), np.matrix)

    def __ne__(self, other):
        return ~(self == other)


@covering(sparse.coo_array)
class SparseVector(StandIn):
    """One row or column of a sparse array. Its zeros are stored too."""

    proxy, base = SparseVectorValues, sparse.coo_array

    def missing(self, name):
        unsupported("this use of a 1-D sparse array has no derivative", "Call `toarray` first.")

    def actual(self):
        return self.missing("actual")

    @property
    def shape(self):
        return self.values.shape

    @property
    def dtype(self):
        return self.values.dtype

    def toarray(self):
        return np.copy(self.values)

    todense = toarray

    def sum(self):
        return np.sum(self.values)

    def __matmul__(self, other):
        if is_sparse(other) and not provably(isinstance(other, SparseVector)):
            return made(SparseVector, self.values @ other)
        return self.values @ plain(other)

    dot = __matmul__

    def __rmatmul__(self, other):
        return made(SparseVector, other @ self.values) if is_sparse(other) else other @ self.values

    def multiply(self, other):
        return made(SparseVector, self.values * plain(other))

    __mul__ = __rmul__ = multiply

    def __getitem__(self, index):
        return self.values[int(index)]
