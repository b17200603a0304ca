"""The benchmark models are differentiated rightly, and the tools that time them run."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support import directional, inner, random_like

import s2s

sys.path.append(str(Path(__file__).parent.parent))

from benchmarks import speed, workloads


@pytest.mark.parametrize("name", workloads.WORKLOADS)
def test_a_workload_agrees_with_finite_differences(name):
    model, wrt, args = workloads.load(name)
    value, gradients = s2s.value_and_grad(model, wrt)(*args)
    tangents = random_like(gradients, np.random.default_rng(0))
    assert value == pytest.approx(model(*args), rel=1e-12)
    slope = directional(model, args, wrt, tangents, step=1e-7)
    assert inner(gradients, tangents) == pytest.approx(slope, rel=1e-4)


def test_a_race_prints_a_row_for_each_workload(monkeypatch, capsys):
    monkeypatch.setattr(speed, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(speed, "ROUND_SECONDS", 0)
    monkeypatch.setattr(sys, "argv", ["speed", "lecture", "--run", "model", "numpy", "gen-numpy"])
    speed.main()
    rows = [line.split("|")[1].strip() for line in capsys.readouterr().out.splitlines()]
    assert rows[2:] == ["lecture", "geometric mean"]


def test_a_race_stops_if_contenders_disagree(monkeypatch):
    monkeypatch.setitem(speed.CONTENDERS, "wrong", lambda workload: lambda: (3.0, (1.0, 1.0)))
    with pytest.raises(SystemExit, match="wrong and numpy disagree"):
        speed.measure("lecture", ["numpy", "wrong"])
