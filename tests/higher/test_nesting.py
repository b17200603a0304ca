"""Derivatives of derivatives, against closed forms and finite differences."""

import math
import tracemalloc
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from support import assert_close, check

import s2s

X = np.array([0.4, 1.3, 0.7, 1.1])
Pair = namedtuple("Pair", "a b")


@dataclass
class Spring:
    stiffness: float
    rest: np.ndarray


def test_fourth_derivative_of_tanh():
    derivative, t = np.tanh, np.tanh(0.7)
    for _ in range(4):
        derivative = s2s.grad(derivative)
    assert derivative(0.7) == pytest.approx(8 * t * (1 - t**2) * (2 - 3 * t**2), rel=1e-13)


def test_perturbations_are_not_confused():
    def reverse(x):
        return x * s2s.grad(lambda y: x + y)(1.0)

    def forward(x):
        return x * s2s.jvp(lambda y: x + y)(1, tangents=1.0)[1]

    def same_variable(x):
        return s2s.grad(lambda y: x * y * y)(x)

    for f in (reverse, forward):
        assert s2s.grad(f)(1.0) == 1
        assert s2s.jvp(f)(1.0, tangents=1.0)[1] == 1
    assert s2s.grad(same_variable)(3.0) == 12


def vectorised(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def looped(x):
    total = 0.0
    for i in range(len(x)):
        total = math.sin(total) + x[i] * x[i - 1]
    return total


def mutated(x):
    u = np.zeros(len(x))
    for _ in range(3):
        u[1:-1] += 0.3 * x[1:-1] * np.cos(u[2:] + u[:-2])
        u[0] = u[1] * x[0]
    return u @ x


def writes_argument(x):
    x[0] *= x[1]
    view = x[1:]
    view *= x[0]
    return np.sum(x**2)


def branching(x):
    total, k = 1.0, 0
    while total < 6:
        if x[k % 4] > 1:
            total *= x[k % 4]
        else:
            total += np.exp(x[k % 4])
        k += 1
    return total


def listed(x):
    states = [x[0]]
    for value in x:
        states.append(states[-1] * np.sin(value))
    return sum(s * s for s in states)


def gathered(x):
    picked = x[np.array([0, 2, 2])]
    return np.max(np.where(picked > 0.5, np.sqrt(picked), picked**3)) * np.mean(x / x[1])


def solved(x):
    a = np.outer(x, x) + np.eye(4)
    return np.sum(np.linalg.solve(a, np.tanh(a @ x)))


MODELS = [vectorised, looped, mutated, writes_argument, branching, listed, gathered, solved]


@pytest.mark.parametrize("f", MODELS)
def test_both_modes_over_reverse(f):
    check(s2s.grad(f), X)


@pytest.mark.parametrize("f", MODELS)
def test_both_modes_over_forward(f):
    def slope(x, v):
        return s2s.jvp(f)(x, tangents=v)[1]

    check(slope, X, X[::-1].copy(), ahead=False)


@pytest.mark.slow
@pytest.mark.parametrize("f", [vectorised, mutated, listed])
def test_a_pullback_can_be_called_twice(f):
    def twice(x, c):
        value, pullback = s2s.vjp(f)(x)
        return pullback(c) * pullback(value)

    check(twice, X, 0.8, ahead=False)


def test_a_loop_of_element_writes_saves_numbers_and_not_arrays():
    def f(x):
        u, total = x.copy(), 0.0
        for i in range(1, len(x)):
            u[i] = np.sin(u[i - 1]) * x[i]
            total += x[i - 1] ** 2
        return total + u @ x

    def peak(n):
        tracemalloc.start()
        second(np.ones(n))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    second = s2s.vjp(s2s.grad(f))
    second(X)
    # Python reuses up to 2,000 tuples, which hides part of a shorter tape.
    assert peak(10_000) < 3 * peak(5000)  # saving arrays would make it 4


@pytest.mark.slow
def test_third_order_through_a_loop():
    def curvature(x):
        return np.sum(s2s.grad(mutated)(x) ** 2)

    check(s2s.grad(curvature), X, ahead=False)


@pytest.mark.slow
def test_inner_derivative_in_a_loop_without_types():
    def descend(x, rate):
        def energy(y):
            return np.sum(np.cos(y) * x)

        y = x
        for _ in range(3):
            y = y - rate * s2s.grad(energy)(y)
        return np.sum(y * y)

    check(descend, X, 0.1)


def test_containers():
    def energy(p):
        pair, spring, rest = p["pair"], p["spring"], p["rest"]
        return pair.a * spring.stiffness**2 * np.sum((pair.b - spring.rest) ** 3) * rest[0] ** 2

    check(s2s.grad(energy), {"pair": Pair(0.5, X), "spring": Spring(2.0, X**2), "rest": [0.3, 1.0]})


def test_a_dict_that_gains_a_key():
    def f(x, entries):
        entries["new"] = x
        return entries["new"] ** 3 * entries["old"]

    check(s2s.grad(f, (0, 1)), 0.7, {"old": 1.5})


def test_a_result_that_passes_through_a_nonlocal():
    def f(x):
        total = x

        def step():
            nonlocal total
            total = total * x

        step()
        step()
        return total

    assert s2s.hvp(f)(2.0, tangents=1.0) == 12


def test_wrt_by_name_keyword_and_tuple():
    def f(x, y, *, z=1.0):
        return x**2 * y**3 * z**2

    def outer(t):
        dx, dz = s2s.grad(f, (0, "z"))(t, y=2, z=t)
        return dx + dz + s2s.grad(f, "y")(t, 2.0)

    assert s2s.grad(outer)(1.5) == pytest.approx(96 * 1.5**2 + 24 * 1.5)
    assert s2s.grad(s2s.grad(f, "x"), "y")(1.5, 2.0) == pytest.approx(36)


def test_stop_gradient_holds_at_every_level_and_aux_at_one():
    def stopped(x):
        return s2s.grad(lambda y: y * s2s.stop_gradient(x * y) + y * s2s.stop_gradient(x))(x)

    def through_aux(x):
        return s2s.grad(lambda y: (y * y, y**3), has_aux=True)(x)[1]

    assert s2s.grad(stopped)(2.0) == 0
    assert s2s.grad(through_aux)(2.0) == 12


def at_its_minimum(x):
    return np.sum((np.where(x > 0, np.sqrt(x), 0.0)[1:] - 1) ** 2)


def test_a_gradient_that_is_zero_by_accident_still_varies():
    x = np.array([0.0, 1.0, 1.0])
    assert_close(s2s.jvp(s2s.grad(at_its_minimum))(x, tangents=np.ones(3))[1], x / 2)
    assert_close(s2s.vjp(s2s.grad(at_its_minimum))(x)[1](np.ones(3)), x / 2)


def test_the_inner_function_is_part_of_the_cache_key():
    def second(f):
        return s2s.grad(s2s.grad(f))(2.0)

    assert second(lambda x: x**2) == 2
    assert second(lambda x: x**3) == 12


def test_a_missing_derivative_is_refused_even_where_the_gradient_is_zero():
    def through(x):
        return np.sum((float(str(x[0])) * (x - 1))[1:])

    def logged(x):
        history = [x[0], float(str(x[0]))]
        return history[0] ** 3 if len(history) == 2 else 0.0

    with pytest.raises(s2s.CompileError):
        s2s.hessian(through)(np.ones(2))
    assert s2s.hessian(logged)(np.ones(2))[0, 0] == 6


def test_effects_happen_once(capsys):
    def loud(x):
        print("called")
        return x**3

    assert s2s.grad(s2s.grad(loud))(2.0) == 12
    assert capsys.readouterr().out == "called\n"


SETTINGS = {"shape": "square"}


class Cubic:
    def __init__(self):
        SETTINGS["shape"] = "cube"


def configured(x):
    return x**2 if SETTINGS["shape"] == "square" else x**3


def configures_first(x):
    Cubic()
    return configured(x)


def configures_outside(x):
    Cubic()
    return s2s.grad(configured)(x)


def assigns_outside(x):
    SETTINGS["shape"] = "cube"
    return s2s.grad(configured)(x)


@pytest.mark.parametrize("f", [s2s.grad(configures_first), configures_outside, assigns_outside])
def test_an_inner_derivative_sees_a_global_that_has_just_changed(f):
    SETTINGS["shape"] = "square"
    assert s2s.grad(f)(2.0) == 12.0
