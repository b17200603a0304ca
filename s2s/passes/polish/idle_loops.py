"""Runs a loop of the reverse sweep only in the branch that gives it a derivative to pass on.

    if r2 < cutoff:                          if r2 < cutoff:
        dr2 = ...                                dr2 = ...
    else:                          ->            for k in reversed(range(3)):
        dr2 = 0.0                                    dx[k] += 2 * dr2 * gap[k]
    for k in reversed(range(3)):
        dx[k] += 2 * dr2 * gap[k]

It runs after `save`, and leaves alone a loop that has values to take off a tape.
"""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import replace

from s2s.helpers.adjoints import divide, drop_discarded, where_used
from s2s.ir import syntax
from s2s.ir.nodes import Block, Function, Op, Value, Var, blocks, constant, substitute, uses, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.recursion import deep

_SUMS = (syntax.accumulate, syntax.accumulate_at)


@deep
def _changes_nothing(ops: list[Op], zero: set[Value], same: dict[Value, Value]) -> bool:
    """Whether each loop here ends as it began, given that these values are zero."""
    for op in ops:
        if op.code is Opcode.FOR:
            if not _changes_nothing(op.regions[0].ops, zero, same):
                return False
            if any(same.get(carry.end, carry.end) is not carry.param for carry in op.carries()):
                return False
            same.update((c.result, same.get(c.start, c.start)) for c in op.carries())
        elif op.prim is None or not op.prim.pure:
            return False
        elif not op.derived:
            continue  # the model's own zero times infinity is NaN
        elif op.applies(*_SUMS, operator.add, operator.sub) and zero.issuperset(op.args[:2]):
            zero.add(op.result)
        elif op.applies(*_SUMS) and op.args[1] in zero:
            same[op.result] = same.get(op.args[0], op.args[0])
        elif not zero.isdisjoint(_linear_arguments(op)):
            zero.add(op.result)
    return True


def _linear_arguments(op: Op) -> list[Value]:
    if op.applies(operator.mul, operator.neg):
        return op.args
    if op.applies(operator.truediv, divide):
        return op.args[:1]
    return op.args[1:] if op.applies(drop_discarded, where_used) else []


def _sink(block: Block, at: int, counts: Counter[Value]) -> None:
    """Move into the branch at this place the loop that follows it, and what leads up to that."""
    branch, rest = block.ops[at], block.ops[at + 1 :]
    end = next((k for k, op in enumerate(rest) if op.regions), None)
    if end is None or rest[end].code is not Opcode.FOR:
        return
    moved, loop = rest[: end + 1], rest[end]
    if not any(op.derived and op.applies(*_SUMS) for op in walk(loop.regions[0])):
        return
    inside = Counter[Value](uses(Block(ops=moved)))
    if any(inside[var] != counts[var] for op in moved[:-1] for var in op.results):
        return
    for idle, busy in (branch.regions, branch.regions[::-1]):
        given = dict[Value, Value](zip(branch.results, idle.yields))
        zero = {var for var, value in given.items() if var.type.is_scalar and constant(value) == 0}
        known = all(c.start in given or c.start not in _made(moved) for c in loop.carries())
        if zero and known and _changes_nothing(moved, zero, {}):
            idle.yields += [given.get(carry.start, carry.start) for carry in loop.carries()]
            substitute(Block(ops=moved), dict(zip(branch.results, busy.yields)))
            branch.results += loop.results
            loop.results = [replace(result) for result in loop.results]
            busy.ops, busy.yields = busy.ops + moved, busy.yields + loop.results
            del block.ops[at + 1 : at + end + 2]
            return


def _made(ops: list[Op]) -> set[Var]:
    return {result for op in walk(Block(ops=ops)) for result in op.results}


def skip_idle_loops(function: Function) -> None:
    counts = Counter[Value](uses(function.body))
    for block in list(blocks(function.body)):
        for op in [op for op in block.ops if op.code is Opcode.IF]:
            _sink(block, block.ops.index(op), counts)
