"""Multivariate distributions, and entropy."""

import math
from types import SimpleNamespace

import numpy as np
from scipy import linalg, special, stats

from s2s.rules.inference import SOME_NUMERIC
from s2s.rules.registry import define, unsupported
from s2s.rules.scipy._results import makes, returns

Normal, FrozenNormal = type(stats.multivariate_normal), type(stats.multivariate_normal())
Dirichlet = type(stats.dirichlet)


def as_covariance(cov, size):
    """A covariance may be given as a number, a diagonal or a matrix."""
    return np.asarray(cov) if np.ndim(cov) == 2 else cov * np.eye(size)


@define(Normal.logpdf)
def normal_logpdf(self, x, mean=None, cov=1, allow_singular=False):
    if allow_singular:
        unsupported("a singular covariance has no rule", "Add a little to its diagonal.")
    size = np.size(mean) if mean is not None else len(cov) if np.ndim(cov) > 0 else 1
    points = np.atleast_1d(x) if np.ndim(x) > 1 or size > 1 else np.reshape(x, (-1, 1))
    gaps = points if mean is None else points - mean
    root = np.linalg.cholesky(as_covariance(cov, size))
    whitened = linalg.solve_triangular(root, np.reshape(gaps, (-1, size)).T, lower=True)
    volume = np.sum(np.log(np.diagonal(root))) + 0.5 * size * math.log(2 * math.pi)
    found = -0.5 * np.sum(whitened**2, axis=0) - volume
    return np.squeeze(np.reshape(found, gaps.shape[:-1]))[()]


@define(Normal.pdf)
def normal_pdf(self, x, mean=None, cov=1, allow_singular=False):
    return np.exp(normal_logpdf(self, x, mean, cov, allow_singular))


makes(Normal.__call__, FrozenNormal)


@define(Normal.__call__)
def freeze_normal(self, mean=None, cov=1, allow_singular=False):
    # With a derivative in its parameters, a frozen distribution has only its densities.
    return SimpleNamespace(
        logpdf=lambda x: normal_logpdf(None, x, mean, cov, allow_singular),
        pdf=lambda x: normal_pdf(None, x, mean, cov, allow_singular),
    )


@define(FrozenNormal.logpdf)
def frozen_normal_logpdf(self, x):
    return normal_logpdf(self, x, self.mean, self.cov, self.allow_singular)


@define(FrozenNormal.pdf)
def frozen_normal_pdf(self, x):
    return np.exp(frozen_normal_logpdf(self, x))


@define(Dirichlet.logpdf)
def dirichlet_logpdf(self, x, alpha):
    x, alpha = np.asarray(x), np.asarray(alpha)
    if len(x) < len(alpha):
        x = np.concatenate([x, 1 - np.sum(x, axis=0, keepdims=True)])
    if np.any(alpha <= 0) or np.any(x < 0) or np.any(np.abs(np.sum(x, axis=0) - 1) > 1e-9):
        raise ValueError("alpha must be positive, and x must lie within the simplex.")
    volume = np.sum(special.gammaln(alpha)) - special.gammaln(np.sum(alpha))
    return np.squeeze(np.sum(special.xlogy(alpha - 1, x.T).T, axis=0) - volume)[()]


@define(Dirichlet.pdf)
def dirichlet_pdf(self, x, alpha):
    return np.exp(dirichlet_logpdf(self, x, alpha))


returns(SOME_NUMERIC, stats.entropy)


@define(stats.entropy)
def entropy(pk, qk=None, base=None, axis=0):
    if qk is not None:
        pk, qk = np.broadcast_arrays(pk, qk)
    p = pk / np.sum(pk, axis=axis, keepdims=True)
    if qk is None:
        terms = special.entr(p)
    else:
        terms = special.rel_entr(p, qk / np.sum(qk, axis=axis, keepdims=True))
    total = np.sum(terms, axis=axis)
    return total if base is None else total / np.log(base)
