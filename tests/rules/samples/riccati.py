"""The algebraic Riccati equations."""

import numpy as np
from sampling import between, form, number, real, row
from scipy import linalg


def _regulator(solve):
    def caller(a, b, q, r, **options):
        """SciPy insists on weights that are Hermitian."""
        q, r = q @ np.conj(q.T) + np.eye(3), r @ np.conj(r.T) + np.eye(2)
        return solve(a, b, q, r, **options)

    return caller


def _rows(solve):
    system = real(3, 3), real(3, 2), real(3, 3), real(2, 2)
    mass = between(-0.2, 0.2, 3, 3).then(lambda e: e + np.eye(len(e)))
    for options in ({}, {"e": mass, "s": between(-0.2, 0.2, 3, 2), "balanced": False}):
        found = row(solve, *system, **options).through(_regulator(solve), 0)
        yield found.without("single_precision", "stacked")
    yield form(solve, [[0.0, 1.0], [0.5, 0.2]], real(2, 1), np.eye(2), number(0.7))
    yield form(solve, number(0.9), 1, number(1.3), 2, None, None)


ROWS = [*_rows(linalg.solve_continuous_are), *_rows(linalg.solve_discrete_are)]
