"""Makes each array that collects derivatives only where it is first used.

    dx = zeros_like x               c = cos x
    c = cos x                 ->    dx = zeros_like x
    write_add dx, ..., c            write_add dx, ..., c

An array that the model writes to has such a companion, called its shadow, which is first made
beside it in the forward sweep. Moved into the reverse sweep, it need not be stored on every trip
of a loop. Views of a shadow are moved in the same way.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from s2s.helpers.shadows import shadow
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, blocks
from s2s.ir.opcodes import Opcode
from s2s.rules.inference import is_basic_index

Place = tuple[Block, Op | None]  # None stands for the block's yield


def _is_movable(op: Op) -> bool:
    if not op.derived or op.prim is None or not op.results or not op.result.type.only(ty.ARRAY):
        return False
    written = op.result.type.written
    if op.function is syntax.read:
        return written and is_basic_index(op.args[1].type)
    if op.function is np.transpose:
        return written
    return op.applies(np.zeros, np.zeros_like, shadow)


class _Layout:
    """Where each operation stands, and where each value is read."""

    def __init__(self, body: Block) -> None:
        self.parent: dict[Block, Place] = {}
        self.home: dict[Op, Block] = {}
        self.users: dict[Value, list[Op | Block]] = defaultdict(list)  # a block uses its yields
        for block in blocks(body):
            for op in block.ops:
                self.home[op] = block
                self.parent.update(dict.fromkeys(op.regions, (block, op)))
                for arg in op.args:
                    self.users[arg].append(op)
            for value in block.yields:
                self.users[value].append(block)

    def first_use(self, value: Value, target: Block) -> int | None:
        """The position in the block where the value is first read. None if it is read outside."""
        readers = set()
        for user in self.users[value]:
            block, op = (user, None) if isinstance(user, Block) else (self.home[user], user)
            while block is not target:
                if block not in self.parent:
                    return None
                block, op = self.parent[block]
            readers.add(op)
        return next((k for k, op in enumerate(target.ops) if op in readers), len(target.ops))

    def sink(self, op: Op, targets: list[Block]) -> None:
        """Move the operation down to its first use, in the first block that holds every use."""
        for target in targets:
            at = self.first_use(op.result, target)
            if at is not None:
                if at < len(target.ops):
                    op.span = target.ops[at].span
                target.ops.insert(at, op)
                self.home[op].ops.remove(op)  # within one block, the old place is the earlier
                self.home[op] = target
                return


def sink_shadows(function: Function) -> None:
    layout = _Layout(function.body)
    every = list(blocks(function.body))
    reverse_of = {block.forward: block for block in every if block.forward}
    for block in reversed(every):
        reversing = [reverse_of[block]] if block in reverse_of else []
        for op in reversed([op for op in block.ops if _is_movable(op)]):
            pullbacks = [last.regions[0] for last in block.ops[-2:] if last.code is Opcode.PULLBACK]
            layout.sink(op, [*reversing, *pullbacks, block])
