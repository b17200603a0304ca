"""Derivatives in other threads and processes."""

import copy
import functools
import pickle
import platform
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

import s2s

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parent.parent / "examples" / "dask_fit.py"
UNSET = object()


def cubic(x, scale=UNSET):
    return x**3 if scale is UNSET else scale * x**3


@s2s.differentiable
def decorated(x):
    return x**3


@s2s.differentiable
def deferred(x):
    return defined_later(x)


def defined_later(x):
    return x**3


class Model:
    def __init__(self):
        self.power = 3
        self.slope = s2s.grad(self.value)

    def value(self, x):
        return x**self.power


def run(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "make",
    [
        lambda: s2s.grad(cubic),
        lambda: s2s.grad(s2s.grad(cubic)),
        lambda: s2s.grad(functools.partial(cubic, scale=1.0)),
        lambda: decorated.grad,
        lambda: deferred.grad,
        lambda: s2s.grad(deferred),
        lambda: Model().slope,
    ],
)
def test_a_derivative_pickles_before_and_after_its_first_call(make):
    derivative = make()
    for _ in range(2):
        again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(derivative))))
        assert again(2.0) == copy.deepcopy(derivative)(2.0) == derivative(2.0) == 12.0


@pytest.mark.parametrize("function", [decorated, deferred])
def test_a_decorated_function_pickles(function):
    again = pickle.loads(pickle.dumps(function))
    assert (again(2.0), again.grad(2.0)) == (8.0, 12.0)


def test_threads_share_a_derivative_across_kinds_of_call():
    derivative = pickle.loads(pickle.dumps(s2s.grad(cubic)))
    calls = [(2.0,), (2, 2.0), (np.float32(2), 3)] * 200
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda args: derivative(*args), calls)) == [12, 24, 36] * 200


def test_joblib_runs_a_closure():
    weights = np.arange(3.0)
    derivative = s2s.grad(lambda x: np.sum(weights * x**2))
    with joblib.Parallel(2) as parallel:
        assert parallel(joblib.delayed(derivative)(x) for x in (1.0, 2.0)) == [6.0, 12.0]


SCRIPT = """
import s2s

class Scaled:
    def __call__(self, x):
        return helper(x)

@s2s.differentiable
def early(x, power=3):
    return x**power

@s2s.differentiable
def late(x):
    return helper(x)

def helper(x):
    return x**3

derivatives = [early.grad, late.grad, s2s.grad(Scaled()), s2s.grad(s2s.grad(late))]
"""


def test_spawned_workers_run_a_scripts_derivatives(tmp_path):
    main = """
        if __name__ == "__main__":
            import multiprocessing
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print([pool.apply(derivative, [2.0]) for derivative in derivatives])
    """
    script = tmp_path / "script.py"
    script.write_text(SCRIPT + textwrap.dedent(main))
    assert run(script) == "[12.0, 12.0, 12.0, 12.0]\n"


def test_a_worker_differentiates_a_scripts_function_itself(tmp_path):
    script = tmp_path / "script.py"
    task = "lambda x: s2s.grad(helper)(x)"
    script.write_text(SCRIPT + f"import cloudpickle\nprint(cloudpickle.dumps({task}).hex())")
    worker = "import pickle; print(pickle.loads(bytes.fromhex(input()))(2.0))"
    assert run("-c", worker, input=run(script)) == "12.0\n"


def test_a_worker_needs_neither_the_script_nor_its_cache(tmp_path, monkeypatch):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT + "import cloudpickle\nprint(cloudpickle.dumps(derivatives).hex())")
    sent = run(script)
    script.unlink()
    monkeypatch.setenv("S2S_CACHE_DIR", str(tmp_path / "elsewhere"))
    worker = "import pickle; print([d(2.0) for d in pickle.loads(bytes.fromhex(input()))])"
    assert run("-c", worker, input=sent) == "[12.0, 12.0, 12.0, 12.0]\n"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's allocator")
def test_the_allocator_still_hands_back_the_users_arrays(tmp_path):
    script = """
        import numpy as np, s2s
        def pages():
            return int(open("/proc/self/statm").read().split()[1])
        s2s.grad(lambda x: x * x)(1.0)
        before = pages()
        last = [np.ones(2**19) for _ in range(12)][-1]
        print((pages() - before) * resource.getpagesize() / last.nbytes)
    """
    (tmp_path / "script.py").write_text("import resource" + textwrap.dedent(script))
    assert float(run(tmp_path / "script.py")) < 4  # arrays' worth, where one is alive


def test_the_dask_example_agrees_with_one_process_and_finds_the_truth():
    found = dict(line.split(":") for line in run(EXAMPLE).splitlines())
    assert found["gradient on the cluster"] == found["gradient in one process"]
    assert found["fitted"].strip() == found["truth"].strip()
