"""Types of the operations that differentiation writes: copies, shadows and conversions."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers import shadows
from s2s.helpers.adjoints import spread, writable, zeros
from s2s.helpers.outside import lazily_in_directions
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import MEMORY, Primitive
from s2s.ir.types import Type
from s2s.passes.specialise.engine import NONE, Handlers, Specialiser
from s2s.passes.specialise.engine.heap import inactive
from s2s.rules import inference
from s2s.rules.core import derivative_of

HANDLERS = Handlers()


def _floating(t: Type) -> Type:
    if not t.numbers & ty.WHOLE:
        return t
    dtype = np.dtype(float) if not t.numbers & ~ty.WHOLE or t.only(ty.NUMBER) else None
    numbers = t.numbers & ~ty.WHOLE | ty.REAL
    return t._replace(
        numbers=numbers,
        dtype=None if numbers & ty.COMPLEX else dtype,
        dtypes=None,
        known=None,
        size=None,
    )


def _copying(function: Any, total: bool) -> None:
    prim = Primitive(function, MEMORY, total=total)

    @HANDLERS.function(function)
    def copy(s: Specialiser, value: Value, /, *rest: Value) -> Value | None:
        t = value.type
        if not t.reachable():
            return value
        if t.varied:
            return s.call(writable, value) if t.only(ty.NUMERIC) else None
        if t.only(ty.NUMERIC):  # it may be a view of an unknown object, but its copy is not
            t = t._replace(sites=frozenset(site for site in t.sites if site.kind == ty.ARRAY))
        copied = s.heap.rebuilt(t, s.key(), inactive, escaped=bool(t.kinds & ty.FOREIGN))
        return s.emit(Opcode.APPLY, [value, *rest], copied, prim=prim)


_copying(shadows.snapshot, total=True)
_copying(shadows.private, total=False)


@HANDLERS.function(syntax.or_zeros)
def _or_zeros(s: Specialiser, derivative: Value, value: Value) -> Value:
    return s.call(zeros, value) if derivative.type.only(ty.NONE) else derivative


@HANDLERS.function(syntax.scale)
def _scale(s: Specialiser, derivative: Value, partial: Value) -> Value | None:
    return s.call(zeros, derivative) if partial.type.only(ty.NONE) else None


_PRECISIONS = {ty.REAL: (np.float64, np.float32), ty.COMPLEX: (np.complex128, np.complex64)}


@HANDLERS.function(syntax.in_precision)
def _in_precision(s: Specialiser, g: Value, value: Value, numbers_too: Value = NONE) -> Value:
    t, single = g.type, value.type.is_single
    if not (t.only(ty.NUMERIC) and t.numbers in _PRECISIONS) or value.type.dtype is None:
        return g
    wanted, other = _PRECISIONS[t.numbers][:: -1 if single else 1]
    dtypes = ty.numpy_dtypes(t)
    unfit = single if dtypes is None else np.dtype(other) in dtypes
    # A factor of 1 rounds nothing, so beside float64 it needs no cast.
    weak = t.kinds & ty.NUMBER and (single or constant(g) != 1)
    if not (unfit or weak and constant(numbers_too)):
        return g
    copies = t.only(ty.ARRAY) and t.dtype is not None and not s.producer(g, spread)
    return s.call(np.ndarray.astype, g, wanted) if copies else s.call(wanted, g)


@HANDLERS.function(stop_gradient)
def _stop_gradient(s: Specialiser, x: Value) -> Value:
    x = _detach(s, x)
    # It holds at every level, so it stays for the outer function to see.
    return s.opaque(stop_gradient, [x], result=x.type) if s.options.nested else x


@HANDLERS.function(syntax.detach)
def _detach(s: Specialiser, x: Value) -> Value:
    if not x.type.varied:
        return x
    # A copy, since a later write must not give the same memory a derivative after all.
    return s.opaque(shadows.snapshot, [x], result=s.heap.rebuilt(x.type, s.key(), inactive))


def _as_array(t: Type) -> Type:
    found = derivative_of(inference.typed(t)) if t.kinds & ty.ARRAY else _floating(t)
    return Type(ty.ARRAY, found.numbers, found.dtype, t.shape)


@HANDLERS.function(shadows.shadow)
def _shadow(s: Specialiser, x: Value) -> Value:
    t = x.type
    if t.only(ty.NUMERIC):
        if t.is_scalar and t.is_real:
            return s.call(np.zeros, ())
        return s.raw(shadows.shadow, [x], s.complete(_as_array(t)))
    row = s.producer(x, syntax.make_list) if s.options.for_kernels and not t.written else None
    if row and all(item.type.is_scalar for item in row.args):
        return s.call(syntax.make_list, *(s.call(shadows.shadow, item) for item in row.args))
    return s.raw(shadows.shadow, [x], s.heap.unknown(s.key()))


@HANDLERS.function(syntax.alike)
def _alike(s: Specialiser, derivative: Value, value: Value) -> Value:
    t, own = value.type, derivative.type
    if own.only(ty.NUMERIC) or not t.only(ty.NUMERIC):
        return derivative
    found = _floating(Type(t.kinds | ty.ARRAY, t.numbers | ty.REAL, None, t.shape))
    if t.shape == ():
        found = found._replace(kinds=ty.NUMERIC)
    found = found._replace(sites=own.sites, active=own.varied)
    return s.raw(syntax.alike, [derivative, value], found)


def _helper(function: Any, *, writes: bool, result: Any) -> None:
    @HANDLERS.function(function)
    def call(s: Specialiser, *args: Value) -> Value | None:
        if any(arg.type.varied for arg in args):
            return None
        t = result(s, *args)
        if writes:
            s.heap.write(args[0].type.reachable())
        return s.opaque(function, args, writes=writes, result=t)


def _adjoint(s: Specialiser, shadow: Value, x: Value) -> Type:
    t = x.type
    if not t.kinds & ty.NUMERIC:
        return ty.FLOAT
    exact = t.only(ty.NUMERIC)
    found = _floating(ty.numeric(t.numbers, t.dtype, t.shape if exact else None))
    return s.complete(found if exact else ty.join(found, ty.FLOAT))


def _anything(s: Specialiser, *args: Value) -> Type:
    return s.heap.unknown(s.key())


def _tangent(s: Specialiser, t: Value, x: Value, *_: Value) -> Type:
    if not x.type.only(ty.NUMERIC):
        return _anything(s)
    found = _adjoint(s, t, x)
    # An array's tangent is an array even with no axes, since it may be written to.
    return s.complete(found._replace(kinds=found.kinds | x.type.kinds & ty.ARRAY))


_helper(lazily_in_directions, writes=False, result=_anything)
_helper(shadows.add_into, writes=True, result=lambda *_: NONE.type)
_helper(shadows.take, writes=True, result=_adjoint)
_helper(shadows.gather, writes=True, result=_anything)
_helper(shadows.shaped_like, writes=False, result=_anything)
_helper(shadows.seed, writes=False, result=_tangent)
_helper(shadows.structure, writes=False, result=lambda s, dx: dx.type)
_helper(shadows.tangent_of, writes=False, result=_tangent)
