"""Replaces a lazy iterable such as `d.values()` by a list, if the model cannot notice that."""

from __future__ import annotations

from typing import NamedTuple

from s2s.ir import types as ty
from s2s.ir.nodes import Block, Op, Value, walk, walk_op
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import reads, writes
from s2s.ir.types import Site
from s2s.passes.specialise.engine import Handlers, Specialiser
from s2s.passes.specialise.engine.branches import by_kind
from s2s.passes.specialise.engine.contents import tracked
from s2s.rules.iteration import indexable, snapshot

HANDLERS = Handlers()


class Snapshot(NamedTuple):
    key: int
    items: Value
    steps: list[Op]  # those that fill the list


@HANDLERS.function(snapshot)
def _snapshot(s: Specialiser, iterable: Value) -> Value:
    key, start = s.key(), len(s.out.block.ops)
    if key in s.facts.lazy:
        return iterable
    source = s.producer(iterable) or Op(Opcode.LET)
    items = s.call(list, iterable)
    taken = Snapshot(key, items, s.out.block.ops[start:])
    s.shortcuts.snapshots.append(taken)
    # A use of a tracked item leaves no operation for the review to find, so it must be a safe one.
    if tracked(s, items) is not None:
        changed, used = _memory_of(taken)
        s.out.tracker.tie(items, used.union(*(arg.type.reachable() for arg in source.args)))
        if changed:
            s.out.tracker.forget((site, None) for site in items.type.sites)
    return items


@HANDLERS.function(indexable)
def _indexable(s: Specialiser, iterable: Value) -> Value:
    if iterable.type.only(ty.LIST | ty.TUPLE | ty.RANGE | ty.NUMERIC | ty.NONE):
        return iterable
    items = _snapshot(s, iterable)
    if items is not iterable:
        return items

    def refuse(_: Value) -> Value:
        s.refuse(
            "this iterator shares changing state with the code that reads it",
            "Turn it into a list first, or use indices.",
        )

    return by_kind(s, iterable, ty.LIST | ty.TUPLE | ty.ARRAY, lambda sequence: sequence, refuse)


def _while_in_use(body: Block, order: list[Op], taken: Snapshot) -> list[Op]:
    """What may run between the filling of the list and its last use."""
    last, sites = taken.steps[-1], taken.items.type.sites
    later = order[order.index(last) + len(list(walk_op(last))) :]

    def holds(values: list[Value]) -> bool:
        return any(sites & value.type.reachable() for value in values)

    if holds(body.yields):
        return later
    end = max((k + 1 for k, op in enumerate(later) if holds(op.args)), default=0)
    loops = (k + len(list(walk_op(op))) for k, op in enumerate(later[:end]) if op.is_loop)
    return later[: max([end, *loops])]


def _memory_of(taken: Snapshot) -> tuple[set[Site], set[Site]]:
    """What filling the list changes, and all that it touches."""
    steps, own = list(walk(Block(ops=taken.steps))), taken.items.type.sites
    changed = set[Site]().union(*map(writes, steps)) - own
    return changed, set[Site]().union(*map(reads, steps)) - own | changed


def _is_noticed(body: Block, order: list[Op], taken: Snapshot) -> bool:
    changed, used = _memory_of(taken)
    later = _while_in_use(body, order, taken) if used else []
    return any(writes(op) & used or changed and reads(op) & changed for op in later)


def review_snapshots(s: Specialiser, body: Block) -> None:
    """Note the lists that would have held something else, had they been filled as they are read."""
    order = list(walk(body))
    present = set(order)
    for taken in s.shortcuts.snapshots:
        if taken.steps and taken.steps[-1] in present and _is_noticed(body, order, taken):
            s.facts.lazy.add(taken.key)
