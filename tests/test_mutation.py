"""Writes, views and aliases."""

import ctypes

import numpy as np
import pytest
from support import check

import s2s

V = np.array([0.4, -0.3, 0.9, 1.5])
M = np.array([[0.4, -0.3, 0.9], [1.5, 0.7, -0.2]])
HISTORY = []


def recurrence(v):
    out = np.empty(len(v) + 1)
    out[0] = 1.0
    for i in range(len(v)):
        out[i + 1] = np.sin(out[i]) * v[i]
    return out


def aliases(v):
    a = v * 2.0
    b = a
    b += 1.0
    b *= v
    c = a + 0.0
    c -= a[0]
    return np.sum(a * c)


def overlapping(v):
    a = v.copy()
    a[1:] += a[:-1]
    a[:-1] *= a[1:]
    a[1:] = a[:-1]
    return a


def views(m):
    a = m * m
    row, flat = a[1], a.T.reshape(-1)
    row *= a[0]
    flat[0] = 5.0
    a.ravel()[2] += row[1]
    for line in a:
        line /= np.sum(line)
    return a, flat


def repeated_indices(v):
    a, bins = np.ones(3), np.zeros(2)
    a[[0, 1, 0, 0]] = v * v
    a[[2, 2]] += v[:2]
    np.add.at(bins, [0, 1, 0], a * v[1:])
    return bins


def masks_and_out(v):
    a = np.sqrt(v)
    a[v < 0] = v[0]
    np.multiply(a, v, out=a)
    return np.sum(np.exp(a, a))


def swaps_buffers(v, steps):
    old, new = v.copy(), np.zeros(len(v))
    for _ in range(steps):
        new[1:-1] = old[1:-1] * (old[2:] - old[:-2])
        old, new = new, old
    return old


def writes_its_arguments(v, work):
    work += v * v
    v[0] = work[1]
    return v @ work


def normalise(a):
    a /= np.sum(a * a)


def helper_writes(v):
    a = v + 2.0
    before = a[0] * a
    normalise(a[1:])
    return before * a


def constant_changes_later(v):
    weights, total = np.zeros(4), 0.0
    for k in range(4):
        weights[k] = k + 1.0
        total += np.sum(weights * v) ** 2
    np.random.default_rng(0).shuffle(weights)
    return total


def rows_of_rows(m):
    total = 0.0
    for i in range(2):
        for j in range(3):
            total = total * m[i][j] + m[i][j][..., None][0]
    return total


CASES = [
    (recurrence, V),
    (aliases, V),
    (overlapping, V),
    (views, M),
    (views, np.asfortranarray(M)),
    (repeated_indices, V),
    (masks_and_out, V),
    (swaps_buffers, V, 3),
    (writes_its_arguments, V, V + 1),
    (helper_writes, V),
    (constant_changes_later, V),
    (rows_of_rows, M),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_against_finite_differences(case):
    check(*case)


def test_a_strided_argument_keeps_its_layout():
    def f(a):
        a.ravel()[0] = 0.0  # a copy, for this argument
        return np.sum(a * a)

    a = np.arange(1.0, 9.0).reshape(2, 4)[:, 1:]
    np.testing.assert_array_equal(s2s.grad(f)(a), 2 * a)


def test_written_arguments_must_not_overlap():
    a = V.copy()
    with pytest.raises(s2s.CompileError, match="overlaps"):
        s2s.grad(writes_its_arguments)(a, a[::-1])
    np.testing.assert_array_equal(a, V)


def test_logging_to_an_outside_list_is_harmless_and_it_can_be_read_back():
    def logs(x):
        HISTORY.append(x * x)
        return x**3

    def reads_back(x):
        HISTORY.append(x * x)
        return HISTORY[-1]

    assert s2s.grad(logs)(2.0) == 12.0 and HISTORY[-1] == 4.0
    assert s2s.grad(reads_back)(2.0) == 4.0


def saved_numbers(f, n):
    """How many numbers a pullback holds on to."""
    pending, seen, count = [s2s.vjp(f)(np.linspace(0.1, 0.9, n))[1]], set(), 0
    while pending:
        item = pending.pop()
        if isinstance(item, list | tuple):
            pending += item
        elif callable(item):
            pending += [cell.cell_contents for cell in item.__closure__]
        elif isinstance(item, float) or id(item) not in seen:
            seen.add(id(item))
            count += np.size(item)
    return count


def test_doubling_the_element_writes_doubles_what_is_saved():
    small, large = saved_numbers(recurrence, 200), saved_numbers(recurrence, 400)
    assert 200 <= small <= 200 * 6
    assert 1.9 < large / small < 2.1


def test_a_written_argument_must_not_be_a_global_that_is_read():
    def f(x, work):
        work[0] = 5.0
        return x * V[0]

    assert s2s.grad(f)(1.0, V.copy()) == V[0]
    with pytest.raises(s2s.CompileError, match="overlaps"):
        s2s.grad(f)(1.0, V)


def test_equal_arrays_stay_distinct_objects():
    def f(v):
        a, b = v * 2, v * 2
        return np.sum(a) if a is not b and a is not v else 0.0

    check(f, V)


def test_the_conjugate_method_of_a_real_array_gives_the_array_itself():
    def model(x):
        y = x * x
        y.conj()[0] = x[1]
        np.conj(y)[1] = x[0]
        return np.sum(y * x)

    check(model, np.array([0.4, 1.3]))


def test_equal_arrays_stay_apart_where_the_model_asks_if_they_are_one():
    def model(x):
        a, b, c, d = 2 * x, 2 * x, 3 * x, 3 * x
        return np.sum(a if id(a) == id(b) or np.shares_memory(c, d) else a * c)

    check(model, np.array([0.4, 1.3]))


def test_a_c_function_may_change_a_constant_array():
    def model(x):
        weights = np.ones(2)
        first = x * weights
        ctypes.memset(weights.ctypes.data, 0, 8)
        return np.sum(first * (x + weights))

    check(model, np.array([0.4, 1.3]))
