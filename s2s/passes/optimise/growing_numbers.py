"""Marks the loops in which a number that grows into an array may as well start as that array.

    total = 0.0                             total = np.zeros(n)
    for row in rows:               as       for row in rows:
        total = 0.9 * total + row               total = 0.9 * total + row

A kernel needs each variable to keep its rank. The two agree once a trip has run, if the old value
leads only to the new one, by elementwise steps. `np.sum(total + 1)` would tell them apart. This is
judged on the model, since its derivative may drop such a sum and keep only its shape.
"""

from __future__ import annotations

import operator
from collections import defaultdict

import numpy as np

from s2s.ir import types as ty
from s2s.ir.nodes import Carry, Function, Op, Value, blocks, definitions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint
from s2s.ir.primitive import ELEMENTWISE


def _may_grow(carry: Carry) -> bool:
    held = carry.param.type
    return bool(held.kinds & ty.ARRAY) and held.rank is None and not carry.start.type.rank


def _treats_alike(op: Op, value: Value) -> bool:
    """Whether a step does to each element what it does to a number. Only a number may raise."""
    if op.prim is None or op.prim.derivative != ELEMENTWISE:
        return op.code is Opcode.LET
    divided = op.applies(operator.truediv) and op.args[1] is not value
    return op.prim.total or divided or isinstance(op.function, np.ufunc)


class _Flows:
    def __init__(self, function: Function) -> None:
        self.readers: dict[Value, list[Op]] = defaultdict(list)
        for op in walk(function.body):
            for arg in op.args:
                self.readers[arg].append(op)
        self.defs = definitions(function.body)
        self.yielded = {value for block in blocks(function.body) for value in block.yields}

    def original(self, value: Value) -> Value:
        made = self.defs.get(value)
        return self.original(made.args[0]) if made and made.code is Opcode.LET else value

    def passed_on(self, carry: Carry) -> list[Carry] | None:
        """The carries of inner loops that take the value on. None if it leads anywhere else."""
        end, inner, seen = self.original(carry.end), list[Carry](), {carry.param}
        pending: list[Value] = [carry.param]
        while pending:
            value = pending.pop()
            if value in self.yielded:
                return None
            for op in self.readers[value]:
                if op.is_loop:
                    taken = [each for each in op.carries() if each.start is value]
                    if [each.result for each in taken] != [end]:
                        return None
                    inner += taken
                elif not _treats_alike(op, value):
                    return None
                elif op.result is not end and op.result not in seen:
                    seen.add(op.result)
                    pending.append(op.result)
        return inner


def mark_growing_numbers(function: Function) -> None:
    loops = [op for op in walk(function.body) if op.is_loop and any(map(_may_grow, op.carries()))]
    flows = _Flows(function) if loops else None
    handed_down: set[Carry] = set()  # these are arrays, except where the outer loop starts
    for loop in loops:
        assert flows
        growing = list(filter(_may_grow, loop.carries()))
        inner = [flows.passed_on(carry) for carry in growing]
        # The derivative of a start would come out as an array.
        constant = all(not carry.start.type.varied or carry in handed_down for carry in growing)
        if constant and None not in inner and loop.payload is None:
            loop.payload = Hint.NUMBERS_GROW
            handed_down.update(carry for carries in inner for carry in carries or ())
