"""Generators and iterators, which stay as lazy as they are in Python."""

import functools
import itertools
import math

import numpy as np
import pytest
from support import check

import s2s


def endless(x):
    k = 0
    while True:
        yield x**k
        if k % 2:
            yield from (k * x, x)
        k += 1


def breaks_and_continues(x):
    total = 0
    for k, item in enumerate(endless(x)):
        if k > 5:
            break
        if k == 2:
            continue
        total += item * k
    return total * item


def returns_from_the_loop(x):
    for item in (x**k for k in itertools.count()):
        if item < 0.1:
            return item


def binds_late(x):
    k = 1.0
    items = (x * k for _ in range(2))
    k = 5.0 * x
    return sum(items)


def stops_before_the_error(x):
    return next(x / k for k in (1, 0))


def cuts_an_endless_one(x):
    total = sum(itertools.islice(endless(x), 1, 7, 2))
    total += sum(k * item for k, item in zip(range(4), endless(x)))
    return total + sum(itertools.takewhile(lambda item: item > 0.5, endless(x)))


def combines(x):
    items = [x, x * x, 3.0]
    pairs = itertools.chain(itertools.combinations(items, 2), itertools.product(items, [x]))
    firsts, seconds = zip(*itertools.pairwise(itertools.accumulate(items)))
    return sum(a * b for a, b in pairs) + sum(firsts) * sum(filter(None, map(math.sin, seconds)))


def constant_one_is_used_twice(x):
    numbers = (k * k for k in range(4))
    return x ** next(numbers) + x * next(numbers) + x * x * sum(numbers)


def passes_one_on(x):
    return np.sum(np.fromiter((x**k for k in range(3)), float))


CASES = [
    breaks_and_continues,
    returns_from_the_loop,
    binds_late,
    stops_before_the_error,
    cuts_an_endless_one,
    combines,
    constant_one_is_used_twice,
    passes_one_on,
]


@pytest.mark.slow
@pytest.mark.parametrize("f", CASES, ids=lambda f: f.__name__)
def test_against_finite_differences(f):
    check(f, 0.7)


def test_effects_interleave(capsys):
    def noisy(x):
        for k in range(3):
            print("make", k)
            yield x * k

    def f(x):
        for item in noisy(x):
            print("use")
            if item > 0:
                return item * item

    assert s2s.grad(f)(3.0) == 6.0
    assert capsys.readouterr().out.split("\n") == ["make 0", "use", "make 1", "use", ""]


@pytest.mark.slow
def test_one_that_is_resumed_goes_on_where_it_stopped():
    def f(x):
        items = endless(x)
        return next(items) + next(items)

    assert s2s.value_and_grad(f)(0.5) == (1.5, 1.0)


@pytest.mark.slow
def test_iterators_inside_try():
    def mapped(x):
        try:
            return max(list(map(lambda a: a * x, [0.5, x])))  # noqa: C417
        except ValueError:
            return x

    def numbered(x):
        try:
            total = 0.0
            for k, item in enumerate([x, x * x]):
                total += k * item
            return total
        except ValueError:
            return x

    check(mapped, 1.5)
    check(numbered, 1.5)


def items_that_change(x):
    values, total = {"a": x, "b": x * x}, 0.0
    for _, value in values.items():  # noqa: PERF102
        total += value
        values["b"] *= x
    return total


def view_of_a_growing_dict(x):
    values = dict.fromkeys("ab", x)
    view = values.values()
    values["c"] = x * values.popitem()[1]
    return sum(view)


def view_used_twice_after_the_changes(x):
    values = {"a": x}
    values["b"] = x * x
    view = values.values()
    return sum(view) / len(view) + max(*view, x)


def pairs_written_ahead(x):
    terms = [x, x * x, 0.0, 0.0]
    for k, (a, b) in enumerate(itertools.pairwise(terms)):
        if k < 2:
            terms[k + 2] = a * b
    return terms[3]


def partner_written_ahead(x):
    terms, total = [x, x * x, 0.0], 0.0
    for a, b, c in zip(terms, (x * k for k in range(3)), terms):
        total += a * b * c
        terms[2] = total
    return total


def endless_partners(x):
    powers = (x**k for k in range(3))
    return sum(a * b * c for a, b, c in zip(itertools.count(1), powers, itertools.cycle([1, -1])))


def partner_that_is_read_on(x):
    numbers = iter([1, 2, 3, 4, 5])
    return sum(a * b for a, b in zip((x**k for k in range(2)), numbers)) * next(numbers)


def draws_in_turn(x):
    rng = np.random.default_rng(0)
    first, second = (x * rng.random() for _ in range(3)), (rng.random() for _ in range(3))
    return sum(a * b for a, b in zip(first, second))


def reduction_that_writes_ahead(x):
    terms = [x, x, x]

    def step(a, b):
        terms[2] = a * b
        return a * b

    return functools.reduce(step, terms)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        items_that_change,
        view_of_a_growing_dict,
        view_used_twice_after_the_changes,
        pairs_written_ahead,
        partner_written_ahead,
        endless_partners,
        partner_that_is_read_on,
        draws_in_turn,
        reduction_that_writes_ahead,
    ],
)
def test_no_item_is_fetched_before_its_turn(model):
    check(model, 0.7)


def test_a_second_generator_that_sees_the_loop_is_refused():
    def model(x):
        terms, total = [x, x * x, 0.0], 0.0
        for a, b in zip((x * k for k in range(3)), (2 * term for term in terms)):
            total += a * b
            terms[2] = total
        return total

    with pytest.raises(s2s.CompileError, match="changing state"):
        s2s.grad(model)(0.7)


def stepped(u, x):
    u *= x
    return u


def test_a_sum_takes_each_item_before_the_next_overwrites_it():
    def model(x):
        u = np.ones(2)
        return np.sum(sum((stepped(u, x) for _ in range(3)), np.zeros(2)))

    check(model, 0.7)


def test_a_generator_is_zipped_with_an_array_that_the_loop_changes():
    def model(u):
        u = u.copy()
        for a, b in zip((item for item in u), u):
            u /= 1 + a * b
        return u

    check(model, np.array([0.4, 1.3, 0.8]))
