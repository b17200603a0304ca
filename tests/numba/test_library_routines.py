"""Convolution, tables, borders and small systems compile, and agree with the NumPy back end."""

import logging

import numpy as np
import pytest
from support import assert_close

import s2s

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error:NumPy runs instead")]
normal = np.random.default_rng(0).standard_normal


def agrees(model, calls, caplog):
    caplog.set_level(logging.INFO, "s2s")
    fast, plain = (s2s.value_and_grad(model, (0, 1), backend) for backend in ("numba", "numpy"))
    for args in calls:
        assert_close(fast(*args), plain(*args), 1e-10)
    assert "Not compiled" not in fast.source
    assert "gave up" not in caplog.text


def test_convolution_whichever_is_longer(caplog):
    def model(a, v):
        full, same = np.convolve(a, v), np.convolve(a, v, "same")
        valid = np.convolve(a, v, mode="valid")
        return np.sum(np.cumsum(full) ** 2) + np.sum(np.cumsum(same) ** 2) + valid[0] * valid[-1]

    agrees(model, [(normal(n), normal(m)) for n, m in [(40, 4), (5, 40), (6, 6), (7, 2)]], caplog)


def test_tables_and_polynomials(caplog):
    def model(x, heights, knots):
        looked_up = heights[np.searchsorted(knots, x) - 1]
        return np.sum(np.interp(x, knots, heights) ** 2 + looked_up * np.polyval(heights, x))

    knots = np.linspace(-1, 1, 5)
    agrees(model, [(np.append(normal(30), knots), normal(5), knots)], caplog)


def test_borders_that_are_copies(caplog):
    def model(a, v):
        wide = np.pad(v, (2, 1), "wrap") * np.pad(v, (1, 2), "reflect")
        wide = wide * np.pad(v, (3, 0), "symmetric")
        return np.sum(np.cumsum(wide) ** 2) + np.sum(np.pad(a, ((1, 2), (0, 1)), "edge") ** 3)

    agrees(model, [(normal((3, 4)), normal(5))], caplog)


def test_systems_on_both_sides_of_the_lapack_threshold(caplog):
    def model(a, b):
        solved = np.linalg.solve(a, b)
        return np.sum(solved**2) + np.linalg.det(a) + np.linalg.inv(a)[0, 1]

    agrees(model, [(normal((n, n)), normal(n)) for n in (4, 4, 4, 20)], caplog)


def test_a_definition_that_calls_its_own_function_does_not_replace_it():
    def model(mean, cov):
        np.random.seed(1)
        return np.sum(np.random.multivariate_normal(mean, cov, 3))

    gradient = s2s.grad(model, 0, "numba")(np.zeros(2), np.eye(2))
    assert_close(gradient, np.full(2, 3.0), 1e-12)
