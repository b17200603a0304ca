"""Chooses the user's functions that inlining would bury, and marks their calls.

A function stays a function in the output if it is long, or comes from another file, or is called
from several places and is more than a short formula. `ir/boundaries.py` describes the marks.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from s2s.errors import Span
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.boundaries import Boundary, KeptCall, enter, leave
from s2s.ir.nodes import (
    Block,
    Const,
    Function,
    Op,
    Value,
    Var,
    blocks,
    free_variables,
    substitute,
    walk,
)
from s2s.ir.opcodes import Opcode
from s2s.rules.registry import primitive

LONG = 5  # statements
SHORT_FORMULA = 4  # operations
WORTH_A_CALL = 24  # operations on numbers, over all the calls; a call takes as long as several


class _Call(NamedTuple):
    function: Function
    args: Sequence[Value]
    span: Span | None
    ops: list[Op]
    names: dict[Var, str | None]  # as they were before the caller named the results
    returned: list[Value]  # the items of its result, if that is a tuple


def _differentiated(ops: list[Op]) -> list[Op]:
    return [op for op in walk(Block(ops=ops)) if any(v.type.varied for v in op.results + op.args)]


def _mark(function: object, boundary: Boundary, values: Sequence[Value], span: Span | None) -> Op:
    args, done = [Const(boundary), *values], Var(type=ty.type_of_constant(None))
    return Op(Opcode.APPLY, args, [done], span=span, prim=primitive(function))


@dataclass
class Calls:
    """Collects the calls that the specialiser inlines."""

    seen: list[_Call] = field(default_factory=list)

    def note(self, inlined: tuple[Function, list[Value], Span | None, list[Op]]) -> None:
        function, args, span, ops = inlined
        names = {var: var.name if var.keep else None for op in ops for var in op.results}
        returned = [arg for op in ops[-1:] if op.function is syntax.make_tuple for arg in op.args]
        self.seen.append(_Call(function, args, span, ops, names, returned))

    def mark(self, model: Function) -> None:
        home = {op: block for block in blocks(model.body) for op in block.ops}
        calls = [call._replace(ops=[op for op in call.ops if op in home]) for call in self.seen]
        calls = [call for call in calls if _differentiated(call.ops)]
        counts = Counter(call.function for call in calls)
        whole = len(_differentiated(model.body.ops)) - 1  # the last may only check the result
        for call in reversed(calls):  # so each caller comes before its callees
            ops, own = _differentiated(call.ops), call.function.span
            lines = len({op.span.statement for op in ops if op.span})
            elsewhere = own and call.span and own.file != call.span.file
            repeated = counts[call.function] > 1 and len(ops) > SHORT_FORMULA
            if all(result.type.is_scalar for op in ops for result in op.results):
                repeated &= counts[call.function] * len(ops) > WORTH_A_CALL
            buried = lines >= LONG or elsewhere and lines > 1 or repeated
            named = call.function.name.isidentifier()
            if buried and named and len(ops) < whole and home[call.ops[0]] is home[call.ops[-1]]:
                self.mark_one(call, home[call.ops[0]], model.body)

    def mark_one(self, call: _Call, block: Block, body: Block) -> None:
        start = block.ops.index(call.ops[0])
        ops, kept = block.ops[start : block.ops.index(call.ops[-1]) + 1], KeptCall(call.function)
        # A literal argument becomes a variable, so that calls with different ones are alike.
        numbers = {
            arg: Var(param.name, arg.type)
            for arg, param in zip(call.args, call.function.body.params)
            if isinstance(arg, Const) and type(arg.value) is float
        }
        substitute(Block(ops=ops), numbers)
        block.ops[start:start] = [
            Op(Opcode.LET, [n], [numbers[n]], span=call.span) for n in numbers
        ]
        start += len(numbers)
        stop, free = start + len(ops), free_variables(Block(ops=ops))
        inside, given = set(walk(Block(ops=ops))), dict[Var, str | None]()
        for arg, param in zip(call.args, call.function.body.params):
            value = numbers.get(arg, arg) if isinstance(arg, Const) else arg
            if isinstance(value, Var) and value in free and value.type.only(ty.NUMERIC):
                given.setdefault(value, param.name)
        used = {arg for op in walk(body) if op not in inside for arg in op.args}
        used.update(value for inner in blocks(body) for value in inner.yields)
        results = [v for op in ops for v in op.results if v in used and v.type.only(ty.NUMERIC)]
        results = list(dict.fromkeys([*(v for v in call.returned if v in results), *results]))
        # A named value is never folded into what reads it, so no step reaches across a mark.
        unnamed = frozenset(k for k, arg in enumerate(given) if not arg.keep)
        for arg in given:
            arg.keep = True
        first = Boundary(kept, list(given.values()), unnamed=unnamed)
        last = Boundary(kept, [call.names.get(result) for result in results])
        block.ops.insert(stop, _mark(leave, last, results, call.span))
        block.ops.insert(start, _mark(enter, first, list(given), call.span))
