"""The text of generated modules. Run with UPDATE_GOLDEN=1 to accept a change, after reading it."""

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
    "layer": ["--wrt", "w,b", "--example", "np.ones((2, 2)), np.ones(2), np.ones((2, 2))"],
}
# Array models, each with the parameters to differentiate and an example of its arguments.
ARRAYS = {
    "network": ("W1,b1,W2,b2", [(3, 4), (4,), (4, 2), (2,), (9, 3), (9, 2)]),
    "likelihood": ("w,b", [(3,), 0.1, (20, 3), (20,)]),
    "stencil": ("u0,kappa", [(50,), 0.1, (50,), 20]),
    "oscillator": ("x0,v0,k,c", [(3,), (3,), 1.0, 0.1, 0.01, 10]),
}
for name, (wrt, shapes) in ARRAYS.items():
    example = ", ".join(f"np.ones({s})" if type(s) is tuple else repr(s) for s in shapes)
    OPTIONS[name] = ["--wrt", wrt, "--example", example]
    OPTIONS[f"{name}-any"] = ["--wrt", wrt]


@pytest.mark.parametrize("case", OPTIONS)
def test_generated_code(case, capsys):
    name, path = case.partition("-")[0], GOLDEN / f"{case}.txt"
    command = ["gen", str(GOLDEN / "models.py"), "-f", name, "--emit", "value_and_grad"]
    assert main([*command, *OPTIONS[case]]) == 0
    text = capsys.readouterr().out
    own, *helpers = text[text.index(f"def {name}_") :].split("\n\n\n")
    shown = own.rstrip() + "\n" + "".join(f"# {helper.splitlines()[0]}\n" for helper in helpers)
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(shown)
    assert shown == path.read_text()
