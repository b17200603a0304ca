"""Solves with the Jacobian of a residual at its root, in memory that suits the system.

SciPy is imported only for a large system, since `s2s.implicit` works without it.
"""

import importlib.util

import numpy as np

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.sparse_derivatives import sparse_derivative

LARGEST_SMALL = 400  # up to this many unknowns, a dense inverse is quickest
LARGEST_DENSE = 10_000


class Linearization:
    """J⁻¹, from `products(seeds)`, which is J @ seeds, and `pullback(g)`, which is g @ J or None.

    A small J is inverted, and a large sparse one is factorized. With a `pullback`, one that is
    large and not sparse is never formed. Where there is no solution, the result is NaN.
    """

    def __init__(self, products, pullback, equations, size, uneven):
        if equations != size:
            raise NotDifferentiable(uneven)
        self.products, self.pullback, self.shape = products, pullback, (size, size)
        self.inverse = self.factors = None
        if size <= LARGEST_SMALL or not importlib.util.find_spec("scipy"):
            self.invert()
        elif self.is_sparse():
            self.factorize()
        elif pullback is None:
            self.invert()
        else:
            probe = np.random.default_rng(0).normal(size=(size, 1))
            self.probe = probe, products(probe)

    def times(self, seeds):
        """J @ seeds, for a few columns at a time."""
        width = max(2**18 // max(len(seeds), 1), 4)
        starts = range(0, max(seeds.shape[1], 1), width)
        return np.hstack([self.products(seeds[:, k : k + width]) for k in starts])

    def invert(self):
        try:
            self.inverse = np.linalg.inv(self.times(np.eye(self.shape[0])))
        except np.linalg.LinAlgError:
            self.inverse = np.full(self.shape, np.nan)

    def is_sparse(self):
        """Whether no equation depends on many of a few unknowns that are picked at random."""
        seeds = np.zeros((self.shape[0], 16))
        seeds[np.random.default_rng(0).choice(len(seeds), 16, replace=False), range(16)] = np.nan
        return np.isnan(self.times(seeds)).sum(axis=1).max() <= 4

    def factorize(self):
        from scipy.sparse.linalg import splu

        matrix = sparse_derivative(self.times, None, True, *self.shape, False).astype(float).tocsc()
        try:
            self.factors = splu(matrix)
        except RuntimeError:
            self.inverse = np.broadcast_to(np.nan, self.shape)

    def iterated(self, g, transposed):
        from scipy.sparse.linalg import LinearOperator, lgmres

        if not np.allclose(self.products(self.probe[0]), self.probe[1], rtol=1e-12, atol=0):
            raise NotDifferentiable(
                "an array that a large residual reads was changed after its solve; give it a copy"
            )
        product = self.pullback if transposed else lambda v: self.products(v.reshape(-1, 1))
        scale = np.linalg.norm(g)
        operator = LinearOperator(self.shape, product, dtype=float)
        x, info = lgmres(operator, g / scale, rtol=1e-11, maxiter=self.shape[0] // 60 + 1)
        if info == 0 or self.shape[0] > LARGEST_DENSE:
            return x * (scale if info == 0 else np.nan)
        self.invert()
        return self.solve(g, transposed)

    def solve(self, g, transposed):
        if self.inverse is not None:
            return (self.inverse.T if transposed else self.inverse) @ g
        if self.factors is not None:
            return self.factors.solve(np.asarray(g, float), "NT"[transposed])
        return self.iterated(g, transposed) if g.any() and np.isfinite(g).all() else g * np.sum(g)

    def __matmul__(self, g):
        return self.solve(g, False)


def newton_step(inverse, residual, message, is_checked, transposed):
    """-J⁻¹ residual. With `is_checked`, as in a derivative, a failure raises the message."""
    step = -inverse.solve(residual, transposed)
    if is_checked and np.isnan(step).any() and np.isfinite(residual).all() and residual.any():
        raise NotDifferentiable(message)
    return step
