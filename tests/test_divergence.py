"""Simulations that overflow, and whose result the model then discards for a penalty."""

import numpy as np
import pytest
from support import assert_close, check

import s2s


def scalar_map(a):
    x = 3 * a[0]
    for _ in range(30):
        x = x * x + a[1]
    return min(x * x, a @ a)


def through_a_list(a):
    x = 3 * a[0]
    for _ in range(30):
        pair = [x, x]
        pair[0] *= pair[1]
        x = pair[0]
    for item in a:
        x = item
    return x


def in_place(a):
    u = 3 * a
    for _ in range(30):
        u[1:] += u[1:] * u[:-1]
        u[0] *= u[0]
    loss = u @ u
    return loss if loss < 1e6 else a @ a


def matrix_products(a):
    u, coupling = 3 * a, np.outer(a, a)
    for _ in range(30):
        u = coupling @ u * u
    loss = np.linalg.norm(u)
    return loss if np.isfinite(loss) else a @ a


def replaced(a):
    u, coupling = 3 * a, np.outer(a, a)
    for _ in range(30):
        u = coupling @ u * u
    if not np.all(np.isfinite(u)):
        u = a
    return u @ u


@pytest.mark.parametrize("model", [scalar_map, replaced, through_a_list, in_place, matrix_products])
def test_it_contributes_nothing(model):
    check(model, np.array([0.9, 1.3]))


def test_a_perfect_fit_is_not_mistaken_for_a_discarded_one():
    step = np.array([[1.0, 2.0], [0.5, 1.0]])

    def misfit(u):
        for _ in range(2):
            u = step @ u
        return min(u @ u, 1e6)

    whole = step @ step
    assert_close(s2s.hessian(misfit)(np.zeros(2)), 2 * whole.T @ whole)
    assert_close(s2s.jacobian(s2s.grad(misfit), mode="reverse")(np.zeros(2)), 2 * whole.T @ whole)
