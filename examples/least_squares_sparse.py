"""Solve Broyden's tridiagonal system in 20,000 unknowns, with a sparse Jacobian."""

import numpy as np
from scipy.optimize import least_squares

import s2s


def residual(x):
    r = (3 - 2 * x) * x + 1
    r[1:] -= x[:-1]
    r[:-1] -= 2 * x[1:]
    return r


def main():
    found = least_squares(residual, -np.ones(20_000), jac=s2s.jacobian(residual, sparse=True))
    print(f"{found.njev} Jacobians of {found.jac.nnz} entries each; cost {found.cost:.0e}")
    return found


if __name__ == "__main__":
    main()
