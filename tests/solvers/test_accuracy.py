"""A solver's derivative is as accurate, for its size, as the solve. A failed solve has none."""

import math

import numpy as np
import pytest
from scipy import integrate, linalg, optimize, sparse

import s2s

AT_THE_CALL = r"(?s)test_accuracy.py:\d+:\d+: .*"


def near(expected, tolerance):
    return pytest.approx(expected, rel=tolerance, abs=0)


def at_rest(force, balance, unit, method):
    def rate(t, y):
        return [y[1], 1 + (force - balance) / unit - y[0]]

    return integrate.solve_ivp(rate, (0, 10), [1.0, 0.0], method, rtol=1e-5).y[0, -1]


@pytest.mark.parametrize("method", ["RK45", "BDF", "LSODA"])
def test_a_parameter_of_any_size_at_a_steady_state(method):
    slope = s2s.grad(at_rest)
    for force, unit in (1e9, 1e9), (0.0, 1e20), (1e-30, 1.0):
        assert slope(force, force, unit, method) == near((1 - math.cos(10)) / unit, 3e-4)


def test_a_sensitivity_that_decays_below_atol():
    def relaxed(start):
        return integrate.solve_ivp(lambda t, y: 1 - y, (0, 20), [start], rtol=1e-6).y[0, -1]

    assert s2s.jvp(relaxed)(2.0, tangents=1.0)[1] == near(math.exp(-20), 1e-4)


@pytest.mark.slow
def test_odeint_with_no_absolute_tolerance_to_second_order():
    def decayed(k):
        return integrate.odeint(lambda y, t: -k / 1e9 * y, [1.0], [0, 30], rtol=1e-8, atol=0)[-1, 0]

    assert s2s.grad(s2s.grad(decayed))(1e9) == near(900e-18 * math.exp(-30), 1e-5)


def test_odeint_stops_at_its_critical_times():
    def dosed(dose):
        def rate(y, t):
            return -y / 10 + (dose if 5 < t <= 6 else 0.0)

        return integrate.odeint(rate, [0.0], np.arange(11.0), tcrit=[5.0, 6.0])[-1, 0]

    assert s2s.grad(dosed)(1.0) == near(10 * (math.exp(-0.4) - math.exp(-0.5)), 1e-6)


@pytest.mark.slow
def test_banded_and_sparse_jacobians():
    pattern = sparse.diags_array([50.0, -100.0, 50.0], offsets=[-1, 0, 1], shape=(8, 8)).tocsc()
    matrix, start = pattern.toarray(), np.arange(8.0)

    def diffused(d):
        banded = integrate.odeint(lambda y, t: d * (matrix @ y), start, [0, 1], ml=1, mu=1)
        found = integrate.solve_ivp(
            lambda t, y: d * (matrix @ y), (0, 1), start, "BDF", jac=pattern, rtol=1e-7, atol=1e-9
        )
        return banded[-1, 3] + found.y[3, -1]

    assert s2s.grad(diffused)(1.0) == near(2 * (matrix @ linalg.expm(matrix) @ start)[3], 1e-4)


def test_an_integral_with_a_huge_parameter():
    def model(k):
        return integrate.quad(lambda t: np.exp(-k / 1e12 * t) / np.sqrt(t), 0, np.inf)[0]

    assert s2s.grad(model)(1e12) == near(-0.5e-12 * math.pi**0.5, 1e-7)
    assert s2s.grad(s2s.grad(model))(1e12) == near(0.75e-24 * math.pi**0.5, 1e-7)


def test_a_derivative_whose_parts_cancel():
    slope = s2s.grad(lambda a: integrate.quad(lambda t: 1 + a * math.sin(t), -1, 1)[0])(0.7)
    assert abs(slope) < 1e-13


FAILURES = {
    "blow-up": lambda a: integrate.solve_ivp(lambda t, y: a * y * y, (0, 5), [1.0]).y[0, -1],
    "steps": lambda a: integrate.odeint(lambda y, t: [y[1], -a * y[0]], [1, 0], [0, 1e3])[-1, 0],
    "integral": lambda a: integrate.quad(lambda t: a / t, 0, 1)[0],
    "its derivative": lambda a: integrate.quad(lambda t: 1 / np.sqrt(a - t), 0, a)[0],
    "iterations": lambda a: optimize.bisect(lambda x: x**3 - a, 0, 2, maxiter=10, disp=False),
    "predicate": lambda a: optimize.bisect(lambda x: 1.0 if x * x > a else -1.0, 0, 3),
    "jump": lambda a: optimize.brentq(lambda x: 100 * (x - 0.7) + np.sign(x - a) / 2, 0, 2),
    "double root": lambda a: optimize.newton(lambda x: (x - 1) ** 2 - (a - 0.7), 2.0, maxiter=99),
    "residual": lambda a: optimize.root(lambda x: x * x + a, [0.0], method="lm").fun[0],
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FAILURES)
def test_a_failed_solve_is_refused_at_its_line(name):
    with pytest.raises(s2s.CompileError, match=AT_THE_CALL + "no derivative"):
        s2s.grad(FAILURES[name])(0.7)


def test_the_model_may_handle_a_failed_ode_but_cannot_catch_the_refusal():
    def handled(k):
        found = integrate.solve_ivp(lambda t, y: k * y * y, (0, 5), [1.0])
        return found.y[0, -1] if found.success else 3 * k

    def caught(k):
        try:
            return FAILURES["blow-up"](k)
        except Exception:
            return 3 * k

    assert s2s.grad(handled)(0.7) == 3.0
    with pytest.raises(s2s.CompileError, match="The solve failed"):
        s2s.jvp(caught)(0.7, tangents=1.0)
