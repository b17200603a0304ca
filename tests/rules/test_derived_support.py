"""What a rule gets without saying so: batched Jacobians, kernels, and its method."""

import numpy as np
import pytest
from emulation import emulated
from scipy import signal

import s2s

X = np.random.default_rng(0).normal(size=(4, 3))


def matrix_of(linear, x):
    columns = [linear(unit.reshape(x.shape)) for unit in np.eye(x.size)]
    return np.stack(columns, -1).reshape(np.shape(columns[0]) + x.shape)


@pytest.mark.parametrize(
    "linear",
    [
        lambda x: signal.detrend(x, axis=0),
        lambda x: np.fft.irfft(np.fft.rfft(x, axis=0)[:2], axis=-2),
        lambda x: np.take(x, [[2, 0]], axis=-1).repeat(2, 0),
        lambda x: np.rot90(np.fft.fftshift(x)),
        lambda x: np.delete(x[0], 1).cumsum(),
    ],
)
def test_all_directions_go_through_at_once(linear):
    jacobian = s2s.jacobian(linear, mode="forward", backend="numpy")
    np.testing.assert_allclose(jacobian(X), matrix_of(linear, X), atol=1e-14)
    assert "in range(directions)" not in jacobian.source


@pytest.mark.parametrize(
    "linear", [lambda x: np.cumsum(x), lambda x: np.sum(x[0, 0], axis=0) * np.ones(2)]
)
def test_an_axis_that_the_array_lacks_leaves_the_directions_alone(linear):
    np.testing.assert_allclose(s2s.jacobian(linear, mode="forward")(X), matrix_of(linear, X))


@pytest.mark.slow
def test_a_defined_function_stays_in_a_kernel():
    def model(x):
        for _ in range(3):
            x = np.sin(signal.detrend(x, axis=0))
        return np.sum(x * x)

    gradient = s2s.grad(model, backend="numba")
    with emulated() as kernels:
        found = gradient(X)
    assert kernels.did_the_work and "Not compiled" not in gradient.source
    np.testing.assert_allclose(found, matrix_of(lambda d: model(X + 1e-20j * d).imag, X) * 1e20)
