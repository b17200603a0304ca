"""Marks the loops in which a number that grows into an array may as well start as that array.

    total = 0.0                             total = np.zeros(n)
    for row in rows:               as       for row in rows:
        total = 0.9 * total + row               total = 0.9 * total + row

A kernel needs each variable to keep its rank. The two agree once it has been updated, if the old
value leads only to the new one, by elementwise steps. `np.sum(total + 1)` would tell them apart.
This is judged on the model, since its derivative may drop such a sum and keep only its shape.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Carry, Function, Op, Value, blocks, definitions, walk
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


def _ways_to(
    block: Block, value: Value, defs: dict[Value, Op]
) -> Iterator[tuple[Block, Value, bool]]:
    """The value that a block yields, its copies and the results of branches, back to each source.

    Each comes with the block that yields it, and whether it is a source.
    """
    made = defs.get(value)
    passes = made is not None and made in block.ops and made.code in (Opcode.LET, Opcode.IF)
    yield block, value, not passes
    if made and passes:
        at = made.results.index(value)  # type: ignore[arg-type]
        for home, source in [(x, x.yields[at]) for x in made.regions] or [(block, made.args[0])]:
            yield from _ways_to(home, source, defs)


def updates(body: Block, carry: Carry, defs: dict[Value, Op]) -> list[tuple[Block, Value]]:
    """The new values that a trip may give a variable, each with the block that yields it."""
    sources = [(block, x) for block, x, is_source in _ways_to(body, carry.end, defs) if is_source]
    return [(block, x) for block, x in sources if x is not carry.param and x is not UNBOUND]


class _Flows:
    def __init__(self, function: Function) -> None:
        self.readers: dict[Value, list[Op]] = defaultdict(list)
        for op in walk(function.body):
            for arg in op.args:
                self.readers[arg].append(op)
        self.defs = definitions(function.body)
        self.yields = Counter(value for block in blocks(function.body) for value in block.yields)

    def only_updates(self, body: Block, carry: Carry) -> bool:
        """Whether the old value leads to the new one alone, perhaps through an inner loop."""
        new = updates(body, carry, self.defs)
        if len(new) != 1:
            return False
        ((home, end),), ways = new, list(_ways_to(body, carry.end, self.defs))
        # Each of these may still be the number, so it must only be handed to the next trip.
        handed = {(block, x) for block, x, _ in ways if block is not home and x is not UNBOUND}
        own_yields = Counter(x for block, x in handed if x in block.yields)
        pending = list({carry.param, *(x for _, x in handed)})
        seen = set(pending)
        while pending:
            value = pending.pop()
            if self.yields[value] > own_yields[value]:
                return False
            for op in self.readers[value]:
                if op.is_loop:
                    taken = [each for each in op.carries() if each.start is value]
                    if value is not carry.param or [each.result for each in taken] != [end]:
                        return False
                elif not _treats_alike(op, value):
                    return False
                elif op.result is not end and op.result not in seen:
                    seen.add(op.result)
                    pending.append(op.result)
        return True


def mark_growing_numbers(function: Function) -> None:
    """An inner derivative has judged its own loops, but only as far as it varies their starts."""
    loops = [op for op in walk(function.body) if op.is_loop and any(map(_may_grow, op.carries()))]
    flows = _Flows(function) if loops else None
    handed_down: set[Value] = set()  # these are arrays, except where their own loops start
    for loop in loops:
        assert flows
        growing = list(filter(_may_grow, loop.carries()))
        holds = loop.payload is Hint.NUMBERS_GROW or all(
            flows.only_updates(loop.regions[0], carry) for carry in growing
        )
        # The derivative of a start would come out as an array.
        holds &= all(not carry.start.type.varied or carry.start in handed_down for carry in growing)
        if loop.payload is not Hint.ANY_ORDER:
            loop.payload = Hint.NUMBERS_GROW if holds else None
            handed_down.update(carry.param for carry in growing if holds)
