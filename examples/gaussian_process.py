"""Fit the hyperparameters of a Gaussian process by maximising its marginal likelihood.

The gradient passes through the Cholesky factor of the covariance matrix.

    python examples/gaussian_process.py
"""

import numpy as np
from scipy import linalg, optimize

import s2s

TRUTH = {"amplitude": 1.5, "length": 2.0, "noise": 0.2}


def covariance(amplitude, length, noise, t):
    gaps = (t[:, None] - t) / length
    return amplitude**2 * np.exp(-0.5 * gaps**2) + noise**2 * np.eye(len(t))


def negative_log_likelihood(logs, t, y):
    amplitude, length, noise = np.exp(logs)
    factor = np.linalg.cholesky(covariance(amplitude, length, noise, t))
    whitened = linalg.solve_triangular(factor, y, lower=True)
    return 0.5 * whitened @ whitened + np.sum(np.log(np.diag(factor)))


def main():
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 80, 200))
    y = np.linalg.cholesky(covariance(**TRUTH, t=t)) @ rng.normal(size=len(t))

    objective = s2s.value_and_grad(negative_log_likelihood)
    fit = optimize.minimize(objective, np.zeros(3), args=(t, y), jac=True, method="L-BFGS-B")
    found = dict(zip(TRUTH, np.exp(fit.x)))
    for name, value in found.items():
        print(f"{name:9} {value:.2f} (true {TRUTH[name]:.2f})")
    return found


if __name__ == "__main__":
    main()
