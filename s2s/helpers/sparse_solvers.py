"""Linear solvers that are kept after the model's solve, to serve its derivative.

A solver's `solve` does what the model asked for. Its `solve_again` is for the derivative, and
raises `message` unless both solves have succeeded.
"""

import functools
import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.solvers import asked_accuracy, through_solve
from s2s.helpers.sparse_patterns import SAME, copy_of


def solve_with(solver, pattern, values, b, transposed):
    """The model's solve. The solver has the matrix already, which is passed for its derivative."""
    return solver.solve(b, transposed)


def solve_again(solver, pattern, values, g, transposed):
    """A solve for the derivative."""
    return (
        solver.solve_again(g, transposed)
        if g.any()
        else np.zeros_like(g, np.result_type(g, values))
    )


class Factors:
    """An LU factorization: that of `splu`, or the one that `spsolve` would discard."""

    def __init__(self, pattern, values, message, for_spsolve, permc_spec, **options):
        self.matrix, self.dtype = copy_of(pattern.filled(values)), values.dtype
        self.message, self.is_checked, self.for_spsolve = message, False, for_spsolve
        if pattern.shape[0] != pattern.shape[1]:
            raise ValueError(f"matrix must be square (has shape {pattern.shape})")
        if for_spsolve:
            self.matrix = self.matrix.astype(np.result_type(values, np.float64), copy=False)
        # Like `spsolve`, factorize the transpose of a CSR matrix, which needs no conversion.
        self.flipped = for_spsolve and pattern.format == "csr"
        self.matrix = (self.matrix.T if self.flipped else self.matrix).tocsc()
        if pattern.likeness != SAME and not values.all():
            self.matrix.eliminate_zeros()
        try:
            self.lu = linalg.splu(self.matrix, permc_spec, **options)
        except RuntimeError:
            if not for_spsolve:
                raise
            self.lu = None

    def solve(self, b, transposed):
        dtype = np.result_type(self.dtype, b)
        if self.lu is None:
            warnings.warn("Matrix is exactly singular", linalg.MatrixRankWarning, stacklevel=2)
            return np.full(b.shape, np.nan, dtype)
        if b.dtype.kind == "c" and self.dtype.kind != "c":
            return self.solve(b.real, transposed) + 1j * self.solve(b.imag, transposed)
        b = b.astype(self.matrix.dtype, copy=False)
        return self.lu.solve(b, "NT"[transposed != self.flipped]).astype(dtype, copy=False)

    def solve_again(self, g, transposed):
        if self.lu is None:
            raise NotDifferentiable(self.message)
        x = self.solve(g, transposed)
        if not self.is_checked and np.isfinite(g).all():
            # Rounding can hide a singular matrix. Then a step of refinement changes every digit.
            self.is_checked, size = True, np.abs(x).max() * np.abs(self.matrix.data).max()
            if not size * np.finfo(x.dtype).eps <= 1e-6 * np.abs(g).max():
                left = g - (self.matrix.T if transposed != self.flipped else self.matrix) @ x
                if not np.abs(self.solve(left, transposed)).max() <= 1e-2 * np.abs(x).max():
                    self.lu = None
                    raise NotDifferentiable(self.message)
        return x


class LU(NamedTuple):
    """What `splu` returns in a derivative."""

    solve: object
    shape: tuple
    nnz: int
    perm_r: object
    perm_c: object
    L: object
    U: object


def factors_behind(solve, message):
    """The `SuperLU` object of a function that `factorized` returned."""
    if not isinstance(getattr(solve, "__self__", None), linalg.SuperLU):
        raise NotDifferentiable(message)
    return solve.__self__


class Triangle:
    """A triangular matrix, which needs no factorization."""

    def __init__(self, pattern, values, lower, unit_diagonal, message):
        self.matrix, self.lower, self.unit = (
            pattern.filled(values).tocsr(True),
            lower,
            unit_diagonal,
        )
        rows, columns = pattern.coords
        self.problem = (
            message if values[rows < columns if lower else rows > columns].any() else None
        )

    def solve(self, b, transposed):
        matrix, lower = self.matrix.T if transposed else self.matrix, bool(self.lower) != transposed
        return linalg.spsolve_triangular(matrix, b, lower, unit_diagonal=self.unit)

    def solve_again(self, g, transposed):
        return self.solve(through_solve(g, self.problem), transposed)


def transpose_of(preconditioner):
    """A preconditioner for the transposed system, or else None."""
    if preconditioner is None:
        return None
    operator = linalg.aslinearoperator(preconditioner)
    factors = getattr(getattr(operator, "_CustomLinearOperator__matvec_impl", 0), "__self__", 0)
    if isinstance(factors, linalg.SuperLU):
        solve = functools.partial(factors.solve, trans="T")
        return linalg.LinearOperator(operator.shape, solve, dtype=operator.dtype)
    try:
        operator.rmatvec(np.zeros(operator.shape[0], operator.dtype))
    except NotImplementedError:
        return operator  # it may still help, and cannot change the answer
    return operator.T


def converged(operator, g, accuracy, attempts, message):
    """The solution, from the first of some iterative methods that reaches the accuracy."""
    if g.ndim > 1:
        return np.stack([converged(operator, c, accuracy, attempts, message) for c in g.T], axis=1)
    size = np.linalg.norm(g)
    if not 0 < size < np.inf:
        return g * (np.nan if size else 0)
    g, x = g / size, None  # since SciPy's tests for a breakdown are absolute
    accuracy = max(accuracy, 50 * np.finfo(g.dtype).eps)
    for method, options in attempts:
        with np.errstate(all="ignore"):
            x, info = method(operator, g, rtol=accuracy, **options)
            left = np.linalg.norm(g - operator @ x)
        # A method's own residual drifts from the true one, which rounding keeps from falling.
        if left <= 10 * accuracy or info == 0 and left <= np.sqrt(np.finfo(g.dtype).eps):
            return size * x
    raise NotDifferentiable(message)


class Iteration:
    """A run of one of SciPy's iterative methods, which can run it again for the derivative."""

    def __init__(self, method, A, b, x0, message, M, callback, options):
        options = options if M is None else options | {"M": M}
        self.x, self.info = method(A, b, x0, callback=callback, **options)
        self.method, self.message, self.preconditioner = method, message, M
        self.probe: object = None  # a test of A, if it is known only by its products
        rtol, atol = options.get("rtol", 1e-5), options.get("atol", 0.0)
        self.accuracy = asked_accuracy(rtol, atol, np.linalg.norm(b))
        self.options = {k: options[k] for k in ("restart", "inner_m", "m") if k in options}
        if method is linalg.minres:
            self.method = linalg.cg  # whose tolerance is on the residual alone

    def solution(self, operator, g, transposed):
        if self.info != 0:
            raise NotDifferentiable(self.message)
        M = transpose_of(self.preconditioner) if transposed else self.preconditioner
        first = self.options | ({} if M is None else {"M": M})
        attempts = [(self.method, first), (linalg.lgmres, {"M": M, "maxiter": 200})]
        attempts += [(linalg.lgmres, {"maxiter": 200})] * (M is not None)
        return converged(operator, g, self.accuracy, attempts, self.message)


class Iterated:
    """An iterative solve with a sparse matrix."""

    def __init__(self, pattern, values, method, b, x0, message, M, callback, **options):
        self.matrix = pattern.filled(values).tocsr(True)
        self.iteration = Iteration(method, self.matrix, b, x0, message, M, callback, options)
        self.x, self.info = self.iteration.x, self.iteration.info
        if shift := options.get("shift"):
            self.matrix = self.matrix - shift * sparse.eye_array(len(self.x))

    def solve(self, b, transposed):
        return self.x.astype(np.result_type(self.x, self.matrix.dtype))

    def solve_again(self, g, transposed):
        return self.iteration.solution(self.matrix.T if transposed else self.matrix, g, transposed)
