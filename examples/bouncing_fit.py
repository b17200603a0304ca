"""Recover a ball's drop height, bounce and drag from its heights, through `solve_ivp`'s events.

Each bounce ends a solve, at a time that moves with all three parameters.

    python examples/bouncing_fit.py [picture.png]        # the picture needs Matplotlib
    s2s gen examples/bouncing_fit.py -f misfit --wrt p   # the gradient as a module of its own
"""

import sys

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import s2s

TRUTH = np.array([2.0, 0.8, 0.1])
GUESS = np.array([2.3, 0.74, 0.2])


def flight(t, state, drag):
    speed = state[1]
    return [speed, -9.81 - drag * speed * abs(speed)]


def ground(t, state, drag):
    return state[0]


ground.terminal = True
ground.direction = -1


def heights(p, times):
    height, bounce, drag = p
    t, state, found = 0.0, np.array([height, 0.0]), np.zeros(0)
    while len(found) < len(times):
        left = times[len(found) :]
        arc = solve_ivp(
            flight, (t, left[-1]), state, t_eval=left, events=ground, args=(drag,), rtol=1e-6
        )
        found = np.concatenate((found, arc.y[0]))
        if arc.status == 1:
            t, state = arc.t_events[0][0], np.array([0.0, -bounce * arc.y_events[0][0, 1]])
    return found


def misfit(p, times, observed):
    return np.mean((heights(p, times) - observed) ** 2)


def draw(path, times, observed, fitted):
    from matplotlib import pyplot

    fine = np.linspace(0, times[-1], 600)
    figure, axes = pyplot.subplots(figsize=(7, 3), layout="constrained")
    axes.plot(fine, heights(GUESS, fine), "--", color="0.6", label="first guess")
    axes.plot(fine, heights(fitted, fine), label="fit")
    axes.plot(times, observed, "k.", label="measured")
    axes.set(xlabel="time (s)", ylabel="height (m)")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main(picture=None):
    times = np.linspace(0, 3, 46)
    observed = heights(TRUTH, times) + 0.02 * np.random.default_rng(0).standard_normal(len(times))
    bounds = [(1, 3), (0.7, 0.95), (0, 0.3)]
    fit = minimize(s2s.value_and_grad(misfit), GUESS, (times, observed), jac=True, bounds=bounds)
    print("true  ", TRUTH)
    print("fitted", fit.x.round(3), f"after {fit.nfev} gradients")
    if picture:
        draw(picture, times, observed, fit.x)
    return fit.x


if __name__ == "__main__":
    main(*sys.argv[1:2])
