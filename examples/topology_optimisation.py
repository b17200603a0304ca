"""Find the stiffest beam that a given amount of material can make.

python examples/topology_optimisation.py [picture.png]

The model assembles a sparse stiffness matrix and solves with it. The derivative of the compliance,
which is usually worked out by hand, comes from s2s. To get it as a module of its own:

    s2s gen examples/topology_optimisation.py -f compliance -o compliance_grad.py
"""

import sys

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

import s2s

POISSON, PENALTY, VOID, RADIUS = 0.3, 3, 1e-9, 1.2


def element_stiffness():
    """That of a unit square in plane stress, by Gauss's rule. Its corners go column by column."""
    material = np.array([[1, POISSON, 0], [POISSON, 1, 0], [0, 0, (1 - POISSON) / 2]])
    points = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)
    total = np.zeros((8, 8))
    for x in points:
        for y in points:
            strain = np.zeros((3, 8))
            strain[0, 0::2] = strain[2, 1::2] = np.array([y - 1, -y, 1 - y, y])
            strain[1, 1::2] = strain[2, 0::2] = np.array([x - 1, 1 - x, -x, x])
            total += strain.T @ material @ strain / 4
    return total / (1 - POISSON**2)


def element_unknowns(width, height):
    """For each element, the numbers of the displacements of its four corners."""
    first = (np.arange(width)[:, None] * (height + 1) + np.arange(height)).reshape(-1, 1)
    corners = first + np.array([0, 1, height + 1, height + 2])
    return (2 * corners[:, :, None] + np.arange(2)).reshape(-1, 8)


def compliance(design: NDArray[np.float64]):
    """How far the tip of a cantilever moves under a unit load. Its left edge is clamped."""
    width, height = design.shape
    density = ndimage.gaussian_filter(design, RADIUS)
    entries = (VOID + density.reshape(-1, 1, 1) ** PENALTY) * element_stiffness()
    unknowns = element_unknowns(width, height)
    rows, columns = np.repeat(unknowns, 8, axis=1), np.tile(unknowns, 8)
    K = sparse.coo_array((entries.ravel(), (rows.ravel(), columns.ravel()))).tocsc()
    clamped = 2 * (height + 1)
    load = np.zeros(width * clamped)
    load[-height - 1] = 1.0
    return load @ spsolve(K[clamped:, clamped:], load)


def updated(design, gradient, volume):
    """One step of the method of optimality criteria, with a price that keeps the volume."""
    low, high = 1e-9, 1e9
    while high > 1.0001 * low:
        price = np.sqrt(low * high)
        wanted = design * np.sqrt(np.maximum(-gradient, 0) / price)
        new = np.clip(np.clip(wanted, design - 0.2, design + 0.2), 1e-3, 1)
        low, high = (price, high) if new.mean() > volume else (low, price)
    return new


def optimise(width=120, height=40, volume=0.4, steps=50):
    """The designs and their compliances, step by step. The height must be even."""
    value_and_grad = s2s.value_and_grad(compliance)
    design, history = np.full((width, height), volume), []
    for _ in range(steps + 1):
        value, gradient = value_and_grad(design)
        history.append((design, value))
        design = updated(design, gradient, volume)
    return history


def draw(history, path):
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, 2, figsize=(9, 1.9), layout="constrained")
    for panel, step in zip(panels, (6, len(history) - 1)):
        design, value = history[step]
        panel.imshow(ndimage.gaussian_filter(design, RADIUS).T, cmap="gray_r", vmin=0, vmax=1)
        panel.set(title=f"Step {step}: compliance {value:.0f}", xticks=[], yticks=[])
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    found = optimise()
    print(f"compliance fell from {found[0][1]:.0f} to {found[-1][1]:.0f}")
    if len(sys.argv) > 1:
        draw(found, sys.argv[1])
