"""Minimise Rosenbrock's function by Newton steps that never form the Hessian."""

import numpy as np
from scipy.optimize import minimize

import s2s


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def main():
    hvp = s2s.hvp(rosenbrock)
    found = minimize(
        s2s.value_and_grad(rosenbrock),
        np.zeros(50),
        jac=True,
        hessp=lambda x, v: hvp(x, tangents=v),
        method="trust-ncg",
        options={"gtol": 1e-8},
    )
    print(f"{found.nit} steps; the minimum is within {np.abs(found.x - 1).max():.0e} of all ones")
    return found


if __name__ == "__main__":
    main()
