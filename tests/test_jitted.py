"""A function under `numba.njit` keeps Numba's meaning. Numba itself gives the expected values."""

import math
import random
import subprocess
import sys

import numba
import numpy as np
import pytest
from support import run_cli

import s2s

PIXELS = np.array([200, 100], np.uint8)


@numba.njit
def wraps(p, n):
    state, total = 12345, 0.0
    for _ in range(n):
        state = state * 6364136223846793005 + 1442695040888963407
        total += p * (state % 1000)
    return total + p * 2**-n


@numba.njit
def widens(p, n):
    return p * (PIXELS[0] + PIXELS[1]) + p * (np.uint64(n) * 6364136223846793005 % 1000)


@numba.njit
def draws(p, n):
    np.random.seed(n)
    random.seed(n)
    return np.random.normal(p, p) + p * np.random.rand(2)[1] + p * random.random()


@numba.njit("float64(float64, int64)", error_model="numpy")
def converts_and_overflows(p, n):
    return p * n + 1 / math.exp(1000 * n) + 1 / (1 / (n - 3))


@pytest.mark.parametrize(
    ("f", "n"), [(wraps, 20), (widens, 3), (draws, 3), (converts_and_overflows, 3.5)]
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_value_and_the_slope_are_numbas(f, n):
    got = s2s.value_and_grad(f, backend="numpy")(2.0, n)
    assert got == pytest.approx((f(2.0, n), f(1.0, n)), rel=1e-12)  # each is linear in p


@numba.njit
def indexes(x, step):
    total = 0.0
    for i in numba.prange(2):
        total += x[i * step + 1] ** 2
    return total


def test_integers_that_might_wrap_still_go_into_a_kernel():
    gradient = s2s.grad(indexes, backend="numba")
    assert list(gradient(np.arange(4.0), 2)) == [0, 2, 0, 6]
    assert "Not compiled" not in gradient.source


RATE = 2.0


@numba.njit
def reads_a_global(p):
    return RATE * p


def test_a_global_that_numba_has_frozen_is_not_replaced(monkeypatch):
    gradient = s2s.grad(reads_a_global)
    assert gradient(1.0) == reads_a_global(1.0) == 2.0
    monkeypatch.setitem(globals(), "RATE", 3.0)
    with pytest.raises(s2s.CompileError, match="earlier value of `RATE`"):
        gradient(1.0)
    reads_a_global.recompile()
    assert gradient(1.0) == reads_a_global(1.0) == 3.0


PARALLEL = """
import numba, numpy as np, pytest, s2s

RATE = 2.0

@numba.njit(parallel=True)
def f(x):
    total = 0.0
    for i in numba.prange(len(x)):
        total += RATE * x[i]
    return total

assert f(np.ones(3)) == 6
gradient = s2s.grad(f)
assert list(gradient(np.ones(3))) == [2, 2, 2]
RATE = 3.0
with pytest.raises(s2s.CompileError, match="earlier value of `RATE`"):
    gradient(np.ones(3))
"""


@pytest.mark.slow
def test_a_parallel_function_that_has_already_run(tmp_path):
    (tmp_path / "model.py").write_text(PARALLEL)  # in a process that may start Numba's threads
    subprocess.run([sys.executable, tmp_path / "model.py"], check=True)


MODEL = """
from numba import njit

@njit
def scrambled(n):
    return n * 6364136223846793005 % 1000

def f(p, n):
    return p * scrambled(n)
"""


def test_a_generated_module_wraps_too(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    module = {}
    exec(run_cli("gen", "model.py", "--wrt", "p", cwd=tmp_path).stdout, module)
    assert module["f_grad"](1.0, 3) == 3 * 6364136223846793005 % 2**64 % 1000
    with pytest.raises(NotImplementedError, match="dtype"):
        module["f_grad"](1.0, np.uint8(3))
