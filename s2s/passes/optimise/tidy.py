"""Rewrites two common patterns in forms that give shorter derivatives.

The condition of a `while` loop becomes a `require`, which leaves the loop if it is false. The
final test then does not count as a trip that the reverse sweep must undo.

    while:                           while:
      c = gt x, 1                      c = gt x, 1
      if c: x = mul x, 0.5     ->      require c
      else: stop                       x = mul x, 0.5

Reading an element, adding to it and writing it back becomes one update.

    t = read a, i
    u = add t, v               ->    write_add a, i, v
    write a, i, u
"""

from __future__ import annotations

import operator
from collections import Counter

from s2s.ir import nodes, syntax
from s2s.ir.nodes import Block, Function, Op, Value, Var, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import has_effect, memory, writes, writes_within
from s2s.ir.types import WHOLE
from s2s.rules.inference import is_basic_index
from s2s.rules.registry import primitive


def _rotate(body: Block) -> None:
    """Turn the test of a `while` into a `require`, so that the last, empty trip is not one."""
    last = body.ops[-1] if body.ops else None
    if last is None or last.code is not Opcode.IF or last.regions[1].ops:
        return
    head = Block(ops=body.ops[:-1])
    if any(has_effect(op) or writes(op) for op in nodes.walk(head)):
        return
    going, ending = (dict[Value, Value](zip(last.results, arm.yields)) for arm in last.regions)
    stop, *carried = (ending.get(value, value) for value in body.yields)
    if constant(stop) is True and all(a is b for a, b in zip(carried, body.params[1:])):
        body.ops[-1:] = [Op(Opcode.REQUIRE, last.args, span=last.span), *last.regions[0].ops]
        for result, value in going.items():
            if isinstance(value, Var) and isinstance(result, Var) and value.name is None:
                value.name, value.keep = result.name, result.keep
        nodes.substitute(body, going)


def _read_behind(write: Op, total: Op, defs: dict[Value, Op]) -> Op | None:
    """The reading of `a[i]`, if the write is `a[i] = a[i] + v` and could be `a[i] += v`."""
    array, index, _ = write.args
    # Adding a float to an integer element truncates, and `+=` on a slice would raise.
    if array.type.numbers & WHOLE or not is_basic_index(index.type):
        return None
    if total.function is operator.sub and total.args[1].type.numbers & WHOLE:
        return None  # it may be unsigned, and so have no negative
    read = defs.get(total.args[0])
    if read is None or read.function is not syntax.read:
        return None
    same_index = nodes.identity(read.args[1]) == nodes.identity(index)
    return read if read.args[0] is array and same_index else None


def _fuse(write: Op, total: Op) -> None:
    array, index, _ = write.args
    term = total.args[1]
    if total.function is operator.sub:
        total.prim, total.args, total.names = primitive(operator.neg), [term], ()
        total.result.type = term.type._replace(
            known=None, sites=frozenset(), active=term.type.varied
        )
        term = total.result
    write.prim, write.args = primitive(syntax.write_add), [array, index, term]


def _fuse_updates(block: Block, defs: dict[Value, Op], counts: Counter[Var]) -> None:
    position = {op: k for k, op in enumerate(block.ops)}
    for k, op in enumerate(block.ops):
        total = defs.get(op.args[2]) if op.function is syntax.write else None
        if not total or not total.applies(operator.add, operator.sub):
            continue
        read = _read_behind(op, total, defs)
        if read not in position or total.result.keep or counts[total.result] != 1:
            continue
        if not writes_within(*block.ops[position[read] : k]) & memory(op.args[0].type):
            _fuse(op, total)


def tidy(function: Function) -> None:
    for op in list(nodes.walk(function.body)):
        if op.code is Opcode.WHILE:
            _rotate(op.regions[0])
    defs, counts = nodes.definitions(function.body), Counter(nodes.uses(function.body))
    for block in nodes.blocks(function.body):
        _fuse_updates(block, defs, counts)
