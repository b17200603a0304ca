"""Integrate Robertson's stiff reactions with an implicit method and an exact Jacobian."""

import numpy as np
from scipy.integrate import solve_ivp

import s2s


def rates(t, y):
    slow, fast, very_fast = 0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return np.array([fast - slow, slow - fast - very_fast, very_fast])


def main():
    jacobian = s2s.jacobian(rates, wrt="y")
    found = solve_ivp(rates, (0, 40), [1, 0, 0], "Radau", jac=jacobian, rtol=1e-8, atol=1e-12)
    print(f"{len(found.t)} steps and {found.njev} Jacobians; y(40) = {found.y[:, -1]}")
    return found


if __name__ == "__main__":
    main()
