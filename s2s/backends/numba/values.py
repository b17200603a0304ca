"""What the values of the IR become in a kernel.

A number is an expression that costs nothing to repeat. Tuples, slices, ranges and views exist
only while the kernel is written.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from s2s.backends.numba.dtypes import COMPLEX, PLAIN, DType
from s2s.backends.numba.dtypes import widest as widest
from s2s.backends.numba.loops import (
    BOOL,
    FLOAT,
    INT,
    Buffer,
    Call,
    Expr,
    Literal,
    Load,
    literal,
)
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.ir import types as ty
from s2s.ir.nodes import Op

Shape = tuple[Poly, ...]
DTYPES = {kind: kind.numpy.type for kind in DType}
CASTS = DTYPES | {BOOL: bool, INT: int, FLOAT: float, COMPLEX: complex}
_AXES = [Buffer(None, INT) for _ in range(64)]
AXES = tuple(map(Poly.of, _AXES))  # they stand for the indices of a view


class Unsupported(Exception):
    """The operation has to run as Python. The message says why."""

    op: Op | None = None


class TryAgain(Exception):
    """Something has been learnt that an earlier step needed to know."""


@dataclass(frozen=True)
class Array:
    """A view of a buffer: `index` gives the buffer's indices in terms of AXES."""

    buffer: Buffer
    index: Shape
    shape: Shape
    component: Any = None  # np.real or np.imag, for that part of each complex element

    @staticmethod
    def of(buffer: Buffer) -> Array:
        return Array(buffer, AXES[: len(buffer.shape)], buffer.shape)

    @property
    def kind(self) -> DType:
        return self.buffer.kind.real if self.component else self.buffer.kind

    @property
    def is_whole(self) -> bool:
        return self == Array.of(self.buffer)

    def _position(self, index: Sequence[Poly]) -> Shape:
        values = dict(zip(_AXES, index))
        return tuple(position.substitute(values) for position in self.index)

    def at(self, index: Sequence[Poly]) -> Any:
        """An element, to read or to assign to."""
        whole = Load(self.buffer, self._position(index))
        return Call(self.component, (whole,), self.kind) if self.component else whole

    def view(self, index: Sequence[Poly], shape: Sequence[Poly]) -> Array:
        """The array whose element at AXES is this one's at `index`."""
        return replace(self, index=self._position(index), shape=tuple(shape))

    def permuted(self, order: Sequence[int]) -> Array:
        index = [AXES[order.index(axis)] for axis in range(len(order))]
        return self.view(index, [self.shape[axis] for axis in order])

    def turned(self) -> Array:
        """Each matrix of a stack, transposed. A single matrix is a stack with no leading axes."""
        rank = len(self.shape)
        return self.permuted([*range(rank - 2), rank - 1, rank - 2])

    def row(self, position: Poly) -> Array:
        return self.view((position, *AXES), self.shape[1:])

    def part(self, axis: int, start: Poly, count: Poly) -> Array:
        index = list(AXES[: len(self.shape)])
        index[axis] += start
        return self.view(index, (*self.shape[:axis], count, *self.shape[axis + 1 :]))


def order_in_memory(*values: Any) -> list[int] | None:
    """The axes from slowest to fastest, if all the full arrays here are transposed alike."""
    rank = max(len(shape_of(value)) for value in values)
    arrays = (x for x in values if len(shape_of(x)) == rank > 1 and ONE not in x.shape)
    orders = {
        tuple(map(AXES.index, x.index)) for x in arrays if Counter(x.index) == Counter(AXES[:rank])
    }
    order = list(orders.pop()) if len(orders) == 1 else []
    return None if order == sorted(order) else order


def in_turn(index: Sequence[Poly], order: Sequence[int]) -> Shape:
    """An index whose positions are for these axes, with those in rising order."""
    return tuple(index[order.index(axis)] for axis in sorted(order))


def restored(array: Any, order: Sequence[int]) -> Any:
    """An array whose axes stand for these, with them in rising order."""
    return array.permuted([order.index(axis) for axis in sorted(order)]) if order else array


@dataclass(frozen=True)
class Range:
    start: Poly
    stop: Poly
    step: Poly
    count: Poly  # negative counts as zero


class Items(tuple[Any, ...]):
    """A list that never changes."""


class Maybe(NamedTuple):
    """A value, or else None."""

    is_set: Expr
    value: Any


class Frozen(NamedTuple):
    """A list as it was at one moment. A list of lists has an axis for each level."""

    items: Array  # with a pool, it holds the row there of each
    pool: Buffer | None = None


def is_tuple(value: Any) -> bool:
    return type(value) in (tuple, Items)


def buffers_of(value: Any) -> Iterator[Buffer]:
    """All that a kernel value refers to, each after the atoms of its shape."""
    if isinstance(value, Poly):
        yield from (atom for atom in value.atoms if Poly.of(atom) not in AXES)
    elif isinstance(value, Array | Load):
        yield from buffers_of((value.index, getattr(value, "shape", ()), value.buffer.shape))
        yield value.buffer
    elif is_tuple(value) or isinstance(value, Maybe | Frozen):
        for item in value:
            yield from buffers_of(item)


def shape_of(value: Any) -> Shape:
    return value.shape if isinstance(value, Array) else ()


def resized(shape: Shape, axis: int, size: Poly) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def stretched(shape: Shape, index: Sequence[Poly]) -> list[Poly]:
    """The index into an array of this shape, as broadcasting aligns it."""
    own = index[len(index) - len(shape) :]
    return [ZERO if size == ONE else position for size, position in zip(shape, own)]


def element(value: Any, index: Sequence[Poly]) -> Expr:
    return value.at(stretched(value.shape, index)) if isinstance(value, Array) else value


def fixed_value(expr: Any) -> Any:
    """The number that a constant holds, or else None."""
    return expr.value if isinstance(expr, Literal) else getattr(expr, "constant", None)


def cast(expr: Expr, kind: DType) -> Expr:
    """Convert a number as `astype` does, so that an integer that does not fit wraps round."""
    if expr.kind == kind:
        return expr
    if expr.kind.is_complex and not kind.is_complex and kind != BOOL:
        raise Unsupported("it has no compiled form for complex numbers")
    if fixed_value(expr) is not None and not (kind.is_integer and expr.kind.is_inexact):
        return literal(fixed_value(expr), kind)
    # Numba's `int` and `float` would leave a narrower number as it is.
    plain = expr.kind in (INT, FLOAT)
    return Call(CASTS[kind] if plain else DTYPES[kind], (expr,), kind)


def as_variable(kind: DType) -> DType:
    """The dtype in which a single number is held."""
    return INT if kind.is_narrow else kind


def static(value: Any) -> Any:
    """The Python constant that an argument such as `axis` holds."""
    if is_tuple(value):
        return tuple(map(static, value))
    if isinstance(value, Literal):
        return value.value
    if isinstance(value, Poly) and value.constant is not None:
        return value.constant
    if isinstance(value, Expr | Array):
        raise Unsupported("an option is not a constant")
    return value


def axes_of(axis: Any, rank: int) -> list[int]:
    """An `axis` argument as positions. None stands for them all."""
    given = static(axis)
    axes = range(rank) if given is None else given if is_tuple(given) else (given,)
    valid = all(type(k) is int and -rank <= k < rank for k in axes)
    if not valid or len({k % rank for k in axes}) < len(axes):
        raise Unsupported("an axis is out of range")
    return [k % rank for k in axes]


_PYTHON_KINDS = {ty.BOOL: BOOL, ty.INT: INT, ty.REAL | ty.ROOT: FLOAT, ty.COMPLEX: COMPLEX}


def _named(dtype: np.dtype[Any]) -> DType:
    if not (dtype.isnative and dtype.name in DTYPES):
        raise Unsupported(f"it works on {dtype}")
    return DType(dtype.name)


def kind_of(held: ty.Type) -> DType:
    """The dtype that holds any value of a type."""
    dtypes = ty.numpy_dtypes(held)
    if not held.only(ty.NUMERIC) or dtypes is None and held.numbers == ty.EVERY_NUMBER:
        raise Unsupported("a value is not known to be a number or an array")
    if held.dtype is not None:
        return _named(held.dtype)
    kinds = set(map(_named, dtypes or ()))
    if kinds == {DType.UINT64} and not held.numbers & ~ty.WHOLE:
        return DType.UINT64  # a Python integer is checked to fit
    if dtypes is None or held.kinds & ty.NUMBER:
        kinds.update(kind for numbers, kind in _PYTHON_KINDS.items() if held.numbers & numbers)
    kind = widest(*kinds)
    if kind.is_inexact and not held.numbers & ~ty.WHOLE:
        raise Unsupported("an integer is signed at some times and unsigned at others")
    return kind


def is_held_wider(held: ty.Type) -> bool:
    """Whether the dtype varies from path to path, and in more than being whole or not."""
    if not (held.kinds & ty.NUMERIC and held.only(ty.NUMERIC | ty.NONE)) or held.dtype is not None:
        return False
    if held.numbers & ty.COMPLEX and (held.numbers != ty.EVERY_NUMBER or held.dtypes):
        return True
    return any(dtype.name not in PLAIN for dtype in held.dtypes or ())


def wrapping_kinds(held: ty.Type) -> list[DType]:
    """The dtypes at whose bounds an integer wraps round on some paths, and not on others."""
    dtypes = held.dtypes if is_held_wider(held) else None
    return sorted(_named(d) for d in dtypes or () if d.kind in "iu" and d.name != INT)


def may_be_real(held: ty.Type) -> bool:
    """Whether a value that a kernel holds as a complex number is real on some paths."""
    return bool(held.numbers & ty.COMPLEX) and held.numbers != ty.COMPLEX


def could_mislead(held: ty.Type) -> bool:
    """Whether the wider dtype in which a value is held could change more than the rounding."""
    return is_held_wider(held) and (bool(wrapping_kinds(held)) or may_be_real(held))


def as_given_back(held: ty.Type) -> Any:
    """The class of a number that leaves a kernel. If it varies, any that it may have will do."""
    kind = kind_of(held)
    return (CASTS if held.kinds & ty.NUMBER and is_held_wider(held) else DTYPES)[kind]


def as_received(held: ty.Type) -> tuple[Any, ty.Type]:
    """How Python converts a value for a kernel, if it must, and the type that this gives."""
    if held.only(ty.LIST | ty.TUPLE) and held.items is None and not is_written(held):
        items = ty.join_all([*(site.contents for site in held.sites), *held.parts()])
        if items.is_scalar and items.numbers in (ty.INT, ty.REAL) and items.dtype is not None:
            return np.array, ty.numeric(items.numbers, items.dtype, (None,))
    if held.only(ty.ARRAY) and held.rank and is_held_wider(held) and not is_written(held):
        return DTYPES[kind_of(held)], held._replace(dtype=kind_of(held).numpy)
    if not held.only(ty.NUMERIC) or held.shape != ():
        return None, held
    if held.kinds & ty.ARRAY and is_written(held):  # the derivative of an item of a container
        return np.asarray, held._replace(kinds=ty.ARRAY)
    kind = as_variable(kind_of(held))
    exact = held.is_scalar and held.dtype == DTYPES[kind] and not held.numbers & ty.ROOT
    exact &= kind in (BOOL, INT, FLOAT) and not is_held_wider(held)
    return None if exact else CASTS[kind], held._replace(kinds=ty.NUMBER, dtype=kind.numpy)


def is_written(held: ty.Type) -> bool:
    return any(site.written for site in held.reachable())
