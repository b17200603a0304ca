"""Where paths meet: after a branch, and at the top of a loop.

A field that holds different values on the paths becomes a result of the branch, or is carried by
the loop. If it holds different objects with the same fields, as after `state = step(state)`, the
same is done for each of those fields.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Const, Op, Value, Var, defined, identity
from s2s.passes.optimise.scalar_replacement.objects import UNSURE, Fields, Held, Objects, Virtual

MAX_DEPTH = 8  # of objects within objects, which may hold one another


class Path(NamedTuple):
    """The end of one arm of a branch."""

    block: Block
    fields: dict[Virtual, Fields]


def field_variable(owner: Var, key: Any) -> Var:
    """A variable that is named after a field: `store` for `soil.store`, `h_0` for `h[0]`."""
    names = getattr(owner.type.cls, "_fields", None)
    key = names[key] if names and type(key) is int else key
    if type(key) is str and key.isidentifier():
        return Var(key, keep=True)
    return Var(f"{owner.name or 'item'}_{key}" if type(key) is int else owner.name, keep=True)


def _same(first: Held, second: Held) -> bool:
    if isinstance(first, Virtual) or isinstance(second, Virtual):
        return first is second
    return (first is UNBOUND) == (second is UNBOUND) and identity(first) == identity(second)


def _layout(owner: Virtual, fields: Fields) -> Hashable:
    keys = [(repr(key), value is UNSURE) for key, value in fields.items()]
    return owner.kind, owner.var.type.cls, *(sorted(keys) if owner.kind == ty.RECORD else keys)


def _opened(objects: Objects, held: Held) -> Held:
    """A constant tuple is followed too, where it meets one that is not constant."""
    held = objects.resolved(held)
    if not (isinstance(held, Const) and type(held.value) is tuple):
        return held
    items: Fields = dict(enumerate(map(Const, held.value)))
    new = objects.new(ty.TUPLE, Var(type=held.type), frozenset(), None, items)
    new.made, new.immutable = held, True
    return new


def _stand_in(
    objects: Objects, sources: Sequence[Virtual], like: Var, key: Hashable, fields: Fields
) -> Virtual:
    """The object that is one or another of the sources."""
    t = ty.without_sizes(ty.join_all(source.var.type for source in sources))
    origins = frozenset[Op]().union(*(source.origins for source in sources))
    new = objects.new(sources[0].kind, replace(like, type=t), origins, key, fields)
    for each in (new, *sources):
        each.merged = True
    objects.gained = True
    return new


class BranchJoin:
    """Gives a branch its results."""

    def __init__(self, objects: Objects, op: Op, paths: list[Path], key: Hashable) -> None:
        self.objects, self.op, self.paths, self.key = objects, op, paths, key
        self.inside = {var for path in paths for var in defined(path.block)}

    def join_fields(self) -> None:
        objects = self.objects
        for owner, before in list(objects.fields.items()):
            rows = [path.fields[owner] for path in self.paths]
            if all(row is before for row in rows) or owner.made:
                continue
            if owner.kind != ty.RECORD and len({_layout(owner, row) for row in rows}) > 1:
                objects.keep(owner)
            keys = dict.fromkeys(key for row in rows for key in row)
            objects.fields[owner] = {
                key: self._field([row.get(key, UNSURE) for row in rows], owner.var, key)
                for key in keys
            }

    def _field(self, values: list[Held], owner: Var, key: Any, depth: int = 0) -> Held:
        return UNSURE if UNSURE in values else self.join(values, field_variable(owner, key), depth)

    def join(self, values: list[Held], like: Var, depth: int = 0, typed: bool = False) -> Held:
        """`typed` says that `like` is a result that the branch had, whose type still holds."""
        objects = self.objects
        values = list(map(objects.resolved, values))
        first = next((value for value in values if value is not UNBOUND), UNBOUND)
        if isinstance(first, Virtual):
            unchanged = first in objects.fields and all(x in (first, UNBOUND) for x in values)
        else:
            outer = not (typed or first in self.inside)
            unchanged = outer and all(_same(first, value) for value in values)
        if unchanged:
            return first
        has_objects = any(isinstance(value, Virtual) for value in values) and depth < MAX_DEPTH
        if has_objects and (found := self._by_field(values, like, depth + 1)):
            return found
        for path, value in zip(self.paths, values):
            with objects.inside(*path):
                path.block.yields.append(objects.real(value))
        t = ty.without_sizes(ty.join_all(path.block.yields[-1].type for path in self.paths))
        self.op.results.append(like if typed else replace(like, type=t))
        return self.op.results[-1]

    def _by_field(self, values: list[Held], like: Var, depth: int) -> Virtual | None:
        sources, rows = [], list[Fields | None]()
        for path, value in zip(self.paths, values):
            with self.objects.inside(*path):
                value = _opened(self.objects, value)
            if isinstance(value, Virtual):
                sources.append(value)
                rows.append(path.fields[value])
            elif value is UNBOUND:
                rows.append(None)
            else:
                return None
        bound = [row for row in rows if row is not None]
        if len(set(map(_layout, sources, bound))) > 1:
            return None
        named = replace(like, type=sources[0].var.type)
        fields = {
            key: self._field([row[key] if row else UNBOUND for row in rows], named, key, depth)
            for key in bound[0]
        }
        return _stand_in(self.objects, sources, like, (self.key, self.objects.now()), fields)


class LoopJoin:
    """Gives a loop the values that it carries. A place is named by the keys that lead to it."""

    def __init__(self, objects: Objects, op: Op, key: Hashable) -> None:
        self.objects, self.facts, self.op, self.key = objects, objects.facts, op, key
        self.body, self.began = op.regions[0], objects.now()
        self.outer = Path(objects.block, objects.fields)
        self.inner = Path(self.body, dict(objects.fields))
        self.starts: dict[Virtual, Virtual] = {}  # of each object that the loop replaces
        self.carried: dict[Var, int] = {}  # the position of each parameter
        self.at_top: dict[Virtual, Fields] = {}

    def learn(self, place: Hashable, t: ty.Type | None) -> None:
        carried, key = self.facts.carried, (self.key, place)
        old = carried.get(key)
        new = old if t is None else ty.without_sizes(ty.join(old or ty.NOTHING, t))
        self.facts.changed |= key not in carried or new != old
        carried[key] = new

    def enter_fields(self) -> None:
        for owner, fields in list(self.outer.fields.items()):
            if not owner.made and any(
                (self.key, (owner.key, k)) in self.facts.carried for k in fields
            ):
                self.inner.fields[owner] = self._enter_all(owner.key, owner.var, fields)
        self.at_top = dict(self.inner.fields)

    def _enter_all(self, place: Hashable, owner: Var, fields: Fields, depth: int = 0) -> Fields:
        return {
            key: self.enter((place, key), value, field_variable(owner, key), depth)
            for key, value in fields.items()
        }

    def enter(
        self, place: Hashable, start: Held, like: Var, depth: int = 0, typed: bool = False
    ) -> Held:
        """What a place holds at the top of a trip. `typed` is for what the loop already carried."""
        objects, key = self.objects, (self.key, place)
        start, t = objects.resolved(start), self.facts.carried.get(key)
        changes = key in self.facts.carried
        if start is UNSURE or not changes and (isinstance(start, Virtual) or not typed):
            return start
        by_field = changes and t is None and depth < MAX_DEPTH
        if by_field and isinstance(start := _opened(objects, start), Virtual):
            named = replace(like, type=start.var.type)
            fields = self._enter_all(place, named, objects.fields[start], depth + 1)
            with objects.inside(*self.inner):
                new = _stand_in(objects, [start], like, key, fields)
            self.starts[new] = start
            return new
        first = objects.real(start)
        t = ty.without_sizes(ty.join(first.type, t or ty.NOTHING))
        param = like if typed else replace(like, type=t)
        self.carried[param] = len(self.body.params)
        self.op.args.append(first)
        self.body.params.append(param)
        self.body.yields.append(param)
        self.op.results.append(replace(param))
        return param

    def leave_fields(self) -> None:
        for owner in list(self.outer.fields):
            top, end = self.at_top.get(owner), self.inner.fields.get(owner)
            if top is None or end is None or owner.made:
                continue
            if owner.merged and owner.written > self.began:
                self.objects.keep(owner)  # the next trip would change it while it has a copy
            if top is self.outer.fields[owner] and end is top:
                continue
            if owner.kind != ty.RECORD and _layout(owner, top) != _layout(owner, end):
                self.objects.keep(owner)
                continue
            self.outer.fields[owner] = dict.fromkeys(end, UNSURE) | self._leave_all(
                owner.key, top, end
            )

    def _leave_all(self, place: Hashable, top: Fields, end: Fields) -> Fields:
        return {key: self.leave((place, key), held, end[key]) for key, held in top.items()}

    def leave(self, place: Hashable, top: Held, end: Held, result: Var | None = None) -> Held:
        """What a place holds after the loop. `result` is for what the loop already carried."""
        objects, end = self.objects, self.objects.resolved(end)
        if top is UNSURE:
            return top
        if isinstance(top, Var) and (at := self.carried.get(top)):
            return self._leave_value(place, at, end, result)
        if top not in self.starts and _same(top, end):
            return top
        with objects.inside(*self.inner):
            if isinstance(top, Virtual) or isinstance(end, Virtual):
                top, end = _opened(objects, top), _opened(objects, end)
        if isinstance(top, Virtual) and isinstance(end, Virtual):
            before, after = self.at_top.get(top, self.inner.fields[top]), self.inner.fields[end]
            if _layout(top, before) == _layout(end, after):
                self.learn(place, None)
                if top not in self.starts:
                    return self._placeholder(top)
                fields = self._leave_all(place, before, after)
                sources = [self.starts[top], top, end]
                return _stand_in(objects, sources, top.var, (self.key, place, "after"), fields)
        self.learn(place, end.var.type if isinstance(end, Virtual) else end.type)
        return self._placeholder(top)

    def _placeholder(self, top: Held) -> Held:
        """Something to go on with, in an attempt that will be thrown away."""
        assert self.facts.changed
        return Var(type=top.var.type if isinstance(top, Virtual) else top.type._replace(known=None))

    def _leave_value(self, place: Hashable, at: int, end: Held, result: Var | None) -> Value:
        is_tuple = isinstance(self.op.args[at], Const) and isinstance(end, Virtual)
        if is_tuple and (self.key, place) not in self.facts.carried:
            self.learn(place, None)
        with self.objects.inside(*self.inner):
            last = self.body.yields[at] = self.objects.real(end)
        if result is None:
            self.learn(place, last.type)
        else:
            self.op.results[at - 1] = result
        return self.op.results[at - 1]
