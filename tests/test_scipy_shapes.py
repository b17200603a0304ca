"""Special functions, differentiated in their shapes and orders, against mpmath."""

import mpmath
import numpy as np
import pytest
from scipy import special

import s2s

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def student(df, t):
    tail = mpmath.betainc(df / 2, 0.5, 0, df / (df + t * t), regularized=True) / 2
    return tail if t < 0 else 1 - tail


# Each function in mpmath, and points: whole shapes, far tails, and very large or small shapes.
CASES = {
    "gammainc": (
        lambda a, x: mpmath.gammainc(a, 0, x, regularized=True),
        [(2, 1.5), (0.01, 1e-9), (0.01, 3.9), (3, 4), (40, 0.5), (1e4, 1e4 + 3)],
    ),
    "gammaincc": (
        lambda a, x: mpmath.gammainc(a, x, regularized=True),
        [(1, 5), (2.5, 300), (0.01, 4.1), (1e4, 1e4 + 5)],
    ),
    "betainc": (
        lambda a, b, x: mpmath.betainc(a, b, 0, x, regularized=True),
        [(1, 1, 0.3), (2, 3, 0.9), (0.02, 0.1, 0.5), (30, 2, 1e-4), (300, 500, 0.38)],
    ),
    "stdtr": (student, [(3, -1e30), (0.5, 0.01), (4, 2.5), (200, -1.7)]),
    "kv": (mpmath.besselk, [(1.3, 1e-8), (-2.2, 0.7), (0.01, 3), (6.1, 2), (50.5, 300)]),
    "iv": (mpmath.besseli, [(0, 1), (2.5, 1e-3), (-0.4, 2), (1, 600)]),
    "jv": (mpmath.besselj, [(0, 1), (2.5, 40), (30, 2)]),
    "yv": (mpmath.bessely, [(0.3, 1), (2.5, 40), (7.2, 0.1)]),
}


def exact(name, orders):
    function, points = CASES[name]
    with mpmath.workdps(40):
        return [
            float(mpmath.diff(function, [mpmath.mpf(x) for x in point], orders, h=1e-12))
            for point in points
        ]


def arguments(name):
    return np.array(CASES[name][1], float).T


@pytest.mark.parametrize("name", CASES)
def test_first_derivatives(name):
    function, args = getattr(special, name), arguments(name)
    found = s2s.grad(lambda p: np.sum(function(*p)), backend="numpy")(args)
    for slopes, orders in zip(found[:-1], np.eye(len(args), dtype=int).tolist()):
        np.testing.assert_allclose(slopes, exact(name, orders), rtol=2e-10)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_second_derivatives(name):
    function, args = getattr(special, name), arguments(name)
    tangents, units = np.zeros_like(args), np.eye(len(args), dtype=int)
    tangents[0] = 1
    found = s2s.hvp(lambda p: np.sum(function(*p)), backend="numpy")(args, tangents=tangents)
    for k, (slopes, orders) in enumerate(zip(found, (units + units[0]).tolist())):
        kept = np.abs(args[k]) > 1e-7  # mpmath's step is too long for the others
        kept &= np.abs(args[k]) < 1e7
        np.testing.assert_allclose(slopes[kept], np.array(exact(name, orders))[kept], rtol=1e-7)


@pytest.mark.slow
def test_the_ends_of_the_range_do_not_move():
    def f(a):
        ends, unit = np.array([0, np.inf]), np.array([0.0, 1.0])
        found = special.gammainc(a, ends) + special.betainc(a, a, unit) + special.fdtr(a, a, ends)
        return found + special.stdtr(a, ends) + special.betaincinv(a, 2, unit)

    for a in (0.5, 3.0):
        np.testing.assert_array_equal(s2s.jacobian(f)(a), 0)


def test_slopes_where_a_ratio_is_out_of_range():
    assert s2s.grad(special.rel_entr)(1e-200, 1e200) == pytest.approx(1 - 400 * np.log(10))
    assert s2s.grad(np.arctan2, (0, 1))(1.0, np.inf) == (0, 0)
    np.testing.assert_array_equal(s2s.jacobian(lambda x: np.arctan2(-np.inf, x))(np.ones(2)), 0)
