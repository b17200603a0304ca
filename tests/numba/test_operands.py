"""A matrix product reads and writes the arrays themselves, where a copy would keep their order."""

import numpy as np
import pytest
from compiled import check_compiled, normal
from emulation import emulated

pytest.importorskip("numba")


def through_reshapes(x, w):
    p, q, n = x.shape
    x = x * 2
    x[:] = np.reshape(np.reshape(x, (p, q, 1, n)) @ w, (p, q, n))
    return np.sum(np.sin(x))


def of_the_argument(x, w):
    return np.sum(np.sin(x.reshape(-1, x.shape[-1]).copy() @ w))


def changed_after_the_copy(x, w):
    rows = x[0] * 2
    before = rows.copy()
    rows[0] = 0.0
    return np.sum(np.sin(before @ w) * rows)


def into_its_own_operand(x, w):
    rows = x[0] * 2
    for _ in range(2):
        rows[:] = rows.copy() @ w
    return np.sum(np.sin(rows))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "model", [through_reshapes, of_the_argument, changed_after_the_copy, into_its_own_operand]
)
def test_products_of_copies(model, order):
    x, w = np.array(normal((3, 20, 18)), order=order), np.array(normal((18, 18)) / 9, order=order)
    with emulated():
        check_compiled(model, x, w, wrt=(0, 1))
