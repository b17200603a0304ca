"""What a user sees when generated code raises, or runs under the debugger."""

import io
import math
import pdb
import traceback

import numpy as np
import pytest

import s2s


def pick(x, k):
    return x[k] ** 2


def overwrite_then_pick(x, log, k):
    x[0] = 0.0
    log.append(1.0)
    return pick(x, k)


def root(x):
    y = np.sqrt(x)
    return np.sum(y)


def last_root(x, k):
    y = np.sqrt(x)
    return np.sum(y) + y[k]


def lecture(x, y):
    a = math.sin(x)
    return a / y + x


def report_of(error, derivative, *args):
    with pytest.raises(error) as caught:
        derivative(*args)
    return "".join(traceback.format_exception(caught.value))


def place_of(function, line):
    return f'In the model: File "{__file__}", line {function.__code__.co_firstlineno + line}\n'


def test_an_error_shows_the_generated_line_and_the_models():
    for _ in ("compiled", "cached"):
        report = report_of(IndexError, s2s.grad(overwrite_then_pick), np.ones(2), [], 5)
        generated = report.partition("in overwrite_then_pick_grad\n")[2].rpartition("IndexError")[0]
        assert "[k]" in generated
        assert report.endswith(f"{place_of(pick, 1)}    return x[k] ** 2\n")


def test_an_error_in_the_reverse_sweep_leads_to_the_line_that_it_undoes():
    with np.errstate(divide="raise"):
        assert place_of(root, 1) in report_of(FloatingPointError, s2s.grad(root), np.zeros(2))


def test_an_error_behind_the_numba_back_end_leads_to_the_model_too():
    report = report_of(IndexError, s2s.grad(last_root, backend="numba"), np.ones(2), 5)
    assert place_of(last_root, 2) in report


def test_a_refusal_at_run_time_has_a_place():
    def shift(x, y):
        x[0] = y[1]
        return np.sum(x * y)

    x = np.ones(3)
    with pytest.raises(
        s2s.CompileError, match=r"test_tracebacks.py:\d+:\d+: .* overlaps"
    ) as caught:
        s2s.grad(shift)(x[1:], x[:-1])
    assert "def shift(x, y):" in str(caught.value)


def test_an_error_in_a_pullback_shows_its_line():
    _, pullback = s2s.vjp(root)(np.zeros(2))
    with np.errstate(divide="raise"):
        assert " / y" in report_of(FloatingPointError, pullback, 1.0)


def test_lines_are_shown_with_no_cache_to_hold_them(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("S2S_CACHE_DIR", str(tmp_path / "file"))
    report = report_of(IndexError, s2s.grad(lambda uncached: uncached[3] ** 2), np.ones(2))
    assert "uncached[3]" in report.rpartition("in f_grad\n")[2].partition("IndexError")[0]


def test_arguments_are_unchanged_when_the_model_raises_halfway():
    x, log = np.ones(2), []
    with pytest.raises(IndexError):
        s2s.grad(overwrite_then_pick)(x, log, 5)
    assert (x.tolist(), log) == ([1.0, 1.0], [])


def test_pdb_steps_through_the_reverse_sweep():
    derivative = s2s.grad(lecture, (0, 1))
    derivative(3.0, 5.0)
    shown = io.StringIO()
    commands = io.StringIO("step\np da\n" * 30 + "continue\n")
    debugger = pdb.Pdb(stdin=commands, stdout=shown, nosigint=True, readrc=False)
    debugger.runcall(derivative, 3.0, 5.0)
    assert "-> dx += da * math.cos(x)" in shown.getvalue()
    assert "(Pdb) 0.2\n" in shown.getvalue()
