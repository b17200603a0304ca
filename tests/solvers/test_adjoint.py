"""ODEs with many parameters or many states, against the matrix exponential."""

import numpy as np
import pytest
from scipy import integrate, linalg, sparse

import s2s

pytestmark = pytest.mark.slow

TIMES = np.array([0.0, 0.3, 1.0, 2.0])


def chain(n, stiffness):
    """Diffusion along a row of cells, each of which also leaks at a rate of its own."""
    bands = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(n, n))
    return stiffness * bands.toarray(), np.linspace(0.1, 1, n), np.sin(np.arange(n) / 5) + 2


def simulated(leaks, start, matrix, options):
    found = integrate.solve_ivp(
        lambda t, y: matrix @ y - leaks * y,
        (0, 2),
        start,
        t_eval=TIMES,
        rtol=1e-7,
        atol=1e-9,
        **options,
    )
    return np.sum(found.y**2)


def exact(leaks, start, matrix):
    return sum(np.sum((linalg.expm(t * (matrix - np.diag(leaks))) @ start) ** 2) for t in TIMES)


def assert_near(got, want):
    assert np.max(np.abs(got - want)) <= 3e-6 * np.max(np.abs(want))


@pytest.mark.parametrize(
    ("n", "stiffness", "method"),
    [(20, 1, "RK45"), (20, 1e3, "Radau"), (60, 1, "RK45"), (110, 1e2, "BDF"), (110, 1e2, "LSODA")],
)
def test_a_linear_system_in_both_modes(n, stiffness, method):
    matrix, leaks, start = chain(n, stiffness)
    options = {"method": method}
    options |= {"BDF": {"jac_sparsity": matrix}, "LSODA": {"lband": 1, "uband": 1}}.get(method, {})
    want = s2s.grad(exact, (0, 1))(leaks, start, matrix)
    for got, part in zip(s2s.grad(simulated, (0, 1))(leaks, start, matrix, options), want):
        assert_near(got, part)
    tangent = s2s.jvp(simulated)(leaks, start, matrix, options, tangents=start)[1]
    assert_near(tangent, want[0] @ start)


def test_the_rate_is_evaluated_no_more_often_for_more_parameters():
    calls = []

    def model(weights):
        def rate(t, y):
            calls.append(None)
            return -np.mean(weights) * y

        return integrate.odeint(rate, [1.0], TIMES, tfirst=True)[-1, 0]

    counts, slope = [], s2s.grad(model)
    for count in (50, 1000):
        calls.clear()
        assert_near(slope(np.ones(count)), np.full(count, -2 * np.exp(-2) / count))
        counts.append(len(calls))
    assert counts[1] <= 1.5 * counts[0]


@pytest.mark.parametrize("states", [1, 45])
def test_controls_of_zero_that_switch_at_fixed_times(states):
    def model(u):
        found = integrate.solve_ivp(
            lambda t, y: u[min(int(20 * t), 39)] - y, (0, 2), np.ones(states), rtol=1e-6, atol=1e-9
        )
        return found.y[0, -1]

    want = np.diff(np.exp(np.linspace(-2, 0, 41)))
    assert s2s.grad(model)(np.zeros(40)) == pytest.approx(want, rel=1e-3)


@pytest.mark.parametrize("count", [1, 40])
def test_a_gradient_near_a_steady_state(count):
    def model(k):
        found = integrate.solve_ivp(lambda t, y: np.sum(k) * (1 - y), (0, 15), [0.0], rtol=1e-5)
        return found.y[0, -1]

    slope = s2s.grad(model)(np.full(count, 1 / count))
    assert slope == pytest.approx(np.full(count, 15 * np.exp(-15)), rel=1e-3, abs=0)


def test_what_the_rate_reads_may_change_after_the_solve():
    def model(k):
        inflow, total = np.zeros(1), 0.0
        for level in (1.0, 3.0):
            inflow[0] = level
            total += integrate.solve_ivp(lambda t, y: np.sum(k) * inflow, (0, 1), [0.0]).y[0, -1]
        return total

    slope = s2s.grad(model)
    assert slope(np.ones(2)) == pytest.approx([4.0, 4.0])
    with pytest.raises(s2s.CompileError, match="has changed since the solve"):
        slope(np.ones(40))


def test_a_pullback_ignores_later_writes():
    def model(k, inflow):
        return integrate.solve_ivp(lambda t, y: k * k * inflow, (0, 1), [0.0]).y[0, -1]

    k, inflow = np.array([2.0]), np.array([3.0])
    pullback = s2s.vjp(model)(k, inflow)[1]
    k[:] = inflow[:] = 0
    assert pullback(1.0) == pytest.approx([12.0])


def test_the_rate_has_compiled_derivatives():
    matrix, leaks, start = chain(40, 1.0)
    slope = s2s.grad(simulated, backend="numba")
    assert_near(slope(leaks, start, matrix, {}), s2s.grad(exact)(leaks, start, matrix))
    assert "def rate_slopes_kernel" in slope.source
    assert "def rate_pullback_kernel" in slope.source
