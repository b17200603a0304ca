"""A value that is a tuple of one class on one path, and of another class on another."""

from typing import NamedTuple

import numpy as np
import pytest
from support import check


class Sample(NamedTuple):
    x: float
    seen: float


class Swapped(NamedTuple):
    seen: float
    x: float


class Vector(NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other[0], self.y * other[1])


class Box:
    def __init__(self, x):
        self.x = x


def named_or_plain(p):
    return Sample(p, 2.0) if p < 1 else (p, 3.0)


def instance_test(p):
    s = named_or_plain(p)
    return s[0] * (2.0 if isinstance(s, Sample) else 1.0)


def class_test(p):
    s = named_or_plain(p)
    return s[0] * (2.0 if type(s) is Sample else 1.0)


def attribute_test(p):
    s = named_or_plain(p)
    return s[0] * (2.0 if hasattr(s, "seen") else 1.0)


def attribute_with_default(p):
    s = named_or_plain(p)
    return s[0] * getattr(s, "seen", 1.0)


def pattern(p):
    match s := named_or_plain(p):
        case Sample():
            return 2 * s[0]
    return s[0]


def fields_in_another_order(p):
    s = Sample(p, 2.0) if p < 1 else Swapped(p * p, 3.0)
    return s.x * s.seen**2 * (2.0 if type(s) is Swapped else 1.0)


def replaced_field(p):
    s = Sample(p, 2.0) if p < 1 else Swapped(p * p, 3.0)
    s = s._replace(x=np.sin(p))
    return s[0] * s[1] ** 2


def own_operator(p):
    s = Vector(p, 2.0) if p < 1 else (p, 3.0)
    return sum(s + (p, p * p))


def own_operator_in_place(p):
    s = Vector(p, 2.0) if p < 1 else (p, 3.0)
    s += (p, p * p)
    return sum(s)


def named_after_the_first_trip(p):
    s = (p, 1.0)
    for k in range(int(p) * 3):
        s = Sample(s[0] * p, k)
    return s[0] * (2.0 if isinstance(s, Sample) else 1.0)


def named_or_an_object(p):
    s = Sample(p, 2.0) if p < 1 else Box(p * p)
    if isinstance(s, tuple):
        return s[0] * (2.0 if isinstance(s, Sample) else 1.0)
    return p * p


@pytest.mark.parametrize("p", [0.7, 1.3])
@pytest.mark.parametrize(
    "other",
    [lambda p: [p, p], lambda p: np.array([p, p]), lambda p: p, lambda p: None, lambda p: Box(p)],
    ids=["list", "array", "number", "None", "object"],
)
def test_a_named_tuple_keeps_its_operators_beside_a_value_of_another_kind(other, p):
    def added(p):
        s = Vector(p, 2.0) if p < 1 else other(p)
        return sum(s + (p, p * p)) if p < 1 else p

    def added_in_place(p):
        s = Vector(p, 2.0) if p < 1 else other(p)
        if p < 1:
            s += (p, p * p)
            return s.x * s.y
        return p

    check(added, p)
    check(added_in_place, p)


@pytest.mark.parametrize("p", [0.7, 1.3])
@pytest.mark.parametrize(
    "f",
    [
        instance_test,
        class_test,
        attribute_test,
        attribute_with_default,
        pattern,
        fields_in_another_order,
        replaced_field,
        own_operator,
        own_operator_in_place,
        named_after_the_first_trip,
        named_or_an_object,
    ],
)
def test_the_class_is_found_when_the_derivative_runs(f, p):
    check(f, p)
