"""The vectorising elementary functions, against mpmath and NumPy."""

import re
from functools import cache

import mpmath
import numba
import numpy as np
import pytest
from scipy import special

from s2s.helpers import vector_math, vector_math_single

NAMES = ["exp", "expm1", "tanh", "log", "log1p", "sin", "cos", "atan", "erf", "erfc"]
NAMES += ["tan", "asin", "acos", "sinh", "cosh"]
BINARY = ["logaddexp", "pow", "atan2"]
SPECIAL = [0.0, 5e-324, 1e-310, 1.0, 709.78, 709.79, 710.4, 745.1, 745.2, 1.79e308, np.inf, np.nan]
SPECIAL = np.array(SPECIAL + [-x for x in SPECIAL])
HARD = [45.553093477052]  # of the small doubles, the nearest to a multiple of pi/2
ANGLES = ["sin", "cos", "tan"]


@cache
def compiled(name):
    """A loop over the function, with the loosest flags that a caller may have."""
    name = f"near_{name}" if name in ANGLES else name
    function = getattr(vector_math, name, None) or getattr(vector_math_single, name)
    jit = numba.njit(fastmath={"reassoc", "contract"})

    def unary(out, x):
        for i in range(len(out)):
            out[i] = function(x[i])

    def binary(out, x, y):
        for i in range(len(out)):
            out[i] = function(x[i], y[i])

    return jit(binary if name in BINARY else unary)


def reference(name):
    return getattr(np, name, None) or getattr(special, name)


def apply(name, *arrays):
    out = np.empty_like(arrays[0])
    compiled(name)(out, *arrays)
    return out


def samples(count):
    rng = np.random.default_rng(0)
    sizes = [
        np.exp2(rng.uniform(-1074, 1023.9, count)),
        np.exp2(rng.uniform(-60, 30, count)),
        rng.uniform(0, 3, count),
        rng.uniform(0, 750, count),
        1 + rng.uniform(-1, 1, count) * np.exp2(rng.uniform(-52, 0, count)),
        rng.integers(1, 2**21, count) * (np.pi / 2),
        rng.integers(1, 2**41, count) * (np.pi / 2),
        (rng.integers(2**40, 2**41, count) + 0.5) * (np.pi / 2),
        HARD,
    ]
    return np.concatenate([*sizes, -np.concatenate(sizes)])


def covered(name, x):
    return x[~vector_math.is_vast_angle(x)] if name in ANGLES else x


@pytest.mark.parametrize("name", NAMES)
def test_within_four_ulp(name):
    x = covered(name, samples(300))
    with np.errstate(all="ignore"):
        rough = reference(name)(x)
    ordinary = np.isfinite(rough) & (rough != 0) & (abs(rough) != 1)
    got = apply(name, x)
    np.testing.assert_allclose(
        got[~ordinary], rough[~ordinary], rtol=4e-16, atol=2e-309 * (name == "erfc")
    )
    with mpmath.workprec(100):
        exact = getattr(mpmath, name)
        errors = [
            abs(exact(point) - value) / np.spacing(abs(value))
            for point, value in zip(x[ordinary], got[ordinary])
        ]
    assert all(error <= 4 for error in errors)


@pytest.mark.parametrize("name", NAMES)
def test_special_values_match_numpy(name):
    x = np.tile(covered(name, SPECIAL), 7)  # enough for the vector loop and its scalar remainder
    with np.errstate(all="ignore"):
        want = reference(name)(x)
    got = apply(name, x)
    np.testing.assert_allclose(got, want, rtol=9e-16)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def test_pow_matches_numpy():
    rng = np.random.default_rng(0)
    x = np.concatenate([np.exp(rng.uniform(-700, 700, 2000)), rng.uniform(0.5, 2, 4000)])
    y = rng.uniform(-700, 700, len(x)) / np.log(x)
    points = np.concatenate([SPECIAL, [2, -2, 3, -3, 0.5, -0.5, 2.0**53 + 2]])
    bases, exponents = (grid.ravel() for grid in np.meshgrid(points, points))
    x, y = np.concatenate([x, -x, bases]), np.concatenate([y, np.trunc(y), exponents])
    with np.errstate(all="ignore"):
        got, want = apply("pow", x, y), np.pow(x, y)
    np.testing.assert_allclose(got, want, rtol=6e-16, atol=1e-323)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def test_atan2_matches_numpy():
    points = np.concatenate([SPECIAL, samples(15)])
    y, x = (grid.ravel() for grid in np.meshgrid(points, points))
    got, want = apply("atan2", y, x), np.atan2(y, x)
    np.testing.assert_allclose(got, want, rtol=6e-16, atol=1e-323)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def test_logaddexp_matches_numpy():
    rng = np.random.default_rng(0)
    points = np.concatenate([SPECIAL, rng.uniform(0, 40, 200), -rng.uniform(2, 700, 200)])
    a, b = (grid.ravel() for grid in np.meshgrid(points, points))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(apply("logaddexp", a, b), np.logaddexp(a, b), rtol=9e-16)


@pytest.mark.parametrize("name", NAMES + BINARY)
def test_the_calling_loop_is_vectorised(name):
    apply(name, *[np.ones(1)] * (2 if name in BINARY else 1))
    [code] = compiled(name).inspect_llvm().values()
    assert re.search(r"fmul [a-z ]*<\d+ x double>", code)


@pytest.mark.parametrize("name", ["exp", "log", "tanh"])
def test_single_precision(name):
    with np.errstate(all="ignore"):
        bits = np.random.default_rng(0).integers(0, 2**32, 20_000, np.uint32)
        x = np.concatenate(
            [bits.view(np.float32), samples(5000), np.linspace(-110, 95, 5000), SPECIAL]
        )
        x = x.astype(np.float32)
        exact = reference(name)(x.astype(float))
        rounded, found = exact.astype(np.float32), apply(f"{name}f", x)
    finite = np.isfinite(rounded)
    assert np.array_equal(found[~finite], rounded[~finite], equal_nan=True)
    assert np.all(abs(found[finite] - exact[finite]) <= 4 * np.spacing(abs(rounded[finite])))
