"""Reads and writes the variables of one function."""

from __future__ import annotations

import operator
from collections.abc import Iterable

from s2s.frontend.flow import FALSE, NONE, TRUE, Flow, unset
from s2s.ir import syntax
from s2s.ir.nodes import UNBOUND, Value
from s2s.ir.opcodes import Opcode


class Variables:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        # The key in `flow.env` of each local name. A comprehension's `i` has one such as "i@12".
        self.keys: dict[str, str] = {}
        self.cells: set[str] = set()  # keys whose value is a list of one item, shared with closures
        self.doubtful: set[str] = set()  # keys that may be read while they have no value

    def load(self, name: str) -> Value:
        if name not in self.keys:
            self.flow.plain &= name not in ("eval", "exec", "locals", "vars", "globals")
            return self.flow.add(Opcode.GLOBAL, payload=name)
        key = self.keys[name]
        if self.flow.env.get(unset(key), FALSE) is not FALSE:
            self.flow.branch(self.flow.env[unset(key)], lambda: self._raise_unbound(name))
            self.flow.env[unset(key)] = FALSE
        held = self.flow.env.get(key, UNBOUND)
        if held in self.flow.unassigned:
            self.doubtful.add(key)
        return self.flow.call(operator.getitem, held, 0) if key in self.cells else held

    def _raise_unbound(self, name: str) -> None:
        self.flow.call(syntax.throw, self.flow.call(UnboundLocalError, f"`{name}` has no value"))

    def store(self, name: str, value: Value) -> None:
        key = self.keys.get(name)
        if key and value is UNBOUND:
            self.doubtful.add(key)
        if key and unset(key) in self.flow.env:
            self.flow.env[unset(key)] = TRUE if value is UNBOUND else FALSE
        if key is None:
            self.flow.plain = False
            self.flow.call(syntax.set_global, name, value)
        elif key in self.cells:
            self.flow.call(operator.setitem, self.flow.env[key], 0, self.flow.let(name, value))
        else:
            self.flow.env[key] = self.flow.let(name, value)

    def make_cell(self, key: str) -> None:
        """Keep a variable in a list of one item, so that closures see it change."""
        self.cells.add(key)
        cell = self.flow.call(syntax.make_list, self.flow.env.get(key, NONE))
        self.flow.env[key] = self.flow.let(f"{key.partition('@')[0]}_cell", cell)

    def carried(self, names: Iterable[str]) -> list[str]:
        """The keys of those names that are local, and not kept in cells."""
        return [key for key in map(self.keys.get, names) if key and key not in self.cells]

    def forget(self) -> None:
        self.flow.env.update(dict.fromkeys(self.carried(self.keys), UNBOUND))
