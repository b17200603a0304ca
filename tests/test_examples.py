"""The examples give their known answers, through the decorator and through the command line."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from support import assert_close, directional

from s2s.cli import main

EXAMPLES = Path(__file__).parent.parent / "examples"
W, X = np.array([0.5, -1.0]), np.array([2.0, 3.0])


@pytest.mark.parametrize(
    ("file", "name", "arguments", "answer"),
    [
        ("lecture", "f", (3, 5), (math.sin(3) / 5 + 3, (math.cos(3) / 5 + 1, -math.sin(3) / 25))),
        ("polynomial", "f", (3, 5), (34, (14, 6))),
        ("linear_model", "loss", (W, X, 1.0), ((1 - W @ X) ** 2, -2 * (1 - W @ X) * X)),
    ],
)
def test_closed_forms(tmp_path, file, name, arguments, answer):
    path, output = str(EXAMPLES / f"{file}.py"), str(tmp_path / "out.py")
    assert_close(runpy.run_path(path)[name].value_and_grad(*arguments), answer, 1e-15)
    assert main(["gen", path, "-o", output]) == 0
    assert_close(runpy.run_path(output)[f"{name}_value_and_grad"](*arguments), answer, 1e-15)


def test_minimize_recovers_the_parameters():
    example = runpy.run_path(str(EXAMPLES / "fit_oscillator.py"))
    assert example["fit"]() == pytest.approx(example["TRUE_PARAMETERS"], rel=0.01)


def test_the_gradient_of_jacobi_rotations_is_the_eigenprojector():
    assert runpy.run_path(str(EXAMPLES / "jacobi_eigenvalues.py"))["error"]() < 1e-8


@pytest.mark.slow
def test_the_sampler_finds_the_posterior():
    example = runpy.run_path(str(EXAMPLES / "hamiltonian_monte_carlo.py"))
    samples = example["sample"](example["X"], example["Y"], np.random.default_rng(1), 20_000)
    mean, covariance = example["posterior"]()
    assert samples[100:].mean(axis=0) == pytest.approx(mean, abs=0.01)
    assert np.cov(samples[100:].T) == pytest.approx(covariance, abs=0.002)


@pytest.mark.slow
def test_the_beam_gets_stiffer_and_its_module_stands_alone(tmp_path):
    path, output = str(EXAMPLES / "topology_optimisation.py"), tmp_path / "out.py"
    example = runpy.run_path(path)
    (_, first), *_, (design, last) = example["optimise"](24, 8, steps=10)
    assert last < first / 2 and design.mean() == pytest.approx(0.4, abs=0.01)
    assert main(["gen", path, "-f", "compliance", "-o", str(output)]) == 0
    assert "import s2s" not in output.read_text() and "import topology" not in output.read_text()
    way = np.random.default_rng(0).normal(size=design.shape) / 100
    slope = directional(example["compliance"], (design,), (0,), (way,))
    gradient = runpy.run_path(str(output))["compliance_grad"](design)
    assert np.sum(gradient * way) == pytest.approx(slope, rel=1e-5)
