"""Sparse Jacobians: the pattern is that of the call at hand, and is found with few products."""

import numpy as np
import pytest
import scipy.sparse
from support import assert_close

import s2s
from s2s.helpers.sparse_derivatives import sparse_derivative


def bratu(u):
    r = -2 * u + 0.1 * np.exp(u)
    r[1:] += u[:-1]
    r[:-1] += u[1:]
    return r


def count_seeds(matrix, transposed=None):
    """The seeds that it takes to recover the matrix. NaN passes only through its entries."""
    counts = []

    def counted(factor):
        return lambda seeds: counts.append(seeds.shape[1]) or factor @ seeds

    forward = counted(matrix)
    reverse = {None: None, "symmetric": forward, "given": counted(matrix.T)}[transposed]
    assert (sparse_derivative(forward, reverse, True, *matrix.shape, False) != matrix).nnz == 0
    return sum(counts)


@pytest.mark.slow
def test_a_tridiagonal_matrix_takes_three_colours_and_one_check():
    n = 100_000
    u = np.linspace(0, 1, n)
    want = scipy.sparse.diags_array([1, 0.1 * np.exp(u) - 2, 1], offsets=[-1, 0, 1], shape=(n, n))
    found = s2s.jacobian(bratu, sparse=True)(u)
    assert isinstance(found, scipy.sparse.csr_array) and found.nnz == 3 * n - 2
    assert abs(found - want).max() < 1e-15
    assert count_seeds(found) < 100
    assert count_seeds(found) == 3 + 1


@pytest.mark.parametrize("shape", [(30, 50), (50, 1), (1, 17), (0, 3), (3, 0)])
def test_any_pattern_is_recovered(shape):
    rng = np.random.default_rng(0)
    for density in (0.05, 0.0, 0.6, 0.1):
        dense = rng.normal(size=shape) * (rng.random(shape) < density)
        count_seeds(scipy.sparse.csr_array(dense))


@pytest.mark.slow
def test_many_colours_are_taken_a_few_at_a_time():
    wide = scipy.sparse.random_array((10, 600_000), density=1e-5, random_state=0, format="csr")
    assert count_seeds(wide) > 4


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_an_entry_that_is_zero_by_accident_is_kept(mode):
    jacobian = s2s.jacobian(lambda x: x[1:] * x[:-1], mode=mode, sparse=True)
    assert jacobian(np.zeros(4)).nnz == 6
    assert_close(jacobian(np.arange(4.0)).toarray()[1], np.array([0, 2, 1, 0]))


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_the_pattern_follows_branches_and_indices(mode):
    def f(x, index):
        r = x[index] ** 2
        for i in range(len(r)):
            if x[i] > 1:
                r[i] += 1e-9 * x[i - 2]
        return r

    sparse, dense = s2s.jacobian(f, mode=mode, sparse=True), s2s.jacobian(f)
    rng = np.random.default_rng(0)
    x, index = rng.uniform(0.1, 0.9, 8), np.arange(8)
    for _ in range(12):
        found, want = sparse(x, index), dense(x, index)
        np.testing.assert_allclose(found.toarray(), want, rtol=1e-14)
        assert found.nnz == np.count_nonzero(want)
        x[rng.integers(8)], index[rng.integers(8)] = rng.uniform(0.5, 2), rng.integers(8)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_small_entry_that_moves_is_noticed(mode):
    def f(x, i, j):
        return np.concatenate([1e3 * x[:8], 1e-3 * x[i], 1e3 * x[:1] + 1e-6 * x[j]])

    x, jacobian = np.ones(14, np.float32), s2s.jacobian(f, mode=mode, sparse=True)
    for i, j in ([8, 9], [12]), ([9, 8], [12]), ([10, 11], [12]), ([10, 11], [13]):
        found, unit = jacobian(x, np.array(i), np.array(j)).toarray(), np.eye(14)
        want = np.concatenate([1e3 * unit[:8], 1e-3 * unit[i], 1e3 * unit[:1] + 1e-6 * unit[j]])
        np.testing.assert_allclose(found, want, rtol=1e-6)


def test_several_arguments_give_blocks():
    def energy(x, y):
        return np.sum(x**2 * y[:, 0])

    (xx, xy), (yx, yy) = s2s.hessian(energy, (0, 1), sparse=True)(np.ones(2), np.ones((2, 3)))
    assert_close(xx.toarray(), 2 * np.eye(2))
    assert_close(xy.toarray(), 2 * np.eye(6)[::3])
    assert (yx != xy.T).nnz == 0 and yy.shape == (6, 6) and yy.nnz == 0


@pytest.mark.slow
def test_products_with_a_sparse_constant():
    constant = scipy.sparse.csr_array(np.triu(np.arange(9.0).reshape(3, 3)))
    dense, x = constant.toarray(), np.ones((3, 3))
    found = s2s.jacobian(lambda x: x @ constant + constant @ x, sparse=True)(x)
    assert_close(found.toarray(), np.kron(np.eye(3), dense.T) + np.kron(dense, np.eye(3)))


def test_a_sparse_jacobian_is_not_differentiated():
    with pytest.raises(s2s.CompileError, match="Use a dense one"):
        s2s.grad(lambda u: s2s.jacobian(bratu, sparse=True)(u).sum())(np.ones(3))


def scaled_chain(x):
    return np.sum(x[0] * x[1:-1] ** 2 * x[2:]) + x[0] ** 3


def test_a_dense_row_of_a_hessian_costs_one_direction():
    x = np.linspace(1, 2, 300)
    matrix = scipy.sparse.csr_array(s2s.hessian(scaled_chain)(x))
    assert count_seeds(matrix, "symmetric") < 300
    assert count_seeds(matrix, "symmetric") <= 6
    hessian = s2s.hessian(scaled_chain, sparse=True)
    for point in x, 2 * x:
        assert_close(hessian(point).toarray(), s2s.hessian(scaled_chain)(point), 1e-13)


def with_total(x):
    return np.concatenate([x[1:] * x[:-1], np.sum(x**2, keepdims=True)])


def test_a_dense_row_of_a_jacobian_costs_one_direction_in_reverse():
    x = np.linspace(1, 2, 300)
    want = np.vstack([np.zeros((299, 300)), 2 * x])
    want[range(299), range(299)], want[range(299), range(1, 300)] = x[1:], x[:-1]
    matrix = scipy.sparse.csr_array(want)
    assert count_seeds(matrix, "given") < 300
    assert count_seeds(matrix, "given") == 2 + 1 + 1
    jacobian = s2s.jacobian(with_total, sparse=True)
    for scale in 1, 2, 0:
        found = jacobian(scale * x)
        assert_close(found.toarray(), scale * want, 1e-14)
        assert found.nnz == matrix.nnz


def test_a_dense_column_of_a_wide_jacobian():
    x = np.linspace(1, 2, 900)
    want = np.zeros((300, 900))
    want[range(1, 300), range(3, 900, 3)], want[:, 0] = x[0], x[::3]
    want[0, 0] *= 2
    jacobian = s2s.jacobian(lambda x: x[0] * x[::3], sparse=True)
    for scale in 1, 2:
        assert_close(jacobian(scale * x).toarray(), scale * want, 1e-14)


def test_a_sparse_derivative_inside_a_compiled_function():
    def newton_step(x, scale):
        slopes = s2s.jacobian(s2s.grad(lambda x: np.sum(x**3)), sparse=True)(x)
        return scale * np.sum(slopes @ x)

    assert_close(s2s.grad(newton_step, 1)(np.arange(3.0), 2.0), 30.0)


def turned_points(axes, points, weights, which):
    axis = axes[which][:, :3]
    axis = axis / np.linalg.norm(axis, axis=1, keepdims=True)
    return np.concatenate([(weights[:, None] * np.cross(axis, points)).ravel(), 1 - weights**2])


@pytest.mark.slow
def test_blocks_of_rows_of_small_vectors_are_one_threaded_kernel():
    pytest.importorskip("numba")
    rng = np.random.default_rng(0)
    args = rng.normal(size=(5, 4)), rng.normal(size=(3000, 3)), rng.normal(size=3000)
    which, tangents = rng.integers(5, size=3000), [rng.normal(size=x.shape) for x in args]
    jacobian = s2s.jacobian(turned_points, (0, 1, 2), "numba", sparse=True)
    for _ in range(2):
        slope = sum(block @ t.ravel() for block, t in zip(jacobian(*args, which), tangents))
        ends = [[x + h * t for x, t in zip(args, tangents)] for h in (1e-6, -1e-6)]
        above, below = (turned_points(*end, which) for end in ends)
        assert_close(slope, (above - below) / 2e-6, 1e-6)
    assert "Not compiled" not in jacobian.source and "in_parallel(" in jacobian.source
    assert "sparse_reverse" not in jacobian.source
