"""Structured matrices, built by indexing."""

import numpy as np
import scipy
from scipy import linalg

from s2s.rules.registry import define, unsupported

_TAKES_STACKS = np.lib.NumpyVersion(scipy.__version__) >= "1.17.0"  # older ones may flatten them


def vector(c):
    if np.ndim(c) > 1:
        unsupported("a stack of structured matrices has no rule", "Build them one at a time.")
    return np.atleast_1d(c)


def vectors(c):
    return np.atleast_1d(c) if _TAKES_STACKS else vector(c)


@define(linalg.toeplitz)
def toeplitz(c, r=None):
    c, r = vectors(c), vectors(np.conj(c) if r is None else r)
    if c.ndim > 1 or r.ndim > 1:
        c, r = c + np.zeros_like(r[..., :1], c.dtype), r + np.zeros_like(c[..., :1], r.dtype)
    entries = np.concatenate([r[..., :0:-1], c], axis=-1)
    return entries[..., np.arange(c.shape[-1])[:, None] + np.arange(r.shape[-1] - 1, -1, -1)]


@define(linalg.hankel)
def hankel(c, r=None):
    c, r = vector(c), np.zeros_like(c) if r is None else vector(r)
    return np.concatenate([c, r[1:]])[np.arange(len(c))[:, None] + np.arange(len(r))]


@define(linalg.circulant)
def circulant(c):
    c = vectors(c)
    steps = np.arange(c.shape[-1])
    return c[..., steps[:, None] - steps]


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
