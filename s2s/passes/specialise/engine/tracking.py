"""Tracks what a list, a dict or an object holds at each point of the code that made it.

    options = {"axis": 0}
    options["out"] = y
    axis = options.pop("axis")      ->      axis = 0
    f(x, **options)                         f(x, out=y)

The heap knows only what a container may ever hold. Libraries pass their options through containers
and attributes all the time, so without this each would be unknown and every branch be read.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from s2s.helpers.shadows import new_record
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value, constant, identity
from s2s.ir.primitive import MEMORY, OPAQUE, STRUCTURAL, writes
from s2s.ir.types import OUTSIDE, Site

MAX_CONTAINERS = 64  # the oldest list or dict is forgotten first
MAX_ITEMS = 64

# An object's attribute is None if it is certainly set, but to a value that is not known.
Items = list[Value] | dict[Any, Any]
Change = tuple[Site, str | None]  # of one attribute, or of anything


class Held(NamedTuple):
    container: Value
    items: Any
    memory: frozenset[Site]  # a write to any of it ends what is known
    unique: bool  # its site makes no other object, so whatever has that site is this container
    complete: bool = True  # an object has no other attributes


State = dict[Site, Held]


class Tracker:
    def __init__(self) -> None:
        self.state: State = {}
        self.changes: list[Change] = []

    def held(self, container: Value) -> Held | None:
        t = container.type
        if len(t.sites) != 1 or t.kinds not in (ty.LIST, ty.DICT, ty.RECORD):
            return None
        held = self.state.get(next(iter(t.sites)))
        return held if held and (held.unique or held.container is container) else None

    def learn(self, container: Value, items: Items, unique: bool) -> None:
        """Note what a container holds, if it is new or its items were known until just now."""
        (site,) = sites = container.type.sites
        if len(items) <= MAX_ITEMS:
            self.state[site] = Held(container, items, sites, unique)
        if len(self.state) > MAX_CONTAINERS:
            del self.state[min(self.state, key=lambda site: site.kind == ty.RECORD)]

    def tie(self, container: Value, memory: set[Site]) -> None:
        """Forget the items as soon as this memory is written to, as well."""
        for site in container.type.sites & self.state.keys():
            held = self.state[site]
            self.state[site] = held._replace(memory=held.memory | memory)

    def forget(self, changes: Iterable[Change]) -> None:
        for site, name in changes:
            if held := self.state.get(site):
                self.changes.append((site, name))
                if site.kind != ty.RECORD:
                    del self.state[site]
                elif name is None:
                    self.state[site] = held._replace(
                        items=dict.fromkeys(held.items), complete=False
                    )
                elif name in held.items:
                    self.state[site] = held._replace(items=held.items | {name: None})
                else:
                    self.state[site] = held._replace(complete=False)

    def passing(self, op: Op, unique: bool) -> None:
        """Forget what the operation may change. `unique` says that it runs only once."""
        if op.function is new_record:
            self.learn(op.result, {}, unique)
        if not self.state:
            return
        changed, kind = writes(op), op.prim and op.prim.derivative
        # Hidden code may run in an operator, a property, an iterator or a context manager.
        hidden = op.regions or kind == OPAQUE and op.prim and not op.prim.total
        outside = hidden and any(arg.type.kinds & (ty.FOREIGN | ty.RECORD) for arg in op.args)
        if not (changed or outside):
            return
        if kind in (STRUCTURAL, MEMORY):  # it changes its first argument, and nothing in that
            t = op.args[0].type
            outside = t.kinds != ty.ARRAY and any(site.kind == ty.FOREIGN for site in t.sites)
            changed = set(t.sites)
        else:
            outside = outside or OUTSIDE in changed
        name = constant(op.args[1]) if op.function is object.__setattr__ else None
        name = name if type(name) is str and name not in ("__dict__", "__class__") else None
        owner = self.held(op.args[0]) if name else None
        self.forget(
            [
                (site, name)
                for site, held in self.state.items()
                if not changed.isdisjoint(held.memory)
                or outside
                and any(part.escaped or part.shared for part in held.memory)
            ]
        )
        if owner:
            self.state[next(iter(owner.memory))] = owner._replace(
                items=owner.items | {name: op.args[2]}
            )
        elif op.function is delattr or op.function is object.__delattr__:
            self.state = {site: held for site, held in self.state.items() if site not in changed}

    @contextmanager
    def region(self, repeated: set[Change] | None = None) -> Iterator[None]:
        """Keep nothing that is learnt inside. For a loop, `repeated` is what its trips change."""
        self.forget(repeated or ())
        before, start = dict(self.state), len(self.changes)
        try:
            yield
        finally:
            changes = [
                change for change in dict.fromkeys(self.changes[start:]) if change[0] in before
            ]
            after, self.state = self.state, before
            self.forget(changes)
            for site, _ in changes:
                if site not in after:
                    self.state.pop(site, None)
            if repeated is not None:
                repeated.update(changes)


class Meeting:
    """What is known where paths meet. Values that differ become results of the branch."""

    def __init__(self, states: Sequence[State], may_add: bool) -> None:
        self.columns: list[list[Value]] = [[] for _ in states]  # what each path adds to its yields
        self.places: list[tuple[Any, Any]] = []
        self.state: State = {}
        for site, first in states[0].items() if states else ():
            paths: list[Any] = [state.get(site) for state in states]
            if all(held is first for held in paths):
                self.state[site] = first
            elif may_add and all(held and held.memory == first.memory for held in paths):
                self._meet(site, paths)

    def _meet(self, site: Site, paths: Sequence[Held]) -> None:
        first = paths[0]
        if not all(held.unique or held.container is first.container for held in paths):
            return
        keys = [list(range(len(p.items)) if site.kind == ty.LIST else p.items) for p in paths]
        same_keys = all(own == keys[0] for own in keys)
        if site.kind != ty.RECORD and not same_keys:
            return
        items = first.items.copy()
        for key in keys[0]:
            values = [held.items[key] for held, own in zip(paths, keys) if same_keys or key in own]
            if len(values) < len(paths):
                del items[key]
            elif None in values:
                items[key] = None
            elif len(set(map(identity, values))) > 1:
                self.places.append((items, key))
                for column, value in zip(self.columns, values):
                    column.append(value)
        complete = all(held.complete and len(held.items) == len(items) for held in paths)
        self.state[site] = first._replace(items=items, complete=complete)

    def finish(self, results: Sequence[Value]) -> State:
        for (items, key), value in zip(self.places, results):
            items[key] = value
        return self.state
