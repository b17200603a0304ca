"""Operations that make, convert or copy arrays and their derivatives."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.dtypes import DType
from s2s.backends.numba.loops import FLOAT, INT, Expr, Load, literal
from s2s.backends.numba.lowering.components import projected
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import choose, real
from s2s.backends.numba.lowering.lists import List, pooled_zeros
from s2s.backends.numba.lowering.sequences import length, make_range
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.backends.numba.values import (
    Array,
    Items,
    Maybe,
    Shape,
    Unsupported,
    cast,
    element,
    is_tuple,
    is_written,
    shape_of,
    static,
)
from s2s.helpers import adjoints, checks, mapping, shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Op
from s2s.ir.opcodes import Opcode


def sizes_in(k: Lowering, shape: Any) -> Shape:
    """A `shape` argument."""
    sizes = tuple(map(k.as_index, shape if is_tuple(shape) else (shape,)))
    for size in sizes:
        if not isinstance(size, Poly):
            raise Unsupported("a size is not an integer")
        k.require(size)
    return tuple(map(k.small, sizes))


def filled(k: Lowering, shape: Shape, value: Any) -> Any:
    held = k.op.result.type
    if not shape and held.only(ty.ARRAY) and (is_written(held) or not k.op.derived):
        raise Unsupported("it makes an array with no axes")
    k.fit(shape_of(value), shape)
    return k.compute(shape, k.kind, lambda index: element(value, index))


@lowers(np.full)
def full(k: Lowering, shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    return filled(k, sizes_in(k, shape), k.operand(fill_value))


@lowers(np.full_like)
def full_like(k: Lowering, a: Any, fill_value: Any, dtype: Any = None) -> Array:
    return filled(k, shape_of(k.operand(a)), k.operand(fill_value))


def _shadow(k: Lowering, shape: Shape, kind: DType) -> Array:
    """A zero derivative that can be added to in place."""
    sites = k.op.result.type.sites
    holder = next(filter(None, map(k.context.holders.get, sites)), None)
    if holder or not shape:
        return pooled_zeros(k, shape, holder, kind)
    return k.compute(shape, kind, lambda _: ZERO)


def _zeros(k: Lowering, shape: Any, dtype: Any = None) -> Array:
    if k.op.derived and k.kind.is_inexact:
        return _shadow(k, sizes_in(k, shape), k.kind)
    return full(k, shape, literal(False))


def _zeros_like(k: Lowering, a: Any, dtype: Any = None) -> Array:
    return _zeros(k, shape_of(k.operand(a)))


@lowers(np.ones)
def _(k: Lowering, shape: Any, dtype: Any = None) -> Array:
    return full(k, shape, literal(True))


@lowers(np.ones_like)
def _(k: Lowering, a: Any, dtype: Any = None) -> Array:
    return full_like(k, a, literal(True))


@lowers(mapping.room)
def _(k: Lowering, shape: Any, dtype: Any) -> Array:
    room = k.empty(sizes_in(k, shape), k.kind)
    room.buffer.pinned = True  # it may be another kernel that fills it
    return room


lowers(np.zeros, np.empty)(_zeros)
lowers(np.zeros_like, np.empty_like)(_zeros_like)


@lowers(adjoints.zeros, adjoints.zeros_if_set)
def _(k: Lowering, x: Any) -> Any:
    x = x.value if isinstance(x, Maybe) else x
    shape = shape_of(x := k.operand(x))
    return k.compute(shape, x.kind.inexact if shape else FLOAT, lambda _: ZERO)


@lowers(shadows.shadow)
def shadow(k: Lowering, x: Any) -> Any:
    if is_tuple(x):
        return Items(shadow(k, item) for item in x)
    if not isinstance(x, Array | Expr):
        raise Unsupported("it makes the derivative of a container")
    return _shadow(k, shape_of(x), x.kind.inexact)


@lowers(shadows.tangent_of)
def tangent_of(k: Lowering, t: Any, x: Any) -> Any:
    if x is None:
        return None
    if is_tuple(x) and t is None and not is_written(k.op.result.type):
        return Items(tangent_of(k, None, item) for item in x)
    if is_tuple(x):
        raise Unsupported("it makes the derivative of a container")
    tangent, shape = literal(0.0) if t is None else k.operand(t), shape_of(x := k.operand(x))
    k.fit(shape_of(tangent), shape)
    return k.compute(shape, x.kind.inexact, lambda index: element(tangent, index))


@lowers(shadows.take)
def _(k: Lowering, dx: Any, x: Any) -> Any:
    if not isinstance(dx, Array):
        raise Unsupported("a derivative is not an array")
    taken = k.copy(dx)
    k.write(dx, literal(0.0))
    return taken


@lowers(np.eye)
def _(k: Lowering, N: Any, M: Any = None, *, dtype: Any = None) -> Array:
    shape = sizes_in(k, (N, N if M is None else M))
    return k.compute(shape, k.kind, lambda index: test(operator.eq, *index))


@lowers(np.identity)
def _(k: Lowering, n: Any, dtype: Any = None) -> Array:
    return k.compute(sizes_in(k, (n, n)), k.kind, lambda index: test(operator.eq, *index))


def _real_range(k: Lowering, *bounds: Expr) -> Array:
    """As in NumPy, the step is the difference that it makes to the start."""
    start, stop, step = (ZERO, *bounds, ONE) if len(bounds) == 1 else (*bounds, ONE)[:3]
    steps = k.variable(real(operator.truediv, real(operator.sub, stop, start), step))
    k.check(test(operator.lt, 0.0, steps))
    count = k.buffer(INT, name="count")
    k.assign(Load(count), real(np.ceil, steps))
    count.low = ZERO
    gap = k.variable(real(operator.sub, real(operator.add, start, step), start))
    shape = [k.small(Poly.of(count))]
    return k.compute(shape, FLOAT, lambda i: real(operator.add, start, real(operator.mul, *i, gap)))


@lowers(np.arange)
def _(k: Lowering, *bounds: Any, dtype: Any = None) -> Array:
    kinds = {bound.kind if isinstance(bound, Expr) else None for bound in bounds}
    if FLOAT in kinds and kinds <= {FLOAT, INT} and len(bounds) <= 3 and k.kind == FLOAT:
        return _real_range(k, *bounds)
    found = k.copy(k.operand(counted := make_range(k, *bounds)), k.kind)
    rises = k.knows(counted.start) and k.knows(counted.step)
    if rises and k.kind == INT and not is_written(k.op.result.type):
        k.below[found.buffer] = counted.stop
    return found


@lowers(np.linspace)
def _(
    k: Lowering, start: Any, stop: Any, num: Any, endpoint: Any = None, *, dtype: Any = None
) -> Array:
    start, stop, (count,) = k.operand(start), k.operand(stop), sizes_in(k, (num,))
    if isinstance(start, Array) or isinstance(stop, Array) or not k.kind.is_float:
        raise Unsupported("its ends are not real numbers")
    closed = endpoint is None or bool(static(endpoint))
    k.require(count - closed - 1)
    step = k.variable(real(operator.truediv, real(operator.sub, stop, start), count - closed))

    def sample(index: Shape) -> Expr:
        value = real(operator.add, real(operator.mul, index[0], step), start)
        return choose(test(operator.eq, index[0], count - 1), stop, value) if closed else value

    return k.compute([count], k.kind, sample)


@lowers(checks.check_inexact)
def _(k: Lowering, x: Any, message: Any) -> None:
    if not k.operand(x).kind.is_inexact:
        raise Unsupported("it stores a real number among integers")


def _converted(k: Lowering, a: Any) -> Any:
    """A copy in the dtype of the result. NumPy's integers wrap round, where Python's must fit."""
    wraps = k.kind.is_integer and a.kind.is_integer and k.op.args[0].type.only(ty.ARRAY)
    if wraps and shape_of(a):
        return k.compute(a.shape, k.kind, lambda index: cast(a.at(index), k.kind))
    return filled(k, shape_of(a), a)


@lowers(np.array, np.copy, np.ndarray.copy, np.ndarray.astype)
def _(k: Lowering, a: Any, dtype: Any = None) -> Array:
    if isinstance(dtype, str) and len(dtype) == 1 and dtype in "CFAK":
        raise Unsupported("it chooses a memory layout")
    return _converted(k, k.operand(a))


@lowers(np.asarray, np.asanyarray, checks.as_numeric, checks.as_factor)
def _(k: Lowering, a: Any, dtype: Any = None) -> Any:
    a = k.operand(a)
    return a if a.kind == k.kind else _converted(k, a)


@lowers(np.ascontiguousarray)
def _(k: Lowering, a: Any, dtype: Any = None) -> Array:
    if is_written(k.op.result.type):
        raise Unsupported("it depends on the memory layout")
    return _converted(k, k.array(a))


@lowers(np.ndarray.item)
def _(k: Lowering, a: Any) -> Any:
    k.same(product(shape_of(a := k.operand(a))), ONE)
    return k.compute((), k.kind, lambda _: element(a, [ZERO] * len(shape_of(a))))


@lowers(shadows.snapshot, adjoints.writable)
def snapshot(k: Lowering, x: Any) -> Any:
    if isinstance(x, List):
        if x.pool:
            raise Unsupported("it copies a list of arrays that are written to")
        return x.frozen(k)
    if is_tuple(x):
        return type(x)(snapshot(k, item) for item in x)
    return k.copy(x) if isinstance(x, Array) else x


@lowers(adjoints.as_gradient, shadows.shaped_like)
def _(k: Lowering, g: Any, x: Any) -> Any:
    if is_tuple(x):
        raise Unsupported("it rebuilds a container")
    k.same_shape(shape_of(g := k.operand(g)), shape_of(k.operand(x)))
    return filled(k, shape_of(g), projected(k, g, x))


@lowers(checks.as_scalar)
def _(k: Lowering, result: Any) -> Any:
    if shape_of(result := k.operand(result)):
        raise Unsupported("the result is not a number")
    return k.copy(result) if isinstance(result, Array) else result


@lowers(syntax.narrow, syntax.alike)
def _(k: Lowering, value: Any, _: Any) -> Any:
    narrowed = isinstance(value, Maybe) and not k.op.result.type.kinds & ty.NONE
    return k.operand(value) if narrowed else value


def _is_none(k: Lowering, a: Any, b: Any) -> Expr:
    if b is not None:
        raise Unsupported("it compares identities")
    return test(operator.not_, a.is_set) if isinstance(a, Maybe) else literal(a is None)


lowers(operator.is_)(lambda k, a, b: k.variable(_is_none(k, a, b)))
lowers(operator.is_not)(lambda k, a, b: k.variable(test(operator.not_, _is_none(k, a, b))))


@lowers(checks.check_length)
def _(k: Lowering, sequence: Any, count: Any) -> None:
    k.same(length(k, sequence), count)


@lowers(Opcode.LET)
def _(k: Lowering, op: Op) -> list[Any]:
    return [k.value(op.args[0])]


@lowers(Opcode.SECTION)
def _(k: Lowering, op: Op) -> list[Any]:
    return []
