"""Loops over rows that are turned inside out give what the NumPy back end gives."""

import numpy as np
import pytest
from support import assert_close

import s2s

pytestmark = pytest.mark.slow


def soft_clusters(x, centres):
    score = -np.sum((x[:, None, :] - centres) ** 2, axis=2)
    top = np.max(score, axis=1, keepdims=True)
    return np.sum(top[:, 0] + np.log(np.sum(np.exp(score - top), axis=1)))


def normalised_rows(x, centres):
    weights = np.exp(x * centres[0])
    weights = weights / np.sum(weights, axis=1, keepdims=True)
    return np.sum(np.sin(np.sum(weights, axis=0))) + np.sum(weights[1:] * weights[:-1])


@pytest.mark.parametrize("model", [soft_clusters, normalised_rows])
def test_every_number_of_rows(model):
    rng = np.random.default_rng(0)
    fast, plain = (s2s.value_and_grad(model, (0, 1), backend) for backend in ("numba", "numpy"))
    for rows in (2, 17, 128, 129, 20_001):
        x, centres = rng.normal(size=(rows, 3)), rng.normal(size=(20, 3))
        assert_close(fast(x, centres), plain(x, centres), 1e-9)
    assert "minimum(128, " in fast.source
