"""Jacobians, Hessians and Wirtinger derivatives, against closed forms and finite differences."""

import warnings

import numpy as np
import pytest
from scipy.optimize import rosen_der, rosen_hess, rosen_hess_prod
from support import assert_close, check, directional, generic
from test_nesting import MODELS, Pair, Spring, X, looped, vectorised

import s2s

A = np.arange(12.0).reshape(3, 4) / 7


def differences(f, x):
    """The Jacobian, one column at a time."""
    units = np.eye(np.size(x)).reshape(-1, *np.shape(x))
    columns = [directional(f, (x,), (0,), (unit,)) for unit in units]
    return np.moveaxis(columns, 0, -1).reshape(np.shape(columns[0]) + np.shape(x))


@pytest.mark.slow
def test_rosenbrock_agrees_with_scipy():
    x, v = np.linspace(-1, 2, 9), np.cos(np.arange(9.0))
    assert_close(s2s.grad(vectorised)(x), rosen_der(x), 1e-14)
    assert_close(s2s.hessian(vectorised)(x), rosen_hess(x), 1e-14)
    assert_close(s2s.hessian(vectorised, sparse=True)(x).toarray(), rosen_hess(x), 1e-14)
    assert_close(s2s.hvp(vectorised)(x, tangents=v), rosen_hess_prod(x, v), 1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("f", MODELS)
def test_hessians(f):
    want = differences(s2s.grad(f), X)
    assert_close(s2s.hessian(f)(X), want)
    assert_close(s2s.hvp(f)(X, tangents=X), want @ X)
    assert_close(generic(f, 0, "hessian")(X), want)


@pytest.mark.slow
def test_a_loop_is_compiled_by_numba():
    pytest.importorskip("numba")
    hessian = s2s.hessian(looped, backend="numba")
    assert_close(hessian(X), differences(s2s.grad(looped), X))
    assert "njit" in hessian.source and "Not compiled" not in hessian.source


def products(x):
    m = np.outer(x, np.sin(x))
    return (A @ m).T @ (A @ x) + x @ m + np.dot(x, x) + np.sum(m @ m, axis=-1)


def stencil(x):
    u = np.zeros((2, 4))
    u[..., 0] = x[:2]
    flat = u.reshape(-1)
    for i in range(1, 4):
        before = flat[i - 1]
        flat[i - 1] = before * before
        u[:, i] = np.sin(u[:, i - 1] * x[i]) + before
    return u


def assembled(x):
    k, picked = np.array([[x[0], 1], [x[1] * x[2], x[3]]]), x[[0, 0, 3]]
    np.add.at(picked, [1, 1], x[1:3])
    picked[picked > 1] = x[0] ** 2
    return np.linalg.inv(k) * np.max(picked) + np.mean(picked)


def recursive(x, depth=3):
    return x if depth == 0 else np.cos(recursive(x, depth - 1)) * x[depth]


def through_complex(x):
    return np.abs(np.exp(1j * x) + x[0])


@pytest.mark.slow
@pytest.mark.parametrize("f", [products, stencil, assembled, through_complex])
def test_jacobians(f):
    want = differences(f, X)
    for mode in ("forward", "reverse"):
        assert_close(s2s.jacobian(f, mode=mode)(X), want)
    assert_close(generic(f, 0, "jacobian")(X), want)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_recursion(mode):
    assert_close(s2s.jacobian(recursive, mode=mode)(X), differences(recursive, X))


@pytest.mark.slow
def test_second_derivatives_of_recursion():
    def total(x):
        return np.sum(recursive(x))

    want = differences(s2s.grad(total), X)
    assert_close(s2s.hessian(total)(X), want)
    assert_close(s2s.hvp(total)(X, tangents=X), want @ X)
    check(s2s.grad(total), X, ahead=False)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])
def test_shapes_and_structures(mode):
    def f(pair, scale, *, spring):
        return {"force": spring.stiffness * (pair.b - spring.rest), "rest": (pair.a * scale, None)}

    found = s2s.jacobian(f, (0, 1, "spring"), mode=mode)(Pair(3.0, A), 2, spring=Spring(5.0, X))
    pair, scale, spring = found["force"]
    assert_close(pair.b, 5 * np.eye(12).reshape(3, 4, 3, 4))
    assert_close((pair.a, scale, spring.stiffness), (0 * A, 0 * A, A - X))
    assert_close(spring.rest, np.broadcast_to(-5 * np.eye(4), (3, 4, 4)))
    assert_close(found["rest"][0], (Pair(2.0, 0 * A), 3.0, Spring(0.0, 0 * X)))


@pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])
@pytest.mark.parametrize("size", [3, 40])
def test_a_function_with_effects_runs_once(mode, size, capsys):
    def noisy(x, rng):
        print("called")
        return x[:2] * rng.normal(size=2)

    x, want = np.ones(size), np.eye(2, size) * np.random.default_rng(1).normal(size=2)[:, None]
    assert_close(s2s.jacobian(noisy, mode=mode)(x, np.random.default_rng(1)), want)
    sparse = s2s.jacobian(noisy, mode=mode, sparse=True)(x, np.random.default_rng(1))
    assert_close(sparse.toarray(), want)
    assert capsys.readouterr().out == "called\n" * 2


def test_auto_does_not_carry_a_direction_for_each_of_many_numbers():
    many = np.linspace(0, 1, 200_000)  # a direction for each would take 320 GB
    assert_close(s2s.jacobian(lambda x: X * np.sum(x * x))(many), np.outer(X, 2 * many))
    assert_close(s2s.jacobian(lambda x: many * np.sum(x * x))(X), np.outer(many, 2 * X))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_pole_stays_in_its_own_entry(mode):
    found = s2s.jacobian(lambda x: np.sqrt(x), mode=mode)(np.array([0.0, 4.0]))
    np.testing.assert_array_equal(found, [[np.inf, 0], [0, 0.25]])


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_result_is_new_and_keeps_precision(mode):
    x = X.astype(np.float32)
    assert s2s.jacobian(lambda x: x * x[0], mode=mode)(x).dtype == np.float32
    repeated = s2s.jacobian(lambda x: x[0] + np.zeros(3), mode=mode)(X)
    repeated[0, 0] = 7
    assert_close(repeated[:, 0], np.array([7, 1, 1]))


@pytest.mark.slow
def test_squares_of_norms_are_smooth_at_zero():
    def ridge(x):
        return np.linalg.norm(x) ** 2 + np.sum(np.abs(x) ** 2) + np.square(abs(1j * x[0]))

    assert_close(s2s.hessian(ridge)(np.zeros(2)), np.diag([6.0, 4.0]))
    assert_close(s2s.hvp(ridge)(np.zeros(2), tangents=np.ones(2)), np.array([6.0, 4.0]))


@pytest.mark.filterwarnings("error::numpy.exceptions.ComplexWarning")
def test_a_complex_result_of_a_function_with_effects():
    def turn(x, rng):
        return np.exp(1j * x) * (rng.random() < 2), x[0]

    found = s2s.jacobian(turn, mode="reverse")(X, np.random.default_rng(0))
    assert_close(found, (np.diag(1j * np.exp(1j * X)), np.eye(4)[0]))


@pytest.mark.slow
def test_recursion_whose_argument_changes_rank():
    def shrink(h, u, n):
        return h**3 if n == 0 else shrink(np.prod(u), np.outer(u, u)[0] * (u > 0), n - 1) * h

    def f(u):
        return shrink(1.0, u, 2)

    assert_close(s2s.hvp(f)(X, tangents=X), differences(s2s.grad(f), X) @ X, 1e-6)


def test_starred_parameters():
    def line(t, *p, **options):
        return p[0] * t + p[1] * options["offset"]

    assert_close(s2s.jacobian(line, "p")(X, 2.0, 3.0, offset=5.0), (X, np.full(4, 5.0)))


def test_two_tangents_that_both_broadcast():
    def f(row, column):
        return row + column

    tangent = s2s.jvp(f, (0, 1))(X, A[:, :1], tangents=(X, A[:, :1]))[1]
    assert_close(tangent, X + A[:, :1])
    assert_close(generic(f, (0, 1), "jvp")(X, A[:, :1], tangents=(X, A[:, :1]))[1], tangent)


@pytest.mark.slow
def test_jacobians_can_be_differentiated():
    def volume(x):
        return np.sum(s2s.jacobian(stencil)(x) ** 2) + s2s.hessian(vectorised)(x)[0, 0]

    check(volume, X, ahead=False)


def test_complex_arguments_are_refused_and_complex_results_are_not():
    for make in (s2s.jacobian, s2s.hessian):
        with pytest.raises(s2s.CompileError, match="wirtinger"):
            make(lambda z: abs(z))(1 + 2j)
    found = s2s.jacobian(lambda x: np.exp(1j * x[0]), mode="reverse")(X[:2])
    assert_close(found, np.array([1j * np.exp(0.4j), 0]))


@pytest.mark.slow
def test_wirtinger():
    z, zs = 1 + 2j, X + 1j * X**2
    assert s2s.grad(lambda z: abs(z) ** 2)(z) == pytest.approx(2 * z)
    assert s2s.wirtinger(lambda z: abs(z) ** 2)(z) == pytest.approx((z.conjugate(), z))
    assert s2s.wirtinger(lambda z: z**3)(z) == pytest.approx((3 * z**2, 0))
    assert_close(s2s.wirtinger(lambda z: np.sum(z * z.conj()))(zs), (zs.conj(), zs))
    assert_close(s2s.wirtinger(lambda a, z: a @ z.conj(), "z")(A, zs), (0 * A, A))


def leading_squares(x, count):
    return x[:count] ** 2


@pytest.mark.parametrize("counts", [(9, 2, 9, 1), (2, 9, 2)])
def test_only_the_mode_that_runs_is_compiled_until_a_call_needs_the_other(counts):
    x, jacobian, lengths = np.arange(1.0, 10), s2s.jacobian(leading_squares, backend="numpy"), []
    for count in counts:
        assert_close(jacobian(x, count), np.diag(2 * x)[:count])
        lengths.append(jacobian.source.count("np.eye("))
    assert lengths == [1] + [2] * (len(counts) - 1)


def test_a_jacobian_that_went_forward_turns_to_reverse_before_it_seeds_many_inputs():
    jacobian, x = s2s.jacobian(leading_squares, backend="numpy"), np.ones(300_000)
    assert_close(jacobian(x[:3], 3), 2 * np.eye(3))
    assert_close(jacobian(x, 2), 2 * np.eye(2, len(x)))


def test_cross_products_of_plane_vectors_in_many_directions():
    def area(x):
        return np.cross(x[:, :3], x[::-1, :3] ** 2)

    x = np.arange(1.0, 7).reshape(2, 3)
    for point in x, x[:, :2]:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
            want = np.stack([area(point + h) - area(point - h) for h in steps], -1) / 2e-6
            assert_close(s2s.jacobian(area)(point).reshape(want.shape), want, 1e-6)
