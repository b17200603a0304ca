"""Models from other fields, again as their users write them."""

import math

import numpy as np


def asian_option(market, noise):
    """Finance: a Monte Carlo price, whose gradient is the Greeks."""
    spot, rate, volatility = market[0], market[1], market[2]
    dt = 1.0 / len(noise)
    price = spot * np.ones(noise.shape[1])
    total = np.zeros(noise.shape[1])
    for z in noise:
        price = price * np.exp((rate - 0.5 * volatility**2) * dt + volatility * math.sqrt(dt) * z)
        total += price
    return np.exp(-rate) * np.mean(np.maximum(total * dt - 100.0, 0.0))


def garch(p, returns):
    """Econometrics: the negative log-likelihood of GARCH(1, 1)."""
    variance, loss = 1.0, 0.0
    for r in returns:
        shock = r - p[0]
        loss += 0.5 * (math.log(variance) + shock**2 / variance)
        variance = p[1] + p[2] * shock**2 + p[3] * variance
    return loss


def hidden_markov(transition, emission, symbols):
    """Sequence analysis: the forward algorithm, rescaled at each step."""
    belief = np.ones(len(transition)) / len(transition)
    log_likelihood = 0.0
    for t in range(len(symbols)):
        belief = (belief @ transition) * emission[:, symbols[t]]
        total = belief.sum()
        belief = belief / total
        log_likelihood += np.log(total)
    return log_likelihood


def recommender(U, V, users, items, ratings):
    """Matrix factorisation of sparse ratings."""
    predicted = np.sum(U[users] * V[items], axis=1)
    return np.mean((predicted - ratings) ** 2) + 0.01 * (np.sum(U**2) + np.sum(V**2))


def gravity(x, masses):
    gap = x[None, :, :] - x[:, None, :]
    r2 = np.sum(gap**2, axis=-1) + 0.01
    return np.sum(gap * (masses / (r2 * np.sqrt(r2)))[:, :, None], axis=1)


def n_body(v, x, masses, steps):
    """Astronomy: how far softened bodies spread, given their first velocities."""
    for _ in range(steps):
        v = v + 0.01 * gravity(x, masses)
        x = x + 0.01 * v
    return np.sum(masses * np.sum(x**2, axis=1))


def springs(nodes, first, second, rest):
    """Structural mechanics: the energy of a network of springs under gravity."""
    length = np.linalg.norm(nodes[first] - nodes[second], axis=1)
    return 0.5 * np.sum((length - rest) ** 2) + 9.81 * np.sum(nodes[:, 2])


def recurrent(W, U, readout, inputs, targets):
    """A recurrent network, over one sequence."""
    state = np.zeros(len(W))
    loss = 0.0
    for t in range(len(inputs)):
        state = np.tanh(W @ state + U @ inputs[t])
        loss += (readout @ state - targets[t]) ** 2
    return loss / len(inputs)


def attention(Wq, Wk, Wv, tokens):
    """One head of self-attention."""
    scores = (tokens @ Wq) @ (tokens @ Wk).T / math.sqrt(Wq.shape[1])
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights = weights / weights.sum(axis=1, keepdims=True)
    return np.mean((weights @ (tokens @ Wv)) ** 2)


def denoise(image, noisy):
    """Imaging: smoothed total variation."""
    down = image[1:, :-1] - image[:-1, :-1]
    across = image[:-1, 1:] - image[:-1, :-1]
    return 0.5 * np.sum((image - noisy) ** 2) + 0.1 * np.sum(np.sqrt(down**2 + across**2 + 1e-6))


def burgers_step(u):
    left, right = np.roll(u, 1), np.roll(u, -1)
    return u - 0.05 * u * (right - left) + 0.2 * (left - 2 * u + right)


def burgers(u, observed, steps):
    """Fluids: data assimilation for the periodic Burgers equation."""
    for _ in range(steps):
        u = burgers_step(u)
    return np.sum((u - observed) ** 2)


def time_warp(a, b):
    """Signals: the soft dynamic time warping distance."""
    cost = np.full((len(a) + 1, len(b) + 1), 1e6)
    cost[0, 0] = 0.0
    for i in range(len(a)):
        for j in range(len(b)):
            up, left, corner = cost[i, j + 1], cost[i + 1, j], cost[i, j]
            least = min(up, left, corner)
            total = math.exp(least - up) + math.exp(least - left) + math.exp(least - corner)
            cost[i + 1, j + 1] = (a[i] - b[j]) ** 2 + least - math.log(total)
    return cost[-1, -1]


def survival(beta, covariates, died):
    """Medicine: Cox's partial likelihood, with patients sorted from the longest followed."""
    risk = covariates @ beta
    return -np.sum(died * (risk - np.log(np.cumsum(np.exp(risk)))))


def resonances(amplitude, frequency, decay, t, signal):
    """Spectroscopy: a fit of damped oscillations."""
    waves = amplitude * np.exp(-decay * t[:, None]) * np.cos(frequency * t[:, None])
    return np.sum((waves.sum(axis=1) - signal) ** 2)
