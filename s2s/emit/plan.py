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

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Op, Value, Var, definitions, uses, walk
from s2s.ir.primitive import has_effect, reads, writes
from s2s.ir.types import Site
from s2s.passes.in_place import IN_PLACE
from s2s.templates.adjoints import scatter_add

# How many operations one expression may hold. The model's own lines are left as they were written.
MAX_MODEL, MAX_DERIVED = 48, 12
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)


def overwrites(op: Op) -> bool:
    """Whether the operation's result is its first operand, changed in place."""
    scatters = op.function is syntax.accumulate_at or op.function is scatter_add
    return scatters or op.function is syntax.accumulate and op.attr == IN_PLACE


class _Effects(NamedTuple):
    """What some operations do that an expression cannot be moved past."""

    changed: frozenset[Site] = frozenset()
    hidden: bool = False  # a sum in place overwrites some array
    ordered: bool = False  # it prints, raises or draws

    @classmethod
    def of(cls, op: Op) -> _Effects:
        hidden = overwrites(op) and bool(op.result.type.kinds & ty.ARRAY)
        return cls(frozenset(writes(op)), hidden, has_effect(op))

    def joined(self, other: _Effects) -> _Effects:
        changed = self.changed if other.changed <= self.changed else self.changed | other.changed
        return _Effects(changed, self.hidden or other.hidden, self.ordered or other.ordered)


class Plan:
    def __init__(self, body: Block, three_address: bool) -> None:
        self.defs = definitions(body)
        self.counts = Counter(uses(body))
        self.inline: set[Op] = set()
        self.conditionals: set[Op] = set()  # `if` operations that are written as expressions
        self.size: dict[Op, int] = {}
        self.three_address = three_address
        for op in reversed(list(walk(body))):
            if self._is_repeated(op):
                self.inline.add(op)
                for arg in op.args:
                    self.counts[arg] += self.counts[op.result] - 1  # type: ignore[index]
        self._fold(body)

    def _is_repeated(self, op: Op) -> bool:
        """Whether the operation is so slight that it is written again wherever it is read."""
        function = op.function
        if op.prim is None or len(op.results) != 1 or op.result.keep or not op.prim.pure:
            return False
        if not self.counts[op.result]:
            return False
        if (
            function is slice
            or function is range
            and not any(a.type.only(ty.ARRAY) for a in op.args)
        ):
            return True
        if function is syntax.make_tuple:
            return (
                not op.attr
                and all(arg.type.only(ty.NUMBER | ty.SLICE | ty.NONE) for arg in op.args)
                and all(not a.type.numbers & ~ty.WHOLE for a in op.args)
            )
        if self.three_address:
            return False
        simple = all(not isinstance(arg, Var) or arg.keep for arg in op.args)
        if any(function is f for f in (len, np.shape, np.ndim, np.size)):
            return simple and op.args[0].type.only(ty.ARRAY)
        if function in (operator.add, operator.sub) and op.result.type.is_integer:
            return all(self._is_index(arg) for arg in op.args)
        compares = any(function is f for f in _COMPARISONS)
        return compares and simple and all(a.type.is_scalar and a.type.is_real for a in op.args)

    def _is_index(self, value: Value) -> bool:
        return not isinstance(value, Var) or value.keep or value not in self.defs

    def _fold(self, block: Block) -> _Effects:
        total = _Effects()
        pending: dict[Value, set[Site]] = {}  # single-use values, and the memory that they read

        def take(values: Iterable[Value]) -> tuple[int, set[Site]]:
            size, memory = 0, set[Site]()
            for value in values:
                op = self.defs.get(value)
                if value in pending and op:
                    self.inline.add(op)
                    size, memory = size + self.size[op], memory | pending.pop(value)
                elif op in self.inline and op and op not in self.size:
                    more = take(op.args)
                    size, memory = size + more[0], memory | more[1]
            return size, memory

        for op in block.ops:
            if op in self.inline:
                continue
            size, memory = take(
                op.args[1:] if overwrites(op) and self._is_statement(op, pending) else op.args
            )
            own = reduce(_Effects.joined, map(self._fold, op.regions), _Effects.of(op))
            total = total.joined(own)
            inner = list(islice(walk(Block(ops=[op])), MAX_DERIVED + 1)) if op.regions else [op]
            if self._is_conditional(op, inner):
                self.conditionals.add(op)
                size += len(inner)
            self.size[op] = size + 1
            changed, hidden, ordered = own
            if ordered or op.code in ("section", "require", "try"):
                pending.clear()
            elif changed or hidden:
                pending = {v: m for v, m in pending.items() if not (m if hidden else m & changed)}
            if self._is_foldable(op):
                memory.update(*map(reads, inner))
                arrays = any(arg.type.kinds & ty.ARRAY for each in inner for arg in each.args)
                pending[op.result] = memory | ({_SOME_ARRAY} if arrays else set())
        take(block.yields)
        return total

    def _is_statement(self, op: Op, pending: dict[Value, set[Site]]) -> bool:
        return op.function is not syntax.accumulate or op.args[0] not in pending

    def _is_conditional(self, op: Op, inner: list[Op]) -> bool:
        if (
            op.code != "if"
            or len(op.results) != 1
            or len(inner) > MAX_DERIVED
            or self.three_address
        ):
            return False
        bound = op.attr or all(region.yields[0] is not UNBOUND for region in op.regions)
        return bool(bound) and all(each in self.inline for each in inner[1:])

    def _is_foldable(self, op: Op) -> bool:
        if len(op.results) != 1 or self.counts[op.result] != 1:
            return False
        if (
            op.result.keep
            and op.code != "extern"
            or self.size[op] > (MAX_DERIVED if op.derived else MAX_MODEL)
        ):
            return False
        if op.prim is None:
            return op in self.conditionals or op.code in ("extern", "holder", "let")
        if self.three_address and op.result.type.kinds & ty.NUMERIC:
            return False
        stays = overwrites(op) and (
            op.function is not syntax.accumulate or self.defs.get(op.args[0]) not in self.inline
        )
        return op.prim.pure and not stays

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


_SOME_ARRAY = Site(ty.ARRAY)  # any array, which a sum in place may be about to overwrite
