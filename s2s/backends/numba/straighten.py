"""Leaves out of compiled code all that only an error can reach.

    try: y = log x; failed = False
    except ValueError: failed = True       ->      y = log x
    if failed: y = 0.0

Any error ends compiled code. The NumPy version then raises it, or runs the model's handler.
"""

from __future__ import annotations

import operator
from collections import defaultdict

from s2s.backends.numba.recording import entering
from s2s.backends.numba.side_effects import needs_handler, raises
from s2s.helpers import journal, kernel
from s2s.ir import syntax
from s2s.ir.nodes import (
    UNBOUND,
    Block,
    Const,
    Function,
    Op,
    Value,
    Var,
    constant,
    definitions,
    substitute,
    walk,
)
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, Primitive
from s2s.ir.recursion import deep
from s2s.passes.optimise.dead_code import remove_dead_code

_ANYTHING = frozenset({True, False, None})  # None stands for every value that is not a flag


def _inline(block: Block, results: list[Var], same: dict[Value, Value]) -> list[Op]:
    same.update(zip(results, block.yields))
    return block.ops


def _ends(block: Block) -> bool:
    return raises(block) or any(op.applies(kernel.give_up) for op in block.ops)


@deep
def _flatten(block: Block, same: dict[Value, Value]) -> None:
    """Leave out handlers and branches that are not taken. `same` learns their results' values."""

    def resolve(value: Value) -> Value:
        while value in same:
            value = same[value]
        return value

    pending, block.ops = block.ops[::-1], []
    while pending:
        op = pending.pop()
        op.args = list(map(resolve, op.args))
        known = constant(op.args[0]) if op.code is Opcode.IF else None
        if op.applies(journal.Resumed):
            (body,) = (statement := pending.pop()).regions
            enter, leave = entering(op, statement)
            pending += reversed([enter, *_inline(body, statement.results, same), leave])
        elif op.code is Opcode.TRY and not needs_handler(op):
            pending += reversed(_inline(op.regions[0], op.results, same))
        elif type(known) is bool and not _ends(op.regions[not known]):
            pending += reversed(_inline(op.regions[not known], op.results, same))
        elif op.code is Opcode.TRY:
            block.ops.append(op)
            substitute(Block(ops=[op]), {value: resolve(value) for value in same})
        else:
            block.ops.append(op)
            for region in op.regions:
                _flatten(region, same)
                if op.code in (Opcode.IF, Opcode.FOR) and raises(region):
                    prim = Primitive(kernel.give_up, DISCRETE, effect=True)
                    region.ops = [Op(Opcode.APPLY, [], [Var()], prim=prim)]
                    unchanged: list[Value] = [Const(False), *region.params[1:]]
                    region.yields = unchanged if op.is_loop else [UNBOUND] * len(region.yields)
    block.yields = list(map(resolve, block.yields))


class _Flags:
    """Finds the truth values that each variable can have, following them round loops and tapes."""

    def __init__(self, body: Block) -> None:
        self.defs = definitions(body)
        self.pushes = [op for op in walk(body) if op.applies(list.append)]
        self.inside = {p for op in walk(body) if op.is_loop for p in op.regions[0].params[1:]}
        self.values: dict[Value, frozenset[bool | None]] = defaultdict(frozenset)
        self.grown = True
        while self.grown:
            self.grown = False
            self.scan(body)

    def of(self, value: Value) -> frozenset[bool | None]:
        if type(constant(value)) is bool:
            return frozenset({constant(value)})
        own = value is UNBOUND or value in self.defs or value in self.inside
        return self.values[value] if own else _ANYTHING

    def add(self, key: Value, values: frozenset[bool | None]) -> None:
        self.grown |= not values <= self.values[key]
        self.values[key] |= values

    @deep
    def scan(self, block: Block) -> None:
        for op in block.ops:
            for k, region in enumerate(op.regions):
                if op.code is not Opcode.IF or self.of(op.args[0]) & {not k, None}:
                    self.scan(region)
                    for result, value in zip(op.results, region.yields[op.is_loop :]):
                        self.add(
                            result, _ANYTHING if op.code is Opcode.PULLBACK else self.of(value)
                        )
            for start, param, _, result in op.carries() if op.is_loop else ():
                self.add(result, self.of(start))
                self.add(param, self.of(result))
            if not op.regions:
                self.step(op)

    def step(self, op: Op) -> None:
        for k, result in enumerate(op.results):
            if saved := self.saved(op, k):
                self.add(result, frozenset().union(*map(self.of, saved)))
            elif op.code is Opcode.LET:
                self.add(result, self.of(op.args[0]))
            elif op.applies(operator.not_) and None not in self.of(op.args[0]):
                self.add(result, frozenset(not flag for flag in self.of(op.args[0])))
            else:
                self.add(result, _ANYTHING)

    def saved(self, op: Op, k: int) -> list[Value]:
        """The values that a result may be, if it comes off a tape."""
        if not (op.derived and op.applies(list.pop)):
            return []
        sites = op.args[0].type.sites
        if len(sites) != 1 or any(site.contents.kinds for site in sites):
            return []
        rows = [push.args[1] for push in self.pushes if push.args[0].type.sites & sites]
        if len(op.results) == 1:
            return rows
        made = [self.defs.get(row) for row in rows]
        tuples = [row for row in made if row and row.applies(syntax.make_tuple)]
        return [row.args[k] for row in tuples] if len(tuples) == len(rows) else []

    def constants(self) -> dict[Value, Value]:
        single = ((key, flags) for key, flags in self.values.items() if len(flags) == 1)
        return {
            key: Const(True in flags)
            for key, flags in single
            if isinstance(key, Var) and None not in flags
        }


def may_catch(block: Block) -> bool:
    """Whether the model may see an error, so that an operation matters though nothing reads it."""
    return any(op.code is Opcode.TRY or op.applies(journal.Resumed) for op in walk(block))


def give_up_on_errors(block: Block) -> None:
    tried = may_catch(block)
    _flatten(block, {})
    if tried:
        _flatten(block, _Flags(block).constants())
        remove_dead_code(Function("", block), may_be_tried=True)
