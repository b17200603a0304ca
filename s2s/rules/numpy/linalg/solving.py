"""Rules for `numpy.linalg`."""

from __future__ import annotations

import numpy as np

from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import promoted, shape_of
from s2s.rules.registry import pullback
from s2s.templates.adjoints import unbroadcast
from s2s.templates.linalg import solve_transposed, solved_matrix


def _solved(a: Value, b: Value) -> Type:
    left, right = shape_of(a), shape_of(b)
    shape: ty.Shape = None
    if isinstance(left, tuple) and isinstance(right, tuple):
        shape = left[:-1] if len(right) == 1 else ty.broadcast([(*left[:-2], 1, 1), right])
    return promoted(shape, a, b, inexact=True)


@pullback(np.linalg.solve, wrt="a b", infer=_solved)
def _(g, out, a, b):
    # From a @ x = b: db = a⁻ᵀ g, and da = -db xᵀ.
    db = solve_transposed(a, g, b)
    return unbroadcast(solved_matrix(db, out, b), a), unbroadcast(db, b)


@pullback(np.linalg.inv, infer=lambda a: promoted(shape_of(a), a, inexact=True))
def _(g, out, a):
    transposed = np.swapaxes(out, -1, -2)
    return -transposed @ g @ transposed


def _slogdet(a: Value) -> Type:
    shape = shape_of(a)
    sign = promoted(shape[:-2] if isinstance(shape, tuple) else None, a, inexact=True)
    logarithm = sign if sign.is_real else sign._replace(numbers=ty.REAL, dtype=None)
    return ty.tuple_of([sign, logarithm], type(np.linalg.slogdet(np.eye(1))))


@pullback(np.linalg.slogdet, infer=_slogdet)
def _(g, out, a):
    # d log det(a) = trace(a⁻¹ da). The sign of a complex determinant turns with its imaginary part.
    weight = 0.0 if g[1] is None else g[1]
    if g[0] is not None and np.iscomplexobj(a):
        weight = weight + 1j * np.imag(g[0] * out[0])
    if np.ndim(a) != 2:
        weight = np.expand_dims(weight, (-1, -2))
    return weight * np.swapaxes(np.linalg.inv(a), -1, -2)
