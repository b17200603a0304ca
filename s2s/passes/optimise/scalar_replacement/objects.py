"""The objects that are being replaced, and what is in them at the current point."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from s2s.errors import Span
from s2s.helpers import shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import OfClass
from s2s.rules.registry import primitive

UNSURE = Var()  # stands for an attribute that only some paths have set


class StartAgain(Exception):
    """The rest of this attempt would be wasted."""


@dataclass
class Facts:
    """What earlier attempts have learnt. It only grows, so the attempts come to an end."""

    kept: set[Op] = field(default_factory=set)  # the objects that these make are not replaced
    unrolled: dict[Op, set[Op]] = field(default_factory=dict)  # loops, and for whose sake
    # For each place that a loop changes: the type of its values, or None if it holds one object
    # after another, whose fields are then carried one by one.
    carried: dict[Hashable, ty.Type | None] = field(default_factory=dict)
    changed: bool = False


@dataclass(eq=False)
class Virtual:
    """A tuple, list, dict or instance that has not been made."""

    kind: int
    var: Var  # has its name and type
    origins: frozenset[Op]  # the operations that may have created it
    block: Block
    key: Hashable  # the same in every attempt
    born: int
    span: Span | None = None
    written: int = 0  # when it last was
    was_read: bool = False
    merged: bool = False  # two variables may now hold copies of it, so it must not change
    # The object itself, once it has been made. One that never changes is still followed.
    made: Value | None = None
    immutable: bool = False


Held = Value | Virtual
Fields = dict[Any, Held]  # those of a list or a tuple are numbered from 0


class Objects:
    def __init__(self, facts: Facts) -> None:
        self.facts, self.block = facts, Block()
        self.fields: dict[Virtual, Fields] = {}  # a write replaces the inner dict
        self.unfinished: set[Virtual] = set()
        self.clock = 0
        self.tried_since = 0  # when the innermost `try` began
        self.may_copy = self.gained = False

    def now(self) -> int:
        self.clock += 1
        return self.clock

    @contextmanager
    def inside(self, block: Block, fields: dict[Virtual, Fields]) -> Iterator[None]:
        outer = self.block, self.fields
        self.block, self.fields = block, fields
        yield
        self.block, self.fields = outer

    def new(
        self, kind: int, var: Var, origins: frozenset[Op], key: Hashable, fields: Fields
    ) -> Virtual:
        span = min((op.span for op in origins if op.span), key=lambda s: s.line, default=None)
        new = Virtual(kind, var, origins, self.block, key, self.now(), span)
        self.fields[new] = fields
        return new

    def resolved(self, held: Held) -> Held:
        """The object itself, if it has escaped."""
        escaped = isinstance(held, Virtual) and held.made and not held.immutable
        return held.made if escaped else held  # type: ignore[union-attr, return-value]

    def read(self, owner: Virtual) -> Fields:
        owner.was_read = True
        self.gained |= owner.made is None
        return self.fields[owner]

    def write(self, owner: Virtual, fields: Fields) -> None:
        # A handler would have to know how far the body of its `try` had come.
        if owner.merged or owner.born < self.tried_since:
            self.keep(owner)
        self.fields[owner], owner.written = fields, self.now()

    def keep(self, owner: Virtual) -> None:
        """Leave the object as it is, in the next attempt."""
        self.facts.changed |= not owner.origins <= self.facts.kept
        self.facts.kept |= owner.origins

    def apply(self, function: Any, args: list[Value], result: Var, span: Span | None) -> Var:
        op = Op(Opcode.APPLY, args, [result], span=span, prim=primitive(function))
        if function is syntax.make_tuple and result.type.cls:
            op.payload = OfClass(result.type.cls)
        self.block.ops.append(op)
        return result

    def real(self, held: Held) -> Value:
        """The value, for an operation that may do anything with it."""
        if not isinstance(held, Virtual):
            return held
        if held in self.unfinished:  # it holds itself
            self.keep(held)
        if held.made:
            return held.made
        fields = self.fields[held]
        if held.kind == ty.TUPLE:
            return self._sequence(held, list(map(self.real, fields.values())))
        copies = held.merged and not self.may_copy
        pointless = not (held.was_read or held.merged)
        if held.block is not self.block or copies or pointless or UNSURE in fields.values():
            self.keep(held)
        made = held.made = Var(held.var.name, held.var.type, held.var.keep)
        self.unfinished.add(held)
        values = {key: self.real(value) for key, value in fields.items()}
        self.unfinished.remove(held)
        self._make(held, made, values)
        return made

    def _make(self, held: Virtual, made: Var, values: dict[Any, Value]) -> None:
        if held.kind == ty.LIST:
            self.apply(syntax.make_list, list(values.values()), made, held.span)
        elif held.kind == ty.DICT:
            pairs = [x for key, value in values.items() for x in (Const(key), value)]
            self.apply(syntax.make_dict, pairs, made, held.span)
        else:
            self.apply(shadows.new_record, [Const(made.type.cls)], made, held.span)
            for name, value in values.items():
                done = Var(type=ty.type_of_constant(None))
                self.apply(object.__setattr__, [made, Const(name), value], done, held.span)

    def copied(self, held: Held, depth: int = 8) -> Value:
        """The value, for an operation that only reads it, as `np.stack` reads a list."""
        held = self.resolved(held)
        is_sequence = isinstance(held, Virtual) and held.kind & (ty.LIST | ty.TUPLE)
        if not (isinstance(held, Virtual) and is_sequence and depth) or held.made:
            return self.real(held)
        items = [self.copied(item, depth - 1) for item in self.read(held).values()]
        return self._sequence(held, items)

    def _sequence(self, like: Virtual, items: list[Value]) -> Var:
        types, name = [item.type for item in items], like.var.name
        if like.kind == ty.TUPLE:
            result = Var(name, ty.tuple_of(types, like.var.type.cls))
            return self.apply(syntax.make_tuple, items, result, like.span)
        contents = ty.without_sizes(ty.join_all(types))
        sites = frozenset({ty.Site(ty.LIST, contents, active=contents.varied)})
        result = Var(name, ty.Type(ty.LIST, sites=sites))
        return self.apply(syntax.make_list, items, result, like.span)
