"""Branches, loops, early exits and exceptions."""

import contextlib
import itertools
import math
import warnings

import numpy as np
import pytest
from support import check

import s2s

V = np.array([0.4, -0.3, 0.9, 1.5, 0.7])


def piecewise(x, y):
    if x < 0:
        return x * y
    if 0 <= x < 1 and y > x or not y:
        z = x**2
    elif x < 2:
        if y > 5:
            return y / x
        z = math.sin(x) * y
    else:
        z = 1.0
    return z * y


def short_circuits(x, y):
    return (x > 5 and 1 / 0 or x * y) + (0.0 or y) * (x if (w := x * y) > 1 else w)


def matched(x, shape):
    match shape:
        case "square" | "box":
            return x * x
        case ("rectangle", height):
            return x * height
        case [first, *rest] if first == "sum":
            return x * sum(rest)
        case {"radius": r}:
            return math.pi * r * x
        case float(scale):
            return scale * x**3
        case _:
            return x


def skips_and_stops(v):
    total = 1.0
    for item in v:
        if item < 0:
            continue
        total *= 1 + item
        if total > 4:
            break
    else:
        total = -total
    return total * item


def returns_from_inner_loop(x, n):
    for i in range(n):
        for j in range(i):
            x = x * 1.1 + j
            if x > 3:
                return x * x, i * x
    return -x, x


def while_with_else(x):
    steps = 0
    while x > 0.1:
        x = x * x * 0.9
        steps += 1
        if steps > 50:
            break
    else:
        x = x * steps
    return x


def endless_until_return(x):
    while True:
        x = math.cos(x) * x
        if abs(x) < 0.5:
            return x


def iterates_every_way(v):
    total = 0.0
    for k, (a, b) in enumerate(zip(v, reversed(v), strict=True), start=1):
        total += k * a * b * b
    for a, k in zip(v, itertools.count(2)):
        total = total * 0.5 + a**k
    for k in reversed(range(1, len(v), 2)):
        total *= v[k]
    for name, weight in {"a": v[0], "bb": v[1]}.items():
        total += len(name) * weight**2
    return total


def comprehensions(v):
    table = {k: a * a for k, a in enumerate(v) if a > 0}
    rows = [[a * b for a in v[:2]] for b in table.values()]
    found = any(a > 1 for a in v) + all(a > 0 for a in v)
    return sum(x * found for row in rows for x in row) + max(abs(a) for a in v) + min(rows[0])


def grows_while_iterating(x):
    pending, total = [x], 0.0
    for item in pending:
        total += item
        if len(pending) < 4:
            pending.append(item * x)
    return total


def constant_iterator_is_shared(x):
    numbers = iter([1.0, 2.0, 3.0])
    total = x * next(numbers)
    for k in numbers:
        total = total * x + k
    return total


def handlers(x):
    y = x
    try:
        y = y * x
        for _ in range(3):
            y = y * 0.5 + math.log(x + 0.8 - y)
    except ZeroDivisionError:
        y = 0.0
    except (ValueError, OverflowError) as error:
        y = y * x * len(type(error).__name__)
    else:
        y = y + x
    finally:
        y = y * y
    return y


def fails_for_negatives(x):
    if x < 0:
        raise ValueError(f"negative: {x:.2f}")
    return math.sqrt(x)


def catches_in_a_loop(v):
    total = 0.0
    for item in v:
        try:
            total += fails_for_negatives(item)
        except ValueError:
            total *= item
            continue
        total += item
    return total


def finally_runs_after_return(x):
    log = []
    try:
        try:
            return x * x if x > 0 else 1 / 0
        finally:
            log.append(1)
    except ZeroDivisionError:
        return x**3 * len(log)


def inside_with(v):
    with np.errstate(invalid="ignore"), warnings.catch_warnings():
        roots = np.sqrt(v)
        for _ in range(2):
            roots = roots * v
    return np.sum(np.where(v > 0, roots, v))


CASES = [
    *[(piecewise, x, y) for x, y in [(-1.0, 2.0), (0.5, 2.0), (1.5, 6.0), (1.5, 2.0), (3.0, 2.0)]],
    (short_circuits, 0.5, 0.7),
    (short_circuits, 1.5, 1.7),
    (skips_and_stops, V),
    (skips_and_stops, V[:3]),
    (returns_from_inner_loop, 0.7, 5),
    (returns_from_inner_loop, 0.7, 0),
    (while_with_else, 0.9),
    (endless_until_return, 1.0),
    (iterates_every_way, V),
    (comprehensions, V),
    (grows_while_iterating, 0.8),
    (constant_iterator_is_shared, 0.8),
    (handlers, 0.5),
    (handlers, -0.6),
    (catches_in_a_loop, V),
    (finally_runs_after_return, 0.5),
    (finally_runs_after_return, -0.5),
    (inside_with, V),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_against_finite_differences(case):
    check(*case)


@pytest.mark.parametrize(
    "shape", ["box", ("rectangle", 3), ["sum", 1, 2], {"radius": 2}, 2.0, None]
)
def test_match(shape):
    check(matched, 0.7, shape, wrt=(0,), ahead=False)


def test_prints_and_raises_once(capsys):
    def noisy(x):
        for k in range(2):
            print(f"step {k}: {x:.1f}", "{braces}")
            x = x * x
        assert x < 100, "too large"
        return x

    assert s2s.grad(noisy)(2.0) == 32.0
    assert capsys.readouterr().out == "step 0: 2.0 {braces}\nstep 1: 4.0 {braces}\n"
    with pytest.raises(AssertionError, match="too large"):
        s2s.grad(noisy)(4.0)


def test_a_partial_never_raises_or_reaches_a_handler():
    def root(x):
        try:
            return math.sqrt(x) + x**0.25
        except ZeroDivisionError:
            return -1.0

    assert s2s.value_and_grad(root)(0.0) == (0.0, math.inf)
    assert s2s.jvp(root)(0.0, tangents=1.0) == (0.0, math.inf)


def test_a_swallowed_exception_is_refused():
    def hides(x):
        with contextlib.suppress(ValueError):
            x = x * x
            x = math.log(x - 1)
        return x

    assert s2s.grad(hides)(2.0) == pytest.approx(4 / 3)
    with pytest.raises(s2s.CompileError, match="swallowed"):
        s2s.grad(hides)(0.5)


def test_nothing_is_computed_for_a_loop_that_does_not_run():
    def guarded(x, n):
        total = x
        for _ in range(n):
            total += math.log(x)
        return total

    assert s2s.grad(guarded)(-1.0, 0) == 1.0
    assert s2s.grad(guarded)(2.0, 3) == 2.5


def test_an_iterator_inside_try():
    def f(v):
        total = 0.0
        try:
            for k, (a, b) in enumerate(zip(v, v[::-1])):
                total += k * math.sqrt(a + 0.2 * k) * b
        except ValueError:
            total = total * v[0]
        return total

    check(f, V)
