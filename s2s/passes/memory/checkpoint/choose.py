"""Chooses the loops to checkpoint."""

from __future__ import annotations

from s2s.ir import nodes, syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, constant
from s2s.ir.primitive import writes
from s2s.ir.types import Site
from s2s.passes.entry import REVERSE
from s2s.passes.memory.checkpoint.memory import LoopMemory, shadow_sites
from s2s.passes.memory.checkpoint.segments import Segments

MIN_TRIPS = 16  # a loop known to be shorter would save too little


def checkpoint_loops(function: Function) -> None:
    ops = list(nodes.walk(function.body))
    forward = ops[: next((k for k, op in enumerate(ops) if op.payload == REVERSE), 0)]
    reverse_of = {op.regions[0].forward: op for op in ops if op.is_loop}
    shadows = shadow_sites(forward)

    def visit(block: Block, changed: set[Site] | None, nested: bool) -> None:
        for op in [op for op in block.ops if op.regions]:
            later, split = changed, False
            if op.is_loop and later is None:
                later = {site for each in forward[forward.index(op) :] for site in writes(each)}
            reverse = reverse_of.get(op.regions[0])
            if reverse and later is not None and _is_worthwhile(function, op, reverse, nested):
                memory = LoopMemory(op, later, shadows)
                if split := memory.is_replayable():
                    segments = Segments(function, op, reverse, memory)
                    op, later = segments.write(), later | segments.reader.type.sites
            for region in op.regions:
                visit(region, later, nested or split)

    visit(Block(ops=[op for op in function.body.ops if op in forward]), None, False)


def _is_worthwhile(function: Function, loop: Op, reverse: Op, nested: bool) -> bool:
    """Each level of checkpoints costs a sweep, so an inner loop must be one that stores arrays."""
    (body,), defs = loop.regions, nodes.definitions(function.body)
    made = defs.get(loop.args[0])
    bounds = [constant(arg) for arg in made.args] if made and made.function is range else []
    if set(map(type, bounds)) == {int} and len(range(*bounds)) < MIN_TRIPS:
        return False
    inside = {var for block in nodes.blocks(body) for var in nodes.defined(block)} - {
        body.params[0]
    }
    stored = inside.intersection(nodes.uses(reverse.regions[0]))
    if not nested:
        return bool(stored)
    views = {var for var, op in defs.items() if op.function is syntax.read}
    return any(var.type.kinds & ty.ARRAY for var in stored - views)
