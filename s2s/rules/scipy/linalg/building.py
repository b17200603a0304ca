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
    c = vector(c)
    steps = np.arange(len(c))
    return c[steps[:, None] - steps]


def stacked_like(a, other):
    """A stack of matrices, broadcast against another stack."""
    return a + np.zeros((*other.shape[:-2], 1, 1), a.dtype)


@define(linalg.block_diag)
def block_diag(*arrs):
    found = np.array(np.atleast_2d(arrs[0]))
    for part in arrs[1:]:
        block = np.atleast_2d(part)
        if found.ndim > 2 or block.ndim > 2:
            found, block = stacked_like(found, block), stacked_like(block, found)
        right = np.zeros((*found.shape[:-1], block.shape[-1]), found.dtype)
        left = np.zeros((*block.shape[:-1], found.shape[-1]), block.dtype)
        top = np.concatenate([found, right], axis=-1)
        found = np.concatenate([top, np.concatenate([left, block], axis=-1)], axis=-2)
    return found


@define(linalg.khatri_rao)
def khatri_rao(a, b):
    products = np.expand_dims(a, -2) * np.expand_dims(b, -3)
    return np.reshape(products, (*products.shape[:-3], -1, products.shape[-1]))
