"""Tidies what a loop leaves behind. Both passes run after `save`.

A flag that says whether the loop ran at all becomes a test of its range:

    y_unset = True
    for _ in range(n):              for _ in range(n):
        y = ...              ->         y = ...
        y_unset = False             if n <= 0: ...
    if y_unset: ...

And a result gets the name `value` if the reverse sweep takes its own name off a tape.
"""

from __future__ import annotations

import operator

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Function, Op, Var, blocks, constant, definitions, substitute, walk
from s2s.ir.opcodes import Opcode
from s2s.passes.entry import REVERSE
from s2s.passes.memory.writer import applied


def drop_loop_flags(function: Function) -> None:
    defs = definitions(function.body)
    for block in blocks(function.body):
        for loop in [op for op in block.ops if op.code is Opcode.FOR]:
            trips, body = defs.get(loop.args[0]), loop.regions[0]
            counted = trips and trips.function is range and len(trips.args) < 3
            if not (trips and counted) or any(op.code is Opcode.REQUIRE for op in body.ops):
                continue
            *_, start, stop = Const(0), *trips.args
            for carry in loop.carries():
                if constant(carry.start) is True and constant(carry.end) is False:
                    idle = Var(type=ty.BOOLEAN)
                    substitute(function.body, {carry.result: idle})
                    test = applied(operator.le, [stop, start], [idle], loop.span)
                    block.ops.insert(block.ops.index(loop) + 1, test)


def name_result(function: Function) -> None:
    body = function.body
    pair, turn = body.ops[-1:], [op for op in body.ops if op.payload == REVERSE]
    if not (turn and pair[0].function is syntax.make_tuple and pair[0].args):
        return
    result, at = pair[0].args[0], body.ops.index(turn[0])
    if not (isinstance(result, Var) and any(result in op.results for op in body.ops[:at])):
        return
    again = (var for op in walk(body) for var in (*op.results, *_params(op)) if var.original)
    if result.keep and any(var.name == result.name for var in again):
        pair[0].args[0] = value = Var("value", result.type, keep=True)
        body.ops.insert(at, Op(Opcode.LET, [result], [value]))


def _params(op: Op) -> list[Var]:
    return [param for region in op.regions for param in region.params]
