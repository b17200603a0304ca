"""Turns SSA values into Python variables, with copies where branches or loops must share a name.

Names are handed out in program order. The versions of `x` are all called `x`, unless two are alive
at once. Any other name stands for one value: `t2` is still `t2` when it comes off a tape, and its
derivative is `dt2`.

A variable that only one branch assigns may still be passed along afterwards, say into a tuple that
is saved for the reverse sweep. Python would raise there, so such a name is first set to None.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from s2s.emit.expressions import Code, Expressions
from s2s.emit.lines import Line, Lines
from s2s.emit.linker import Linker
from s2s.emit.plan import Plan
from s2s.emit.spelling import identifier
from s2s.ir.nodes import UNBOUND, Function, Op, Temporary, Value, Var, blocks, defined
from s2s.ir.primitive import OPAQUE, STRUCTURAL
from s2s.passes.analysis.liveness import liveness
from s2s.passes.analysis.unassigned import maybe_unassigned

REUSED_SUFFIXES = 20  # how far back to look for a free number, which keeps naming linear in time
_STEMS = ("t", "tmp", "temp")


class _Copy(NamedTuple):
    name: str
    text: str
    reads: set[str]


def _passed_along(op: Op) -> Sequence[Value]:
    """The operands that are only passed along, or looked at for their shape."""
    if op.regions:
        return [value for region in op.regions for value in region.yields]
    prim = op.prim
    if prim is None or prim.derivative == STRUCTURAL or (op.derived and prim.derivative == OPAQUE):
        return op.args
    return [arg for k, arg in enumerate(op.args) if k in prim.like]


def _key(var: Var) -> object:
    """Equal for the versions of one variable."""
    return (var.name.prefix, var.name.key) if isinstance(var.name, Temporary) else var.name or var


class Names(Expressions):
    def __init__(
        self,
        function: Function,
        linker: Linker,
        functions: dict[Function, str],
        reserved: set[str],
        three_address: bool,
    ) -> None:
        super().__init__(Plan(function.body, three_address), linker, functions)
        self.function, self.reserved = function, reserved
        self.live = liveness(function.body, self.plan.variables, self.plan.inline.__contains__)
        self.held: set[str] = set()  # the names of the variables that are alive
        self.highest_suffix: dict[str, int] = {}
        self.wishes: dict[Value, tuple[str, Var]] = {}  # the name that a value will be copied to
        self.unassigned = maybe_unassigned(function.body)
        self.declared: dict[str, None] = {}  # the names that must first be set to None
        self.enclosing: set[str] = set()  # in a pullback, the names that belong to its parent
        self.stems: dict[object, str] = {}  # the name of each temporary, by its key
        variables = (var for block in blocks(function.body) for var in defined(block))
        self.given = {var.name for var in variables if type(var.name) is str}  # not to temporaries
        # Beside a variable `t` or `dt`, the names `t1` and `dt1` would mislead.
        clear = (s for s in _STEMS if not any(re.fullmatch(rf"d?{s}\d*", n) for n in self.given))
        self.stem = next(clear, _STEMS[-1])

    def release(self, dead: Iterable[Var]) -> None:
        self.held.difference_update(self.names[var] for var in dead if var in self.names)

    def is_free(self, name: str) -> bool:
        return name not in self.held and name not in self.reserved and name not in self.enclosing

    def name(self, var: Var, like: Value | None = None) -> str:
        """Name a new variable. `like` is an earlier version of it, whose name would suit."""
        found = next(filter(self.is_free, self.preferred_names(var, like)), None)
        self.names[var] = found or self.numbered_name(var)
        self.held.add(self.names[var])
        return self.names[var]

    def preferred_names(self, var: Var, like: Value | None) -> Iterator[str]:
        wish, target = self.wishes.get(var, ("", var))
        if wish and (not var.keep or var.name == target.name):
            yield wish
        if var.original in self.names:
            yield self.names[var.original]
        same = isinstance(like, Var) and like in self.names and _key(like) == _key(var)
        if same and like:
            yield self.names[like]
        if type(var.name) is str:
            yield identifier(var.name)
        elif not self.plan.three_address:
            yield self.temporary_name(var)
        if wish and var.name == target.name:
            yield f"{wish}_new"

    def temporary_name(self, var: Var) -> str:
        name = var.name if isinstance(var.name, Temporary) else Temporary(key=var.original or var)
        if name.key not in self.stems:
            stem = self.stem if name.stem == "t" else identifier(name.stem)
            prefix = f"{stem}_" if stem[-1].isdigit() else stem
            while True:
                number = self.highest_suffix[stem] = self.highest_suffix.get(stem, 0) + 1
                found = stem if number == 1 and name.stem != "t" else f"{prefix}{number}"
                if self.given.isdisjoint([found, f"d{found}"]) and self.is_free(found):
                    break
            self.stems[name.key] = found
        return name.prefix + self.stems[name.key]

    def numbered_name(self, var: Var) -> str:
        """For a variable whose own name is in use, and for the temporaries of plain code."""
        plain = self.plan.three_address
        if plain and not var.name:
            stem, number = "u", self.highest_suffix.get("u", 0) + 1
        else:
            stem = (
                identifier(var.name or "")
                if plain or type(var.name) is str
                else self.temporary_name(var)
            )
            number = max(self.highest_suffix.get(f"{stem}_", 0) - REUSED_SUFFIXES, 1)
        prefix = stem if plain and not (var.keep or stem[-1].isdigit()) else f"{stem}_"
        while not self.is_free(f"{prefix}{number}"):
            number += 1
        counter = f"{stem}_" if var.name or not plain else stem
        self.highest_suffix[counter] = max(number, self.highest_suffix.get(counter, 0))
        return f"{prefix}{number}"

    def need_defaults(self, values: Iterable[Value]) -> None:
        """Note that these values are read even on a path that never assigned them."""
        for value in values:
            name = self.own_name(value)
            if name and value in self.unassigned:
                self.declared[name] = None

    def operation(self, op: Op) -> Code:
        self.need_defaults(_passed_along(op))
        return super().operation(op)

    def declarations(self, assigned: Iterable[str]) -> Lines:
        """The line `a = b = None`, for the names that need it and are not in `assigned`."""
        names = [name for name in self.declared if name not in assigned]
        self.declared = {name: None for name in self.declared if name in assigned}
        return [Line(f"{' = '.join(names)} = None")] if names else []

    def own_name(self, value: Value) -> str | None:
        """The value's name, unless it is a constant or is written in place."""
        return None if self.plan.defs.get(value) in self.plan.inline else self.names.get(value)

    def names_read(self, value: Value) -> set[str]:
        return {self.names[var] for var in self.plan.variables([value])}

    def copies(self, names: Sequence[str], values: Sequence[Value]) -> Lines:
        """Assign the values as if all at once. Only a cycle needs a tuple, as in `a, b = b, a`."""
        pending = []
        for name, value in zip(names, values):
            if value is not UNBOUND and self.own_name(value) != name:
                self.need_defaults([value])
                pending.append(_Copy(name, self.text(value), self.names_read(value)))
        lines = []
        while pending:
            needed = {name for copy in pending for name in copy.reads - {copy.name}}
            group = [copy for copy in pending if copy.name not in needed][:1] or pending
            left = ", ".join(copy.name for copy in group)
            right = ", ".join(copy.text for copy in group)
            lines.append(Line(f"{left} = {right}"))
            pending = [copy for copy in pending if copy not in group]
        return lines
