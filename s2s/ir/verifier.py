"""Checks that the IR is well formed. The tests run it after every pass."""

from __future__ import annotations

from types import NoneType, UnionType

from s2s.ir.nodes import Block, Function, Op, Value, Var, defined_flat, functions
from s2s.ir.opcodes import ALLOWED, Opcode
from s2s.ir.payloads import Closure, Hint, Link, OfClass, Recorded, Refusal, RuleOf, Verbatim
from s2s.ir.printer import show

_PAYLOADS: dict[Opcode, type | UnionType] = {
    Opcode.APPLY: Refusal | OfClass | Closure | Recorded | Hint | None,
    Opcode.IF: Hint | None,
    Opcode.FOR: Hint | None,
    Opcode.WHILE: Hint | None,
    Opcode.RULE: RuleOf | None,
    Opcode.VERBATIM: Verbatim,
    **dict.fromkeys([Opcode.INVOKE, Opcode.CLOSURE], Function),
    **dict.fromkeys([Opcode.EXTERN, Opcode.HOLDER], Link),
    **dict.fromkeys([Opcode.SECTION, Opcode.METHOD, Opcode.GLOBAL, Opcode.IMPORT], str),
}


class InvalidIR(AssertionError):
    """A pass broke a rule of the IR, which is a bug in s2s."""


def _counts(op: Op) -> list[int]:
    """Counts that must all be equal."""
    if op.is_loop:
        body = op.regions[0]
        return [len(op.results) + 1, len(op.args), len(body.params), len(body.yields)]
    if op.code in (Opcode.IF, Opcode.TRY, Opcode.WITH):
        return [len(op.results), *(len(region.yields) for region in op.regions)]
    return [len(op.args), len(op.keywords())]


def verify(stage: str, entry: Function) -> None:
    """Each operation belongs at this stage, and agrees with its payload and its regions. Each
    variable is defined once, before its uses."""
    seen: set[Var] = set()
    visible: set[Var] = set()

    def fail(problem: str, where: object) -> None:
        raise InvalidIR(f"{problem}, in {where}\n{show(entry)}")

    def define(variables: list[Var], where: object) -> None:
        for var in variables:
            if var in seen:
                fail(f"{var.name or 'a temporary'} is defined twice", where)
            seen.add(var)
            visible.add(var)

    def read(values: list[Value], where: object) -> None:
        for value in values:
            if isinstance(value, Var) and value not in visible:
                fail(f"{value.name or 'a temporary'} is not defined here", where)

    def check(block: Block) -> None:
        of_forward = defined_flat(block.forward) if block.forward else []
        borrowed = [var for var in of_forward if var not in visible]
        visible.update(borrowed)
        define(block.params, "a block's parameters")
        for op in block.ops:
            where = f"`{op.prim.name if op.prim else op.code}` from line {op.span and op.span.line}"
            if op.code not in ALLOWED[stage]:
                fail(f"this operation may not be left after the stage `{stage}`", where)
            if not isinstance(op.payload, _PAYLOADS.get(op.code, NoneType)):
                fail(f"this operation cannot hold {op.payload!r}", where)
            read(op.args, where)
            if len(set(_counts(op))) > 1:
                fail("arguments, results and yields differ in number", where)
            for region in op.regions:
                check(region)
            if op.code in (Opcode.WITH, Opcode.TRY):
                visible.update(var for region in op.regions for var in defined_flat(region))
            define(op.results, where)
        read(block.yields, "a yield")
        visible.difference_update(borrowed, defined_flat(block))

    for function in functions(entry):
        check(function.body)
