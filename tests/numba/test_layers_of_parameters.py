"""A network's parameters compile, however its layers are held and stepped through."""

from dataclasses import dataclass

import numpy as np
import pytest
from compiled import check_compiled
from emulation import emulated
from support import assert_close

import s2s

normal = np.random.default_rng(0).standard_normal
PAIRS, X = [(normal((m, n)), normal(m)) for m, n in [(5, 4), (3, 5), (1, 3)]], normal(4)
NAMED = {f"{kind}{k}": x for k, pair in enumerate(PAIRS) for kind, x in zip("Wb", pair)}


def sliced(layers, x):
    for W, b in layers[:-1]:
        x = np.tanh(W @ x + b)
    W, b = layers[-1]
    return np.sum((W @ x + b) ** 2)


def starred(layers, x):
    *hidden, (V, c) = layers
    for W, b in hidden:
        x = np.tanh(W @ x + b)
    return np.sum((V @ x + c) ** 2)


def by_formatted_name(params, x):
    for k in range(3):
        x = np.tanh(params[f"W{k}"] @ x + params[f"b{k}"])
    return np.sum(x**2)


def by_joined_name(params, x):
    for k in range(len(params) // 2):
        x = np.tanh(params["W" + str(k)] @ x + params["b" + str(k)])
    return np.sum(x**2)


@pytest.mark.parametrize(
    ("f", "params"),
    [(sliced, PAIRS), (starred, PAIRS), (by_formatted_name, NAMED), (by_joined_name, NAMED)],
)
def test_the_layers_are_compiled(f, params):
    with emulated():
        check_compiled(f, params, X)


@dataclass
class Layer:
    W: np.ndarray
    b: np.ndarray


def of_objects(layers, x):
    for layer in layers:
        x = np.tanh(layer.W @ x + layer.b)
    return np.sum(x**2)


@pytest.mark.parametrize(
    ("f", "calls"),
    [
        (sliced, [PAIRS, PAIRS[:2], [list(pair) for pair in PAIRS]]),
        (by_joined_name, [NAMED, dict(list(NAMED.items())[:4]), dict(reversed(NAMED.items()))]),
        (of_objects, [[Layer(*pair) for pair in PAIRS], [Layer(PAIRS[0][0], 0.5)]]),
    ],
)
def test_another_structure_gets_another_version(f, calls):
    gradient = s2s.grad(f, backend="numba")
    for params in calls:
        with emulated():
            assert_close(gradient(params, X), s2s.grad(f, backend="numpy")(params, X), 1e-12)
