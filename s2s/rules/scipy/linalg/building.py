"""Structured matrices, built by indexing."""

import numpy as np
from scipy import linalg

from s2s.rules.registry import define, unsupported


def vector(c):
    if np.ndim(c) != 1:
        unsupported("a stack of structured matrices has no rule", "Build them one at a time.")
    return np.asarray(c)


@define(linalg.toeplitz)
def toeplitz(c, r=None):
    c, r = vector(c), np.conj(c) if r is None else vector(r)
    entries = np.concatenate([r[:0:-1], c])
    return entries[np.arange(len(c))[:, None] + np.arange(len(r) - 1, -1, -1)]


@define(linalg.hankel)
def hankel(c, r=None):
    c, r = vector(c), np.zeros_like(c) if r is None else vector(r)
    return np.concatenate([c, r[1:]])[np.arange(len(c))[:, None] + np.arange(len(r))]


@define(linalg.circulant)
def circulant(c):
    steps = np.arange(len(c))
    return vector(c)[steps[:, None] - steps]


@define(linalg.block_diag)
def block_diag(*arrs):
    found = np.atleast_2d(arrs[0])
    for part in arrs[1:]:
        block = np.atleast_2d(part)
        right = np.zeros((found.shape[0], block.shape[1]), found.dtype)
        left = np.zeros((block.shape[0], found.shape[1]), block.dtype)
        top = np.concatenate([found, right], axis=1)
        found = np.concatenate([top, np.concatenate([left, block], axis=1)])
    return found


@define(linalg.khatri_rao)
def khatri_rao(a, b):
    products = np.expand_dims(a, -2) * np.expand_dims(b, -3)
    return np.reshape(products, (*products.shape[:-3], -1, products.shape[-1]))
