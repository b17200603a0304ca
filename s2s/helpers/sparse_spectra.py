"""Eigenpairs of a sparse matrix, and its exponential times a vector."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.sparse_operators import Probe
from s2s.helpers.sparse_solvers import converged
from s2s.helpers.sparse_values import times


class Spectrum:
    """What `eigsh` finds, with the factorization that it uses if it is given `sigma`."""

    def __init__(self, A, M, k, sigma, which, inverse, return_eigenvectors, message, **options):
        self.A, self.M, self.message, self.sigma = A, M, message, sigma
        explicit = sparse.issparse(A) and (M is None or sparse.issparse(M))
        if sigma is not None and inverse is None and explicit:
            mass = sparse.eye_array(A.shape[0], dtype=A.dtype) if M is None else M
            shifted = (A - sigma * mass if sigma else A).tocsc()
            solve = linalg.splu(shifted).solve
            inverse = linalg.LinearOperator(A.shape, solve, dtype=shifted.dtype)
        self.inverse, self.accuracy = inverse, max(options.get("tol", 0), 1e-11)
        options.update(k=k, sigma=sigma, which=which, OPinv=inverse)
        self.probe = Probe(A.dot, A.shape[0])
        self.values, self.vectors = linalg.eigsh(A, M=M, **options)
        if not return_eigenvectors:  # then SciPy gives them in another order
            alone = linalg.eigsh(A, M=M, return_eigenvectors=False, **options)
            order = np.argsort(self.values)[np.argsort(np.argsort(alone))]
            gap = np.abs(self.values[order] - alone).max() / np.abs(alone).max()
            self.values, self.vectors = alone, self.vectors[:, order]
            self.accuracy = self.accuracy if not gap > 1e3 * self.accuracy else None

    def weighted(self, x):
        return x if self.M is None else self.M @ x

    def outside(self, r, w):
        """The solution of (A - w M) y = r, within the eigenvectors that were not found."""
        V, MV, shape = self.vectors, self.weighted(self.vectors), self.A.shape

        def inverted(r):
            y = self.inverse @ r
            return y - V @ (MV.T @ y)

        def shifted(y):
            y = y - V @ (MV.T @ y)
            r = self.A @ y - w * self.weighted(y)
            return r - MV @ (V.T @ r)

        def preconditioned(y):
            # (A - σM)⁻¹ (A - wM) is near the identity, since the nearest eigenvalues were found.
            return y - (w - self.sigma) * inverted(self.weighted(y))

        for _ in range(2):  # the second removes the rounding of the first, which may be all of r
            r = r - MV @ (V.T @ r)
        if self.inverse is None:
            product, attempts = shifted, [(linalg.cg, {}), (linalg.lgmres, {"maxiter": 200})]
        else:
            product, r = preconditioned, inverted(r)
            attempts = [(linalg.gmres, {"restart": 60, "maxiter": 20})]
        operator = linalg.LinearOperator(shape, product, dtype=V.dtype)
        y = converged(operator, r, self.accuracy, attempts, self.message)
        return y - V @ (MV.T @ y)


def spectrum_of(product, shape, dtype, *args, **options):
    """The same for an operator, which must be real."""
    operator = linalg.LinearOperator(shape, product, dtype=dtype)
    if operator.dtype.kind == "c":
        raise NotDifferentiable("`eigsh` of a complex LinearOperator has no derivative")
    return Spectrum(operator, None, *args, **options)


def eigenpairs(spectrum, first, a, second, m):
    """The eigenvalues and vectors. The values of A and M are passed for their derivatives."""
    return spectrum.values.copy(), spectrum.vectors.copy()


def bordered(spectrum, first, a, second, m, w, V, R, c):
    """For each eigenpair (w, v), solve (A - w M) y + μ M v = r and vᵀ M y = c. Gives Y and μ."""
    if spectrum.accuracy is None:
        raise NotDifferentiable(spectrum.message)
    spectrum.probe.check(spectrum.A.dot, spectrum.A.dot)
    if np.iscomplexobj(V):
        if R.any():
            raise NotDifferentiable("the phases of the complex vectors of `eigsh` are arbitrary")
        return V.conj() * c.real / np.sum(V.conj() * spectrum.weighted(V), axis=0).real, 0 * w
    R, c = R.real, c.real
    Y, inner = V * c, V.T @ R
    for k in np.flatnonzero(R.any(axis=0)):
        gaps = np.where(np.arange(len(w)) == k, np.inf, w - w[k])
        if np.abs(gaps).min() <= 1e3 * np.finfo(w.dtype).eps * np.abs(w).max():
            raise NotDifferentiable(spectrum.message)
        Y[:, k] += V @ (inner[:, k] / gaps) + spectrum.outside(R[:, k], w[k])
    return Y, np.diagonal(inner).copy()


def taylor_plan(pattern, values):
    """A shift μ, and the steps and terms for which a Taylor series gives exp(A - μ) to rounding."""
    (rows, columns), size = pattern.coords, pattern.shape[0]
    if size != pattern.shape[1]:
        raise ValueError("expected A to be like a square matrix")
    diagonal = pattern.filled(values).diagonal()
    shift = diagonal.mean()
    sums = np.bincount(columns, np.abs(values) * (rows != columns), size)
    norm = np.max(sums + np.abs(diagonal - shift))
    steps = max(int(np.ceil(norm / 8)), 1) if np.isfinite(norm) else 1
    terms, term = 0, 1.0
    while term > np.finfo(values.dtype).eps and terms < 60:
        terms += 1
        term *= norm / steps / terms
    return shift / steps, steps, terms + 2  # each derivative of the series is one term shorter


def taylor_step(pattern, values, x, shift, terms):
    """exp(A) @ x, from the series for exp(A - shift)."""
    total = term = x
    for k in range(1, terms + 1):
        term = (times(pattern, values, term) - shift * term) / k
        total = total + term
    return np.exp(shift) * total
