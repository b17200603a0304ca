"""Differentiate through a hand-written solver, a SciPy root finder and an integral."""

import math

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq

import s2s


def kepler(anomaly, eccentricity, mean):
    return anomaly - eccentricity * np.sin(anomaly) - mean


@s2s.implicit(kepler)
def by_iteration(eccentricity, mean):
    anomaly = mean
    while abs(kepler(anomaly, eccentricity, mean)) > 1e-14:
        anomaly = mean + eccentricity * np.sin(anomaly)
    return anomaly


def by_brentq(eccentricity, mean):
    return brentq(kepler, 0, 2 * np.pi, args=(eccentricity, mean))


def gaussian_area(k):
    return quad(lambda t: np.exp(-k * t * t), 0, np.inf)[0]


def main():
    anomaly = by_iteration(0.3, 1.0)
    exact = math.sin(anomaly) / (1 - 0.3 * math.cos(anomaly))
    rows = {
        "implicit": (s2s.grad(by_iteration)(0.3, 1.0), exact),
        "brentq": (s2s.grad(by_brentq)(0.3, 1.0), exact),
        "quad": (s2s.grad(gaussian_area)(2.0), -math.sqrt(math.pi) / 4 * 2.0**-1.5),
    }
    for name, (found, closed_form) in rows.items():
        print(f"{name:9} {found:.12f}   closed form {closed_form:.12f}")
    return rows


if __name__ == "__main__":
    main()
