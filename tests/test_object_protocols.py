"""Copies, computed attribute names, class attributes, and the containers of `collections`."""

import copy
import enum
from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from support import assert_close, check, directional

import s2s

X = np.array([0.7, 1.3])


class Kind(enum.IntEnum):
    UP = 1


@dataclass
class Config:
    rate: float = 0.5
    gain: float = 2.0
    steps: int = 3
    seed: int = 1
    kind: Kind = Kind.UP
    name: str = "run"


class Part:
    def __init__(self, owner):
        self.owner, self.config = owner, owner.config

    def force(self):
        return -self.config.rate * self.owner.state


class Model:
    def __init__(self, config):
        self.config, self.state = config, np.array([1.0, 2.0])
        self.part, self.trace = Part(self), []

    def run(self):
        noise = np.random.default_rng(self.config.seed).normal(size=self.config.steps)
        for k in range(self.config.steps):
            self.state += 0.1 * self.config.gain * self.part.force() + noise[k]
            self.trace.append(self.state[0] * self.config.kind)
        return sum(self.trace)


class Vector:
    def __init__(self, a, b):
        self.a, self.b = a, b

    def scaled(self, k):
        return self.__class__(k * self.a, k * self.b)

    def bare(self):
        new = object.__new__(type(self))
        new.__dict__.update(self.__dict__)
        return new

    @property
    def total(self):
        return self.a + self.b

    @total.setter
    def total(self, value):
        self.b = value - self.a


TEMPLATE, EXISTING, VECTOR = Model(Config()), Config(), Vector(1.0, 2.0)
NAMES = ["rate", "gain"]


def deep_copy_of_a_template(x):
    model = copy.deepcopy(TEMPLATE)
    model.config.rate = x[0]
    model.state[1] = x[1]
    return model.run() + model.state[1]


def deep_copy_half_way(x):
    first = Model(Config(x[0], x[1]))
    first.run()
    second = copy.deepcopy(first)
    second.config.gain *= 2
    return second.run() * first.state[0]


def shallow_copy(x):
    first = Vector(x * 2, x[0])
    second = copy.copy(first)
    second.b = second.b * x[1]
    second.a[0] = 3 * x[1]
    return first.a @ first.a * first.b + second.b


def shallow_copy_of_a_template(x):
    config = copy.copy(EXISTING)
    config.rate = x[0]
    return Model(config).run() * x[1]


def names_from_a_list(x):
    for name, value in zip(NAMES, x):
        setattr(EXISTING, name, value)
    return Model(EXISTING).run() * sum(getattr(EXISTING, name) for name in NAMES)


def names_that_are_built(x):
    config = Config()
    for k, name in enumerate(["RATE", "GAIN"]):
        setattr(config, name.lower(), x[k])
    return Model(config).run()


def names_of_properties(x):
    vector = Vector(1.0, 1.0)
    for name, value in {"a": x[0], "total": x[1] ** 2}.items():
        setattr(vector, name, value)
    return sum(getattr(vector, name) ** 2 for name in ["b", "total"] * int(x[1]))


def through_vars(x):
    vars(VECTOR).update(a=x[0] * x[1])
    VECTOR.__dict__["b"] = x[1]
    return Vector(**vars(VECTOR)).total * sum(v**2 for v in vars(VECTOR).values())


def own_class_and_new(x):
    return Vector(x[0], x[1]).scaled(x[0]).bare().total


class Squared:
    def __new__(cls, value):
        made = super().__new__(cls)
        made.square = value**2
        return made

    def __init__(self, value):
        self.cube = self.square * value


def with_its_own_new(x):
    return Squared(x[0]).cube * x[1]


class Counted:
    made, scale = 0, 1.0

    def __init__(self, value):
        Counted.made += 1
        self.value = value * self.scale


level = 0.0


def scaled_by_level(v):
    return v * level


def class_and_module_attributes(x):
    Counted.scale = x[0]
    global level
    level = x[1] ** 2
    return sum(scaled_by_level(Counted(k).value) for k in np.arange(3.0))


class Positive:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner=None):
        return np.exp(getattr(instance, self.name))

    def __set__(self, instance, value):
        setattr(instance, self.name, value / 2)


class Described:
    width = Positive()


def with_a_descriptor(x):
    thing = Described()
    thing.width = x[0]
    return thing.width * x[1]


WINDOW = deque(maxlen=3)


def delay_line(x):
    line, total = deque([0.0] * 2, maxlen=2), 0.0
    for k in range(6):
        line.append(np.sin(x[0] * k + line[0]) * x[1])
        total += line[-1] * sum(line)
    return total + np.mean(line) + max(line)


def both_ends(x):
    queue = deque(x)
    queue.appendleft(x[0] * x[1])
    queue.extend([x[0] ** 2, 2.0])
    queue.rotate(2)
    first = queue.popleft()
    return first * queue.pop() + sum(k * v for k, v in enumerate(queue.copy())) * len(queue)


def existing_window(x):
    WINDOW.clear()
    for k in range(5):
        WINDOW.append(x * k)
    return np.sum(np.array(WINDOW) ** 2)


def grouped(x):
    groups, sums = defaultdict(list), defaultdict(float)
    for k in range(5):
        groups[k % 2].append(x[0] ** k)
        sums["all"] += x[1] * k
    return sum(np.var(group) for group in groups.values()) * sums["all"]


def nested_defaults(x):
    table = defaultdict(lambda: defaultdict(lambda: x[0]))
    table["a"]["b"] *= x[1]
    return table["a"]["b"] * table["c"]["d"]


def in_order(x):
    entries = OrderedDict(a=x[0], b=x[1])
    entries["c"] = x[0] * x[1]
    entries.move_to_end("a")
    _, first = entries.popitem(last=False)
    return first * sum(k * v for k, v in enumerate(entries.values()))


class Bunch(dict):
    __getattr__ = dict.__getitem__
    __setattr__ = dict.__setitem__


class Doubling(dict):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def __setitem__(self, key, value):
        super().__setitem__(key, self.scale * value)

    def __missing__(self, key):
        return self.scale


class Layers(list):
    def __call__(self, v):
        for weight in self:
            v = np.tanh(weight * v)
        return v


def subclasses(x):
    bunch, doubling = Bunch(a=x[0]), Doubling(x[1])
    bunch.b = bunch.a * 2
    doubling["k"] = bunch["b"]
    layers = Layers([doubling["k"], doubling["other"]])
    layers.append(x[0])
    return layers(0.3) * layers[0] + Vector(**bunch).total


MODELS = [
    *(deep_copy_of_a_template, names_from_a_list, through_vars, delay_line, grouped, subclasses),
    *(deep_copy_half_way, shallow_copy, shallow_copy_of_a_template, names_that_are_built),
    *(names_of_properties, own_class_and_new, with_its_own_new, class_and_module_attributes),
    *(with_a_descriptor, both_ends, existing_window, nested_defaults, in_order),
]


@pytest.mark.parametrize("f", MODELS[:6])
def test_the_gradient(f):
    assert_close(s2s.grad(f)(X) @ X, directional(f, (X,), (0,), (X,)))


@pytest.mark.slow
@pytest.mark.parametrize("f", MODELS)
def test_both_modes(f):
    check(f, X, ahead=False)


def test_a_name_that_turns_out_to_be_a_count_is_refused():
    def f(x, text):
        config = Config()
        setattr(config, text[0].lower(), x)
        return Model(config).run()

    with pytest.raises(s2s.CompileError, match="held no real number"):
        s2s.grad(f)(3.0, np.array(["STEPS"]))


def test_a_class_attribute_ends_as_the_model_leaves_it():
    gradient, before = s2s.grad(lambda x: Counted(x).value ** 2), Counted.made
    Counted.scale = 2.0
    assert [gradient(3.0), gradient(1.0)] == [24.0, 8.0]
    assert Counted.made == before + 2


class Sized(NamedTuple):
    length: float
    cells: int


def test_fields_that_hold_no_real_number_stay_as_they_are():
    gradient = s2s.grad(lambda config: Model(config).run())(Config(rate=1, seed=7))
    want = directional(lambda rate: Model(Config(rate, seed=7)).run(), (1.0,), (0,), (1.0,))
    assert_close(gradient.rate, want)
    assert s2s.grad(lambda s: np.sum(np.full(s.cells, s.length)))(Sized(2, 3)).length == 3.0


def test_a_subclass_of_dict_has_a_gradient_of_its_own_class():
    gradient = s2s.grad(lambda p: p.a * p["b"])(Bunch(a=2.0, b=3))
    assert type(gradient) is Bunch and gradient == {"a": 3.0, "b": 2.0}


class Fit:
    def __init__(self, data):
        self.data, self.calls = data, 0

    @s2s.differentiable
    def loss(self, slope, points=2):
        self.calls += 1
        self.residual = slope * self.data[:points] - 1
        return self.residual @ self.residual

    def doubled(self, slope):
        return 2 * self.loss(slope)


def test_the_derivatives_of_a_method_are_bound_like_the_method():
    fit = Fit(np.array([1.0, 2.0]))
    assert fit.loss(2.0) == 10.0
    assert fit.loss.value_and_grad(2.0) == (10.0, 14.0)
    assert Fit.loss.grad(fit, 2.0) == s2s.grad(fit.loss)(2.0) == 14.0
    assert s2s.grad(fit.doubled)(2.0) == 28.0
    assert fit.calls == 5


class Large:
    def __init__(self):
        self.scale, self.log, self.unused = 2.0, [], {}

    def loss(self, x):
        self.log.append(x)
        return np.sum(self.scale * x) * getattr(self, "extra", 1.0)


def test_only_what_the_module_relies_on_is_checked():
    large = Large()
    gradient = s2s.grad(large.loss)
    assert gradient(1.0) == 2.0
    large.unused, large.more = "anything", [1]
    assert gradient(1.0) == 2.0 and len(gradient._versions) == 1
    large.scale = np.array([1.0, 2.0])
    assert gradient(1.0) == 3.0
    large.extra = np.float32(2)
    assert gradient(1.0) == 6.0


def queues_in_a_loop(x):
    line, stack, total = deque([x[0], 0.5], maxlen=3), deque([x[1]]), 0.0
    for k in range(40):
        line.appendleft(np.sin(x[0] * k + line[-1]))
        stack.append(line[1] * x[1])
        if k % 3 == 0:
            total += stack.popleft() * stack[0]
        if k % 7 == 6:
            total += stack.pop()
    return total + line[2]


@pytest.mark.slow
def test_a_deque_runs_in_a_kernel():
    gradient = s2s.grad(queues_in_a_loop, backend="numba")
    assert_close(gradient(X) @ X, directional(queues_in_a_loop, (X,), (0,), (X,), 1e-4), 1e-6)
    assert "_kernel" in gradient.source
