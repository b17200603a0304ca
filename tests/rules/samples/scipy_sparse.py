"""`scipy.sparse`. A sparse argument is built from numbers, and a sparse result is made dense."""

import numpy as np
from sampling import positive, real, row
from scipy import sparse
from scipy.sparse import csgraph, linalg

_PLACES = np.array([0, 1, 2, 0, 0]), np.array([0, 1, 2, 2, 2])
_LINE = sparse.diags([-1.0, 3.0, -1.0], [-1, 0, 1], shape=(5, 5), format="csc")
_OPERATOR = linalg.aslinearoperator(_LINE)
_START = np.array([0.5, 1.0, -0.4, 0.7, 0.2])
_METHODS = ("cg", "minres", "gmres", "lgmres", "gcrotmk", "bicg", "bicgstab", "cgs", "qmr", "tfqmr")
_CHECKS = ("first_order", "second_order", "numba")


def square(x):
    return sparse.coo_array((x, _PLACES), shape=(3, 3)).tocsr()


def symmetric(x):
    return _LINE + sparse.diags(x)


def general(x):
    return (_LINE + sparse.diags([x, x[1:] / 3], [0, 1])).tocsc()


def _same(x):
    return x


def _dense(A):
    return A.toarray()


def _first(found):
    return found[0]


def sample(function, *args, build=_same, then=_dense, **keywords):
    """`build` makes the first argument, and `then` makes arrays of the result."""

    def caller(first, *rest, **options):
        return then(function(build(first), *rest, **options))

    return row(function, *args, **keywords).through(caller).only(*_CHECKS)


def constructors():
    for kind in ("array", "matrix"):
        csr, csc, coo, lil, dok, dia, bsr = (
            getattr(sparse, f"{format}_{kind}")
            for format in ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")
        )
        yield sample(csr, (real(3), [2, 0, 1], [0, 2, 3]), (2, 3), float, True)
        yield sample(csc, (real(5), _PLACES))
        yield sample(coo, (real(5), _PLACES), shape=(3, 4))
        yield sample(lil, real(2, 3))
        yield sample(dok, real(5), build=square)
        yield sample(dia, (real(2, 3), [0, -1]), shape=(3, 3))
        yield sample(bsr, (real(2, 2, 2), [1, 0], [0, 1, 2]))


def _pair(x):
    return [square(x), square(x**2).T]


def _grid(x):
    return [[square(x), None], [sparse.eye(3), square(x**2)]]


def _squares(pairs):
    return pairs[0], pairs[1] ** 2


def _solved(lu):
    return lu.solve(_START)


def _called(solve):
    return solve(_START)


def _applied(operator):
    return (2 * operator + operator.T @ operator) @ _START


def _operator(x):
    return linalg.LinearOperator(
        (5, 5), lambda v: x * v, lambda v: np.conj(x) * v, matmat=None, dtype=float, rmatmat=None
    )


def _ignore(x):
    pass


def iterative():
    for name in _METHODS:
        build = symmetric if name in ("cg", "minres") else general
        method = getattr(linalg, name)
        yield sample(method, positive(5), real(5), build=build, then=_first, rtol=1e-12)
    options = {"M": sparse.eye(5) / 4, "callback": _ignore, "rtol": 1e-12}
    yield sample(linalg.cg, positive(5), real(5), _START, build=symmetric, then=_first, **options)
    for method in (linalg.lsqr, linalg.lsmr):
        options = {"build": general, "then": _first, "atol": 1e-14, "btol": 1e-14}
        yield sample(method, positive(5), real(5), 0.5, **options)


_EIGSH = {"build": symmetric, "then": _squares, "v0": _START}
_SOLVE = {"build": general, "then": _same}

ROWS = [
    *constructors(),
    sample(sparse.diags, [real(3), real(2)], [0, 1], (3, 3), "csr", float),
    sample(sparse.diags_array, real(2), offsets=-1, shape=(3, 3), format="coo", dtype=float),
    sample(sparse.spdiags, real(2, 3), [0, 1], 3, 3, "csc"),
    sample(sparse.hstack, real(5), "csr", float, build=_pair),
    sample(sparse.vstack, real(5), build=_pair),
    sample(sparse.block_diag, real(5), "csc", float, build=_pair),
    sample(sparse.bmat, real(5), "csr", float, build=_grid),
    sample(sparse.block_array, real(5), format="csr", dtype=float, build=_grid),
    sample(sparse.tril, real(5), 0, "csr", build=square),
    sample(sparse.triu, real(5), 1, build=square),
    sample(sparse.kron, real(5), real(2, 2), "csr", build=square),
    sample(sparse.kronsum, real(5), real(2, 2), "csr", build=square),
    sample(sparse.find, positive(5), build=square, then=lambda found: found[2]),
    sample(csgraph.laplacian, positive(5), True, use_out_degree=True, build=square),
    sample(linalg.spsolve, positive(5), real(5), "NATURAL", False, **_SOLVE),
    sample(linalg.spsolve, positive(5), real(5, 1), **_SOLVE),
    sample(
        linalg.spsolve_triangular,
        positive(5),
        real(3, 2),
        False,
        False,
        False,
        False,
        build=square,
        then=_same,
    ),
    sample(linalg.splu, positive(5), "COLAMD", diag_pivot_thresh=0.5, build=general, then=_solved),
    sample(linalg.factorized, positive(5), build=general, then=_called),
    *iterative(),
    row(linalg.LinearOperator, real(5)).through(lambda x: _applied(_operator(x))).only(*_CHECKS),
    row(linalg.LinearOperator.matvec, real(5))
    .through(lambda x: _OPERATOR.matvec(x))
    .only(*_CHECKS),
    row(linalg.LinearOperator.dot, real(5)).through(lambda x: _OPERATOR.dot(x)).only(*_CHECKS),
    sample(linalg.aslinearoperator, real(5), build=general, then=_applied),
    sample(linalg.eigsh, positive(5), 2, _LINE / 3, 0.0, "LM", OPinv=None, **_EIGSH),
    sample(linalg.eigsh, positive(5), 2, return_eigenvectors=True, **_EIGSH),
    sample(linalg.expm_multiply, real(5), real(3, 2), build=square, then=_same),
    sample(linalg.expm_multiply, real(5), real(3), 0, 1, 3, True, None, build=square, then=_same),
    sample(linalg.norm, positive(5), 2, 0, **_SOLVE),
    sample(linalg.matrix_power, real(5), 3, build=square),
]
