"""`s2s rules`, the table in the docs, and the loading of rules on demand."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import run_cli

from s2s.rules.catalogue import entries

DOCS = Path(__file__).parents[2] / "docs"


def test_there_are_at_least_350_functions_with_aliases_counted_once():
    found = entries()
    names = [(entry.namespace, entry.name) for entry in found]
    assert len(set(names)) == len(names) >= 350
    assert ("numpy", "max") in names and ("numpy", "amax") not in names


@pytest.mark.slow
def test_the_command_filters_by_name():
    listed = run_cli("rules", "numpy.arcsin").stdout.splitlines()
    support = "elementwise in x; batched; kernel"
    assert listed == [
        f"numpy.arcsin (asin): {support}",
        f"numpy.arcsinh (asinh): {support}",
        "2 functions",
    ]


def test_the_table_in_the_docs_is_current():
    """If not, run `make functions`."""
    lines = (DOCS / "functions.md").read_text(encoding="utf-8").splitlines()
    table = {line.split("`")[1]: line for line in lines if line.startswith("| `")}
    assert [e[:2] for e in entries() if f"`{e.name}`" not in table.get(e.namespace, "")] == []


def test_only_the_rules_that_a_model_uses_are_loaded(tmp_path):
    script = tmp_path / "model.py"
    script.write_text(
        "import sys, numpy as np, s2s\n"
        "def loaded():\n"
        "    names = 's2s.rules.numpy.sorting s2s.rules.numpy.linalg s2s.rules.math scipy'\n"
        "    print(*(name in sys.modules for name in names.split()))\n"
        "s2s.grad(lambda x: np.sum(np.tanh(x @ x)))(np.eye(2))\n"
        "loaded()\n"
        "s2s.grad(lambda x: np.sort(x)[0])(np.ones(2))\n"
        "loaded()\n",
        encoding="utf-8",
    )
    output = subprocess.check_output([sys.executable, script], encoding="utf-8")
    assert output.splitlines() == ["False False False False", "True False False False"]
