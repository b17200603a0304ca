"""Compiled code means what the model means: it raises, or computes, just as Python would."""

import math

import numpy as np
import pytest
from compiled import check_compiled, normal, surrenders
from support import assert_close

import s2s

pytestmark = pytest.mark.slow


def looks_ahead(x, step, picks):
    total = 0.0
    for i in range(3):
        total += x[i + step] * x[i]
    return total + np.sum(x[picks] ** 2)


def test_an_index_may_be_negative_but_not_out_of_range():
    x, picks = normal(5), np.array([0, -5, 4])
    derivative = check_compiled(looks_ahead, x, -2, picks)
    for step, indices in [(3, picks), (-6, picks), (2**70, picks), (0, picks + 1), (0, picks - 1)]:
        with pytest.raises(IndexError):
            derivative(x, step, indices)


def shifted_product(x, y):
    return np.sum(np.sin(x[1:]) * y)


def test_shapes_must_match_unless_they_broadcast():
    derivative = check_compiled(shifted_product, normal(4), normal(3))
    with pytest.raises(ValueError, match="broadcast"):
        derivative(normal(4), normal(5))
    x, y = normal(2), normal(3)
    with surrenders() as messages:
        value, (dx,) = derivative(x, y)
    assert not messages
    assert_close(
        (value, dx), (shifted_product(x, y), [0, np.cos(x[1]) * y.sum()] * np.ones(2)), 1e-13
    )


def factorial_weighted(x, n):
    weight = 1
    for k in range(1, n):
        weight *= k
    return x * (weight % 1000003)


def test_integers_do_not_wrap():
    derivative = check_compiled(factorial_weighted, 0.5, 12)
    assert derivative(0.5, 40)[1] == (math.factorial(39) % 1000003,)


def python_arithmetic(x, gap):
    total = 0.0
    for k in range(3):
        total += math.log(x + k) / (gap - k) + math.exp(x)
    return total


@pytest.mark.parametrize(
    "x, gap, error",
    [(1.0, 2.0, ZeroDivisionError), (-1.0, 5.0, ValueError), (1e3, 5.0, OverflowError)],
)
def test_python_numbers_raise(x, gap, error):
    with pytest.raises(error) as raised:
        s2s.value_and_grad(python_arithmetic, (0,), "numba")(x, gap)
    assert raised.value.__context__ is None


def numpy_arithmetic(x):
    return np.sum(1 / x + np.log(x))


def test_numpy_numbers_give_inf_and_nan():
    with surrenders() as messages:
        value, gradient = s2s.value_and_grad(numpy_arithmetic, 0, "numba")(np.array([0.0, 2.0]))
    assert not messages
    assert math.isnan(value) and gradient[1] == 0.25


def noisy(x, rng, step):
    y = x * float(rng.random())
    print("drawn")
    for i in range(len(x) - 1):
        y[i] += y[i + step] ** 2
    return y @ y


def test_giving_up_repeats_no_effect(capsys):
    rng, reference = np.random.default_rng(0), np.random.default_rng(0)
    with surrenders() as messages, pytest.raises(IndexError):
        s2s.grad(noisy, backend="numba")(normal(4), rng, 2)
    reference.random()
    assert len(messages) == 1
    assert capsys.readouterr().out == "drawn\n"
    assert rng.random() == reference.random()


def changes_a_converted_list(x, weights):
    own, total = np.asarray(weights), 0.0
    own[0] = 5.0
    for i in range(len(weights)):
        total += x * weights[i] * own[i]
    return total


def test_an_array_made_from_a_list_is_a_copy():
    assert s2s.grad(changes_a_converted_list, backend="numba")(1.0, [1.0, 2.0]) == 9.0


def writes_through_ravel(a):
    b = np.sin(a.T) * 2
    b.ravel()[1] = 0.0  # a copy, since b is in Fortran's order
    return np.sum(np.cos(b) * b)


def test_memory_order_is_kept_where_the_model_can_see_it():
    a = normal((3, 3))
    got = s2s.value_and_grad(writes_through_ravel, backend="numba")(a)
    assert_close(got, s2s.value_and_grad(writes_through_ravel)(a), 1e-13)
