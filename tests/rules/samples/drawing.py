"""Random draws, whose derivative holds the underlying standard draw fixed."""

import numpy as np
from numpy.random import Generator, RandomState
from sampling import between, real, row


def _normal(loc, scale):
    np.random.seed(1)
    return np.random.normal(loc, scale)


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
