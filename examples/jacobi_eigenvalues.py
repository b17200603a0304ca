"""Eigenvalues by cyclic Jacobi rotations, in plain loops.

s2s uses no rule for eigenvalues here. It differentiates the rotations, and along symmetric
directions the gradient of the largest eigenvalue comes out as v vᵀ, where v is its eigenvector.
"""

import math

import numpy as np

import s2s


def rotate(a, p, q):
    """Turn rows and columns p and q so that a[p, q] becomes zero."""
    angle = 0.5 * math.atan2(2.0 * a[p, q], a[q, q] - a[p, p])
    if abs(angle) > math.pi / 4:  # the smaller of the two angles that do so
        angle -= math.copysign(math.pi / 2, angle)
    c, s = math.cos(angle), math.sin(angle)
    for k in range(len(a)):
        a[k, p], a[k, q] = c * a[k, p] - s * a[k, q], s * a[k, p] + c * a[k, q]
    for k in range(len(a)):
        a[p, k], a[q, k] = c * a[p, k] - s * a[q, k], s * a[p, k] + c * a[q, k]


@s2s.differentiable
def largest_eigenvalue(matrix):
    a = matrix.copy()
    for _ in range(30):
        off_diagonal = 0.0
        for p in range(len(a)):
            for q in range(p + 1, len(a)):
                off_diagonal += a[p, q] ** 2
                rotate(a, p, q)
        if off_diagonal < 1e-26:
            break
    return max(a[k, k] for k in range(len(a)))


def error(size=6):
    """How far the symmetric part of the gradient is from v vᵀ."""
    matrix = np.random.default_rng(0).normal(size=(size, size))
    matrix += matrix.T
    gradient = largest_eigenvalue.grad(matrix)
    v = np.linalg.eigh(matrix).eigenvectors[:, -1]
    return np.max(np.abs((gradient + gradient.T) / 2 - np.outer(v, v)))


if __name__ == "__main__":
    print("largest difference from v vᵀ:", error())
