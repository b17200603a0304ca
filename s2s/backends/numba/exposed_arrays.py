"""Gives a loop its own copy of each array that an effect elsewhere in the function may change.

    for t in steps:                  own = copy data
      x = f x, data[t]        ->     for t in steps:
    save_plot                          x = f x, own[t]
                                     save_plot

If the NumPy version starts again, it must find the array as the loop did. The journal would
otherwise keep each element that is read, and now keeps just the copy.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from s2s.backends.numba.driver import apply
from s2s.backends.numba.side_effects import SideEffects
from s2s.helpers.shadows import laid_out_copy
from s2s.ir import nodes
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import OPAQUE, writes_within
from s2s.ir.types import Site, Type
from s2s.passes.analysis.unassigned import maybe_unassigned


def _outermost_loops(block: Block) -> Iterator[tuple[Block, Op]]:
    for op in list(block.ops):
        if op.is_loop:
            yield block, op
        elif op.code is not Opcode.PULLBACK:
            for region in op.regions:
                yield from _outermost_loops(region)


def _moved(t: Type, copies: dict[Site, Site]) -> Type:
    return t._replace(
        sites=frozenset(copies.get(site, site) for site in t.sites),
        items=t.items and tuple(_moved(item, copies) for item in t.items),
    )


def _may_tell_copies(op: Op) -> bool:
    if op.applies(operator.is_, operator.is_not):
        return all(isinstance(arg, Var) for arg in op.args)
    opaque = op.prim is not None and op.prim.derivative == OPAQUE and not op.applies(print)
    return opaque or op.applies(id, np.shares_memory, np.may_share_memory)


def _take_globals(loop: Op) -> list[Op]:
    """Remove the reads of global arrays that are never rebound, which may as well come first."""
    found = [
        op
        for op in nodes.walk_op(loop)
        if op.code is Opcode.EXTERN and not op.link.volatile and op.result.type.only(ty.ARRAY)
    ]
    for block in list(nodes.blocks(loop.regions[0])):
        block.ops = [op for op in block.ops if op not in found]
    return found


def _only_read(loop: Op, unset: set[Value]) -> list[Var]:
    """The arrays that the loop reaches by name alone, leaves as they are, and does not pass on."""
    given = nodes.free_variables(Block(ops=[loop]))
    arrays = [v for v in given if v.type.only(ty.ARRAY) and v not in unset]
    others: list[Value] = [*(v for v in given if v not in arrays), *loop.results]
    others += [op.result for op in nodes.walk_op(loop) if op.code is Opcode.EXTERN]
    others += [arg for op in nodes.walk_op(loop) if _may_tell_copies(op) for arg in op.args]
    barred = writes_within(*(op for op in nodes.walk_op(loop) if op.prim and op.prim.writes))
    barred = barred.union(*(var.type.reachable() for var in others))
    while left_out := [v for v in arrays if v.type.sites & barred]:
        arrays = [v for v in arrays if v not in left_out]
        barred = barred.union(*(v.type.sites for v in left_out))
    return arrays


def copy_exposed_arrays(code: Block) -> None:
    effects = SideEffects(code)
    if not effects.effects:
        return
    exposed, unset = effects.once_only()[1], maybe_unassigned(code)
    for block, loop in _outermost_loops(code):
        inside = set(nodes.walk_op(loop))
        if any(ty.ARRAY in effects.kinds_changed(op) for op in effects.effects if op in inside):
            continue
        ops, arrays = _take_globals(loop), _only_read(loop, unset)
        copies = {site: Site(ty.ARRAY) for v in arrays for site in v.type.sites & exposed}
        own: dict[Value, Value] = {
            v: apply(ops, laid_out_copy, v, result=replace(v, type=_moved(v.type, copies)))
            for v in arrays
            if v.type.sites & exposed
        }
        nodes.substitute(Block(ops=[loop]), own)
        for var in (var for part in nodes.blocks(loop.regions[0]) for var in nodes.defined(part)):
            var.type = _moved(var.type, copies)
        block.ops[block.ops.index(loop) : block.ops.index(loop)] = ops
