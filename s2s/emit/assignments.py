"""Writes simple statements, such as assignments, `del` and `raise`."""

from __future__ import annotations

import operator
from types import WrapperDescriptorType

import numpy as np

from s2s.emit.expressions import BINARY
from s2s.emit.names import Names
from s2s.helpers.adjoints import scatter_add
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value, Var, constant
from s2s.passes.memory.in_place import overwrites

_AUGMENTED = {
    getattr(operator, name): symbol
    for function, (symbol, _) in BINARY.items()
    if hasattr(operator, name := f"i{function.__name__.rstrip('_')}")
}
_REBINDING = {operator.add: "+", operator.sub: "-", operator.mul: "*", operator.truediv: "/"}


def _needs_no_helper(scatter: Op) -> bool:
    """Whether `np.add.at` is as quick as the helper, which has a faster way for whole rows."""
    total, index = scatter.args[0].type, scatter.args[-1].type
    arrays = any(part.only(ty.ARRAY) for part in index.items or [index])
    single = len(scatter.args) == 3 and total.only(ty.ARRAY) and arrays
    return single and (total.rank == 1 or index.only(ty.TUPLE))


def _is_plain_store(op: Op) -> bool:
    """Whether `object.__setattr__` does no more than an assignment would."""
    cls = op.args[0].type.cls if op.function is object.__setattr__ else None
    setter = cls.__setattr__ if isinstance(cls, type) else None
    return isinstance(setter, WrapperDescriptorType) and setter.__name__ == "__setattr__"


class Assignments(Names):
    def simple(self, op: Op) -> list[str]:
        first = self.own_name(op.args[0]) if op.args else None
        if first and (
            op.function in _AUGMENTED or (overwrites(op) and first not in self.enclosing)
        ):
            return self.update(op, first)
        if op.function is syntax.accumulate_at:
            return self.update_through_new_name(op)
        statement = self.effect(op)
        value = statement or self.operation(op).text
        self.release(self.live.before[op] | self.live.within.get(op, set()))
        if not any(self.plan.counts[result] for result in op.results):
            return [value]
        if statement:
            return [statement, f"{self.name(op.result)} = None"]
        like = op.args[0] if op.args else None
        names = [self.target(result, like) for result in op.results]
        rebinds = op.function in _REBINDING and names == [first]
        if rebinds and op.args[0].type.is_scalar and op.result.name:
            return [f"{first} {_REBINDING[op.function]}= {self.text(op.args[1])}"]
        return [] if names == [value] else [f"{', '.join(names)} = {value}"]

    def target(self, var: Var, like: Value | None = None) -> str:
        return self.name(var, like) if self.plan.counts[var] or not self.is_free("_") else "_"

    def augmentation(self, op: Op) -> str:
        """The part of `dx[i] += g` after the name, which is `[i] += g`."""
        _, term, *path = op.args
        known = op.function in _AUGMENTED
        sign, term = (_AUGMENTED[op.function], term) if known else self.signed(term)
        return "".join(f"[{self.index(step)}]" for step in path) + f" {sign}= {self.text(term)}"

    def update(self, op: Op, name: str) -> list[str]:
        """Write an operation that updates its first operand, as `dx += g` where it can be."""
        first, result = op.args[0], op.result
        assert isinstance(first, Var)
        renamed = (result.keep or first.keep) and result.name != first.name
        plain = op.function is not scatter_add
        if first in self.live.before[op] and not renamed and (plain or _needs_no_helper(op)):
            text = name + self.augmentation(op) if plain else self.scatter(op)
            self.release(self.live.before[op])
            self.names[result] = name
            self.held.add(name)
            return [text]
        if op.function is not scatter_add and op.function is not syntax.accumulate:
            return self.update_through_new_name(op)
        value = self.operation(op).text
        self.release(self.live.before[op])
        return [f"{self.name(result, first)} = {value}"]

    def scatter(self, op: Op) -> str:
        total, term, index = map(self.text, op.args)
        return f"{self.linker.refer(np.add.at)}({total}, {index}, {term})"

    def update_through_new_name(self, op: Op) -> list[str]:
        first, change, name = self.text(op.args[0]), self.augmentation(op), self.name(op.result)
        self.release(self.live.before[op])
        return [f"{name} = {first}", name + change]

    def effect(self, op: Op) -> str | None:
        """The text of an operation such as `a[i] = v`, which Python has no expression for."""
        function, args = op.function, op.args
        if function is syntax.write or function is operator.setitem:
            return f"{self.subscript(*args[:2])} = {self.text(args[2])}"
        if function is syntax.write_add:
            (sign, term), name = self.signed(args[2]), self.own_name(args[0])
            whole = constant(args[1]) is ... and name and name not in self.enclosing
            return f"{name if whole else self.subscript(*args[:2])} {sign}= {self.text(term)}"
        if function is operator.delitem:
            return f"del {self.subscript(*args)}"
        if (function is setattr or _is_plain_store(op)) and str(constant(args[1])).isidentifier():
            return f"{self.primary(args[0])}.{constant(args[1])} = {self.text(args[2])}"
        if function is syntax.produce:
            return f"yield {self.text(args[0])}"
        if function is syntax.throw:
            return "raise " + " from ".join(map(self.text, args))
        return None
