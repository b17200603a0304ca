"""Sorting, and the statistics of order, for short vectors inside loops.

An element's rank is the number of those that go before it. Counting them needs no branches, and
beats a sort up to about 100 elements. The kernel calls out to NumPy for a longer vector, for NaN,
and for equal elements if their order shows, since NumPy's depends on the processor.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2s.backends.numba.builder import Scope, test
from s2s.backends.numba.loops import FLOAT, INT, Call, Expr, If, literal
from s2s.backends.numba.lowering.calls import call_out
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import choose, real
from s2s.backends.numba.lowering.reductions import along, reduce_axes
from s2s.backends.numba.lowering.shapes import flat_index, ravel
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import (
    AXES,
    Array,
    Shape,
    Unsupported,
    axes_of,
    cast,
    shape_of,
    static,
)
from s2s.helpers import numpy_statistics

LONGEST = 100


def _rank_each(
    k: Lowering, lane: Array, usual: Any, ties: bool, place: Callable[[Poly, Poly], None]
) -> None:
    """Call `place(position, rank)` for each element. Clears `usual` on meeting NaN or a tie."""

    def count(relation: Any, x: Expr, among: Poly) -> Poly:
        return reduce_axes(k, (among,), [0], lambda j: test(relation, lane.at(j), x), INT)

    (length,) = lane.shape
    with k.loop(length, over_axis=False) as position:
        x = k.variable(lane.at([position]))
        rank = count(operator.lt, x, length)
        if ties:
            rank, fine = rank + count(operator.eq, x, position), test(operator.eq, x, x)
        else:
            fine = test(operator.eq, count(operator.eq, x, length), 1)
        k.assign(usual, test(operator.and_, usual, fine))
        place(position, rank)


def _or_numpy(
    k: Lowering, length: Poly, results: Sequence[Array], *steps: Callable[[Any], None]
) -> Any:
    """Fill the results by each step in turn, while all is usual, and else by calling out."""
    if not k.in_loop:
        raise Unsupported("it is as quick in Python")
    op, usual = k.op, k.variable(test(operator.le, length, LONGEST), "usual")
    for step in steps:
        with k.inside(Scope()) as body:
            step(usual)
        k.emit(If(usual, body))
    with k.inside(Scope()) as body:
        (given,) = call_out(k, op)
        for result, value in zip(results, given if len(results) > 1 else [given]):
            if not isinstance(value, Array | Expr):
                raise Unsupported("nothing that is compiled uses its result")
            k.write(result, value)
    k.emit(If(test(operator.not_, usual), body))
    found = tuple(map(k.finished, results))
    return found if len(found) > 1 else found[0]


def _real(a: Array) -> Array:
    if a.kind.is_complex:
        raise Unsupported("it has no compiled form for complex numbers")
    return a


def _sorted_along(k: Lowering, a: Any, axis: Any, ties: bool, gives: Callable[..., Expr]) -> Array:
    """An array that holds, in each element's sorted place, `gives(a, index)`."""
    a, axis = along(k, a, axis)
    result = k.empty(_real(a).shape, k.kind)

    def sort(usual: Any) -> None:
        with k.loops((*a.shape[:axis], *a.shape[axis + 1 :]), over_axis=False) as others:

            def at(position: Poly) -> Shape:
                return (*others[:axis], position, *others[axis:])

            lane = a.view(at(AXES[0]), [a.shape[axis]])
            _rank_each(
                k,
                lane,
                usual,
                ties,
                lambda i, rank: k.assign(result.at(at(rank)), gives(a, at(i), i)),
            )

    return _or_numpy(k, a.shape[axis], [result], sort)


def _is_stable(kind: Any, stable: Any) -> bool:
    if (
        static(kind) not in (None, "stable", "mergesort", "quicksort", "heapsort")
        or kind
        and stable
    ):
        raise Unsupported("one of its options has no compiled form")
    return static(kind) in ("stable", "mergesort") or bool(static(stable))


@lowers(np.sort)
def _(k: Lowering, a: Any, axis: Any = -ONE, kind: Any = None, *, stable: Any = None) -> Array:
    _is_stable(kind, stable)
    return _sorted_along(k, a, axis, True, lambda a, index, _: a.at(index))


@lowers(np.argsort)
def _(k: Lowering, a: Any, axis: Any = -ONE, kind: Any = None, *, stable: Any = None) -> Array:
    return _sorted_along(k, a, axis, _is_stable(kind, stable), lambda a, index, position: position)


@lowers(numpy_statistics.origins)
def _(k: Lowering, a: Any, axis: Any) -> Array:
    return _sorted_along(k, a, axis, False, lambda a, index, _: flat_index(a.shape, index))


# Quantiles of a whole array, by linear interpolation


def _sample(k: Lowering, a: Any, q: Any, axis: Any) -> tuple[Array, Expr]:
    a, q = k.array(a), k.operand(q)
    if shape_of(q) or len(axes_of(axis, len(a.shape))) < len(a.shape) or a.kind != FLOAT:
        raise Unsupported("it has no compiled form")
    sample = ravel(k, a)
    k.require(sample.shape[0] - 1)
    k.check(test(operator.le, 0.0, q))
    k.check(test(operator.le, q, 1.0))
    return sample, cast(q, FLOAT)


def _order(k: Lowering, sample: Array, ties: bool) -> tuple[Array, Callable[[Any], None]]:
    """The positions in sorted order, and the step that finds them."""
    order = k.empty(sample.shape, INT)
    return order, lambda usual: _rank_each(
        k, sample, usual, ties, lambda position, rank: k.assign(order.at([rank]), position)
    )


def _whole_part(k: Lowering, x: Expr) -> Poly:
    return k.variable(Call(int, (x,), INT))


def _quantile(k: Lowering, a: Any, q: Any, axis: Any, mix: Callable[..., Expr]) -> Expr:
    sample, level = _sample(k, a, q, axis)
    (order, sort), result, (length,) = _order(k, sample, True), k.empty((), FLOAT), sample.shape

    def interpolate(_: Any) -> None:
        rank = k.variable(real(operator.mul, length - 1, level))
        low = _whole_part(k, rank)
        high = k.variable(Call(min, (low + 1, length - 1), INT))
        ends = (k.variable(sample.at([k.variable(order.at([at]))])) for at in (low, high))
        k.assign(result.at(()), mix(*ends, k.variable(real(operator.sub, rank, low))))

    return _or_numpy(k, length, [result], sort, interpolate)


def _between(low: Expr, high: Expr, fraction: Expr) -> Expr:
    gap = real(operator.sub, high, low)
    rising = real(operator.add, low, real(operator.mul, gap, fraction))
    falling = real(operator.sub, high, real(operator.mul, gap, real(operator.sub, 1.0, fraction)))
    return choose(test(operator.ge, fraction, 0.5), falling, rising)


def _middle(low: Expr, high: Expr, fraction: Expr) -> Expr:
    return choose(fraction, real(operator.truediv, real(operator.add, low, high), 2.0), low)


lowers(np.median)(lambda k, a, axis=None: _quantile(k, a, literal(0.5), axis, _middle))
lowers(np.quantile)(lambda k, a, q, axis=None: _quantile(k, a, q, axis, _between))


@lowers(np.percentile)
def _(k: Lowering, a: Any, q: Any, axis: Any = None) -> Expr:
    level = q if not isinstance(q, Expr) else k.variable(real(operator.truediv, q, 100.0))
    return _quantile(k, a, level, axis, _between)


@lowers(numpy_statistics.neighbours)
def _(k: Lowering, quantiles: Any, a: Any, q: Any, axis: Any, method: Any, skip_nan: Any) -> Any:
    if shape_of(quantiles) or static(method) != "linear":
        raise Unsupported("it has no compiled form")
    sample, level = _sample(k, a, q, axis)
    (order, sort), gaps = _order(k, sample, False), sample.shape[0] - 1
    results = [k.empty((), kind) for kind in (INT, INT, FLOAT, FLOAT)]

    def locate(_: Any) -> None:
        rank = k.variable(real(operator.mul, gaps, level))
        high = k.variable(Call(min, (_whole_part(k, rank) + 1, gaps), INT))
        low = k.variable(Call(max, (high - 1, ZERO), INT))
        found = order.at([low]), order.at([high]), real(operator.sub, rank, low), gaps
        for result, value in zip(results, found):
            k.assign(result.at(()), value)

    return _or_numpy(k, sample.shape[0], results, sort, locate)
