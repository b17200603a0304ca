"""The primitives on patterns and values, in which every sparse operation is written."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from s2s.helpers import sparse_edits as edits
from s2s.helpers import sparse_patterns as patterns
from s2s.helpers.sparse_objects import check_floating, check_rebinds
from s2s.helpers.sparse_values import move, move_back, outer_on, planned, product_on, select, times
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.primitive import GENERAL, Batching
from s2s.ir.types import Type
from s2s.rules.core import NO_VALUE
from s2s.rules.inference import always, array, indices, promoted, shape_of
from s2s.rules.registry import define, discrete, linear, multilinear, register

# A pattern or a solver. Like a function it never changes, so it can be shared and leave a loop.
FIXED = Type(ty.CODE)
POSITIONS = indices((None,))
MASK = ty.numeric(ty.BOOL, np.dtype(bool), (None,))


def gives(*parts: Type) -> Any:
    return always(ty.tuple_of(parts) if parts[1:] else parts[0])


def of_constants(*functions: Any, infer: Any) -> None:
    """Declare helpers that take no derivative. If one is given any, its definition is used."""
    for function in functions:
        register(GENERAL, function, infer=infer, signature=inspect.signature(function))


discrete(patterns.assembled, patterns.without_zeros, patterns.along, infer=gives(FIXED))
discrete(patterns.to_diagonal, patterns.to_dense, edits.elements_at, infer=gives(FIXED))
of_constants(patterns.built, patterns.converted, patterns.canonical, infer=gives(FIXED, FIXED))
of_constants(patterns.transposed, patterns.by_method, infer=gives(FIXED, FIXED))
discrete(patterns.rearranged, infer=gives(FIXED, FIXED))  # its lists may be counted as varied
of_constants(patterns.union, planned, edits.block, infer=gives(FIXED, FIXED))
of_constants(patterns.paired, patterns.kronecker, infer=gives(FIXED, FIXED, FIXED))
of_constants(patterns.pattern_where, infer=gives(FIXED, POSITIONS))
discrete(patterns.places_in, edits.entries_at, infer=gives(POSITIONS))
discrete(patterns.is_stored, infer=gives(MASK))
discrete(patterns.index_array, infer=gives(Type(ty.ARRAY, ty.INT, None, (None,))))
discrete(patterns.as_stored, infer=gives(FIXED), effect=True)
discrete(check_rebinds, check_floating, infer=NO_VALUE, effect=True, like=(0,))

# The table of edits does change, so these run exactly where they stand.
discrete(edits.Edits, infer=gives(FIXED), effect=True)
discrete(edits.entry_at, infer=gives(ty.INTEGER), effect=True)
discrete(edits.room_needed, infer=gives(ty.INTEGER), effect=True, like=(1,))
discrete(edits.entries_for, infer=gives(POSITIONS, POSITIONS), effect=True)
discrete(edits.edited, edits.edited_block, infer=gives(FIXED, POSITIONS), effect=True)


def _values(matrix: Value) -> Type:
    t = matrix.type
    real = t.only(ty.FOREIGN) and t.cls and t.numbers and not t.numbers & ty.COMPLEX
    return Type(ty.ARRAY, ty.REAL if real else ty.REAL | ty.COMPLEX, None, (None,))


of_constants(patterns.pattern_of, infer=gives(FIXED))
of_constants(patterns.values_of, infer=_values)
of_constants(patterns.sparse_constant, infer=gives(Type(ty.FOREIGN)))
of_constants(
    patterns.may_be_nonzero, infer=lambda x: ty.numeric(ty.BOOL, np.dtype(bool), shape_of(x))
)


@define(patterns.may_be_nonzero)
def _(x):
    return np.ones(np.shape(x), bool)


def _moved(values: Value, moves: Value) -> Type:
    return _resized(values, values)


def _resized(like: Value, *factors: Value) -> Type:
    """An array with the axes of `like`, of which the first has a new length."""
    shape = shape_of(like)
    return array(promoted((None, *shape[1:]) if isinstance(shape, tuple) else None, *factors))


def _moving(function: Any) -> dict[str, Any]:
    batch = Batching((lambda out, t, moves: function(t, moves),))
    return {"infer": _moved, "routes": True, "selects": function is select, "batch": batch}


@linear(select, **_moving(select))
@linear(move, **_moving(move))
def _(g, values, moves):
    return move_back(g, moves)


@linear(move_back, **_moving(move_back))
def _(g, values, moves):
    return move(g, moves)


def _times_directions(out, pattern, values, t, transposed=False):
    columns = np.reshape(t, (np.shape(t)[0], -1))
    return np.reshape(times(pattern, values, columns, transposed), np.shape(out) + np.shape(t)[-1:])


@multilinear(
    times,
    wrt="values x",
    infer=lambda pattern, values, x, transposed=None: _resized(x, values, x),
    batch=Batching((None, None, _times_directions, None)),
)
def _(g, pattern, values, x, transposed=False):
    on_entries = outer_on(pattern, x, g) if transposed else outer_on(pattern, g, x)
    return on_entries, times(pattern, values, g, not transposed)


@multilinear(outer_on, wrt="u v", infer=lambda pattern, u, v: array(promoted((None,), u, v)))
def _(g, pattern, u, v):
    return times(pattern, g, v), times(pattern, g, u, True)


@multilinear(product_on, wrt="u v", infer=lambda _, u, v, *__: array(promoted((None,), u, v)))
def _(g, product, u, v, sides=(0, 1, 2)):
    of_u, of_v, of_g = sides
    return product_on(product, g, v, (of_g, of_v, of_u)), product_on(
        product, u, g, (of_u, of_g, of_v)
    )
