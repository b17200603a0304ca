"""What the derivatives of eigenvectors, singular vectors and orthogonal factors have in common.

Such vectors are not unique. Where LAPACK's choice among them is smooth, the rules follow it. Where
it is not, as at a repeated eigenvalue, the derivative is NaN unless the model ignores the vector.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.linalg import gap_marks, spare_marks
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import array, real_part, shape_of
from s2s.rules.numpy.linalg._matrices import adjoint, as_rows, inexact
from s2s.rules.registry import discrete


def _marks_for_pairs(values: Value, *_: Any) -> Type:
    shape = shape_of(values)
    pairs = (*shape, *shape[-1:]) if isinstance(shape, tuple) else None
    return array(real_part(inexact(pairs, values)))


def _marks_for_columns(vectors: Value, *_: Any) -> Type:
    shape = shape_of(vectors)
    rows = (*shape[:-2], 1, None) if isinstance(shape, tuple) else None
    return array(real_part(inexact(rows, vectors)))


discrete(gap_marks, infer=_marks_for_pairs)
discrete(spare_marks, infer=_marks_for_columns)


def inverse_gaps(values, dvalues, dvectors):
    """1 / (values[j] - values[i]) for each pair of vectors that can turn into each other."""
    marks = gap_marks(values, dvalues, dvectors)
    return marks / np.where(marks == 1, as_rows(values) - values[..., None], 1.0)


def twist(g, vectors):
    """How fast the result changes as each complex vector's phase turns."""
    return np.imag(np.sum(g * vectors, axis=-2, keepdims=True))


def anchored(g, vectors, anchor, twists):
    """The cotangent of vectors whose phases are chosen to keep the entries at `anchor` real."""
    held = anchor & (np.abs(vectors) > np.finfo(vectors.dtype).eps ** 0.5)
    return g - 1j * twists * held / np.where(held, vectors, 1.0)


def first_row(vectors):
    return np.arange(np.shape(vectors)[-2])[:, None] == 0


def thin(g, basis, k):
    """The cotangent of the first k columns of a basis whose others only complete it."""
    spare = g[..., k:] * spare_marks(basis[..., k:], g[..., k:])
    return g[..., :k] - np.conj(basis[..., k:]) @ (adjoint(spare) @ np.conj(basis[..., :k]))
