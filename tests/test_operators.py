"""Operators on dicts, and on objects that give them meanings of their own."""

from dataclasses import dataclass
from typing import NamedTuple

import pytest
from support import check

import s2s


@dataclass
class Resistor:
    ohms: float

    def __or__(self, other):
        return Resistor(self.ohms * other.ohms / (self.ohms + other.ohms))

    def __and__(self, other):
        return Resistor(self.ohms + other.ohms)

    def __floordiv__(self, count):
        return Resistor(self.ohms / count)

    def __rrshift__(self, amps):
        return amps * self.ohms

    def __invert__(self):
        return 1 / self.ohms

    def __lt__(self, limit):
        return limit - self.ohms


class Point(NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Point(self.x * factor, self.y * factor)


def points(x):
    total = (Point(x, 1.0) + Point(x * x, x)) * 2
    return total[0] * total[1]


def merged(x):
    values = {"a": x, "b": x * x} | {"b": 2.0, "c": 3 * x}
    return values["a"] * values["b"] * values["c"]


def merged_into_constants(x):
    return x * ({"a": 1.0} | {"a": x})["a"]


def merged_in_place(x):
    values = alias = {"a": x}
    values |= {"b": x * x}
    return alias["a"] * alias["b"]


def circuit(x):
    total = (Resistor(x) | Resistor(2.0)) & Resistor(x * x) // 3
    return (x >> total) + ~total


def constant_object(x):
    return x >> Resistor(2.0)


@pytest.mark.parametrize(
    "model", [merged, merged_into_constants, merged_in_place, circuit, constant_object, points]
)
def test_the_derivative_passes_through(model):
    check(model, 1.5)


def test_an_overloaded_comparison_may_choose_a_branch_or_give_a_number():
    def slack(x):
        return x * (Resistor(x) < 2.0) * (Resistor(x) < 3.0) if Resistor(x) < 2.0 else x

    check(slack, 1.5)


@dataclass
class Doubled:
    value: float

    def __setattr__(self, name, value):
        object.__setattr__(self, name, 2 * value)


def test_a_dataclass_stores_through_its_own_setattr():
    def stored(x):
        box = Doubled(x)
        box.value = box.value * x
        return box.value

    check(stored, 1.5)


@dataclass
class Declines:
    value: float

    def __mul__(self, other):
        return NotImplemented


@dataclass
class Accepts:
    value: float

    def __rmul__(self, other):
        return self.value * other.value


def test_the_reflected_method_is_tried_after_not_implemented():
    def product(x):
        return Declines(x) * Accepts(x * x)

    check(product, 1.5)


class Reversed(Point):
    def __getitem__(self, k):
        return self.x if k else self.y


def through_own_indexing(x):
    return Reversed(x, x * x)[0]


def through_a_slice(x):
    return x * slice(x, 2).start


@pytest.mark.parametrize("model", [through_own_indexing, through_a_slice])
def test_what_cannot_be_followed_is_refused(model):
    with pytest.raises(s2s.CompileError):
        s2s.grad(model)(1.5)
