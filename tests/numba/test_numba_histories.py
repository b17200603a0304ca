"""Lists that a loop grows, item by item: they stay in a kernel, unless a copy could be noticed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from compiled import check_compiled
from emulation import emulated
from support import assert_close, directional

import s2s

P, DATA = np.array([0.7, 0.3]), np.linspace(0, 1, 20)


@dataclass
class Point:
    x: float = 1.0
    v: float = 0.0


class Sample(NamedTuple):
    x: float
    seen: float


def step(x, p, seen):
    return np.sin(x * p[0] + p[1] * seen)


def of_pairs(p, data):
    x, history = 0.5, [(1.0, 0.0, p)]
    for seen in data:
        x = step(x, p, seen)
        history.append((x, seen, x * p))
    return sum((a - b) ** 2 + np.sum(c * c) for a, b, c in history)


def of_rows(p, data):
    x, history = 0.5, []
    for seen in data:
        x = step(x, p, seen)
        low, high = sorted([x, seen])
        history.append([low, high * x])
    return np.sum(np.array(history) ** 2 @ p)


def of_rows_after_a_first(p, data):
    x, history = 0.5, [[0.5, 0.0]]
    for seen in data:
        x = step(x, p, seen)
        history.append([x, seen])
    return np.sum(np.array(history)[1:] ** 2 @ p)


def of_dicts(p, data):
    x, history = 0.5, []
    for seen in data:
        x = step(x, p, seen)
        history.append({"x": x, "seen": seen, "scaled": x * p})
    return sum((row["x"] - row["seen"]) ** 2 * row["scaled"][1] for row in history)


def of_objects(p, data):
    history = [Point(0.5)]
    for seen in data:
        last = history[-1]
        history.append(Point(step(last.x, p, seen), last.v + last.x))
    return sum(point.x * point.v for point in history[1:])


def of_named_tuples(p, data):
    x, history = 0.5, []
    for seen in data:
        x = step(x, p, seen)
        history.append(Sample(x, seen))
    return sum((each.x - each.seen) ** 2 for each in history) * history.pop().x


def sliced_and_extended(p, data):
    x, history = 0.5, []
    for seen in data:
        x = step(x, p, seen)
        history.extend((x, x * seen))
    recent = list(history[-7::2])
    recent.extend(history[:3])
    recent[0] = 2.0
    return sum(k * each**2 for k, each in enumerate(recent)) * history[-7]


@pytest.mark.parametrize(
    "f",
    [
        of_dicts,
        of_objects,
        sliced_and_extended,
        *(
            pytest.param(f, marks=pytest.mark.slow)
            for f in (of_pairs, of_rows, of_rows_after_a_first, of_named_tuples)
        ),
    ],
)
def test_a_history_is_compiled(f):
    with emulated():
        check_compiled(f, P, DATA)


def object_changed_once_appended(p, data):
    point, history = Point(0.5), []
    for seen in data:
        point = Point(step(point.x, p, seen))
        history.append(point)
        point.x *= 0.9
    return sum(each.x**2 for each in history)


def dict_filled_once_appended(p, data):
    x, history = 0.5, []
    for seen in data:
        x = step(x, p, seen)
        history.append(row := {})
        row["x"] = x
    return sum(each["x"] ** 2 for each in history)


def changed_through_the_list(p, data):
    history = [Point(0.5)]
    for seen in data:
        history.append(Point(step(history[-1].x, p, seen)))
        history[-2].v = history[-1].x
    return sum(each.x * each.v for each in history)


def one_object_appended_again(p, data):
    point, history = Point(0.5), []
    for seen in data:
        point.x = step(point.x, p, seen)
        history.append(point)
    return sum(each.x**2 for each in history)


def array_changed_in_an_item(p, data):
    state, history = p * 1.0, []
    for seen in data:
        history.append({"state": state})
        state *= np.cos(seen * p)
    return sum(np.sum(each["state"] ** 2) for each in history)


def asked_which_it_is(p, data):
    best, history = Point(0.5), []
    for seen in data:
        history.append(point := Point(step(best.x, p, seen)))
        best = point if seen < 0.5 else best
    return sum(each.x * (3.0 if each is best else 1.0) for each in history)


def named_beside_plain(p, data):
    x, history = 0.5, [(1.0, 0.0)]
    for seen in data:
        x = step(x, p, seen)
        history.append(Sample(x, seen))
    return sum(each[0] * (2.0 if isinstance(each, Sample) else 1.0) for each in history) * x


def with_a_key_in_some(p, data):
    x, history = 0.5, []
    for seen in data:
        x = step(x, p, seen)
        history.append({"x": x, "late": x * x} if seen > 0.5 else {"x": x})
    return sum(each["x"] * each.get("late", 2.0) for each in history)


def sliced_past_the_end(p, data):
    x, history = 0.5, []
    for seen in data:
        history.append(x := step(x, p, seen))
    return sum(each**2 for each in history[-50:30])


@pytest.mark.parametrize(
    "f",
    [
        object_changed_once_appended,
        dict_filled_once_appended,
        changed_through_the_list,
        one_object_appended_again,
        array_changed_in_an_item,
        asked_which_it_is,
        named_beside_plain,
        with_a_key_in_some,
        sliced_past_the_end,
    ],
)
def test_the_items_of_a_history_mean_what_they_do_in_python(f):
    with emulated():
        value, gradient = s2s.value_and_grad(f, backend="numba")(P, DATA)
    direction = np.array([0.6, -0.8])
    assert_close(value, f(P, DATA), 1e-12)
    assert_close(gradient @ direction, directional(f, (P, DATA), (0,), (direction,)), 1e-6)
