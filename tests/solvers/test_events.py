"""The times and states of `solve_ivp`'s events, against closed forms."""

import math

import numpy as np
import pytest
from scipy import integrate
from support import assert_close

import s2s

TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def falling(t, y, gravity):
    return [y[1], -gravity]


def ground(t, y, gravity):
    return y[0]


ground.terminal, ground.direction = True, -1


def landing(height, gravity):
    found = integrate.solve_ivp(
        falling, (0, 10), [height, 0.0], events=ground, args=(gravity,), **TIGHT
    )
    return found.t[-1] + found.y[1, -1] + found.t_events[0][0] * found.y_events[0][0, 1]


def exact_landing(height, gravity):
    time = np.sqrt(2 * height / gravity)
    return time - gravity * time - gravity * time**2


@pytest.mark.slow
def test_a_terminal_event():
    assert_close(s2s.grad(landing, (0, 1))(3.0, 9.8), s2s.grad(exact_landing, (0, 1))(3.0, 9.8))


@pytest.mark.slow
def test_a_terminal_event_forwards_and_at_second_order():
    for derivative in (lambda f: f, s2s.grad):
        got, want = (
            s2s.jvp(derivative(f), 1)(3.0, 9.8, tangents=1.0) for f in (landing, exact_landing)
        )
        assert_close(got, want)


@pytest.mark.slow
def test_several_events_that_are_defined_in_the_model():
    def model(p):
        w, level = p

        def rises(t, y):
            return y[0] - level

        def never(t, y):
            return y[0] - 5

        def alarm(t, y):
            return t - 20 * level

        rises.direction = 1
        alarm.terminal = True
        found = integrate.solve_ivp(
            lambda t, y: [w * y[1], -w * y[0]],
            (0, 30),
            [0.0, 1.0],
            "LSODA",
            t_eval=[1.0, 25.0],
            events=[rises, never, alarm],
            **TIGHT,
        )
        times = np.concatenate(found.t_events)
        return np.concatenate((times, found.y_events[0][:, 1], found.y_events[2][0], found.y[0]))

    def exact(p):
        w, level = p
        times = (np.arcsin(level) + 2 * np.pi * np.arange(2)) / w
        end, speed = 20 * level, np.sqrt(1 - level**2)
        return np.array([*times, end, speed, speed, np.sin(w * end), np.cos(w * end), np.sin(w)])

    p = np.array([1.1, 0.5])
    assert s2s.jacobian(model, mode="forward")(p) == pytest.approx(
        s2s.jacobian(exact)(p), rel=1e-6, abs=1e-7
    )


@pytest.mark.slow
def test_an_event_on_the_switch_of_the_rate():
    def model(k):
        def empty(t, y):
            return y[0]

        empty.terminal = True
        found = integrate.solve_ivp(
            lambda t, y: [-k if y[0] > 0 else -5.0, t], (0, 9), [1.0, 0.0], events=empty, **TIGHT
        )
        return found.t[-1] + found.y[1, -1]

    slope = s2s.grad(model)
    for k in np.linspace(0.3, 2.0, 9):
        assert slope(k) == pytest.approx(-(k**-2) - k**-3, rel=1e-6)


@pytest.mark.slow
def test_an_event_whose_function_jumps_is_refused():
    def model(k):
        found = integrate.solve_ivp(
            lambda t, y: -k * y, (0, 2), [1.0], events=lambda t, y: 1.0 if y[0] > 0.5 else -1.0
        )
        return found.t_events[0][0]

    for derivative in (s2s.grad(model), lambda k: s2s.jvp(model)(k, tangents=1.0)):
        with pytest.raises(s2s.CompileError, match=r"(?s)test_events.py.*jumps across zero"):
            derivative(1.0)


SCRIPT = """
from scipy.integrate import solve_ivp

OPTIONS = {"rtol": 1e-9, "atol": 1e-12, "method": "DOP853"}


def half(t, y):
    return y[0] - 0.5


half.terminal = True


def half_life(k):
    return solve_ivp(lambda t, y: -k * y, (0, 5), [1.0], events=half, **OPTIONS).t[-1]
"""


@pytest.mark.slow
def test_a_generated_module_keeps_an_event_terminal_and_reads_options(tmp_path, monkeypatch):
    from s2s.cli import main

    (tmp_path / "decay_model.py").write_text(SCRIPT)
    monkeypatch.syspath_prepend(tmp_path)
    main(["gen", str(tmp_path / "decay_model.py"), "-f", "half_life", "-o", str(tmp_path / "d.py")])
    module = {}
    exec((tmp_path / "d.py").read_text(), module)
    assert module["half_life_value_and_grad"](1.0) == pytest.approx((math.log(2), -math.log(2)))
    module["decay_model"].OPTIONS["vectorized"] = True
    with pytest.raises(NotImplementedError, match="in the call itself"):
        module["half_life_grad"](1.0)
