"""Convolution, polynomials and interpolation."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.loops import FLOAT, INT, Call, Do, Expr, Load, literal
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import add, choose, multiply, real
from s2s.backends.numba.lowering.rearranging import flip
from s2s.backends.numba.lowering.reductions import reduce_axes
from s2s.backends.numba.lowering.shapes import flat_index
from s2s.backends.numba.polynomial import ONE, ZERO, Poly, product
from s2s.backends.numba.values import Array, Shape, Unsupported, element, shape_of
from s2s.helpers import kernel_signals, numpy_polynomials, numpy_products


def _vector(k: Lowering, value: Any) -> Array:
    if len(shape_of(value := k.operand(value))) != 1:
        raise Unsupported("its operand is not a vector")
    return k.array(value)


def _convolve(k: Lowering, a: Array, v: Array, start: Poly, length: Poly) -> Array:
    if not k.kind.is_inexact:
        raise Unsupported("it convolves integers")
    for operand in (a, v):
        k.require(operand.shape[0] - 1)
    first, second = (Load(k.copy(operand, k.kind).buffer) for operand in (a, v))
    out = k.empty((length,), k.kind)
    call = Call(kernel_signals.convolve_from, (first, second, start, Load(out.buffer)), k.kind)
    k.emit(Do(call, (out.buffer,), span=k.span))
    return out


def _first_kept(k: Lowering, a: Array, v: Array, length: Poly) -> Poly:
    """Every mode keeps the middle of the full convolution."""
    return k.size(operator.floordiv, a.shape[0] + v.shape[0] - 1 - length, Poly.of(2))


@lowers(np.convolve)
def _(k: Lowering, a: Any, v: Any, mode: Any = "full") -> Array:
    a, v = _vector(k, a), _vector(k, v)
    both, longer = a.shape[0] + v.shape[0], k.size(max, a.shape[0], v.shape[0], low=ZERO)
    lengths = {"full": both - 1, "same": longer, "valid": longer * 2 - both + 1}
    if mode not in lengths:
        raise Unsupported("its mode is not known")
    return _convolve(k, a, v, _first_kept(k, a, v, lengths[mode]), lengths[mode])


@lowers(numpy_products.convolved)
def _(k: Lowering, g: Any, a: Any, v: Any) -> Array:
    g, a, v = (_vector(k, operand) for operand in (g, a, v))
    start = v.shape[0] - 1 - _first_kept(k, a, v, g.shape[0])
    return _convolve(k, g, flip(k, v), start, a.shape[0])


# Polynomials


@lowers(np.polyval)
def _(k: Lowering, p: Any, x: Any) -> Any:
    p, x, kind = _vector(k, p), k.operand(x), k.kind
    if not kind.is_inexact:
        raise Unsupported("it works on integers")
    y = k.empty(shape_of(x), kind)
    k.fill(y, lambda _: literal(0.0))
    with k.loop(p.shape[0], over_axis=False) as n:
        k.fill(y, lambda i: add(kind, multiply(kind, y.at(i), element(x, i)), p.at([n])))
    return k.finished(y)


@lowers(numpy_polynomials.moments)
def _(k: Lowering, g: Any, x: Any, count: Poly) -> Array:
    g, x, kind = k.operand(g), k.operand(x), k.kind
    shape = k.broadcast(shape_of(g), shape_of(x))
    term, sums = k.empty(shape, kind), k.empty((count,), kind)
    k.fill(term, lambda i: element(g, i))
    with k.loop(count, over_axis=False) as n:
        k.assign(sums.at([count - 1 - n]), reduce_axes(k, shape, range(len(shape)), term.at, kind))
        k.fill(term, lambda i: multiply(kind, term.at(i), element(x, i)))
    return sums


# Tables


def _finite_copy(k: Lowering, value: Any) -> Load:
    """The elements in a row. NumPy has ways of its own with inf and NaN, so those go to it."""
    shape = shape_of(value)
    if not value.kind.is_float:
        raise Unsupported("it does not search among real numbers")
    row = k.empty((product(shape),), FLOAT)
    with k.loops(shape) as index:
        k.assign(row.at([flat_index(shape, index)]), element(value, index))
    k.check(test(math.isfinite, reduce_axes(k, row.shape, [0], row.at, FLOAT)))
    return Load(row.buffer)


def _places(k: Lowering, table: Array, values: Any, right: bool) -> Array:
    """Where each value belongs in the table, as a row."""
    found = k.empty((product(shape_of(values)),), INT)
    args = _finite_copy(k, table), _finite_copy(k, values), literal(right), Load(found.buffer)
    k.emit(Do(Call(kernel_signals.bisect, args, INT), (found.buffer,), span=k.span))
    return found


@lowers(np.searchsorted)
def _(k: Lowering, a: Any, v: Any, side: Any = "left") -> Any:
    if side not in ("left", "right"):
        raise Unsupported("its side is not known")
    shape = shape_of(v := k.operand(v))
    found = _places(k, _vector(k, a), v, side == "right")
    return k.compute(shape, INT, lambda index: found.at([flat_index(shape, index)]))


@lowers(np.interp)
def _(k: Lowering, x: Any, xp: Any, fp: Any) -> Any:
    x, xp, fp = k.operand(x), _vector(k, xp), _vector(k, fp)
    count, shape = k.same(xp.shape[0], fp.shape[0]), shape_of(x)
    k.require(count - 2)
    for table in (xp, fp):
        _finite_copy(k, table)
    lows = _places(k, xp.part(0, ONE, count - 2), x, right=True)

    def value(index: Shape) -> Expr:
        low, point = k.variable(lows.at([flat_index(shape, index)]), "low"), element(x, index)
        rise, run = (real(operator.sub, t.at([low + 1]), t.at([low])) for t in (fp, xp))
        along = real(operator.sub, point, xp.at([low]))
        step = real(operator.mul, real(operator.truediv, rise, run), along)
        inside = real(operator.add, step, fp.at([low]))
        inside = choose(test(operator.lt, point, xp.at([ZERO])), fp.at([ZERO]), inside)
        return choose(test(operator.ge, point, xp.at([count - 1])), fp.at([count - 1]), inside)

    return k.compute(shape, FLOAT, value)
