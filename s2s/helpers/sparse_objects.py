"""What is left at run time of a stand-in for one of SciPy's objects, if it is stored anywhere.

The compiler knows the methods of each, so compiled code only reads and writes its fields. To any
other code it looks like the object that it stands for.
"""

import numpy as np
from scipy import sparse

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.sparse_edits import edited
from s2s.helpers.sparse_patterns import as_scipy
from s2s.helpers.sparse_values import move


def forwarded(name):
    return lambda self, *args, **keywords: getattr(self.actual(), name)(*args, **keywords)


class Proxy:
    __array_priority__ = 10.1
    __add__, __radd__ = forwarded("__add__"), forwarded("__radd__")
    __sub__, __rsub__ = forwarded("__sub__"), forwarded("__rsub__")
    __mul__, __rmul__ = forwarded("__mul__"), forwarded("__rmul__")
    __matmul__, __rmatmul__ = forwarded("__matmul__"), forwarded("__rmatmul__")
    __truediv__, __pow__ = forwarded("__truediv__"), forwarded("__pow__")
    __neg__, __abs__ = forwarded("__neg__"), forwarded("__abs__")
    __eq__, __ne__ = forwarded("__eq__"), forwarded("__ne__")
    __lt__, __gt__ = forwarded("__lt__"), forwarded("__gt__")
    __getitem__, __reduce_ex__ = forwarded("__getitem__"), forwarded("__reduce_ex__")
    __repr__, __str__ = forwarded("__repr__"), forwarded("__str__")
    __hash__ = object.__hash__
    __class__ = property(lambda self: object)  # a class that outlives the generated module

    def __getattr__(self, name):
        if "values" not in vars(self) or name.startswith("__") and name != "__array__":
            raise AttributeError(name)
        return getattr(self.actual(), name)


class SparseValues(Proxy):
    """A sparse matrix, as its pattern and its values."""

    def actual_class(self):
        pattern = vars(self).get("pattern")
        if pattern is None or pattern.format == "dok":  # which would make it a dict
            return type(self) if pattern is None else type(pattern.matrix)
        return getattr(sparse, f"{pattern.format}_{'matrix' if pattern.is_matrix else 'array'}")

    __class__ = property(actual_class)

    def actual(self):
        if self.source is not None:
            return as_scipy(self.pattern, move(np.ravel(self.source[0]), self.source[1]))
        if self.edits is None:
            return as_scipy(self.pattern, self.values)
        pattern, order = edited(self.edits)
        return as_scipy(pattern, self.values[order])


class SparseVectorValues(Proxy):
    """One row or column of a sparse array, as a dense vector."""

    __class__ = property(lambda self: sparse.coo_array)

    def actual(self):
        return sparse.coo_array(self.values)


class MatrixValues(Proxy):
    """An `np.matrix`, as an array."""

    def actual(self):
        return self.values.view(np.matrix)


def check_rebinds(target, message):
    """Check that `target += matrix` makes a new matrix, as it does in every format but LIL."""
    if getattr(target, "format", None) == "lil":
        raise NotDifferentiable(message)


def check_floating(matrix, message):
    """Check that storing a differentiated value in a sparse matrix does not round it."""
    if matrix.dtype.kind not in "fc":
        raise NotDifferentiable(message)
