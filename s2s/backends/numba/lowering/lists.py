"""Lists that change, whose items are all numbers, all arrays of one shape, or tuples of those.

The items are the rows of an array that grows. The derivative of an item is added to in place from
wherever it is held, so it lives in a *pool*, and the list of derivatives holds its row there.
A list of tuples is a list for each position in them.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from s2s.backends.numba.builder import Scope, test
from s2s.backends.numba.dtypes import DType
from s2s.backends.numba.loops import FLOAT, SMALL, Buffer, Call, Do, Expr, If, Load, literal
from s2s.backends.numba.lowering.components import projected
from s2s.backends.numba.lowering.core import Convertible, Lowering, lowers
from s2s.backends.numba.lowering.positions import position, sliced
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import (
    AXES,
    Array,
    Frozen,
    Items,
    Shape,
    Unsupported,
    is_tuple,
    is_written,
    kind_of,
    shape_of,
)
from s2s.helpers import kernel_math, shadows
from s2s.ir import syntax
from s2s.ir import types as ty


def make_room(k: Lowering, columns: list[Buffer], capacity: Poly, needed: Poly) -> None:
    with k.inside(Scope()) as body:
        k.assign(Load(capacity.atoms[0]), needed * 2)
        for column in columns:
            grown = Call(kernel_math.grown, (Load(column), capacity), column.kind)
            k.emit(Do(grown, target=Load(column)))
    k.emit(If(test(operator.gt, needed, capacity), body))


def trip_number(k: Lowering, depth: int) -> tuple[Poly, Poly] | None:
    """Which trip of how many this is, if the code runs once in each of a loop at that depth.

    That then gives the row to fill, and no count need pass from one trip to the next.
    """
    scope = k.scopes[-1]
    if k.depth != depth + 1 or not scope.trips or scope.trips.step not in (ONE, -ONE):
        return None
    assert scope.counter
    return (Poly.of(scope.counter) - scope.trips.start) * scope.trips.step, scope.trips.count


class Rows:
    """An array that grows by a row at a time. Its first row decides its kind and shape.

    `one_source` says that a single statement adds all the rows, and nothing else changes them.
    """

    def __init__(self, k: Lowering, name: str, one_source: bool = False) -> None:
        self.depth, self.name, self.one_source = k.depth, name, one_source
        self.filler: Scope | None = None  # the loop, if each of its trips adds one row
        self.count, self.capacity = k.variable(ZERO, "count"), k.variable(ZERO, "capacity")
        self.buffer: Buffer | None = None

    def is_complete(self, k: Lowering) -> bool:
        return self.filler is not None and self.filler not in k.scopes

    def length(self, k: Lowering) -> Poly:
        if self.is_complete(k):
            return self.capacity
        length = k.variable(self.count)
        length.atom.low, length.atom.magnitude = ZERO, SMALL
        return length

    def row(self, at: Poly) -> Array:
        if self.buffer is None:
            raise Unsupported("it reads a list ahead of the first addition to it")
        shape = self.buffer.shape[1:]
        return Array(self.buffer, (at, *AXES[: len(shape)]), shape)

    def add(self, k: Lowering, shape: Shape, kind: DType) -> Array:
        trip = trip_number(k, self.depth) if self.one_source and not self.buffer else None
        if self.buffer is None:
            if any(k.home(size) > self.depth for size in shape):
                raise Unsupported("the items of a list vary in size")
            with k.out_at(self.depth):
                self.capacity = k.natural(trip[1]) if trip else self.capacity
                self.buffer = k.empty((self.capacity, *shape), kind).buffer
            self.buffer.name, self.buffer.pinned = self.name, not trip
        k.same_shape(self.buffer.shape[1:], shape)
        at = self.length(k)
        k.assign(Load(self.count.atom), ONE, operator.add)
        if trip:
            self.filler = k.scopes[-1]
            return self.row(trip[0])
        make_room(k, [self.buffer], self.capacity, self.count)
        return self.row(at)


def pooled_zeros(k: Lowering, shape: Shape, holder: ty.Site | None, kind: DType = FLOAT) -> Array:
    """A zero derivative for an item of the lists that are made at one site."""
    key = Rows, holder, kind, len(shape)
    with k.out_at(0):
        if k.recall(key) is None:
            k.remember(key, Rows(k, "pool"))
    zeros = k.recall(key).add(k, shape, kind)
    k.pools.add(zeros.buffer)
    k.fill(zeros, lambda _: literal(0.0))
    return zeros


def _in_pool(pool: Buffer | None, stored: Any) -> Any:
    return Array(pool, (stored, *AXES[: len(pool.shape) - 1]), pool.shape[1:]) if pool else stored


def frozen_item(k: Lowering, source: Frozen, index: Poly) -> Any:
    stored = k.copy(source.items.row(position(k, index, source.items.shape[0])))
    is_list = k.op.result.type.only(ty.LIST | ty.TUPLE)
    return Frozen(stored, source.pool) if is_list else _in_pool(source.pool, stored)


@dataclass(eq=False)
class List(Convertible):
    rows: Rows
    contents: ty.Type
    pool: Buffer | None = None
    columns: tuple[List, ...] = ()  # if its items are tuples, or lists that never change
    is_nested: bool = False  # its items are lists that a loop has finished filling

    def _column(self, k: Lowering, contents: ty.Type) -> List:
        return List(Rows(k, self.rows.name, self.rows.one_source), contents)

    def _by_column(self, k: Lowering, item: tuple[Any, ...]) -> Iterator[tuple[List, Any]]:
        held = self.contents
        if held.cls or self.rows.buffer or held.sites & k.context.changing_lists or not item:
            raise Unsupported("a list holds something other than numbers, arrays and tuples")
        if not self.columns:
            each = ty.join_all([*held.parts(), *(site.contents for site in held.sites)])
            types = held.items if held.only(ty.TUPLE) and held.items else [each] * len(item)
            with k.out_at(self.rows.depth):
                self.columns = type(item)(self._column(k, t) for t in types)
        if len(item) != len(self.columns):
            raise Unsupported("the items of a list vary in size")
        return zip(self.columns, item)

    def _stored(self, k: Lowering, item: Any) -> Any:
        if isinstance(item, List) and item.rows.is_complete(k) and not self.rows.buffer:
            self.is_nested, (item, self.pool) = True, item.frozen(k)
            return item
        if self.columns or self.is_nested or not isinstance(item, Array | Expr):
            raise Unsupported("a list holds something other than numbers, arrays and tuples")
        if not is_written(self.contents):
            return item
        if not isinstance(item, Array) or item.buffer not in k.pools:
            raise Unsupported("a list holds arrays that are written to")
        if self.pool not in (None, item.buffer) or item.index[1:] != AXES[: len(item.shape)]:
            raise Unsupported("a list holds items of other lists")
        self.pool = item.buffer
        return item.index[0]

    def append(self, k: Lowering, item: Any) -> None:
        if is_tuple(item):
            for column, part in self._by_column(k, item):
                column.append(k, part)
            k.assign(Load(self.rows.count.atom), ONE, operator.add)
            return
        item = self._stored(k, item)
        kind = item.kind if self.pool or self.is_nested else kind_of(self.contents)
        k.write(self.rows.add(k, shape_of(item), kind), item)

    def item(self, k: Lowering, at: Poly) -> Any:
        if self.columns:
            return type(self.columns)(column.item(k, at) for column in self.columns)
        stored = k.copy(self.rows.row(at))
        return Frozen(stored, self.pool) if self.is_nested else _in_pool(self.pool, stored)

    def replace(self, k: Lowering, at: Poly, item: Any) -> None:
        if is_tuple(item) and self.columns:
            for column, part in self._by_column(k, item):
                column.replace(k, at, part)
            return
        item, row = self._stored(k, item), self.rows.row(at)
        k.same_shape(row.shape, shape_of(item))
        k.write(row, item)

    def extend(self, k: Lowering, source: Any, cut: slice = slice(None)) -> List:
        """Add the items of a slice of a list or a tuple. A bound past the end makes it give up."""
        if is_tuple(source) and cut == slice(None):
            for item in source:
                self.append(k, item)
            return self
        if not isinstance(source, List):
            raise Unsupported("it makes a list")
        start, step, count = sliced(k, cut, source.rows.length(k))
        with k.loop(count, over_axis=False) as n:
            self.append(k, source.item(k, start + step * n))
        return self

    def tables(self) -> Iterator[Rows]:
        yield self.rows
        for column in self.columns:
            yield from column.tables()

    def remove(self, k: Lowering, at: Poly) -> None:
        """Move the later items down by one."""
        for rows in self.tables():
            if rows.buffer:
                with k.loop(rows.length(k) - 1 - at, over_axis=False) as n:
                    k.write(rows.row(at + n), k.copy(rows.row(at + n + 1)))
            k.assign(Load(rows.count.atom), Poly.of(-1), operator.add)

    def prepend(self, k: Lowering, item: Any) -> None:
        self.append(k, item)
        for rows in (rows for rows in self.tables() if rows.buffer):
            last = rows.length(k) - 1
            new = k.copy(rows.row(last))
            with k.loop(last, over_axis=False) as n:
                k.write(rows.row(last - n), k.copy(rows.row(last - n - 1)))
            k.write(rows.row(ZERO), new)

    def frozen(self, k: Lowering) -> Frozen:
        if self.columns:
            columns, pools = zip(*(column.frozen(k) for column in self.columns))
            if len(set(pools)) > 1:
                raise Unsupported("the items of a list are not all alike")
            across = k.stacked(list(columns))
            return Frozen(k.copy(across.permuted([1, 0, *range(2, len(across.shape))])), pools[0])
        length, first = self.rows.length(k), self.rows.row(ZERO)
        items = Array(first.buffer, AXES[: len(first.index)], (length, *first.shape))
        return Frozen(k.copy(items), self.pool)

    def as_operand(self, k: Lowering) -> Array:
        items, pool = self.frozen(k)
        if pool:
            raise Unsupported("it joins arrays that are written to")
        k.require(items.shape[0] - 1)
        return items


def new_list(k: Lowering, items: Any) -> List:
    sites = k.op.result.type.sites
    one_source = not items and k.op.applies(syntax.make_list)
    one_source &= sites <= k.context.appended_in_one_place
    contents = ty.join_all(site.contents for site in sites)
    made = List(Rows(k, k.op.result.name or "items", one_source), contents)
    for item in items:
        made.append(k, item)
    return made


def copy_of_list(k: Lowering, source: List, cut: slice = slice(None)) -> List:
    return List(Rows(k, k.op.result.name or "items"), source.contents).extend(k, source, cut)


@lowers(syntax.repeat)
def _(k: Lowering, sequence: Any, count: Any) -> List:
    if not (is_tuple(sequence) and len(sequence) == 1 and isinstance(count, Poly)):
        raise Unsupported("it repeats more than one item")
    if not k.op.result.type.only(ty.LIST):
        raise Unsupported("it repeats a tuple")
    made = new_list(k, ())
    with k.loop(k.small(count), over_axis=False):
        made.append(k, sequence[0])
    return made


@lowers(operator.setitem)
def _(k: Lowering, target: Any, index: Any, item: Any) -> None:
    _changing(target, index).replace(k, position(k, index, target.rows.length(k)), item)


def _changing(target: Any, index: Any = ZERO) -> List:
    if not (isinstance(target, List) and isinstance(index, Poly)):
        raise Unsupported("it changes a container other than a list of numbers or arrays")
    return target


@lowers(operator.delitem)
def _(k: Lowering, target: Any, index: Any) -> None:
    _changing(target, index).remove(k, position(k, index, target.rows.length(k)))


@lowers(list.insert)
def _(k: Lowering, target: Any, index: Any, item: Any) -> None:
    if index != ZERO:
        raise Unsupported("it inserts into the middle of a list")
    _changing(target).prepend(k, item)


@lowers(list.extend)
def _(k: Lowering, target: Any, source: Any) -> None:
    _changing(target).extend(k, source)


@lowers(list.clear)
def _(k: Lowering, target: Any) -> None:
    for rows in _changing(target).tables():
        k.assign(Load(rows.count.atom), ZERO)


def take_item(k: Lowering, target: Any, index: Any) -> Any:
    at = position(k, index, _changing(target, index).rows.length(k))
    item = target.item(k, at)
    target.remove(k, at)
    return item


@lowers(shadows.structure)
def structure(k: Lowering, dx: Any) -> Any:
    if is_tuple(dx):
        return Items(structure(k, item) for item in dx)
    return dx.frozen(k) if isinstance(dx, List) else dx


@lowers(shadows.add_into)
def add_into(k: Lowering, dx: Any, g: Any) -> None:
    if is_tuple(dx):
        for n, box in enumerate(dx):
            _add_into(k, box, g[n] if is_tuple(g) else k.array(g).row(Poly.of(n)))
    elif isinstance(dx, List):
        g = k.array(g)
        with k.loop(k.same(dx.rows.length(k), g.shape[0]), over_axis=False) as at:
            add_into(k, dx.item(k, at), g.row(at))
    elif isinstance(dx, Frozen) and dx.pool:
        g, rank = k.array(g), len(dx.items.shape)
        with k.loops(k.same_shape(dx.items.shape, g.shape[:rank]), over_axis=False) as index:
            term = g.view((*index, *AXES), g.shape[rank:])
            _add_into(k, _in_pool(dx.pool, k.variable(dx.items.at(index))), term)
    else:
        _add_into(k, dx, g)


def _add_into(k: Lowering, box: Any, g: Any) -> None:
    if not isinstance(box, Array):
        raise Unsupported("it adds to the derivative of nested containers")
    k.same_shape(box.shape, shape_of(g := k.operand(g)))
    k.write(box, projected(k, g, box), operator.add)
