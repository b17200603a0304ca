"""Steps in the derivatives of polynomials."""

import numpy as np


def moments(g, x, count):
    """The sum of g * x ** k, for each k from count - 1 down to 0."""
    term, sums = np.asarray(g), []
    for _ in range(count):
        sums.append(np.sum(term))
        term = term * x
    return np.array(sums)[::-1]
