"""Moves shadows, and views of them, to where the reverse sweep first needs them.

A shadow that the forward sweep only makes, and never uses, then need not be saved.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, blocks
from s2s.rules.inference import is_basic_index
from s2s.templates.shadows import shadow

Place = tuple[Block, Op | None]  # None stands for the block's yield


def _is_movable(op: Op) -> bool:
    if not op.derived or op.prim is None or not op.results or not op.result.type.only(ty.ARRAY):
        return False
    if op.function is syntax.read:
        return is_basic_index(op.args[1].type) and any(s.written for s in op.result.type.sites)
    fresh = any(op.function is f for f in (np.zeros, np.zeros_like, shadow))
    return fresh or op.function is np.transpose and any(s.written for s in op.result.type.sites)


def sink_shadows(function: Function) -> None:
    every = list(blocks(function.body))
    parent: dict[Block, Place] = {}
    users: dict[Value, list[Op | Block]] = defaultdict(list)
    home: dict[Op, Block] = {}
    for block in every:
        for op in block.ops:
            home[op] = block
            parent.update(dict.fromkeys(op.regions, (block, op)))
            for arg in op.args:
                users[arg].append(op)
        for value in block.yields:
            users[value].append(block)
    twins = {block.twin: block for block in every if block.twin}

    def within(user: Op | Block, target: Block) -> Place | None:
        place: Place = (user, None) if isinstance(user, Block) else (home[user], user)
        while place[0] is not target:
            if place[0] not in parent:
                return None
            place = parent[place[0]]
        return place

    for block in reversed(every):
        for op in reversed([op for op in block.ops if _is_movable(op)]):
            pullbacks = [inner.regions[0] for inner in block.ops[-2:] if inner.code == "pullback"]
            for target in filter(None, [twins.get(block), *pullbacks, block]):
                places = [within(user, target) for user in users[op.result]]
                if None not in places:
                    block.ops.remove(op)
                    firsts = {place[1] for place in places if place}
                    at = next((k for k, o in enumerate(target.ops) if o in firsts), len(target.ops))
                    target.ops.insert(at, op)
                    home[op] = target
                    op.span = target.ops[at + 1].span if at + 1 < len(target.ops) else op.span
                    break
