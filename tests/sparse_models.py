"""Small models that build, change and solve with sparse matrices. Each takes five numbers."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph, linalg

ROWS, COLUMNS = np.array([0, 1, 2, 0, 0]), np.array([0, 1, 2, 2, 2])
V, W = np.array([0.3, -0.8, 1.1]), np.array([0.5, 1.0, -0.4, 0.7, 0.2])
C = sp.csr_matrix([[3.0, 0.0, 1.0], [0.5, 2.0, 0.0], [0.0, -1.0, 4.0]])
CA = sp.csc_array(C)
LINE = sp.diags([-1.0, 2.5, -1.0], [-1, 0, 1], shape=(5, 5), format="csr")
SOLVE = linalg.factorized(LINE.tocsc())


def square(x):
    return sp.coo_matrix((x, (ROWS, COLUMNS)), shape=(3, 3)).tocsr()


def duplicates(x):
    return sp.csc_array((x, (ROWS, COLUMNS))) @ V + V @ square(x)


def compressed(x):
    A = sp.csr_array((x, [2, 0, 1, 2, 2], [0, 2, 3, 5]), shape=(3, 3))
    return A.T @ np.outer(V, x[:2]), A.diagonal(), A.sum(axis=0), A.mean()


def diagonals(x):
    A = sp.diags([x[:2], x[2:], 1.0], [-1, 0, 2], format="csc")
    B = sp.diags_array(x[:3]) + sp.spdiags(np.outer(x[:2], V), [0, 1], 3, 3)
    return A.toarray(), B.toarray(), sp.dia_array((x[None, :3], [1]), shape=(3, 3)) @ V


def arithmetic(x):
    A = square(x)
    return (2 * A - C / x[0] + x[1] * C.T - (-A).T * 3 + A @ C @ A).toarray()


def full_product(x):
    A = sp.csr_array(np.outer(np.tile(x, 2), np.tile(W, 2)))
    return (A @ A.T).diagonal(1)


def stars(x):
    A, B = square(x), sp.csr_array(square(x))
    return A * V + V * A + C * x[:3], (A * A).toarray(), (B * B + B * V + CA * x[:3]).toarray()


def elementwise(x):
    A = square(x)
    B = A.multiply(C) + A.multiply(x[:3, None]) + A.power(2) + abs(A).sqrt() + A.maximum(A.T)
    return B.toarray(), linalg.norm(A), (A**2).trace(), np.sin(A).max()


def slices(x):
    A, free = square(x) + C, np.array([2, 0])
    parts = A[free, :][:, free], A[1:, :2], A[np.ix_(free, free)], A[0], A.getcol(2)
    return [part.toarray() for part in parts], A[0, 2] + A[1, 2], A[free, free].A1


def lines_of_arrays(x):
    A = sp.csr_array(square(x))
    return A[0] @ V, A[:, 2].toarray(), A[ROWS, COLUMNS]


def stacks(x):
    A = square(x)
    B = sp.bmat([[A, None], [C, sp.diags(x[:3])]], format="csr")
    D = sp.vstack([sp.hstack([A, C]), B]).tocsc()
    return D.toarray(), sp.block_diag([A, np.outer(x[:2], V)]).toarray(), sp.triu(A, 1).toarray()


def blocks_in_a_loop(x):
    blocks = [[None] * 2 for _ in range(2)]
    for i in range(2):
        blocks[i][i] = x[i] * C
    blocks[0][1] = square(x)
    return sp.bmat(blocks).tocsr() @ np.ones(6)


def kronecker(x):
    A = square(x)
    return (sp.kron(A, sp.eye(2)) + sp.kron(np.outer(x[:2], x[3:]), C)).toarray(), sp.kronsum(
        A, C
    ) @ np.ones(9)


def sums_of_rows(x):
    A = square(x)
    scale = sp.diags(1 / np.asarray(A.sum(axis=1)).ravel())
    return (scale @ A) @ V, A.sum(0).A1, np.asarray(A.todense() + 1), A.sum()


def entry_by_entry(x):
    A = sp.lil_matrix((5, 5))
    for i in range(5):
        A[i, i] = 2 + x[i]
        if i > 0:
            A[i, i - 1] = A[i - 1, i] = -(x[i] ** 2) / 4
            A[i, i] += x[i - 1]
    return linalg.spsolve(A.tocsr(), W)


def block_by_block(x):
    K = sp.lil_array((5, 5))
    for e in range(4):
        nodes = [e, e + 1]
        K[np.ix_(nodes, nodes)] += x[e] * np.array([[1.0, -1.0], [-1.0, 1.0]])
    K[0, :] = 0
    K[0, 0] = 1
    return linalg.spsolve(K.tocsc(), W)


def dictionary(x):
    A = sp.dok_matrix((3, 3))
    for k in range(5):
        A[ROWS[k], COLUMNS[k]] += x[k] ** 2
    return A.tocsr() @ V


def written_copy(x):
    A, B = C.copy(), LINE.tolil()
    A.data[:5] *= x
    B.setdiag(x)
    B[:2, 3:] = sp.diags(x[:2])
    return A @ V, B @ W


def through_data(x):
    A = square(x)
    B, same = A.T, A.tocsr()
    A.data[0] = x[1] * x[2]
    same *= x[3]
    first = B @ V
    A.data = A.data**2
    return first, A.data * A.indices, same @ V, B @ V


def accumulated(x):
    K = sp.csr_matrix((3, 3))
    for k in range(3):
        K += sp.coo_matrix(([x[k], x[k + 1]], ([k, 0], [k, k])), shape=(3, 3))
    return K @ V + sum(x[k] * C for k in range(2)) @ V


def from_dense(x):
    return sp.csr_matrix(np.outer(x[:3], V)) @ V


def graph(x):
    A = square(x) + square(x).T
    return csgraph.laplacian(A) @ V, csgraph.laplacian(A, normed=True) @ V


def solves(x):
    A = LINE + sp.diags([x, x[1:] / 3], [0, 1])
    lu, solve = linalg.splu(A.tocsc()), linalg.factorized(A.tocsc())
    many = linalg.spsolve(A, np.outer(x, V))
    return (
        many,
        lu.solve(x, "T"),
        solve(solve(W)),
        linalg.spsolve_triangular(sp.triu(A, format="csr"), x, lower=False),
    )


def sparse_right_side(x):
    return linalg.spsolve((LINE + sp.diags(x)).tocsc(), LINE[:, :2].tocsc()).toarray()


def constant_solves(x):
    return (
        linalg.aslinearoperator(LINE).matvec(x),
        ((1j * LINE) @ x).imag,
        linalg.spsolve(LINE, x**2),
        linalg.factorized(LINE.tocsc())(x),
    )


def made_before(x):
    return SOLVE(x**2)


def conjugate_gradients(x):
    A = LINE + sp.diags(x)
    return linalg.cg(A, x**2, rtol=1e-13, M=sp.diags(1 / A.diagonal()))[0]


def preconditioned(x):
    A = (LINE + sp.diags([x, x[1:] / 3], [0, 1])).tocsc()
    M = linalg.LinearOperator(A.shape, linalg.spilu(A).solve)
    return linalg.gmres(A, W, rtol=1e-13, M=M)[0], linalg.bicgstab(A, x, rtol=1e-13)[0]


def symmetric_operator(x):
    A = linalg.LinearOperator((5, 5), matvec=lambda v: LINE @ v + x * v)
    return linalg.cg(A, x**2, rtol=1e-13)[0]


def general_operator(x):
    A = linalg.LinearOperator((5, 5), matvec=lambda v: 3 * v + x * np.roll(v, 1), dtype=float)
    return linalg.gmres(A, W, rtol=1e-13)[0]


class Scaling(linalg.LinearOperator):
    def __init__(self, factors):
        super().__init__(float, (5, 5))
        self.factors = factors

    def _matvec(self, v):
        return self.factors * v.ravel()


def own_operator(x):
    return linalg.cg(Scaling(x), W, rtol=1e-13)[0], Scaling(x).matvec(W)


def least_squares(x):
    A = sp.vstack([square(x), C])
    return linalg.lsqr(A, np.append(x, 1.0), damp=x[0], atol=1e-14, btol=1e-14)[0]


def shifted_modes(x):
    w, v = linalg.eigsh(LINE + sp.diags(x), 2, sp.diags(1 + x**2), sigma=0, v0=W)
    return w, v**2


def modes(x):
    w, v = linalg.eigsh(LINE + sp.diags(x), k=2, which="SA", v0=W)
    return w, v**2, linalg.eigsh(x[0] * LINE, k=2, v0=W, return_eigenvectors=False)


def modes_of_operator(x):
    A = linalg.LinearOperator((5, 5), matvec=lambda v: LINE @ v + x * v, dtype=float)
    w, v = linalg.eigsh(A, k=1, v0=W)
    return w, v**2


def exponential(x):
    A = sp.diags([x, x[1:]], [0, 1]) - 3 * LINE
    return linalg.expm_multiply(A, x), linalg.expm_multiply(A, W, start=0, stop=x[0], num=3)


def complex_matrix(x):
    A = LINE + 1j * sp.diags([x, x[1:]], [0, 1])
    H = A + A.conj().T
    energies = linalg.eigsh(H, k=1, v0=W)[0]
    return (
        linalg.spsolve(A, x),
        linalg.gmres(A, W, rtol=1e-13)[0],
        linalg.expm_multiply(A, W),
        energies,
    )
