"""Primitives for Python's own operations, and for the steps that differentiation writes."""

from __future__ import annotations

import functools
import operator
import warnings
from types import MethodType
from typing import Any

import numpy as np

from s2s.helpers import adjoints, checks, shadows
from s2s.helpers.adjoints import divide, spread, unbroadcast
from s2s.helpers.batch import unbroadcast_tangents
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.primitive import MEMORY, STRUCTURAL, Batching
from s2s.ir.types import Type
from s2s.rules import inference as infer
from s2s.rules import tangents
from s2s.rules.inference import always
from s2s.rules.registry import batched, define, discrete, elementwise, linear, register, stepwise
from s2s.rules.sequences import each
from s2s.rules.tangents import CONVERTS, KEEPS_VALUES, SPREADS

NO_VALUE = always(ty.type_of_constant(None))

stepwise(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
stepwise(operator.floordiv, operator.and_, operator.or_, operator.xor, operator.invert)
stepwise(operator.lshift, operator.rshift)
discrete(operator.is_, operator.is_not, infer=always(ty.BOOLEAN), total=True)
discrete(operator.not_, bool, syntax.is_in, syntax.not_in, infer=always(ty.BOOLEAN))
discrete(isinstance, issubclass, callable, hasattr, infer=always(ty.BOOLEAN), like=(0,))
discrete(np.isscalar, np.iscomplexobj, np.isrealobj, infer=always(ty.BOOLEAN), like=(0,))
discrete(np.allclose, np.array_equal, np.may_share_memory, infer=always(ty.BOOLEAN))
discrete(any, all, np.iterable, infer=always(ty.BOOLEAN))
discrete(int, operator.index, hash, id, infer=always(ty.INTEGER))
discrete(range, infer=always(Type(ty.RANGE)))
discrete(slice, infer=always(Type(ty.SLICE)), total=True)
discrete(type, np.result_type, np.finfo, np.iinfo, infer=always(Type(ty.FOREIGN)), like=(0,))
discrete(print, warnings.warn, infer=NO_VALUE, effect=True)
discrete(syntax.throw, checks.refuse, infer=always(ty.NOTHING), effect=True)
discrete(checks.refuse_if_used, checks.check_copy, infer=NO_VALUE, effect=True)
discrete(checks.check_inexact, checks.check_length, infer=NO_VALUE, effect=True, like=(0,))
discrete(checks.check_real, checks.check_scalar, checks.check_integer, infer=NO_VALUE, effect=True)
discrete(checks.check_container, infer=NO_VALUE, effect=True, like=(0,))
discrete(checks.check_arrays, infer=NO_VALUE, effect=True)
discrete(checks.check_separate, checks.check_array, checks.check_value, infer=NO_VALUE, effect=True)


@define(checks.as_real, always=True)
def _(x):
    return float(x)


def _length(a: Value) -> Type:
    shape = a.type.shape if a.type.only(ty.ARRAY) else None
    if isinstance(shape, frozenset):
        shape = (frozenset({(shape, 0)}),)
    return size_type(shape[0] if shape else None)


def size_type(n: ty.Dim) -> Type:
    return ty.type_of_constant(n) if isinstance(n, int) else ty.INTEGER._replace(size=n)


def _shape(a: Value) -> Type:
    shape = infer.shape_of(a)
    if isinstance(shape, tuple):
        return ty.tuple_of(map(size_type, shape))
    return Type(ty.TUPLE, element=ty.INTEGER, size=shape)


discrete(len, infer=_length, like=(0,))
discrete(np.shape, infer=_shape, like=(0,), total=True, attribute="shape")
discrete(np.ndim, infer=always(ty.INTEGER), like=(0,), total=True, attribute="ndim")
discrete(np.size, infer=always(ty.INTEGER), like=(0,), total=True, attribute="size")


# Containers. The specialiser types these itself, since it tracks what each container holds.
_shares = functools.partial(register, STRUCTURAL, view=True)
_changes = functools.partial(register, STRUCTURAL, writes=True)
_shares(syntax.make_tuple, syntax.make_list, syntax.make_dict, total=True)
_shares(operator.getitem, getattr, syntax.unpack, shadows.part, shadows.closure)
_shares(list, tuple, dict, dict.get, operator.concat, syntax.repeat, shadows.new_record)
_shares(shadows.with_attribute)
_shares(syntax.narrow, MethodType, functools.partial, total=True)
_shares(syntax.alike, total=True, like=(1,))
_changes(operator.setitem, operator.delitem, object.__setattr__, dict.pop, dict.update)
_changes(list.append, list.extend, list.insert, list.pop, list.reverse, list.clear)

# Array elements
_READ = Batching((lambda out, t, index: t[tangents.tangent_index(index)],))
register(MEMORY, syntax.read, infer=infer.indexed, view=True, batch=_READ)
register(MEMORY, syntax.write, syntax.write_add, np.add.at, infer=NO_VALUE, writes=True)


def unchanged(x: Value, *_: Any, **__: Any) -> Type:
    t = infer.as_array(x.type)
    return Type(t.kinds, t.numbers, t.dtype, t.shape)


def derivative_of(x: Value, *_: Any) -> Type:
    """The type of a zero derivative for a value, which may turn out not to be a number."""
    t = x.type
    if not t.kinds & ty.ARRAY:
        return ty.FLOAT
    plain = Type(t.kinds & ty.NUMERIC, t.numbers, t.dtype, t.shape)
    found = infer.promoted(t.shape, infer.typed(plain), inexact=True)
    return (
        infer.array(found)
        if t.only(ty.ARRAY)
        else ty.join(found, ty.FLOAT)._replace(shape=t.shape if t.only(ty.NUMERIC) else None)
    )


def _fitted(g: Value, x: Value) -> Type:
    own, target = unchanged(g), unchanged(x)
    if not own.is_real and target.is_real:
        own = infer.real_part(own) if own.numbers == ty.COMPLEX else own._replace(dtype=None)
        own = own._replace(numbers=ty.REAL)
    elif not own.is_real and target.numbers != ty.COMPLEX:
        own = own._replace(numbers=own.numbers | ty.REAL, dtype=None)
    found = ty.numeric(own.numbers, own.dtype, target.shape)
    return found._replace(kinds=found.kinds | (0 if target.rank else own.kinds & ty.NUMBER))


def _spread(g: Value, x: Value) -> Type:
    own, shape = unchanged(g), infer.shape_of(x)
    kinds = ty.ARRAY if isinstance(shape, tuple) and shape else own.kinds | ty.ARRAY
    return Type(kinds, own.numbers, own.dtype, shape)


discrete(adjoints.zeros, adjoints.zeros_if_set, infer=derivative_of, like=(0,), total=True)
discrete(adjoints.outline, infer=unchanged, like=(0,), total=True)


@linear(unbroadcast, infer=_fitted, like=(1,), view=True, routes=True)
def _(g, a, like):
    return spread(g, a)


@batched(unbroadcast)
def _(out, t, like):
    if tangents.has_rank(t) and tangents.has_rank(like):
        return unbroadcast(t, tangents.blank(like, tangents.count(t)))
    return unbroadcast_tangents(t, like)


@linear(spread, infer=_spread, like=(1,), view=True, repeats=True, routes=True, batch=SPREADS)
def _(g, a, like):
    return unbroadcast(g, a)


def _scalar(x: Value) -> Type:
    return Type(ty.NUMBER | ty.SCALAR, ty.REAL | ty.INT, None, ())


def _seed(seed: Value, like: Value) -> Type:
    return infer.promoted(infer.shape_of(like), like, inexact=True)


# Checks and copies, which leave every number as it is.
_keeps_values = functools.partial(linear, routes=True, batch=KEEPS_VALUES)
discrete(checks.as_factor, infer=unchanged, view=True)


@_keeps_values(checks.as_numeric, infer=unchanged, view=True, batch=CONVERTS)
@_keeps_values(checks.as_scalar, infer=_scalar, effect=True)
@_keeps_values(adjoints.writable, infer=unchanged)
def _(g, a):
    return g


@_keeps_values(adjoints.as_gradient, infer=lambda g, x: unchanged(x), like=(1,))
@_keeps_values(checks.as_seed, infer=_seed, like=(1,), view=True)
def _(g, a, like):
    return g


@linear(adjoints.last_writes, infer=unchanged, like=(1,), selects=True)
def _(g, a, like, index):
    return adjoints.last_writes(g, like, index)


@elementwise(syntax.accumulate, linear_in=("total term",), total=True)
def _(total, term):
    return 1, 1


@elementwise(syntax.scale, linear_in=("derivative", "partial"), total=True)
def _(derivative, partial):
    return partial, derivative


@elementwise(adjoints.where_used, linear_in=("g",), selects=True, total=True)
def _(used, g):
    return None, used != 0


@elementwise(adjoints.drop_discarded, linear_in=("g",), selects=True, total=True)
def _(used, g):
    return None, np.logical_or(used, g == 0)


@elementwise(divide, linear_in=("a",), pole=True, saturates=True)
def _(a, b, out):
    return divide(1, b), -out * divide(1, b)


def library_value(formula, exact):
    """`exact`, with the derivative of `formula`. No generated module calls this."""
    return exact


@elementwise(library_value, linear_in=("formula",), infer=unchanged, total=True)
def _(formula, exact):
    return 1, None


def _gathered(total: Value, term: Value, *path: Value) -> Type:
    return unchanged(total)._replace(dtype=total.type.dtype)


@linear(syntax.accumulate_at, adjoints.scatter_add, wrt="total term", infer=_gathered, routes=True)
def _(g, total, term, *path):
    part = g
    for index in path:
        part = part[index]
    return g, unbroadcast(part, term)


@batched(syntax.accumulate_at)
def _(out, total, term, *path):
    return syntax.accumulate_at(total, term, *each(tangents.tangent_index, path))


@batched(adjoints.scatter_add, applies=lambda total, *_: isinstance(total, np.ndarray))
def _(out, total, term, *path):
    return adjoints.scatter_add(total, term, *each(tangents.tangent_index, path))


# The tangent of an opaque call. It is pure, so it fails only if something reads it.
discrete(checks.no_tangent, infer=lambda x, message: derivative_of(x), like=(0,))
discrete(shadows.shadow, like=(0,))
