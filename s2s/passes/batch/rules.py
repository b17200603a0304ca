"""How operations act on tangents whose last axis runs over directions. s2s compiles these.

A form takes the operation's result and then its arguments, with a tangent in place of each operand.
An operation that is linear in each operand in turn has one form for each.
"""

# mypy: allow-untyped-defs, no-check-untyped-defs, disable-error-code="no-redef"

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from s2s.helpers import adjoints, checks, shadows
from s2s.helpers.batch import (
    as_block,
    as_rows,
    spread_tangents,
    unbroadcast_tangents,
    with_precision,
    zero_tangents,
)
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.prelude import trees
from s2s.prelude.structures import mirror
from s2s.prelude.trees import first_integers, is_double
from s2s.rules import inference as infer
from s2s.rules.registry import discrete, linear, provably


class Rule(NamedTuple):
    forms: tuple[Any, ...]  # None where there is none
    applies: Callable[..., Any] | None  # takes the operation's own arguments


RULES: dict[Any, Rule] = {}


def batched(*functions: Any, applies: Any = None) -> Callable[[Any], Any]:
    def decorate(form: Any) -> Any:
        RULES.update(dict.fromkeys(functions, Rule((form,), applies)))
        return form

    return decorate


# Making tangents


def has_rank(x):
    return provably(np.ndim(x) >= 0)


def blank(x, n):
    if is_double(x) and has_rank(x):
        return np.zeros(np.shape(x) + (n,))
    return zero_tangents(x, n)


def blank_if_set(x, n):
    return zero_tangents(adjoints.zeros_if_set(x), n)


def _zero_tangents(x: Value, n: Value) -> ty.Type:
    shape = infer.shape_of(x)
    wider = (*shape, infer.size_in(n.type)) if isinstance(shape, tuple) else None
    return infer.array(infer.promoted(wider, x, inexact=True))


def _with_precision(t: Value, x: Value) -> ty.Type:
    return infer.array(infer.promoted(infer.shape_of(t), x, inexact=True))


discrete(zero_tangents, infer=_zero_tangents, like=(0,))


@linear(with_precision, infer=_with_precision, like=(1,), view=True, routes=True)
def _(g, t, x):
    return g


def _wider(t: Value, x: Value) -> ty.Type:
    shape = infer.shape_of(x)
    return infer.array(infer.promoted((*shape, None) if isinstance(shape, tuple) else None, t))


def _fitted(t: Value, x: Value) -> ty.Type:
    found = _wider(t, x)
    if found.is_real:
        return found
    return found._replace(
        numbers=ty.REAL if x.type.is_real else found.numbers | ty.REAL, dtype=None
    )


@linear(spread_tangents, infer=_wider, like=(1,), view=True, routes=True)
def _(g, t, x):
    return adjoints.unbroadcast(g, t)


@linear(unbroadcast_tangents, infer=_fitted, like=(1,), view=True, routes=True)
def _(g, t, x):
    return adjoints.spread(g, t)


def _block(matrix: Value, y: Value, x: Value) -> ty.Type:
    rows, columns = infer.shape_of(y), infer.shape_of(x)
    known = isinstance(rows, tuple) and isinstance(columns, tuple)
    return infer.promoted(rows + columns if known else None, y, x, inexact=True)  # type: ignore[operator]


@linear(
    as_rows, infer=lambda t: infer.array(infer.promoted((None, None), t)), view=True, routes=True
)
def _(g, t):
    return np.reshape(g, np.shape(t))


@linear(as_block, infer=_block, like=(1, 2), routes=True)
def _(g, matrix, y, x):
    return np.reshape(g, np.shape(matrix))


def widened(zero, n):
    if isinstance(zero, (list, dict)):
        return mirror(zero, lambda _, part: widened(part, n))
    return None if zero is None else blank(zero, n)


def tangent_of(t, x, n):
    if t is None:
        return widened(shadows.tangent_of(None, x), n) if not is_numeric(x) else blank(x, n)
    if not is_numeric(x):
        return t
    own = blank(x, n)  # even for a number, since its tangent is an array and may be a view
    own[...] = t
    return own


def is_numeric(x):
    return isinstance(x, (np.ndarray, np.number, float, int, complex))


def tangents_from(seeds, x, written):
    """The tangent of x, from a matrix with a row for each number in x."""

    def of_leaf(leaf, where):
        t = trees.rows(seeds, where)
        if provably(np.ndim(leaf) == 0):
            t = seeds[0 if where is None else where[0]]
        elif not provably(np.ndim(leaf) == 1):
            t = np.reshape(t, np.shape(leaf) + (count(seeds),))
        t = t if is_double(leaf) else with_precision(t, leaf)
        return tangent_of(t, leaf, count(seeds)) if written else t

    return trees.leafwise(x, of_leaf, mirror)


def spread(t, x, n):
    # With ranks known, the optimiser can often drop the usual form.
    return adjoints.spread(t, blank(x, n)) if has_rank(x) else spread_tangents(t, x)


def alike(t, x, n):
    return t


def column(partial):
    """A partial, ready to multiply a tangent."""
    if partial is None or provably(np.ndim(partial) == 0):
        return partial
    return np.expand_dims(partial, -1)


def direction(t, k):
    """One direction of a tangent."""
    if isinstance(t, (list, dict)):
        return mirror(t, lambda _, part: direction(part, k))
    return t[k] if provably(np.ndim(t) == 1) else t[..., k]


def widened_index(index):
    """The same index, made to leave the last axis alone even if it holds an ellipsis."""
    return index + (slice(None),) if isinstance(index, tuple) else (index, slice(None))


def check_view(view, base, dview, dbase, message):
    if np.may_share_memory(view, base) and not np.may_share_memory(dview, dbase):
        checks.refuse(message)


def count(t):
    return np.shape(t)[-1]


def leading(axis):
    """The axis of a tangent that matches an axis of its value."""
    return axis - 1 if axis < 0 else axis


def leading_axes(t, axes):
    if axes is None:
        return 0 if provably(np.ndim(t) == 2) else first_integers(np.ndim(t) - 1)
    return leading(axes) if np.isscalar(axes) else tuple(mirror(axes, lambda _, k: leading(k)))


# Elements


@batched(syntax.read)
def _(out, t, index):
    return t[widened_index(index)]


@batched(syntax.accumulate_at)
def _(out, total, term, *path):
    return syntax.accumulate_at(total, term, *mirror(path, lambda _, index: widened_index(index)))


@batched(adjoints.scatter_add, applies=lambda total, *_: isinstance(total, np.ndarray))
def _(out, total, term, *path):
    return adjoints.scatter_add(total, term, *mirror(path, lambda _, index: widened_index(index)))


# Copies and conversions


@batched(np.array, np.copy, np.ndarray.copy, np.ndarray.astype)
def _(out, t, dtype=None, order=None):
    return np.array(t if np.iscomplexobj(out) else np.real(t))


@batched(np.asarray, np.asanyarray, checks.as_numeric)
def _(out, t, dtype=None, order=None):
    return np.asarray(t) if np.iscomplexobj(out) else np.real(np.asarray(t))


@batched(adjoints.writable, adjoints.as_gradient, checks.as_scalar, checks.as_seed)
@batched(shadows.laid_out_copy, with_precision)
def _(out, t, *like):
    return t


@batched(np.conj)
def _(out, t):
    return np.conj(t)


# Shapes


@batched(adjoints.spread, np.broadcast_to)
def _(out, t, shape):
    return spread(np.asarray(t), out, count(t))


@batched(adjoints.unbroadcast)
def _(out, t, like):
    if has_rank(t) and has_rank(like):
        return adjoints.unbroadcast(t, blank(like, count(t)))
    return unbroadcast_tangents(t, like)


def reshaped(out, t):
    return np.reshape(t, np.shape(out) + (count(t),))


@batched(np.reshape, applies=lambda a, shape, order="C": order == "C")
def _(out, t, shape, order="C"):
    return reshaped(out, t)


@batched(np.ravel, np.ndarray.flatten, applies=lambda a, order="C": order == "C")
def _(out, t, order="C"):
    return reshaped(out, t)


@batched(np.expand_dims, np.squeeze, np.atleast_1d, np.atleast_2d, np.atleast_3d)
def _(out, t, axis=None):
    return reshaped(out, t)


@batched(np.transpose)
def _(out, t, axes=None):
    rank = np.ndim(t) - 1
    order = first_integers(rank)[::-1] if axes is None else leading_axes(t, axes)
    return np.transpose(t, order + (rank,))


@batched(np.swapaxes)
def _(out, t, axis1, axis2):
    return np.swapaxes(t, leading(axis1), leading(axis2))


@batched(np.flip)
def _(out, t, axis=None):
    return np.flip(t, leading_axes(t, axis))


@batched(np.moveaxis)
def _(out, t, source, destination):
    return np.moveaxis(t, leading_axes(t, source), leading_axes(t, destination))


# Along an axis


@batched(np.sum)
def _(out, t, axis=None, dtype=None, *, keepdims=False):
    axes = leading_axes(t, axis)
    return np.sum(t, axis=axes, keepdims=True) if keepdims else np.sum(t, axis=axes)


@batched(np.mean)
def _(out, t, axis=None, dtype=None, *, keepdims=False):
    axes = leading_axes(t, axis)
    return np.mean(t, axis=axes, keepdims=True) if keepdims else np.mean(t, axis=axes)


@batched(np.concatenate, applies=lambda arrays, axis=0: axis is not None)
def _(out, tangents, axis=0):
    return np.concatenate(tangents, leading(axis))


@batched(np.stack)
def _(out, tangents, axis=0):
    return np.stack(tangents, leading(axis))


@batched(np.cumsum, applies=lambda a, axis=None: axis is not None or np.ndim(a) == 1)
def _(out, t, axis=None):
    return np.cumsum(t, 0 if axis is None else leading(axis))


@batched(np.roll, applies=lambda a, shift, axis=None: axis is not None or np.ndim(a) == 1)
def _(out, t, shift, axis=None):
    return np.roll(t, shift, 0 if axis is None else leading_axes(t, axis))


# Products


def _product_left(out, t, b):
    return np.transpose(b) @ t


def _product_right(out, a, t):
    if np.ndim(t) == 2:
        return a @ t
    rows, columns, n = np.shape(t)
    return np.reshape(a @ np.reshape(t, (rows, columns * n)), np.shape(out) + (n,))


def _is_matrix_product(a, b):
    if not (isinstance(b, (np.ndarray, list, tuple)) or np.ndim(a) == 1):
        return False  # a sparse matrix multiplies nothing with more than two axes
    return np.ndim(a) > 0 and np.ndim(b) > 0 and np.ndim(b) <= 2


def _outer_left(out, t, b):
    return np.reshape(t, (np.shape(out)[0], 1, count(t))) * np.reshape(b, (-1, 1))


def _outer_right(out, a, t):
    return np.reshape(a, (-1, 1, 1)) * np.reshape(t, (np.shape(out)[1], count(t)))


for _product in (operator.matmul, np.matmul, np.dot):
    RULES[_product] = Rule((_product_left, _product_right), _is_matrix_product)
RULES[np.linalg.solve] = Rule(
    (None, lambda out, a, t: np.linalg.solve(a, t)), lambda a, b: np.ndim(b) == 1
)
RULES[np.outer] = Rule((_outer_left, _outer_right), None)
