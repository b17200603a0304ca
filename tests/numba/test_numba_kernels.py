"""The form of the kernels: fusion, memory, threads, and modules that stand alone."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from compiled import check_compiled, kernels_in, normal
from numba.np.ufunc import parallel
from support import assert_close

from s2s.backends.numba.loops import INT, Buffer
from s2s.backends.numba.polynomial import ZERO, Poly
from s2s.cli import main

pytestmark = pytest.mark.slow


def test_bounds_follow_counters_outwards():
    n = Poly.of(Buffer("n", INT, low=ZERO))
    i = Poly.of(Buffer("i", INT, low=ZERO, high=n - 1))
    j = Poly.of(Buffer("j", INT, low=i + 1, high=n - 1))
    assert (j - 1).is_natural() and (n - 1 - j).is_natural()
    assert not (j - 2).is_natural() and not (n - 2 - j).is_natural()


def soft_margin(w, X):
    margin = X @ w
    return np.sum(np.logaddexp(0.0, margin) * np.tanh(margin))


@pytest.fixture(scope="module")
def large():
    args = 0.1 * normal(20), normal((60_000, 20))
    return check_compiled(soft_margin, *args), args


def test_both_sweeps_fuse_and_keep_no_array_as_long_as_the_data(large):
    text = "\n".join(kernels_in(large[0].source))
    assert text.count("for start in range(") == 1
    assert "np.empty((n," not in text and "workspace, (n," not in text
    assert "margin = " in text and "# margin = X @ w" in text


def test_threads_share_a_maximum_and_a_test_of_every_element():
    def spread(x):
        y = np.sin(x) * np.exp(-x * x)
        return (y.max() - y.min()) * (2 if np.any(y > 0.3) else 3) * (5 if np.all(y < 0.3) else 7)

    x = normal(1_000_000)
    x[[10, -10]] = 0.65, -0.65
    x[20:-20] += 9
    assert "in_parallel" in check_compiled(spread, x).source


def test_the_result_does_not_depend_on_threads(large, monkeypatch):
    derivative, args = large
    expected = derivative(*args)
    assert "in_parallel" in derivative.source
    with ThreadPoolExecutor(3) as pool:
        for got in pool.map(lambda _: derivative(*args), range(6)):
            assert_close(got, expected, 0)
    monkeypatch.setattr(parallel, "_is_initialized", False)  # as if Numba had no pool of its own
    for count in (1, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", count)
        assert_close(derivative(*args), expected, 0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_threads(large):
    derivative, args = large
    expected = derivative(*args)[0]
    child = os.fork()
    if child == 0:
        os._exit(int(derivative(*args)[0] != expected))
    assert os.waitpid(child, 0)[1] == 0


def filtered(a, ys):
    x = np.ones(len(a))
    for y in ys:
        x = np.tanh(a @ x + y)
    return x @ x


def test_nothing_is_allocated_in_a_loop():
    (text,) = kernels_in(check_compiled(filtered, normal((3, 3)), normal(7)).source)
    allocations = [line for line in text.split("\n") if "borrow(" in line or "allocate(" in line]
    assert allocations and not any(line.startswith(" " * 8) for line in allocations)


MODEL = """
import numpy as np

def smooth(u, steps):
    for _ in range(steps):
        u = np.sin(u) + u[0]
    return np.sum(u)
"""
USE = """
import sys
sys.modules["s2s"] = None
import numpy as np, model, model_grad as g

for u in (np.arange(3.0), np.arange(3, dtype=np.float32)):
    assert abs(g.smooth_value_and_grad(u, 4)[0] - model.smooth(u, 4)) < 1e-5
stats = g.smooth_value_and_grad_kernel.stats
print(sum(stats.cache_misses.values()), sum(stats.cache_hits.values()))
"""


def test_a_generated_module_stands_alone_and_compiles_once(tmp_path):
    def python(*args):
        done = subprocess.run([sys.executable, *args], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    (tmp_path / "model.py").write_text(MODEL)
    files = str(tmp_path / "model.py"), "-o", str(tmp_path / "model_grad.py")
    assert not main(["gen", *files, "--backend", "numba", "--emit", "value_and_grad"])
    assert python("-c", USE) == "1 0"
    assert python("-c", USE) == "0 1"
