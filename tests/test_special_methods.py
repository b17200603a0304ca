"""The special methods of users' classes, which Python calls where the source shows no call."""

import bisect
import functools
from dataclasses import dataclass

import numpy as np
import pytest
from support import check

import s2s


class Box:
    def __init__(self, value):
        self.value = value

    def __add__(self, other):
        return self.value + other.value


class Refined(Box):
    def __radd__(self, other):
        return 5 * self.value * other.value


class Backwards(Box):
    def __len__(self):
        return len(self.value)

    def __getitem__(self, k):
        return self.value[k]

    def __iter__(self):
        return reversed(self.value)

    def __reversed__(self):
        yield from self.value


class Lazy(Box):
    """Every question about it fills a cache."""

    known = None

    def square(self):
        if self.known is None:
            self.known = self.value**2
        return self.known

    def __bool__(self):
        return bool(self.square())

    def __gt__(self, other):
        return self.square() > other.square()

    def __contains__(self, item):
        return item < self.square()

    def __delitem__(self, k):
        self.value = self.square()

    def __divmod__(self, other):
        return self.square() * other, other

    def __repr__(self):
        return repr(self.square())


@dataclass
class Circle:
    radius: float

    @functools.cached_property
    def area(self):
        return np.pi * self.radius**2


class Adding(float):
    def __mul__(self, other):
        return float(self) + other


TWO = Adding(2.0)


def subclass_goes_first(x):
    return Box(x) + Refined(2 * x)


def own_iteration(x):
    a, b = items = Backwards([x, x * x])
    return a + 3 * b + sum(k * item for k, item in enumerate(items)) * next(reversed(items))


def optional_objects(x):
    items = Backwards([x, x * x]) if x > 0 else None
    lazy = Lazy(x) if x > 0 else None
    lazy.value = x * x
    first, _ = items
    return first * lazy.square() if lazy else x


def truth(x):
    lazy = Lazy(x)
    return lazy.square() if lazy else x


def largest(x):
    return max([Lazy(x), Lazy(2 * x)]).square()


def membership(x):
    lazy = Lazy(x)
    return lazy.square() if 1.0 in lazy else x


def deletion(x):
    lazy = Lazy(x)
    del lazy[0]
    return lazy.value * divmod(lazy, x)[0]


def cached_once(x):
    circle = Circle(x)
    before = circle.area
    circle.radius = 5 * x
    return before * circle.area


def constant_of_a_float_subclass(x):
    return TWO * x


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        subclass_goes_first,
        own_iteration,
        optional_objects,
        truth,
        largest,
        membership,
        deletion,
        cached_once,
        constant_of_a_float_subclass,
    ],
)
def test_the_method_that_python_calls_is_differentiated(model):
    check(model, 1.5)


class Doubling(Box):
    def __getattribute__(self, name):
        return 2 * object.__getattribute__(self, name)


class Intercepting(type):
    def __call__(cls, value):
        return super().__call__(2 * value)


class Intercepted(Box, metaclass=Intercepting):
    pass


class Summing(Box):
    def __rmul__(self, other):
        return self.value + np.sum(other)

    def __array_function__(self, function, types, args, kwargs):
        return self.value


def shown(x):
    lazy = Lazy(x)
    print([lazy])
    return lazy.square()


def searched_with_a_key(x):
    seen = [x]

    def key(item):
        seen[0] *= x
        return item

    return bisect.bisect_left([1, 2, 3], 2, key=key) * seen[0]


@pytest.mark.parametrize(
    "model",
    [
        shown,
        searched_with_a_key,
        lambda x: x * Intercepted(x).value,
        lambda x: np.sum(np.ones(2) * Summing(x)),
        lambda x: x * np.argmax(Summing(x)),
    ],
)
def test_a_method_that_cannot_be_followed_is_refused(model):
    with pytest.raises(s2s.CompileError, match="test_special_methods.py"):
        s2s.grad(model)(1.5)


def test_getattribute_is_followed():
    assert s2s.value_and_grad(lambda x: x * Doubling(x).value)(1.5) == (4.5, 6.0)


@dataclass
class Scaled:
    value: float
    factor = 3.0


def test_an_attribute_comes_from_the_class_until_the_instance_has_its_own():
    def model(x):
        scaled = Scaled(x)
        before = scaled.factor
        scaled.factor = x
        return before * scaled.factor * scaled.value

    check(model, 1.5)


def test_a_value_that_an_argument_has_already_cached_is_refused():
    def model(circle):
        return circle.area * circle.radius

    circle = Circle(2.0)
    assert s2s.grad(model)(circle).radius == pytest.approx(12 * np.pi)
    model(circle)
    with pytest.raises(s2s.CompileError, match="`area` was computed before the call"):
        s2s.grad(model)(circle)
