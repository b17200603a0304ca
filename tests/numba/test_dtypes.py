"""Kernels on float32, complex numbers and every kind of integer.

Each model's value is held to what NumPy itself gives, in dtype too. Its gradient is held to
finite differences in double precision.
"""

import cmath
import math

import numba
import numpy as np
import pytest
from compiled import kernels_in, normal, surrenders
from emulation import emulated
from support import assert_close, directional, inner, random_like

import s2s

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def doubled(x):
    inexact = isinstance(x, np.ndarray) and x.dtype.kind in "fc"
    return x.astype(np.result_type(x, np.float64)) if inexact else x


def judge(f, args, value, gradient):
    with np.errstate(over="ignore"):
        expected, single = f(*args), args[0].dtype in (np.float32, np.complex64)
        wide = tuple(map(doubled, args))
        tangent = random_like(wide[0], np.random.default_rng(1))
        slope = directional(f, wide, (0,), (tangent,))
    assert np.result_type(value) == np.result_type(expected)
    assert gradient.dtype == args[0].dtype
    assert_close(value, expected, 1e-5 if single else 1e-12)
    assert_close(inner(gradient, tangent), slope, 1e-4 if single else 1e-6)


def check(f, *args):
    """In emulation: one kernel holds all the loops, and gives NumPy's answer."""
    derivative = s2s.value_and_grad(f, 0, "numba")
    with emulated() as kernels:
        found = derivative(*args)
    assert kernels.did_the_work and len(kernels.ran) == 1
    assert "Not compiled" not in derivative.source
    judge(f, args, *found)
    return derivative


def network(W, xs):
    h, total = np.zeros((len(W), xs.shape[2]), xs.dtype), 0.0
    for x in xs:
        h = np.tanh(W @ h + np.maximum(x, 0))
        total += np.mean(h**2)
    return np.sqrt(total / len(xs))


def network_arguments():
    return np.float32(0.3 * normal((8, 8))), np.float32(normal((3, 8, 6)))


def test_float32_stays_float32():
    (kernel,) = kernels_in(check(network, *network_arguments()).source)
    allocations = [line for line in kernel.split("\n") if "borrow(" in line or "allocate(" in line]
    assert allocations and all("np.float32" in line for line in allocations)


def hinge(w, xs):
    total = 0.0
    for x in xs:
        if w @ x > 0.1:
            total += w @ x
    return total + 0.5


@pytest.mark.parametrize("sign", [1, -1])
def test_a_value_whose_dtype_varies_comes_back_in_its_own(sign):
    w, xs = np.float32([1, 2]), np.float32([[1, 2], [3, 4]]) * sign
    with emulated() as kernels:
        value, gradient = s2s.value_and_grad(hinge, 0, "numba")(w, xs)
    assert kernels.did_the_work
    assert (type(value), value) == ((np.float32, 16.5) if sign > 0 else (float, 0.5))
    assert gradient.tolist() == ([4, 6] if sign > 0 else [0, 0])


def test_a_value_whose_dtype_varies_is_printed_in_its_own(capsys):
    def f(w, xs):
        total, losses = 0.0, []
        for x in xs:
            print(repr(total))
            total += np.sum(np.sin(w * x + np.ones(2, x.dtype)) ** 2)
            losses.append(total)
        return total, losses

    args = np.float32([0, 0]), np.float32(normal((2, 2)))
    _, expected = f(*args)
    printed = capsys.readouterr().out
    with emulated() as kernels:
        _, losses = s2s.grad(f, 0, "numba", has_aux=True)(*args)
    assert kernels.did_the_work
    assert capsys.readouterr().out[:20] == printed[:20]
    assert list(map(type, losses)) == list(map(type, expected))


def test_a_python_number_is_compared_in_single_precision():
    def f(x):
        return np.sum(np.where(x == 0.1, 2 * x, x) ** 2)

    with emulated() as kernels:
        gradient = s2s.grad(f, 0, "numba")(np.float32([0.1, 0.2]))
    assert kernels.did_the_work
    assert_close(gradient, np.float32([0.8, 0.4]), 1e-6)


def test_a_long_sum_of_float32_keeps_its_digits():
    x = np.float32([1e4, *[1e-4] * 2000])
    with emulated():
        value, _ = s2s.value_and_grad(lambda x: np.sum(x * np.sign(x)), 0, "numba")(x)
    assert_close(value, np.float32(1e4 + 0.2), 1e-6)


def phasor(p, xs):
    z, total = p[0], 0.0
    for x in xs:
        z = 0.9 * cmath.exp(1j * p[1] * x) * z + complex(x, p[2]) / (2 + 1j * x)
        total += abs(z) + (z * z.conjugate()).real - math.sin(z.imag)
    return total


def waves(psi, H):
    psi, total = psi.copy(), 0.0
    for _ in range(2):
        psi += 0.1j * (H @ np.outer(psi, psi.conj()) @ np.exp(1j * psi.real))
        psi.imag[0] *= 0.5
        total += np.linalg.norm(psi) + np.sum(np.abs(np.sqrt(psi)) * psi.imag)
    return total


def waves_arguments(dtype):
    return [(0.3 * (normal(shape) + 1j * normal(shape))).astype(dtype) for shape in (7, (7, 7))]


def test_complex_numbers():
    check(phasor, normal(3), normal(5))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_arrays(dtype):
    check(waves, *waves_arguments(dtype))


def counts(p, codes):
    mixed = (codes * 77 + 100) ^ (codes << 3) ^ (~codes >> 1)
    total, state = p[codes] @ (mixed % 13), codes[0]
    for i in range(len(codes)):
        state = state * 101 - codes[i] * 119 + (mixed[i] > -1)
        total += np.sin(p[codes[i]]) * (state % 11) * p[state & 3]
    return total


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_round_as_in_numpy(dtype):
    check(counts, normal(5), np.array([4, 3, 0, 1, 2, 4, 3, 1, 2, 4, 4, 1], dtype))


def test_conversions_to_integers():
    def f(p, x):
        cells, total = (x * 4).astype(np.uint8), 0
        for t in np.arange(len(x), dtype=np.uint32):
            total += p[cells[t]] ** 2 * np.int8(cells[t] * np.int64(100))
        return total

    check(f, normal(4), np.array([0.1, 0.9, 0.6, 0.3]))


def test_a_python_integer_that_does_not_fit_raises():
    def f(p, codes, n):
        return sum(p[0] * (code + n) for code in codes)

    derivative, codes = s2s.grad(f, 0, "numba"), np.uint8([200, 100])
    with emulated() as kernels:
        assert derivative(np.ones(1), codes, 100).tolist() == [44 + 200]
        assert kernels.did_the_work
        with pytest.raises(OverflowError):
            derivative(np.ones(1), codes, 300)


def test_an_integer_whose_dtype_varies_wraps_round_only_as_a_numpy_one():
    def f(p, codes):
        count = 100
        for code in codes:
            count += code
        return p[0] * (count * 3)

    derivative = s2s.grad(f, 0, "numba")
    with emulated(), np.errstate(over="ignore"):
        assert derivative(np.ones(1), np.uint8([])).tolist() == [300]
        assert derivative(np.ones(1), np.uint8([1, 2])).tolist() == [309 - 256]


def generator(p, seed):
    state, total = seed, 0.0
    for _ in range(5):
        state = state * 6364136223846793005 + 1442695040888963407
        state ^= state << 13
        total += math.sin(p[0] * ((state >> 33) & 0xFF) / 100)
    return total


def test_python_integers_never_wrap_round():
    with emulated() as kernels:
        found = s2s.value_and_grad(generator, 0, "numba")(np.ones(1), 12345)
    assert kernels.fell_back
    judge(generator, (np.ones(1), 12345), *found)


def test_jitted_integers_wrap_round_in_a_kernel():
    check(numba.njit(generator), np.ones(1), 2463534242)


@pytest.mark.slow
def test_numba_compiles_every_dtype():
    def f(W, xs, psi, H, codes):
        hashed = np.max(codes * np.uint64(0x9E3779B97F4A7C15) >> 60) + (codes[0] - 7)
        return network(W, xs) * hashed + abs(np.sum(H @ H * psi * W[0, 0])) ** 2

    args = *network_arguments(), *waves_arguments(np.complex64), np.uint8([4, 200])
    with surrenders() as messages, np.errstate(over="ignore"):
        found = s2s.value_and_grad(f, 0, "numba")(*args)
    assert not messages
    judge(f, args, *found)
