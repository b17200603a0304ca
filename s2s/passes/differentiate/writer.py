"""Writes the operations of a derivative, and calls the rules."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from s2s.ir import syntax
from s2s.ir.nodes import Builder, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import RuleOf


class Writer(Builder):
    """A builder whose calls count as the derivative's arithmetic, which may be rearranged."""

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Var:
        names = (None,) * len(args) + tuple(keywords)
        return self.rule(function, [*args, *keywords.values()], names)

    def rule(self, function: Any, args: Sequence[Any], names: Sequence[Any], of: Any = None) -> Var:
        return self.add(
            Opcode.RULE, [function, *args], payload=RuleOf(of) if of else None, names=(None, *names)
        )

    def let(self, name: str | None, value: Value, keep: bool = True) -> Var:
        result = super().let(name, value, keep)
        self.block.ops[-1].derived = True
        return result

    def items_of(self, row: Value, count: int) -> list[Value]:
        return [self.call(operator.getitem, row, k) for k in range(count)]

    def fold(self, function: Any, values: Sequence[Value]) -> Value:
        """Combine values from the left, as in `a + b + c`."""
        return reduce(partial(self.call, function), values)

    def choose(self, test: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Var:
        """Write `then() if test else otherwise()`."""
        arms = [self.region(lambda: [then()]), self.region(lambda: [otherwise()])]
        return self.nest(Opcode.IF, [test], arms, 1)[0]

    def partials(self, op: Op, args: Sequence[Value], result: Value) -> list[Value]:
        assert op.prim is not None and op.prim.rule is not None
        rule, given, names = op.prim.rule, list(args), op.keywords()
        if "out" in rule.__code__.co_varnames[: rule.__code__.co_argcount]:
            given, names = [*given, result], (*names, "out")
        found = self.rule(rule, given, names, op.function)
        each: list[Value] = [found] if len(args) == 1 else self.items_of(found, len(args))
        single = any(value.type.is_single for value in (*op.args, op.result))
        return [self.call(syntax.in_precision, one, result) for one in each] if single else each

    def pick(self, found: Value, op: Op, k: int) -> Value:
        """The entry for argument k in what a rule returned."""
        index = entry_of(op, k)
        return found if index is None else self.call(operator.getitem, found, index)


def entry_of(op: Op, k: int) -> int | None:
    """Where argument k stands in a rule's tuple, or None if the rule has a single operand."""
    prim = op.prim
    assert prim is not None and prim.signature is not None
    bound = prim.parameters(op.keywords())
    starred = prim.signature.parameters[bound[k]].kind is inspect.Parameter.VAR_POSITIONAL
    if len(prim.wrt) == 1 and not starred:
        return None
    return prim.wrt.index(bound[k]) + k - bound.index(bound[k])
