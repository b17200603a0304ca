"""Objects, containers and views in a loop: all of it is one kernel, and the gradient is right."""

import math
from dataclasses import InitVar, dataclass, field, replace
from typing import NamedTuple

import numba
import numpy as np
import pytest
from emulation import emulated
from numba.experimental import jitclass

import s2s

P, YS = np.array([0.5, 0.7]), np.array([0.1, 0.6, 0.2, 0.9, 0.4])


def differences(f, x, *rest, step=1e-6):
    nudges = step * np.eye(x.size).reshape(x.size, *x.shape)
    slopes = [(f(x + d, *rest) - f(x - d, *rest)) / (2 * step) for d in nudges]
    return np.reshape(slopes, x.shape)


def in_one_kernel(f, *args):
    with emulated() as kernels:
        found = s2s.value_and_grad(f, backend="numba")(*args)
    assert kernels.did_the_work and len(kernels.ran) == 1
    assert found[0] == pytest.approx(f(*args))
    return found[1]


class Rates(NamedTuple):
    growth: float
    decay: float = 0.0


@dataclass
class Point:
    x: float = 1.0
    v: float = 0.0


@dataclass
class World:
    rates: Rates
    point: Point = field(default_factory=Point)
    log: dict = field(default_factory=lambda: {"misfit": 0.0})

    def advance(self, y):
        if y > 0.3:
            self.point = replace(self.point, x=math.sin(self.point.x * self.rates.growth))
        self.log["misfit"] += (self.point.x - y * self.rates.decay) ** 2


def nested_objects(p, ys):
    world = World(Rates(*p))
    for y in ys:
        world.advance(y)
    return world.log["misfit"]


def dict_made_anew(p, ys):
    state = {"x": 0.3, "v": 1.0}
    for y in ys:
        rate = {"x": state["v"] * p[0], "v": -p[1] * state["x"]}
        state = {key: value + y * rate[key] for key, value in state.items()}
    return state["x"]


def layers_of_several_shapes(p, ys):
    layers, states = [np.outer(ys[:3], p), np.outer(p, ys[:3])], [np.zeros(3), np.zeros(2)]
    for y in ys:
        x = p * y
        for k, weights in enumerate(layers):
            x = states[k] = np.tanh(weights @ x + states[k])
    return np.sum(np.concatenate(states))


def row_read_back(p, ys):
    rows, x = np.ndarray((len(ys), 2)), np.ones(2)
    for t in range(len(ys)):
        rows[t] = np.sin(p * x + ys[t])
        x = rows[t]
    return np.sum(rows**2)


def row_overwritten_while_named(p, ys):
    rows, total = np.ones((2, 2)), 0.0
    x = rows[1]
    for y in ys:
        rows[0] = np.sin(p * rows[0] + y)
        total += np.sum(x**2)
        x = rows[0]
    return total


def slice_of_length_one(p, ys):
    x = ys
    for y in ys:
        x = np.sin(x * p[1:] + y * p[0])
    return np.sum(x)


@numba.vectorize
def leaky(x, slope):
    return slope * x if x < 0.33 else 1


def vectorized(p, ys):
    return np.sum(leaky(np.outer(ys, p), p) ** 2)


@jitclass([("x", numba.float64), ("count", numba.int64)])
class Counter:
    def __init__(self, x):
        self.x = x
        self.count = 0

    def step(self, rate, y):
        self.count = self.count + 2.5 * y  # which Numba rounds down
        self.x = math.sin(rate * self.x) + self.count


def jitted_class(p, ys):
    counter = Counter(p[0])
    for y in ys:
        counter.step(p[1], y)
    return counter.x


@pytest.mark.slow
@pytest.mark.parametrize(
    "f",
    [
        nested_objects,
        dict_made_anew,
        layers_of_several_shapes,
        row_read_back,
        row_overwritten_while_named,
        slice_of_length_one,
        vectorized,
        jitted_class,
    ],
)
def test_the_whole_loop_is_a_kernel(f):
    np.testing.assert_allclose(in_one_kernel(f, P, YS), differences(f, P, YS), rtol=1e-6)


def test_a_slice_that_is_not_stretched_after_all():
    p = np.linspace(0.2, 0.9, 6)
    want = differences(slice_of_length_one, p, YS)
    np.testing.assert_allclose(in_one_kernel(slice_of_length_one, p, YS), want, rtol=1e-6)


def through_layers(layers, ys):
    total = 0.0
    for y in ys:
        x = np.full(2, y)
        for weights in layers:
            x = np.tanh(weights @ x)
        total += np.sum(x)
    return total


@pytest.mark.parametrize("rest", [[], [np.outer(P, YS)]])
def test_a_list_of_arrays_that_is_passed_in(rest):
    first = np.outer(YS, P)
    want = differences(lambda w: through_layers([w, *rest], YS), first)
    got = in_one_kernel(through_layers, [first, *rest], YS)
    np.testing.assert_allclose(got[0], want, rtol=1e-6)


def changed_through_an_alias(p, ys):
    first, second = Point(p[0]), Point(p[1])
    chosen = first
    for y in ys:
        first.x = first.x * p[1] + chosen.x
        chosen = first if y > 0.3 else second
        chosen.v += chosen.x
    return first.v + 2 * second.v


def changed_and_then_raised(p, ys):
    state = {"x": 1.0}
    try:
        state["x"] = 2.0
        math.sqrt(ys[0] - 1)
        state["x"] = 3.0
    except ValueError:
        pass
    return state["x"] * p[0]


@pytest.mark.parametrize("f", [changed_through_an_alias, changed_and_then_raised])
def test_objects_that_cannot_become_variables(f):
    np.testing.assert_allclose(s2s.grad(f, backend="numpy")(P, YS), differences(f, P, YS), 1e-6)


def test_numpy_modules_lose_their_objects_too():
    gradient = s2s.grad(nested_objects, backend="numpy")
    np.testing.assert_allclose(gradient(P, YS), differences(nested_objects, P, YS), rtol=1e-6)
    assert "new_record" not in gradient.source and "shadow" not in gradient.source


SETTINGS = {"mode": "flat"}


@dataclass
class Configured:
    mode: InitVar[str]
    name: str = ""

    def __post_init__(self, mode):
        SETTINGS["mode"] = mode


def after_a_constructor_with_an_effect(p):
    Configured("steep")
    return p[0] * (5.0 if SETTINGS["mode"] == "steep" else 1.0)


def test_a_constructor_that_cannot_be_followed_may_change_anything(monkeypatch):
    monkeypatch.setitem(SETTINGS, "mode", "flat")
    with emulated():
        found = s2s.grad(after_a_constructor_with_an_effect, backend="numba")(P)
    np.testing.assert_allclose(found, [5.0, 0.0])


def jitted_class_from_a_constant(p, ys):
    counter = Counter(0.4)
    for y in ys:
        counter.step(p[1], y)
    return counter.x


def test_an_instance_that_meets_a_derivative_after_it_is_made():
    f = jitted_class_from_a_constant
    want = differences(f, P, YS)
    np.testing.assert_allclose(s2s.grad(f, backend="numpy")(P, YS), want, rtol=1e-6)
