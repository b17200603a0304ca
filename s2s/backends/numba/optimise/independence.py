"""Finds whether the trips of a loop can run at the same time, and what they then add up.

Nothing is taken on trust. A `prange` in the model only allows its sums to be reordered.
"""

from __future__ import annotations

import operator
from collections import Counter
from typing import Any, NamedTuple

from s2s.backends.numba.loops import (
    BOOL,
    Allocate,
    Break,
    Buffer,
    Call,
    Do,
    Expr,
    If,
    Load,
    Loop,
    Statement,
    Store,
    While,
    accesses,
    bodies,
    mentioned,
    walk,
    written,
)
from s2s.backends.numba.optimise.contract import loop_along
from s2s.backends.numba.optimise.fuse import only_combined, own_axis
from s2s.backends.numba.polynomial import ONE, Poly
from s2s.helpers import kernel_math

Sums = dict[Buffer, Any]  # each with the function that joins its terms, such as `add` or `maximum`


class Sharing(NamedTuple):
    shared: list[Buffer]  # what the trips do not have to themselves
    sums: Sums  # those of them to which every trip may add


def _breaks(block: list[Statement]) -> bool:
    arms = (body for s in block if not isinstance(s, Loop | While) for body in bodies(s))
    return any(isinstance(s, Break) for s in block) or any(map(_breaks, arms))


def _can_be_cut(loop: Loop) -> bool:
    if loop.over_axis or loop.block:
        return all(isinstance(statement, Store | Loop) for statement in walk([loop]))
    return loop.any_order and loop.step in (ONE, -ONE) and not _breaks(loop.body)


def _private(loop: Loop, mentions: Counter[Buffer]) -> set[Buffer]:
    """The buffers that carry nothing from one trip to the next, or out of the loop."""
    inside = Counter(mentioned([loop]))
    own = {b for b in written([loop]) if inside[b] == mentions[b]}
    if not loop.any_order:
        return {b for b in own if not b.pinned} | {c.clear.target.buffer for c in loop.carries}
    # The model may pass values on through an array that it made ahead of the loop.
    made = {s.target.buffer for s in walk([loop]) if isinstance(s, Allocate | Do) and s.target}
    own = {b for b in own if b in made or not b.pinned and not b.shape or _is_of_trip(b, loop)}
    others = {b.memory for b in mentions if b not in own}
    return {b for b in own if b.memory not in others}


def _is_of_trip(buffer: Buffer, loop: Loop) -> bool:
    return not buffer.pinned and buffer.depth >= loop.counter.depth


def _running_total(value: Expr, totals: set[Buffer]) -> bool:
    """Whether the value is one of the totals, plus or minus other things."""
    if isinstance(value, Call) and value.function in (operator.add, operator.sub):
        terms = value.args if value.function is operator.add else value.args[:1]
        return any(_running_total(term, totals) for term in terms)
    return isinstance(value, Load) and value.buffer in totals


def _is_scalar_sum(loop: Loop, total: Buffer, private: set[Buffer]) -> bool:
    """Whether a trip only adds to the variable, though perhaps by way of others.

    Branches and inner loops do that: `if near: next = total + e`, `else: next = total`.
    """
    stores = [s for s in walk([loop]) if isinstance(s, Store) and not s.target.buffer.shape]
    totals = {total}
    while more := {s.target.buffer for s in stores if _running_total(s.value, totals)} - totals:
        totals |= more
    steps = [store for store in stores if store.target.buffer in totals]
    additions = [s for s in steps if s.combine is operator.add]
    moves = [s for s in steps if s.combine is None and _running_total(s.value, totals)]
    # Each step names its target, and a move names its source too. Any more would be a reading.
    count = sum(buffer in totals for buffer in mentioned([loop]))
    only_these = len(additions) + len(moves) == len(steps) == count - len(moves)
    return only_these and totals - {total} <= private


def _own_stretch(positions: set[Poly], loop: Loop, changing: set[Buffer]) -> bool:
    """Whether the trips have stretches of an axis that do not meet, as with `3 * i + j`."""
    (position, *others), inner = positions, changing - {loop.counter}
    slope = position.slope(loop.counter)
    if others or slope is None or changing.intersection(slope.atoms):
        return False
    counters = {s.counter for s in walk(loop.body) if isinstance(s, Loop) and s.over_axis}
    rest = position - slope * Poly.of(loop.counter)
    if not counters.issuperset(inner.intersection(rest.atoms)):
        return False
    low, high = rest.lowest(inner.__contains__), rest.highest(inner.__contains__)
    steady = changing.isdisjoint((*low.atoms, *high.atoms))
    return steady and (slope * loop.step - (high - low) - 1).is_natural()


def _joins(total: Buffer) -> set[Any]:
    """The functions for which each thread can start afresh."""
    if total.kind == BOOL:
        return {operator.and_, operator.or_}
    return {operator.add, kernel_math.maximum, kernel_math.minimum}


def _sums(loop: Loop, shared: list[Buffer], private: set[Buffer]) -> Sums | None:
    """What every trip adds to, or None if the trips depend on one another in some other way."""
    sums, changing = Sums(), set(written([loop]))
    for buffer in dict.fromkeys(b for b in written([loop]) if b in shared):
        places = [load for load in accesses([loop]) if load.buffer.memory is buffer.memory]
        ways = {s.combine for s in walk([loop]) if isinstance(s, Store) and s.target in places}
        if any(load.buffer is not buffer for load in places):
            return None
        axes = [set(axis) for axis in zip(*(load.index for load in places))]
        if any(loop_along(axis, [loop]) or _own_stretch(axis, loop, changing) for axis in axes):
            continue
        if not loop.block and own_axis([loop], buffer.memory, changing):
            continue
        if only_combined([loop], buffer.memory) and ways <= _joins(buffer):
            (sums[buffer],) = ways
        elif not buffer.shape and _is_scalar_sum(loop, buffer, private):
            sums[buffer] = operator.add
        else:
            return None
    return sums


def sharing_of(loop: Loop, mentions: Counter[Buffer]) -> Sharing | None:
    """None if the trips must run in order. `mentions` counts each buffer in the whole kernel."""
    if not _can_be_cut(loop):
        return None
    private = _private(loop, mentions)
    shared = [buffer for buffer in dict.fromkeys(mentioned([loop])) if buffer not in private]
    sums = None if any(buffer.boxed for buffer in shared) else _sums(loop, shared, private)
    return None if sums is None else Sharing(shared, sums)


def _never_meet(first: Load, second: Load, loop: Loop, changing: set[Buffer]) -> bool:
    """Whether two places are different elements whenever their trips are different."""
    for one, other in zip(first.index, second.index):
        moving = changing.intersection((*one.atoms, *other.atoms))
        slope = one.slope(loop.counter)
        if moving == {loop.counter} and one == other and slope is not None and slope.constant:
            return True
        if not moving and (one - other).constant:
            return True
    return False


def keeps_trips_apart(loop: Loop) -> bool:
    """Whether it is an innermost loop, of which no trip touches an element that another writes."""
    steps = list(walk(loop.body))
    if not all(isinstance(step, Store | If) for step in steps):
        return False
    places = {load for load in accesses(loop.body) if not load.buffer.is_variable}
    targets = {step.target for step in steps if isinstance(step, Store)} & places
    changing = set(written([loop]))
    return bool(targets) and all(
        place.buffer is target.buffer and _never_meet(target, place, loop, changing)
        for target in targets
        for place in places
        if place.buffer.memory is target.buffer.memory
    )
