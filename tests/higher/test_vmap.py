"""`s2s.vmap` gives what a loop over the slices gives, and composes with every derivative."""

import dataclasses
import math
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from emulation import emulated
from support import assert_close

import s2s

normal = np.random.default_rng(0).standard_normal
X, Y, W, B = normal((5, 3)), normal(5), normal((4, 3)), normal(4)


def loss(W, b, x, y):
    return (np.sum(np.tanh(W @ x + b)) - y) ** 2


def per_example(x, y):
    """The gradients of `loss` in W and b, by hand."""
    h = np.tanh(W @ x + B)
    db = 2 * (h.sum() - y) * (1 - h**2)
    return np.outer(db, x), db


def newton(a):
    if a < 0:
        return 0
    root = 1.0 + a
    while abs(root * root - a) > 1e-14:
        root = (root + a / root) / 2
    return root


def wave(x, scale=2.0):
    return np.sin(scale * x)


class Pair(NamedTuple):
    first: float
    second: float


@dataclasses.dataclass
class Layer:
    W: np.ndarray
    b: np.ndarray


def loss_of_dict(p, x, y):
    return loss(p["W"], p["b"], x, y)


def loss_of_object(p, x, y):
    return loss(p.W, p.b, x, y)


def loss_of_list(layers, x, y):
    for W, b in layers:
        x = np.tanh(W @ x + b)
    return (np.sum(x) - y) ** 2


@pytest.fixture(params=["numpy", "numba"])
def backend(request):
    with emulated():
        yield request.param


def test_gradients_for_each_example(backend):
    mapped = s2s.vmap(s2s.grad(loss, (0, 1)), (None, None, 0, 0), backend)
    assert_close(mapped(W, B, X, Y), tuple(map(np.stack, zip(*map(per_example, X, Y)))))
    assert ("in_parallel(" in mapped.source) == (backend == "numba")
    assert "Not compiled" not in mapped.source


@pytest.mark.slow
def test_parameters_in_containers(backend):
    dW, db = map(np.stack, zip(*map(per_example, X, Y)))
    for f, given, wanted in [
        (loss_of_dict, {"W": W, "b": B}, {"W": dW, "b": db}),
        (loss_of_object, Layer(W, B), Layer(dW, db)),
        (loss_of_list, [(W, B)], [(dW, db)]),
    ]:
        mapped = s2s.vmap(s2s.grad(f), (None, 0, 0), backend)
        found = mapped(given, X, Y)
        assert type(found) is type(wanted)
        assert_close(found, wanted)
        assert "Not compiled" not in mapped.source


def test_branches_and_loops(backend):
    a = np.array([-1.0, 4.0, 2.0])
    assert_close(s2s.vmap(newton, backend=backend)(a), np.array([0, 2, math.sqrt(2)]))
    slopes = s2s.vmap(s2s.grad(newton), backend=backend)
    assert_close(slopes(a), np.array([0, 0.25, 0.5 / math.sqrt(2)]))
    assert ("in_parallel(" in slopes.source) == (backend == "numba")


@pytest.mark.slow
def test_a_derivative_passes_through(backend):
    def total(W, X):
        return np.sum(s2s.vmap(loss, (None, None, 0, 0))(W, B, X, Y))

    wanted = sum(dW for dW, _ in map(per_example, X, Y))
    assert_close(s2s.grad(total, backend=backend)(W, X), wanted)
    assert_close(s2s.jvp(total, backend=backend)(W, X, tangents=W)[1], np.sum(wanted * W))
    assert_close(s2s.jacobian(s2s.vmap(wave), backend=backend)(Y), np.diag(2 * np.cos(2 * Y)))


@pytest.mark.slow
def test_each_kind_of_derivative_inside():
    slope, curve = 2 * np.cos(2 * X), -4 * np.sin(2 * X)

    def total(x):
        return np.sum(wave(x))

    assert_close(s2s.vmap(s2s.jacobian(wave))(X), np.stack([*map(np.diag, slope)]))
    assert_close(s2s.vmap(s2s.hessian(total))(X), np.stack([*map(np.diag, curve)]))
    assert_close(s2s.vmap(s2s.jvp(wave))(X, tangents=X), (wave(X), slope * X))
    assert_close(s2s.vmap(s2s.hvp(total))(X, tangents=X), curve * X)
    assert_close(s2s.vmap(lambda x: s2s.vjp(wave)(x)[1](x))(X), slope * X)
    assert_close(s2s.vmap(s2s.vmap(s2s.grad(wave)))(X), slope)


def test_axes():
    assert_close(s2s.vmap(np.sum, 1)(X), X.sum(axis=0))
    assert_close(s2s.vmap(np.dot, [-1, None])(X, Y), Y @ X)
    assert_close(s2s.vmap(wave)(Y, scale=Y), np.sin(Y * Y))
    mapped = s2s.vmap(lambda p: Pair(p["a"] * p["b"][0], None), ({"a": 0, "b": (None,)},))
    found = mapped({"a": Y, "b": (2,)})
    assert_close(found.first, 2 * Y)
    assert found.second is None
    assert s2s.vmap(wave)(X.astype(np.float32)).dtype == np.float32


def test_effects_happen_once_for_each_slice_and_arguments_stay(capsys):
    def f(x, scratch):
        print(int(x[0] > 0))
        scratch += x
        x[0] = 0
        return scratch

    x, scratch = X.copy(), np.ones(3)
    assert_close(s2s.vmap(f, (0, None))(x, scratch), X + 1)
    assert capsys.readouterr().out.split() == [str(int(v > 0)) for v in X[:, 0]]
    assert (x == X).all() and (scratch == 1).all()


def test_it_can_be_pickled():
    assert_close(pickle.loads(pickle.dumps(s2s.vmap(s2s.grad(wave))))(Y), 2 * np.cos(2 * Y))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: s2s.vmap(wave)(X, Y[:2]), "5 and of 2 slices"),
        (lambda: s2s.vmap(wave)(X, 2.0), "has no axes"),
        (lambda: s2s.vmap(wave, (0, 0, 0))(X, Y), "3 entries for 2"),
        (lambda: s2s.vmap(wave, None)(X), "no slices"),
        (lambda: s2s.vmap(wave)(X[:0]), "no slices"),
        (lambda: s2s.vmap(wave, "rows"), "axes and None"),
        (lambda: s2s.vmap(lambda n: np.ones(n))(np.array([3, 1])), "shape"),
        (lambda: s2s.vmap(s2s.vjp(wave))(X), "pullback"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def growth(rate, x):
    for _ in range(7):
        x = x + rate * math.log(x)
    return x


def test_a_scalar_loop_is_vectorised_across_the_slices():
    rates, starts = np.linspace(0.1, 0.5, 70), np.linspace(1, 2, 70)
    mapped = s2s.vmap(s2s.grad(growth, (0, 1)), backend="numba")
    wanted = np.transpose(list(map(s2s.grad(growth, (0, 1)), rates, starts)))
    with emulated() as kernels:
        assert_close(mapped(rates, starts), tuple(wanted), 1e-13)
    assert kernels.did_the_work and "failures" in mapped.source
    with emulated(), pytest.raises(ValueError, match="domain|positive"):
        mapped(rates, -starts)
