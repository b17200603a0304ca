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
