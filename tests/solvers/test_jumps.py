"""A jump that a parameter moves gets its term, however it is spelled, or else is refused."""

import bisect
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


# Each integrand, and the derivative of its integral over (0, 2) at a = 0.7.
JUMPS = {
    "index": (lambda t, a: LEVELS[int(t / a)], (1 - 3) + 2 * (3 - 0.5)),
    "remainder": (lambda t, a: t % a, 2 * 0.7 - 2 * 0.6),
    "table": (lambda t, a: STEPS(t + a), 0.5 - 1),
    "quotient": (lambda t, a: (t - a) / math.sqrt((t - a) ** 2), -2),
    "small": (lambda t, a: 100 * t + 1e-5 * (t > a), -1e-5),
}
MORE_JUMPS = {
    "fraction": (lambda t, a: math.modf(t + a)[0] * t, 2 - 0.3 - 1.3),
    "recursion": (lambda t, a: nested(t, a, 2), 2 * 0.7 * 1.3 - 0.7**2),
    "sign": (lambda t, a: np.sign(t * t - a), -(0.7**-0.5)),
    "bisect": (lambda t, a: LEVELS[bisect.bisect([a, 2 * a], t)], (1 - 3) + 2 * (3 - 0.5)),
    "digitize": (lambda t, a: LEVELS[np.digitize(t, a * KNOTS[1:])], (1 - 3) + 2 * (3 - 0.5)),
    "argmax": (lambda t, a: LEVELS[np.argmax(np.array([a, t, -1.0]))], 1 - 3),
    "together": (lambda t, a: (t > a) + 10 * (t > 2.1 - 2 * a) + 100 * (t > 0.7), -1 + 20),
}


@pytest.mark.parametrize(
    "name", [*JUMPS, *(pytest.param(name, marks=pytest.mark.slow) for name in MORE_JUMPS)]
)
def test_a_moving_jump_in_an_integrand_gets_its_term(name):
    integrand, expected = (JUMPS | MORE_JUMPS)[name]
    assert slope_of_integral(integrand) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("integrand", "cause"),
    [
        (lambda t, a: sorted([(a, 2.0), (t, 1.0)], reverse=True)[1][1], "cannot locate"),
        (lambda t, a: np.where(special.itj0y0(t * a)[0] > 0.3, 1.0, 0.0), "locate|itj0y0"),
        (lambda t, a: math.log(abs(t - a)), "is infinite"),
    ],
)
def test_a_jump_that_cannot_be_located_is_refused(integrand, cause):
    with pytest.raises(s2s.CompileError, match=rf"(?s)test_jumps.py:\d+:\d+: .*({cause})"):
        slope_of_integral(integrand)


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


@pytest.mark.slow
def test_a_jump_in_the_outer_variable():
    slope = s2s.grad(lambda a: integrate.dblquad(lambda y, x: y * (x < a), 0, 1, 0, 1)[0])
    assert slope(0.7) == pytest.approx(0.5)


@pytest.mark.slow
def test_a_jump_at_a_limit_that_moves_with_it():
    def area(a):
        return integrate.quad(lambda t: np.heaviside(a - t, 0.5) * t, a, 0)[0]

    assert s2s.grad(area)(0.7) == pytest.approx(-0.7)


@pytest.mark.slow
def test_a_second_derivative_passes_a_kink_but_no_jump():
    def ramp(k):
        return integrate.quad(lambda t: t * max(t - k, 0.0), 0, 1, points=[k])[0]

    def filled(k):
        return final(lambda t, y: [t * max(t - k, 0.0)], [0.0], 1.0)

    def second(model):
        return s2s.jvp(lambda a: s2s.jvp(model)(a, tangents=1.0)[1])(0.3, tangents=1.0)[1]

    def dosed(onset):
        return final(lambda t, y: (t > onset) - y, [0.0], 1.0)

    for model in (ramp, filled):
        assert second(model) == pytest.approx(0.3)
    for model in (dosed, lambda a: integrate.quad(lambda t: t * (t > a), 0, 1)[0]):
        with pytest.raises(s2s.CompileError, match="no second derivative"):
            second(model)


def final(rate, start, end, method="RK45"):
    return integrate.solve_ivp(rate, (0, end), start, method, rtol=1e-9, atol=1e-11).y[0, -1]


def test_friction_that_turns_and_friction_that_sticks():
    def position(friction, start, end):
        def rate(t, y):
            return [y[1], -y[0] - friction * np.sign(y[1])]

        found = integrate.solve_ivp(rate, (0, end), [start, 0.0], rtol=1e-5, atol=1e-5)
        return found.y[0, -1]

    # Each half swing is about a centre at ±friction, and ends 2 * friction nearer to zero.
    slope = s2s.grad(position)
    assert slope(0.2, 2.0, 4.0) == pytest.approx(-1 - 3 * math.cos(4.0), rel=1e-2)
    with pytest.raises(s2s.CompileError, match="back and forth"):
        slope(0.2, 0.5, 3.2)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["RK45", "DOP853", "BDF", "LSODA"])
def test_an_onset_in_both_modes_and_directions(method):
    def dosed(onset, end):
        return final(lambda t, y: np.heaviside(onset - t, 0.5) - y, [0.0], end, method)

    slope = s2s.grad(dosed, (0, 1))
    assert slope(1.0, 2.0) == pytest.approx((math.exp(-1), math.exp(-2) - math.exp(-1)), 1e-6)
    assert slope(-1.0, -2.0) == pytest.approx((-math.exp(1), math.exp(1)), 1e-6)
    assert sum(slope(1.0, 1.0)) == pytest.approx(math.exp(-1), 1e-6)  # the end moves with the jump
    if method == "RK45":
        assert s2s.jvp(dosed)(1.0, 2.0, tangents=1.0)[1] == pytest.approx(math.exp(-1), 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("count", [3, 36, 50])  # by tangents, by the adjoint, and for many states
def test_equal_onsets_each_get_their_own_term(count):
    weights = np.arange(1.0, count + 1)

    def total(onsets):
        found = integrate.solve_ivp(
            lambda t, y: (t < onsets) - y, (0, 2), np.zeros(count), rtol=1e-8, atol=1e-10
        )
        return weights @ found.y[:, -1]

    onsets = np.where(weights > 3, 1.5, 1.0)
    assert s2s.grad(total)(onsets) == pytest.approx(weights * np.exp(onsets - 2), rel=1e-5)
