"""`s2s graph` and `s2s explain` as commands."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pygraphviz
import pytest
import teaching_models as models

from s2s.cli import main

MODELS = models.__file__
AWKWARD_KEY = "</script><b>\\N &amp; {x} \"'$title"
AWKWARD = f"""
import sys
sys.exit("the file was run")

def f(θ):
    return θ[{AWKWARD_KEY!r}] ** 2  # </script><!--
"""


def run(*arguments):
    return main(list(map(str, arguments)))


def texts(svg):
    return ["".join(text.itertext()) for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_edges_carry_partials_without_a_point(capsys):
    assert run("graph", MODELS, "-f", "three") == 0
    graph = pygraphviz.AGraph(string=capsys.readouterr().out)
    assert graph.graph_attr["rankdir"] == "LR"
    assert sorted(edge.attr["tooltip"] for edge in graph.edges()) == [
        "∂a/∂x = cos(x)",
        "∂b/∂a = 1 / y",
        "∂b/∂y = -b / y",
        "∂z/∂b = 1",
        "∂z/∂x = 1",
    ]


def test_nodes_carry_values_and_adjoints_at_a_point(tmp_path):
    picture = tmp_path / "graph.svg"
    for _ in range(2):  # it may overwrite its own output
        assert run("graph", MODELS, "-f", "lecture", "--at", "3,5", "-o", picture) == 0
    assert {"34", "dx = 14", "dy = 6", "2 * t3"} <= set(texts(picture.read_bytes()))


def test_a_branch_needs_a_point(capsys):
    assert run("graph", MODELS, "-f", "branches") == 1
    message = capsys.readouterr().err
    assert f":{models.branches.__code__.co_firstlineno + 2}:" in message
    assert "--at" in message


def test_awkward_text_stays_text_and_the_file_is_not_run(tmp_path):
    model = tmp_path / "awkward.py"
    model.write_text(AWKWARD, encoding="utf-8")
    for name in ("graph.svg", "graph.dot"):
        assert run("graph", model, "--at", {AWKWARD_KEY: 3.0}, "-o", tmp_path / name) == 0
    from_dot = pygraphviz.AGraph(str(tmp_path / "graph.dot")).draw(format="svg", prog="dot")
    for svg in ((tmp_path / "graph.svg").read_bytes(), from_dot):
        assert f"dθ[{AWKWARD_KEY!r}] = 6" in texts(svg)


def test_data_is_read_from_the_file_with_a_warning(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    model = tmp_path / "with_data.py"
    model.write_text("import numpy as np\nX = np.arange(3.0)\ndef f(w):\n    return X @ (w * X)\n")
    assert run("explain", model, "--at", "2") == 0
    output = capsys.readouterr()
    assert "/dw = 5\n" in output.out
    assert "`with_data` was imported" in output.err


@pytest.mark.slow
def test_a_long_loop_is_folded(tmp_path):
    page = tmp_path / "page.html"
    assert run("explain", MODELS, "-f", "series", "--at", "0.3,2,100000", "-o", page) == 0
    text = page.read_text(encoding="utf-8")
    assert "trips 3 to 99,999" in text
    assert "the detail of trips " in text
    assert page.stat().st_size < 1_000_000


@pytest.mark.slow
def test_several_points_and_a_chosen_trip(tmp_path, capsys):
    page = tmp_path / "page.html"
    points = ["--at", "0.3,2,2000", "--at", "1,1,1"]
    assert run("explain", MODELS, "-f", "series", *points, "--trip", 777, "-o", page) == 0
    text = page.read_text(encoding="utf-8")
    assert "trip 777 of 2,000, i = 776" in text
    assert "series(x=1, y=1, n=1)" in text
    assert f"-f series --at 0.3,2,2000 --at 1,1,1 --trip 777 -o {page}</code>" in text
    assert run("explain", MODELS, "-f", "lecture", "--at", "3,5", "--at", "1,1") == 0
    assert re.findall("gradient = (.*)", capsys.readouterr().out) == ["(14, 6)", "(2, 2)"]


@pytest.mark.parametrize(
    ("name", "point", "winner"),
    [("many_inputs", "1,2,3", "reverse"), ("many_outputs", "1", "forward")],
)
def test_each_mode_wins_an_example(capsys, name, point, winner):
    example = Path(__file__).parents[2] / "examples" / "two_modes.py"
    assert run("explain", example, "-f", name, "--at", point, "--show", "cost") == 0
    assert f"Choose {winner} mode" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments",
    [
        ["explain", "--at", "1"],
        ["explain", "--at", "1,("],
        ["explain", "--at", "1,2", "--show", "colours"],
        ["explain", "--at", "1,2", "-o", MODELS],
        ["graph", "-o", "graph.png"],
    ],
)
def test_wrong_usage(arguments):
    assert run(arguments[0], MODELS, "-f", "three", *arguments[1:]) == 2


def test_a_missing_layout_library_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert run("graph", MODELS, "-f", "three", "-o", tmp_path / "graph.svg") == 1
    assert "pip install pygraphviz" in capsys.readouterr().err
