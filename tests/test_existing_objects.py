"""Objects that exist before the call end as the model leaves them, and no cache is trusted."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import pytest
from support import assert_close, check, directional

import s2s


@dataclass
class Settings:
    stiffness: float = 1.0
    damping: float = 0.2
    steps: int = 6


class Spring:
    def __init__(self, settings):
        self.settings = settings
        self.state = np.array([1.0, 0.0])
        self.calls, self.best, self.trace = 0, np.inf, []

    def step(self):
        force = -self.settings.stiffness * self.state[0] - self.settings.damping * self.state[1]
        self.state += 0.1 * np.array([self.state[1], force])
        self.trace.append(self.state[0])

    def loss(self, x):
        self.calls += 1
        self.settings.stiffness = x[0] * x[1]
        self.state[:] = x[1], 0.0
        self.trace = []
        for _ in range(self.settings.steps):
            self.step()
        loss = sum(self.trace) + self.state @ self.state
        if loss < self.best:
            self.best = loss
        return loss


X = np.array([0.7, 1.3])
SPRING = Spring(Settings())
BUFFER = np.zeros(3)
TABLE = {"k": 1.0, "offset": 0.5}


def through_a_global(x):
    return SPRING.loss(x)


def through_another_name(x, settings=SPRING.settings):
    SPRING.settings.damping = x[0] ** 2
    return settings.damping * x[1]


def fills_a_global_array(x):
    BUFFER[1:] = np.sin(x)
    return np.sum((BUFFER + 1) ** 2)


def descend(n):
    TABLE["k"] = TABLE["k"] * TABLE["x"] + TABLE["offset"]
    return descend(n - 1) if n else None


def recursion_on_a_global_dict(x):
    TABLE["k"], TABLE["x"] = x[0], x[1]
    descend(2)
    return TABLE["k"]


MODELS = [
    Spring(Settings()).loss,
    through_a_global,
    through_another_name,
    fills_a_global_array,
    recursion_on_a_global_dict,
]


@pytest.mark.parametrize("f", MODELS)
def test_state_that_is_set_anew_in_each_call(f):
    f(X)
    check(f, X, ahead=False)


@pytest.mark.slow
@pytest.mark.parametrize("f", MODELS)
def test_matrices_and_second_derivatives_pass_through_state(f):
    gradient = s2s.grad(f)
    assert_close(s2s.jacobian(f, mode="forward")(X), gradient(X))
    want = np.array([directional(gradient, (X,), (0,), (e,)) for e in np.eye(2)])
    assert_close(s2s.hessian(f)(X), want)


@pytest.mark.parametrize("backend", ["numpy", pytest.param("numba", marks=pytest.mark.slow)])
def test_an_object_ends_as_the_model_leaves_it(backend):
    plain, differentiated = Spring(Settings()), Spring(Settings())
    gradient = s2s.grad(differentiated.loss, backend=backend)
    for x in (X, 2 * X, X / 2):
        plain.loss(x), gradient(x)
        np.testing.assert_equal(vars(differentiated), vars(plain))


@dataclass
class Recorder:
    values: list


def test_a_dataclass_that_is_not_differentiated_is_not_copied():
    def f(x, recorder):
        recorder.values = []
        recorder.values.append(x * x)
        return recorder.values[0]

    recorder = Recorder([])
    assert s2s.grad(f)(3.0, recorder) == 6.0 and recorder.values == [9.0]


class Wheel:
    def __init__(self, cart):
        self.cart, self.size = cart, 1.0


class Cart:
    def __init__(self):
        self.speed, self.wheels = 0.0, [Wheel(self), Wheel(self)]

    def spin(self, x):
        self.speed = x[0]
        self.wheels[1].size = x[1]
        return sum(w.cart.wheels[0].cart.wheels[1].cart.speed / w.size for w in self.wheels)


def test_parts_that_point_back_to_their_owner():
    check(Cart().spin, X, ahead=False)


class Tank:
    def __init__(self):
        self.level = 1.0


def stepped_on(k, tank):
    for _ in range(5):
        tank.level += k * tank.level
    return tank.level


def stepped_with_a_threshold(k, tank):
    for _ in range(5):
        tank.level += k * (tank.level if tank.level < 2 else 1.0)
    return tank.level


@pytest.mark.parametrize("f", [stepped_on, stepped_with_a_threshold])
def test_the_state_that_a_call_starts_from_is_a_constant(f):
    assert_close(s2s.grad(f)(0.3, Tank()), directional(f, (0.3, Tank()), (0,), (1.0,)))


class Caches:
    def __init__(self):
        self.key, self.value, self.table, self.dirty = 0.0, 1.0, {}, True
        self.keys, self.values = np.zeros(2), np.ones(2)

    def last(self, x):
        if x != self.key:
            self.key, self.value = x, math.exp(x)
        return self.value * x

    def near(self, x):
        if abs(x - self.key) > 1e-9:
            self.key, self.value = x, math.exp(x)
        return self.value * x

    def always_stored(self, x):
        self.value = self.value if x == self.key else math.exp(x)
        self.key = x
        return self.value * x

    def by_rounded_key(self, x):
        key = int(x * 1e9)
        if key not in self.table:
            self.table[key] = math.exp(x)
        return self.table[key] * x

    def by_exception(self, x):
        try:
            return self.table[x] * x
        except KeyError:
            self.table[x] = math.exp(x)
        return self.table[x] * x

    def by_flag(self, x):
        self.dirty |= x != self.key
        if self.dirty:
            self.key, self.value, self.dirty = x, math.exp(x), False
        return self.value * x

    def by_mask(self, x):
        points = x * np.ones(2)
        changed = points != self.keys
        self.values[changed] = np.exp(points[changed])
        self.keys[:] = points
        return self.values[0] * x

    def warm_start(self, x):
        while abs(math.log(self.value) - x) > 1e-13:
            self.value -= (math.log(self.value) - x) * self.value
        return self.value * x


CACHES = [name for name in vars(Caches) if not name.startswith("_")]


@pytest.mark.parametrize("name", CACHES)
def test_a_cache_is_refused_when_it_is_hit(name):
    f = getattr(Caches(), name)
    assert_close(s2s.grad(f)(0.7), 1.7 * math.exp(0.7))
    with pytest.raises(s2s.CompileError, match="outlives the call"):
        s2s.grad(f)(0.7)
    with pytest.raises(s2s.CompileError, match="outlives the call"):
        s2s.jvp(f)(0.7, tangents=1.0)


class Views:
    def __init__(self):
        self.whole = np.zeros(3)
        self.head = self.whole[:2]

    def both_written(self, x):
        self.whole[:] = x[0]
        self.head[1] = x[1]
        return self.whole @ self.whole + self.head[0]

    def one_written(self, x):
        self.whole[:2] = x
        return self.head @ self.head


def test_views_of_one_buffer_share_a_derivative():
    check(Views().both_written, X)
    with pytest.raises(s2s.CompileError, match="shares memory"):
        s2s.grad(Views().one_written)(X)


def test_a_pullback_outlasts_later_calls():
    spring = Spring(Settings())
    want = s2s.grad(copy.deepcopy(spring).loss)(X)
    _, pullback = s2s.vjp(spring.loss)(X)
    spring.loss(3 * X)
    assert_close(pullback(1.0), want)
