"""Decides which operations are written inside the expression that reads them.

%1 = cos x
%2 = mul da, %1          ->    dx += da * cos(x)
dx = accumulate dx, %2
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from s2s.helpers.adjoints import writable
from s2s.helpers.shadows import snapshot
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Op, Value, Var, definitions, uses, walk, walk_op
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint
from s2s.ir.primitive import COMPARISONS, has_effect, reads, writes
from s2s.ir.recursion import deep
from s2s.ir.types import Site
from s2s.passes.memory.in_place import overwrites

# How many operations one expression may hold. The model's own lines are left as they were written.
MAX_MODEL, MAX_DERIVED = 48, 12
_SOME_ARRAY = Site(ty.ARRAY)  # any array, which a sum in place may be about to overwrite

Pending = dict[Value, set[Site]]  # values that may yet be inlined, and the memory that they read


class _Effects(NamedTuple):
    """What some operations do that an expression cannot be moved past."""

    changed: frozenset[Site] = frozenset()
    in_place: bool = False  # a `+=` on a derivative overwrites some array
    ordered: bool = False  # it prints, raises or draws

    @classmethod
    def of(cls, op: Op) -> _Effects:
        in_place = overwrites(op) and bool(op.result.type.kinds & ty.ARRAY)
        return cls(frozenset(writes(op)), in_place, has_effect(op))

    def joined(self, other: _Effects) -> _Effects:
        changed = self.changed if other.changed <= self.changed else self.changed | other.changed
        return _Effects(changed, self.in_place or other.in_place, self.ordered or other.ordered)


def _is_index_part(value: Value) -> bool:
    held = value.type
    return held.only(ty.NUMBER | ty.SLICE | ty.NONE) and not held.numbers & ~ty.WHOLE


def _is_helper(op: Op) -> bool:
    own = str(getattr(op.function, "__module__", "")).startswith("s2s.helpers")
    return own and op.derived and not op.applies(snapshot, writable)


def _memory_read(ops: list[Op]) -> set[Site]:
    memory = {site for op in ops for site in reads(op)}
    if any(arg.type.kinds & ty.ARRAY for op in ops for arg in op.args):
        memory.add(_SOME_ARRAY)
    return memory


def _movable_past(op: Op, effects: _Effects, pending: Pending) -> Pending:
    """The pending values that would be the same if they were computed after the operation."""
    if effects.ordered or op.code in (Opcode.SECTION, Opcode.REQUIRE, Opcode.TRY):
        return {}
    if effects.in_place:
        return {value: memory for value, memory in pending.items() if not memory}
    if effects.changed:
        return {value: memory for value, memory in pending.items() if not memory & effects.changed}
    return pending


class Plan:
    def __init__(self, body: Block, three_address: bool) -> None:
        self.defs = definitions(body)
        self.counts = Counter[Value](uses(body))
        self.inline: set[Op] = set()
        self.conditionals: set[Op] = set()  # `if` operations that are written as expressions
        self.in_heads: set[Op] = set()  # unpackings that are written as the target of a `for`
        self.size: dict[Op, int] = {}  # how many operations each one's expression holds
        self.hold_helpers: set[Value] = set()  # their expressions call a helper
        self.three_address = three_address
        for op in reversed(list(walk(body))):
            if self._is_repeated(op):
                self.inline.add(op)
                for arg in op.args:
                    self.counts[arg] += self.counts[op.result] - 1
        self._fold(body)

    def _is_repeated(self, op: Op) -> bool:
        """Whether the operation is so cheap, like `i + 1`, that it is written out at each use."""
        if op.prim is None or len(op.results) != 1 or op.result.keep or not op.prim.pure:
            return False
        if not self.counts[op.result]:
            return False
        if op.function is slice:
            return True
        if op.function is range:
            return not any(arg.type.only(ty.ARRAY) for arg in op.args)
        if op.function is syntax.make_tuple:
            return not op.cls and all(map(_is_index_part, op.args))
        if self.three_address:
            return False
        if op.applies(operator.add, operator.sub):
            return op.result.type.is_integer and all(map(self._is_index, op.args))
        if any(isinstance(arg, Var) and not arg.keep for arg in op.args):
            return False
        if op.applies(*COMPARISONS):
            return all(arg.type.is_scalar and arg.type.is_real for arg in op.args)
        return op.applies(len, np.shape, np.ndim, np.size) and op.args[0].type.only(ty.NUMERIC)

    def _is_index(self, value: Value) -> bool:
        return not isinstance(value, Var) or value.keep or value not in self.defs

    @deep
    def _fold(self, block: Block) -> _Effects:
        """Inline each value that is used once, unless an effect lies between it and its use."""
        total = _Effects()
        pending: Pending = {}
        for op in block.ops:
            if op in self.inline:
                continue
            args = self._foldable_arguments(op, pending)
            if _is_helper(op) or any(arg in self.hold_helpers and arg in pending for arg in args):
                self.hold_helpers.update(op.results)
            size, memory = self._take(args, pending)
            effects = reduce(_Effects.joined, map(self._fold, op.regions), _Effects.of(op))
            total = total.joined(effects)
            inner = list(islice(walk_op(op), MAX_DERIVED + 1)) if op.regions else [op]
            if self._is_conditional(op, inner):
                self.conditionals.add(op)
                size += len(inner)
            self.size[op] = size + 1
            pending = _movable_past(op, effects, pending)
            if self._is_foldable(op):
                pending[op.result] = memory | _memory_read(inner)
        self._take(block.yields, pending)
        return total

    def _take(self, values: Iterable[Value], pending: Pending) -> tuple[int, set[Site]]:
        """Inline those that are pending. Returns their size, and the memory that they read."""
        size, memory = 0, set[Site]()
        for value in values:
            op = self.defs.get(value)
            if op and value in pending:
                self.inline.add(op)
                size += self.size[op]
                memory |= pending.pop(value)
            elif op and op in self.inline and op not in self.size:  # it is repeated
                inner_size, inner_memory = self._take(op.args, pending)
                size += inner_size
                memory |= inner_memory
        return size, memory

    def _foldable_arguments(self, op: Op, pending: Pending) -> list[Value]:
        """The target of `+=` needs a name, unless the whole sum can become an expression.

        One helper is never called inside another.
        """
        becomes_expression = op.function is syntax.accumulate and op.args[0] in pending
        args = op.args[1:] if overwrites(op) and not becomes_expression else op.args
        return [arg for arg in args if not (_is_helper(op) and arg in self.hold_helpers)]

    def _is_conditional(self, op: Op, inner: list[Op]) -> bool:
        if op.code is not Opcode.IF or self.three_address:
            return False
        if len(op.results) != 1 or len(inner) > MAX_DERIVED:
            return False
        bound = op.payload is Hint.HOISTED or all(
            region.yields[0] is not UNBOUND for region in op.regions
        )
        return bool(bound) and self.inline.issuperset(inner[1:])

    def _is_foldable(self, op: Op) -> bool:
        if len(op.results) != 1 or self.counts[op.result] != 1:
            return False
        if op.result.keep and op.code is not Opcode.EXTERN:
            return False
        if self.size[op] > (MAX_DERIVED if op.derived else MAX_MODEL):
            return False
        if op.prim is None:
            return op in self.conditionals or op.code in (Opcode.EXTERN, Opcode.HOLDER, Opcode.LET)
        if not op.prim.pure or (self.three_address and op.result.type.kinds & ty.NUMERIC):
            return False
        if overwrites(op):
            return op.function is syntax.accumulate and self.defs.get(op.args[0]) in self.inline
        return True

    def variables(self, values: Iterable[Value]) -> Iterator[Var]:
        """The named variables that writing these values reads."""
        pending = list(values)
        while pending:
            value = pending.pop()
            op = self.defs.get(value)
            if op and op in self.inline:
                pending += [*op.args, *(item for region in op.regions for item in region.yields)]
            elif isinstance(value, Var):
                yield value
