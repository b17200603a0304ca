"""Hamiltonian Monte Carlo for a linear regression. The whole sampler runs as machine code.

The gradient of the log-density comes from s2s, and is called from inside `numba.njit`.
"""

import numba
import numpy as np

import s2s

rng = np.random.default_rng(0)
X = rng.standard_normal((50, 3))
Y = X @ [1.0, -2.0, 0.5] + rng.standard_normal(50)


def log_density(w, X, y):
    return -0.5 * np.sum((X @ w - y) ** 2) - 0.5 * np.sum(w**2)


density_and_slope = s2s.value_and_grad(log_density)


@numba.njit
def sample(X, y, rng, draws, step=0.03, leaps=8):
    w, samples = np.zeros(X.shape[1]), np.empty((draws, X.shape[1]))
    density, slope = density_and_slope(w, X, y)
    for k in range(draws):
        momentum = rng.standard_normal(len(w))
        energy = 0.5 * np.sum(momentum**2) - density
        new_w, new_density, new_slope = w, density, slope
        for _ in range(leaps):
            momentum += 0.5 * step * new_slope
            new_w = new_w + step * momentum
            new_density, new_slope = density_and_slope(new_w, X, y)
            momentum += 0.5 * step * new_slope
        if np.log(rng.random()) < energy - (0.5 * np.sum(momentum**2) - new_density):
            w, density, slope = new_w, new_density, new_slope
        samples[k] = w
    return samples


def posterior():
    """This posterior is normal, so its mean and covariance are known."""
    covariance = np.linalg.inv(X.T @ X + np.eye(3))
    return covariance @ X.T @ Y, covariance


if __name__ == "__main__":
    samples = sample(X, Y, rng, 20_000)[100:]
    print("mean of the samples:", samples.mean(axis=0).round(3))
    print("exact mean:         ", posterior()[0].round(3))
