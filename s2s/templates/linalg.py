"""Steps of linear algebra whose form depends on ranks known only at run time."""

import numpy as np


def solve_transposed(a, g, b):
    """Solve aᵀ x = g, where g is shaped like the solution of a x = b."""
    transposed = np.swapaxes(a, -1, -2)
    if np.ndim(b) == 1 and np.ndim(a) > 2:
        return np.linalg.solve(transposed, g[..., None])[..., 0]
    return np.linalg.solve(transposed, g)


def solved_matrix(db, x, b):
    """The derivative for a in x = solve(a, b), from that for b."""
    if np.ndim(b) == 1:
        return -db[..., None] * x[..., None, :]
    return -db @ np.swapaxes(x, -1, -2)
