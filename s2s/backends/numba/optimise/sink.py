"""Moves derivative work into the one branch that gives it anything to pass on, as after a cutoff.

    if r < cutoff: dr = force(r)                if r < cutoff:
    else: dr = 0.0                        ->        dr = force(r)
    for k in range(3): dx[k] += dr * x[k]           for k in range(3): dx[k] += dr * x[k]

The model's own products with zero stay, since they must give NaN wherever Python's do.
"""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import replace

from s2s.backends.numba.loops import (
    Buffer,
    Call,
    Expr,
    If,
    Load,
    Loop,
    Statement,
    Store,
    blocks,
    mentioned,
    written,
    zero,
)
from s2s.helpers import kernel_math


def _simplified(expr: Expr, zeros: set[Buffer]) -> Expr:
    """The same without the terms that have one of the variables as a factor."""
    nothing = zero(expr.kind)
    if not isinstance(expr, Call):
        return nothing if isinstance(expr, Load) and expr.buffer in zeros else expr
    args = [_simplified(arg, zeros) for arg in expr.args]
    vanish = [arg == nothing for arg in args]
    match expr.function, vanish:
        case (operator.mul, [True, _] | [_, True]) | (operator.truediv, [True, _]):
            return nothing
        case (operator.neg, [True]) | (kernel_math.where, [_, True, True]):
            return nothing
        case (operator.add | operator.sub, [_, True]):
            return args[0]
        case (operator.add, [True, _]):
            return args[1]
    return replace(expr, args=tuple(args))


def _left_of(step: Statement, zeros: set[Buffer], mentions: Counter[Buffer]) -> list[Store] | None:
    """What a statement still does to variables, or None if it does more. It updates `zeros`."""
    if isinstance(step, Loop):
        inside, known = Counter(mentioned([step])), zeros - set(written([step]))
        for inner in step.body:
            left = _left_of(inner, known, mentions)
            if left is None or any(b.pinned or inside[b] != mentions[b] for b in written(left)):
                return None
        return [] if inside[step.counter] == mentions[step.counter] else None
    if not isinstance(step, Store):
        return None
    simplifies = step.derived and step.target.kind.is_float
    value = _simplified(step.value, zeros) if simplifies else step.value
    is_zero = simplifies and value == zero(value.kind)
    if is_zero if step.combine is operator.add else value == step.target and not step.combine:
        return []
    if not step.target.buffer.is_variable:
        return None
    (zeros.add if is_zero and not step.combine else zeros.discard)(step.target.buffer)
    return [replace(step, value=value)]


def _zeros_after(arm: list[Statement]) -> set[Buffer]:
    zeros: set[Buffer] = set()
    for step in arm:
        zeros -= set(written([step]))
        if not isinstance(step, Store) or step.combine or not step.target.buffer.is_variable:
            continue
        if step.target.kind.is_float and step.value == zero(step.target.kind):
            zeros.add(step.target.buffer)
    return zeros


def _sets(step: Statement, variable: Buffer) -> bool:
    plain = isinstance(step, Store) and not step.combine and step.target.buffer is variable
    return plain and list(mentioned([step])).count(variable) == 1


def _drop_unread(arm: list[Statement], other: list[Statement], mentions: Counter[Buffer]) -> None:
    """Take from the end of an arm what sets a variable that nothing reads afterwards."""
    inside = Counter(mentioned(arm + other))
    while arm and isinstance(last := arm[-1], Store) and last.target.buffer.is_variable:
        variable = last.target.buffer
        if variable.pinned or not variable.kind.is_float or inside[variable] != mentions[variable]:
            return
        for block in (arm, other):
            first = next((step for step in block if variable in mentioned([step])), None)
            if first and not _sets(first, variable):
                return  # a later trip may read it
        for counts in (inside, mentions):
            counts.subtract(mentioned([last]))
        arm.pop()


def _sink(branch: If, block: list[Statement], mentions: Counter[Buffer]) -> None:
    at = block.index(branch) + 1
    for idle, busy in ((branch.otherwise, branch.body), (branch.body, branch.otherwise)):
        zeros, left, count = _zeros_after(idle), list[list[Store]](), 0
        for step in block[at:] if zeros else ():
            if (found := _left_of(step, zeros, mentions)) is None:
                break
            left.append(found)
            if not found and any(buffer.shape for buffer in written([step])):
                count = len(left)
        if count:
            busy += block[at : at + count]
            idle += (copies := [step for found in left[:count] for step in found])
            mentions.update(mentioned(copies))
            del block[at : at + count]
            _drop_unread(idle, busy, mentions)
            return


def sink_into_branches(body: list[Statement]) -> None:
    mentions = Counter(mentioned(body))
    for block in blocks(body):
        for branch in reversed([step for step in block if isinstance(step, If)]):
            _sink(branch, block, mentions)
