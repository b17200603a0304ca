"""The page as a class uses it, on a laptop, on a phone and in a notebook: `make test-browser`."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import teaching_models as models
from lessons import DESKTOP, PHONE, lit, served
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

import s2s
from s2s.cli import main

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)


@pytest.fixture(params=[DESKTOP, PHONE], ids=["1280x720", "390x720"])
def screen(request):
    return request.param


@pytest.fixture(scope="module")
def lecture():
    return s2s.explain(models.lecture, 3, 5).html()


@pytest.fixture(scope="module")
def network():
    return s2s.explain(models.perceptron, *models.LAYERS, wrt=("W", "b", "v")).html()


@pytest.fixture(scope="module")
def loop():
    return s2s.explain(models.settle, 0.5, 0.4).html()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go_to(page, start):
    """Presses Next until the statement starts like this."""
    found = page.evaluate(
        """(start) => {
          const [statement, next] = ["statement", "next"].map((id) => document.getElementById(id));
          while (!statement.textContent.startsWith(start) && !next.disabled) next.click();
          return statement.textContent;
        }""",
        start,
    )
    assert found.startswith(start)


def at_every_step(page, look):
    """What a function in the page gives at each step from here to the result."""
    return page.evaluate(
        f"""() => {{
          const [next, found] = [document.getElementById("next"), []];
          while (!next.disabled) {{
            next.click();
            found.push(({look})());
          }}
          return found;
        }}"""
    )


IN_SIGHT = """(element) => {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  const panel = element.closest(".panel");
  const box = panel.getBoundingClientRect();
  const seen = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
  return panel.contains(seen) && top >= box.top && bottom <= box.bottom + 1;
}"""
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("#graph text")].map(
  (text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a))"""
OVERFLOW = """(element) => [element.scrollWidth - element.clientWidth,
                            element.scrollHeight - element.clientHeight]"""


# Arrays


def test_a_small_array_is_a_matrix_whose_entries_are_worked_out(visit, screen, network):
    page = visit(network, screen)
    press(page, "Arrays")
    go_to(page, "dW += ")
    gradient = s2s.grad(models.perceptron, backend="numpy")(*models.LAYERS)
    cells = [float(text) for text in page.locator(".answer td").all_inner_texts()]
    assert cells == pytest.approx(gradient.ravel(), rel=1e-2)
    captions = page.locator("#view figcaption").all_inner_texts()
    assert captions[:2] == ["dt1 (4, 3)", "X (4, 2)"]
    page.locator(".answer td").nth(5).click()
    assert re.search(r"^dW\[1, 2\]\s+= dt1\[0, 2\] \* X\[0, 1\] \+", page.inner_text(".arithmetic"))
    assert page.locator("#view .marked").count() == 4 + 4 + 1


LAST_ENTRY = """() => {
  [...document.querySelectorAll(".answer td")].at(-1)?.click();
  const sides = [...document.querySelectorAll(".arithmetic span")];
  return sides.map((span) => span.textContent.slice(2));
}"""


@pytest.mark.parametrize(
    ("f", "args", "wrt", "mode"),
    [
        (models.perceptron, models.LAYERS, ("W", "b", "v"), "reverse"),
        (models.network, (models.MATRIX, models.VECTOR[:3], models.MATRIX.T), "b", "forward"),
        (models.slices, (models.VECTOR,), "x", "reverse"),
    ],
)
def test_the_arithmetic_of_each_step_adds_up(visit, f, args, wrt, mode):
    page = visit(s2s.explain(f, *args, wrt=wrt, mode=mode).html())
    entries = at_every_step(page, LAST_ENTRY)
    worked = [entry for entry in entries if len(entry) == 3]
    assert len(worked) > len(entries) / 3
    for _, numbers, value in worked:
        found = eval(numbers, {"maximum": max, "tanh": np.tanh})
        assert found == pytest.approx(float(value), rel=5e-3, abs=5e-3), numbers


def test_a_large_array_is_a_heat_map(visit, screen):
    random = np.random.default_rng(0).normal
    layers = [random(size=shape) for shape in [(30, 40), 40, 40, (200, 30), 200]]
    page = visit(s2s.explain(models.perceptron, *layers, wrt="W").html(), screen)
    press(page, "Arrays")
    go_to(page, "dW += ")
    page.click(".answer canvas", position={"x": 30, "y": 20})
    text = page.inner_text(".arithmetic")
    row, column = map(int, re.match(r"dW\[(\d+), (\d+)\]", text).groups())
    expected = s2s.grad(models.perceptron, backend="numpy")(*layers)[row, column]
    assert row > 0 and "(200 terms)" in text
    assert float(text.split("= ")[-1]) == pytest.approx(expected, rel=1e-3)
    assert "some entries of" in page.text_content("#omitted")


def test_signs_are_explained_where_they_appear(visit, screen, network):
    page = visit(network, screen)
    for start, words in [
        ("dt5 += spread(dperceptron * (1/4)", ["1/N", "spread(d, a) copies"]),
        ("dt2 += ", ["which pass no gradient"]),
        ("db += unbroadcast", ["unbroadcast(d) sums"]),
        ("dW += ", ["□ stands for"]),
    ]:
        go_to(page, start)
        assert all(word in page.inner_text("#now") for word in words)


# Loops, branches and calls


def test_a_fold_opens_and_closes(visit, screen, loop):
    page = visit(loop, screen)
    assert "def damp(s, k):" in page.text_content("#source")
    page.click(".fold")
    assert page.inner_text("#place") == "trip 3 of 20, i = 2"
    go_to(page, "t3")
    assert page.inner_text("#place") == (
        "trip 5 of 20, i = 4 › in damp(s=1.1, k=0.4) · s > 1.0 is True (1.1 > 1)"
    )
    assert page.inner_text("#source mark") == "math.exp(-k * s)"
    assert lit(page, "#code") == ["t3 = math.exp(t2)"]
    page.select_option("#trail select", label="trip 19")
    assert page.inner_text("#place").startswith("trip 19 ")
    press(page, "Close trips 3 to 19")
    assert page.inner_text("#statement") == "… trips 3 to 19, 44 steps …"


def test_the_lit_lines_are_in_sight_at_every_step(visit, screen, loop):
    page = visit(loop, screen)
    look = f"""() => [document.querySelector("#source mark"),
      [...document.querySelectorAll("#code .lit")].at(-1), document.getElementById("statement"),
    ].every((element) => element && ({IN_SIGHT})(element))"""
    assert all(at_every_step(page, look)[:-1])


def test_the_tape_fills_and_empties(visit, screen, loop):
    page = visit(loop, screen)
    press(page, "Open trips 3 to 19")
    press(page, "Tape")
    page.keyboard.press("Home")
    sizes = at_every_step(page, "() => parseInt(document.querySelector('#view h3').textContent)")
    top = sizes.index(max(sizes))
    calls = sum(models.settle(0.5, 0.4, i) > 1 for i in range(20))
    assert (sizes[0], sizes[top], sizes[-1]) == (0, 5 * calls, 0)
    assert sizes[:top] == sorted(sizes[:top]) and sizes[top:] == sorted(sizes[top:], reverse=True)


def test_a_dead_unit_shows_why_its_gradient_is_zero(visit, screen):
    page = visit(s2s.explain(models.dead, -1, 2).html(), screen)
    go_to(page, "h = max(t1, 0)")
    assert "no gradient goes that way" in page.inner_text("#remark")
    assert page.text_content(".edge.lit title") == "∂h/∂t1 = 0"
    page.keyboard.press("End")
    assert "the gradient stops at relu = 0" in page.inner_text("#remark")


def test_a_long_loop_says_what_it_left_out(visit, screen):
    page = visit(s2s.explain(models.series, 0.3, 2, 10_000).html(), screen)
    assert "Left out: the detail of trips" in page.inner_text("#omitted")
    press(page, "Open trips 3 to 9,999")
    gap = next(text for text in page.locator("#trail option").all_inner_texts() if " to " in text)
    page.select_option("#trail select", label=gap)
    assert "--trip" in page.inner_text("#remark")


# The input


def test_several_points_share_a_page_that_shows_its_command(visit, screen, tmp_path):
    file = tmp_path / "two.html"
    command = ["explain", models.__file__, "-f", "lecture", "--at", "3,5", "--at", "1,2"]
    assert main([*command, "-o", str(file)]) == 0
    page = visit(file.read_text(encoding="utf-8"), screen)
    assert page.text_content("#command").startswith(f"s2s {' '.join(command)}")
    go_to(page, "dx += dt1")
    page.select_option("#points", label="lecture(x=1, y=2)")
    assert "dx = 0 + 4 = 4" in page.inner_text("#numbers")


def test_a_served_page_edits_and_descends(visit, screen):
    with served(models.lecture, 3, 5) as server:
        page = visit(server.url, screen)
        go_to(page, "dx += dt1")
        press(page, "Inputs")
        field = page.get_by_label("x", exact=True)
        field.fill("two")
        field.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("x must be a finite number")
        assert field.input_value() == "two"
        assert "dx = 4 + 10 = 14" in page.inner_text("#numbers")
        field.fill("1")
        press(page, "Apply")
        expect(page.locator("#numbers")).to_contain_text("dx = 0 + 10 = 10")
        press(page, "Descend")
        expect(page.locator(".history")).to_have_text("lecture: 10 → 1")
        page.reload()
        assert page.inner_text("#title") == "lecture(x=0, y=4.8)"
        assert page.inner_text("#statement") == "dx += dt1 * 2"


def test_a_served_page_fetches_a_trip_that_was_left_out(visit):
    with served(models.series, 0.3, 2, 1_000) as server:
        page = visit(server.url)
        press(page, "Inputs")
        page.get_by_label("trip", exact=True).fill("500")
        press(page, "Show")
        expect(page.locator("#place")).to_have_text("trip 500 of 1,000, i = 499")


def test_the_command_prints_the_address_that_it_serves(visit):
    command = ["-m", "s2s", "explain", models.__file__, "-f", "three", "--at", "1,2", "--serve"]
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert visit(process.stdout.readline().strip()).inner_text("h1") == "three(x=1, y=2)"
        finally:
            process.terminate()


# Moving about, and reading


def test_the_step_survives_a_change_of_mode_and_a_reload(visit, screen, lecture):
    page = visit(lecture, screen)
    go_to(page, "dt3 += ")
    press(page, "Forward")
    assert page.inner_text("#statement").startswith("dt3 = ")
    assert page.inner_text("#legend") == "dlecture is short for dlecture/dx"
    go_to(page, "dlecture = ")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#legend") == "dlecture is short for dlecture/dy"
    counter = page.inner_text("#counter")
    page.reload()
    assert page.inner_text("#counter") == counter
    go_to(page, "t2 = ")
    press(page, "Reverse: pull")
    page.keyboard.press("Space")
    assert (page.inner_text("#statement"), page.inner_text("#play")) == ("t3 = x - 1", "Pause")


def test_the_network_is_legible_and_nothing_is_cut_off(visit, screen, network):
    page = visit(network, screen)
    assert page.evaluate(SMALLEST_TEXT) >= 12
    press(page, "Fit")
    assert page.evaluate(SMALLEST_TEXT) >= 12
    assert page.locator("#graph").evaluate(OVERFLOW) == [0, 0]
    page.keyboard.press("End")
    assert page.locator("#now").evaluate(OVERFLOW) == [0, 0]
    assert page.locator("html").evaluate(OVERFLOW) == [0, 0]
    for view in ("Arrays", "Steps", "Tape", "Paths", "Cost", "Matrices"):
        press(page, view)
        assert page.locator("#view").evaluate(OVERFLOW)[0] == 0


def test_a_chosen_path_comes_into_sight(visit, screen, network):
    page = visit(network, screen)
    go_to(page, "perceptron = ")
    press(page, "Paths")
    page.get_by_text("W → t1").click()
    assert page.locator(".edge.lit rect").first.evaluate(IN_SIGHT)


def test_pull_style_on_a_loop_lights_the_terms(visit, screen, loop):
    page = visit(loop, screen)
    press(page, "Reverse: pull")
    go_to(page, "dt5₂₀ = ")
    assert lit(page, "#code") == ["dt5 = ds * 1"]
    assert "--style" not in page.text_content("#code-panel")


# For a class


def test_arrows_turn_round_in_the_reverse_sweep(visit, screen, lecture):
    page = visit(lecture, screen)
    for start, shown, hidden in [("t1 = ", "head", "tail"), ("dx += dt1", "tail", "head")]:
        go_to(page, start)
        assert page.is_visible(f".edge.lit .{shown}") and not page.is_visible(
            f".edge.lit .{hidden}"
        )
    assert "← adjoint" in page.inner_text("#key")


def test_predicting_hides_each_answer_until_it_is_asked_for(visit, screen, lecture):
    page = visit(lecture, screen)
    go_to(page, "dy += ")
    press(page, "Predict the next step")
    press(page, "Next →")
    for view in ("Paths", "Matrices", "Steps"):
        press(page, view)
        assert not re.search(r"\b(14|10)\b", page.inner_text("#view") + page.inner_text("#now"))
    assert page.text_content("#n0 .derivative") == "dx = 4"
    press(page, "Reveal")
    assert page.text_content("#n0 .derivative") == "dx = 4 + 10 = 14"
    press(page, "Next →")
    assert "finite difference 14 ✓" in page.inner_text("#numbers")


def test_jacobians_are_multiplied_from_either_end(visit, screen, lecture):
    page = visit(lecture, screen)
    press(page, "Matrices")
    for name, first in [("left (reverse)", ["1", "4"]), ("right (forward)", ["1", "0", "10", "6"])]:
        products = []
        for _ in range(4):
            press(page, f"Multiply from the {name}")
            products.append(page.locator(".product figure").last.locator("td").all_inner_texts())
        assert (products[0], products[-1]) == (first, ["14", "6"])


def test_each_mode_marks_the_edges_that_it_pays_for(visit, screen):
    page = visit(s2s.explain(models.chain, 1, 2).html(), screen)
    press(page, "Cost")
    for mode, badges in [("forward", ["×2", "×2"]), ("reverse", ["×1", "×1", "×1"])]:
        press(page, f"Mark {mode}")
        assert page.locator(".edge.lit .badge").all_text_contents() == badges
        assert page.locator(".badge").first.is_visible()


# A real notebook

CELL = f"""
import sys; sys.path[:0] = [{str(Path(s2s.__file__).parents[1])!r}]
import math, numpy as np, s2s

def layer(W, x):
    for _ in range(12):
        x = np.tanh(W @ x)
    return np.mean(x)

s2s.explain(layer, np.eye(3) + 0.1, np.ones(3))
"""


@pytest.fixture
def notebook(tmp_path):
    """The address of a notebook, on a Jupyter server of its own."""
    cell = {"cell_type": "code", "source": CELL, "metadata": {}, "outputs": []}
    content = {
        "cells": [cell | {"execution_count": None}],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
    }
    (tmp_path / "class.ipynb").write_text(
        json.dumps(content | {"nbformat": 4, "nbformat_minor": 4})
    )
    token, home = secrets.token_hex(), tmp_path / "jupyter"
    folders = {f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    options += [f"--IdentityProvider.token={token}"]
    command = [sys.executable, "-m", "notebook", *options]
    environment = os.environ | folders | {"IPYTHONDIR": str(home)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as process:
        try:
            while not any(home.glob("jpserver-*-open.html")):
                assert process.poll() is None
                time.sleep(0.2)
            port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
            yield f"http://127.0.0.1:{port}/notebooks/class.ipynb?token={token}"
        finally:
            process.terminate()


def test_the_page_works_in_a_jupyter_notebook(browser, notebook, tmp_path):
    page = browser.new_page(viewport={"width": 1280, "height": 1100})
    page.set_default_timeout(60_000)
    page.goto(notebook)
    page.wait_for_selector(".jp-Notebook-ExecutionIndicator[data-status=idle]")
    # The notebook looks idle before it has a kernel. A cell that is run then only opens a dialog.
    page.get_by_text("Python 3 (ipykernel)").first.wait_for()
    page.add_locator_handler(page.locator(".jp-Dialog .jp-mod-accept"), lambda ok: ok.click())
    for _ in range(6):
        page.click(".jp-Cell .cm-content")
        page.keyboard.press("Control+Enter")
        with contextlib.suppress(PlaywrightTimeout):
            page.wait_for_selector(".jp-OutputArea-output", timeout=20_000)
            break
    output = page.locator(".jp-OutputArea-output").first
    assert output.locator("iframe").count(), output.inner_text()
    frame = page.frame_locator(".jp-OutputArea iframe")
    frame.get_by_role("button", name="Open trips 3 to 11").click()
    assert frame.locator("#place").inner_text() == "trip 3 of 12"
    page.keyboard.press("ArrowRight")
    assert frame.locator(".arithmetic").inner_text().startswith("x₃[0]")
    assert frame.locator("#source mark").inner_text() == "np.tanh(W @ x)"
    assert frame.locator("#command").inner_text().startswith("s2s.explain(layer, np.array([[1.1")
    frame.get_by_role("button", name="Predict the next step").click()
    frame.locator("#next").click()
    assert frame.locator("#numbers").inner_text() == "= ?"
    page.keyboard.press("End")
    assert "agree in 9 of 9 entries" in frame.locator("#numbers").inner_text()
    page.screenshot(path=tmp_path / "notebook.png")
    page.close()
