"""Recursions whose depth the arguments decide."""

import numpy as np
import pytest
from compiled import check_compiled, normal
from emulation import emulated
from support import assert_close

import s2s


def by_minors(a):
    if len(a) == 0:
        return 1.0
    total = 0.0
    for row in range(len(a)):
        total += (-1) ** row * a[row, 0] * by_minors(np.delete(a[:, 1:], row, axis=0))
    return total


def on_curve(points, t):
    return points[0] if len(points) == 1 else on_curve(points[:-1] + t * np.diff(points), t)


def curve_energy(points):
    return sum(on_curve(points, step / 4) ** 2 for step in range(5))


def power(x, n):
    if n < 0:
        raise ValueError("a negative power")
    return 1.0 if n == 0 else x * power(x, n - 1)


def powers(xs, n):
    total = 0.0
    for x in xs:
        total += power(x, n)
    return total


def guarded_powers(xs, n):
    try:
        return powers(xs, n)
    except (RecursionError, FloatingPointError):
        return 0.0


def noisy_powers(xs, n):
    print("called")
    return powers(xs, n)


def without_one(x, at):
    return np.sum(np.cumsum(np.delete(x, at, axis=1), axis=1) ** 2) * (-1.0) ** at


def test_a_determinant_by_minors_is_compiled():
    a = normal((4, 4))
    with emulated() as kernels:
        gradient = check_compiled(by_minors, a)(a)[1][0]
    assert kernels.did_the_work
    assert_close(gradient, np.linalg.det(a) * np.linalg.inv(a).T, 1e-10)


def test_arrays_of_the_levels_that_are_not_reached_have_no_size():
    check_compiled(curve_energy, normal(3))


def test_a_deeper_recursion_runs_as_python_and_is_not_tried_again():
    xs, gradient = np.linspace(0.5, 1, 3), s2s.grad(powers, backend="numba")
    with emulated() as kernels:
        with pytest.raises(ValueError, match="a negative power"):
            gradient(xs, -1)
        kernels.fell_back.clear()
        assert_close(gradient(xs, 7), 7 * xs**6, 1e-12)
        assert kernels.did_the_work
        assert_close(gradient(xs, 8), 8 * xs**7, 1e-12)
        kernels.fell_back.clear()
        assert_close(gradient(xs, 30), 30 * xs**29, 1e-12)
    assert not kernels.fell_back
    assert "recursive" in gradient.source


@pytest.mark.parametrize("model", [guarded_powers, noisy_powers])
def test_the_model_does_not_see_that_the_levels_have_run_out(model, capsys):
    xs = np.linspace(0.5, 1, 3)
    with emulated():
        assert_close(s2s.grad(model, backend="numba")(xs, 12), 12 * xs**11, 1e-12)
    assert capsys.readouterr().out == "called\n" * (model is noisy_powers)


def test_a_pullback_and_a_tangent_pass_through_the_levels():
    xs = np.linspace(0.5, 1, 3)
    with emulated():
        _, pullback = s2s.vjp(powers, backend="numba")(xs, 3)
        _, slope = s2s.jvp(powers, backend="numba")(xs, 3, tangents=np.ones(3))
        assert_close(pullback(2.0), 6 * xs**2, 1e-12)
    assert_close(slope, np.sum(3 * xs**2), 1e-12)


@pytest.mark.parametrize("at", [0, 2, -1, -3])
def test_deleting_one_position_is_compiled(at):
    with emulated():
        check_compiled(without_one, normal((2, 4)), at)
