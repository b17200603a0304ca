"""Splits a function into runs of operations that become kernels, and what stays in Python.

Whether an operation can be compiled is found by trying. One that fails is *refused*, and its run
is formed again without it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from s2s.backends.numba import kernels
from s2s.backends.numba.calling_out import calls_out_pay, can_call_out, outermost_loops
from s2s.backends.numba.lowering import Context, Lowering, has_lowering
from s2s.backends.numba.lowering.tapes import Tape
from s2s.backends.numba.motion import (
    computes_arrays,
    is_view,
    lift_invariants,
    movable_ahead,
    within,
)
from s2s.backends.numba.values import TryAgain, Unsupported, is_written
from s2s.helpers.adjoints import zeros
from s2s.helpers.journal import record
from s2s.helpers.shadows import laid_out_copy
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Op, Value, Var, walk
from s2s.ir.opcodes import Opcode

MIN_ARRAY_OPERATIONS, MIN_OPERATIONS = 2, 100  # a shorter run without a loop is as quick in Python
MAX_OPERATIONS = 4000  # a longer one would take Numba minutes
_ENTERED = (Opcode.IF, Opcode.FOR, Opcode.WHILE)  # a `try` or `with` that is left traps errors


@dataclass(eq=False)
class Run:
    ops: list[Op]
    lowering: Lowering
    results: dict[Var, Any] = field(default_factory=dict)
    views: list[Op] = field(default_factory=list)  # Python makes these again, from the results


Plan = dict[Block, list[Op | Run]]


def _is_worthwhile(ops: list[Op]) -> bool:
    every = list(walk(Block(ops=ops)))
    arrays = sum(computes_arrays(op) for op in every if not op.applies(record, laid_out_copy))
    looping = any(op.is_loop for op in every)
    enough = looping or arrays >= MIN_ARRAY_OPERATIONS or len(every) >= MIN_OPERATIONS
    return enough and len(every) <= MAX_OPERATIONS


def _chooses_between_kernels(op: Op) -> bool:
    """If Python chooses, as between the modes of a Jacobian, Numba compiles only one branch."""
    sizes = [sum(1 for _ in walk(region)) for region in op.regions]
    saves = any(UNBOUND in region.yields for region in op.regions)
    return op.code is Opcode.IF and op.derived and not saves and min(sizes) > MIN_OPERATIONS


class Partition:
    def __init__(self, body: Block, pullbacks: bool, eager: bool = False) -> None:
        self.eager = eager
        self.is_worthwhile = bool if eager else _is_worthwhile
        self.entered = _ENTERED + (Opcode.PULLBACK,) * pullbacks
        self.body, self.context = body, Context(body)
        self.refused = {op: "it has no compiled form" for op in walk(body) if not has_lowering(op)}
        choices = filter(_chooses_between_kernels, body.ops)
        self.refused.update(dict.fromkeys(choices, "each of its branches has its own kernel"))
        self.cannot_call_out: set[Op] = set()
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
            if not self.join_runs(problem.op):
                self.refuse(problem)
            return False
        return True

    def join_runs(self, op: Op) -> bool:
        """Call out for what parts an operation's run from the next, as a tape may not leave it."""
        for steps in self.plan.values():
            runs = [k for k, step in enumerate(steps) if isinstance(step, Run)]
            for this, following in pairwise(runs):
                between = [o for o in steps[this + 1 : following] if o in self.refused]
                if op in steps[this].ops and between and all(map(self.may_call_out, between)):  # type: ignore[union-attr]
                    self.cannot_call_out.update(between)  # they get one chance
                    self.context.called_out.update((o, self.refused.pop(o)) for o in between)
                    return True
        return False

    def may_call_out(self, op: Op) -> bool:
        return can_call_out(op) and op not in self.cannot_call_out

    def refuse(self, problem: Unsupported) -> None:
        op = problem.op
        assert op
        if op in self.context.called_out or op.applies(record):
            self.cannot_call_out.add(op)
        self.refused[op] = self.context.called_out.pop(op, str(problem))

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
                run = self.lower(ops, tapes) if self.is_worthwhile(ops) else None
            except Unsupported as problem:
                self.refuse(problem)
                pending = [*ahead, *ops, *rest]
                continue
            steps += [*ahead, *([run] if run else ops), *rest[:1]]
            for op in rest[:1]:
                called_out = self.context.called_out
                self.refused.update((o, called_out.pop(o)) for o in within(op) if o in called_out)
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
            whole = op.is_loop or op.code is Opcode.WITH and op not in self.refused
            if op.is_loop and not obstacles:
                obstacles = self.refuse_dear_calls(op)
            if not obstacles:
                ops.append(op)
            elif whole and (lifted := lift_invariants(op, obstacles, self.context.defs)):
                rest += [op, *reversed(lifted)]
            elif whole and (lifted_too := self.call_out(op, obstacles)) is not None:
                rest += [op, *reversed(lifted_too)]
            elif (needed := movable_ahead(op, ops, self.context.defs)) is not None:
                ahead += [*needed, op]
                ops = [other for other in ops if other not in needed]
            else:
                return ahead, ops, [op, *reversed(rest)]
        return ahead, ops, []

    def call_out(self, loop: Op, obstacles: list[Op]) -> list[Op] | None:
        """Have Python do each obstacle for the kernel, or else ahead of it. Gives the latter."""
        if not all(map(self.may_call_out, obstacles)):
            return None
        for op in obstacles:
            if lifted := lift_invariants(loop, [op], self.context.defs):
                return lifted
        called_out = {*self.context.called_out, *obstacles}
        if not all(calls_out_pay(op, called_out) for op in outermost_loops([loop])):
            return None
        self.context.called_out.update((op, self.refused.pop(op)) for op in obstacles)
        return []

    def refuse_dear_calls(self, loop: Op) -> list[Op]:
        """Leave a loop to Python, if its effects are nearly all that it does."""
        if not calls_out_pay(loop, set(self.context.called_out)):
            self.refused[loop] = "most of what it does has to run as Python"
        return self.obstacles(loop)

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

    def stays_zero(self, op: Op, run: Run) -> bool:
        """NumPy makes zeros without touching their memory, so a kernel does not return them."""
        plain = op.applies(zeros) and not is_written(op.result.type) and not self.eager
        return plain and op.result.type.only(ty.ARRAY) and op.args[0] in run.lowering.params

    def choose_results(self, run: Run, needed: set[Value]) -> None:
        for op in reversed(run.ops):
            wanted = [var for var in op.results if var in needed]
            if wanted and (is_view(op) or self.stays_zero(op, run)):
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
        self.in_python(run.lowering.objects, needed)
        self.in_python([source for _, source in run.lowering.twisters.values()], needed)


def _read_by(op: Op) -> list[Value]:
    return [*op.args, *(value for region in op.regions for value in region.yields)]
