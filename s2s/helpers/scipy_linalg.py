"""The storage forms of `scipy.linalg`."""

import numpy as np
from scipy import linalg


def keeps_other_triangle():
    """Whether `cho_factor` leaves the triangle that it does not read. SciPy 1.18 clears it."""
    return bool(linalg.cho_factor(np.tri(2), check_finite=False)[0][1, 0])


def row_order(pivots):
    """The order of the rows after the swaps of an LU factorization, or of each in a stack."""
    pivots = np.asarray(pivots)
    if pivots.ndim > 1:
        return np.apply_along_axis(row_order, -1, pivots)
    order = list(range(len(pivots)))
    for row, pivot in enumerate(pivots.tolist()):
        order[row], order[pivot] = order[pivot], order[row]
    return np.array(order, int)


def band_rows(below, above, shape):
    """The row in which each entry of a band stands, or -1 if it lies outside the matrix."""
    rows = np.arange(-int(above), int(below) + 1)[:, None] + np.arange(shape[1])
    return np.where((rows >= 0) & (rows < shape[1]), rows, -1)
