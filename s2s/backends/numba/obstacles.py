"""Says what stays in Python, and why, in terms of the model's own lines.

This is all that the comments in the module, `PerformanceWarning` and `backend="auto"` learn from
the back end. Whatever leaves a loop in Python must give an `Obstacle` for it here.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Sequence

from s2s.backends.numba.motion import computes_arrays
from s2s.backends.numba.partition import Partition
from s2s.errors import Obstacle, Span
from s2s.helpers.journal import record
from s2s.ir import syntax
from s2s.ir.nodes import Block, Function, Op, constant, functions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import STRUCTURAL, has_effect

_REWRITE = "write it with the numbers, arrays and functions that docs/numba.md lists."
# These causes only follow from another.
_CONSEQUENCES = ("its loop runs as Python", "the loop that uses what it saves runs as Python")


def _what(op: Op) -> str:
    """The operation by the name that the model gives it. Many have only a name of s2s's own."""
    if op.applies(record) and isinstance(callee := constant(op.args[0]), Function):
        return _what(callee.body.ops[-1])
    name = op.prim.name if op.prim and op.prim.derivative != STRUCTURAL else ""
    if op.applies(syntax.call, syntax.call_method):
        named = constant(op.args[op.applies(syntax.call_method)])
        name = named if isinstance(named, str) else getattr(named, "__name__", "")
    elif op.code in (Opcode.TRY, Opcode.WITH, Opcode.INVOKE):
        name = op.callee.name if op.code is Opcode.INVOKE else str(op.code)
    written = name and op.span and re.search(rf"\b{re.escape(name)}\b", op.span.text)
    return f"`{name}`" if written else "the statement"


def _scopes(ops: Sequence[Op]) -> list[Span]:
    """The places of the loops among the operations, and of the functions that they call."""
    reached = functions(Function("", Block(ops=list(ops))))
    loops = [op for function in reached for op in walk(function.body) if op.is_loop]
    return list(dict.fromkeys(each.span for each in [*loops, *reached] if each.span))  # type: ignore[attr-defined]


def because_of(culprit: Op | None, cause: str, advice: str, ops: Sequence[Op]) -> list[Obstacle]:
    """The obstacles of the loops among these operations, which all have one cause."""
    span, what = (culprit.span, _what(culprit)) if culprit else (None, "the loop")
    return [Obstacle(span or scope, what, cause, advice, scope) for scope in _scopes(ops)]


def of_calls(ops: Sequence[Op]) -> list[Obstacle]:
    """The obstacles of the calls, among these operations, of functions that stay as Python."""
    cause = "the function that it calls is recursive or very long"
    calls = [op for op in walk(Block(ops=list(ops))) if op.code is Opcode.INVOKE]
    return [o for op in calls for o in because_of(op, cause, "Write a recursion as a loop.", [op])]


def _recorded(op: Op, steps: list[Op]) -> list[Obstacle]:
    """The obstacles of a call through the journal. An effect itself is none."""
    if op.span is None or any(map(has_effect, steps)):
        return of_calls(steps)
    cause = "it uses an object that outlives the call, or that an unknown call may change"
    advice = "Pass the data as an argument, or move that call out of the function."
    return [Obstacle(op.span, _what(op), cause, advice, op.span)]


def _refused(partition: Partition, op: Op) -> Iterator[Obstacle]:
    """The obstacles of an operation that the partition leaves in Python."""
    inside, refused = partition.obstacles(op), partition.refused
    if op.code is Opcode.INVOKE:
        yield from of_calls([op])
    elif op.regions and op.code not in partition.entered:
        if op.code is Opcode.PULLBACK:
            cause = "the model rebinds a global that its pullback reads"
            yield from because_of(None, cause, "Pass that as an argument.", [op])
        else:
            cause = "it waits for a floating-point error or a signal, which a kernel does not raise"
            yield from because_of(op, cause, "Put it around the call of the derivative.", [op])
    elif op.is_loop and op.span and not inside:
        advice = "Write what it repeats as a loop, or as operations on arrays."
        yield Obstacle(op.span, "the loop", "it is too long to compile", advice, op.span)
    elif op.span and inside:
        picks = op.derived and op.applies(operator.getitem)
        if op.is_loop or computes_arrays(op) and not picks:
            first = min(inside, key=lambda o: (refused[o] in _CONSEQUENCES, o.derived, not o.span))
            advice = f"Move it out of the loop, or {_REWRITE}"
            advice = advice if op.is_loop else f"If you can, {_REWRITE}"
            yield Obstacle(first.span or op.span, _what(first), refused[first], advice, op.span)


def obstacles_of(partition: Partition) -> dict[Op, list[Obstacle]]:
    """For each operation that stays in Python, its obstacles. Those at the root come first."""
    steps = [step for steps in partition.plan.values() for step in steps if isinstance(step, Op)]
    found = [(op, obstacles) for op in steps if (obstacles := list(_refused(partition, op)))]
    for op, cause in partition.context.called_out.items():
        if op.span:
            found.append(
                (op, [Obstacle(op.span, _what(op), cause, f"If you can, {_REWRITE}", op.span)])
            )
    loops = [op for op in walk(partition.body) if op.is_loop]
    repeated = {op for loop in loops for op in walk(loop.regions[0])}
    for op in walk(partition.body):
        if op not in repeated and any(op.span == loop.span for loop in loops):
            continue  # it only prepares a loop, and must not be charged with that loop's time
        if op.applies(record) and isinstance(callee := constant(op.args[0]), Function):
            found += [(op, inside)] if (inside := _recorded(op, callee.body.ops)) else []
    return dict(sorted(found, key=lambda pair: pair[1][0].cause in _CONSEQUENCES))
