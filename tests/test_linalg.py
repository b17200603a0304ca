"""Linear algebra where the textbook formulas fail: singular matrices and repeated values."""

import runpy
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import linalg, special
from support import check, directional

import s2s

RNG = np.random.default_rng(0)
REPEATED = np.diag([1.0, 2.0, 2.0])
GENERAL = RNG.uniform(-1, 1, (3, 3))


def determinant(a):
    return np.linalg.det(a)


def test_the_determinant_of_a_zero_matrix_has_a_hessian():
    hessian = s2s.hessian(determinant)(np.zeros((2, 2))).reshape(4, 4)
    np.testing.assert_allclose(hessian, np.fliplr(np.diag([1.0, -1, -1, 1])), atol=1e-15)


def test_a_stack_may_hold_a_singular_matrix():
    check(determinant, np.array([GENERAL, np.outer([1.0, 2, 4], [1, 2, 3]), np.diag([0.0, 1, 2])]))


def test_the_log_determinant_of_a_singular_matrix_has_no_gradient():
    value, gradient = s2s.value_and_grad(lambda a: np.linalg.slogdet(a)[1])(np.ones((2, 2)))
    assert value == -np.inf and np.isnan(gradient).all()


def likelihood(a, y):
    sign, logarithm = np.linalg.slogdet(a)
    return y @ np.linalg.solve(a, y) + sign * logarithm


@pytest.mark.parametrize(("shift", "skew"), [(100, 0), (0, 0), (100, 0.5)])
def test_a_likelihood_factorizes_a_covariance_once(shift, skew):
    a, y = RNG.uniform(-1, 1, (101, 101)), RNG.uniform(-1, 1, 101)
    a = a + (1 - skew) * a.T + shift * np.eye(101)
    inverse, derivative = np.linalg.inv(a), s2s.value_and_grad(likelihood)
    expected = np.linalg.slogdet(a)[0] * inverse.T - np.outer(y @ inverse, inverse @ y)
    value, gradient = derivative(a, y)
    assert value == pytest.approx(likelihood(a, y), rel=1e-12)
    np.testing.assert_allclose(gradient, expected, atol=1e-9 * np.abs(expected).max())
    assert derivative.source.count("= whitening(") == 1


def test_large_eigenvalues_are_matched_with_their_vectors():
    a = RNG.normal(size=(200, 200))
    gradient = s2s.grad(lambda a: np.sum(np.linalg.eigvals(a) ** 2).real)(a)
    np.testing.assert_allclose(gradient, 2 * a.T, atol=1e-7)


def spectral_sums(a):
    values, _ = np.linalg.eigh(a + a.T)
    return np.sum(np.exp(values)) + np.sum(np.linalg.svd(a).S ** 3)


def lowest_vectors(a):
    return np.linalg.eigh(a + a.T)[1][:, 0] ** 2, np.linalg.svd(a)[0][:, -1] ** 2


@pytest.mark.parametrize("f", [spectral_sums, lowest_vectors])
def test_repeated_values_whose_vectors_are_ignored(f):
    check(f, REPEATED, ahead=False)


@pytest.mark.parametrize("function", [np.exp, np.log])
def test_vectors_of_a_repeated_value_give_nan_and_not_a_wrong_number(function):
    def f(a):
        values, vectors = np.linalg.eigh(a)
        return np.sum(GENERAL * ((vectors * function(values)) @ vectors.T))

    assert np.isnan(s2s.grad(f)(np.eye(3))).any()


def test_arbitrary_columns_of_a_basis_give_nan_only_if_used():
    tall = RNG.uniform(-1, 1, (5, 2))
    check(lambda a: np.linalg.svd(a).U[:, :2], tall, ahead=False)
    assert np.isnan(s2s.grad(lambda a: np.linalg.svd(a).U[0, 4])(tall)).all()


def test_a_pseudoinverse_of_constant_low_rank():
    check(lambda u, v: np.linalg.pinv(u @ v, 1e-9), GENERAL[:, :2], GENERAL[:2], ahead=False)


def test_a_cut_off_that_drops_real_values_is_refused():
    with pytest.raises(s2s.CompileError, match="cut-off"):
        s2s.grad(lambda a: np.linalg.lstsq(a, np.ones(3), rcond=0.7)[0].sum())(REPEATED)


@pytest.mark.parametrize("order", [None, 1, 2, 3, np.inf])
def test_a_norm_has_gradient_zero_at_zero(order):
    gradient = s2s.grad(lambda x: np.linalg.norm(x, order))(np.zeros(3))
    np.testing.assert_array_equal(gradient, 0)


def test_an_argument_may_be_overwritten():
    def f(a):
        work, right = np.asfortranarray(a * a + a), a[0] * 2
        return linalg.solve(work, right, overwrite_a=True, overwrite_b=True).sum()

    for model in (f, lambda a: np.median(a * a + a, overwrite_input=True)):
        along = np.random.default_rng(0).normal(size=GENERAL.shape)
        slope = directional(model, [GENERAL], [0], [along], step=1e-4)
        assert np.sum(s2s.grad(model)(GENERAL) * along) == pytest.approx(slope)


@pytest.mark.parametrize("kind", ["grad", "jacobian"])
def test_what_is_left_in_an_overwritten_argument_has_no_derivative(kind):
    def f(a):
        work = np.asfortranarray(a * 2)
        return linalg.inv(work, overwrite_a=True).sum() + work[0, 0]

    with pytest.raises(s2s.CompileError, match="Leave out `overwrite_a`"):
        getattr(s2s, kind)(f)(GENERAL)


def test_a_derivative_in_an_order_that_must_be_whole_is_refused():
    with pytest.raises(s2s.CompileError, match="`yn` with these arguments"):
        s2s.grad(lambda order: special.yn(order, 0.8))(1.0)


def test_logsumexp_shares_equally_among_huge_terms_and_skips_empty_sums():
    def f(a):
        return special.logsumexp(special.logsumexp(a, axis=1))

    gradient = s2s.grad(f)(np.array([[1e30, 1e30], [-np.inf, -np.inf]]))
    np.testing.assert_array_equal(gradient, [[0.5, 0.5], [0, 0]])


def test_one_part_of_scipy_loads_no_other(tmp_path):
    (tmp_path / "model.py").write_text(
        "import sys, numpy as np, s2s\n"
        "s2s.grad(lambda a: np.linalg.cholesky(a).sum())(np.eye(2))\n"
        "assert 'scipy' not in sys.modules\n"
        "from scipy import special\n"
        "s2s.grad(lambda x: special.erf(x))(0.5)\n"
        "assert not {'scipy.stats', 'scipy.signal', 'scipy.interpolate'} & set(sys.modules)\n"
    )
    subprocess.run([sys.executable, "model.py"], cwd=tmp_path, check=True)


def test_the_gaussian_process_finds_its_hyperparameters():
    example = runpy.run_path(str(Path(__file__).parent.parent / "examples/gaussian_process.py"))
    assert example["main"]() == pytest.approx(example["TRUTH"], rel=0.25)


@pytest.mark.parametrize("solve", [np.linalg.solve, linalg.solve_triangular])
def test_a_system_may_be_given_as_lists(solve):
    check(lambda a, b: solve(a, b), [[2.0, 1.0], [0.5, 1.0]], [1.0, 2.0], ahead=False)


ROWS, STACK = np.array([[1.0, 2.0], [np.nan, 1.0]]), np.array([np.eye(2), np.ones((2, 2))])


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: np.linalg.norm(x, axis=-1)[0], ROWS),
        (lambda x: special.logsumexp(x, axis=-1)[0], ROWS),
        (lambda x: special.softmax(x, axis=-1)[0, 0], ROWS),
        (lambda x: np.linalg.slogdet(x)[1][0], STACK),
        (lambda x: special.sici(x)[1][0], np.array([1.0, 0.0])),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_discarded_row_or_matrix_gets_zero(f, x):
    gradient = s2s.grad(f)(x)
    np.testing.assert_array_equal(gradient[1], 0)
    np.testing.assert_allclose(gradient[:1], s2s.grad(f)(x[:1]))


@pytest.mark.parametrize("shape", [(3000, 2), (2, 3000)])
def test_least_squares_never_squares_the_long_side(shape):
    def f(a):
        return np.linalg.pinv(a, 1e-9).sum() + np.linalg.lstsq(a, a[:, 0], rcond=1e-9)[0].sum()

    a, gradient = RNG.normal(size=shape), s2s.grad(f)
    gradient(a)
    tracemalloc.start()
    gradient(a)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * a.nbytes


def test_the_first_power_of_a_matrix_is_the_matrix_itself():
    def f(x):
        a = x * x
        same = np.linalg.matrix_power(a, 1)
        a *= x
        return np.sum(same)

    check(f, np.array([[1.0, 2.0], [0.5, 1.5]]))
