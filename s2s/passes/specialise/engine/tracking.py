"""Tracks what a list or a dict holds at each point of straight-line code.

    options = {"axis": 0}
    options["out"] = y
    axis = options.pop("axis")      ->      axis = 0
    f(x, **options)                         f(x, out=y)

The heap knows only what a container may ever hold. Libraries pass their arguments through such
containers all the time, so without this every option would be unknown and every branch be read.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value
from s2s.ir.primitive import OPAQUE, writes
from s2s.ir.types import OUTSIDE, Site

MAX_CONTAINERS = 48  # the oldest is forgotten first
MAX_ITEMS = 64

Items = list[Value] | dict[Any, Value]


class Held(NamedTuple):
    container: Value
    items: Items
    loops: int  # around the place where this was learnt
    memory: frozenset[Site]  # a write to any of it ends what is known
    unique: bool  # its site makes no other object, so whatever has that site is this container


State = dict[Site, Held]


class Tracker:
    def __init__(self) -> None:
        self.state: State = {}

    def _held(self, container: Value, loops: int) -> Held | None:
        t = container.type
        if len(t.sites) != 1 or t.kinds not in (ty.LIST, ty.DICT):
            return None
        held = self.state.get(next(iter(t.sites)))
        same = held and (held.unique or held.container is container)
        return held if held and same and held.loops == loops else None

    def items(self, container: Value, loops: int) -> Any:
        """What the container holds now, or None if that is not known."""
        held = self._held(container, loops)
        return held and held.items

    def learn(self, container: Value, items: Items, loops: int) -> None:
        """Note what a container holds, if it is new or its items were known until just now."""
        (site,) = sites = container.type.sites
        if len(items) <= MAX_ITEMS:
            self.state[site] = Held(container, items, loops, sites, unique=not loops)
        if len(self.state) > MAX_CONTAINERS:
            del self.state[next(iter(self.state))]

    def tie(self, container: Value, memory: set[Site]) -> None:
        """Forget the items as soon as this memory is written to, as well."""
        for site in container.type.sites & self.state.keys():
            held = self.state[site]
            self.state[site] = held._replace(memory=held.memory | memory)

    def forget(self, container: Value) -> None:
        for site in container.type.sites:
            self.state.pop(site, None)

    def passing(self, op: Op) -> None:
        """Forget what the operation may change."""
        if not self.state:
            return
        changed = writes(op)
        # Hidden code may run in an operator, a property, an iterator or a context manager.
        hidden = op.regions or op.prim and op.prim.derivative == OPAQUE
        hidden = hidden and any(arg.type.kinds & (ty.FOREIGN | ty.RECORD) for arg in op.args)
        if changed or hidden:
            outside = hidden or OUTSIDE in changed
            self.state = {
                site: held
                for site, held in self.state.items()
                if changed.isdisjoint(held.memory)
                and not (outside and any(part.escaped or part.shared for part in held.memory))
            }


def common(first: State, *others: State) -> State:
    """What is known on all of these paths."""
    return {site: held for site, held in first.items() if all(s.get(site) is held for s in others)}
