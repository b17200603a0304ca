import functools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import optimize
from support import assert_close, check

import s2s


@s2s.implicit(lambda x, a: x * x - a)
def heron(a):
    x = 1.0
    while abs(x * x - a) > 1e-14:
        x = (x + a / x) / 2
    return x


def balance(x, matrix, b, power=3):
    return matrix @ x + x**power - b


@s2s.implicit(balance)
def equilibrium(matrix, b, power=3):
    return optimize.root(balance, np.zeros(len(b)), (matrix, b, power), tol=1e-13).x


def kepler(anomaly, eccentricity, mean):
    return anomaly - eccentricity * np.sin(anomaly) - mean


def by_args(e, mean):
    return optimize.brentq(kepler, 0, 2 * mean + 1, args=(e, mean), xtol=1e-14)


def by_newton(e, mean):
    return optimize.newton(lambda x: kepler(x, e, mean), mean, tol=1e-13)


def circle_meets_line(p):
    def equations(point):
        x, y = point
        return [x * x + y * y - p[0], y - p[1] * x]

    point, _, status, message = optimize.fsolve(equations, [1.0, 1.0], xtol=1e-12, full_output=True)
    if status != 1:
        raise RuntimeError(message)
    point[0] *= 2
    return point


def test_implicit_matches_the_closed_form_to_third_order():
    derivative, a = heron, 2.0
    for expected in (0.5 * a**-0.5, -0.25 * a**-1.5, 0.375 * a**-2.5):
        derivative = s2s.grad(derivative)
        assert derivative(a) == pytest.approx(expected, rel=1e-12)


@pytest.mark.slow
def test_implicit_system():
    check(equilibrium, np.array([[2.0, 0.3], [-0.5, 3.0]]), np.array([1.0, 2.0]), wrt=(0, 1))


def test_an_implicit_solver_that_returns_a_tuple():
    @s2s.implicit(lambda sides, area: (sides[0] * sides[1] - area, sides[0] - 4 * sides[1]))
    def rectangle(area):
        return 2 * math.sqrt(area), math.sqrt(area) / 2

    def perimeter(area):
        width, height = rectangle(area)
        return 2 * (width + height)

    assert s2s.grad(perimeter)(4.0) == pytest.approx(1.25)


def test_a_wrong_residual_is_refused():
    @s2s.implicit(lambda x, a: x * x + a)
    def root(a):
        return math.sqrt(a)

    with pytest.raises(s2s.CompileError, match="`root` did not find a simple root"):
        s2s.grad(root)(2.0)


@pytest.mark.slow
def test_scalar_roots():
    check(by_args, 0.3, 1.1)
    check(by_newton, 0.3, 1.1)
    check(s2s.grad(by_args), 0.3, 1.1)


def test_newton_on_an_array():
    check(by_newton, 0.3, np.array([0.5, 1.1, 2.0]), ahead=False)


@pytest.mark.slow
def test_fsolve():
    check(circle_meets_line, np.array([2.0, 0.5]))
    check(s2s.grad(lambda p: circle_meets_line(p)[1]), np.array([2.0, 0.5]))


@dataclass
class Power:
    exponent: float
    target: float

    def excess(self, x):
        return x**self.exponent - self.target


@pytest.mark.parametrize(
    "cube_root",
    [
        lambda a: optimize.bisect(lambda x: x**3 - a, 0, 9),
        lambda a: optimize.toms748(lambda x, a: x**3 - a, 0, 9, a),
        lambda a: optimize.brenth(Power(3.0, a).excess, 0, 9, full_output=True)[1].root,
        lambda a: optimize.ridder(functools.partial(Power.excess, Power(3.0, a)), 0, 9),
        lambda a: optimize.root_scalar(lambda x: x**3 - a, bracket=[0, 9]).root,
        lambda a: optimize.fsolve(lambda x: x**3 - a, 1.0)[0],
        lambda a: optimize.root(lambda x, a: x**3 - a, [1.0], args=(a,)).x[0],
        lambda a: optimize.fixed_point(lambda x: np.sqrt(a / x), 1.0),
    ],
)
def test_every_solver_and_way_of_passing(cube_root):
    assert_close(s2s.value_and_grad(cube_root)(8.0), (2.0, 1 / 12))


def test_the_value_is_the_solvers_own():
    def model(a):
        return optimize.brentq(lambda x: x**3 - a, 0, 9, xtol=1e-3)

    assert s2s.value_and_grad(model)(7.0)[0] == model(7.0)


def test_a_failed_solve_is_refused():
    def model(a):
        return optimize.fsolve(lambda x: x * x + a, 1.0, full_output=True)[0][0]

    with pytest.raises(s2s.CompileError, match="did not find a simple root"):
        s2s.grad(model)(1.0)


def test_a_callback_that_keeps_values_is_refused():
    def model(a):
        tried = []

        def excess(x):
            tried.append(x)
            return x * x - a

        return optimize.brentq(excess, 0, 9) + tried[-1]

    with pytest.raises(s2s.CompileError, match="stores a differentiated value"):
        s2s.grad(model)(2.0)


def test_the_model_may_handle_a_failed_solve():
    def model(a):
        found = optimize.root(lambda x: x * x + a, [1.3], method="lm")
        return found.x[0] if abs(found.fun[0]) < 1e-9 else 5 * a

    assert s2s.grad(model)(1.0) == 5.0
    assert s2s.grad(model)(-4.0) == pytest.approx(-0.25)


def test_implicit_euler_steps():
    def model(rate):
        y = np.array([1.0, 2.0])
        for _ in range(3):
            y = optimize.fsolve(lambda z, old: z - old + 0.1 * rate * z**2, y, (y,), xtol=1e-12)
        return np.sum(y)

    s2s.check_grad(model, 0.7)
