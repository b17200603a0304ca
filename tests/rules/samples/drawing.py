"""Random draws, whose derivative holds the generator's own numbers fixed."""

import numpy as np
from numpy.random import Generator, RandomState
from sampling import between, form, given, number, real, row


def _by_function(name, *args, **keywords):
    np.random.seed(1)
    return getattr(np.random, name)(*args, **keywords)


def _by_generator(name, *args, **keywords):
    return getattr(Generator, name)(np.random.default_rng(1), *args, **keywords)


def _by_legacy(name, *args, **keywords):
    return getattr(RandomState, name)(RandomState(1), *args, **keywords)


_SCALE, _SHAPES = between(1.5, 2), given([2.1, 2.6, 9.0])
_COVARIANCE = given([[2.0, 0.3], [0.3, 1.0]])
_PARAMETERS = {
    **dict.fromkeys(("normal", "lognormal", "laplace", "logistic", "gumbel"), (real(3), _SCALE)),
    **dict.fromkeys(("exponential", "rayleigh", "weibull", "pareto", "power"), (_SCALE,)),
    **dict.fromkeys(("standard_gamma", "chisquare", "standard_t", "dirichlet"), (_SHAPES,)),
    **dict.fromkeys(("gamma", "beta", "f"), (_SHAPES, between(2.5, 3))),
    "uniform": (real(3), _SCALE),
    "vonmises": (real(3), 2.0),
    "triangular": (between(-3, -2), real(3), _SCALE),
    "multivariate_normal": (real(2), _COVARIANCE),
}


def _rows(name, *args, **keywords):
    """The generator's method takes every check, and the two older spellings the plain ones."""
    if name == "multivariate_normal":
        keywords["check_valid"] = "ignore"  # the steps of the differences are not symmetric
    found = row(getattr(Generator, name), name, *args, **keywords).through(_by_generator, 0)
    yield found.without("complex", "single_precision", "empty", "stacked")
    yield form(getattr(RandomState, name), name, *args, (2, 3), **keywords).through(_by_legacy, 0)
    yield form(getattr(np.random, name), name, *args, size=(2, 3), **keywords).through(
        _by_function, 1
    )


def _equal_variances(variance):
    return np.random.default_rng(1).multivariate_normal([0, 1], variance * np.eye(2), 3)


ROWS = [
    *(found for name, args in _PARAMETERS.items() for found in _rows(name, *args)),
    form(Generator.normal, "normal", [0, 1], scale=_SCALE, size=(3, 2)).through(_by_generator, 0),
    form(Generator.uniform, "uniform", [-1, 0], high=_SCALE, size=(3, 2)).through(_by_generator, 0),
    form(Generator.gamma, "gamma", 2, scale=_SCALE).through(_by_generator, 0),
    form(Generator.beta, "beta", number(2.0), 0.5).through(_by_generator, 0),
    form(Generator.multivariate_normal, _SCALE).through(_equal_variances),
    *(
        form(
            Generator.multivariate_normal,
            *("multivariate_normal", [0, 1], _COVARIANCE, 3, "ignore", 1e-6),
            method=method,
        ).through(_by_generator, 0)
        for method in ("eigh", "cholesky")
    ),
]
