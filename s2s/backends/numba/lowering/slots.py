"""Where a value lives when it has several sources: the branches of an `if`, or a loop's trips."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from s2s.backends.numba.dtypes import DType
from s2s.backends.numba.loops import INT, Buffer, Do, Expr, Load, literal
from s2s.backends.numba.lowering.core import Lowering
from s2s.backends.numba.polynomial import ZERO, Poly
from s2s.backends.numba.values import (
    AXES,
    Array,
    Maybe,
    Unsupported,
    as_variable,
    is_tuple,
    is_written,
    kind_of,
    shape_of,
)
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND


def _can_hold(kind: DType, given: DType) -> bool:
    return kind.is_inexact or kind.holds(given) or kind.is_integer and given.is_integer


@dataclass
class Slot:
    """Holds a value that is the same from every source, such as an array that is added to."""

    value: Any

    def hold(self, k: Lowering, value: Any) -> Any:
        """The value, safe from what is put in other slots meanwhile."""
        return value

    def put(self, k: Lowering, value: Any) -> None:
        if value is not UNBOUND and value != self.value:
            raise Unsupported("a variable holds different kinds of thing at different times")

    def buffers(self) -> Iterator[Buffer]:
        return iter(())


@dataclass
class Copied(Slot):
    """Holds a number, or an array that nothing writes to, in a buffer of its own."""

    place: Array = field(kw_only=True)

    def hold(self, k: Lowering, value: Any) -> Any:
        return k.copy(value) if isinstance(value, Array | Expr) else value

    def put(self, k: Lowering, value: Any) -> None:
        kind = self.place.kind
        if value is UNBOUND:
            value = literal(math.nan if kind.is_inexact else False)
        elif not (isinstance(value, Array | Expr) and _can_hold(kind, value.kind)):
            raise Unsupported("a variable holds different kinds of thing at different times")
        else:
            k.same_shape(self.place.shape, shape_of(value))
        k.fill(self.place, value.at if isinstance(value, Array) else lambda _: value)

    def buffers(self) -> Iterator[Buffer]:
        yield self.place.buffer


@dataclass
class Reference(Slot):
    """Names an array, or a row of one, that lives elsewhere. With `sizes`, its shape may vary."""

    sizes: Sequence[Buffer] = ()

    def hold(self, k: Lowering, value: Any) -> Any:
        if value is UNBOUND:
            return value
        shape = [k.variable(n) for n in shape_of(value)] if self.sizes else shape_of(value)
        held = type(self)(Array.of(k.buffer(self.value.kind, shape)))
        held.point(k, value)
        return held.value

    def put(self, k: Lowering, value: Any) -> None:
        if value is UNBOUND:
            value = k.empty([ZERO] * len(self.value.shape), self.value.kind)
            Reference.point(self, k, value)  # it has no elements to copy
        else:
            if not self.sizes:
                k.same_shape(self.value.shape, shape_of(value))
            self.point(k, value)
        for size, given in zip(self.sizes, value.shape):
            k.assign(Load(size), given)

    def point(self, k: Lowering, value: Any) -> None:
        own = self.value.buffer
        if not isinstance(value, Array) or (len(value.shape), value.kind) != (
            len(own.shape),
            own.kind,
        ):
            raise Unsupported("a variable holds different kinds of thing at different times")
        row, leading = Array.of(value.buffer), value.index[: len(value.index) - len(value.shape)]
        for position in leading:
            row = row.row(position)
        on_axis = any(Poly.of(atom) in AXES for position in leading for atom in position.atoms)
        moves = leading and value.buffer in k.pools  # a pool is copied when it grows
        if row != value or on_axis or moves or not value.shape:
            raise Unsupported("a variable holds different views of an array that is written to")
        own.share_memory(value.buffer)
        k.emit(Do(Load(value.buffer, leading), target=Load(own)))

    def buffers(self) -> Iterator[Buffer]:
        yield from (self.value.buffer, *self.sizes)


@dataclass
class Resized(Reference):
    """Holds copies of arrays of various shapes."""

    def point(self, k: Lowering, value: Any) -> None:
        super().point(k, k.copy(value, self.value.kind) if isinstance(value, Array) else value)


@dataclass
class Several(Slot):
    slots: Sequence[Slot] = ()

    def _paired(self, value: Any) -> Iterator[tuple[Slot, Any]]:
        items = [UNBOUND] * len(self.slots) if value is UNBOUND else value
        if value is not UNBOUND and not (is_tuple(value) and len(value) == len(self.slots)):
            raise Unsupported("a variable holds different kinds of thing at different times")
        return zip(self.slots, items)

    def hold(self, k: Lowering, value: Any) -> Any:
        return tuple(slot.hold(k, item) for slot, item in self._paired(value))

    def put(self, k: Lowering, value: Any) -> None:
        for slot, item in self._paired(value):
            slot.put(k, item)

    def buffers(self) -> Iterator[Buffer]:
        for slot in self.slots:
            yield from slot.buffers()


@dataclass
class Optional(Several):
    """Holds whether there is a value, and the value."""

    def _paired(self, value: Any) -> Iterator[tuple[Slot, Any]]:
        if not isinstance(value, Maybe):
            is_set = value is not None and value is not UNBOUND
            value = Maybe(literal(is_set), value if is_set else UNBOUND)
        return zip(self.slots, value)

    def hold(self, k: Lowering, value: Any) -> Any:
        return Maybe(*super().hold(k, value))


def slot_for(k: Lowering, held: ty.Type, like: Any, same_shape: bool) -> Slot:
    """A slot for values of a type, of which `like` is one unless it is UNBOUND."""
    if held.only(ty.TUPLE) and held.items and (like is UNBOUND or is_tuple(like)):
        items = [UNBOUND] * len(held.items) if like is UNBOUND else like
        slots = [slot_for(k, *pair, same_shape) for pair in zip(held.items, items)]
        return Several(tuple(slot.value for slot in slots), slots)
    if held.only(ty.NUMERIC | ty.NONE) and held.kinds & ty.NONE and held.kinds & ty.NUMERIC:
        inner = like.value if isinstance(like, Maybe) else UNBOUND if like is None else like
        slots = [
            slot_for(k, ty.BOOLEAN, UNBOUND, True),
            slot_for(k, held._replace(kinds=held.kinds & ty.NUMERIC), inner, same_shape),
        ]
        return Optional(Maybe(slots[0].value, slots[1].value), slots)
    if not held.only(ty.NUMERIC):
        return Slot(like)
    kind, rank = kind_of(held), held.rank if like is UNBOUND else len(shape_of(like))
    if rank is None or not rank and is_written(held):
        raise Unsupported("the rank of a value varies")
    same_shape &= like is not UNBOUND
    if not rank or same_shape and not is_written(held):
        place = k.empty(shape_of(like), kind if rank else as_variable(kind))
        return Copied(k.finished(place), place=place)
    if same_shape:
        return Reference(Array.of(k.buffer(kind, like.shape)))
    sizes = [Buffer(None, INT, depth=k.depth, low=ZERO) for _ in range(rank)]
    array = Array.of(k.buffer(kind, list(map(Poly.of, sizes))))
    return (Reference if is_written(held) else Resized)(array, sizes)
