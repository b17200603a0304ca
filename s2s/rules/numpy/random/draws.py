"""Draws whose parameters are differentiated.

Each takes from the generator the very numbers that NumPy would, and transforms them as NumPy does.
So the derivative is that of the model with its seed fixed.
"""

import numpy as np
from numpy.random import Generator, RandomState

from s2s.api.markers import stop_gradient
from s2s.helpers.numpy_random import (
    checked,
    gamma_draw,
    has_ties,
    sizes,
    student_parts,
)
from s2s.ir import types as ty
from s2s.rules.inference import always, same_type
from s2s.rules.registry import define, discrete, elementwise, provably, static, unsupported
from s2s.rules.sequences import as_numbers
from s2s.rules.solvers.steps import is_varied

static(sizes, otherwise=ty.Type(ty.TUPLE, element=ty.INTEGER))
discrete(has_ties, infer=always(ty.BOOLEAN))


def draw(definition):
    """Define the draw of this name, as a method of either generator and as a function."""
    name = definition.__name__
    define(getattr(Generator, name), getattr(RandomState, name))(definition)
    define(getattr(np.random, name))(lambda *args, **named: definition(np.random, *args, **named))
    return definition


def _size(size, a, b=0, c=0):
    if size is not None or np.ndim(a) == 0 and np.ndim(b) == 0 and np.ndim(c) == 0:
        return size
    return np.shape(np.add(a, b) if provably(np.ndim(c) == 0) else np.add(a, b) + c)


@elementwise(checked, wrt="x", infer=same_type, effect=True)
def _(x, name, zero):
    return 1, None, None


def at_least_zero(x, name):
    return x if provably(x >= 0) else checked(as_numbers(x), name, True)


def positive(x, name):
    return x if provably(x > 0) else checked(as_numbers(x), name, False)


def refuse_rejection():
    unsupported(
        "NumPy draws this by rejection, which gives no fair derivative at this shape",
        "Transform a uniform draw instead, as in `stats.beta.ppf(rng.random(n), a, b)`.",
    )


# A standard draw, shifted and scaled


@draw
def normal(rng, loc=0.0, scale=1.0, size=None):
    return loc + scale * rng.standard_normal(_size(size, loc, scale))


@draw
def uniform(rng, low=0.0, high=1.0, size=None):
    low, high = as_numbers(low), as_numbers(high)
    return low + (high - low) * rng.random(_size(size, low, high))


@draw
def lognormal(rng, mean=0.0, sigma=1.0, size=None):
    return np.exp(normal(rng, mean, at_least_zero(sigma, "sigma"), size))


@draw
def exponential(rng, scale=1.0, size=None):
    return at_least_zero(scale, "scale") * rng.standard_exponential(_size(size, scale))


@draw
def rayleigh(rng, scale=1.0, size=None):
    return at_least_zero(scale, "scale") * rng.rayleigh(1.0, _size(size, scale))


@draw
def laplace(rng, loc=0.0, scale=1.0, size=None):
    return loc + at_least_zero(scale, "scale") * rng.laplace(0.0, 1.0, _size(size, loc, scale))


@draw
def logistic(rng, loc=0.0, scale=1.0, size=None):
    return loc + at_least_zero(scale, "scale") * rng.logistic(0.0, 1.0, _size(size, loc, scale))


@draw
def gumbel(rng, loc=0.0, scale=1.0, size=None):
    return loc + at_least_zero(scale, "scale") * rng.gumbel(0.0, 1.0, _size(size, loc, scale))


@draw
def vonmises(rng, mu, kappa, size=None):
    if is_varied(kappa):
        refuse_rejection()
    # A nearly flat distribution is drawn without regard to its mean.
    turn = (as_numbers(mu) - stop_gradient(as_numbers(mu))) * np.greater_equal(kappa, 1e-8)
    return rng.vonmises(stop_gradient(mu), kappa, size) + turn


# The inverse of a distribution function


@draw
def weibull(rng, a, size=None):
    a = at_least_zero(a, "a")
    if np.any(np.equal(a, 0)):
        unsupported("a shape of zero has no derivative", "Keep it positive.")
    return rng.standard_exponential(_size(size, a)) ** (1 / a)


@draw
def pareto(rng, a, size=None):
    a = positive(a, "a")
    return np.expm1(rng.standard_exponential(_size(size, a)) / a)


@draw
def power(rng, a, size=None):
    a = positive(a, "a")
    return (-np.expm1(-rng.standard_exponential(_size(size, a)))) ** (1 / a)


@draw
def triangular(rng, left, mode, right, size=None):
    left, mode, right = as_numbers(left), as_numbers(mode), as_numbers(right)
    rise, fall = (
        at_least_zero(mode - left, "mode - left"),
        at_least_zero(right - mode, "right - mode"),
    )
    base = positive(right - left, "right - left")
    u = rng.random(_size(size, left, mode, right))
    rising = u <= rise / base
    run = np.sqrt(np.where(rising, u * rise, (1 - u) * fall) * base)
    return np.where(rising, left + run, right - run)[()]


# The gamma distribution, and those that are made of it


@elementwise(gamma_draw, wrt="shape", infer=same_type)
def _(x, shape, out):
    # A draw is d (1 + n / sqrt(9d))³, where d = shape - 1/3 and n is the normal number that was
    # accepted (Marsaglia and Tsang, 2000). Nearly all are, so the slope is a fair one on average.
    root = np.cbrt(out / (shape - 1 / 3))
    return None, root**2 * (3 - root) / 2


def moving(x, shape):
    """Gamma draws that were made with their shape held, now with their slope in it."""
    if is_varied(shape) and np.any(np.less(shape, 1)):
        refuse_rejection()  # that sampler rejects so many that its slope would mislead
    return gamma_draw(x, as_numbers(shape))


@draw
def standard_gamma(rng, shape, size=None):
    return moving(rng.standard_gamma(stop_gradient(shape), size), shape)


@draw
def gamma(rng, shape, scale=1.0, size=None):
    return at_least_zero(scale, "scale") * rng.standard_gamma(shape, _size(size, shape, scale))


@draw
def chisquare(rng, df, size=None):
    return 2 * rng.standard_gamma(positive(df, "df") / 2, size)


def gamma_pairs(rng, a, b, size):
    """Two gamma draws for each entry, made in turn."""
    shapes = np.stack(np.broadcast_arrays(stop_gradient(a), stop_gradient(b)), axis=-1)
    pairs = rng.standard_gamma(shapes, None if size is None else sizes(size) + (2,))
    return moving(pairs[..., 0], a), moving(pairs[..., 1], b)


@draw
def beta(rng, a, b, size=None):
    a, b = positive(a, "a"), positive(b, "b")
    if np.any(np.less_equal(a, 1) & np.less_equal(b, 1)):
        refuse_rejection()
    first, second = gamma_pairs(rng, a, b, size)
    return first / (first + second)


@draw
def f(rng, dfnum, dfden, size=None):
    dfnum, dfden = positive(dfnum, "dfnum"), positive(dfden, "dfden")
    above, below = gamma_pairs(rng, dfnum / 2, dfden / 2, size)
    return above * dfden / (below * dfnum)


discrete(student_parts, infer=always(ty.Type(ty.ARRAY, ty.REAL, np.dtype(float))), unseen=True)


@draw
def standard_t(rng, df, size=None):
    df = positive(df, "df")
    parts = student_parts(rng, stop_gradient(df), size)
    return np.sqrt(df / 2) * parts[..., 0] / np.sqrt(moving(parts[..., 1], df / 2))


@draw
def dirichlet(rng, alpha, size=None):
    alpha = at_least_zero(np.asarray(alpha), "alpha")
    parts = rng.standard_gamma(alpha, sizes(size) + (len(alpha),))
    return parts * (1 / np.sum(parts, axis=-1, keepdims=True))


# The multivariate normal


def principal_axes(cov, method, legacy):
    """The eigenvectors that NumPy takes, as columns, and their variances."""
    if method == "eigh":
        variances, axes = np.linalg.eigh(cov)
        return axes, np.abs(variances)
    u, variances, vh = np.linalg.svd(cov)
    return vh.T if legacy else u, variances


def covariance_factor(cov, method, legacy):
    if method == "cholesky":
        return np.linalg.cholesky(cov)
    axes, variances = principal_axes(stop_gradient(cov), method, legacy)
    if not is_varied(cov) or not has_ties(variances):
        axes, variances = principal_axes(cov, method, legacy)
    elif np.min(variances) > 1e-14 * np.max(variances):
        # Any factor gives the same distribution, so this one turns with the Cholesky factor.
        root = np.linalg.cholesky((cov + cov.T) / 2)
        return root @ np.linalg.solve(stop_gradient(root), axes * np.sqrt(variances))
    else:
        unsupported("a singular covariance has no rule", "Add a little to its diagonal.")
    return axes * np.sqrt(variances)


@draw
def multivariate_normal(rng, mean, cov, size=None, check_valid="warn", tol=1e-8, **method):
    mean, cov = np.asarray(mean, float), np.asarray(cov, float)
    # Drawing nothing gives NumPy's own errors and warnings.
    rng.multivariate_normal(stop_gradient(mean), stop_gradient(cov), 0, check_valid, tol, **method)
    legacy = not isinstance(rng, Generator)
    factor = covariance_factor(cov, method.get("method", "svd"), legacy)
    return mean + rng.standard_normal(sizes(size) + (len(mean),)) @ factor.T
