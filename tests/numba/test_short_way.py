"""Kernels keep their meaning when s2s shortens Numba's work, or tells LLVM about their loops."""

import re
import sys
import tracemalloc

import numpy as np
import pytest
from compiled import check_compiled, kernels_in, normal, surrenders
from numba.core.dispatcher import Dispatcher
from support import assert_close

import s2s

pytestmark = pytest.mark.slow


def loops_of(derivative):
    """The innermost loops of the kernels, each with whether it promises independent trips."""
    text = "\n".join(kernels_in(derivative.source))
    found = re.finditer(r"( +)for \w+ in ([\w.]+)\(.*\n((?:\1 .*\n)+)", text + "\n")
    return [(loop[2] == "numba.prange", loop[3]) for loop in found if " for " not in loop[3]]


def recurrence(x, rate):
    x = x.copy()
    for i in range(1, len(x)):
        x[i] += rate * x[i - 1]
    return np.sum(x**2)


@pytest.mark.parametrize("shape", [(200,), (200, 2), (200, 3), (200, 9)])
def test_a_recurrence_stays_in_order_round_a_short_independent_loop(shape):
    check_compiled(recurrence, normal(shape), 0.5, wrt=(0, 1))


def test_only_independent_trips_are_promised():
    def f(x, index):
        y, z = np.zeros(len(x)), x.copy()
        for i in range(len(x)):
            y[index[i]] += x[i] ** 2
        for i in range(len(x) - 3):
            z[i + 3] = z[i] * 0.5 + y[i]
        return np.sum(np.tanh(y) * z)

    derivative = check_compiled(f, normal(100), np.arange(100) // 7)
    loops = loops_of(derivative)
    ordered = [promised for promised, body in loops if "index[" in body or "+ 3" in body]
    assert ordered and not all(ordered) and any(promised for promised, _ in loops)


def test_the_reverse_of_a_stencil_over_rows_is_vectorised():
    def f(a, b):
        a, b = a.copy(), b.copy()
        for _ in range(len(a)):
            b[1:-1, 1:-1] = 0.2 * (a[2:, 1:-1] + a[:-2, 1:-1])
            a[1:-1, 1:-1] = 0.3 * (b[2:, 1:-1] + b[:-2, 1:-1])
        return np.sum(a * b)

    derivative = check_compiled(f, normal((20, 30)), normal((20, 30)), wrt=(0, 1))
    module = sys.modules[f"s2s_{s2s.calling.cache.files.digest(derivative._latest.compiled.text)}"]
    (kernel,) = (x for x in vars(module).values() if isinstance(x, Dispatcher))
    (result,) = kernel.overloads.values()
    code = str(result.library._get_module_for_linking())
    assert "vector.memcheck" not in code and re.search(r"fadd <\d+ x double>", code)


def test_each_exit_frees_every_array_and_keeps_no_argument():
    def f(x, limit):
        kept = []
        for _ in range(5):
            x = np.tanh(x) * x
            kept.append(x[x > 0])
            if len(kept) > limit:
                raise ValueError("too many")
        return np.sum(x) + np.sum(kept[-1])

    derivative, x = s2s.grad(f, backend="numba"), normal(100_000)

    def call_both_ways():
        derivative(x, 9)
        with pytest.raises(ValueError, match="too many"):
            derivative(x, 2)

    call_both_ways()
    references = sys.getrefcount(x)
    tracemalloc.start()
    try:
        for _ in range(10):
            call_both_ways()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < x.nbytes and sys.getrefcount(x) == references


def waves(x, t):
    return np.sum(np.sin(x * t) * np.cos(x + t) + np.tan(1e-3 * x))


@pytest.mark.parametrize(("scale", "compiled"), [(1.0, True), (2.0**38, True), (2.0**70, False)])
def test_a_vast_angle_is_left_to_numpy(scale, compiled):
    x, t = normal(50), np.ones(50)
    t[31] = scale
    with surrenders() as messages:
        found = s2s.grad(waves, backend="numba")(x, t)
    exact = t * np.cos(x * t) * np.cos(x + t) - np.sin(x * t) * np.sin(x + t)
    np.testing.assert_allclose(found, exact + 1e-3 / np.cos(1e-3 * x) ** 2, rtol=1e-11)
    assert bool(messages) != compiled


def cutoff(points):
    energy = 0.0
    for i in range(len(points)):
        for j in range(i):
            square = 0.0
            for k in range(3):
                square += (points[i, k] - points[j, k]) ** 2
            if square < 2.0:
                energy += (2.0 - square) ** 3
    return energy


def test_a_pair_beyond_a_cutoff_costs_the_reverse_sweep_nothing():
    (kernel,) = kernels_in(check_compiled(cutoff, normal((30, 3))).source)
    reverse = kernel[kernel.index("dpoints") :]
    assert "else:" not in reverse and "dpoints[i," in reverse


def test_the_models_own_product_with_zero_gives_nan():
    def f(x, data):
        totals = np.zeros(len(x))
        for i in range(len(x)):
            weight = x[i] ** 2 if x[i] > 0 else 0.0
            totals[i] += weight * data[i]
        return np.sum(totals)

    value, _ = s2s.value_and_grad(f, backend="numba")(np.array([1.0, -1]), np.array([1, np.inf]))
    assert np.isnan(value)


@pytest.mark.parametrize("shape", [(5, 3, 4), (400, 20, 20), (3, 90, 90), (4, 50, 12, 16)])
def test_threads_share_a_stack_of_products(shape):
    def f(a, b):
        return np.sum(np.tanh(a @ b))

    b = normal((*shape[:-2], shape[-1], shape[-2]))
    check_compiled(f, 0.1 * normal(shape), 0.1 * b, wrt=(0, 1))


@pytest.mark.parametrize("size", [9, 33, 130])
@pytest.mark.parametrize("unit", [1.0, 1 + 0.5j])
def test_the_inverse_of_a_matrix_that_needs_pivots(size, unit):
    def f(a, weights):
        return np.sum(np.linalg.inv(a) * weights).real

    a, weights = normal((size, size)) * unit + normal((size, size)), normal((size, size))
    with surrenders() as messages:
        value, found = s2s.value_and_grad(f, backend="numba")(a, weights)
    inverse = np.linalg.inv(a)
    assert not messages
    assert_close(value, f(a, weights), 1e-9)
    assert_close(found, -(inverse.T @ weights @ inverse.T).conj(), 1e-9)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("shape", [(3, 4), (14, 15)])
def test_the_rows_of_a_stencils_jacobian(mode, shape):
    def f(u):
        return u[2:, 1:] * u[:-2, :-1] - np.exp(u[1:-1, 1:])

    u = normal(shape)
    steps = 1e-30j * np.eye(u.size).reshape(-1, *shape)
    exact = np.stack([f(u + step).imag * 1e30 for step in steps], axis=-1)
    with surrenders() as messages:
        found = s2s.jacobian(f, backend="numba", mode=mode)(u)
    assert not messages
    assert_close(found.reshape(exact.shape), exact, 1e-13)


@pytest.mark.parametrize("size", [2, 5, 300])
def test_a_banded_hessian_is_filled_outside_its_band(size):
    def f(x):
        return np.sum(x[1:] ** 2 * x[:-1])

    x, hessian = normal(size), s2s.hessian(f, backend="numba")
    upper = np.diag(2 * x[1:], 1)
    assert_close(hessian(x), np.diag(np.append(0, 2 * x[:-1])) + upper + upper.T, 1e-14)
    assert "range(first)" in hessian.source
