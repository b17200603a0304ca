"""The numbers and the text of `s2s.explain`."""

import itertools
import random
import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import teaching_models as models
from lessons import explained, lesson_of
from support import assert_close, leaves

import s2s
from s2s.teach import sweeps
from s2s.teach.lesson import working
from s2s.teach.matrices import matrices, partial_products
from s2s.teach.paths import paths
from s2s.teach.story import chapters

CASES = models.STRAIGHT + models.UNROLLED


@pytest.mark.parametrize(("f", "args", "wrt"), CASES, ids=[case[0].__name__ for case in CASES])
def test_every_walk_shows_the_gradient(f, args, wrt):
    lesson = lesson_of(f, *args, wrt=wrt)
    with working():
        expected = leaves(s2s.grad(f, wrt, backend="numpy")(*args))
        inputs, (output,) = lesson.tape.inputs, lesson.view.outputs
        for walk in ("push", "pull"):
            moments = chapters(lesson, walk)[-1].moments
            shown = {moment.item: moment.derivative for moment in moments}
            assert_close([shown.get(node, 0.0) for node in inputs], expected, 1e-12)
        tangents = [sweeps.forward(lesson.tape, seed, set()) for seed in sweeps.seeds(inputs)]
        flat = np.concatenate([np.ravel(g) for g in expected])
        assert_close(np.array([sweep.of(output) for sweep in tangents]), flat, 1e-12)
        assert chapters(lesson, "forward")


def test_lecture_example(capsys):
    text = explained(models.lecture, 3, 5)
    values = re.findall(r"\b(?:t\d|lecture) = (\d+)$", text.split("Reverse")[0], re.M)
    assert values == ["6", "30", "2", "4", "34"]
    assert "dx += dt3 * 1 4 * 1 = 4 dx = 4\n" in text
    assert "dx += dt1 * 2 5 * 2 = 10 dx = 4 + 10 = 14\n" in text
    assert "gradient = (14, 6)" in text
    assert re.sub(" +", " ", capsys.readouterr().out) == text


def test_pull_assigns_each_adjoint_once():
    text = explained(models.three, 1, 2, style="pull")
    assert "dx = dz * 1 + da * cos(x)" in text
    assert "+=" not in text


def test_forward_mode_carries_pairs():
    text = explained(models.lecture, 3, 5, mode="forward")
    assert "(lecture, dlecture) = (34, 14)" in text
    assert "(lecture, dlecture) = (34, 6)" in text


def test_paths_sum_to_the_derivative():
    from_x, from_y = paths(lesson_of(models.three, 1.0, 2.0))
    assert [path.route for path in from_x.listed] == ["x → a → b → z", "x → z"]
    first = np.cos(1) / 2
    assert from_x.total == f"dz/dx = cos(x) / y + 1 = {first:.4g} + 1 = {first + 1:.6g}"
    assert from_y.title == "1 path from y to z"


def test_paths_are_counted_without_listing_them():
    (found,) = paths(lesson_of(models.doubling, 1.0))
    assert found.title.startswith(f"{2**50:,} paths")
    assert len(found.listed) == 4


@pytest.mark.parametrize(
    ("f", "args", "forward", "reverse", "choice"),
    [(models.chain, (1, 2), 4, 3, "reverse"), (models.fan, (1,), 3, 4, "forward")],
)
def test_cost(f, args, forward, reverse, choice):
    text = explained(f, *args)
    assert f"forward mode {forward} multiplications" in text
    assert f"reverse mode {reverse} multiplications" in text
    assert f"Choose {choice} mode" in text


def numbers_of(matrix):
    rows = [[e.split(" = ")[-1].replace("·", "0") for e in row] for _, row in matrix.rows]
    return np.array(rows, float)


def test_matrices_multiply_to_the_gradient():
    factors, _ = matrices(lesson_of(models.lecture, 3.0, 5.0))
    product = np.eye(2)
    for matrix in factors:
        product = numbers_of(matrix) @ product
    assert product.tolist() == [[14, 6]]


def test_a_term_for_a_pole_is_written_only_there():
    def power(x, n: int):
        return x**n

    assert "(n * x**(n - 1))" in explained(power, 2, 3)
    assert "n == 0" in explained(power, 0, 0)


def test_branches_show_the_path_taken():
    text = explained(models.branches, 0.7, -1.5)
    assert "if a > 0 -1.05 > 0 False" in text
    assert "b = a * a" in text
    assert "sin" not in text


def test_only_a_whole_condition_is_reported():
    def f(x, y):
        if x > 0 and max(x, y) < 0:
            return x * y
        elif y > 0:
            return x / y
        return y

    decided = re.findall(r"^ ((?:el)?if .*)$", explained(f, 1, 2), re.M)
    assert decided == ["if x > 0 and max(x, y) < 0 1 > 0, 2 < 0 False", "elif y > 0 2 > 0 True"]


def test_arrays_show_shape_and_summary():
    text = explained(models.network, models.MATRIX, np.zeros(3), models.MATRIX.T, wrt="W")
    assert "W = (2, 3) ⟨-1.3 … 1⟩" in text
    assert "dW += X.T @ dt1" in text


def test_a_write_stores_only_what_it_changes():
    nodes = lesson_of(models.recurrence, 0.4, 300).tape.nodes
    whole = [node for node in nodes if getattr(node, "known", None) is not None]
    assert 0 < len(whole) < 5


def test_counts_are_not_differentiated():
    assert [node.step.name for node in lesson_of(models.series, 1, 2, 3).tape.inputs] == ["x", "y"]


def test_effects_happen_once_and_arguments_are_kept(capsys):
    def noisy(x, rng):
        print("running")
        x *= rng.normal() + np.random.normal()
        return np.sum(x)

    x, rng, twin = np.ones(2), np.random.default_rng(1), np.random.default_rng(1)
    s2s.explain(noisy, x, rng)
    twin.normal()
    assert capsys.readouterr().out.count("running") == 1
    assert rng.normal() == twin.normal()
    assert x.tolist() == [1, 1]


def test_the_process_is_left_alone(monkeypatch):
    seen = []

    def look():
        seen.append(sys.stdout)
        return random.random() + np.random.default_rng().uniform()

    def noisy(x):
        return x * look()

    for module, name in [(random, "setstate"), (np.random, "set_state")]:
        monkeypatch.delattr(module, name)
    lesson = lesson_of(noisy, 2.0)
    assert seen == [sys.stdout]
    assert lesson.reverse[0].of(lesson.tape.inputs[0]) == lesson.tape.result / 2
    assert "No finite differences" in explained(noisy, 2.0)
    assert len(seen) == 2


def test_arguments_that_share_memory_are_never_taken_apart():
    def overwrites(x, y):
        y[0] = 5.0
        return np.sum(x * x)

    x = np.ones(2)
    with pytest.raises(s2s.CompileError):
        s2s.explain(overwrites, x, x, wrt="x")


def test_a_choice_shows_where_the_gradient_stops():
    text = explained(models.dead, -1, 2)
    assert "h = max(t1, 0) max(-2, 0) h = 0" in text
    assert "dt1 += dh * 0" in text
    assert "ddead/dx is 0: the gradient stops at relu = 0, where ∂relu/∂t2 = 0." in text


def test_an_integer_stays_one_where_that_matters():
    def indexes(x):
        k = 1 if x < 0 else x
        return x * (5.0 if isinstance(k, int) else 7.0)

    assert "dindexes/dx = 5 " in explained(indexes, -1.0)


def test_finite_differences_are_a_check_of_their_own():
    assert "= 14 finite difference 14 ✓" in explained(models.lecture, 3, 5)
    assert "= 3 finite difference 6 ✗" in explained(models.stopped, 3)
    assert "agree in 6 of 6 entries ✓" in explained(models.perceptron, *models.LAYERS, wrt="W")


def test_finite_differences_give_up_on_an_endless_loop():
    def countdown(x):
        s = x
        while x != 0:
            x, s = x - 1, s + 1
        return s

    assert "finite difference" not in explained(countdown, 3.0)


def test_a_mean_reads_one_over_n_and_new_words_are_explained():
    text = explained(models.perceptron, *models.LAYERS, wrt=("W", "b"))
    assert "spread(dperceptron * (1/4), t5)" in text
    assert "dt2 += dh * (t2 > 0)" in text
    assert all(f"\n {start}" in text for start in ("□ stands", "spread(d, a)", "unbroadcast(d)"))


def test_the_jacobians_multiply_out_from_either_end():
    lesson = lesson_of(models.lecture, 3.0, 5.0)
    factors = [numbers_of(matrix) for matrix in matrices(lesson)[0]]
    forward = itertools.accumulate(factors, lambda product, factor: factor @ product)
    reverse = itertools.accumulate(factors[::-1], np.matmul)
    for mode, expected in [("forward", forward), ("reverse", reverse)]:
        shown = [numbers_of(matrix).tolist() for matrix in partial_products(lesson, mode)]
        assert shown == [product.tolist() for product in expected]


def complex_inside(x):
    return abs(x * 1j)


def at_a_pole(x):
    return np.cos(np.sqrt(x))


@pytest.mark.parametrize(
    ("f", "args", "line", "cause"),
    [
        (complex_inside, (1.0,), 1, "real numbers only"),
        (at_a_pole, (0.0,), 1, "not finite"),
        (models.three, (1.0, 0.0), 0, "ZeroDivisionError"),
    ],
)
def test_refusals_name_the_line(f, args, line, cause):
    with pytest.raises(s2s.CompileError, match=f":{f.__code__.co_firstlineno + line}:.*{cause}"):
        s2s.explain(f, *args)


def test_a_notebook_gets_the_page_and_no_text(monkeypatch, capsys):
    shell = SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    shown = s2s.explain(models.lecture, 3, 5)
    assert capsys.readouterr().out == ""
    assert shown._repr_html_().startswith("<iframe")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert "gradient = (14, 6)" in shown._repr_html_()
