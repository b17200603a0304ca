"""SciPy's solvers and integrators. `tests/solvers` tests their options and refusals."""

import numpy as np
from sampling import form, positive, row
from scipy import integrate, optimize

_TIMES = np.array([0.0, 0.4, 1.0])
_TIGHT = {"rtol": 1e-11, "atol": 1e-12}


def excess(x, a):
    return x**3 + x - a


def decay(t, y, rate):
    return -rate * y * y


def bracketed(solver):
    def caller(a):
        return solver(excess, 0, 3, args=(a,), xtol=1e-14)

    return caller


def by_newton(a):
    return optimize.newton(excess, 1.0, args=(a,), tol=1e-13)


def by_root_scalar(a):
    return optimize.root_scalar(excess, (a,), bracket=(0, 3), xtol=1e-14).root


def by_fsolve(a):
    return optimize.fsolve(excess, np.ones(2), (a,), xtol=1e-12)


def by_root(a):
    return optimize.root(excess, np.ones(2), (a,), tol=1e-12).x


def by_fixed_point(a):
    return optimize.fixed_point(lambda x: np.sqrt(a + x), np.ones(2), xtol=1e-13)


def by_quad(a, upper):
    return integrate.quad(excess, 0, upper, args=(a,))[0]


def by_dblquad(a, upper):
    return integrate.dblquad(lambda y, x: excess(x * y, a), 0, 1, 0, upper)[0]


def by_solve_ivp(y0, rate):
    return integrate.solve_ivp(decay, (0, 1), y0, t_eval=_TIMES, args=(rate,), **_TIGHT).y


def by_odeint(y0, rate):
    return integrate.odeint(decay, y0, _TIMES, (rate,), tfirst=True, **_TIGHT)


# Each of these passes the arguments that the callers above leave out.


def brenth_in_full(a):
    return optimize.brenth(excess, 0, 3, (a,), xtol=1e-14, full_output=True)[1].root


def brentq_by_position(a):
    return optimize.brentq(excess, 0, 3, (a,), 1e-14, 1e-14, 100, True)[0]


def slope(x, a):
    return 3 * x**2 + 1


def with_jacobian(x, a):
    return excess(x, a), np.diag(slope(x, a))


def newton_in_full(a):
    return optimize.newton(excess, np.ones(2), slope, (a,), tol=1e-13, full_output=True).root


def root_scalar_with_slope(a):
    return optimize.root_scalar(lambda x: (excess(x, a), slope(x, a)), x0=1.0, fprime=True).root


def fsolve_in_full(a):
    return optimize.fsolve(excess, np.ones(2), (a,), None, True, xtol=1e-12)[0]


def root_in_full(a):
    found = optimize.root(with_jacobian, np.ones(2), (a,), "lm", True, tol=1e-13)
    return found.x + found.fun


def fixed_point_in_full(a):
    return optimize.fixed_point(lambda x, a: np.sqrt(a + x), 1.0, (a,), 1e-13)


def quad_in_full(a):
    options = {"weight": "cos", "wvar": 2.0, "complex_func": False}
    return integrate.quad(excess, 0, 1, (a,), True, **options)[0]


def dblquad_in_full(a):
    return integrate.dblquad(lambda y, x, a: a * a * x * y, 0, 1, 0, 1, (a,), epsabs=1e-10)[0]


def solve_ivp_in_full(rate):
    found = integrate.solve_ivp(
        decay,
        (0, 1),
        [1.0],
        "DOP853",
        dense_output=True,
        events=None,
        vectorized=True,
        args=(rate,),
        rtol=1e-11,
        atol=1e-12,
    )
    return found.sol(0.4)


def odeint_in_full(rate):
    found = integrate.odeint(lambda y, t: -rate * y, 1.0, _TIMES, (), None, 0, True, **_TIGHT)
    return found[0]


def bowl(x, a):
    return np.sum(np.cosh(x - a) + 0.1 * x * x)


def bowl_and_slope(x, a):
    return bowl(x, a), np.sinh(x - a) + 0.2 * x


def by_minimize(a):
    return optimize.minimize(bowl_and_slope, np.ones(2), (a,), "BFGS", True, tol=1e-11).x


def within_bounds(a):
    bounds = optimize.Bounds(-9, a, False)
    return optimize.minimize(lambda x: -x[0], np.zeros(1), bounds=bounds, constraints=()).x


def below_a_line(a):
    line = optimize.LinearConstraint(np.ones((1, 1)) * a, -9, 1, False)
    return optimize.minimize(lambda x: -x[0], np.zeros(1), constraints=line).x


def below_a_curve(a):
    curve = optimize.NonlinearConstraint(lambda x: x**3 + x, -9, a, "cs", None, False)
    return optimize.minimize(lambda x: -x[0], np.zeros(1), constraints=curve, tol=1e-14).x


def by_minimize_scalar(a):
    return optimize.minimize_scalar(bowl, (0, 1), None, (a,), tol=1e-12).fun


def by_least_squares(a):
    def residuals(x, a, power):
        return x**power - a * (1 + _TIMES)

    given = {"args": (a,), "kwargs": {"power": 3}, "xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
    return optimize.least_squares(residuals, np.ones(1), "cs", (0, 9), **given).x


def by_curve_fit(a):
    given = {"bounds": (-9, 9), "full_output": True, "jac": "cs", "ftol": 1e-15, "gtol": 1e-15}
    data = _TIMES, np.exp(a * _TIMES)
    return optimize.curve_fit(lambda t, k: k * t, *data, [1.0], 1 + _TIMES, True, **given)[0]


def solver_form(solver, caller):
    return form(solver, positive()).through(caller).only("first_order")


def solver_row(solver, caller, *args):
    checks = ("first_order", "unknown_types", "second_order", "numba")
    return row(solver, *args).through(caller).only(*checks)


_BRACKETING = (optimize.brentq, optimize.brenth, optimize.bisect, optimize.ridder, optimize.toms748)
ROWS = [
    *(solver_row(solver, bracketed(solver), positive()) for solver in _BRACKETING),
    solver_row(optimize.newton, by_newton, positive()),
    solver_row(optimize.root_scalar, by_root_scalar, positive()),
    solver_row(optimize.fsolve, by_fsolve, positive(2)),
    solver_row(optimize.root, by_root, positive(2)),
    solver_row(optimize.fixed_point, by_fixed_point, positive(2)),
    solver_row(integrate.quad, by_quad, positive(), positive()),
    solver_row(integrate.dblquad, by_dblquad, positive(), positive()),
    solver_row(integrate.solve_ivp, by_solve_ivp, positive(2), positive()),
    solver_row(integrate.odeint, by_odeint, positive(2), positive()),
    solver_form(optimize.minimize, by_minimize),
    solver_form(optimize.minimize, within_bounds),
    solver_form(optimize.minimize_scalar, by_minimize_scalar),
    solver_form(optimize.least_squares, by_least_squares),
    solver_form(optimize.curve_fit, by_curve_fit),
    solver_form(optimize.Bounds, within_bounds),
    solver_form(optimize.LinearConstraint, below_a_line),
    solver_form(optimize.NonlinearConstraint, below_a_curve),
    solver_form(optimize.brenth, brenth_in_full),
    solver_form(optimize.brentq, brentq_by_position),
    solver_form(optimize.newton, newton_in_full),
    solver_form(optimize.root_scalar, root_scalar_with_slope),
    solver_form(optimize.fsolve, fsolve_in_full),
    solver_form(optimize.root, root_in_full),
    solver_form(optimize.fixed_point, fixed_point_in_full),
    solver_form(integrate.quad, quad_in_full),
    solver_form(integrate.dblquad, dblquad_in_full),
    solver_form(integrate.solve_ivp, solve_ivp_in_full),
    solver_form(integrate.odeint, odeint_in_full),
]
