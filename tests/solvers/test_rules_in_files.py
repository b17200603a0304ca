import subprocess
import sys

import pytest
from support import run_cli

HELPERS = """
import numpy as np

def rounded(x):
    return np.round(x)
"""
RULES = """
from s2s import jvp_rule
import helpers

@jvp_rule(helpers.rounded)
def _(tangents, result, x):
    return {slope} * tangents[0]
"""
MODEL = """
import numpy as np
import s2s
from scipy.integrate import quad, solve_ivp
import rules
from helpers import rounded

def ceiling(x):
    return np.ceil(x)

def ceiling_vjp(g, result, x):
    return (10 * g,)

s2s.vjp_rule(ceiling)(ceiling_vjp)

@s2s.implicit(lambda x, a: x * x - a)
def root(a):
    x = 1.0
    for _ in range(50):
        x = (x + a / x) / 2
    return x

def loss(a: float):
    area = quad(lambda t: a * t, 0, 2)[0]
    grown = solve_ivp(lambda t, y: [a], (0, 100), [0.0]).y[0, -1]
    return rounded(a) + ceiling(a) + root(a) + area + grown
"""
OTHER_TERMS = 10 + 0.25 + 2 + 100


def python(code, folder):
    done = subprocess.run([sys.executable, "-B", "-c", code], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return float(done.stdout)


@pytest.mark.slow
def test_gen_finds_rules_without_running_anything(tmp_path):
    files = {"helpers": HELPERS, "rules": RULES.format(slope=3), "model": MODEL}
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text + "\nraise SystemExit('it ran')\n")
    done = run_cli("gen", tmp_path / "model.py", "--emit", "grad", "-o", tmp_path / "out.py")
    assert (done.returncode, done.stderr) == (0, "")
    code = "import sys; sys.modules['s2s'] = None; import out; print(out.loss_grad(4.0))"
    assert python(code, tmp_path) == pytest.approx(3 + OTHER_TERMS)


@pytest.mark.slow
def test_the_disk_cache_follows_the_rules(tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS)
    code = "import s2s, helpers; print(s2s.grad(helpers.rounded)(0.2))"
    assert python(code, tmp_path) == 0
    for slope in (2, 3):
        (tmp_path / "rules.py").write_text(RULES.format(slope=slope))
        assert python(f"import rules; {code}", tmp_path) == slope


def test_gen_refuses_a_rule_that_depends_on_running_the_file(tmp_path):
    text = HELPERS + "import s2s\nif np.random.rand() < 0.5:\n    s2s.vjp_rule(rounded)(max)\n"
    (tmp_path / "model.py").write_text(text)
    done = run_cli("gen", tmp_path / "model.py")
    assert done.returncode == 1
    assert "model.py:8:5: this rule cannot be found without running the file" in done.stderr


def test_rules_travel_with_a_function_that_is_pickled_by_value(tmp_path):
    pytest.importorskip("cloudpickle")
    script = HELPERS + RULES.format(slope=4).replace("import helpers", "").replace("helpers.", "")
    script += "import cloudpickle, s2s\ncloudpickle.dump(s2s.grad(rounded), open('sent', 'wb'))\n"
    (tmp_path / "script.py").write_text(script)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    (tmp_path / "script.py").unlink()
    assert python("import pickle; print(pickle.load(open('sent', 'rb'))(0.2))", tmp_path) == 4
