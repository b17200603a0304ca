"""Turns a list of objects, dicts or named tuples that never change into one of plain tuples.

    append rows, point                     append rows, (make_tuple point.x, point.y)
    last = getitem rows, -1        ->      x, y = getitem rows, -1
                                           last = new_record Point, with x and y

What comes out of the list is then a copy. Nothing can tell, since the objects are only read by
field. Scalar replacement then removes them, and a kernel can hold the list.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

from s2s.helpers.shadows import new_record
from s2s.ir import nodes, syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Op, Value, Var, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import OfClass
from s2s.ir.primitive import STRUCTURAL
from s2s.ir.types import Site
from s2s.rules.registry import primitive

_LOADS = (operator.getitem, list.pop)
_STORES = (list.append, list.insert, operator.setitem)
_REARRANGEMENTS = (list, list.reverse, list.clear, list.extend, operator.concat, operator.delitem)


class _Packing:
    """The lists that may hold one another's items, and those items."""

    def __init__(self, first: Site, variables: list[Var]) -> None:
        self.variables, self.lists, self.item = variables, {first}, first.contents
        every = {site for var in variables for site in var.type.sites if site.kind == ty.LIST}
        sites: frozenset[Site] | None = None
        while sites != (sites := self.item.sites):
            self.lists |= {site for site in every if self.may_be_item(site.contents)}
            met = (var.type for var in variables if var.type.sites & self.item.sites)
            self.item = ty.join_all([*met, *(site.contents for site in self.lists)])
        self.is_record, self.is_named = self.item.only(ty.RECORD), self.item.only(ty.TUPLE)
        self.read = getattr if self.is_record else operator.getitem
        self.write = object.__setattr__ if self.is_record else operator.setitem
        self.keys = sorted({key for site in self.item.sites for key in site.fields}, key=repr)
        self.keys = list(range(len(self.item.items or ()))) if self.is_named else self.keys
        self.row = ty.tuple_of(self.field(self.item, key) for key in self.keys)

    def may_be_item(self, held: ty.Type) -> bool:
        if self.item.only(ty.TUPLE):
            return held.only(ty.TUPLE) and held.cls is self.item.cls and held.items is not None
        return bool(held.sites & self.item.sites)

    def field(self, owner: ty.Type, key: Any) -> ty.Type:
        if owner.items:
            return owner.items[key]
        return ty.join_all(site.fields.get(key, ty.NOTHING) for site in owner.sites)

    def is_list(self, value: Value) -> bool:
        return (
            value.type.only(ty.LIST) and bool(value.type.sites) and value.type.sites <= self.lists
        )

    def is_item(self, value: Value) -> bool:
        return value.type.only(self.item.kinds) and self.may_be_item(value.type)

    def is_involved(self, value: Value) -> bool:
        return not value.type.reachable().isdisjoint({*self.lists, *self.item.sites})

    # Whether nothing could notice

    def is_safe(self, body: Block) -> bool:
        sites = {*self.lists, *self.item.sites}
        alike = (self.is_record or self.is_named) and self.item.cls or self.item.only(ty.DICT)
        if not (alike and self.keys) or ty.is_mixed(self.item.cls) or self.row.reachable() & sites:
            return False
        if any(x.shared or x.escaped or x.kind != ty.LIST and x.contents.kinds for x in sites):
            return False
        held = filter(self.is_involved, self.variables)
        return (
            not any(map(self.is_involved, [*body.params, *body.yields]))
            and all(self.is_list(var) or self.is_item(var) for var in held)
            and all(self.allows(op) for block in nodes.blocks(body) for op in self.rest(block))
        )

    def rest(self, block: Block) -> Iterator[Op]:
        """A block's operations, but for those that make a whole item before anything uses it."""
        building: dict[Value, tuple[Op, set[Any]]] = {}
        for op in block.ops:
            if op.applies(self.write) and op.args[0] in building:
                building[op.args[0]][1].add(constant(op.args[1]))
                continue
            for used in building.keys() & nodes.uses(Block(ops=[op])) if building else ():
                maker, keys = building.pop(used)
                yield from [maker] * (keys != set(self.keys))
            if op.applies(new_record, syntax.make_dict) and self.is_item(op.result):
                given = op.args[::2] if op.applies(syntax.make_dict) else ()
                building[op.result] = op, set(map(constant, given))
            else:
                yield op
        yield from (maker for maker, keys in building.values() if keys != set(self.keys))

    def allows(self, op: Op) -> bool:
        if not any(map(self.is_involved, [*op.args, *op.results])):
            return True
        if op.code is Opcode.LET or op.regions:
            return not op.regions or not any(map(self.is_involved, op.args[:1])) or self.tests(op)
        if op.applies(len, bool, operator.not_):
            return self.is_list(op.args[0])
        if op.prim is None or op.prim.derivative != STRUCTURAL or op.prim.unseen or any(op.names):
            return False
        if op.applies(syntax.make_list):
            return self.is_list(op.result) and all(map(self.is_item, op.args))
        if op.args and self.is_item(op.args[0]):
            return op.applies(self.read) and len(op.args) == 2 and constant(op.args[1]) in self.keys
        if not (op.args and self.is_list(op.args[0])):
            return False
        if not (op.result.type.only(ty.NONE) or self.is_list(op.result) or self.is_item(op.result)):
            return False
        if op.applies(*_STORES):
            return self.is_item(op.args[-1]) and all(x.type.is_integer for x in op.args[1:-1])
        if op.applies(list.extend, operator.concat):
            return self.is_list(op.args[1])
        return op.applies(*_LOADS, *_REARRANGEMENTS)

    def tests(self, op: Op) -> bool:
        return op.code is Opcode.IF and self.is_list(op.args[0])

    # The change

    def apply(self, ops: list[Op], like: Op, function: Any, args: list[Any], result: Var) -> Var:
        values = [arg if isinstance(arg, Var | Const) else Const(arg) for arg in args]
        ops.append(Op(Opcode.APPLY, values, [result], span=like.span, prim=primitive(function)))
        return result

    def packed(self, ops: list[Op], op: Op, item: Value) -> Value:
        fields = [
            self.apply(ops, op, self.read, [item, key], Var(type=self.field(item.type, key)))
            for key in self.keys
        ]
        row = Var(type=ty.tuple_of(var.type for var in fields))
        return self.apply(ops, op, syntax.make_tuple, [*fields], row)

    def unpack(self, ops: list[Op], op: Op) -> None:
        item, row = op.result, Var(op.result.name, self.row)
        op.results = [row]
        fields = [
            self.apply(ops, op, operator.getitem, [row, k], Var(type=held))
            for k, held in enumerate(self.row.items or ())
        ]
        if self.is_named:
            self.apply(ops, op, syntax.make_tuple, [*fields], item)
            ops[-1].payload = OfClass(self.item.cls)
            return
        maker, given = (new_record, [self.item.cls]) if self.is_record else (syntax.make_dict, [])
        self.apply(ops, op, maker, given, item)
        for key, value in zip(self.keys, fields):
            self.apply(ops, op, self.write, [item, key, value], Var(type=ty.type_of_constant(None)))

    def rewrite(self, body: Block) -> None:
        for block in list(nodes.blocks(body)):
            ops: list[Op] = []
            for op in block.ops:
                on_list = bool(op.args) and self.is_list(op.args[0])
                fills = op.applies(syntax.make_list) and self.is_list(op.result)
                if fills or op.applies(*_STORES) and on_list:
                    op.args = [self.packed(ops, op, x) if self.is_item(x) else x for x in op.args]
                ops.append(op)
                if on_list and op.applies(*_LOADS) and self.is_item(op.result):
                    self.unpack(ops, op)
            block.ops = ops
        for site in self.lists:
            site.contents = self.row
        for site in self.item.sites:
            site.written = True


def pack_lists(body: Block) -> bool:
    """Returns whether any list has been changed."""

    def variables() -> list[Var]:
        return [var for block in nodes.blocks(body) for var in nodes.defined(block)]

    changed, every = False, variables()
    for site in dict.fromkeys(site for var in every for site in var.type.sites):
        held = site.contents
        objects = held.sites and held.only(ty.RECORD | ty.DICT) or held.only(ty.TUPLE) and held.cls
        if site.kind == ty.LIST and site.written and objects:
            packing = _Packing(site, every)
            if packing.is_safe(body):
                packing.rewrite(body)
                changed, every = True, variables()
    return changed
