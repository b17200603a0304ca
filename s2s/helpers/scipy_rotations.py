"""Rotations that have a derivative, as unit quaternions with the real part last, as in SciPy.

Every formula is smooth at the identity, where a fit usually starts.
"""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from s2s.helpers.checks import NotDifferentiable


def product_table():
    """Row 4i + j is the product of the unit quaternions i and j."""
    table = np.zeros((4, 4, 4))
    table[[0, 1, 2], [1, 2, 0], [2, 0, 1]], table[[1, 2, 0], [0, 1, 2], [2, 0, 1]] = 1, -1
    table[3], table[:, 3], table[[0, 1, 2], [0, 1, 2], 3] = np.eye(4), np.eye(4), -1
    return table.reshape(16, 4)


def matrix_table():
    """Row 4i + j is what q[i] q[j] adds to the matrix of the rotation v -> q v conj(q)."""
    table = product_table().reshape(4, 4, 4)
    terms = np.einsum("ibm,mja,j->ijab", table[:, :3], table[..., :3], [-1, -1, -1, 1])
    return (terms + terms.transpose(1, 0, 2, 3)).reshape(16, 9) / 2


def pairs(p, q):
    """The sixteen products of a part of p and a part of q."""
    found = p[..., :, None] * q[..., None, :]
    return np.reshape(found, found.shape[:-2] + (16,))


def composed(p, q):
    return pairs(p, q) @ product_table()


def squares(v):
    return np.sum(v * v, axis=-1, keepdims=True)


def normalised(q):
    if not np.all(squares(q) > 0):
        raise ValueError("Found zero norm quaternions in `quat`.")
    return q / np.sqrt(squares(q))


def canonical_signs(q):
    """The sign of the first part that is not zero, starting from the real one."""
    parts = np.sign(np.roll(q, 1, axis=-1))
    return np.sign(parts @ [8, 4, 2, 1])[..., None]


def from_vector(v):
    """The quaternion of a rotation vector. Near zero it is a series in the squared angle."""
    s = squares(v) / 4
    small = s < 1e-4
    half = np.sqrt(np.where(small, 1.0, s))
    sinc = np.where(small, 1 - s / 6 * (1 - s / 20 * (1 - s / 42)), np.sin(half) / half)
    cosine = np.where(small, 1 - s / 2 * (1 - s / 12 * (1 - s / 30)), np.cos(half))
    return np.concatenate([v * sinc / 2, cosine], axis=-1)


def euler_axes(seq, count):
    """The unit quaternion of each axis in a sequence, which must have `count` of them."""
    if len(seq) != count or not (seq.islower() or seq.isupper()):
        raise ValueError("the axes must all be of one case, with an angle for each")
    return np.eye(4)[["xyz".index(axis) for axis in seq.lower()]]


def euler_order(seq):
    """The three axes in the order in which they act, and the sign of that permutation."""
    i, j, k = ("xyz".index(axis) for axis in (seq if seq.islower() else seq[::-1].lower()))
    other = 3 - i - j
    return i, j, other, (i - j) * (j - other) * (other - i) // 2, i == k


class Quaternions:
    """One rotation or several. Its methods ask only for `as_quat`, so they serve SciPy's too."""

    stands_for = Rotation

    def __init__(self, quat):
        self.quat = quat

    @property
    def single(self):
        return self.quat.ndim == 1

    @property
    def shape(self):
        return self.quat.shape[:-1]

    def __len__(self):
        if self.single:
            raise TypeError("Single rotation has no len().")
        return len(self.quat)

    def __bool__(self):
        return True

    def __getitem__(self, index):
        if self.single:
            raise TypeError("Single rotation is not subscriptable.")
        return Quaternions(self.quat[index, ...].copy())

    def __iter__(self):
        for k in range(len(self)):
            yield self[k]

    def as_quat(self, canonical=False, *, scalar_first=False):
        q = self.quat * canonical_signs(self.quat) if canonical else self.quat.copy()
        return np.roll(q, 1, axis=-1) if scalar_first else q

    def as_matrix(self):
        q = self.as_quat()
        return np.reshape(pairs(q, q) @ matrix_table(), q.shape[:-1] + (3, 3))

    def as_rotvec(self, degrees=False):
        q = self.as_quat(True)
        v, w = q[..., :3], q[..., 3:]
        s = squares(v)
        small = s < 1e-4
        sine = np.sqrt(np.where(small, 1.0, s))
        series = 1 + s / 6 * (1 + 9 * s / 20 * (1 + 25 * s / 42))  # of arcsin(sine) / sine
        found = 2 * v * np.where(small, series, np.arctan2(sine, w) / sine)
        return np.rad2deg(found) if degrees else found

    def as_mrp(self):
        q = self.as_quat(True)
        return q[..., :3] / (1 + q[..., 3:])

    def as_euler(self, seq, degrees=False, *, suppress_warnings=False):
        # The half sum and half difference of the outer angles (Bernardes and Viollet, 2022).
        q, (i, j, k, sign, proper) = self.as_quat(), euler_order(seq)
        a, b, c, d = q[..., 3], q[..., i], q[..., j], sign * q[..., k]
        if not proper:
            a, b, c, d = a - c, b + d, c + a, d - b
        middle = 2 * np.arctan2(np.hypot(c, d), np.hypot(a, b))
        if np.any((middle <= 1e-7) | (middle >= math.pi - 1e-7)):
            raise NotDifferentiable(
                "Euler angles have no derivative in gimbal lock; use `as_rotvec`"
            )
        mean, half = np.arctan2(b, a), np.arctan2(d, c)
        last = mean + half if proper else sign * (mean + half)
        found = np.stack([mean - half, middle if proper else middle - math.pi / 2, last], axis=-1)
        found = found - 2 * math.pi * np.sign(found) * (np.abs(found) > math.pi)
        found = found if seq.islower() else found[..., ::-1]
        return np.rad2deg(found) if degrees else found

    def magnitude(self):
        q = self.as_quat()
        return 2 * np.arctan2(np.linalg.norm(q[..., :3], axis=-1), np.abs(q[..., 3]))

    def apply(self, vectors, inverse=False):
        matrix, vectors = self.as_matrix(), np.asarray(vectors)
        if matrix.ndim == 2:
            return vectors @ (matrix if inverse else matrix.T)
        return np.einsum("...ji,...j->...i" if inverse else "...ij,...j->...i", matrix, vectors)

    def inv(self):
        return Quaternions(self.quat * [-1.0, -1.0, -1.0, 1.0])

    def __mul__(self, other):
        return Quaternions(composed(self.as_quat(), other.as_quat()))

    def __rmul__(self, other):
        return Quaternions(composed(other.as_quat(), self.as_quat()))

    def __pow__(self, n):
        q = from_vector(n * self.as_rotvec())
        # SciPy keeps the quaternion's own sign in these two cases.
        return Quaternions(q * canonical_signs(self.as_quat()) if abs(n) == 1 else q)

    def mean(self, weights=None):
        q = np.reshape(self.as_quat(), (-1, 4))
        weighted = q.T if weights is None else q.T * np.asarray(weights)
        return Quaternions(np.linalg.eigh(weighted @ q)[1][:, -1])


def orthogonalises():
    """Whether `from_matrix` takes the nearest rotation. Before SciPy 1.15 it did not."""
    stretched = Rotation.from_matrix([[0, -2, 0], [1, 0, 0], [0, 0, 1]])
    return bool(abs(stretched.magnitude() - math.pi / 2) < 1e-9)


def polar_steps(matrix):
    """How many of Newton's steps take these matrices, and their derivatives, to rotations."""
    if not orthogonalises():
        return 0
    if np.any(np.linalg.det(matrix) <= 0):
        raise ValueError("Non-positive determinant (left-handed or null coordinate frame)")
    sizes, count = np.linalg.svd(matrix, compute_uv=False), 2
    while np.any(np.abs(sizes - 1) > 1e-8):
        sizes, count = (sizes + 1 / sizes) / 2, count + 1
    return count
