import math

import numpy as np
import pytest
from support import run_cli

import s2s


def square(x):
    return x * x


@s2s.vjp_rule(square)
def _(g, result, x):
    return (g * 2.001 * x,)


def test_right_gradients_pass():
    s2s.check_grad(lambda x, n: np.sum(np.sin(x) ** n), np.linspace(0, 1, 200), 3)
    s2s.check_grad(lambda x: x**3, 2)
    s2s.check_grad(lambda z: z * np.abs(z), np.array([1 + 2j, 0.5j]))
    s2s.check_grad(lambda p: (p["a"] * p["b"][0], p["a"]), {"a": 1.0, "b": [np.ones(2)]})
    s2s.check_grad(lambda x: np.sum(np.exp(x)), np.array([1e-12, 2], np.float32))


def test_steps_suit_the_scale_and_the_domain():
    s2s.check_grad(lambda x: math.log(x), 1e-9)
    s2s.check_grad(lambda x: math.sqrt(x - 1), 1 + 1e-4)
    s2s.check_grad(lambda x: np.sin(x), 1e4)
    s2s.check_grad(lambda x: abs(x - 1), 1 + 1e-5)


def test_arguments_are_left_alone_and_draws_repeat():
    def model(x, rng):
        x *= rng.normal(size=3)
        return np.sum(x**2)

    x = np.ones(3)
    s2s.check_grad(model, x, np.random.default_rng(0))
    assert np.array_equal(x, np.ones(3))


def test_a_mismatch_names_the_entry():
    with pytest.raises(AssertionError, match=r"1 of 3 directions(.|\n)*x\[1\] +6.003 +6\n"):
        s2s.check_grad(lambda x: square(x[1]) + x[0], np.array([1.0, 3.0, 5.0]))


def test_one_wrong_entry_among_many_is_found():
    with pytest.raises(AssertionError, match="differs"):
        s2s.check_grad(lambda x: s2s.stop_gradient(x[777]) * x[777], np.ones(1000))


def test_a_gradient_that_is_not_a_number_fails():
    with pytest.raises(AssertionError, match="nan"), np.errstate(all="ignore"):
        s2s.check_grad(lambda x: np.cbrt(x) ** 3, np.zeros(1))


@pytest.mark.slow
def test_the_command(tmp_path):
    path = tmp_path / "model.py"
    path.write_text(
        "import s2s\n"
        "def right(x, n):\n    return sum(x**k for k in range(n))\n"
        "def wrong(x):\n    return x * s2s.stop_gradient(x)\n"
    )
    passed = run_cli("check", path, "-f", "right", "--at", "3, 4")
    assert (passed.returncode, passed.stderr) == (0, "")
    failed = run_cli("check", path, "-f", "wrong", "--at", "3")
    assert failed.returncode == 1
    assert "differs" in failed.stderr
    assert run_cli("check", path, "-f", "wrong", "--at", "3, 4").returncode == 2
