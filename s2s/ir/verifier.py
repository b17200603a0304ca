"""Checks that the IR is well formed. The tests run it after every pass."""

from __future__ import annotations

from s2s.ir.nodes import Block, Function, Op, Value, Var, defined_flat, functions
from s2s.ir.printer import show


class InvalidIR(AssertionError):
    """A pass broke a rule of the IR, which is a bug in s2s."""


def _counts(op: Op) -> list[int]:
    """Counts that must all be equal."""
    if op.is_loop:
        body = op.regions[0]
        return [len(op.results) + 1, len(op.args), len(body.params), len(body.yields)]
    if op.code in ("if", "try", "with"):
        return [len(op.results), *(len(region.yields) for region in op.regions)]
    return [len(op.args), len(op.keywords())]


def verify(entry: Function) -> None:
    """Each variable is defined once, before its uses, and regions agree with their operation."""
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
        of_twin = defined_flat(block.twin) if block.twin else []
        borrowed = [var for var in of_twin if var not in visible]
        visible.update(borrowed)
        define(block.params, "a block's parameters")
        for op in block.ops:
            where = f"`{op.prim.name if op.prim else op.code}` from line {op.span and op.span.line}"
            read(op.args, where)
            if len(set(_counts(op))) > 1:
                fail("arguments, results and yields differ in number", where)
            for region in op.regions:
                check(region)
            if op.code in ("with", "try"):
                visible.update(var for region in op.regions for var in defined_flat(region))
            define(op.results, where)
        read(block.yields, "a yield")
        visible.difference_update(borrowed, defined_flat(block))

    for function in functions(entry):
        check(function.body)
