"""`scipy.linalg` and `scipy.sparse`."""

import numpy as np
from samples.linalg import regular
from sampling import real, row
from scipy import linalg, sparse
from scipy.sparse import linalg as sparse_linalg

_SQUARE = regular(3, 3)
_SPARSE = sparse.csr_matrix([[3.0, 0.0, 0.0], [0.5, 2.0, 0.0], [0.0, -1.0, 4.0]])
_FACTORED = sparse_linalg.splu(_SPARSE.tocsc())


def banded(above):
    return real(4, 5).then(lambda ab: ab + 4 * (np.arange(len(ab)) == above)[:, None])


def lu_solve(a, b, trans):
    return linalg.lu_solve(linalg.lu_factor(a), b, trans)


def real_only(found):
    """A sparse solve takes only the dtype of its matrix."""
    return found.without("complex", "single_precision", "result_type")


ROWS = [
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
    row(linalg.lu_factor, real(4, 4)).through(lambda a: linalg.lu_factor(a)[0]).within(1e-5),
    *(
        row(
            linalg.lu_solve, _SQUARE.then(lambda a: (a + 4 * np.eye(len(a)))[::-1]), real(3), trans
        ).through(lu_solve)
        for trans in (0, 1, 2)
    ),
    row(linalg.solve_banded, (2, 1), banded(1), real(5)),
    row(linalg.solve_banded, (1, 2), banded(2), real(5, 2)),
    row(linalg.solve_toeplitz, real(3).then(lambda c: c + 4 * (np.arange(len(c)) == 0)), real(3)),
    *(
        row(f, _SQUARE)
        for f in (linalg.inv, linalg.det, linalg.eigvalsh, linalg.eig, linalg.eigvals)
        + (linalg.svd, linalg.sqrtm, linalg.logm, linalg.pinvh)
    ),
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
    row(linalg.solve_sylvester, _SQUARE, regular(2, 2), real(3, 2)),
    row(linalg.solve_continuous_lyapunov, _SQUARE, real(3, 3)),
    row(linalg.solve_discrete_lyapunov, real(3, 3).then(lambda a: a / a.size), real(3, 3)),
    *(row(f, real(3)) for f in (linalg.toeplitz, linalg.hankel, linalg.circulant)),
    *(row(f, real(3), real(4)) for f in (linalg.toeplitz, linalg.hankel)),
    row(linalg.block_diag, real(2, 3), real(2), real(1, 1)),
    row(linalg.khatri_rao, real(2, 3), real(4, 3)),
    row(sparse.csr_matrix.dot, real(3)).through(lambda x: _SPARSE.dot(x)),
    row(sparse.csr_matrix.__mul__, real(3, 2)).through(lambda x: _SPARSE * x),
    row(sparse.csr_matrix.__rmul__, real(3)).through(lambda x: x * _SPARSE),
    row(sparse_linalg.spsolve, _SPARSE, real(3)),
    row(sparse_linalg.spsolve, _SPARSE, real(3, 1)),
    row(sparse_linalg.spsolve_triangular, _SPARSE, real(3, 2)),
    real_only(row(sparse_linalg.SuperLU.solve, _FACTORED, real(3), "T")),
]
