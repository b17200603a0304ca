"""Broadcasting along an axis that may turn out to have length 1, as `p[2:]` does if p has three.

A kernel takes any other two sizes that meet to be equal, which lets it fuse their loops.
"""

from __future__ import annotations

import operator
from typing import Any

from s2s.backends.numba.builder import Builder, Scope, test
from s2s.backends.numba.loops import If, literal
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import AXES, Array, Shape, resized, shape_of


def _doubtful_axes(k: Builder, part: Shape, whole: Shape) -> list[tuple[int, Poly]]:
    """The axes of `part` that may be stretched, each with the size that it then has."""
    pairs = zip(reversed(range(len(part))), reversed(whole))
    return [
        (axis, size)
        for axis, size in pairs
        if part[axis] in k.may_be_one and size != ONE and size not in k.may_be_one
        if not k.are_equal([part[axis]], [size])
        and not (part[axis] - size).substitute(k.solved).constant
    ]


def _repeated(a: Array, axis: int, size: Poly) -> Array:
    """A view that shows the first element along an axis many times."""
    index = [ZERO if n == axis else AXES[n] for n in range(len(a.shape))]
    return a.view(index, resized(a.shape, axis, size))


def _branch(k: Builder, short: Array, long: Array, axis: int, is_sum: bool) -> None:
    """Copy one array to the other if their sizes are equal. Else the short one has length 1."""
    own, size = short.shape[axis], long.shape[axis]
    equal = test(operator.eq, own, size)
    k.check(test(operator.or_, equal, test(operator.eq, own, 1)))
    arms = []
    for view in (short.part(axis, ZERO, size), _repeated(short, axis, size)):
        with k.inside(Scope()) as body:
            k.fill(*((view, long.at, operator.add) if is_sum else (long, view.at)))
        arms.append(body)
    k.emit(If(equal, *arms))


def stretch(k: Builder, value: Any, shape: Shape) -> Any:
    """The value, with each such axis as long as it is in the shape."""
    for axis, size in _doubtful_axes(k, shape_of(value), shape):
        long = k.empty(resized(value.shape, axis, size), value.kind)
        _branch(k, value, long, axis, is_sum=False)
        value = long
    return value


def stretch_together(k: Builder, operands: tuple[Any, ...]) -> tuple[Any, ...]:
    for other in operands:
        operands = tuple(stretch(k, x, shape_of(other)) for x in operands)
    return operands


def shrink(k: Builder, g: Any, shape: Shape) -> Any:
    """The transpose of `stretch`: g, summed along each such axis of the shape."""
    for axis, _ in _doubtful_axes(k, shape, shape_of(g)):
        at = axis + len(g.shape) - len(shape)
        short = k.compute(resized(g.shape, at, shape[axis]), g.kind.inexact, lambda _: literal(0.0))
        _branch(k, short, g, at, is_sum=True)
        g = short
    return g
