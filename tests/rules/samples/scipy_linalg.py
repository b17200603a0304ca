"""`scipy.linalg` and `scipy.sparse`."""

import numpy as np
import scipy
from samples.linalg import regular
from sampling import form, given, real, row
from scipy import linalg, sparse
from scipy.sparse import linalg as sparse_linalg

_SQUARE = regular(3, 3)
_PIVOTED = _SQUARE.then(lambda a: (a + 4 * np.eye(len(a)))[::-1])
_STABLE = real(3, 3).then(lambda a: a / a.size)
_SPARSE = sparse.csr_matrix([[3.0, 0.0, 0.0], [0.5, 2.0, 0.0], [0.0, -1.0, 4.0]])
_FACTORED = sparse_linalg.splu(_SPARSE.tocsc())


def banded(above):
    return real(4, 5).then(lambda ab: ab + 4 * (np.arange(len(ab)) == above)[:, None])


def lu_solve(a, b, trans):
    return linalg.lu_solve(linalg.lu_factor(a), b, trans)


def real_only(found):
    """A sparse solve takes only the dtype of its matrix."""
    return found.without("complex", "single_precision", "result_type")


def cho_solve(a, b, **options):
    return linalg.cho_solve(linalg.cho_factor(a, True, **options), b, **options)


def unchecked_lu_solve(a, b):
    return linalg.lu_solve(linalg.lu_factor(a, check_finite=False), b, check_finite=False)


def calling_forms():
    for f in (linalg.inv, linalg.det, linalg.cholesky, linalg.eig, linalg.eigvals, linalg.svdvals):
        yield form(f, _SQUARE, check_finite=False)
    for f in (linalg.pinv, linalg.qr, linalg.svd):
        yield form(f, _SQUARE, check_finite=False)
    yield form(linalg.solve, _SQUARE, real(3), overwrite_a=False, check_finite=False)
    yield form(linalg.solve, _SQUARE, real(3), check_finite=False)
    yield form(linalg.solve_triangular, _SQUARE, [1, 2, 3], check_finite=False)
    yield form(linalg.cho_solve, _SQUARE, real(3, 2), check_finite=False).through(cho_solve)
    yield form(linalg.cho_factor, _SQUARE).through(
        lambda a: linalg.cho_factor(a, lower=True, check_finite=False)[0]
    )
    yield form(linalg.lu_solve, _PIVOTED, real(3)).through(unchecked_lu_solve)
    yield form(linalg.solve_banded, (2, 1), banded(1), real(5), check_finite=False)
    yield form(linalg.solve_toeplitz, (given([4, 1, 0.5]), real(3)), real(3, 2), False)
    yield form(linalg.norm, real(3))
    yield form(linalg.norm, real(2, 3), 1, 0, True, False)
    yield form(linalg.pinv, regular(4, 3), rtol=1e-10)
    yield form(linalg.pinvh, _SQUARE, rtol=1e-10, lower=False, check_finite=False)
    yield form(linalg.lstsq, regular(4, 2), real(4, 2), 1e-10, check_finite=False)
    yield form(linalg.svd, regular(4, 3), False, lapack_driver="gesvd")
    yield form(linalg.svd, _SQUARE, False, False, check_finite=False, lapack_driver="gesvd")
    yield form(linalg.eigh, _SQUARE, eigvals_only=True, subset_by_index=[1, 2], lower=False)
    yield form(linalg.eigh, real(3, 3), _SQUARE, lower=False, check_finite=False)
    yield form(linalg.expm_frechet, real(2, 2), real(2, 2), compute_expm=False, check_finite=False)
    yield form(linalg.solve_discrete_lyapunov, _STABLE, real(3, 3), "bilinear")
    yield from (form(f, [real(2), real(2)]) for f in (linalg.cosm, linalg.sinhm))
    yield form(linalg.toeplitz, [1, 2], real(3))
    yield row(linalg.block_diag, real(2, 2))
    yield form(linalg.block_diag, [], real(2), 3)
    yield form(sparse_linalg.spsolve, _SPARSE, real(3), "NATURAL", False)
    yield form(sparse_linalg.spsolve_triangular, _SPARSE.T.tocsr(), real(3), False)
    yield form(sparse_linalg.spsolve_triangular, _SPARSE, real(3), unit_diagonal=True)


def stacks():
    """SciPy takes stacks of matrices since 1.16."""
    stack, sides = regular(2, 3, 3), real(2, 3, 2)
    for f in (linalg.inv, linalg.det, linalg.cholesky, linalg.eigvalsh, linalg.eigvals):
        yield form(f, stack)
    # For a stack, some versions of SciPy give several results as a list, and not as a tuple.
    for f in (linalg.svd, linalg.qr):
        yield form(f, stack).without("result_type")
    for f in (linalg.pinv, linalg.sqrtm, linalg.logm, linalg.expm):
        yield form(f, stack)
    for a, b in ((stack, real(3)), (_SQUARE, sides), (stack, real(3, 2))):
        yield form(linalg.solve, a, b)
        yield form(linalg.solve_triangular, a, b, "T")
        yield form(linalg.cho_solve, a, b).through(cho_solve)
    pivoted = stack.then(lambda a: (a + 4 * np.eye(3))[:, ::-1])
    for a, b, trans in ((pivoted, real(3), 0), (_PIVOTED, sides, 0), (pivoted, sides, 1)):
        yield form(linalg.lu_solve, a, b, trans).through(lu_solve)
    yield form(linalg.eigvalsh, real(2, 3, 3), _SQUARE)
    yield form(linalg.expm_frechet, real(2, 2), real(3, 2, 2)).without("result_type")
    yield form(linalg.solve_sylvester, stack, regular(2, 2), real(3, 2))
    yield form(linalg.solve_continuous_lyapunov, _SQUARE, real(2, 3, 3))
    yield form(linalg.solve_discrete_lyapunov, _STABLE, real(2, 3, 3))
    yield form(linalg.solve_toeplitz, given([4, 1, 0.5]), sides)
    yield form(linalg.block_diag, real(2, 1, 2), real(2), real(3, 1, 2, 1))
    yield form(linalg.khatri_rao, real(2, 2, 3), real(4, 3))


ROWS = [
    *calling_forms(),
    *(stacks() if np.lib.NumpyVersion(scipy.__version__) >= "1.16.0" else ()),
    row(linalg.solve, _SQUARE, real(3)),
    *(row(linalg.solve, _SQUARE, real(3, 2), assume_a=kind) for kind in ("sym", "her")),
    row(linalg.solve, _SQUARE, real(3), True, assume_a="pos").without("complex"),
    *(row(linalg.solve_triangular, _SQUARE, real(3), trans) for trans in (0, "T", 2)),
    row(linalg.solve_triangular, _SQUARE, real(3, 2), lower=True, unit_diagonal=True),
    row(linalg.cholesky, _SQUARE),
    row(linalg.cholesky, _SQUARE, lower=True),
    row(linalg.cho_factor, _SQUARE).through(lambda a: linalg.cho_factor(a)[0]),
    *(
        row(linalg.cho_solve, (_SQUARE, lower), real(3)).without("complex")
        for lower in (False, True)
    ),
    # It is refused unless the matrix is square.
    row(linalg.lu_factor, real(4, 4))
    .through(lambda a: linalg.lu_factor(a)[0])
    .within(1e-5)
    .without("empty", "python_numbers"),
    *(row(linalg.lu_solve, _PIVOTED, real(3), trans).through(lu_solve) for trans in (0, 1, 2)),
    row(linalg.solve_banded, (2, 1), banded(1), real(5)),
    row(linalg.solve_banded, (1, 2), banded(2), real(5, 2)),
    row(linalg.solve_toeplitz, real(3).then(lambda c: c + 4 * (np.arange(len(c)) == 0)), real(3)),
    *(
        row(f, _SQUARE)
        for f in (linalg.inv, linalg.det, linalg.eigvalsh, linalg.eig, linalg.eigvals)
        + (linalg.sqrtm, linalg.logm, linalg.pinvh)
    ),
    row(linalg.svd, _SQUARE).without("empty"),  # all of its vectors would be arbitrary
    *(row(f, regular(4, 3)) for f in (linalg.norm, linalg.pinv, linalg.svdvals)),
    row(linalg.svd, regular(4, 3), compute_uv=False),
    row(linalg.lstsq, regular(4, 2), real(4)),
    row(linalg.qr, regular(4, 3)).without("complex"),
    row(linalg.qr, regular(4, 2), mode="economic"),
    # With the default driver, rounding decides the sign of each vector.
    row(linalg.eigh, _SQUARE, driver="evd"),
    row(linalg.eigh, real(3, 3), _SQUARE).without("complex"),
    row(linalg.eigvalsh, real(3, 3), _SQUARE, lower=False, subset_by_index=(0, 1)).without(
        "complex_second_order"
    ),
    *(
        row(f, real(3, 3).then(lambda a: a / len(a)))
        for f in (linalg.expm, linalg.sinm, linalg.cosm, linalg.tanm)
        + (linalg.sinhm, linalg.coshm, linalg.tanhm)
    ),
    row(linalg.expm_frechet, real(3, 3), real(3, 3)),
    row(linalg.solve_sylvester, _SQUARE, regular(2, 2), real(3, 2)).without("empty"),
    row(linalg.solve_continuous_lyapunov, _SQUARE, real(3, 3)),
    row(linalg.solve_discrete_lyapunov, _STABLE, real(3, 3)),
    *(row(f, real(3)) for f in (linalg.toeplitz, linalg.hankel, linalg.circulant)),
    *(row(f, real(3), real(4)) for f in (linalg.toeplitz, linalg.hankel)),
    row(linalg.block_diag, real(2, 3), real(2), real(1, 1)),
    row(linalg.khatri_rao, real(2, 3), real(4, 3)),
    row(sparse_linalg.spsolve, _SPARSE, real(3)),
    row(sparse_linalg.spsolve, _SPARSE, real(3, 1)),
    row(sparse_linalg.spsolve_triangular, _SPARSE, real(3, 2)),
    real_only(row(sparse_linalg.SuperLU.solve, _FACTORED, real(3), "T")),
]
