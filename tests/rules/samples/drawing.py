"""Random draws, whose derivative holds the underlying standard draw fixed."""

import numpy as np
from numpy.random import Generator, RandomState
from sampling import between, form, real, row


def _normal(loc, scale):
    np.random.seed(1)
    return np.random.normal(loc, scale)


def _sized_normal(scale):
    np.random.seed(1)
    return np.random.normal(scale=scale, size=3)


def _uniform(low, high):
    np.random.seed(1)
    return np.random.uniform(low, high, (2, 3))


_ARGUMENTS = real(3), between(1.5, 2)

ROWS = [
    row(np.random.normal, *_ARGUMENTS).through(_normal),
    row(np.random.uniform, *_ARGUMENTS).through(_uniform),
    row(Generator.normal, *_ARGUMENTS).through(lambda a, b: np.random.default_rng(1).normal(a, b)),
    row(Generator.uniform, *_ARGUMENTS).through(
        lambda a, b: np.random.default_rng(1).uniform(a, b)
    ),
    row(RandomState.normal, *_ARGUMENTS).through(lambda a, b: RandomState(1).normal(a, b)),
    row(RandomState.uniform, *_ARGUMENTS).through(lambda a, b: RandomState(1).uniform(a, b)),
]

ROWS += [
    form(np.random.normal, between(1, 2)).through(_sized_normal),
    form(Generator.normal, between(1, 2)).through(
        lambda b: np.random.default_rng(1).normal([0, 1], scale=b, size=(3, 2))
    ),
    form(Generator.uniform, between(1, 2)).through(
        lambda b: np.random.default_rng(1).uniform([-1, 0], high=b, size=(3, 2))
    ),
]
