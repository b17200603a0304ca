"""Recover the parameters and the initial state of a predator-prey model, through `solve_ivp`."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import s2s

TIMES = np.linspace(0, 8, 40)
TRUTH = np.array([1.1, 0.4, 0.9, 0.3, 4.0, 2.0])


def lotka_volterra(t, state, birth, predation, death, growth):
    prey, predators = state
    return [(birth - predation * predators) * prey, (growth * prey - death) * predators]


def simulate(p):
    rates = p[0], p[1], p[2], p[3]
    return solve_ivp(lotka_volterra, (0, 8), p[4:], t_eval=TIMES, args=rates, rtol=1e-8).y


def misfit(p, observed):
    return np.mean((simulate(p) - observed) ** 2)


def main():
    observed = simulate(TRUTH) + 0.01 * np.random.default_rng(0).standard_normal((2, len(TIMES)))
    guess = np.array([1.0, 0.5, 1.0, 0.25, 3.5, 2.5])
    bounds = [(0.1, 5)] * len(guess)
    fit = minimize(s2s.value_and_grad(misfit), guess, args=(observed,), jac=True, bounds=bounds)
    print("true  ", TRUTH)
    print("fitted", fit.x.round(3), f"after {fit.nfev} gradients")
    return fit.x


if __name__ == "__main__":
    main()
