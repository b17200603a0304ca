"""Index arrays for the storage forms of `scipy.linalg`."""

import numpy as np


def row_order(pivots, shape):
    """The order of the rows after the swaps of an LU factorization."""
    if len(shape) != 2 or shape[0] != shape[1]:
        raise NotImplementedError("only the LU factors of one square matrix have a derivative")
    order = list(range(len(pivots)))
    for row, pivot in enumerate(pivots.tolist()):
        order[row], order[pivot] = order[pivot], order[row]
    return np.array(order)


def band_rows(below, above, shape):
    """The row in which each entry of a band stands, or -1 if it lies outside the matrix."""
    if len(shape) != 2:
        raise NotImplementedError("a stack of banded matrices has no derivative; use a loop")
    rows = np.arange(-above, below + 1)[:, None] + np.arange(shape[1])
    return np.where((rows >= 0) & (rows < shape[1]), rows, -1)
