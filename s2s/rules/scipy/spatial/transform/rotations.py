"""Making rotations from numbers that have a derivative, and applying constant ones to such."""

from __future__ import annotations

from types import MethodType

import numpy as np
from scipy.spatial.transform import Rotation

from s2s.helpers.scipy_rotations import (
    Quaternions,
    canonical_signs,
    composed,
    euler_axes,
    euler_order,
    from_vector,
    matrix_table,
    normalised,
    polar_steps,
    product_table,
    squares,
)
from s2s.ir import types as ty
from s2s.ir.types import Type
from s2s.rules.inference import always, as_array
from s2s.rules.registry import define, discrete, static, unsupported
from s2s.rules.scipy._results import doubles, makes, returns
from s2s.rules.sequences import each

# Before SciPy 1.17, a row of angles about one axis made a rotation of each.
_HAS_FLAT_ANGLES = not Rotation.from_euler("x", [0.0]).single


def _signs(q):
    shape = as_array(q.type).shape
    return doubles(0)._replace(
        kinds=ty.ARRAY, shape=(*shape[:-1], 1) if isinstance(shape, tuple) else None
    )


discrete(product_table, matrix_table, infer=always(doubles(2)), total=True)
discrete(canonical_signs, infer=_signs)
discrete(polar_steps, infer=always(ty.INTEGER))
discrete(euler_axes, infer=always(doubles(2)))
static(euler_order, otherwise=ty.tuple_of([ty.INTEGER] * 4 + [ty.BOOLEAN]))

for _maker in (Rotation, Rotation.inv, Rotation.__mul__):
    makes(_maker, Rotation)
returns(Type(ty.ARRAY, ty.REAL, np.dtype(float)), Rotation.as_quat, Rotation.as_matrix)
for _name in ("apply", "__mul__", "__pow__", "mean"):
    define(getattr(Rotation, _name))(getattr(Quaternions, _name))


def constructor(definition):
    """Define the static method of this name. Before SciPy 1.17 it was a class method."""
    method = getattr(Rotation, definition.__name__)
    if isinstance(method, MethodType):
        method = method.__func__
        define(method)(lambda cls, *args, **named: definition(*args, **named))
    else:
        define(method)(definition)
    if definition.__name__ != "align_vectors":
        makes(method, Rotation)
    return definition


def vectors(x, size):
    x = np.asarray(x, float)
    if x.shape[-1] != size:
        raise ValueError("the last axis of the array has the wrong length for this rotation")
    return x


@constructor
def from_quat(quat, *, scalar_first=False):
    quat = vectors(quat, 4)
    return Quaternions(normalised(np.roll(quat, -1, axis=-1) if scalar_first else quat))


@define(Rotation)
def _(quat, *, scalar_first=False):
    return from_quat(quat, scalar_first=scalar_first)


@constructor
def from_rotvec(rotvec, degrees=False):
    rotvec = vectors(rotvec, 3)
    return Quaternions(from_vector(np.deg2rad(rotvec) if degrees else rotvec))


@constructor
def from_mrp(mrp):
    mrp = vectors(mrp, 3)
    return Quaternions(np.concatenate([2 * mrp, 1 - squares(mrp)], axis=-1) / (1 + squares(mrp)))


@constructor
def from_euler(seq, angles, degrees=False):
    angles = np.asarray(angles, float)
    if angles.ndim == 0 or len(seq) == 1 and angles.ndim == 1 and _HAS_FLAT_ANGLES:
        angles = angles[..., None]
    halves = (np.deg2rad(angles) if degrees else angles)[..., None] / 2
    turns = np.sin(halves) * euler_axes(seq, angles.shape[-1]) + np.cos(halves) * [0, 0, 0, 1]
    turns = turns[..., ::-1, :] if seq.islower() else turns  # fixed axes act from the left
    q = turns[..., 0, :]
    if len(seq) > 1:
        q = composed(q, turns[..., 1, :])
    return Quaternions(composed(q, turns[..., 2, :]) if len(seq) > 2 else q)


def nearest_rotation(matrix):
    """The orthogonal factor, by Newton's iteration. An SVD has no derivative at a rotation."""
    for _ in range(polar_steps(matrix)):
        matrix = (matrix + np.swapaxes(np.linalg.inv(matrix), -1, -2)) / 2
    return matrix


def quaternion_of(matrix):
    """The matrix gives 4 q qᵀ, and the row of its largest part is the most accurate."""
    stack = matrix.shape[:-2]
    outer = np.reshape(
        np.reshape(matrix, stack + (9,)) @ matrix_table().T, stack + (4, 4)
    ) + np.eye(4)
    largest = np.argmax(np.diagonal(outer, axis1=-2, axis2=-1), axis=-1)
    return normalised(np.sum(outer * np.eye(4)[largest][..., None], axis=-2))


@constructor
def from_matrix(matrix, *, assume_valid=False):
    matrix = vectors(matrix, 3)
    return Quaternions(quaternion_of(matrix if assume_valid else nearest_rotation(matrix)))


@constructor
def concatenate(rotations):
    if isinstance(rotations, Rotation):
        return rotations
    return Quaternions(np.concatenate(each(lambda r: np.atleast_2d(r.as_quat()), rotations)))


@constructor
def align_vectors(a, b, weights=None):
    a, b = vectors(a, 3), vectors(b, 3)
    weights = np.ones(len(a)) if weights is None else np.asarray(weights)
    if a.ndim < 2 or len(a) < 2 or np.any(np.isinf(weights)):
        unsupported("aligning one vector exactly has no rule", "Give several, with finite weights.")
    # The best quaternion is the leading eigenvector of Davenport's matrix.
    gains = np.reshape(matrix_table() @ np.ravel((weights * a.T) @ b), (4, 4))
    q = np.linalg.eigh(gains)[1][:, -1]
    best = Quaternions(q * np.sign(q[np.argmax(np.abs(q))]))
    return best, np.linalg.norm(np.sqrt(weights)[:, None] * (a - best.apply(b)))
