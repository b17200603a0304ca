"""Orders the derivative's steps so that fewer values need names.

A step moves up to the temporary that only it reads, so that the two make one statement:

    t1 = np.vdot(da, x)
    dx -= da * k               ->      dk -= np.vdot(da, x)
    dk -= t1                           dx -= da * k

And a loop's variable gets its next value after the last reading of this one:

    dp_new = dp * x
    dx += dp * p               ->      dx += dp * p
    dp = dp_new                        dp *= x
"""

from __future__ import annotations

from collections import Counter

from s2s.ir.nodes import Block, Function, Op, Value, Var, blocks, uses, walk
from s2s.ir.primitive import reads
from s2s.ir.types import OUTSIDE

REACH = 12  # how many operations a step may pass


def _is_plain(op: Op) -> bool:
    return bool(op.derived and op.prim and op.prim.pure and op.span and len(op.results) == 1)


def _reads_changing(op: Op) -> bool:
    return any(site.written or site is OUTSIDE for site in reads(op))


def _place(op: Op, done: list[Op], counts: Counter[Value]) -> int:
    """Where the operation should go among those before it."""
    if not _is_plain(op) or _reads_changing(op):
        return len(done)
    # An array that the operation adds to in place must have been read by then.
    variables = {arg for arg in op.args if isinstance(arg, Var)}
    for k in range(len(done) - 1, max(len(done) - REACH, -1), -1):
        other = done[k]
        if not (_is_plain(other) and other.span and op.span):
            break
        if other.result in variables:
            alone = counts[other.result] == 1 and not other.result.keep
            return k + 1 if alone and other.span.statement == op.span.statement else len(done)
        if variables.intersection(other.args):
            break
    return len(done)


def _reorder(block: Block, counts: Counter[Value]) -> None:
    done: list[Op] = []
    for op in block.ops:
        done.insert(_place(op, done, counts), op)
    block.ops = done


def _update_last(loop: Op, counts: Counter[Value]) -> None:
    ops = loop.regions[0].ops
    for _, param, end, _ in loop.carries():
        op = next((op for op in ops if end in op.results), None)
        if op is None or counts[end] > 1 or not _is_plain(op) or _reads_changing(op):
            continue
        at = ops.index(op)
        last = max((k for k, other in enumerate(ops) if param in other.args), default=at)
        named = all(not isinstance(x, Var) or x.keep or x.type.is_scalar for x in op.args)
        if named and at < last <= at + REACH and all(map(_is_plain, ops[at : last + 1])):
            ops.insert(last, ops.pop(at))


def join_steps(function: Function) -> None:
    counts = Counter[Value](uses(function.body))
    for block in blocks(function.body):
        _reorder(block, counts)
    for loop in [op for op in walk(function.body) if op.is_loop]:
        _update_last(loop, counts)
