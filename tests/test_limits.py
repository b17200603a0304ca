"""Large functions compile with work in proportion to their size, and larger ones are refused."""

import cProfile
import math
import pstats
import subprocess
import sys

import pytest
from support import generic, run_cli

import s2s
from s2s.frontend import limits

pytestmark = pytest.mark.slow


def long_sum(n):
    return "def f(x, y):\n    return " + " + ".join(f"{k}.5 * x" for k in range(n)) + "\n"


def long_chain(n):
    """Each test needs a statement of its own in plain output, so `elif` cannot be used there."""
    arms = [f"if x * y < {k}:\n        z = {k} * x\n" for k in range(n)]
    return "def f(x, y):\n    " + "    el".join(arms) + "    return z * z\n"


def many_statements(n):
    return "def f(x, y):\n" + "    x = x * y\n" * n + "    return x\n"


def many_writes(n):
    writes = "".join(f"    a[{k + 1}] = a[{k}] * x\n" for k in range(n))
    return f"import numpy as np\ndef f(x, y):\n    a = np.ones({n + 1})\n{writes}    return a[-1]\n"


@pytest.fixture
def model(tmp_path):
    def write(text):
        path = tmp_path / f"model{len(text)}.py"
        path.write_text(text)
        return path

    return write


def load(path):
    scope = {"__name__": path.stem}
    exec(compile(path.read_text(), path, "exec"), scope)
    return scope["f"]


def test_a_sum_of_1000_terms(model):
    assert s2s.grad(load(model(long_sum(1000))))(2.0, 0.0) == 1000**2 / 2


def test_a_chain_of_200_branches(model):
    derivative = generic(load(model(long_chain(200))), "x", "grad", optimise=False)
    for k in (0, 1, 100, 170, 199):
        assert derivative(k - 0.5, 1.0) == 2 * k * k * (k - 0.5)


def test_5000_statements(model):
    found = s2s.grad(load(model(many_statements(5000))))(2.0, 1.0001)
    assert math.isclose(found, 1.0001**5000)


@pytest.mark.parametrize("make", [long_sum, long_chain, many_statements, many_writes])
def test_work_is_linear_in_size(model, make):
    def calls(n):
        f = load(model(make(n)))
        with cProfile.Profile() as profile:
            generic(f, "x", "grad")
        return pstats.Stats(profile).total_calls

    calls(2)  # loads the rules
    assert calls(60) < 4.6 * calls(15)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (long_sum(limits.MAX_DEPTH + 1), ":2:5: this expression is more than 2,000 operations"),
        (long_chain(limits.MAX_BRANCHES + 1), ":602:5: this chain has more than 300 branches"),
        (many_statements(limits.MAX_STATEMENTS), ":1:1: this function has more than 10,000"),
        (f"def f(x, y):\n    return x{' or y' * 20_000}\n", ":2:5: this expression is more"),
    ],
    ids=["sum", "chain", "statements", "or"],
)
def test_a_function_past_a_limit_is_refused(model, text, message):
    with pytest.raises(s2s.CompileError, match=message):
        s2s.grad(load(model(text)))(1.0, 1.0)


def test_a_sum_that_would_crash_the_parser_is_refused(model):
    done = run_cli("gen", model("def f(x):\n    return x" + "+x" * 100_000))
    assert done.returncode == 1
    assert "too long for Python to compile" in done.stderr


def test_the_deepest_function_compiles_on_a_small_stack(model):
    script = model(
        f"def f(x):\n    return x{'+1' * (limits.MAX_DEPTH - 1)}\n"
        "import threading, s2s.driver\n"
        "threading.stack_size(512 * 1024)\n"
        "threading.Thread(target=lambda: print(s2s.grad(f)(1.0))).start()\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "1.0\n"), done.stderr


DEEP = {
    "or": ("def f(x):\n    return x * x if " + " or ".join(["(x > 9)"] * 80) + " else x\n", 1),
    "signs": (f"def f(x):\n    return {'-' * 401}x\n", -1),
    "horner": (f"def f(x):\n    return {'x + 1 * (' * 90}x{')' * 90}\n", 91),
    "text": ("def f(x):\n    return x * len(\n" + "        'ab'  # one\n" * 300 + "    )\n", 600),
    "blocks": (
        "def f(x):\n"
        + "".join(f"{' ' * k}if x < {k + 2}:\n" for k in range(1, 41))
        + f"{' ' * 41}x = x * x\n return x\n",
        4,
    ),
    "calls": (
        "".join(f"def g{k}(x):\n    return g{k + 1}(x) + x\n" for k in range(150))
        + "def g150(x):\n    return x\nf = g0\n",
        151,
    ),
}


@pytest.mark.parametrize("kind", DEEP)
def test_other_deep_code(model, kind):
    text, slope = DEEP[kind]
    assert s2s.grad(load(model(text)))(2.0) == slope


def test_deep_code_may_import_the_module_that_is_being_imported(tmp_path):
    """Compiling goes on in another thread, which must not wait for the module's import lock."""
    calls = "".join(f"def g{k}(x):\n    return g{k + 1}(x)\n" for k in range(60))
    (tmp_path / "circle.py").write_text(
        f"import s2s\nRATE = 3.0\n{calls}"
        "def g60(x):\n    import circle\n    return circle.RATE * x\n"
        "print(s2s.grad(g0)(1.0))\n"
    )
    command = [sys.executable, "-c", "import circle"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.stdout == "3.0\n", done.stderr


def test_a_refusal_inside_a_long_sum_points_at_its_term(model):
    head = "    return " + "x - " * 300
    with pytest.raises(s2s.CompileError, match=f":2:{len(head) + 1}: `eval`"):
        s2s.grad(load(model(f"def f(x):\n{head}eval('x') - x\n")))(1.0)
