"""The examples that hand derivatives to SciPy reach the known answers."""

import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"]()


def test_trust_region():
    np.testing.assert_allclose(run("trust_region").x, 1, atol=1e-7)


@pytest.mark.slow
def test_least_squares():
    found = run("least_squares_sparse")
    assert found.cost < 1e-15 and found.jac.nnz == 3 * 20_000 - 2


def test_curve_fit():
    np.testing.assert_allclose(run("curve_fit"), (2.0, 0.7, 3.0), atol=0.02)


@pytest.mark.slow
def test_stiff_kinetics():
    # From the CVODE example cvRoberts_dns, at t = 40.
    np.testing.assert_allclose(run("stiff_kinetics").y[:, -1], (0.7158, 9.185e-6, 0.2842), 2e-4)
