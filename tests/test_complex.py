"""Complex numbers: the convention, single precision, and writes through the two parts."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from support import check

import s2s

EXAMPLES = Path(__file__).parent.parent / "examples"
X, Y = np.array([0.3, -0.8, 1.1]), np.array([0.9, 0.4, -0.6])
Z = X + 1j * Y


def squared_modulus(z):
    return np.sum(np.abs(z) ** 2)


def cube(z):
    return z**3


@pytest.mark.parametrize("z", [Z, 0.5 - 2j, np.zeros(2, complex)])
def test_the_squared_modulus_has_gradient_2z(z):
    np.testing.assert_allclose(s2s.grad(squared_modulus)(z), 2 * z)


def test_a_holomorphic_function_pushes_its_slope_and_pulls_its_conjugate():
    np.testing.assert_allclose(s2s.jvp(cube)(Z, tangents=1j * Y)[1], 3 * Z**2 * 1j * Y)
    np.testing.assert_allclose(s2s.vjp(cube)(Z)[1](1j * Y), np.conj(3 * Z**2) * 1j * Y)


def through_a_spectrum(x):
    return np.fft.ifft(np.fft.fft(x) ** 2) + np.linalg.norm(x) * np.conj(x)


def through_factors(x):
    a = np.outer(x, np.conj(x)) + np.eye(3, dtype=x.dtype)
    return np.linalg.solve(np.linalg.cholesky(a), x) * np.linalg.eigvalsh(a)[-1]


@pytest.mark.parametrize("f", [through_a_spectrum, through_factors])
@pytest.mark.parametrize("x", [X.astype(np.float32), Z.astype(np.complex64)])
def test_single_precision_is_kept(f, x):
    value, tangent = s2s.jvp(f)(x, tangents=x)
    gradient = s2s.vjp(f)(x)[1](value)
    assert value.dtype == tangent.dtype == f(x).dtype
    assert gradient.dtype == x.dtype
    double = x.astype(np.result_type(x, np.float64))
    np.testing.assert_allclose(gradient, s2s.vjp(f)(double)[1](f(double)), rtol=1e-4)


def parts_assigned(x, y):
    z = np.zeros(3, complex)
    z.real = x
    z.imag[1:] = y[1:] * x[0]
    z *= z + 1j
    return z


def parts_updated(x, y):
    z = x * np.exp(1j * y)
    z.imag += x * z.real
    z.real *= z.imag
    z.imag[[0, 2]] = y[:2]
    return z


def views_outlive_writes(x, y):
    z = x + 1j * y
    real, imag = z.real, z.imag
    for k in range(3):
        z[k] *= z[k - 1]
        imag[k] += real[k] * imag[k - 1]
    return imag


def views_of_views(x, y):
    z = np.outer(x, y) * (1 + 2j)
    view, copy = z.imag.reshape(9), z.imag.T.reshape(9)
    view[1] = x[0]
    copy[2] *= y[0]
    z *= 1j
    return view * copy + z.imag[[0, 0], [1, 1]].sum()


def no_imaginary_part(x, y):
    z = x * y
    z[0] = y[1]
    return z.imag + z.real


@pytest.mark.parametrize(
    "f", [parts_assigned, parts_updated, views_outlive_writes, views_of_views, no_imaginary_part]
)
def test_writes_through_the_parts(f):
    check(f, X, Y)


def test_an_imaginary_view_in_a_list_is_refused():
    def f(x):
        z = x * 1j
        parts = []
        for _ in x:
            parts.append(z.imag)
        z *= z + 1
        return np.sum(parts[0])

    with pytest.raises(s2s.CompileError, match="Copy it"):
        s2s.grad(f)(X)


def test_phase_retrieval_finds_the_image():
    assert runpy.run_path(str(EXAMPLES / "phase_retrieval.py"))["main"]() < 1e-6


def test_wirtinger_pairs():
    z = 0.5 - 2j
    np.testing.assert_allclose(s2s.wirtinger(squared_modulus)(z), (z.conjugate(), z))
    np.testing.assert_allclose(s2s.wirtinger(cube)(z), (3 * z**2, 0), atol=1e-14)
