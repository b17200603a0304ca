"""Follows the values whose dtype depends on the path that the model takes.

    total = 0.0                  total, total_type = 0.0, FLOAT
    for x in xs32:               for x in xs32:
        total += x        ->         total, total_type = total + x, FLOAT32
    return total                 return with_type(total, total_type)

A kernel holds such a value in a dtype that is wide enough for every path. Wherever the model could
tell, as in a result or a `print`, the value gets its own type back. So an integer beside it, its
*tag*, says which type that is. Tags are ordinary variables, made only where they are needed.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from s2s.backends.numba.lowering import has_lowering
from s2s.backends.numba.values import is_held_wider
from s2s.helpers import checks, shadows
from s2s.helpers.journal import record
from s2s.helpers.number_types import number_types, type_position, with_type
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Op, Value, Var, blocks, constant, defined, uses, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, STRUCTURAL, Primitive
from s2s.ir.recursion import deep
from s2s.rules.inference import typed

MAX_CASES = 64
TYPES = number_types()
UNKNOWN_TYPE = len(TYPES)
_COPIES = (syntax.narrow, shadows.snapshot, shadows.laid_out_copy, checks.as_scalar)
_PYTHON = {ty.BOOL: bool, ty.INT: int, ty.REAL: float, ty.COMPLEX: complex}

Path = tuple[int, ...]  # leads to an item of nested tuples
Table = dict[tuple[int, ...], int]  # the tag of a result, for those of the operands


def _forms(held: ty.Type) -> dict[int, ty.Type]:
    """Each exact type that a number or array may have, by its tag."""
    found = {
        TYPES.index(own): ty.number(numbers)
        for numbers, own in _PYTHON.items()
        if held.kinds & ty.NUMBER and held.numbers & numbers
    }
    dtypes = ty.numpy_dtypes(held)
    if dtypes is None:
        dtypes = frozenset(
            ty.PYTHON_DTYPES[numbers] for numbers in _PYTHON if held.numbers & numbers
        )
    for dtype in dtypes:
        own = np.dtype(dtype.name).type
        tag = TYPES.index(own) if own in TYPES else UNKNOWN_TYPE
        found[tag] = ty.Type(
            held.kinds & (ty.SCALAR | ty.ARRAY), ty.numbers_of(dtype), dtype, held.shape
        )
    return dict(sorted(found.items()))


def _item_type(held: ty.Type, path: Path) -> ty.Type:
    for position in path:
        held = held.items[position] if held.items else ty.element_of(held)
    return held


def _holds_wider(held: ty.Type) -> bool:
    return (
        is_held_wider(held) or bool(held.kinds & ty.TUPLE) and any(map(_holds_wider, held.parts()))
    )


def _runs_in_python(op: Op) -> bool:
    return not op.regions and (op.applies(record) or not has_lowering(op))


def _call(ops: list[Op], function: Any, args: Sequence[Value], held: ty.Type) -> Var:
    ops.append(Op(Opcode.APPLY, list(args), [Var(type=held)], prim=Primitive(function, DISCRETE)))
    ops[-1].derived = True
    return ops[-1].result


def _result_tags(op: Op, at: int, varying: list[int]) -> Table:
    """What inference finds for one result, from each choice of exact types for some operands."""
    assert op.prim is not None and op.prim.infer is not None
    table, args = {}, list(op.args)
    for choice in itertools.product(*(_forms(op.args[k].type).items() for k in varying)):
        for k, (_, form) in zip(varying, choice):
            args[k] = typed(form)
        given = list(zip(op.keywords(), args))
        positional = [arg for name, arg in given if name is None]
        found = op.prim.infer(*positional, **{name: arg for name, arg in given if name}) or ty.ANY
        found = _item_type(found, (at,) * (len(op.results) > 1))
        exact = found.only(ty.NUMERIC) and found.dtype is not None and len(_forms(found)) == 1
        table[tuple(tag for tag, _ in choice)] = min(_forms(found)) if exact else UNKNOWN_TYPE
    return table


class _Tags:
    def __init__(self, body: Block) -> None:
        self.body, self.tags = body, dict[tuple[Value, Path], Value]()
        self.homes = {op: block for block in blocks(body) for op in block.ops}
        self.binders = {param: block for block in blocks(body) for param in block.params}
        self.defs: dict[Value, Op] = {var: op for op in self.homes for var in op.results}
        self.defs |= {
            var: op for op in self.homes if op.is_loop for var in op.regions[0].params[1:]
        }

    @deep
    def of(self, value: Value, path: Path = ()) -> Value:
        forms = _forms(_item_type(value.type, path))
        if len(forms) < 2:
            return Const(min(forms, default=0))
        if (value, path) not in self.tags:
            self.tags[value, path] = self.made(value, path)
        return self.tags[value, path]

    def made(self, value: Any, path: Path) -> Value:
        op, ops = self.defs.get(value), list[Op]()
        block = self.homes[op] if op else self.binders.get(value, self.body)
        if op is None or _runs_in_python(op):
            for position in path:
                value = _call(ops, operator.getitem, [value, Const(position)], ty.ANY)
            tag: Value = _call(ops, type_position, [value], ty.INTEGER)
        elif op.regions:
            return self.joined(op, value, path)
        else:
            tag = self.computed(ops, op, op.results.index(value), path)
        at = block.ops.index(op) + 1 if op else 0
        block.ops[at:at] = ops
        return tag

    def joined(self, op: Op, value: Var, path: Path) -> Value:
        """A tag goes out of a branch, or round a loop, beside its value."""
        name = f"{value.name or 'value'}_type"
        result, (body, *_) = Var(name, ty.INTEGER, keep=True), op.regions
        if not op.is_loop:
            tags = [self.of(region.yields[op.results.index(value)], path) for region in op.regions]
            for region, tag in zip(op.regions, tags):
                region.yields.append(tag)
            op.results.append(result)
            return result
        carry = next(carry for carry in op.carries() if value in (carry.param, carry.result))
        start, param = self.of(carry.start, path), Var(name, ty.INTEGER, keep=True)
        self.tags[carry.param, path], self.tags[carry.result, path] = param, result
        at = len(body.yields)
        op.args.append(start)
        body.params.append(param)
        body.yields.append(param)  # until the end of a trip has its tag, which may need this one
        op.results.append(result)
        body.yields[at] = self.of(carry.end, path)
        return self.tags[value, path]

    def computed(self, ops: list[Op], op: Op, at: int, path: Path) -> Value:
        if op.code is Opcode.LET or op.applies(*_COPIES):
            return self.of(op.args[0], path)
        if op.applies(syntax.make_tuple) and path:
            return self.of(op.args[path[0]], path[1:])
        if op.applies(operator.getitem, syntax.unpack) and op.args[0].type.only(ty.TUPLE):
            position = constant(op.args[1]) if op.applies(operator.getitem) else at
            if type(position) is int and op.args[0].type.items:
                whole = op.applies(syntax.unpack) and len(op.results) == 1
                return self.of(op.args[0], path if whole else (position, *path))
        varying = [k for k, arg in enumerate(op.args) if len(_forms(arg.type)) > 1]
        cases = math.prod(len(_forms(op.args[k].type)) for k in varying)
        if path or not (op.prim and op.prim.infer) or cases > MAX_CASES:
            return Const(UNKNOWN_TYPE)
        return self.looked_up(ops, [op.args[k] for k in varying], _result_tags(op, at, varying))

    def looked_up(self, ops: list[Op], operands: list[Value], table: Table) -> Value:
        """The simplest code that gives the table's entry for the tags of the operands."""
        if len(set(table.values())) == 1:
            return Const(min(table.values()))
        for k, operand in enumerate(operands):
            if all(key[k] == tag for key, tag in table.items()):
                return self.of(operand)
        if len(operands) == 2 and all(max(key) == tag for key, tag in table.items()):
            return _call(ops, np.maximum, list(map(self.of, operands)), ty.INTEGER)
        rows: dict[int, Table] = {}
        for (first, *rest), tag in table.items():
            rows.setdefault(first, {})[tuple(rest)] = tag
        if all(row == rows[min(rows)] for row in rows.values()):
            return self.looked_up(ops, operands[1:], rows[min(rows)])
        otherwise = Block(yields=[Const(UNKNOWN_TYPE)])
        for first, row in rows.items():
            then, steps, result = Block(), list[Op](), Var("result_type", ty.INTEGER)
            then.yields = [self.looked_up(then.ops, operands[1:], row)]
            tested = _call(steps, operator.eq, [self.of(operands[0]), Const(first)], ty.BOOLEAN)
            steps.append(Op(Opcode.IF, [tested], [result], [then, otherwise]))
            otherwise = Block(ops=steps, yields=[result])
        ops += otherwise.ops
        return otherwise.yields[0]

    def restored(self, ops: list[Op], value: Value, whole: Value, path: Path = ()) -> Value:
        """A value with its own type. It is the item of `whole` to which the path leads."""
        held, made = value.type, self.defs.get(value)
        if not _holds_wider(held) or not path and (made is None or _runs_in_python(made)):
            return value
        if made and made.applies(syntax.make_tuple):
            if made.cls:
                return value  # its items have been restored
            items = [self.restored(ops, arg, arg) for arg in made.args]
        elif held.only(ty.TUPLE) and held.items and held.cls is None:
            parts = [
                _call(ops, operator.getitem, [value, Const(k)], t) for k, t in enumerate(held.items)
            ]
            items = [self.restored(ops, part, whole, (*path, k)) for k, part in enumerate(parts)]
        else:
            tag = self.of(whole, path) if is_held_wider(held) else Const(UNKNOWN_TYPE)
            return _call(ops, with_type, [value, tag], ty.ANY._replace(sites=held.sites))
        return _call(ops, syntax.make_tuple, items, ty.tuple_of(item.type for item in items))


def _with_dtypes(held: ty.Type, possible: set[np.dtype[Any]]) -> ty.Type:
    if held.only(ty.TUPLE) and held.items:
        return held._replace(items=tuple(_with_dtypes(item, possible) for item in held.items))
    unknown = held.only(ty.NUMERIC) and ty.numpy_dtypes(held) is None
    if not unknown or held.numbers == ty.EVERY_NUMBER:
        return held
    numbers = held.numbers & ~ty.WHOLE or held.numbers
    listed = held._replace(dtypes=frozenset(d for d in possible if ty.numbers_of(d) & numbers))
    return listed if is_held_wider(listed) else held


def _list_possible_dtypes(body: Block) -> None:
    """A value of unknown dtype may have any that the function uses."""
    variables = {*uses(body), *(var for block in blocks(body) for var in defined(block))}
    possible = {dtype for var in variables for dtype in ty.numpy_dtypes(var.type) or ()}
    if any(dtype.char in "fF" for dtype in possible):
        possible |= {np.dtype(np.float32), np.dtype(np.complex64)}
    possible.update(ty.PYTHON_DTYPES.values())
    for var in variables:
        var.type = _with_dtypes(var.type, possible)


def _spell_out_dtypes(body: Block) -> None:
    """Write `x.dtype` as the constant that it is, so that x need not leave its kernel for that."""
    for op in walk(body):
        known = constant(op.result) if op.applies(getattr, np.result_type) else None
        if isinstance(known, np.dtype) and known.isnative:
            op.prim, op.args, op.names = Primitive(np.dtype, DISCRETE), [Const(known.name)], ()


def _observers(body: Block) -> Iterator[Op]:
    """The operations of the model that can tell the types of their arguments, or pass them on."""
    moving = [op for op in walk(body) if op.prim and op.prim.derivative == STRUCTURAL]
    structural = {op.prim for op in moving}
    in_python = [
        op
        for op in walk(body)
        if (_runs_in_python(op) and not op.derived and op.prim not in structural)
        or op.applies(shadows.shaped_like, record)
        or op.code is Opcode.INVOKE
        or op.cls
    ]
    yield from in_python
    read = [*body.yields, *(arg for op in in_python for arg in op.args)]
    visible = {site for value in read for site in value.type.reachable()}
    for op in moving:
        assert op.prim is not None
        sites = (op.args if op.prim.writes else op.results)[0].type.sites
        if any(s.kind != ty.ARRAY and (s in visible or s.shared or s.escaped) for s in sites):
            yield op


def _take_real_parts(body: Block) -> None:
    """A kernel gives a real derivative back as complex, if that is all that its type promises."""
    for block in list(blocks(body)):
        for op in [op for op in block.ops if op.derived and op.applies(float) and op.args]:
            if (held := op.args[0].type).is_scalar and held.numbers & ty.COMPLEX:
                ops, at = list[Op](), block.ops.index(op)
                op.args[0] = _call(ops, np.real, op.args[:1], ty.number(ty.REAL))
                block.ops[at:at] = ops


def restore_dtypes(body: Block) -> None:
    _take_real_parts(body)
    _spell_out_dtypes(body)
    _list_possible_dtypes(body)
    if not any(_holds_wider(var.type) for var in uses(body)):
        return
    tags = _Tags(body)
    for op in list(_observers(body)):
        ops: list[Op] = []
        op.args = [tags.restored(ops, arg, arg) for arg in op.args]
        block = tags.homes[op]
        at = block.ops.index(op)
        block.ops[at:at] = ops
    ops = []
    body.yields = [tags.restored(ops, value, value) for value in body.yields]
    body.ops += ops
