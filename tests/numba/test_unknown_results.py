"""A loop that computes with what an unknown call gives is compiled for a guess at its type."""

import ast
import fractions
import itertools
import math
import statistics

import numpy as np
import pytest
import scipy.interpolate
import scipy.signal.windows
from compiled import check_compiled, normal, surrenders
from emulation import emulated
from support import assert_close

import s2s

forcing = scipy.interpolate.BarycentricInterpolator([0.0, 50.0], [1.0, 2.0])
inflow = scipy.interpolate.BarycentricInterpolator([0.0, 50.0], [[1.0, 0, 3], [2.0, 1, 1]])
answers = itertools.count()


def now_and_then(x):
    push, total = 1.0, 0.0
    for t in range(40):
        if t % 10 == 0:
            push = statistics.fmean([1.0, t])
        x = x + 0.01 * (push - np.sin(x))
        total += np.sum(x * x) * push
    return total


def from_an_object(x):
    push, level = 1.0, 0.0
    for t in range(40):
        if t % 10 == 0:
            push = forcing(t)
        level += push * math.sin(level + x[0]) - x[1] * level
    return level


def table_made_ahead(x):
    weights, level = 2 * scipy.signal.windows.dpss(40, 2), 0.0
    for t in range(40):
        level += weights[t] * math.sin(level + x[0]) - x[1] * level
    return level


def number_made_ahead(x):
    gain, level = forcing(3.0), 0.0
    for _ in range(statistics.median_low([30, 40, 50])):
        level += gain * math.sin(level + x[0]) - x[1] * level
    return level


def vector_made_ahead(x):
    push = inflow(3.0)
    for _ in range(40):
        x = x + 0.01 * push * np.sin(x)
    return np.sum(x * x)


def vector_at_each_step(x):
    for t in range(40):
        x = x + 0.01 * inflow(t) * np.sin(x) - 0.01 * np.tanh(x) * np.cos(x)
    return np.sum(x * x)


def has_loops_in_python(derivative):
    (entry,) = (
        f
        for f in ast.parse(derivative.source).body
        if getattr(f, "name", "") == derivative.__name__
    )
    return any(isinstance(node, ast.For) for node in ast.walk(entry))


def changes_its_mind(x):
    push, level = 1.0, 0.0
    for t in range(40):
        if t % 10 == 0:
            push = next(answers)
        level += np.sum(push * math.sin(level + x[0])) / 10 + push * math.cos(level) / 10
        level = np.sum(level)
    return level


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [now_and_then, from_an_object, table_made_ahead, number_made_ahead]
)
def test_the_first_guess_holds(model):
    whole = model in (
        now_and_then,
        from_an_object,
    )  # the others make their calls ahead of the kernel
    x = np.array([0.1, 0.3, -0.1])  # at some points a model is too chaotic for finite differences
    with emulated():
        derivative = check_compiled(model, x, whole=whole)
    assert not has_loops_in_python(derivative)


@pytest.mark.slow
@pytest.mark.parametrize("model", [vector_made_ahead, vector_at_each_step])
def test_a_wrong_guess_is_mended_for_the_next_call(model):
    x, gradient = normal(3), s2s.grad(model, backend="numba")
    expected = s2s.grad(model, backend="numpy")(x)
    for _ in range(3):
        with emulated():
            assert_close(gradient(x), expected, 1e-12)
    with emulated() as kernels, surrenders() as messages:
        assert_close(gradient(x), expected, 1e-12)
    assert kernels.did_the_work and not messages
    assert not has_loops_in_python(gradient)


@pytest.mark.parametrize("odd", [3, np.array([1.0, 2.0]), fractions.Fraction(1, 3), np.float32(3)])
def test_each_call_is_made_once_whatever_it_gives(odd, monkeypatch):
    found, x = [], 0.1 * normal(3)
    for backend in "numpy", "numba":
        derivative = s2s.value_and_grad(changes_its_mind, backend=backend)
        for _ in range(2):
            monkeypatch.setitem(globals(), "answers", iter([0.5, 1.5, odd, 2.0, "unread"]))
            with emulated():
                found.append(derivative(x))
            assert next(answers) == "unread"
    for each in found[1:]:
        assert_close(each, found[0], 1e-12)
