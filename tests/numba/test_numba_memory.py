"""Kernels keep within their arrays, and share or copy memory just as NumPy does."""

import numpy as np
import pytest
import scipy
from compiled import normal
from emulation import KernelFault, emulated
from support import assert_close, directional, inner, random_like

import s2s
from s2s.backends.numba.loops import (
    FLOAT,
    INT,
    Allocate,
    Buffer,
    Kernel,
    Load,
    Store,
    literal,
    nest,
)
from s2s.backends.numba.polynomial import ONE, Poly
from s2s.backends.numba.verifier import InvalidKernel, verify_kernel


def check_emulated(f, *args, wrt=(0,)):
    """Hold the value to the model's, and the gradient to finite differences."""
    with emulated() as kernels:
        value, gradients = s2s.value_and_grad(f, wrt, "numba")(*args)
    tangents = tuple(random_like(args[k], np.random.default_rng(1)) for k in wrt)
    assert_close(value, f(*args), 1e-12)
    assert_close(inner(gradients, tangents), directional(f, args, wrt, tangents), 1e-6)
    return kernels


def product_into_strided(s, h, a):
    u = np.fft.ifft2(h).real
    for _ in range(3):
        v = np.tanh(u + s)
        u[:] = a @ v
    return np.sum(u * h)


def test_a_product_may_be_stored_in_an_array_of_any_layout():
    assert check_emulated(product_into_strided, 0.3, *normal((2, 7, 7))).did_the_work


def test_a_scipy_with_wider_integers_is_not_called(monkeypatch):
    config = {"Build Dependencies": {"blas": {"cython blas ilp64": True}}}
    monkeypatch.setattr(scipy, "show_config", lambda mode: config)
    with pytest.warns(UserWarning, match="ILP64"):
        kernels = check_emulated(lambda a: np.sum(np.tanh(a @ a)), normal((7, 7)))
    assert not kernels.ran


def wide_stencil(u):
    lap = np.zeros_like(u)
    lap[3:-3] += u[6:] - 2 * u[3:-3] + u[:-6]
    return np.sum(np.sin(lap)) + np.sum(lap[::-1] * u)


@pytest.mark.parametrize("rows", [0, 2, 5, 6, 9])
def test_an_array_may_be_narrower_than_its_border(rows):
    assert check_emulated(wide_stencil, normal((rows, 4))).did_the_work == (rows >= 6)


def looks_up_a_row(x, table, row, trips):
    total = x @ x
    for _ in range(trips):
        total = np.sum(np.sin(x[table[row]] + total))
    return total


def test_a_loop_with_no_trips_reads_nothing():
    table = np.array([[0, 1], [2, -1]])
    assert check_emulated(looks_up_a_row, normal(3), table, 1, 2).did_the_work
    check_emulated(looks_up_a_row, normal(3), table, 10**6, 0)


def halves(x, m, late):
    half, total = m // 2, 0.0
    if late:
        total += np.sum(x[m:] ** 2) * (m // 2)
    for _ in range(2):
        total += np.sin(x[half] + total)
    return total


def test_what_a_branch_checks_does_not_hold_outside_it():
    assert check_emulated(halves, normal(4), -4, False).did_the_work
    with emulated(), pytest.raises(IndexError):
        s2s.grad(halves, backend="numba")(normal(4), -40, False)


def ravel_of_a_column(x):
    u, change = np.outer(x, x), 0.0
    for _ in range(3):
        old = u[:, 0].ravel()
        u[:, 0] += np.sin(u[:, 1])
        change += np.sum((u[:, 0] - old) ** 2)
    return change


def ravel_of_a_row_in_fortran_order(x):
    u = np.sin(np.outer(x, x + 1).T)
    old = u[0].ravel()
    u[0] *= x
    return np.sum(np.cos(u[0] - old) * x)


def ravel_of_a_new_vector(x):
    u = np.sin(x)
    same = u.ravel()
    for i in range(len(x)):
        u[i] *= x[i]
    return same @ x


def row_picked_by_an_array(x):
    u = np.outer(x, x)
    old = u[np.array(1)]
    for i in range(len(x)):
        u[1, i] *= x[i]
    return old @ u[1]


@pytest.mark.parametrize(
    "f",
    [
        *(ravel_of_a_column, ravel_of_a_row_in_fortran_order),
        *(ravel_of_a_new_vector, row_picked_by_an_array),
    ],
)
def test_a_view_stays_a_view_and_a_copy_a_copy(f):
    check_emulated(f, normal(3))


def tape_of_unknown_length(s, w, steps):
    v, total = w * s, 0.0
    for _ in range(steps):
        r = 1 / (2 + s**2)
        total += np.sin(r)
    return total + np.sum(v * w)


def test_a_size_is_computed_ahead_of_its_array():
    assert check_emulated(tape_of_unknown_length, 0.5, normal(9), 4, wrt=(0, 1)).did_the_work


def last_layer(a, x, steps):
    b = a.copy()
    for _ in range(steps):
        z = np.tanh(x[:] @ b[:])
    return np.sum(z * z)


def test_a_pullback_gets_the_sizes_that_were_found_equal():
    a, x = normal((5, 3)), normal(5)
    with emulated() as kernels:
        gradient = s2s.vjp(last_layer, backend="numba")(a, x, 3)[1](1.0)
    z = np.tanh(x @ a)
    assert kernels.did_the_work
    assert_close(gradient, np.outer(x, 2 * z * (1 - z * z)), 1e-13)


def test_the_verifier_finds_a_size_that_is_set_too_late():
    size = Buffer("size", INT)
    array = Buffer("array", FLOAT, (Poly.of(size),))
    fill = nest(array.shape, lambda index: Store(Load(array, index), literal(1.0)))
    body = [Store(Load(size), ONE), Allocate(Load(array)), fill]
    verify_kernel(Kernel([], body, [array], {}))
    with pytest.raises(InvalidKernel, match="`size` is used before it is set"):
        verify_kernel(Kernel([], [body[1], body[0], fill], [array], {}))


def test_emulation_finds_a_missing_check(monkeypatch):
    monkeypatch.setattr("s2s.backends.numba.builder.Builder.require", lambda *args: None)

    def reads_ahead(x, trips):
        total = 0.0
        for i in range(trips):
            total += np.sin(x[i])
        return total

    with pytest.raises(KernelFault, match="outside the shape"), emulated():
        s2s.grad(reads_ahead, backend="numba")(normal(3), 4)


def transposed_number(x):
    same = y = np.transpose(x)  # an array with no axes
    for _ in range(2):
        y *= x
    return same + y


def scaled_by_a_polynomial(x, u):
    u *= np.polyval(u.copy(), x)
    return x + np.sin(u) @ u


def test_an_array_with_no_axes_is_not_taken_for_a_number():
    check_emulated(transposed_number, 0.7)
    args = 0.7, normal(0)
    with emulated() as kernels:
        _, tangent = s2s.jvp(scaled_by_a_polynomial, backend="numba")(*args, tangents=1.0)
    assert kernels.did_the_work
    assert tangent == 1.0


def nested_branches(x, b, n):
    if b[0, 0] > 0:  # noqa: SIM102
        if n < len(b) - 1:
            x = x * b[min(n, 1), min(n, 1)]
    return x + np.sum(np.sin(b))


@pytest.mark.parametrize("n", [0, 6])
def test_a_value_from_an_inner_branch_is_not_read_when_that_is_skipped(n):
    assert check_emulated(nested_branches, 0.7, 1 + normal((3, 3)) ** 2, n, wrt=(0, 1)).did_the_work


def prints_in_one_branch(u, x):
    if x > 0:
        u = u * u[::-1]
    else:
        x += np.sum(u[::2] ** 2)
        print("negative", np.round(x.real) * 0 + 0)
    return x + np.sin(u) @ u


@pytest.mark.parametrize("x", [1.0, -1.0])
def test_a_kernel_is_not_given_what_a_branch_left_unset(x, capsys):
    u = normal(5)
    with emulated():
        gradient = s2s.grad(prints_in_one_branch, backend="numba")(u, x)
    assert capsys.readouterr().out == "negative 0.0\n" * (x < 0)
    steps = [prints_in_one_branch(u + 1e-20j * unit, x).imag for unit in np.eye(5)]
    assert_close(gradient, 1e20 * np.array(steps), 1e-13)


def reads_after_a_loop(u, n):
    for _ in range(n):
        last = np.fft.fft(u).real
    return np.sin(last) @ np.cos(u)


def test_a_kernel_is_not_given_what_a_loop_left_unset():
    with emulated(), pytest.raises(UnboundLocalError):
        s2s.grad(reads_after_a_loop, backend="numba")(normal(5), 0)
