"""Saved values. A tape becomes one preallocated array, a *column*, for each value on it."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field, replace
from typing import Any

from s2s.backends.numba.builder import Scope
from s2s.backends.numba.loops import INT, Buffer, Call, Do, Expr, Literal, Load
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.lists import List, copy_of_list, make_room, take_item, trip_number
from s2s.backends.numba.lowering.sequences import make_list
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import (
    AXES,
    Array,
    Frozen,
    Maybe,
    Range,
    Unsupported,
    buffers_of,
    is_tuple,
    is_written,
)
from s2s.helpers import adjoints
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Var

Renaming = dict[Buffer, Buffer]


def _renamed(value: Any, names: Renaming) -> Any:
    """A kernel value, with other buffers and atoms."""
    if isinstance(value, Poly):
        return value.substitute(
            {atom: Poly.of(names[atom]) for atom in value.atoms if atom in names}
        )
    if isinstance(value, Array | Load):
        parts = {"shape": _renamed(value.shape, names)} if isinstance(value, Array) else {}
        index, buffer = _renamed(value.index, names), names.get(value.buffer, value.buffer)
        return replace(value, buffer=buffer, index=index, **parts)
    if isinstance(value, Maybe | Frozen):
        return type(value)(*_renamed(tuple(value), names))
    return type(value)(_renamed(item, names) for item in value) if is_tuple(value) else value


@dataclass(eq=False)
class Tape:
    depth: int  # what keeps one value at this depth need not be saved
    top: Buffer
    row: Buffer  # stands, in `entry`, for the row that is read
    entry: Any = None  # the saved value, in terms of the columns
    columns: list[Buffer] = field(default_factory=list)
    numbers: Renaming = field(default_factory=dict)  # the column of each variable in `entry`
    arrays: Renaming = field(default_factory=dict)  # the list of each array that is kept whole
    holds_written: bool = False
    trips: Poly | None = None  # of the one loop that fills it, if each of them adds one row

    def exports(self) -> tuple[Buffer, ...]:
        """What a later kernel needs in order to read the tape."""
        if self.arrays or self.holds_written or self.depth or self.entry is None:
            raise Unsupported("it saves arrays that are written to, or that vary in size")
        needed = [self.top, *buffers_of((self.entry, tuple(map(Load, self.numbers.values()))))]
        return tuple(
            dict.fromkeys(b for b in needed if b is not self.row and b not in self.numbers)
        )

    def imported(self, k: Lowering, var: Var) -> Tape:
        names: Renaming = {}
        for old in self.exports():
            new = names[old] = Buffer(old.name, old.kind, _renamed(old.shape, names), pinned=True)
            new.low, new.magnitude = ZERO if old.low == ZERO else None, old.magnitude
            k.given.update([new] * (new.kind == INT and not new.shape and old is not self.top))
        k.params[var] = tuple(names.values())
        numbers = {variable: names[column] for variable, column in self.numbers.items()}
        return Tape(0, names[self.top], self.row, _renamed(self.entry, names), numbers=numbers)


def _is_tape(k: Lowering) -> bool:
    """`save` leaves a tape's contents untyped. An inner derivative's tape has been typed since."""
    typed = any(site.contents.kinds for site in k.op.result.type.sites)
    users = {op.function for op in k.context.readers[k.op.result]}
    return not typed or users == {list.append, list.pop}


@lowers(syntax.make_list)
def _(k: Lowering, *items: Any) -> Any:
    if items or not k.op.derived or not _is_tape(k):
        return make_list(k, *items)
    return Tape(k.depth, k.variable(ZERO, "top").atom, Buffer(None, INT, low=ZERO))


@lowers(list)
def _(k: Lowering, source: Any) -> Any:
    if isinstance(source, Tape):
        return replace(source, top=k.variable(Poly.of(source.top), "top").atom)
    if isinstance(source, List):
        return copy_of_list(k, source)
    if not is_tuple(source):
        raise Unsupported("it makes a list")
    return make_list(k, *source)


@lowers(adjoints.outline)
def _(k: Lowering, x: Any) -> Any:
    if not isinstance(x, Array):
        return x
    with k.out_at(0):
        zero = k.buffer(x.kind)
        k.assign(Load(zero), ZERO)
    return Array(zero, (), x.shape)


def _rows_needed(k: Lowering, tape: Tape) -> tuple[int, Poly]:
    """The outermost scope that can tell how many rows the loops in it may add, and that number."""
    depth, rows, loops, conditional = k.depth, ONE, 0, False
    while depth > tape.depth:
        scope = k.scopes[depth]
        conditional |= not scope.repeats
        if scope.repeats:
            most = rows.highest(lambda atom: atom is scope.counter)  # noqa: B023
            # A branch may be rare, so room is made for one loop's worth at a time.
            if not scope.trips or k.home(most) >= depth or conditional and loops:
                break
            rows, loops = most * _most_trips(k, scope.trips, depth - 1), loops + 1
        elif k.home(rows) >= depth:
            break
        depth -= 1
    return depth, rows


def _most_trips(k: Lowering, trips: Range, depth: int) -> Poly:
    with k.out_at(depth):
        return k.natural(trips.count)


class _Recorder:
    """Saves one entry."""

    def __init__(self, k: Lowering, tape: Tape) -> None:
        self.k, self.tape = k, tape
        self.row, tape.trips = trip_number(k, tape.depth) or (Poly.of(tape.top), None)
        self.depth, rows = _rows_needed(k, tape)
        self.grows = self.depth > tape.depth
        with k.out_at(self.depth):
            self.rows = k.natural(rows)
        with k.out_at(tape.depth):
            self.capacity = k.variable(ZERO, "capacity") if self.grows else self.rows

    def varies(self, buffer: Buffer) -> bool:
        return buffer.depth > self.tape.depth

    def column(self, value: Any, name: str | None) -> Array:
        """Store a value in a new column. Returns its row, as the reverse sweep will read it."""
        k, tape, shape = self.k, self.tape, getattr(value, "shape", ())
        with k.out_at(tape.depth):
            column = k.empty((self.capacity, *shape), value.kind)
        column.buffer.name, column.buffer.pinned = f"saved_{name}" if name else "saved", self.grows
        tape.columns.append(column.buffer)
        k.write(column.view((self.row, *AXES), shape), value)
        return column.view((Poly.of(tape.row), *AXES), shape)

    def number(self, variable: Buffer) -> None:
        if self.varies(variable) and variable not in self.tape.numbers:
            column = self.column(self.k.read(variable), variable.name)
            self.tape.numbers[variable] = column.buffer

    def whole(self, buffer: Buffer) -> None:
        k, tape = self.k, self.tape
        if buffer not in tape.arrays:
            buffer.pinned = True
            store = tape.arrays[buffer] = Buffer(f"saved_{buffer.name or 'arrays'}", buffer.kind)
            store.pinned = True
            with k.out_at(tape.depth):
                k.emit(Do(Call(syntax.make_list, (), store.kind), target=Load(store)))
            k.emit(Do(Call(list.append, (Load(store), Load(buffer)), store.kind), (store,)))

    def save(self, value: Any, held: ty.Type) -> Any:
        if isinstance(value, Maybe):
            return Maybe(self.save(value.is_set, ty.BOOLEAN), self.save(value.value, held))
        if isinstance(value, List) and value.rows.is_complete(self.k):
            value = value.frozen(self.k)
        if isinstance(value, Frozen):
            self.tape.holds_written |= bool(value.pool)
            return value._replace(items=self.save(value.items, ty.INTEGER))
        if is_tuple(value):
            types = held.items or [ty.element_of(held) if held.only(ty.TUPLE) else held] * len(
                value
            )
            return type(value)(map(self.save, value, types))
        if not (value is UNBOUND or value is None or isinstance(value, Array | Expr)):
            raise Unsupported("it saves something other than numbers and arrays")
        if isinstance(value, Array):
            written = is_written(held) and bool(value.buffer.shape or value.buffer.boxed)
            self.tape.holds_written |= written
            if self.varies(value.buffer) and not written:
                if not any(map(self.varies, buffers_of(value.shape))):
                    return self.column(value, value.buffer.name)
                value = self.k.copy(value)
        for buffer in () if isinstance(value, Literal) else buffers_of(value):
            if not buffer.shape:
                self.number(buffer)
            elif self.varies(buffer):
                self.whole(buffer)
        return value

    def make_room(self) -> None:
        with self.k.out_at(self.depth):
            make_room(self.k, self.tape.columns, self.capacity, Poly.of(self.tape.top) + self.rows)


@lowers(list.append)
def _(k: Lowering, tape: Any, item: Any) -> None:
    if isinstance(tape, List):
        tape.append(k, item)
        return
    if not isinstance(tape, Tape) or tape.entry is not None:
        raise Unsupported("it adds to a list")
    recorder = _Recorder(k, tape)
    with k.inside(Scope()) as stores:
        tape.entry = recorder.save(item, k.op.args[1].type)
    if recorder.grows:
        recorder.make_room()
    k.scopes[-1].body += stores
    k.assign(Load(tape.top), ONE, operator.add)


@lowers(list.pop)
def _(k: Lowering, tape: Any, *index: Any) -> Any:
    if isinstance(tape, List):
        return take_item(k, tape, *index or [Poly.of(-1)])
    if not isinstance(tape, Tape) or tape.entry is None or k.op.span is not None:
        raise Unsupported("it takes from a list")
    k.assign(Load(tape.top), Call(operator.sub, (Load(tape.top), ONE), INT))
    trip, trips = trip_number(k, tape.depth) or (ZERO, None)
    row = trips - 1 - trip if trips is not None and trips == tape.trips else Poly.of(tape.top)
    names = {tape.row: k.variable(row, "row").atom}
    names[tape.row].low, names[tape.row].magnitude = ZERO, tape.row.magnitude
    for variable, column in tape.numbers.items():
        value = k.variable(Load(column, (Poly.of(names[tape.row]),)), variable.name)
        new = names[variable] = value.atom if variable.kind == INT else value.buffer
        new.magnitude = variable.magnitude
        new.low = ZERO if variable.kind == INT and Poly.of(variable).is_natural() else None
    for array, store in tape.arrays.items():
        new = names[array] = k.buffer(array.kind, _renamed(array.shape, names), array.name)
        new.share_memory(array)
        k.emit(Do(Call(list.pop, (Load(store),), array.kind), (store,), Load(new)))
    return _renamed(tape.entry, names)
