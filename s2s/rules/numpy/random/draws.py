"""Draws whose parameters are differentiated. NumPy itself shifts and scales a standard draw."""

import numpy as np

from s2s.rules.registry import define
from s2s.rules.sequences import as_numbers


def _size(size, a, b):
    if size is not None or np.ndim(a) == 0 and np.ndim(b) == 0:
        return size
    return np.shape(np.add(a, b))


@define(np.random.normal)
def _(loc=0.0, scale=1.0, size=None):
    return loc + scale * np.random.standard_normal(_size(size, loc, scale))


@define(np.random.Generator.normal, np.random.RandomState.normal)
def _(rng, loc=0.0, scale=1.0, size=None):
    return loc + scale * rng.standard_normal(_size(size, loc, scale))


@define(np.random.uniform)
def _(low=0.0, high=1.0, size=None):
    low, high = as_numbers(low), as_numbers(high)
    return low + (high - low) * np.random.random(_size(size, low, high))


@define(np.random.Generator.uniform, np.random.RandomState.uniform)
def _(rng, low=0.0, high=1.0, size=None):
    low, high = as_numbers(low), as_numbers(high)
    return low + (high - low) * rng.random(_size(size, low, high))
