"""Sums into neighbouring elements, which kernels carry from trip to trip and across threads."""

import numpy as np
import pytest
from compiled import normal, surrenders
from emulation import emulated
from support import assert_close

import s2s

pytestmark = pytest.mark.slow


def chain(x):
    return np.sum(np.exp(-((x[1:] - x[:-1] ** 2) ** 2)))


def gapped(x):
    return np.sum(np.sin(x[4:] * x[1:-3]) * x[2:-2]) + np.sum(x[1:-3] ** 3)


def rows(x):
    return np.sum(np.tanh(x[1:] * x[:-1]))


def columns(x):
    return np.sum(np.tanh(x[:, 2:] * x[:, :-2]))


def moments(x):
    return np.array([np.sum(x), np.sum(x * x), np.sum(x * np.tanh(x))])


def agree(kind, model, shapes):
    """The last source, once the kernels have given what NumPy gives on each shape."""
    compiled, plain = kind(model, backend="numba"), kind(model, backend="numpy")
    for shape in shapes:
        x = normal(shape)
        with surrenders() as messages:
            assert_close(compiled(x), plain(x), 1e-12)
        assert not messages
    return compiled.source


def test_a_carry_reaches_the_end_and_the_next_piece():
    sources = [agree(s2s.value_and_grad, gapped, [4, 6, 7, 37, 300_001])]
    with emulated():
        sources += [agree(s2s.value_and_grad, f, [4, 6, 7, 37, 101]) for f in (chain, gapped)]
    assert all("carry" in source and "in_parallel" in source for source in sources)


@pytest.mark.parametrize("model", [rows, columns])
def test_only_the_border_of_a_matrix_needs_zeros(model):
    with emulated():
        agree(s2s.value_and_grad, model, [(3, 4), (40, 5), (70, 37)])


def test_each_mode_of_a_jacobian_may_use_threads():
    with emulated():
        sources = [agree(s2s.jacobian, moments, sizes) for sizes in ([2, 6], [7, 203])]
    assert all("for start in range(first, last, 32)" in source for source in sources)
