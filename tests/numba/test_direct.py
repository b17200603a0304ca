"""Kernels that are translated straight to LLVM's language do what Numba's own pipeline does."""

import numpy as np
import pytest
from compiled import check_compiled, normal
from numba.core.runtime import _nrt_python, rtsys

import s2s
from s2s.calling import direct


def ragged(A, x):
    A, y = A.copy(), np.tanh(A @ x)
    for i in range(1, len(A)):
        A[i, :i] = np.sin(A[i, :i] * A[i - 1, :i])
        if y[i] > 0:
            y = np.exp(-(y**2))
    return np.sum(A @ A) * np.sum(y)


def picked(x, at):
    y = np.cos(x)
    return np.sum(y * x) * y[at]


@pytest.fixture
def declined(monkeypatch):
    problems = []
    monkeypatch.setattr(direct, "when_not_translated", lambda *args: problems.append(args))
    return problems


@pytest.mark.parametrize("layout", [np.array, pytest.param(np.transpose, marks=pytest.mark.slow)])
def test_a_kernel_is_translated(declined, layout):
    check_compiled(ragged, layout(normal((9, 9))), normal(18)[::2], wrt=(0, 1))
    assert not declined


@pytest.mark.slow
def test_numba_reads_what_cannot_be_translated(declined, monkeypatch):
    monkeypatch.delattr(direct.functions.Body, "on_For")
    check_compiled(lambda x: np.sum(np.sin(x) * x[::-1]), normal(30))
    assert declined


def test_arrays_are_freed_at_every_exit(declined):
    gradient, x = s2s.grad(picked, backend="numba"), normal(40)
    gradient(x, 3)
    was_counting = _nrt_python.memsys_stats_enabled()
    _nrt_python.memsys_enable_stats()
    try:
        before = rtsys.get_allocation_stats()
        gradient(x, 5)
        with pytest.raises(IndexError):
            gradient(x, 50)
        after = rtsys.get_allocation_stats()
    finally:
        if not was_counting:
            _nrt_python.memsys_disable_stats()
    assert after.mi_alloc - before.mi_alloc == after.mi_free - before.mi_free > 0
    assert not declined
