"""Code under `numba.njit` can call a derivative, from the Python API or from `s2s gen`."""

import importlib
import math
import sys

import numba
import numpy as np
import pytest
from compiled import normal
from support import assert_close, run_cli

import s2s

X, Y = normal((6, 3)), normal(6)


def misfit(w, penalty=0.5):
    return np.sum((X @ w - Y) ** 2) + penalty * np.sum(w * w)


def slope_of_misfit(w, penalty=0.5):
    return 2 * X.T @ (X @ w - Y) + 2 * penalty * w


def lecture(x, y):
    return math.log(x) / y + x


def talks(x):
    print("called")
    return np.sum(x**3)


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def energy(self, x):
        return self.stiffness * np.sum(x**4)


@pytest.fixture
def stays_in_machine_code(monkeypatch):
    monkeypatch.setattr(s2s.calling.derivative.Derivative, "_find", None)


@pytest.mark.slow
def test_a_descent_in_machine_code(stays_in_machine_code):
    gradient = s2s.grad(misfit)

    @numba.njit
    def descend(w):
        for _ in range(20):
            w = w - 0.01 * gradient(w)
        return w

    w = np.zeros(3)
    for _ in range(20):
        w = w - 0.01 * slope_of_misfit(w)
    assert_close(descend(np.zeros(3)), w, 1e-12)


@pytest.mark.slow
def test_numbers_and_the_models_errors():
    both = s2s.value_and_grad(lecture, (0, 1))
    call = numba.njit(lambda derivative, x: derivative(x, y=4))
    assert_close(call(both, 2.0), (lecture(2, 4), (1.125, -math.log(2) / 16)), 1e-14)
    with pytest.raises(ValueError, match="domain|positive"):
        call(both, -2.0)


@pytest.mark.slow
def test_other_kinds_and_a_method(stays_in_machine_code):
    hessian, hvp, force = s2s.hessian(misfit), s2s.hvp(misfit), s2s.grad(Spring(2.0).energy)
    w, wanted = normal(3), 2 * X.T @ X + np.eye(3)
    found = numba.njit(lambda w: (hessian(w), hvp(w, tangents=w), force(w)))(w)
    assert_close(found, (wanted, wanted @ w, 8 * w**3), 1e-12)


@pytest.mark.slow
def test_a_model_with_effects_is_called_through_python(capsys):
    gradient = s2s.grad(talks)
    assert_close(numba.njit(lambda x: gradient(x))(Y), 3 * Y**2, 1e-14)
    assert capsys.readouterr().out == "called\n"


@pytest.mark.slow
@pytest.mark.parametrize("example", [[], ["--example", "np.ones(3), np.ones((6, 3)), np.ones(6)"]])
def test_a_generated_module(example, tmp_path, monkeypatch):
    text = "import numpy as np\ndef fit(w, X, y, penalty=0.5):\n"
    text += "    return np.sum((X @ w - y) ** 2) + penalty * np.sum(w * w)\n"
    (tmp_path / "fit.py").write_text(text)
    options = ["--backend", "numba", "--wrt", "w", *example]
    run_cli("gen", "fit.py", "-o", "fit_grad.py", *options, cwd=tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "fit_grad", raising=False)
    gradient, w = importlib.import_module("fit_grad").fit_grad, normal(3)
    call = numba.njit(lambda w, X, y: gradient(w, X, y))
    assert_close(call(w, X, Y), slope_of_misfit(w), 1e-12)
    with pytest.raises((TypeError, ValueError)):
        call(w, X, Y[:4])
    with pytest.raises(numba.TypingError, match="--example"):
        call(w.astype(complex), X, Y)
