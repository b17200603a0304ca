"""Finds the conditions that the user wrote, among the branches of the compiled program.

The compiler also branches for `and`, `or` and early exits. Those are no decisions of their own:

    if x > 0 and y > 0:        ->     c1 = gt x, 0
                                      c2 = if c1: (gt y, 0) else: c1
                                      if c2: ...                 one test, with two comparisons
"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator
from typing import Any

from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Op, Value, definitions, walk, walk_op
from s2s.ir.opcodes import Opcode
from s2s.passes.analysis.unassigned import maybe_unassigned
from s2s.teach.choices import Choice
from s2s.teach.scopes import Comparison, Test

_SYMBOLS: dict[Any, str] = {
    **{operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="},
    **{operator.eq: "==", operator.ne: "!="},
}
_KINDS = {"if": "if", "elif": "if", "while": "while", "for": None}


class Conditions:
    """The tests of one function."""

    def __init__(self, body: Block) -> None:
        self.defs, self.unassigned = definitions(body), maybe_unassigned(body)
        self.tests: dict[Op, Test] = {}
        self.comparisons: dict[Op, tuple[Test, Comparison]] = {}
        self.within: dict[Op, Test] = {}  # the innermost test that decides whether it runs
        branches = [op for op in walk(body) if op.code in (Opcode.IF, Opcode.REQUIRE)]
        parts = {op: list(self._parts(op.args[0])) for op in branches}
        inner = {part for found in parts.values() for part in found}
        for op in branches:
            if test := self._test(op, parts[op], op in inner):
                self.tests[op] = test
                test.direct = len(parts[op]) == 1 and parts[op][0].applies(*_SYMBOLS)
                self._note_comparisons(test, parts[op])
        for block in (body, *(region for op in walk(body) for region in op.regions)):
            self._note_guarded(block)

    def _parts(self, condition: Value) -> Iterator[Op]:
        """The operations of which a condition is made."""
        pending, seen = [condition], set()
        while pending:
            op = self.defs.get(value := pending.pop())
            if op is None or value in seen:
                continue
            seen.add(value)
            if op.code is Opcode.IF and not getattr(value, "keep", False):
                k = op.results.index(value)  # type: ignore[arg-type]
                pending += [op.args[0], *(arm.yields[k] for arm in op.regions)]
            elif op.applies(operator.not_, bool):
                pending.append(op.args[0])
            elif not op.applies(*_SYMBOLS):
                continue
            yield op

    def _test(self, op: Op, parts: list[Op], is_part: bool) -> Test | None:
        if op.span is None or op.args[0].type.kinds & ty.FOREIGN:
            return None
        word = re.match(r"\w*", op.span.text[op.span.column - 1 :])
        start = word[0] if word else ""
        if start in _KINDS:
            kind = _KINDS[start]
            after_exit = any(part.code is Opcode.IF and part.span == op.span for part in parts)
            return Test(op.span, kind) if kind and not after_exit else None
        varied = any(result.type.varied for inner in walk_op(op) for result in inner.results)
        if is_part or not varied:
            return None
        direct = len(parts) == 1 and parts[0].span == op.span
        return Test(op.span, start if start in ("max", "min") and direct else "expression")

    def _note_comparisons(self, test: Test, parts: list[Op]) -> None:
        for op in parts:
            if op.applies(*_SYMBOLS) and all(_is_number(arg) for arg in op.args):
                self.comparisons.setdefault(op, (test, Comparison(op.span, _SYMBOLS[op.function])))

    def _note_guarded(self, block: Block) -> None:
        """Outer blocks come first, so the innermost test is the one that stays."""
        for k, op in enumerate(block.ops):
            if op in self.tests:
                after = [Block(ops=block.ops[k + 1 :])] if op.code is Opcode.REQUIRE else op.regions
                guarded = (inner for region in after for inner in walk(region))
                self.within.update(dict.fromkeys(guarded, self.tests[op]))

    def choice(self, op: Op, which: int) -> tuple[Choice, list[Value]] | None:
        """The step for a number that a branch picks without computing it, and the candidates."""
        result, test = op.results[which], self.tests.get(op)
        yields = [arm.yields[which] for arm in op.regions]
        if not (test and test.kind != "while" and result.type.varied and _is_number(result)):
            return None
        inside = {var for inner in walk_op(op) for var in inner.results}
        ready = [
            value not in inside and value is not UNBOUND and value not in self.unassigned
            for value in yields
        ]
        arms = [all(ready) or value is not UNBOUND and not value.type.varied for value in yields]
        if not any(arms):
            return None
        step = Choice(result.name or "t", op.span, op, test=test, arms=arms, offered=ready)
        return step, [value for value, is_ready in zip(yields, ready) if is_ready]


def _is_number(value: Value) -> bool:
    return value.type.is_scalar and value.type.is_real
