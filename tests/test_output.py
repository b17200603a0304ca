"""The text of generated modules. Run with UPDATE_GOLDEN=1 to accept a change, after reading it."""

import ast
import os
from pathlib import Path

import pytest

from s2s.cli import main

GOLDEN = Path(__file__).parent / "golden"
OPTIONS = {
    "lecture": [],
    "lecture-plain": ["--plain"],
    "lecture-jvp": ["--emit", "jvp"],
    "newton_root": [],
    "huber": [],
    "huber-vjp": ["--emit", "vjp"],
    "repeated_work": [],
    "running_product": [],
}
# Array models, each with the parameters to differentiate and an example of its arguments.
ARRAYS = {
    "network": ("W1,b1,W2,b2", [(3, 4), (4,), (4, 2), (2,), (9, 3), (9, 2)]),
    "likelihood": ("w,b", [(3,), 0.1, (20, 3), (20,)]),
    "stencil": ("u0,kappa", [(50,), 0.1, (50,), 20]),
    "oscillator": ("x0,v0,k,c", [(3,), (3,), 1.0, 0.1, 0.01, 10]),
    "chain": ("k,c", [1.0, 0.1, (3,), (3,), 0.01, 10]),
    "kernel": ("a,k", [1.0, 0.1, (8,), (8,)]),
}
for name, (wrt, shapes) in ARRAYS.items():
    example = ", ".join(f"np.ones({s})" if type(s) is tuple else repr(s) for s in shapes)
    OPTIONS[name] = ["--wrt", wrt, "--example", example]
OPTIONS |= {f"{name}-any": OPTIONS[name][:2] for name in ("network", "likelihood", "stencil")}
OPTIONS["kernel"] += ["--backend", "numba"]


def module_text(capsys, name, *options):
    if "numba" in options:
        pytest.importorskip("numba")
    file = GOLDEN / ("chain.py" if name == "chain" else "models.py")
    assert main(["gen", str(file), "-f", name, *options]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("case", OPTIONS)
def test_generated_code(case, capsys):
    """The golden file has the derivative in full, and the first line of each helper."""
    name, path = case.partition("-")[0], GOLDEN / f"{case}.txt"
    text = module_text(capsys, name, "--emit", "value_and_grad", *OPTIONS[case])
    own, helpers = [], []
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef):
            source = ast.get_source_segment(text, node)
            if node.name.startswith(f"{name}_") or node.name.endswith(("_forward", "_reverse")):
                own.append(source)
            elif "numba" not in OPTIONS[case]:
                helpers.append(f"# {source.splitlines()[0]}\n")
    shown = "\n\n\n".join(own) + "\n" + "".join(helpers)
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(shown)
    assert shown == path.read_text()


def test_the_lecture_s_module_is_short(capsys):
    nodes = ast.walk(ast.parse(module_text(capsys, "lecture")))
    assert sum(isinstance(node, ast.stmt) for node in nodes) <= 20


@pytest.mark.parametrize(
    ("options", "limit"),
    [(OPTIONS["network-any"], 90), ([*OPTIONS["network"], "--backend", "numba"], 500)],
)
def test_the_network_s_module_is_short(capsys, options, limit):
    text = module_text(capsys, "network", *options)
    assert len(text.splitlines()) <= limit
    assert text.count("# Reverse sweep") == 1
