"""Generators and iterators that are kept, resumed or shared, and NumPy's own iterators."""

import itertools

import numpy as np
import pytest

import s2s

X = np.array([[0.3, -0.5, 1.2], [0.7, -1.4, 0.1]])


def orbit(rate, y):
    while True:
        y = rate * np.sin(y)
        yield y


def resumed(x):
    steps = orbit(x[0, 2], x[1])
    first = next(steps)
    for _ in range(3):
        last = next(steps)
    return first @ last


def pairs(x):
    k = 0
    while k < 3:
        if x[1, k] > -1:
            yield x[0, k] * x[1, k]
        k += 1


def in_two_loops(x):
    items, total = pairs(x), 0.0
    for item in itertools.islice(items, 1):
        total += 3 * item
    for item in items:
        total *= item
    return total + next(items, x[0, 0])


def kept_iterator(x):
    items = iter(list(x[0] ** 2))
    head = next(items)
    return sum(head * item for item in items)


class Source:
    def __init__(self, x):
        self.steps = orbit(x[0, 2], x[1, 0])

    def draw(self):
        return next(self.steps)


def in_an_attribute(x):
    source = Source(x)
    return source.draw() * source.draw()


def until_it_stops(x):
    items, total = (item**2 for item in x[0]), 1.0
    while True:
        try:
            total = total * next(items) + 1
        except StopIteration:
            return total


def flat(x):
    a, b, *_ = x.T.flat
    y = x * 1.0
    y.flat[::4] += a
    return a * b + sum(item**2 for item in y.flat) + np.sum(x.flat) * len(x.flat)


def nditer_reads(x):
    return sum(a * b for a, b in np.nditer([x, x**2]))


def nditer_writes(x):
    y = np.ones((2, 3))
    with np.nditer(y, flags=["multi_index"], op_flags=["readwrite"]) as elements:
        for item in elements:
            item[...] = item * x[elements.multi_index] ** 2
    return np.prod(y + 1)


def all_of_map(x):
    return np.sum(x**2) if all(map(np.isfinite, x[0])) else 0.0


SLOW = [resumed, in_two_loops, kept_iterator, in_an_attribute, until_it_stops, nditer_writes]


@pytest.mark.parametrize(
    "model",
    [flat, nditer_reads, all_of_map, *(pytest.param(f, marks=pytest.mark.slow) for f in SLOW)],
)
def test_both_modes_match_finite_differences(model):
    direction = np.cos(np.arange(6.0)).reshape(2, 3)
    slope = (model(X + 1e-6 * direction) - model(X - 1e-6 * direction)) / 2e-6
    value, gradient = s2s.value_and_grad(model)(X)
    assert value == pytest.approx(model(X))
    assert np.sum(gradient * direction) == pytest.approx(slope)
    assert s2s.jvp(model)(X, tangents=direction)[1] == pytest.approx(slope)


@pytest.mark.slow
def test_second_derivative():
    def model(x):
        steps = orbit(x, 1.0)
        return next(steps) * next(steps)

    def written_out(x):
        return x * np.sin(1.0) * x * np.sin(x * np.sin(1.0))

    assert s2s.hessian(model)(0.7) == pytest.approx(s2s.hessian(written_out)(0.7))
