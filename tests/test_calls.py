"""Helpers, closures, containers and objects."""

import abc
import array
import collections
import copy
import dataclasses
import functools
import io
import logging
import math
import operator
import sys
import types
from typing import NamedTuple

import numba
import numpy as np
import pytest
from support import check

import s2s

V = np.array([0.4, -0.3, 0.9])
TABLE = [(0.0, 1.0), (1.0, 3.0), (2.0, 4.0)]
METHODS = {"sin": math.sin, "square": lambda x: x * x}
LOG = logging.getLogger(__name__)


def affine(x, scale=2.0, /, *extra, shift=0.5, **named):
    return scale * x + shift + sum(extra) + named.get("bonus", 0.0)


def passes_arguments(x, y):
    options, more = {"shift": x}, [x]
    options["bonus"] = y * y
    more.append(y * x)
    return affine(x) * affine(*more, y, **options) + affine(y, shift=x, **dict(bonus=x))  # noqa: C408


def fibonacci(x, n):
    return x if n < 2 else fibonacci(x * 0.9, n - 1) * math.cos(fibonacci(x, n - 2))


def even(v, k):
    return (v[0], 1.0) if k == 0 else odd(v * v[1], k - 1)[::-1]


def odd(v, k):
    a, b = even(np.sin(v), k - 1) if k else (v[1], v[2])
    return a * b, a + b


def mutual_recursion(v):
    return even(v, 4)[0]


def fill(out, x, k):
    if k < len(out):
        out[k] = out[k - 1] * x + 1
        fill(out, x, k + 1)


def recursion_writes(x):
    out = np.ones(4)
    fill(out, x, 1)
    return out @ out


def make_counter(start):
    def step(by, scale=start):
        nonlocal start
        start = start * by + scale
        return start

    return step


def closures(x, y):
    step = make_counter(x)
    late = [lambda t: t * k for k in (x, y)]  # noqa: B023 - both see the last k
    early = [lambda t, k=k: t * k for k in (x, y)]
    return step(y) * step(x) + late[0](x) + early[0](y) * early[1](y)


def picks_a_closure(x, y):
    f = (lambda t: t * y) if x > 0 else functools.partial(affine, shift=y * y)
    return f(x) * f(y)


def functions_as_values(x, name):
    total = functools.reduce(operator.mul, map(METHODS[name], [x, 2 * x]), 1.0)
    for f in (math.cos, abs, functools.partial(affine, x, 3.0)):
        total += f(x)
    return total + sorted([x, x * x, 0.6], key=lambda t: -t)[0]


def closure_for_other_code(x):
    order = sorted(range(3), key=lambda k: -V[k])
    return x ** order[0]


def scaled(factor):
    def decorate(f):
        @functools.wraps(f)
        def wrapper(*args, **kwargs):
            return factor * f(*args, **kwargs)

        return wrapper

    return decorate


@scaled(2.0)
@scaled(3.0)
def decorated(x, power=3):
    return x**power


@functools.cache
def cached(x):
    return x * x


@numba.njit
def jitted(x):
    return math.exp(x)


def uses_wrapped_helpers(x):
    from math import log1p as log

    LOG.debug("x is %s", x)
    return decorated(x, power=2) + cached(x) * jitted(x) + log(x)


def interpolates(x):
    for (x0, y0), (x1, y1) in zip(TABLE, TABLE[1:]):
        if x0 <= x < x1:
            return y0 + (y1 - y0) * (x - x0) ** 2
    raise ValueError(x)


def list_methods(x, y):
    items = [0.0] * 3 + [x]
    alias = items
    items[1] = y * x
    alias.insert(0, y)
    items.extend((x * x, y))
    items[2:4] = [items.pop(), items.pop(0) * y]
    items.reverse()
    del items[-1]
    first, *middle, last = items
    nested = copy.deepcopy([middle, {"k": last}])
    nested[0][0] *= y
    return first * sum(nested[0]) + nested[1]["k"] + sum(tuple(middle) * 2)


def dict_methods(x, y):
    state = {"a": x}
    state.setdefault("b", y * y)
    state.update(c=x * y, a=state["a"] * 3)
    merged = {**state, "d": state.pop("b")}
    return sum(v * v for v in merged.values()) + state.get("b", x) + len(state)


class Point(NamedTuple):
    x: float
    y: float = 2.0

    @property
    def norm(self):
        return math.hypot(self.x, self.y)


@dataclasses.dataclass
class Layer:
    weight: np.ndarray
    bias: float = 0.5
    notes: list = dataclasses.field(default_factory=list)

    def __call__(self, v):
        return np.tanh(self.weight * v + self.bias)


def records(x, v):
    point = Point(x)._replace(y=x * x)
    layer = dataclasses.replace(Layer(v * x), bias=point.norm)
    space = types.SimpleNamespace(out=layer(v))
    space.out = space.out * Point(x).y
    return np.sum(space.out)


class Shape(abc.ABC):
    sides = 0

    def __init__(self, size):
        self.size = size

    @abc.abstractmethod
    def area(self): ...

    @staticmethod
    def double(x):
        return 2 * x


class Square(Shape):
    sides = 4

    def __init__(self, size):
        super().__init__(self.double(size))
        self.__scale = size

    def area(self):
        return self.size**2 * self.__scale


class Circle(Shape):
    def area(self):
        return math.pi * self.size**2

    def __mul__(self, factor):
        return Circle(self.size * factor)


def objects_of_several_classes(x):
    shapes = [Square(x), Circle(x * x)]
    shapes.append(shapes[1] * x)
    return sum(shape.area() + shape.sides * x for shape in shapes)


CASES = [
    (passes_arguments, 0.6, -1.2),
    (fibonacci, 0.7, 5),
    (mutual_recursion, V),
    (recursion_writes, 0.7),
    (closures, 0.6, 1.3),
    (picks_a_closure, 0.6, 1.3),
    (picks_a_closure, -0.6, 1.3),
    (closure_for_other_code, 0.7),
    (decorated, 0.7),
    (uses_wrapped_helpers, 0.7),
    (interpolates, 1.4),
    (list_methods, 0.6, 1.3),
    (dict_methods, 0.6, 1.3),
    (records, 0.6, V),
    (objects_of_several_classes, 0.7),
]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_against_finite_differences(case):
    check(*case)


@pytest.mark.parametrize("name", METHODS)
def test_functions_as_values(name):
    check(functions_as_values, 0.7, name, ahead=False)


def takes_containers(params, layers, point):
    out = params["v"] * params["scale"]
    for layer in layers:
        out = layer(out)
    return {"loss": np.sum(out) * point.norm, "rest": [out, (point.x, "label")]}


def test_containers_as_arguments_and_results():
    layers = [Layer(V, 0.1), Layer(2 * V, 0.2)]
    check(takes_containers, {"v": V, "scale": 0.5}, layers, Point(0.3, 0.4), ahead=False)


def test_a_gradient_has_its_arguments_structure():
    def f(point, layer, pair):
        return point.x * layer.bias + np.sum(layer.weight) * pair[1]["k"]

    point, layer, pair = s2s.grad(f, (0, 1, 2))(Point(3, 4), Layer(V), (1.0, {"k": 2.0}))
    assert point == Point(0.5, 0.0) and type(point) is Point
    assert type(layer) is Layer and layer.bias == 3.0 and layer.weight.tolist() == [2, 2, 2]
    assert pair == (0.0, {"k": pytest.approx(1.0)})


def test_bound_methods_callable_objects_and_partials():
    layer = Layer(V)
    for f in (layer, layer.__call__, functools.partial(Layer.__call__, layer)):
        check(f, V + 1)
    gradient = s2s.grad(Square(1.5).double)
    assert gradient(1.0) == 2.0
    slope = s2s.jvp(layer)
    before = slope(V, tangents=V)[1]
    layer.weight = 2 * V
    assert not np.allclose(slope(V, tangents=V)[1], before)


class Registry:
    """Hands out functions in a way that no reading of the source could follow."""

    def __getitem__(self, name):
        return eval(name)


def test_a_callee_known_only_at_run_time():
    registry = Registry()

    def f(x, v, name):
        return np.sum(registry[name](x, v, shift=x * x) * x)

    check(f, 0.7, V, "affine", ahead=False)


def test_a_run_time_callee_that_writes_its_argument_is_refused():
    registry = Registry()

    def f(x):
        out = np.ones(3) * x
        registry["fill"](out, x, 1)
        return np.sum(out)

    with pytest.raises(s2s.CompileError, match="test_calls.py"):
        s2s.grad(f)(0.5)


def test_a_lazily_imported_function():
    def f(x):
        global lazy_tanh
        if "lazy_tanh" not in globals_seen:
            from math import tanh as lazy_tanh
        return lazy_tanh(x)

    globals_seen = ()
    check(f, 0.7, ahead=False)


def test_code_without_a_derivative_may_be_anything():
    def weights():
        class Local:
            def __iter__(self):
                yield from (1.0, 2.0)

        return list(Local())

    def primes():
        yield from (2, 3)

    def f(x):
        return sum(w * x**p for w, p in zip(weights(), primes()))

    assert s2s.grad(f)(2.0) == 4.0 + 24.0


def test_nested_code_without_a_derivative_may_be_anything():
    def f(x):
        def primes():
            yield from (2, 3)

        class Options:
            power = 2

        return sum(x**p for p in primes()) * Options.power

    assert s2s.grad(f)(2.0) == 32.0


class Caching:
    scale = 3.0

    def __call__(self, x):
        self.square = x * x
        return self.finish() + x

    def finish(self):
        global last_square
        last_square = self.square
        return self.scale * last_square


def test_a_value_stored_outside_and_read_straight_back():
    assert s2s.grad(Caching())(2.0) == 13.0


def test_a_defaultdict_holds_derivatives_but_other_containers_are_refused():
    def f(x, make):
        sums = make()
        sums[0] += x * x
        sums[0] *= x
        return sums[0]

    check(f, 0.7, lambda: collections.defaultdict(float), ahead=False)
    with pytest.raises(s2s.CompileError, match="cannot hold a derivative"):
        s2s.grad(f)(0.7, lambda: array.array("d", b"12345678"))


def test_draws_with_differentiated_parameters():
    def f(x):
        rng = np.random.default_rng(0)
        np.random.seed(0)
        return rng.normal(x, x * x) * np.sum(rng.uniform(0, x, 3)) + np.random.normal(V * x)[1]

    check(f, 0.7)


def test_text_may_be_written_out_but_not_read_back():
    def logs(x, stream):
        for _ in range(2):
            stream.write(f"{x}\n")
        sys.stdout.write("%g" % x)  # noqa: UP031
        return x * x

    def reads_back(x, stream):
        stream.write(repr(x))
        return float(stream.getvalue())

    stream = io.StringIO()
    assert s2s.grad(logs)(3.0, stream) == 6.0 and stream.getvalue() == "3.0\n3.0\n"
    with pytest.raises(s2s.CompileError, match="through text"):
        s2s.grad(reads_back)(3.0, io.StringIO())


def _(x, depth):
    if depth == 0:
        return 2.0
    _(np.ones(2), depth - 1)
    print(end="")
    return x


def test_a_helper_named_with_an_underscore_is_not_hidden_by_an_unused_variable():
    def model(x):
        for item in x:  # noqa: B007
            print(end="")
        return _(x, 1)

    check(model, np.array([0.4, 1.3]))
