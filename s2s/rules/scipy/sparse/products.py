"""Other spellings of a constant sparse matrix times an array. `@` itself takes such a matrix."""

import numpy as np
from scipy import sparse

from s2s.rules.registry import define, unsupported


def dense(other):
    if np.ndim(other) == 0:
        unsupported("a sparse matrix cannot carry a derivative", "Scale its product with an array.")
    return other


@define(sparse.csr_array.dot, sparse.csr_matrix.__mul__)
def times(self, other):
    return self @ dense(other)


@define(sparse.csr_matrix.__rmul__)
def times_on_the_left(self, other):
    return dense(other) @ self
