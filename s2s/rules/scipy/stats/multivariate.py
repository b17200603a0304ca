"""Multivariate distributions, kernel density estimates, and entropy."""

import math
from types import SimpleNamespace

import numpy as np
from scipy import linalg, special, stats

from s2s.api.markers import stop_gradient
from s2s.helpers.numpy_random import generator_for
from s2s.helpers.scipy_kde import KernelDensity
from s2s.rules.inference import SOME_NUMERIC
from s2s.rules.registry import define, unsupported
from s2s.rules.scipy._results import makes, returns

Normal, FrozenNormal = type(stats.multivariate_normal), type(stats.multivariate_normal())
Student, FrozenStudent = type(stats.multivariate_t), type(stats.multivariate_t())
Dirichlet = type(stats.dirichlet)


def refuse_singular():
    unsupported("a singular covariance has no rule", "Add a little to its diagonal.")


def as_numbers(cov):
    """The entries of a covariance, which may be one of SciPy's `Covariance` objects."""
    if not isinstance(cov, stats.Covariance):
        return np.asarray(1.0 if cov is None else cov, float)
    if cov.rank < cov.shape[-1]:
        refuse_singular()
    return np.asarray(cov.covariance, float)


def check_regular(matrix):
    """Refuse a covariance that SciPy would treat as singular."""
    values = np.linalg.eigvalsh(stop_gradient(matrix))
    if values[0] <= 1e6 * np.finfo(float).eps * values[-1]:
        refuse_singular()


def as_matrix(mean, cov):
    """The number of dimensions, and the covariance, which may be a number or a diagonal."""
    cov = as_numbers(cov)
    size = len(cov) if np.ndim(cov) == 2 else 1 if mean is None else np.size(mean)
    return size, cov if np.ndim(cov) == 2 else cov * np.eye(size)


def elliptical(profile, x, mean, cov, allow_singular):
    """A log density, from its standard form `profile(squared distance, dimensions)`."""
    x, (size, matrix) = np.asarray(x, float), as_matrix(mean, cov)
    if allow_singular:
        check_regular(matrix)
    points = np.atleast_1d(x) if np.ndim(x) > 1 or size > 1 else np.reshape(x, (-1, 1))
    gaps = points - (np.zeros(size) if mean is None else np.ravel(mean))
    root = np.linalg.cholesky(matrix)
    columns = np.reshape(gaps, (-1, size)).T
    whitened = linalg.solve_triangular(root, columns, lower=True, check_finite=False)
    found = profile(np.sum(whitened**2, axis=0), size) - np.sum(np.log(np.diagonal(root)))
    return np.squeeze(np.reshape(found, gaps.shape[:-1]))[()]


def normal_profile(squares, size):
    return -0.5 * (squares + size * math.log(2 * math.pi))


@define(Normal.logpdf)
def normal_logpdf(self, x, mean=None, cov=1, allow_singular=False):
    return elliptical(normal_profile, x, mean, cov, allow_singular)


@define(Normal.pdf)
def normal_pdf(self, x, mean=None, cov=1, allow_singular=False):
    return np.exp(normal_logpdf(self, x, mean, cov, allow_singular))


@define(Normal.rvs)
def normal_rvs(self, mean=None, cov=1, size=1, random_state=None):
    if isinstance(cov, stats.Covariance):
        centred = self.rvs(None, cov, size, random_state)
        return centred + np.ravel(mean)
    count, matrix = as_matrix(mean, cov)
    centre = np.zeros(count) if mean is None else np.ravel(mean)
    return np.squeeze(generator_for(self, random_state).multivariate_normal(centre, matrix, size))[
        ()
    ]


makes(Normal.__call__, FrozenNormal)


@define(Normal.__call__)
def freeze_normal(self, mean=None, cov=1, allow_singular=False, seed=None):
    # With a derivative in its parameters, a frozen distribution has only these methods.
    own = generator_for(self, seed)

    def rvs(size=1, random_state=None):
        return normal_rvs(self, mean, cov, size, own if random_state is None else random_state)

    return SimpleNamespace(
        rvs=rvs,
        logpdf=lambda x: normal_logpdf(None, x, mean, cov, allow_singular),
        pdf=lambda x: normal_pdf(None, x, mean, cov, allow_singular),
    )


@define(FrozenNormal.logpdf)
def frozen_normal_logpdf(self, x):
    if self.cov_object.rank < self.dim:
        refuse_singular()
    return normal_logpdf(self, x, self.mean, self.cov)


@define(FrozenNormal.pdf)
def frozen_normal_pdf(self, x):
    return np.exp(frozen_normal_logpdf(self, x))


@define(Student.logpdf)
def student_logpdf(self, x, loc=None, shape=1, df=1):
    def profile(squares, size):
        finite = np.where(df == np.inf, 1.0, df)
        volume = size / 2 * np.log(finite * math.pi) + special.gammaln(finite / 2)
        power = (finite + size) / 2
        found = special.gammaln(power) - volume - power * np.log1p(squares / finite)
        return np.where(df == np.inf, normal_profile(squares, size), found)

    if not df > 0:
        raise ValueError("'df' must be greater than zero.")
    return elliptical(profile, x, loc, shape, True)


@define(Student.pdf)
def student_pdf(self, x, loc=None, shape=1, df=1, allow_singular=False):
    return np.exp(student_logpdf(self, x, loc, shape, df))


makes(Student.__call__, FrozenStudent)


@define(Student.__call__)
def freeze_student(self, loc=None, shape=1, df=1, allow_singular=False):
    return SimpleNamespace(
        logpdf=lambda x: student_logpdf(None, x, loc, shape, df),
        pdf=lambda x: student_pdf(None, x, loc, shape, df),
    )


@define(FrozenStudent.logpdf)
def frozen_student_logpdf(self, x):
    return student_logpdf(None, x, self.loc, self.shape, self.df)


@define(FrozenStudent.pdf)
def frozen_student_pdf(self, x):
    return np.exp(frozen_student_logpdf(self, x))


makes(stats.gaussian_kde, stats.gaussian_kde)
define(stats.gaussian_kde.logpdf)(KernelDensity.logpdf)


@define(stats.gaussian_kde.evaluate, stats.gaussian_kde.pdf)
def kernel_density(self, points):
    return np.exp(self.logpdf(points))


@define(stats.gaussian_kde)
def gaussian_kde(dataset, bw_method=None, weights=None):
    dataset = np.atleast_2d(np.asarray(dataset, float))
    size, count = dataset.shape
    weights = (
        np.full(count, 1 / count) if weights is None else np.asarray(weights) / np.sum(weights)
    )
    effective = 1 / np.sum(weights**2)
    if callable(bw_method):
        unsupported("a function for the bandwidth has no rule", "Pass the number that it gives.")
    if bw_method is None or isinstance(bw_method, str):
        bw_method = (effective * ((size + 2) / 4 if bw_method == "silverman" else 1)) ** (
            -1 / (size + 4)
        )
    gaps = dataset - (dataset @ weights)[:, None]
    spread = (gaps * weights) @ gaps.T / (1 - 1 / effective)
    return KernelDensity(dataset, weights, bw_method, spread * bw_method**2)


@define(Dirichlet.logpdf)
def dirichlet_logpdf(self, x, alpha):
    x, alpha = np.asarray(x, float), np.asarray(alpha, float)
    if len(x) < len(alpha):
        x = np.concatenate([x, 1 - np.sum(x, axis=0, keepdims=True)])
    if np.any(alpha <= 0) or np.any(x < 0) or np.any(np.abs(np.sum(x, axis=0) - 1) > 1e-9):
        raise ValueError("alpha must be positive, and x must lie within the simplex.")
    volume = np.sum(special.gammaln(alpha)) - special.gammaln(np.sum(alpha))
    # Where the density is zero, it stays so when alpha changes.
    powers = np.where((x.T == 0) & (alpha > 1), stop_gradient(alpha), alpha) - 1
    return np.squeeze(np.sum(special.xlogy(powers, x.T).T, axis=0) - volume)[()]


@define(Dirichlet.pdf)
def dirichlet_pdf(self, x, alpha):
    return np.exp(dirichlet_logpdf(self, x, alpha))


returns(SOME_NUMERIC, stats.entropy)


def normalised(weights, axis):
    """A weight of zero stays so whatever the total, so its infinite slope reaches no other."""
    total = np.sum(weights, axis=axis, keepdims=True)
    return np.where((weights == 0) & (total > 0), weights, weights / total)


@define(stats.entropy)
def entropy(pk, qk=None, base=None, axis=0, *, keepdims=False):
    if qk is None:
        pk = np.atleast_1d(pk)
        terms = special.entr(normalised(pk, axis))
    else:
        pk, qk = np.broadcast_arrays(np.atleast_1d(pk), qk)
        terms = special.rel_entr(normalised(pk, axis), normalised(qk, axis))
    total = np.sum(terms, axis=axis, keepdims=keepdims)
    return total if base is None else total / math.log(base)
