"""Takes apart a container whose contents are known, and makes one from its contents."""

from __future__ import annotations

import operator
from typing import Any

from s2s.helpers.shadows import new_record
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Link
from s2s.passes.specialise.engine import Specialiser
from s2s.passes.specialise.engine.tracking import Held, Items

SEQUENCE = ty.LIST | ty.TUPLE


def is_tracking(s: Specialiser) -> bool:
    """A derivative's own lists are left as they are, and its pullback runs later than it stands."""
    return s.options.differentiating and not (s.at.in_pullback or s.at.derived)


def tracked(s: Specialiser, container: Value) -> Any:
    """A new list or dict of what the container holds now, if each change to it has been seen."""
    held = s.out.tracker.held(container) if is_tracking(s) else None
    return held.items.copy() if held and not container.type.only(ty.RECORD) else None


def tracked_object(s: Specialiser, owner: Value) -> Held | None:
    """What is known of the attributes of an object that the function has made."""
    return s.out.tracker.held(owner) if is_tracking(s) and owner.type.only(ty.RECORD) else None


def track(s: Specialiser, container: Value, items: Items | None) -> Value:
    """Note what a container holds, after the operation that has made or changed it."""
    if items is not None and is_tracking(s) and s.frame.packaged:
        s.out.tracker.learn(container, items, unique=not s.at.loops)
    return container


def display(s: Specialiser, value: Value) -> list[Value] | None:
    """The items of a tuple of known length, or those that a list is known to hold now."""
    t, made = value.type, s.producer(value, syntax.make_tuple, syntax.make_list)
    if made and not t.written:
        return list(made.args)
    if t.only(ty.LIST):
        return tracked(s, value)
    if t.only(ty.TUPLE) and t.items is not None and len(t.items) <= 64:
        return [s.call(operator.getitem, value, k) for k in range(len(t.items))]
    return None


def entries(s: Specialiser, value: Value) -> dict[Any, Value] | None:
    """The entries that a dict is known to hold now."""
    if value.type.only(ty.DICT) and (now := tracked(s, value)) is not None:
        return now
    sites = list(value.type.sites)
    if not value.type.only(ty.DICT) or len(sites) != 1 or sites[0].written or not sites[0].exact:
        return None
    made = s.producer(value, syntax.make_dict)
    if made:
        return dict(zip(map(constant, made.args[::2]), made.args[1::2]))
    if s.heap.may_have_changed(sites[0]):
        return None
    return {key: s.raw(operator.getitem, [value, key], t) for key, t in sites[0].fields.items()}


def literal_contents(s: Specialiser, value: Value) -> tuple[Any, ...] | None:
    """What a frozen set or a dict outside the function held when the call began."""
    made = s.producer(value)
    if not made or made.code is not Opcode.EXTERN or made.link.volatile or s.world.standalone:
        return None
    owner, how, key, _ = made.link
    fixed, found = s.world.read(Link(owner, "contents", (how, key)))
    return found if fixed else None


def known_steps(s: Specialiser, iterable: Value) -> list[Value] | None:
    """What a loop over the value would give now, if the number of trips is known."""
    items = display(s, iterable)
    if items is not None or not (s.frame.packaged and is_tracking(s)):
        return items
    if iterable.type.only(ty.DICT):
        known = tracked(s, iterable)
        return None if known is None else list(map(Const, known))
    view = s.producer(iterable, dict.keys, dict.values, dict.items)
    if view and (known := tracked(s, view.args[0])) is not None:
        if view.function is dict.items:
            return [s.call(syntax.make_tuple, *pair) for pair in known.items()]
        return list(map(Const, known) if view.function is dict.keys else known.values())
    if iterable.type.cls is frozenset and (members := literal_contents(s, iterable)) is not None:
        return list(map(Const, members))
    made = s.producer(iterable, range)
    bounds: list[Any] = [constant(arg) for arg in made.args] if made else [None]
    if all(type(n) is int for n in bounds) and bounds[2:] != [0] and len(range(*bounds)) <= 3:
        return list(map(Const, range(*bounds)))
    return None


def make_dict(s: Specialiser, values: dict[Any, Value]) -> Value:
    return s.call(syntax.make_dict, *(item for pair in values.items() for item in pair))


def make_record(s: Specialiser, cls: type, fields: dict[str, Value]) -> Value:
    """An instance with these attributes. None of the class's own code runs."""
    record = s.call(new_record, cls)
    for name, value in fields.items():
        s.call(object.__setattr__, record, name, value)
    return record
