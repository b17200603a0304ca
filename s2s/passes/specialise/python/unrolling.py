"""Unrolls a short loop whose items are known, so that each trip is specialised for its own item.

for name, value in options.items():        ->        self.scale = 2.0
    setattr(self, name, value)                       self.shift = x
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Op, Value, constant, walk
from s2s.ir.opcodes import Opcode
from s2s.passes.analysis.graphs import reached
from s2s.passes.specialise.engine import Specialiser
from s2s.passes.specialise.engine.branches import branch, make_tuple
from s2s.passes.specialise.engine.contents import is_tracking, known_steps

MAX_TRIPS = 6
# In a package: the trips of a loop over names, and the operations of a whole unrolled loop.
MAX_NAMES, MAX_SIZE = 48, 600


def _trips(s: Specialiser, iterable: Value, opened: list[Value]) -> list[Any] | None:
    """The items, if they are known. One of a `zip` or the like is a list. `opened` gains those."""
    made = s.producer(iterable, zip, enumerate, reversed, iter)
    if not (made and s.frame.packaged and s.options.differentiating):
        return known_steps(s, iterable)
    key, depth = s.shortcuts.iterators.get(iterable, (0, -1))
    positional = [arg for arg, name in zip(made.args, made.keywords()) if name is None]
    sources = positional[:1] if made.function is enumerate else positional
    parts: list[Any] = [_trips(s, arg, opened) for arg in sources]
    if key in s.facts.stateful or depth != s.at.loops or None in parts or not parts:
        return None
    opened.append(iterable)
    if made.function is zip:
        strict = len(positional) < len(made.args) and len(set(map(len, parts))) > 1
        return None if strict else list(map(list, zip(*parts)))
    if made.function is enumerate:
        start = constant(made.args[1]) if made.args[1:] else 0
        if type(start) is not int:
            return None
        return [[Const(k), item] for k, item in enumerate(parts[0], start)]
    return parts[0][:: -1 if made.function is reversed else 1]


def _builds_a_key(body: Block) -> bool:
    """Whether the untyped body looks up a string that it makes of its item, as in `p[f"W{i}"]`."""
    sources: dict[Value, list[Value]] = {r: op.args for op in walk(body) for r in op.results}
    for op in walk(body):
        if op.code is Opcode.CALL and constant(op.args[0]) is operator.getitem:
            parts = reached(op.args[2:], sources)
            if body.params[0] in parts and any(type(constant(x)) is str for x in parts):
                return True
    return False


def _counted_keys(s: Specialiser, loop: Op, iterable: Value) -> list[Value] | None:
    """A kernel must know which entry of a dict each trip reads."""
    made = s.producer(iterable, range) if s.options.for_kernels else None
    bounds: list[Any] = [constant(arg) for arg in made.args] if made else [None]
    if not all(type(n) is int for n in bounds) or bounds[2:] == [0]:
        return None
    trips = range(*bounds)[: MAX_TRIPS + 1]
    is_short = len(trips) <= MAX_TRIPS
    return list(map(Const, trips)) if is_short and _builds_a_key(loop.regions[0]) else None


def _is_named(item: Any) -> bool:
    t = None if isinstance(item, list) else item.type
    return any(map(_is_named, item)) if t is None else (t.items or [t])[0].only(ty.STRING)


def _is_worthwhile(s: Specialiser, loop: Op, items: Sequence[Any]) -> bool:
    if any(not isinstance(item, list) and item in s.shortcuts.generators for item in items):
        return True
    (body,) = loop.regions
    if s.frame.packaged and is_tracking(s):
        # A library's loop over names or arguments does something else on each trip.
        size = (len(items) - 1) * len(list(walk(body)))
        if size <= MAX_SIZE and len(items) <= (MAX_NAMES if all(map(_is_named, items)) else 3):
            return True
    straight = constant(body.yields[0]) is False
    return len(items) <= MAX_TRIPS and straight and (s.options.differentiating or s.frame.library)


def _as_value(s: Specialiser, item: Any) -> Value:
    return make_tuple(s, [_as_value(s, x) for x in item]) if isinstance(item, list) else item


def unrolled(
    s: Specialiser, loop: Op, key: int, iterable: Value, initial: Sequence[Value]
) -> list[Value] | None:
    """The loop's results, or None if it is to stay a loop."""
    opened: list[Value] = []
    counted = _counted_keys(s, loop, iterable)
    first = None if key in s.facts.rolled else counted or _trips(s, iterable, opened)
    if first is None or not _is_worthwhile(s, loop, first):
        return None
    s.shortcuts.opened += opened
    (body,) = loop.regions

    def trips(start: int, carried: Sequence[Value]) -> list[Value]:
        for k in range(start, len(first) + 1):
            may_change = k and not (counted or iterable.type.only(ty.TUPLE))
            items = _trips(s, iterable, []) if may_change else first
            if items is None or len(items) != len(first):
                s.facts.rolled.add(key)  # a trip has changed what the loop iterates over
                break
            if k == len(items):
                break
            item = _as_value(s, items[k])
            with s.entering(replace(s.frame, path=s.key())):
                s.frame.env.update(zip(body.params, [item, *carried]))
                stop, *carried = s.run(body)
            if constant(stop) is not False:
                return branch(s, stop, partial(list, carried), partial(trips, k + 1, carried))
        return list(carried)

    return trips(0, initial)
