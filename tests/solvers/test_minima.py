"""The minimisers that SciPy finds, against closed forms and finite differences."""

import numpy as np
import pytest
from scipy import optimize

import s2s

slow = pytest.mark.slow
TIMES = np.linspace(0, 4, 12)
NOISY = 2 * np.exp(-0.8 * TIMES) + 0.1 * np.sin(7 * TIMES)
EXACT = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}


def differences(f, x, step=1e-4):
    return np.stack([(f(x + d) - f(x - d)) / (2 * step) for d in step * np.eye(len(x))], axis=-1)


def ridge(weight):
    return optimize.minimize(
        lambda x: (x[0] - 1) ** 2 + weight * x[0] ** 2, np.zeros(1), jac="3-point"
    )


def test_a_minimiser_and_the_least_value():
    # They are 1 / (1 + w) and w / (1 + w).
    assert s2s.grad(lambda w: 3 * ridge(w).x[0] + ridge(w)["fun"])(1.0) == pytest.approx(-0.5, 1e-5)


@slow
def test_second_derivatives_along_a_curved_constraint():
    def nearest(a):
        circle = {"type": "eq", "fun": lambda x, r: x @ x - r * r, "args": (a,)}
        found = optimize.minimize(
            lambda x: (x[0] - a) ** 2 + (x[1] - 2) ** 2, [1.0, 1.0], constraints=circle, tol=1e-14
        )
        return found.x[0] + found.fun

    def exact(a):
        return a * a / np.hypot(a, 2) + (np.hypot(a, 2) - a) ** 2

    got, want = (s2s.jvp(s2s.grad(f))(1.5, tangents=1.0) for f in (nearest, exact))
    assert got == pytest.approx(want, rel=1e-5)


@slow
@pytest.mark.filterwarnings("ignore")
def test_bounds_that_hold_and_move_with_each_method():
    def model(p, method):
        def f(x):
            return (x[0] - p[0]) ** 2 + (x[1] - x[0]) ** 2 + (x[2] + p[0]) ** 2

        bounds = [(None, p[1]), (-5, None), (0, 9)]
        found = optimize.minimize(f, [0.0, 0.0, 1.0], method=method, bounds=bounds, tol=1e-10)
        return found.x @ [1.0, 10.0, 100.0] + found.fun

    slope = s2s.grad(lambda p, methods, k: model(p, methods[k]))
    methods = ["L-BFGS-B", "SLSQP", "trust-constr", "Powell", "TNC"]
    for k in range(len(methods)):
        assert slope(np.array([2.0, 1.0]), methods, k) == pytest.approx([6, 9], abs=1e-2)
        assert slope(np.array([0.5, 1.0]), methods, k) == pytest.approx([12, 0], abs=1e-2)


BUDGET = optimize.LinearConstraint(np.ones(3), 1, 1)


@slow
def test_a_portfolio_under_constraints_of_each_form():
    def weights(returns):
        cap = {"type": "ineq", "fun": lambda w: 0.6 - w[0] - 0.1 * returns[1] * w[1] ** 2}
        found = optimize.minimize(
            lambda w: (w @ w - returns @ w, 2 * w - returns),
            np.full(3, 1 / 3),
            jac=True,
            bounds=optimize.Bounds(0, 1),
            constraints=[BUDGET, cap],
            tol=1e-15,
        )
        return found.x

    slopes = s2s.jacobian(weights, mode="forward")
    for returns in np.array([[0.5, 0.3, 0.2], [2.0, 0.9, 0.7], [0.5, 0.4, -3.0]]):
        assert slopes(returns) == pytest.approx(differences(weights, returns), abs=1e-4)


@slow
def test_one_unknown():
    def model(a, top):
        free = optimize.minimize_scalar(lambda x, a: np.cosh(x - a * a), args=(a,)).x
        return free + optimize.minimize_scalar(lambda x: -a * x, bounds=(0, top)).fun

    assert s2s.grad(model, (0, 1))(1.5, 2.0) == pytest.approx((3 - 2, -1.5), rel=1e-4)


@slow
@pytest.mark.parametrize("loss", ["linear", "huber"])
def test_least_squares(loss):
    def model(p):
        def residuals(q, shift):
            return q[0] * np.exp(-q[1] * TIMES) + shift - NOISY

        found = optimize.least_squares(
            residuals, [1, 1], "cs", (0, [p[1], 9]), loss=loss, f_scale=p[2], args=(p[0],), **EXACT
        )
        return found.x[1] + found.cost + found.fun[3] + (found.jac[2, 1] if loss == "linear" else 0)

    p = np.array([0.05, 1.8, 0.06])
    assert s2s.grad(model)(p) == pytest.approx(differences(model, p), rel=1e-3, abs=1e-6)


@slow
def test_curve_fit_in_its_data_and_with_its_covariance():
    def model(p):
        best, covariance = optimize.curve_fit(
            lambda t, a, k: a * np.exp(-k * t),
            p[0] * TIMES,
            NOISY + p[1],
            sigma=1 + p[2] * TIMES,
            **EXACT,
        )
        return best[1] + np.sqrt(covariance[1, 1])

    p = np.array([1.1, 0.1, 0.3])
    assert s2s.grad(model)(p) == pytest.approx(differences(model, p, 1e-3), rel=1e-3)


def stopped_early(a):
    return optimize.minimize(lambda x: np.cosh(x[0] - a), [4.0], options={"maxiter": 1}).x[0]


def valley(a):
    return optimize.minimize(lambda x: (x[0] + x[1] - a) ** 2 + a * a, [0.0, 0.0])


FAILURES = {
    "stopped early": stopped_early,
    "a kink": lambda a: optimize.minimize_scalar(lambda x: (x - a / 1e3) ** 2 + abs(x) / 100).x,
    "a summit": lambda a: optimize.minimize(lambda x: np.cos(x[0] - a), [0.7]).x[0],
    "a valley": lambda a: valley(a).x[0],
}


@slow
@pytest.mark.parametrize("name", FAILURES)
def test_what_is_no_smooth_minimum_is_refused(name):
    with pytest.raises(s2s.CompileError, match=r"(?s)test_minima.py:\d+:\d+: .*did not converge"):
        s2s.grad(FAILURES[name])(0.7)


@slow
def test_the_floor_of_a_valley_has_a_derivative():
    assert s2s.grad(lambda a: valley(a).fun)(0.7) == pytest.approx(1.4, rel=1e-5)
