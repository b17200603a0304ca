"""Splits a function into runs of operations that become kernels, and what stays in Python.

Whether an operation can be compiled is found by trying. One that fails is *refused*, and its run
is formed again without it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from s2s.backends.numba import kernels
from s2s.backends.numba.lowering import Context, Lowering, has_lowering
from s2s.backends.numba.lowering.tapes import Tape
from s2s.backends.numba.motion import (
    computes_arrays,
    is_view,
    lift_invariants,
    movable_ahead,
    within,
)
from s2s.backends.numba.values import TryAgain, Unsupported
from s2s.ir.nodes import Block, Op, Value, Var, walk
from s2s.ir.opcodes import Opcode

MIN_ARRAY_OPERATIONS, MIN_OPERATIONS = 2, 100  # a shorter run without a loop is as quick in Python
MAX_OPERATIONS = 4000  # a longer one would take Numba minutes
_ENTERED = (Opcode.IF, Opcode.FOR, Opcode.WHILE)  # in `try` and `with`, errors have a meaning


@dataclass(eq=False)
class Run:
    ops: list[Op]
    lowering: Lowering
    results: dict[Var, Any] = field(default_factory=dict)
    views: list[Op] = field(default_factory=list)  # Python makes these again, from the results


Plan = dict[Block, list[Op | Run]]


def _is_worthwhile(ops: list[Op]) -> bool:
    every = list(walk(Block(ops=ops)))
    arrays = sum(map(computes_arrays, every))
    looping = any(op.is_loop for op in every)
    enough = looping or arrays >= MIN_ARRAY_OPERATIONS or len(every) >= MIN_OPERATIONS
    return enough and len(every) <= MAX_OPERATIONS


class Partition:
    def __init__(self, body: Block, pullbacks: bool) -> None:
        self.entered = _ENTERED + (Opcode.PULLBACK,) * pullbacks
        self.body, self.context = body, Context(body)
        self.refused = {op: "it has no compiled form" for op in walk(body) if not has_lowering(op)}
        self.plan: Plan = {}
        self.read_by_python: set[Value] = set()
        while not self.attempt():
            pass

    def attempt(self) -> bool:
        """Make a plan. It fails, refusing one more operation, if a result cannot be handed on."""
        self.plan.clear()
        self.read_by_python.clear()
        self.split(self.body, {})
        try:
            self.hand_on(self.body, set())
        except Unsupported as problem:
            assert problem.op and problem.op not in self.refused
            self.refused[problem.op] = str(problem)
            return False
        return True

    def obstacles(self, op: Op) -> list[Op]:
        return [inner for inner in within(op) if inner in self.refused]

    def split(self, block: Block, tapes: dict[Value, Any]) -> None:
        steps = self.plan[block] = []
        pending = list(block.ops)
        self.refused.update(
            (op, "its loop runs as Python") for op in pending if op.code is Opcode.REQUIRE
        )
        while pending:
            ahead, ops, rest = self.next_run(pending)
            try:
                run = self.lower(ops, tapes) if _is_worthwhile(ops) else None
            except Unsupported as problem:
                assert problem.op
                self.refused[problem.op] = str(problem)
                pending = [*ahead, *ops, *rest]
                continue
            steps += [*ahead, *([run] if run else ops), *rest[:1]]
            for op in rest[:1]:
                for region in op.regions if op.code in self.entered else ():
                    self.split(region, {} if op.is_loop else tapes)
            pending = rest[1:]
        block.ops = [op for step in steps for op in (step.ops if isinstance(step, Run) else [step])]

    def next_run(self, pending: list[Op]) -> tuple[list[Op], list[Op], list[Op]]:
        """The Python that can go ahead of the next run, the run, and what follows it."""
        ahead: list[Op] = []
        ops: list[Op] = []
        rest = pending[::-1]
        while rest:
            op = rest.pop()
            obstacles = self.obstacles(op)
            if not obstacles:
                ops.append(op)
            elif op.is_loop and (lifted := lift_invariants(op, obstacles, self.context.defs)):
                rest += [op, *reversed(lifted)]
            elif (needed := movable_ahead(op, ops, self.context.defs)) is not None:
                ahead += [*needed, op]
                ops = [other for other in ops if other not in needed]
            else:
                return ahead, ops, [op, *reversed(rest)]
        return ahead, ops, []

    def lower(self, ops: list[Op], tapes: dict[Value, Any]) -> Run:
        lowering = Lowering(self.context, tapes)
        try:
            for op in [*self.earlier_views(ops), *ops]:
                lowering.lower(op)
        except TryAgain:
            return self.lower(ops, tapes)
        tapes.update(
            (v, x) for v, x in lowering.values.items() if isinstance(x, Tape) and v not in tapes
        )
        return Run(ops, lowering)

    def is_plain_view(self, op: Op) -> bool:
        return is_view(op) and op not in self.refused

    def earlier_views(self, ops: list[Op]) -> list[Op]:
        """A kernel takes whole arrays and plain numbers, and makes its views and ranges itself."""
        own, found = set(walk(Block(ops=ops))), dict[Op, None]()

        def visit(values: Iterable[Value]) -> None:
            for op in map(self.context.defs.get, values):
                if op and op not in own and op not in found and self.is_plain_view(op):
                    visit(op.args)
                    found[op] = None

        visit(value for op in walk(Block(ops=ops)) for value in _read_by(op))
        return list(found)

    def hand_on(self, block: Block, needed: set[Value]) -> None:
        """Going backwards, choose the results of each kernel. `needed` gathers what is read."""
        self.in_python(block.yields, needed)
        for step in reversed(self.plan.get(block, block.ops)):
            if isinstance(step, Run):
                self.choose_results(step, needed)
                continue
            self.in_python(step.args, needed)
            for region in step.regions:
                self.hand_on(region, needed)

    def in_python(self, values: Iterable[Value], needed: set[Value]) -> None:
        needed.update(values)
        self.read_by_python.update(values)

    def choose_results(self, run: Run, needed: set[Value]) -> None:
        for op in reversed(run.ops):
            wanted = [var for var in op.results if var in needed]
            if wanted and is_view(op):
                run.views.insert(0, op)
                self.in_python(op.args, needed)
                continue
            for var in reversed(wanted):
                try:
                    if isinstance(run.lowering.values[var], Tape) and var in self.read_by_python:
                        raise Unsupported("the loop that uses what it saves runs as Python")
                    run.results = {var: kernels.returned(run.lowering, var), **run.results}
                except Unsupported as problem:
                    problem.op = op
                    raise
        needed.update(run.lowering.params)


def _read_by(op: Op) -> list[Value]:
    return [*op.args, *(value for region in op.regions for value in region.yields)]
