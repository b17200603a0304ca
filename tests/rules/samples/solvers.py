"""SciPy's root finders and integrators. `tests/solvers` tests their options and refusals."""

import numpy as np
from sampling import positive, row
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
]
