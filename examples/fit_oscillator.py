"""Recovers the stiffness and damping of a simulated pendulum from noisy measurements."""

import math

import numpy as np
from scipy.optimize import minimize

import s2s

STEP = 0.02
TRUE_PARAMETERS = (4.0, 0.3)


def simulate(stiffness, damping, steps):
    angles = np.empty(steps)
    angle, speed = 1.0, 0.0
    for k in range(steps):
        speed -= STEP * (stiffness * math.sin(angle) + damping * speed)
        angle += STEP * speed
        angles[k] = angle
    return angles


@s2s.differentiable(wrt="parameters")
def misfit(parameters, observed):
    stiffness, damping = parameters
    return np.mean((simulate(stiffness, damping, len(observed)) - observed) ** 2)


def fit():
    noise = np.random.default_rng(0).normal(0.0, 0.01, 300)
    observed = simulate(*TRUE_PARAMETERS, len(noise)) + noise
    return minimize(misfit.value_and_grad, [3.0, 0.5], args=(observed,), jac=True).x


if __name__ == "__main__":
    print("true:", TRUE_PARAMETERS, "fitted:", fit())
