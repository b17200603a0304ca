"""Hands a matrix product the arrays that its operands are copied from, and its result to.

    for i: for j: t[i * m + j] = x[i, j]
    product(as_matrix(t), w, u)                  ->    product(as_matrix(x), w, as_matrix(y))
    for i: for j: y[i, j] = u[i, 0, j]

A routine sees only the order of the elements in memory, so a copy that keeps it is not needed.
"""

from __future__ import annotations

from collections import Counter

from s2s.backends.numba.loops import (
    Buffer,
    Call,
    Do,
    Expr,
    Load,
    Statement,
    Store,
    mentioned,
    outer_blocks,
    perfect_nest,
    written,
)
from s2s.backends.numba.lowering.products import readable
from s2s.backends.numba.lowering.shapes import flat_index
from s2s.backends.numba.optimise.effects import Effects
from s2s.backends.numba.polynomial import Poly, product
from s2s.helpers import kernel_linalg, kernel_workspace


def _copied_in_order(statement: Statement) -> tuple[Buffer, Buffer] | None:
    """The source and the target, if the statement copies an array in the order of memory."""
    loops, store = perfect_nest(statement)
    if not (loops and isinstance(store, Store) and isinstance(store.value, Load)) or store.combine:
        return None
    extents, ends = [loop.stop for loop in loops], (store.value, store.target)
    place = flat_index(extents, [Poly.of(loop.counter) for loop in loops])
    in_order = all(flat_index(end.buffer.shape, end.index) == place for end in ends)
    whole = all(product(end.buffer.shape) == product(extents) for end in ends)
    source, target = (end.buffer for end in ends)
    return (source, target) if in_order and whole and source.kind == target.kind else None


def _is_product(statement: Statement) -> bool:
    function = getattr(statement.value, "function", None) if isinstance(statement, Do) else None
    return function is kernel_linalg.blas_product


def _hand_over(step: Do, old: Buffer, new: Buffer) -> None:
    """Give a product another array with the same elements. It takes its sizes as it did."""

    def operand(arg: Expr) -> Expr:
        array = Load(new) if old in step.changes else readable(Load(new))
        if arg == Load(old):
            sizes = old.shape
        elif isinstance(arg, Call) and arg.args[:1] == (Load(old),) and len(arg.args) == 3:
            sizes = arg.args[1:]  # type: ignore[assignment]
        else:
            return arg
        reshaped = Call(kernel_workspace.as_matrix, (array, *sizes), new.kind)
        return array if sizes == new.shape else reshaped

    assert isinstance(step.value, Call)
    step.value = Call(step.value.function, tuple(map(operand, step.value.args)), step.value.kind)
    step.changes = tuple(new if buffer is old else buffer for buffer in step.changes)


def _read_source(block: list[Statement], at: int, source: Buffer, copy: Buffer) -> None:
    """The copy stays for its other readers. Later passes drop it if they can."""
    for statement in block[at + 1 :]:
        if {source.memory, copy.memory} & Effects.of(statement).changed:
            return
        if isinstance(statement, Do) and _is_product(statement):
            _hand_over(statement, copy, source)


def _write_target(block: list[Statement], at: int, result: Buffer, target: Buffer) -> None:
    made = next((s for s in block[:at] if result in written([s])), None)
    if not (isinstance(made, Do) and _is_product(made)):
        return
    between = Effects.of(*block[block.index(made) : at])
    sizes = {atom for size in target.shape for atom in size.atoms}
    if target.memory not in between.touched and not sizes & between.changed:
        _hand_over(made, result, target)
        if target in mentioned([made]):
            del block[at]


def pass_operands_in_place(body: list[Statement]) -> None:
    mentions = Counter(mentioned(body))
    for block in outer_blocks(body):
        for statement in block[::-1]:  # so that a copy of a copy leads back to the first array
            if not (pair := _copied_in_order(statement)):
                continue
            (source, target), at = pair, block.index(statement)
            if mentions[source] == 2 and not source.pinned and target.movable:
                _write_target(block, at, source, target)
            if statement in block and not target.pinned:
                _read_source(block, at, source, target)
                mentions = Counter(mentioned(body))
