"""Moves operations that stay in Python out of the way, so that kernels can be longer.

An operation may move to where the model would not have run it. If it fails there, the NumPy
version runs instead.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from s2s.backends.numba.values import is_written
from s2s.helpers.adjoints import spread
from s2s.helpers.shadows import shadow
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Op, Value, blocks, definitions, substitute, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import MEMORY, STRUCTURAL, has_effect, reads, writes
from s2s.passes.memory.in_place import overwrites
from s2s.rules.inference import is_basic_index

_WRAPPERS = (slice, range, reversed, syntax.make_tuple, syntax.alike, syntax.narrow)
_VIEWS = (np.transpose, np.swapaxes, np.expand_dims, np.broadcast_to, np.reshape, np.ravel, spread)


def within(op: Op) -> Iterator[Op]:
    return walk(Block(ops=[op]))


def is_view(op: Op) -> bool:
    """Whether the operation only wraps its arguments, so that it can be done again at any time."""
    function = op.function
    if op.code is Opcode.LET or any(function is f for f in _WRAPPERS):
        return True
    if function is syntax.make_list:
        return bool(op.args) and not any(site.written for site in op.result.type.sites)
    if function is syntax.read:
        return is_basic_index(op.args[1].type) and op.result.type.only(ty.ARRAY)
    if function is np.ravel and is_written(op.args[0].type):
        return False  # it copies a strided vector, so when it runs matters
    copies = any(function is f for f in (np.reshape, np.ravel)) and op.args[0].type.rank != 1
    return any(function is f for f in _VIEWS) and not copies


def computes_arrays(op: Op) -> bool:
    if op.prim is None or op.prim.derivative == STRUCTURAL or is_view(op):
        return False
    contents = [arg for k, arg in enumerate(op.args) if k not in op.prim.like]
    by_element = op.function in (syntax.read, syntax.write, syntax.write_add, syntax.accumulate_at)
    if by_element:
        contents = contents[1:]
    values = [*contents, *op.results * (op.function is not syntax.accumulate_at)]
    return any(value.type.kinds & ty.ARRAY for value in values)


def is_pure(op: Op) -> bool:
    simple = op.code in (Opcode.APPLY, Opcode.LET, Opcode.EXTERN)
    return simple and not (has_effect(op) or writes(op) or overwrites(op))


def _is_shadow(value: Value, defs: dict[Value, Op]) -> bool:
    """Whether the value is the reverse sweep's shadow of a container, or a part of one."""
    made = defs.get(value)
    if made and made.function is operator.getitem:
        return _is_shadow(made.args[0], defs)
    return bool(made and made.function is shadow and made.args[0].type.only(ty.CONTAINER))


def _reads_elements(op: Op, defs: dict[Value, Op]) -> bool:
    """Taking an array out of a container, or making a view of it, does not read it."""
    if op.prim and op.prim.derivative == STRUCTURAL and op.args and not is_view(op):
        return bool(op.args[0].type.kinds & ty.ARRAY) and not _is_shadow(op.args[0], defs)
    return not is_view(op)


def _needed(ops: list[Op], defs: dict[Value, Op]) -> set[Op]:
    """The operations, and those of `defs` that they depend on."""
    found, pending = set(), list(ops)
    while pending:
        op = pending.pop()
        if op not in found:
            found.add(op)
            pending += [defs[arg] for arg in op.args if arg in defs]
    return found


def _can_pass(moving: set[Op], passed: list[Op], defs: dict[Value, Op]) -> bool:
    ops = list(walk(Block(ops=passed)))
    changed = {site for op in ops for site in writes(op)}
    refilled = {s for op in ops if op.prim and op.prim.derivative != MEMORY for s in writes(op)}
    return all(
        is_pure(op) and not reads(op) & (changed if _reads_elements(op, defs) else refilled)
        for op in moving
    )


def movable_ahead(op: Op, run: list[Op], defs: dict[Value, Op]) -> list[Op] | None:
    """The slight operations of a run that must go with one that moves ahead of it, if it can."""
    moving = _needed([op], {result: other for other in run for result in other.results})
    slight = not any(computes_arrays(other) for other in moving if other is not op)
    return (
        [other for other in run if other in moving]
        if slight and _can_pass(moving, run, defs)
        else None
    )


def _makes_what_changes(op: Op) -> bool:
    """Whether each trip needs a result of its own, as it does of `{}` or `np.zeros(n)`."""
    sites = {site for result in op.results for site in result.type.sites}
    if op.prim and op.prim.view:
        if op.applies(operator.getitem) and not op.args[1].type.kinds & ty.SLICE:
            return False
        sites.difference_update(*(arg.type.reachable() for arg in op.args))
    return not is_view(op) and any(site.written and not site.shared for site in sites)


def lift_invariants(loop: Op, obstacles: list[Op], defs: dict[Value, Op]) -> list[Op]:
    """Take the obstacles out of a loop, with what they need, if every trip computes them alike."""
    (body,) = loop.regions
    moving = _needed(obstacles, definitions(body))
    params = {param for block in blocks(body) for param in block.params}
    fresh = [r for op in moving if not (op.prim and op.prim.view) for r in op.results]
    if (
        any(arg in params for op in moving for arg in op.args)
        or any(map(_makes_what_changes, moving))
        or any(overwrites(op) and op.args[0] in fresh for op in walk(body))
        or not _can_pass(moving, [loop], defs)
    ):
        return []
    lifted = [op for op in walk(body) if op in moving]
    for block in list(blocks(body)):
        block.ops = [op for op in block.ops if op not in moving]
    return lifted


def start_tapes_ahead_of_branches(body: Block) -> None:
    """An inner derivative passes the tape of a loop out of its branch, which a kernel cannot."""
    for block in reversed(list(blocks(body))):
        for branch in [op for op in block.ops if op.code is Opcode.IF]:
            for region, other in permutations(branch.regions):
                for made in [
                    op for op in region.ops if op.applies(syntax.make_list) and not op.args
                ]:
                    at = region.yields.index(made.result) if made.result in region.yields else None
                    if made.derived and at is not None and other.yields[at] is UNBOUND:
                        region.ops.remove(made)
                        block.ops.insert(block.ops.index(branch), made)
                        substitute(body, {branch.results.pop(at): made.result})
                        del region.yields[at], other.yields[at]
