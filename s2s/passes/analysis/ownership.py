"""Finds the operations that may overwrite their first operand, because nothing else can see it.

%1 = mul x, y              %1 is new, and is read once
%2 = accumulate %1, z      so this can be `%1 += z`
"""

from __future__ import annotations

from s2s.helpers import adjoints, checks
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import OPAQUE, STRUCTURAL
from s2s.ir.recursion import deep
from s2s.passes.analysis.liveness import liveness

# They give their first argument itself, or else a new array.
_PASSING = (adjoints.unbroadcast, checks.as_numeric, syntax.narrow)

Loans = dict[Value, set[Value]]  # the live views of each array that is otherwise owned


def exclusive_operands(body: Block) -> set[Op]:
    """The operations whose first operand is a number, or an array held only there."""
    ownership = _Ownership(body)
    ownership.scan(body, set())
    return ownership.exclusive


def _may_be_array(value: Value) -> bool:
    return bool(value.type.kinds & ty.ARRAY)


def _may_keep_arguments(op: Op) -> bool:
    return op.prim is None or op.prim.derivative in (STRUCTURAL, OPAQUE)


def _hand_over(values: list[Value], owned: set[Value], dying: set[Var]) -> list[bool]:
    """Pass values on to new variables, and say whether each of those is its array's only holder."""

    def moves(value: Value) -> bool:
        return value in owned and value in dying and values.count(value) == 1

    moved = [not _may_be_array(value) or moves(value) for value in values]
    owned.difference_update(values)
    return moved


class _Ownership:
    """Follows `owned`, the values that alone hold their array, through a function."""

    def __init__(self, body: Block) -> None:
        self.live = liveness(body)
        self.exclusive: set[Op] = set()
        self.lost: set[Var] = set()  # loop parameters found not to be owned on every trip
        self.base: dict[Value, Value] = {}  # the array that each view is of

    @deep
    def scan(self, block: Block, owned: set[Value]) -> list[bool]:
        """Update `owned`, and say whether the block owns each value that it yields."""
        loans: Loans = {}
        for op in block.ops:
            self._end_loans(op, loans, owned)
            if op.regions:
                loans.clear()
                scan_regions = self._scan_loop if op.is_loop else self._scan_branches
                scan_regions(op, owned)
            else:
                self._scan_simple(op, owned)
                self._start_loan(op, loans, owned)
        return _hand_over(block.yields, owned, self.live.exit[block])

    def _start_loan(self, op: Op, loans: Loans, owned: set[Value]) -> None:
        """An array is not owned while a view of it lives."""
        if not op.results or op.result not in self.base:
            return
        base = self.base[op.result]
        if base in owned or base in loans:
            owned.discard(base)
            loans.setdefault(base, set()).update({op.result} - self.live.after[op])

    def _end_loans(self, op: Op, loans: Loans, owned: set[Value]) -> None:
        """An array is owned again once its last view is read, unless a view may have been kept."""
        if op.regions or _may_keep_arguments(op):
            for view in self.base.keys() & op.args:
                loans.pop(self.base[view], None)
        for view in self.base.keys() & self.live.before[op]:
            loans.get(self.base[view], set()).discard(view)
        for base in [base for base, views in loans.items() if not views]:
            del loans[base]
            owned.add(base)

    def _is_exclusive(self, op: Op, owned: set[Value]) -> bool:
        if not op.args:
            return False
        first = op.args[0]
        return not _may_be_array(first) or (first in owned and first in self.live.before[op])

    def _scan_simple(self, op: Op, owned: set[Value]) -> None:
        if self._is_exclusive(op, owned):
            self.exclusive.add(op)
        else:
            self.exclusive.discard(op)  # an earlier scan of a loop may have assumed too much
        if op.code is Opcode.LET or op.applies(*_PASSING):
            owned.discard(op.args[0])
            if op in self.exclusive:
                owned.update(op.results)
        elif _may_keep_arguments(op):
            owned.difference_update(op.args)
        elif op.prim and op.prim.view:
            if any(map(_may_be_array, op.results)):
                self.base[op.result] = self.base.get(op.args[0], op.args[0])
        else:
            owned.update(op.results)

    def _scan_loop(self, op: Op, owned: set[Value]) -> None:
        """Assume that what the loop starts with stays owned, and scan until that is borne out."""
        (body,) = op.regions
        carried = body.params[1:]

        def not_moved(moved: list[bool]) -> set[Var]:
            return {param for param, moves in zip(carried, moved[1:]) if not moves}

        self.lost |= not_moved(_hand_over(op.args, owned, self.live.before[op]))
        while True:
            inside = owned | (set(carried) - self.lost)
            lost = not_moved(self.scan(body, inside))
            if lost <= self.lost and owned <= inside:
                break
            self.lost |= lost
            owned &= inside
        owned.update(carry.result for carry in op.carries() if carry.param not in self.lost)

    def _scan_branches(self, op: Op, owned: set[Value]) -> None:
        # A pullback may run at any time, and again, so it owns nothing from outside.
        deferred = op.code is Opcode.PULLBACK
        states = [set() if deferred else set(owned) for _ in op.regions]
        moved = [self.scan(region, state) for region, state in zip(op.regions, states)]
        owned.intersection_update(*states)
        if not deferred:
            owned.update(result for result, *moves in zip(op.results, *moved) if all(moves))
