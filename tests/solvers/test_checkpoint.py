import inspect
import tracemalloc

import numpy as np
import pytest
from support import assert_close, run_cli

import s2s

FORCING = np.linspace(0.0, 0.1, 5)
START = np.linspace(0.1, 0.9, 5)


def rebinding(u, rate, n):
    for _ in range(n):
        u = u + rate * np.sin(np.roll(u, 1) * u)
    return np.sum(u**2)


def in_place(u, rate, n):
    for i in range(2, 2 * n, 2):
        u[1:-1] += rate * np.tanh(u[2:] * u[:-2]) / i
    u *= u
    return np.sum(u)


def fresh_copies(u, rate, n):
    loss = 0.0
    for i in range(n):
        new = u.copy()
        new[1:] += rate * np.cos(u[:-1])
        u = new
        if i % 3 == 0:
            loss += np.sum(u * u)
    return loss + u[0]


def swapped_buffers(u, rate, n):
    other = np.zeros_like(u)
    for _ in range(n):
        other[:] = u + rate * np.sin(u + other)
        u, other = other, u
    return np.sum(u * other)


def until_done(u, rate, n):
    time = 0.0
    while time < n:
        u = u + rate * np.cos(u)
        time += 1.0
    return np.sum(u**2)


def with_a_break(u, rate, n):
    for i in range(1, 10**6):
        u = u + rate * np.cos(u)
        if i >= n:
            break
        u = u * 0.99
    return np.sum(u**2)


def nested(u, rate, n):
    total = 0.0
    for scale in np.array([1.0, 0.5]):
        v = u * scale
        for _ in range(n):
            v = v + rate * np.cos(v)
        total += np.sum(v**2)
    return total


def state_in_a_dict(u, rate, n):
    state = {"x": u, "v": 0 * u}
    for _ in range(n):
        state = {"x": state["x"] + rate * state["v"], "v": state["v"] - rate * np.sin(state["x"])}
    return np.sum(state["x"] ** 2)


def losses_in_a_list(u, rate, n):
    losses = []
    for _ in range(n):
        u = u + rate * np.cos(u)
        losses.append(np.sum(u**2))
    return sum(losses)


def reads_its_history(u, rate, n):
    history = [u, u * rate]
    for _ in range(n):
        new = history[-1] + rate * np.sin(history[-2])
        new[0] *= 0.9
        history.append(new)
    return np.sum(history[n // 2] * history[-1])


def over_keys(u, rate, n):
    for key in dict.fromkeys(range(n)):
        u = u + rate * np.cos(u + key)
    return np.sum(u**2)


def scalar_cells(u, rate, n):
    for _ in range(n):
        for j in range(1, 5):
            u[j] += rate * np.sin(u[j - 1] * u[j])
    return np.sum(u**2)


def state_is_a_derivative(u, rate, n):
    a, v = u + 2.0, u
    for i in range(n):
        a[i % 5] /= 1 + rate * np.sum(a * a)
        v = np.sin(v)
    return np.sum(a * v) + np.sum(a * u)


def with_try(u, rate, n):
    for i in range(n):
        try:
            u = u + rate * np.cos(u) * (1 / (i % 2))
        except ZeroDivisionError:
            u = np.sin(u)
    return np.sum(u**2)


LEAN = [rebinding, in_place, fresh_copies, swapped_buffers, until_done, with_a_break, nested]
LEAN += [state_is_a_derivative, state_in_a_dict, losses_in_a_list, over_keys]


@pytest.mark.parametrize("model", [*LEAN, reads_its_history, scalar_cells, with_try])
def test_the_gradient_is_unchanged(model):
    plain, lean = (s2s.value_and_grad(model, (0, 1), checkpoint=c) for c in (False, True))
    for n in (0, 1, 4, 5, 23):
        assert_close(lean(START, 0.05, n), plain(START, 0.05, n), 1e-13)


def peak_states(derivative, n, size=2000):
    u = np.linspace(0.1, 0.9, size)
    derivative(u, 0.001, 1)
    tracemalloc.start()
    derivative(u, 0.001, n)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / u.nbytes


@pytest.mark.parametrize("model", LEAN)
def test_memory_grows_as_the_square_root(model):
    lean = s2s.value_and_grad(model, (0, 1), checkpoint=True)
    assert peak_states(lean, 400) < 2.5 * peak_states(lean, 100)


def noisy(u, rate, n, rng):
    for i in range(n):
        kick = np.zeros(5)
        kick += rng.normal(size=5)
        kick *= rate
        u = np.sin(u + FORCING) + kick
        if rng.random() < 0.5:
            u[0] *= u[1]
            print("step", i)
    return np.sum(u**2)


def test_prints_and_draws_happen_once(capsys):
    outcomes = []
    for checkpoint in (False, True):
        rng = np.random.default_rng(3)
        found = s2s.value_and_grad(noisy, (0, 1), checkpoint=checkpoint)(START, 0.1, 20, rng)
        outcomes.append((found, rng.random(), capsys.readouterr().out))
    (want, draw, printed), (got, *rest) = outcomes
    assert_close(got, want, 1e-13)
    assert rest == [draw, printed]
    assert "step" in printed


def test_a_global_is_written_once():
    counts = np.zeros(5)

    def model(u, n):
        for _ in range(n):
            counts[:] += 1
            u = np.sin(u * counts)
        return np.sum(u)

    want = s2s.grad(model)(START, 7)
    counts[:] = 0
    assert_close(s2s.grad(model, checkpoint=True)(START, 7), want, 1e-13)
    assert counts[0] == 7


@pytest.mark.slow
def test_the_generated_module(tmp_path):
    model = tmp_path / "model.py"
    model.write_text(f"import numpy as np\n{inspect.getsource(swapped_buffers)}")
    scope = {}
    exec(run_cli("gen", model, "--checkpoint").stdout, scope)
    lean = scope["swapped_buffers_grad"]
    assert_close(lean(START, 0.05, 23), s2s.grad(swapped_buffers, (0, 1))(START, 0.05, 23), 1e-13)
    assert peak_states(lean, 400) < 2.5 * peak_states(lean, 100)
