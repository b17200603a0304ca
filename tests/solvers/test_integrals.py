import collections
import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate
from support import assert_close, check

import s2s

pytestmark = pytest.mark.slow

TIGHT = {"rtol": 1e-11, "atol": 1e-12}


def gaussian(k, lower, upper):
    return integrate.quad(lambda t: np.exp(-k * t * t), lower, upper)[0]


def laplace(s):
    value, _ = integrate.quad(lambda t, s: t * math.exp(-s * t), 0, np.inf, args=s)
    return value


def test_quad_against_the_closed_form():
    k, a, b = 0.9, 0.2, 1.5
    edge_a, edge_b = math.exp(-k * a * a), math.exp(-k * b * b)
    value = math.sqrt(math.pi / k) / 2 * (math.erf(b * k**0.5) - math.erf(a * k**0.5))
    slope = (b * edge_b - a * edge_a - value) / (2 * k)
    assert_close(s2s.grad(gaussian, (0, 1, 2))(k, a, b), (slope, -edge_a, edge_b), 1e-12)
    check(gaussian, k, a, b)


def test_a_root_at_a_moving_limit_is_not_taken_for_a_jump():
    def area(r):
        def height(t):
            return math.sqrt(r * r - t * t) * (1.0 if t < r / 2 else 2.0)

        return integrate.quad(height, -r, 0.0, epsabs=1e-12, epsrel=1e-12)[0]

    assert s2s.grad(area)(36.0) == pytest.approx(18 * math.pi, rel=1e-9)


def test_quad_to_third_order():
    derivative = laplace  # 1 / s**2
    for expected in (-2 / 1.5**3, 6 / 1.5**4, -24 / 1.5**5):
        derivative = s2s.grad(derivative)
        assert derivative(1.5) == pytest.approx(expected, rel=1e-8)
    check(s2s.grad(gaussian, (0, 2)), 0.9, 0.2, 1.5)


def test_the_derivative_gets_nodes_of_its_own():
    # At a = 0 the integrand vanishes, so the first estimate of the value is accepted.
    gradient = s2s.grad(lambda a: integrate.quad(lambda t: a / math.sqrt(t), 0, 1)[0])(0.0)
    assert gradient == pytest.approx(2.0, rel=1e-9)


@dataclass
class Wave:
    amplitude: float
    frequencies: np.ndarray

    def height(self, t, options):
        return self.amplitude * np.sum(np.sin(self.frequencies * t)) + options["shift"][1]


def test_parameters_in_objects_and_containers():
    def model(a, w):
        return integrate.quad(Wave(a, w).height, 0, 1, ({"shift": [a, a * a]},))[0]

    check(model, 0.7, np.array([[1.0, 2.0], [0.5, 3.0]]), ahead=False)


def test_a_double_integral():
    def model(a):
        return integrate.dblquad(lambda y, x: a * a * x * y, 0, a, 0, lambda x: x)[0]

    assert s2s.value_and_grad(model)(1.5)[0] == model(1.5)
    assert s2s.grad(model)(1.5) == pytest.approx(6 * 1.5**5 / 8, rel=1e-10)


def test_the_error_estimate_has_no_derivative():
    with pytest.raises(s2s.CompileError, match="error estimate"):
        s2s.grad(lambda a: integrate.quad(lambda t: a * t, 0, 1)[1])(1.0)


def predators(t, state, a, b):
    prey, hunters = state
    return [a * prey - b * prey * hunters, prey * hunters - hunters]


def populations(p, start):
    times = np.linspace(0, 2, 4)
    found = integrate.solve_ivp(predators, (0, 2), start, t_eval=times, args=(p[0], p[1]), **TIGHT)
    return found.y


def decay(k, y0, t0, t1):
    return integrate.solve_ivp(lambda t, y: -k * t * y, [t0, t1], [y0], "DOP853", **TIGHT).y[0, -1]


def exact_decay(k, y0, t0, t1):
    return y0 * np.exp(-k * (t1**2 - t0**2) / 2)


def test_solve_ivp_in_state_and_parameters():
    check(populations, np.array([1.1, 0.4]), np.array([2.0, 1.0]))


def test_solve_ivp_in_its_time_span_to_second_order():
    point, everything = (0.8, 2.0, 0.3, 1.4), (0, 1, 2, 3)
    assert_close(s2s.grad(decay, everything)(*point), s2s.grad(exact_decay, everything)(*point))
    got, want = (
        s2s.jvp(s2s.grad(f, everything), everything)(*point, tangents=(1.0, -2.0, 0.5, 0.7))
        for f in (decay, exact_decay)
    )
    assert_close(got, want)


def test_odeint_with_a_buffer():
    def model(k, times):
        def rate(y, t):
            dy = np.zeros(2)
            dy[0], dy[1] = y[1], -k * y[0]
            return dy

        return integrate.odeint(rate, [1.0, 0.0], times, rtol=1e-12, atol=1e-12)

    check(model, 2.0, np.array([0.1, 0.5, 1.2]), ahead=False, tolerance=1e-6)


def test_dense_output():
    def model(k, t):
        found = integrate.solve_ivp(lambda t, y: -k * y, (0, 2), [1.0], dense_output=True, **TIGHT)
        return found.sol(t)[0]

    assert_close(s2s.grad(model, (0, 1))(0.5, 1.2), (-1.2 * np.exp(-0.6), -0.5 * np.exp(-0.6)))


def test_a_jump_that_is_held_in_place():
    def model(k):
        return integrate.quad(lambda t: (t > s2s.stop_gradient(k)) * k, 0, 1, points=[k])[0]

    assert s2s.grad(model)(0.3) == pytest.approx(0.7)


@dataclass
class Decay:
    rate: float

    def __call__(self, t, y):
        return -self.rate * y


def test_a_callable_object_and_a_result_read_by_key():
    def model(k):
        return integrate.solve_ivp(Decay(k), (0, 2), [1.0], **TIGHT)["y"][0, -1]

    assert s2s.grad(model)(0.5) == pytest.approx(-2 * math.exp(-1), rel=1e-9)


def test_a_parameter_of_unknown_type_may_be_a_python_float():
    def area(c, table):
        height = table["height"] * c
        return integrate.quad(lambda t, a: a * t, 0, 1, args=(height,))[0]

    assert s2s.grad(area)(1.0, collections.UserDict(height=3.0)) == pytest.approx(1.5)
