"""Products of a matrix and a vector in a loop take four rows at once, and then the rest."""

import numpy as np
import pytest
from compiled import check_compiled, normal
from emulation import emulated
from support import assert_close

import s2s

pytest.importorskip("numba")


def recurrent(W, h):
    for _ in range(3):
        h = np.tanh(W @ h)
    return np.sum(h)


def with_a_fixed_end(W, h):
    h = h.copy()
    for _ in range(3):
        h[1:] = np.sin(W[1:] @ h)
    return np.sum(h**2)


@pytest.mark.parametrize("model", [recurrent, with_a_fixed_end])
def test_every_number_of_rows(model):
    with emulated():
        for n in 3, 4, 5, 8, 11, 34:
            derivative = check_compiled(model, normal((n, n)) / n, normal(n), wrt=(0, 1))
    assert "done, 4)" in derivative.source


def test_rows_that_wait_for_one_another_stay_apart():
    def sweeps(W, h):
        h = h.copy()
        for _ in range(2):
            for i in range(len(h)):
                h[i] = W[i] @ h
        return np.sum(h)

    with emulated():
        check_compiled(sweeps, normal((9, 9)) / 3, normal(9), wrt=(0, 1))


@pytest.mark.slow
def test_a_gradient_for_each_example():
    W, xs = normal((37, 9)), normal((50, 9))
    each = s2s.vmap(s2s.grad(lambda W, x: np.sum(np.sin(W @ x))), (None, 0), "numba")
    assert_close(each(W, xs), np.cos(xs @ W.T)[:, :, None] * xs[:, None, :])
    assert "done, 4)" in each.source
