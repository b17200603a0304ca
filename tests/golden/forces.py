"""A second file of the model `chain`."""

import numpy as np


def acceleration(x, v, k, c):
    stretch = x - 1.0
    force = -k * stretch - stretch**3
    return force - c * v


def energy(x, v):
    kinetic = 0.5 * np.sum(v**2)
    return kinetic + np.sum(np.cos(x))
