"""`s2s gen` writes higher derivatives, and reads the modules that it wrote."""

import runpy
import sys

import numpy as np
import pytest
from scipy.optimize import rosen_der, rosen_hess
from support import assert_close

from s2s.cli import main

X = np.array([0.4, 1.3, 0.7, 1.1])
MODEL = """
import numpy as np
import s2s

def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

def roots(x):
    total = 0.0
    for root in np.sqrt(x)[1:]:
        total += (root - 1) ** 2
    return total

WEIGHTS = np.ones(4)

def weighted(x):
    WEIGHTS[:] = 2
    return np.sum(WEIGHTS * x**2)

def cube(x: float):
    return x**3

slope = s2s.grad(rosenbrock)

def steepness(x):
    return np.sum(slope(x) * s2s.grad(rosenbrock)(x)) / 2
"""


@pytest.fixture
def gen(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)

    def run(source, target, *options):
        path = tmp_path / f"{target}.py"
        assert main(["gen", str(tmp_path / f"{source}.py"), "-o", str(path), *options]) == 0
        assert "import s2s" not in path.read_text() and "from s2s" not in path.read_text()
        return runpy.run_path(str(path))

    return run


@pytest.mark.slow
def test_matrices(gen):
    found = gen("model", "out", "-f", "rosenbrock", "--emit", "jacobian,hessian,hvp")
    assert_close(found["rosenbrock_jacobian"](X), rosen_der(X))
    assert_close(found["rosenbrock_hessian"](X), rosen_hess(X))
    assert_close(found["rosenbrock_hvp"](X, tangents=X), rosen_hess(X) @ X)


def test_a_sparse_hessian(gen):
    found = gen("model", "out", "-f", "rosenbrock", "--emit", "hessian", "--sparse")
    hessian = found["rosenbrock_hessian"](X)
    assert hessian.nnz == 10
    assert_close(hessian.toarray(), rosen_hess(X))


def test_derivatives_in_the_model(gen):
    found = gen("model", "out", "-f", "steepness")
    assert_close(found["steepness_grad"](X), rosen_hess(X) @ rosen_der(X))


def test_a_slice_of_the_model_s_own_data_is_filled(gen, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "model", None)  # so that it is forgotten afterwards
    del sys.modules["model"]
    found = gen("model", "out", "-f", "weighted", "--emit", "hessian")
    assert_close(found["weighted_hessian"](X), 4 * np.eye(4))


def test_generating_three_times(gen):
    gen("model", "first", "-f", "cube")
    gen("first", "second", "-f", "cube_grad")
    assert gen("second", "third", "-f", "cube_grad_grad")["cube_grad_grad_grad"](2) == 6


@pytest.mark.slow
def test_the_jacobian_of_a_generated_gradient_at_its_zero(gen, capsys):
    gen("model", "first", "-f", "roots")
    found = gen("first", "second", "-f", "roots_grad", "--emit", "jacobian")
    assert_close(found["roots_grad_jacobian"](np.ones(3)), np.diag([0, 0.5, 0.5]))
    assert "NotImplementedError" not in capsys.readouterr().err
