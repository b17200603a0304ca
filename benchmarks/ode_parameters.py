"""The time of an ODE's value and gradient, in units of one solve, as its parameters grow in number.

python benchmarks/ode_parameters.py [--backend numpy]
"""

import argparse
import time

import numpy as np
from scipy.integrate import solve_ivp

import s2s

TIMES = np.linspace(0, 5, 11)


def neural(weights, method):
    """Two states, and a hidden layer with five parameters for each unit."""
    layers = weights.reshape(5, -1)
    inner, bias, outer = layers[:2].T, layers[2], layers[3:] / np.sqrt(layers.shape[1])

    def rate(t, y):
        return outer @ np.tanh(inner @ y + bias) + np.array([y[1], -y[0]])

    found = solve_ivp(rate, (0, 5), [1.0, 0.0], method, TIMES, rtol=1e-8, atol=1e-10)
    return np.mean((found.y[0] - np.cos(2 * TIMES)) ** 2)


def reactions(logs, method, first, second, changes):
    """Twenty species, and a rate constant for each reaction between two of them."""
    constants = np.exp(2 * logs) * 50 / len(logs)

    def rate(t, y):
        return changes @ (constants * y[first] * y[second]) + 0.1 * (1 - y)

    found = solve_ivp(rate, (0, 5), np.ones(20), method, TIMES, rtol=1e-8, atol=1e-10)
    return np.sum((found.y - 1) ** 2)


def ring(frequencies, method):
    """A ring of coupled oscillators, with a state for each parameter."""

    def rate(t, y):
        return frequencies + np.sin(np.roll(y, 1) - y) + np.sin(np.roll(y, -1) - y)

    start = np.zeros(len(frequencies))
    return np.mean(np.cos(solve_ivp(rate, (0, 5), start, method, TIMES, rtol=1e-8, atol=1e-10).y))


def network(count, rng):
    first, second, product = rng.integers(0, 20, (3, count))
    species = np.eye(20)
    return first, second, 2 * species[:, product] - species[:, first] - species[:, second]


def seconds(function, args):
    function(*args)
    times = []
    for _ in range(3):
        start = time.process_time()
        function(*args)
        times.append(time.process_time() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="numpy")
    backend = parser.parse_args().backend
    print("| Model | Method | 50 parameters | 1,000 parameters |\n| --- | --- | --- | --- |")
    for model, method in (neural, "RK45"), (reactions, "BDF"), (reactions, "LSODA"), (ring, "RK45"):
        derivative, costs = s2s.value_and_grad(model, backend=backend), []
        for count in (50, 1000):
            rng = np.random.default_rng(0)
            args = rng.normal(size=count), method, *(network(count, rng) * (model is reactions))
            costs.append(seconds(derivative, args) / seconds(model, args))
        print(f"| `{model.__name__}` | {method} | {costs[0]:.1f} | {costs[1]:.1f} |")


if __name__ == "__main__":
    main()
