"""Result types and notation shared by the rules for stacks of matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Dim, Shape, Type
from s2s.rules.inference import array, promoted, shape_of
from s2s.rules.registry import provably


def inexact(shape: Shape, *args: Value) -> Type:
    """The type in which LAPACK works. Arrays of whole numbers are converted, each its own way."""
    found = promoted(shape, *args, inexact=True)
    narrow = any(arg.type.numbers & ty.WHOLE and arg.type.dtype != np.int64 for arg in args)
    return found._replace(dtype=None) if narrow or found.dtype == np.float16 else found


def maybe_complex(t: Type) -> Type:
    return t if t.numbers == ty.COMPLEX else t._replace(numbers=ty.REAL | ty.COMPLEX, dtype=None)


def each_matrix(a: Value, *sizes: Dim) -> Type:
    """A result that has an array of these sizes for each matrix in the stack."""
    shape = shape_of(a)
    found = inexact((*shape[:-2], *sizes) if isinstance(shape, tuple) else None, a)
    return array(found) if sizes else found


def sides(a: Value) -> tuple[Dim, Dim]:
    """The numbers of rows and of columns."""
    shape = shape_of(a)
    return (shape[-2], shape[-1]) if isinstance(shape, tuple) and len(shape) > 1 else (None, None)


def same_shape(a: Value, *_: Any, **__: Any) -> Type | None:
    return None if shape_of(a) == () else each_matrix(a, *sides(a))


def solution(a: Value, b: Value, *_: Any, **__: Any) -> Type:
    """The type of x in a @ x = b."""
    left, right = shape_of(a), shape_of(b)
    shape: Shape = None
    if isinstance(left, tuple) and isinstance(right, tuple):
        shape = left[:-1] if len(right) == 1 else ty.broadcast([(*left[:-2], 1, 1), right])
    return array(inexact(shape, a, b))


def whole_matrices(used, a, *_, **__):
    """Marks the matrices of a stack that have a used result."""
    if np.ndim(a) == 2:
        return True
    return as_scale(np.any(used, axis=tuple(range(np.ndim(a) - 2, np.ndim(used)))))


def transposed(a):
    return np.transpose(a) if provably(np.ndim(a) == 2) else np.swapaxes(a, -1, -2)


def adjoint(a):
    return np.conj(transposed(a))


def as_rows(values):
    """A stack of vectors, shaped to scale the columns of a stack of matrices."""
    return values if provably(np.ndim(values) == 1) else values[..., None, :]


def as_scale(values):
    """A stack of numbers, shaped to scale a stack of matrices."""
    return values if provably(np.ndim(values) == 0) else np.expand_dims(values, (-1, -2))


def identity(a):
    """The identity with as many columns as a."""
    return np.eye(np.shape(a)[-1], dtype=bool)


def plus(total, term):
    """A sum in which None is zero."""
    if total is None:
        return term
    return total if term is None else total + term


def triangle(a, lower, strict=False):
    if strict:
        return np.tril(a, -1) if lower else np.triu(a, 1)
    return np.tril(a) if lower else np.triu(a)


def folded(both, lower):
    """The cotangent of the triangle that is read, from the sum of the whole one and its mirror."""
    return 0.5 * (triangle(both, lower) + triangle(both, lower, strict=True))


def from_hermitian(g, lower):
    """The cotangent of a Hermitian matrix of which only one triangle is read."""
    return folded(g + adjoint(g), lower)
