"""Result types of functions that give indices, masks and constants."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Shape, Type
from s2s.rules import inference as infer
from s2s.rules.inference import always, indices, shape_of, with_dtype
from s2s.rules.registry import define, discrete

_VECTOR = indices((None,))
_FLOATS = infer.array(ty.FLOAT)


def _several(count: int | None, item: Type) -> Type:
    return Type(ty.TUPLE, element=item) if count is None else ty.tuple_of([item] * count)


def _index_like(a: Value) -> Type:
    return ty.numeric(ty.INT, np.dtype(np.intp), shape_of(a))


def _order(a: Value, axis: Value | None = None, *_: Any, **__: Any) -> Type:
    return ty.ANY if a.type.kinds & ty.FOREIGN else indices(infer.scanned_shape(a, axis, -1))


def _nonzero(a: Value) -> Type:
    return _several(infer.as_array(a.type).rank, _VECTOR)


def _unravelled(flat: Value, shape: Value, order: Any = None) -> Type:
    sizes = infer.shape_in(shape)
    return _several(len(sizes) if isinstance(sizes, tuple) else None, _index_like(flat))


def _membership(element: Value, *_: Any, **__: Any) -> Type:
    return Type(ty.ARRAY, ty.BOOL, np.dtype(bool), shape_of(element))


def _open_mesh(*args: Value) -> Type:
    axes = range(len(args))
    return ty.tuple_of(indices(tuple(None if j == k else 1 for j in axes)) for k in axes)


discrete(np.argsort, infer=_order)
discrete(np.argpartition, infer=lambda a, kth, axis=None, **_: _order(a, axis))
discrete(np.nonzero, infer=_nonzero)
discrete(np.flatnonzero, infer=always(_VECTOR))
discrete(np.argwhere, infer=always(indices((None, None))))
discrete(np.lexsort, infer=always(indices(None)))
discrete(np.searchsorted, infer=lambda a, v, side=None, sorter=None: _index_like(v))
discrete(np.digitize, infer=lambda x, bins, right=None: _index_like(x))
discrete(np.unravel_index, infer=_unravelled)
discrete(np.ravel_multi_index, infer=always(ty.numeric(ty.INT, np.dtype(np.intp), None)))
discrete(np.triu_indices, np.tril_indices, infer=always(_several(2, _VECTOR)))
discrete(np.triu_indices_from, np.tril_indices_from, infer=always(_several(2, _VECTOR)), like=(0,))
discrete(np.diag_indices, infer=lambda n: _several(2, _VECTOR))
discrete(np.diag_indices_from, infer=_nonzero, like=(0,))
discrete(np.isin, infer=_membership)
discrete(np.ix_, infer=_open_mesh)
discrete(np.broadcast_shapes, infer=always(Type(ty.TUPLE, element=ty.INTEGER)))
discrete(np.array_equiv, np.shares_memory, np.isfortran, infer=always(ty.BOOLEAN))
discrete(np.can_cast, np.issubdtype, np.isdtype, infer=always(ty.BOOLEAN))
discrete(np.common_type, np.min_scalar_type, np.promote_types, infer=always(Type(ty.FOREIGN)))


def _grid(dimensions: Value, dtype: Value | None = None) -> Type:
    sizes = infer.shape_in(dimensions)
    shape: Shape = (len(sizes), *sizes) if isinstance(sizes, tuple) else None
    return with_dtype(indices(shape), dtype)


def _identity(n: Value, dtype: Value | None = None) -> Type:
    return with_dtype(_FLOATS._replace(shape=(infer.size_in(n.type),) * 2), dtype)


def _triangle(N: Value, M: Any = None, k: Any = None, dtype: Value | None = None) -> Type:
    return with_dtype(_FLOATS._replace(shape=(None, None)), dtype)


discrete(np.indices, infer=_grid)
discrete(np.identity, infer=_identity)
discrete(np.tri, infer=_triangle)
for _window in (np.hanning, np.hamming, np.blackman, np.bartlett):
    discrete(_window, infer=always(_FLOATS._replace(shape=(None,))))


@define(np.where)
def _(condition, /):
    return np.nonzero(condition)
