"""A jump that a parameter moves is refused, however it is spelled. A continuous switch is not."""

import math

import numpy as np
import pytest
from scipy import integrate, interpolate, special

import s2s

KNOTS, LEVELS = np.arange(5.0), np.array([1.0, 3.0, 0.5, 2.0, 4.0])
STEPS = interpolate.interp1d(KNOTS, LEVELS, kind="previous")


def slope_of_integral(integrand):
    return s2s.grad(lambda a: integrate.quad(integrand, 0, 2, (a,), limit=200)[0])(0.7)


def nested(t, a, depth):
    return float(t > a) if depth == 0 else a * nested(t, a, depth - 1)


def by_index(t, a):
    k = int(t + a)
    return LEVELS[k] + (t + a - k) * (LEVELS[k + 1] - LEVELS[k])


JUMPS = {
    "index": lambda t, a: LEVELS[int(t / a)],
    "remainder": lambda t, a: t % a,
    "fraction": lambda t, a: math.modf(t + a)[0],
    "table": lambda t, a: STEPS(t + a),
    "order": lambda t, a: sorted([(a, 2.0), (t, 1.0)], reverse=True)[1][1],
    "no rule": lambda t, a: np.where(special.struve(0, t * a) > 0.3, 1.0, 0.0),
    "recursion": lambda t, a: nested(t, a, 2),
    "small": lambda t, a: 100 * math.sin(a * t) + 1e-5 * (t > a),
    "quotient": lambda t, a: (t - a) / math.sqrt((t - a) ** 2),
    "pole": lambda t, a: math.log(abs(t - a)),
}


@pytest.mark.parametrize("name", JUMPS)
def test_a_moving_jump_in_an_integrand_is_refused(name):
    with pytest.raises(s2s.CompileError, match=r"(?s)test_jumps.py:\d+:\d+: .*may jump"):
        slope_of_integral(JUMPS[name])


@pytest.mark.parametrize(
    ("integrand", "expected"),
    [
        (by_index, np.interp(2.7, KNOTS, LEVELS) - np.interp(0.7, KNOTS, LEVELS)),
        (lambda t, a: (t - a) ** 2 if t > a else 0.0, -(1.3**2)),
        (lambda t, a: max(a if t > 1 else 0.0, 0.1), 1.0),  # it jumps, but always at 1
        (
            lambda t, a: (t - a) / (1 - math.exp(a - t)),
            0.7 / math.expm1(0.7) + 1.3 / math.expm1(-1.3),
        ),
    ],
)
def test_a_switch_without_a_moving_jump_is_differentiated(integrand, expected):
    assert slope_of_integral(integrand) == pytest.approx(expected, rel=1e-7)


def test_a_jump_in_the_outer_variable_is_refused():
    with pytest.raises(s2s.CompileError, match="may jump"):
        s2s.grad(lambda a: integrate.dblquad(lambda y, x: y * (x < a), 0, 1, 0, 1)[0])(0.7)


def test_friction_is_refused_only_if_the_motion_turns():
    def position(k, end):
        def rate(t, y):
            return [y[1], -k * y[0] - 0.2 * math.copysign(1.0, y[1])]

        return integrate.solve_ivp(rate, (0, end), [0.0, 1.0], rtol=1e-8, atol=1e-10).y[0, -1]

    def exact(k):
        return math.sin(0.5 * k**0.5) / k**0.5 + 0.2 / k * (math.cos(0.5 * k**0.5) - 1)

    slope = s2s.grad(position)
    assert slope(1.5, 0.5) == pytest.approx((exact(1.5001) - exact(1.4999)) / 2e-4, rel=1e-6)
    with pytest.raises(s2s.CompileError, match="may jump"):
        slope(1.5, 2.0)
