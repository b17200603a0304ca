"""Modules from `s2s gen` stay right in the short forms that they take for array code."""

import itertools
import runpy
import sys
import textwrap

import numpy as np
import pytest
from support import assert_close, directional, inner, random_like

from s2s.cli import main

RNG = np.random.default_rng(0)


@pytest.fixture
def gen(tmp_path):
    """Gives the model `f`, its generated value and gradient, and the module's text."""

    def run(source, *options):
        model, out = tmp_path / "model.py", tmp_path / "out.py"
        header = "from __future__ import annotations\nimport numpy as np\n"
        model.write_text(header + textwrap.dedent(source))
        assert main(["gen", str(model), "-f", "f", "-o", str(out), *options]) == 0
        found = runpy.run_path(str(model))["f"], runpy.run_path(str(out))["f_value_and_grad"]
        return *found, out.read_text()

    return run


def agrees(f, derivative, *args):
    value, gradients = derivative(*args)
    gradients = gradients if type(gradients) is tuple else (gradients,)
    wrt = range(len(gradients))
    tangents = tuple(random_like(args[k], RNG) for k in wrt)
    assert value == f(*args)
    assert [np.shape(g) for g in gradients] == [np.shape(args[k]) for k in wrt]
    assert_close(inner(gradients, tangents), directional(f, args, wrt, tangents), 1e-6)


def arrays(*shapes):
    """Numbers about 1, but not so near it that a finite difference could cross it."""
    found = [1 + RNG.uniform(0.1, 0.5, shape) * RNG.choice([-1, 1], shape) for shape in shapes]
    return [x if np.ndim(x) else float(x) for x in found]


def sweeps(text):
    return text[text.index("# Forward sweep") : text.index("def f_grad")]


def test_a_broadcast_that_is_undone_late(gen):
    f, derivative, text = gen(
        """
        def f(a, b, c):
            p = 1 / (1 + np.exp(a * b - 1))
            return np.mean(c * np.log(p) + np.where(c > 1, p * p, a / c) + np.log(b))
        """
    )
    assert "discard" not in sweeps(text)
    for shapes in itertools.product([(), (3,), (2, 1), (2, 3), (4, 1, 1)], repeat=3):
        agrees(f, derivative, *arrays(*shapes))


def test_a_product_that_is_broadcast_further(gen):
    f, derivative, text = gen("def f(a, b, c): return np.sum(np.sin(a @ b + c))")
    assert "unbroadcast(" not in sweeps(text).replace("dc = unbroadcast(", "")
    lefts = [(3,), (1, 3), (2, 3), (5, 2, 3), (1, 1, 3)]
    rights = [(3,), (3, 1), (3, 2), (5, 3, 2), (1, 3, 1)]
    for shapes in itertools.product(lefts, rights, [(), (2,), (2, 2), (4, 1, 2, 2)]):
        a, b, c = arrays(*shapes)
        try:
            f(a, b, c)
        except ValueError:
            continue
        agrees(f, derivative, a, b, c)


def test_data_that_has_no_negative_and_data_that_is_empty(gen):
    source = "def f(p, y): return -np.mean(y * np.log(p)) - np.sum(y * p * p)"
    f, derivative, _ = gen(source, "--wrt", "p")
    for dtype in (bool, np.uint8):
        agrees(f, derivative, *arrays((3,)), np.array([1, 0, 1], dtype))
    with pytest.warns(RuntimeWarning):
        assert derivative(np.ones(0), np.ones(0))[1].shape == (0,)


def test_a_number_can_be_summed_along_an_axis(gen):
    f, derivative, _ = gen("def f(x): return np.sum(np.sum(x**2, axis=0) ** 2)")
    for shape in [(), (3,), (3, 2)]:
        agrees(f, derivative, *arrays(shape))


def test_a_quotient_by_an_exponential_that_overflows(gen):
    source = (
        "def f(z, a): return np.sum(1 / (1 + np.exp(-z)) + a / (2 + np.exp(z)) + a / np.exp(z))"
    )
    f, derivative, text = gen(source, "--example", "np.ones(2), 1.0")
    assert "discard" not in sweeps(text)
    agrees(f, derivative, *arrays((2,), ()))
    with np.errstate(over="ignore"):
        assert derivative(np.array([1000.0]), 1.0)[1][0] == 0


def test_an_example_ties_only_the_axes_that_meet(gen):
    source = "def f(w, s, X, y): return np.sum(s * (X @ w - y) ** 2)"
    example = "np.ones((2, 2)), np.ones((2, 1)), np.ones((2, 2)), np.ones(2)"
    f, derivative, text = gen(source, "--example", example)
    assert "unbroadcast" not in text
    agrees(f, derivative, *arrays((3, 4), (5, 1), (5, 3), (4,)))
    agrees(f, derivative, *arrays((1, 1), (1, 1), (1, 1), (1,)))
    for shapes in [((3, 4), (5, 4), (5, 3), (4,)), ((3, 4), (5, 1), (5, 3), (1,))]:
        with pytest.raises(TypeError, match="must have shape"):
            derivative(*arrays(*shapes))


@pytest.mark.parametrize("head", ["Annotated[np.ndarray", "Float[np.ndarray", "jt.Real[np.ndarray"])
def test_shape_annotations(gen, head):
    f, derivative, text = gen(
        f"""
        def f(W: {head}, "d 2"], b: {head}, "2"], X: {head}, "n d"]):
            return np.sum(np.tanh(X @ W + b))
        """
    )
    assert text.count("\ndef ") <= 4
    assert ".sum(axis=0)" in sweeps(text)
    W, b, X = arrays((3, 2), (2,), (5, 3))
    agrees(f, derivative, W, b, X)
    assert derivative(W.astype(np.float32), b, X)[1][0].dtype == np.float32
    for wrong in [(W, b[:1], X), (W, b, X.T), (W, b, X[0]), (W * 1j, b, X)]:
        with pytest.raises(TypeError):
            derivative(*wrong)


def test_a_scalar_module_refuses_complex_numbers(gen):
    _, derivative, _ = gen("def f(x: float): return x * x")
    assert derivative(np.float32(2)) == derivative(np.array(2)) == (4, 4)
    for number in (1j, np.complex128(1j), np.complex64(1)):
        with pytest.raises(TypeError):
            derivative(number)


def test_a_tuple_assignment_keeps_what_is_known_of_its_items(gen):
    source = """
        import math
        def f(x0, v0):
            x, v = x0, v0
            return math.sin(x * v)
    """
    assert "unbroadcast" not in gen(source)[2]


def test_a_variable_that_only_a_loop_assigns(gen):
    source = """
        def f(x: float, n):
            for _ in range(n):
                x = y = np.sin(x)
            return y
    """
    f, derivative, text = gen(source)
    assert "_unset" not in text
    agrees(f, derivative, 0.7, 3)
    with pytest.raises(UnboundLocalError):
        derivative(0.7, 0)


HELPERS = """
    def smooth(u, rate):
        u = u.copy()
        for i in range(1, len(u)):
            if u[i] > 1:
                u[i] = u[i - 1] * np.sin(rate * u[i])
        return u

    def step(u, rate, scale):
        pushed = smooth(u * scale, rate)
        size = np.sum(pushed**2)
        return pushed / np.sqrt(1 + size), size

    def f(u, rate, n):
        total = 0.0
        for k in range(n):
            v, size = step(u, rate, 2.0)
            if k % 2:
                v, size = step(v + u, rate, rate)
            u, total = u + v, total + size
        return total * np.sum(smooth(u, 0.5))
"""


@pytest.mark.parametrize(
    "options", [pytest.param([], marks=pytest.mark.slow), ["--example", "np.ones(4), 1.0, 3"]]
)
def test_functions_that_stay_functions(gen, options):
    f, derivative, text = gen(HELPERS, *options)
    assert "def step_forward(u, rate" in text
    assert "def smooth_reverse(" in text
    for trips in (0, 1, 4):
        agrees(f, derivative, *arrays((4,), ()), trips)


def test_a_loop_is_skipped_only_where_it_has_no_derivative(gen):
    f, derivative, text = gen(
        """
        def f(x):
            total = 0.0
            for i in range(len(x)):
                r2 = 0.0
                for k in range(2):
                    r2 += (x[i, k] - x[0, k]) ** 2
                if r2 < 0.2:
                    total += np.cos(r2)
            return total
        """
    )
    assert "else" not in sweeps(text)
    agrees(f, derivative, np.array([[0.0, 0.1], [0.2, 0.3], [2.0, 1.0], [0.1, -0.1]]))


def test_a_modules_logger_is_given_a_differentiated_value(gen, tmp_path, monkeypatch, caplog):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "model", raising=False)
    f, derivative, _ = gen(
        """
        import logging

        log = logging.getLogger("fit")

        def f(x):
            total = np.sum(x**2)
            log.warning("total %.1f", total)
            return np.sin(total)
        """
    )
    del sys.modules["model"]  # which the output imports, for its logger
    derivative(np.array([1.0, 2.0]))
    assert caplog.messages == ["total 5.0"]
    agrees(f, derivative, *arrays((3,)))
