"""`numpy.linalg`."""

import numpy as np
from numpy import linalg
from sampling import form, given, real, row


def regular(*shape):
    """Well-conditioned matrices, whose eigenvalues and singular values lie well apart."""

    def finish(a):
        return a / a.shape[-1] + np.eye(*a.shape[-2:]) * np.linspace(2, 5, a.shape[-1])

    return real(*shape).then(finish)


def _add_identity(a):
    return a + 4 * np.eye(4).reshape(a.shape)


_ROTATING = given([[0.1, 2.0, 0.3], [-1.5, 0.4, 0.2], [0.3, -0.1, 2.0]])
_RANK_TWO = given([[1.0, 2.0, 0.5], [2.0, 4.0, 1.0], [0.0, 1.0, 3.0]])
_SHAPES = [(3, 3), (4, 3), (2, 3), (2, 3, 2)]

ROWS = [
    row(linalg.solve, regular(3, 3), real(3)),
    row(linalg.solve, regular(2, 3, 3), real(3)),
    row(linalg.solve, regular(3, 3), real(2, 3, 2)),
    *(
        row(f, regular(*shape))
        for f in (linalg.inv, linalg.det, linalg.slogdet, linalg.cholesky, linalg.cond)
        + (linalg.eigh, linalg.eigvalsh, linalg.eig, linalg.eigvals)
        for shape in ((3, 3), (2, 3, 3))
    ),
    row(linalg.det, _RANK_TWO),
    row(linalg.det, given(np.ones((3, 3)))),
    row(linalg.cholesky, regular(3, 3), upper=True),
    row(linalg.eigh, regular(3, 3), "U"),
    row(linalg.eigvalsh, regular(3, 3), UPLO="U"),
    row(linalg.eig, _ROTATING),
    row(linalg.eigvals, _ROTATING),
    row(linalg.cond, regular(3, 3), 1),
    *(row(f, regular(*shape)) for f in (linalg.qr, linalg.pinv) for shape in _SHAPES),
    row(linalg.qr, regular(2, 4), "r"),
    row(linalg.qr, regular(4, 3), mode="complete").without("complex"),
    *(row(linalg.svd, real(*shape), False).within(1e-5) for shape in [*_SHAPES, (2, 7)]),
    *(row(linalg.svd, regular(*shape)).without("complex", "empty") for shape in _SHAPES),
    row(linalg.svd, regular(4, 2), compute_uv=False),
    row(linalg.svd, regular(3, 3), compute_uv=False, hermitian=True),
    row(linalg.svdvals, regular(2, 4)),
    row(linalg.pinv, regular(3, 2), 1e-4),
    row(linalg.pinv, regular(3, 3), hermitian=True).without("empty"),
    row(linalg.lstsq, regular(4, 2), real(4)),
    row(linalg.lstsq, regular(4, 2), real(4, 3), rcond=None),
    row(linalg.lstsq, regular(2, 4), real(2), rcond=1e-4),
    row(
        linalg.tensorsolve, regular(4, 4).then(lambda a: (a + 4 * np.eye(len(a)))[None]), real(1, 4)
    ),
    row(linalg.tensorinv, regular(3, 3), 1),
    *(row(linalg.norm, real(4), p) for p in (None, 2, 1, 3, 0, -1.5, np.inf, -np.inf)),
    *(row(linalg.norm, real(3, 2), p) for p in (None, "fro", "nuc", 2, -2, 1, -1, np.inf)),
    row(linalg.norm, real(2, 3, 2), axis=1, keepdims=True),
    row(linalg.norm, real(2, 3, 2), 2, (2, 0), True),
    row(linalg.matrix_norm, real(2, 3, 2)),
    row(linalg.vector_norm, real(2, 3)),
    row(linalg.vector_norm, real(2, 3, 2), axis=(0, 2), ord=1),
    *(row(linalg.matrix_power, regular(2, 3, 3), n) for n in (5, 1, 0, -2)),
    row(linalg.multi_dot, [real(2, 3), real(3, 4), real(4)]),
    row(linalg.multi_dot, [real(3), real(3, 4), real(4, 2)]),
    *(row(f, real(3), real(3)) for f in (linalg.outer, linalg.cross, linalg.vecdot)),
    *(row(f, real(3, 3), real(3, 3)) for f in (linalg.matmul, linalg.tensordot)),
    *(row(f, real(2, 3, 3)) for f in (linalg.trace, linalg.diagonal, linalg.matrix_transpose)),
]

# Other arguments and calling forms
ROWS += [
    form(linalg.solve, regular(2, 1, 3, 3), real(2, 3, 1)),
    form(linalg.solve, a=np.eye(2, dtype=bool), b=real(2)),
    *(form(f, regular(1, 1)) for f in (linalg.inv, linalg.det, linalg.eig, linalg.svd, linalg.qr)),
    form(linalg.cholesky, regular(2, 3, 3), upper=True),
    form(linalg.eigh, regular(2, 3, 3), UPLO="u"),
    *(form(linalg.cond, regular(2, 3, 3), p) for p in (-2, -1, np.inf, -np.inf, "fro", "nuc")),
    form(linalg.cond, regular(4, 2), p=2),
    form(linalg.qr, regular(2, 4, 3), "r"),
    form(linalg.qr, regular(2, 2, 3), "complete"),
    form(linalg.svd, regular(2, 3, 3), True, False, True),
    form(linalg.svd, a=regular(2, 3), full_matrices=False, compute_uv=True, hermitian=False),
    form(linalg.pinv, regular(2, 3, 2), np.array([1e-4, 1e-6])),
    form(linalg.pinv, regular(3, 2), rtol=None),
    form(linalg.pinv, regular(2, 3, 3), hermitian=True, rtol=1e-5),
    form(linalg.lstsq, regular(3, 3), real(3, 1), -1),
    form(linalg.lstsq, np.ones((3, 2), int), real(3)),
    form(linalg.tensorsolve, real(4, 2, 2).then(_add_identity), real(2, 2), axes=(0,)),
    form(linalg.tensorinv, real(2, 2, 4).then(_add_identity)),
    form(linalg.norm, real()),
    form(linalg.norm, real(2, 3, 2), keepdims=True),
    *(form(linalg.norm, real(3, 2), p, None, True) for p in ("fro", "nuc", -np.inf)),
    *(form(linalg.norm, real(2, 3), p, -1, True) for p in (2, 1, 0, 0.5, -1, np.inf)),
    *(form(linalg.norm, real(2, 3, 2), p, (-1, 0)) for p in (None, 1, -np.inf, "nuc")),
    *(form(linalg.norm, real(2, 3), p, (1,)) for p in (None, 2, 3)),
    form(linalg.matrix_norm, real(2, 3, 2), keepdims=True, ord=1),
    form(linalg.vector_norm, real(2, 3, 2), axis=(-1, 0), keepdims=True),
    form(linalg.vector_norm, real(2, 3), ord=np.inf, keepdims=True),
    form(linalg.vector_norm, real(), ord=3),
    form(linalg.matrix_power, regular(2, 2), n=-1),
    form(linalg.multi_dot, (real(3), [[1, 2], [3, 4], [5, 6]], real(2, 2), real(2))),
    form(linalg.multi_dot, real(3, 2, 2), out=None),
    form(linalg.cross, real(3, 2), real(3, 1), axis=0),
    form(linalg.vecdot, real(3, 2), real(3, 1), axis=-2),
    form(linalg.tensordot, real(2, 3), real(2, 3), axes=([0], [0])),
    form(linalg.diagonal, real(2, 3, 4), offset=-1),
    form(linalg.trace, real(2, 3, 4), offset=1, dtype=complex),
]
