"""Frees each array in the reverse sweep once it has been read for the last time.

    dt = 200.0 * t2
    del t2

Loops are left alone, since every trip rebinds their variables anyway.
"""

from __future__ import annotations

from functools import cached_property

from s2s.emit.lines import Line, Lines
from s2s.emit.statements import FunctionWriter
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value
from s2s.passes.memory.in_place import overwrites


def _allocates(op: Op) -> bool:
    arrays = any(result.type.only(ty.ARRAY) and result.type.rank for result in op.results)
    return arrays and bool(op.prim and not op.prim.view)


class FreeingWriter(FunctionWriter):
    dead: frozenset[str] = frozenset()  # names that still hold an array that is never read again

    @cached_property
    def outermost(self) -> set[Op]:
        # Where a name may be unassigned, it is set to None at the top, and `del` would undo that.
        return set() if self.unassigned else set(self.function.body.ops)

    @cached_property
    def arrays(self) -> set[Value]:
        return {result for op in self.outermost if _allocates(op) for result in op.results}

    def labelled(self, op: Op) -> Lines:
        """Put `del` before the operation and its comment, if the operation allocates memory."""
        if not (self.dead and self.labelling and op in self.outermost and self.needs_memory(op)):
            return super().labelled(op)
        names, self.dead = sorted(self.dead), frozenset()
        return [Line(f"del {', '.join(names)}"), *super().labelled(op)]

    def needs_memory(self, op: Op) -> bool:
        folded = [self.plan.defs.get(arg) for arg in op.args]
        temporary = any(
            inner and inner in self.plan.inline and _allocates(inner) for inner in folded
        )
        return op.is_loop or temporary or (_allocates(op) and not overwrites(op))

    def statement(self, op: Op) -> Lines:
        lines = super().statement(op)
        if op in self.outermost:
            self.release(self.live.after[op])
            dying = self.arrays & (self.live.before[op] | self.live.after[op])
            self.dead = (self.dead | {self.names[v] for v in dying if v in self.names}) - self.held
        return lines
