"""A kernel density estimate whose data or bandwidth has a derivative."""

import math

import numpy as np
from scipy import linalg, special, stats


class KernelDensity:
    """It has the attributes of SciPy's class, so `logpdf` serves that too."""

    stands_for = stats.gaussian_kde

    def __init__(self, dataset, weights, factor, covariance):
        self.dataset, self.weights = dataset, weights
        self.factor, self.covariance = factor, covariance

    def logpdf(self, x):
        size = len(self.dataset)
        root = np.linalg.cholesky(np.reshape(self.covariance, (size, size)))
        points = linalg.solve_triangular(root, np.reshape(x, (size, -1)), lower=True)
        centres = linalg.solve_triangular(root, np.reshape(self.dataset, (size, -1)), lower=True)
        exponents = -0.5 * np.sum((points[:, :, None] - centres[:, None, :]) ** 2, axis=0)
        volume = np.sum(np.log(np.diagonal(root))) + size / 2 * math.log(2 * math.pi)
        return special.logsumexp(exponents, axis=1, b=np.ravel(self.weights)) - volume

    def __call__(self, points):
        return np.exp(self.logpdf(points))

    evaluate = pdf = __call__
