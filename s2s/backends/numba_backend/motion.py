"""Moves operations that stay in Python out of the way, so that kernels can be longer.

An operation may move to where the model would not have run it. If it fails there, the NumPy
version runs instead.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from s2s.emit.plan import overwrites
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Op, Value, blocks, definitions, walk
from s2s.ir.primitive import STRUCTURAL, has_effect, reads, writes
from s2s.rules.inference import is_basic_index
from s2s.templates.adjoints import spread

_WRAPPERS = (slice, range, reversed, syntax.make_tuple, syntax.alike, syntax.narrow)
_VIEWS = (np.transpose, np.swapaxes, np.expand_dims, np.broadcast_to, np.reshape, np.ravel, spread)


def within(op: Op) -> Iterator[Op]:
    return walk(Block(ops=[op]))


def is_view(op: Op) -> bool:
    """Whether the operation only wraps its arguments, so that it can be done again at any time."""
    function = op.function
    if op.code == "let" or any(function is f for f in _WRAPPERS):
        return True
    if function is syntax.make_list:
        return bool(op.args) and not any(site.written for site in op.result.type.sites)
    if function is syntax.read:
        return is_basic_index(op.args[1].type) and op.result.type.only(ty.ARRAY)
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


def _is_pure(op: Op) -> bool:
    simple = op.code in ("apply", "let", "extern")
    return simple and not (has_effect(op) or writes(op) or overwrites(op))


def _contents_read(op: Op) -> set[ty.Site]:
    """Taking an array out of a container does not read the array."""
    shallow = is_view(op) or op.prim and op.prim.derivative == STRUCTURAL
    picks = not shallow or op.args and op.args[0].type.kinds & ty.ARRAY and not is_view(op)
    return {site for site in reads(op) if picks or site.kind != ty.ARRAY}


def _needed(ops: list[Op], defs: dict[Value, Op]) -> set[Op]:
    """The operations, and those of `defs` that they depend on."""
    found, pending = set(), list(ops)
    while pending:
        op = pending.pop()
        if op not in found:
            found.add(op)
            pending += [defs[arg] for arg in op.args if arg in defs]
    return found


def _can_pass(moving: set[Op], passed: list[Op]) -> bool:
    changed = {site for op in walk(Block(ops=passed)) for site in writes(op)}
    return all(_is_pure(op) and not _contents_read(op) & changed for op in moving)


def movable_ahead(op: Op, run: list[Op]) -> list[Op] | None:
    """The slight operations of a run that must go with one that moves ahead of it, if it can."""
    moving = _needed([op], {result: other for other in run for result in other.results})
    slight = not any(computes_arrays(other) for other in moving if other is not op)
    return (
        [other for other in run if other in moving] if slight and _can_pass(moving, run) else None
    )


def lift_invariants(loop: Op, obstacles: list[Op]) -> list[Op]:
    """Take the obstacles out of a loop, with what they need, if every trip computes them alike."""
    (body,) = loop.regions
    moving = _needed(obstacles, definitions(body))
    params = {param for block in blocks(body) for param in block.params}
    fresh = [r for op in moving if not (op.prim and op.prim.view) for r in op.results]
    if (
        any(arg in params for op in moving for arg in op.args)
        or any(site.written and not site.shared for r in fresh for site in r.type.sites)
        or any(overwrites(op) and op.args[0] in fresh for op in walk(body))
        or not _can_pass(moving, [loop])
    ):
        return []
    lifted = [op for op in walk(body) if op in moving]
    for block in list(blocks(body)):
        block.ops = [op for op in block.ops if op not in moving]
    return lifted
