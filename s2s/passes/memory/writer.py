"""Writes the operations that store values and fetch them.

No specialisation follows, so each is given its type here.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from s2s.errors import Span
from s2s.helpers.checkpoint import hand_over, restore
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import Primitive
from s2s.ir.types import Site, Type
from s2s.passes.user_rules.levels import SNAPSHOT
from s2s.rules.registry import primitive

NO_VALUE = ty.type_of_constant(None)
RESTORE = Primitive(restore, kinds.OPAQUE, writes=True, view=True)
HAND_OVER = Primitive(hand_over, kinds.OPAQUE, writes=True, view=True)
NEXT = Primitive(next, kinds.OPAQUE, writes=True)
ITER = Primitive(iter, kinds.OPAQUE)
REVERSED = Primitive(reversed, kinds.OPAQUE)
POP_FOR_TRIP = replace(primitive(list.pop))  # from a list with one item for each trip of the loop


def mutable(kind: int) -> Type:
    return Type(kind, sites=frozenset({Site(kind, written=True)}))


def renewed(values: Sequence[Any]) -> list[Var]:
    return [replace(value) if isinstance(value, Var) else Var(type=value.type) for value in values]


def applied(function: Any, args: Sequence[Any], results: list[Var], span: Span | None = None) -> Op:
    """A call of a function or a `Primitive`. Arguments that are not values become constants."""
    prim = function if isinstance(function, Primitive) else primitive(function)
    values = [arg if isinstance(arg, Var | Const) else Const(arg) for arg in args]
    return Op(Opcode.APPLY, values, results, span=span, prim=prim, derived=True)


class Writer:
    def __init__(self, span: Span | None = None) -> None:
        self.span = span
        self.ops: list[Op] = []

    def apply(self, function: Any, args: Sequence[Any], result: Type, name: str = "") -> Var:
        var = Var(name or None, result, bool(name))
        self.ops.append(applied(function, args, [var], self.span))
        return var

    def integer(self, function: Any, *args: Any) -> Var:
        return self.apply(function, args, ty.INTEGER)

    def copy(self, value: Value) -> Var:
        copy = self.apply(SNAPSHOT, [value], value.type._replace(sites=frozenset()))
        copy.name = f"{getattr(value, 'name', None) or 'array'}_copy"
        return copy

    def push(self, target: Var, values: Sequence[Value]) -> None:
        row = ty.tuple_of(value.type for value in values)
        item = values[0] if len(values) == 1 else self.apply(syntax.make_tuple, values, row)
        self.apply(list.append, [target, item], NO_VALUE)
