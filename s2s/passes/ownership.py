"""Finds the operations that may overwrite their first operand, because nothing else can see it.

%1 = mul x, y              %1 is new, and is read once
%2 = accumulate %1, z      so this can be `%1 += z`
"""

from __future__ import annotations

from typing import Any

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Op, Value
from s2s.ir.primitive import OPAQUE, STRUCTURAL
from s2s.passes.liveness import liveness
from s2s.templates import adjoints, checks

# They give their first argument itself, or else a new array.
_PASSING = (adjoints.unbroadcast, checks.as_numeric, syntax.narrow)


def exclusive_operands(body: Block) -> set[Op]:
    """The operations whose first operand is a number, or an array held only there."""
    live, found = liveness(body), set[Op]()
    lost: set[Any] = set()  # loop parameters found not to be owned on every trip

    def hand_over(values: list[Value], owned: set[Any], dying: set[Any]) -> list[bool]:
        """Whether each value's array moves on with it. If not, both holders lose it."""
        moves = [
            not v.type.kinds & ty.ARRAY or v in owned and v in dying and values.count(v) == 1
            for v in values
        ]
        owned.difference_update(values)
        return moves

    def simple(op: Op, owned: set[Any]) -> None:
        first = op.args[0] if op.args else None
        last = first in owned and first in live.before[op]
        if first is not None and (last or not first.type.kinds & ty.ARRAY):
            found.add(op)
        else:
            found.discard(op)
        prim = op.prim
        if op.code == "let" or prim and any(prim.function is f for f in _PASSING):
            owned.discard(first)
            owned.update(op.results if op in found else ())
        elif prim is None or prim.derivative in (STRUCTURAL, OPAQUE):
            owned.difference_update(op.args)
        elif prim.view:
            # A view that is read at once, and not kept, does no harm.
            if any(result.type.kinds & ty.ARRAY for result in op.results):
                borrowed[op.result] = borrowed.get(first, first)
        else:
            owned.update(op.results)

    def scan(block: Block, owned: set[Any]) -> list[bool]:
        views: dict[Any, set[Any]] = {}  # the live views of each array that is otherwise owned
        for op in block.ops:
            stored = op.regions or op.prim is None or op.prim.derivative in (STRUCTURAL, OPAQUE)
            for arg in op.args if stored else ():
                views.pop(borrowed.get(arg), None)
            for var in live.before[op]:
                views.get(borrowed.get(var), set()).discard(var)
            for base in [base for base, users in views.items() if not users]:
                del views[base]
                owned.add(base)
            if op.regions:
                views.clear()
                nested(op, owned)
                continue
            simple(op, owned)
            base = borrowed.get(op.results[0]) if op.results else None
            if base in owned or base in views:
                owned.discard(base)
                views.setdefault(base, set()).update({op.result} - live.after[op])
        return hand_over(block.yields, owned, live.exit[block])

    def nested(op: Op, owned: set[Any]) -> None:
        if op.is_loop:
            (region,) = op.regions
            carried = region.params[1:]
            starts = hand_over(op.args, owned, live.before[op])[1:]
            lost.update(param for param, start in zip(carried, starts) if not start)
            while True:
                inside = owned | set(carried) - lost
                ends, count = scan(region, inside)[1:], len(lost)
                lost.update(param for param, end in zip(carried, ends) if not end)
                if count == len(lost) and owned <= inside:
                    break
                owned &= inside
            owned.update(r for r, param in zip(op.results, carried) if param not in lost)
            return
        states = [set(owned) if op.code != "pullback" else set() for _ in op.regions]
        moves = [scan(region, state) for region, state in zip(op.regions, states)]
        owned.intersection_update(*states)
        owned.update(r for r, *row in zip(op.results, *moves) if all(row) and op.code != "pullback")

    borrowed: dict[Any, Any] = {}  # the array that each view is of
    scan(body, set())
    return found
