"""Turns a loop over rows inside out, when its inner loops are too short to vectorise.

    for i in range(n):                   for start in range(0, n, 128):
        total = 0.0                          for i in range(rows): total[i] = 0.0
        for k in range(m):        ->         for k in range(m):
            total += exp(x[i, k])                for i in range(rows): total[i] += exp(x_t[k, i])

Each row of a block gets a *lane*: a last axis on whatever the row has to itself. Sizes are known
only at run time, so both versions are kept, and a test of the inner sizes chooses.
"""

from __future__ import annotations

import itertools
import operator
from collections import Counter
from dataclasses import replace
from functools import reduce

from s2s.backends.numba.loops import (
    BOOL,
    INT,
    Buffer,
    Call,
    Expr,
    If,
    Kernel,
    Load,
    Loop,
    Statement,
    Store,
    accesses,
    blocks,
    flatten,
    mentioned,
    outer_blocks,
    rewrite_all,
    substitution,
    walk,
    written,
    zero,
)
from s2s.backends.numba.optimise.effects import SLOWER, calls, dearest
from s2s.backends.numba.optimise.fuse import only_combined
from s2s.backends.numba.optimise.skip import is_mostly_idle, skipping
from s2s.backends.numba.polynomial import ZERO, Poly, product
from s2s.helpers.kernel import SHORT

LANES = 128
MAX_LEVELS = 2  # of loops in a row; one with more would seldom fit in a lane
MAX_PER_LANE = 1024  # elements, so that a block stays in the cache
LANES_OF_STEPS, MAX_SAVED_PER_LANE = 32, 2**15  # the same for rows that hold a loop with a tape


def if_any_is_short(test: bool) -> bool:
    """The test, if any of the kernel's `short` sizes is. Otherwise its branch is never compiled."""
    return test


class _Unsuitable(Exception):
    """The rows depend on one another, or are not laid out as rows."""


def _copied(block: list[Statement]) -> list[Statement]:
    """A copy of stores and loops, in which each loop has a counter of its own."""
    copies: list[Statement] = []
    for statement in block:
        if isinstance(statement, Loop):
            counter, body = Buffer(None, INT), _copied(statement.body)
            rewrite_all(body, substitution({statement.counter: Poly.of(counter)}))
            copies.append(replace(statement, counter=counter, body=body))
        else:
            copies.append(replace(statement))
    return copies


def _loops(block: list[Statement]) -> list[Loop]:
    return [statement for statement in block if isinstance(statement, Loop)]


def _row_loops(loop: Statement) -> list[Loop]:
    """The loops that make up a row's work: a loop over an axis itself, or those in a block."""
    if isinstance(loop, Loop) and loop.block:
        count, *rest = loop.body
        rows = Poly.of(count.target.buffer) if isinstance(count, Store) else None
        found = [inner for inner in _loops(rest) if inner.over_axis and inner.stop == rows]
        return found if found == rest else []
    return [loop] if isinstance(loop, Loop) and loop.over_axis else []


def _levels(row_loops: list[Loop]) -> list[list[Loop]]:
    """The loops inside a row, by depth."""
    levels = [row_loops]
    while deeper := [inner for loop in levels[-1] for inner in _loops(loop.body)]:
        levels.append(deeper)
    return levels[1:]


class _Block:
    """The statements for one row, on their way to becoming those for a block of rows."""

    def __init__(self, loop: Loop, private: set[Buffer], lanes: int) -> None:
        self.private, self.lanes = private, lanes
        self.start = Buffer("start", INT, low=ZERO)
        self.rows = Buffer("rows", INT, low=ZERO, high=Poly.of(self.lanes))
        self.lane = Buffer(None, INT)
        self.loop, self.body = loop, list[Statement]()
        self.per_lane = ZERO  # how many elements each lane has
        lane, row = Poly.of(self.lane), Poly.of(self.start) + Poly.of(self.lane)
        for row_loop in _row_loops(loop):
            body = _copied(row_loop.body)
            places = {loop.counter: Poly.of(self.start), row_loop.counter: lane}
            rewrite_all(body, substitution(places if loop.block else {loop.counter: row}))
            self.body += body
        self.idle = {s for block in blocks(self.body) for s in block if is_mostly_idle(s, block)}

    def over_lanes(self, body: list[Statement]) -> Loop:
        counter = Buffer(None, INT)
        rewrite_all(body, substitution({self.lane: Poly.of(counter)}))
        return Loop(counter, Poly.of(self.rows), body, over_axis=True)

    def is_per_row(self, position: Poly) -> bool:
        return self.lane in position.atoms

    def give_lanes(self, buffer: Buffer, row_axes: int) -> Buffer:
        """Put a last axis for the lane in place of the first `row_axes` axes."""
        shape = (*buffer.shape[row_axes:], Poly.of(self.lanes))
        self.per_lane += product(shape[:-1])
        new = Buffer(buffer.name, buffer.kind, shape, movable=True)

        def moved(expr: Expr) -> Expr:
            if isinstance(expr, Load) and expr.buffer is buffer:
                return Load(new, (*expr.index[row_axes:], Poly.of(self.lane)))
            return expr

        rewrite_all(self.body, moved)
        return new

    def transfer(self, buffer: Buffer, row: Poly, staged: Buffer, back: bool) -> Statement:
        """Copy the block's rows of an array to its lanes, or back."""
        counters = [Buffer(None, INT) for _ in buffer.shape[1:]]
        index = tuple(map(Poly.of, counters))
        ends = Load(buffer, (row, *index)), Load(staged, (*index, Poly.of(self.lane)))
        statement: Statement = Store(*ends) if back else Store(ends[1], ends[0])
        for counter, size in reversed(list(zip(counters, buffer.shape[1:]))):
            statement = Loop(counter, size, [statement], over_axis=True)
        return self.over_lanes([statement])

    def row_of(self, places: list[Load]) -> Poly | None:
        """The first index of these accesses, if it picks the row, or None if none depends on it."""
        if not any(self.is_per_row(at) for load in places for at in load.index):
            return None
        firsts = {load.index[0] for load in places}
        rest = [at for load in places for at in load.index[1:]]
        row = firsts.pop()
        inner = {loop.counter for loop in _loops(list(walk(self.body)))}
        steady = row.slope(self.lane) == Poly.of(1) and not inner.intersection(row.atoms)
        if firsts or not steady or any(map(self.is_per_row, rest)):
            raise _Unsuitable
        return row

    def lay_out(self) -> tuple[list[Statement], list[Statement]]:
        """Give lanes to all that needs them. Returns the copying to do before and after."""
        before, after = list[Statement](), list[Statement]()
        changed = {buffer.memory for buffer in written(self.body)}
        loads = list(accesses(self.body))
        for buffer in dict.fromkeys(load.buffer for load in loads):
            places = [load for load in loads if load.buffer is buffer]
            aliased = {load.buffer for load in loads if load.buffer.memory is buffer.memory}
            if buffer.memory in changed and len(aliased) > 1:
                raise _Unsuitable
            row = self.row_of(places)
            if buffer in self.private:
                if buffer.shape or not _stays_in_one_run(self.body, buffer):
                    self.give_lanes(buffer, row is not None)
            elif row is None:
                if buffer.memory in changed and not self.is_sum(buffer):
                    raise _Unsuitable
            elif len(buffer.shape) > 1:
                staged = self.give_lanes(buffer, 1)
                before.append(self.transfer(buffer, row, staged, back=False))
                if buffer.memory in changed:
                    after.append(self.transfer(buffer, row, staged, back=True))
        return before, after

    def is_sum(self, buffer: Buffer) -> bool:
        stores = [s for s in walk(self.body) if isinstance(s, Store) and s.target.buffer is buffer]
        whole = Loop(self.lane, ZERO, self.body)
        return stores[0].combine is operator.add and only_combined([whole], buffer.memory)

    def inside_out(self, block: list[Statement]) -> list[Statement]:
        done: list[Statement] = []
        for run in _runs(block):
            if isinstance(run[0], Loop):
                done += map(self.turned_inner, _loops(run))
            else:
                done += self.vectorised([store for store in run if isinstance(store, Store)])
        return done

    def turned_inner(self, loop: Loop) -> Loop:
        if loop in self.idle:  # it is quicker to skip it for most rows
            return self.over_lanes([skipping(loop)])
        return replace(loop, body=self.inside_out(loop.body))

    def vectorised(self, stores: list[Store]) -> list[Statement]:
        """One loop over lanes. What all the rows add to one element is summed in a scalar first."""
        before, after = list[Statement](), list[Statement]()
        for store in stores:
            target = store.target
            if target.index and not any(map(self.is_per_row, target.index)):
                store.target = Load(Buffer("total", target.kind))
                before.append(Store(store.target, zero(target.kind)))
                after.append(Store(target, store.target, operator.add))
        return [*before, self.over_lanes(list(stores)), *after]

    def turned(self) -> Loop:
        before, after = self.lay_out()
        left = self.loop.stop - Poly.of(self.start)
        count = Store(Load(self.rows), Call(min, (Poly.of(self.lanes), left), INT))
        body = [count, *before, *self.inside_out(self.body), *after]
        return Loop(
            self.start, self.loop.stop, body, self.loop.start, Poly.of(self.lanes), block=self.lanes
        )


def _runs(block: list[Statement]) -> list[list[Statement]]:
    """The block, cut wherever stores give way to loops or loops to stores."""
    return [list(run) for _, run in itertools.groupby(block, type)]


def _stays_in_one_run(block: list[Statement], scalar: Buffer) -> bool:
    every = [block, *(loop.body for loop in _loops(list(walk(block))))]
    runs = [run for each in every for run in _runs(each) if isinstance(run[0], Store)]
    return sum(scalar in mentioned(run) for run in runs) == 1


def is_plain(row_loops: list[Loop]) -> bool:
    """Whether there are only loops of fixed length, and places that are not looked up."""
    inside = list(walk(statement for loop in row_loops for statement in loop.body))
    if not all(isinstance(statement, Store | Loop) for statement in inside):
        return False
    loads = list(accesses(row_loops))
    stored = {s.target.buffer for s in inside if isinstance(s, Store)}
    as_atoms = Counter(mentioned(row_loops)) - Counter(load.buffer for load in loads)
    changing = set(written(row_loops))
    return (
        all(load.is_element for load in loads)
        and not stored.intersection(as_atoms)
        and all(
            changing.isdisjoint(n.atoms) for s in _loops(inside) for n in (s.start, s.stop, s.step)
        )
    )


def _is_worthwhile(levels: list[list[Loop]]) -> bool:
    """Whether a row has enough arithmetic to pay for copying it into a lane."""
    if len(levels) > 1:
        return len(levels) <= MAX_LEVELS and len(calls(levels[0])) > 1
    return bool(levels) and dearest(levels[0]) >= SLOWER


def _either_way(loop: Loop, private: set[Buffer], kernel: Kernel) -> Statement:
    row_loops = _row_loops(loop)
    levels = _levels(row_loops)
    # Each step of a loop of the model's own waits for the last, so only lanes can fill a vector.
    steps = any(not inner.over_axis and not inner.block for level in levels for inner in level)
    worthwhile = loop.any_order if steps else _is_worthwhile(levels)
    if not (worthwhile and is_plain(row_loops)) or any(x.block for level in levels for x in level):
        return loop
    block = _Block(loop, private, min(LANES, LANES_OF_STEPS) if steps else LANES)
    try:
        turned = block.turned()
    except _Unsuitable:
        return loop
    if steps:
        fits = Call(operator.le, (block.per_lane, Poly.of(MAX_SAVED_PER_LANE)), BOOL)
        known = block.per_lane.constant
        return (
            If(fits, [turned], [loop])
            if known is None
            else turned
            if known <= MAX_SAVED_PER_LANE
            else loop
        )
    short = Poly.of(SHORT)
    bounds = [(inner.stop, short) for inner in levels[-1]]
    bounds += [(block.per_lane, Poly.of(MAX_PER_LANE)), (Poly.of(SHORT), loop.stop - loop.start)]
    tests: list[Expr] = [Call(operator.le, pair, BOOL) for pair in dict.fromkeys(bounds)]
    test = reduce(lambda a, b: Call(operator.and_, (a, b), BOOL), tests)
    if sizes := [inner.stop.atom for inner in levels[-1] if inner.stop.atom in kernel.fixed]:
        kernel.short += [size for size in sizes[:1] if size and size not in kernel.short]
        test = Call(if_any_is_short, (test,), BOOL)
    return If(test, [turned], [loop])


def put_rows_in_lanes(part: Kernel, kernel: Kernel) -> None:
    """`part` is the kernel itself, or one of its parts."""
    body, given = part.body, set(flatten(part.params))
    mentions = Counter(mentioned(body))
    for block in outer_blocks(body):
        for at, loop in enumerate(block):
            if isinstance(loop, Loop):
                inside = Counter(mentioned([loop]))
                own = {b for b in written([loop]) if not b.pinned and inside[b] == mentions[b]}
                block[at] = _either_way(loop, own - given, kernel)
