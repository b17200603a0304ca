"""Checks that a user's rule is linear, as it must be if its transpose is to serve the other mode.

A rule that clips its cotangent is fine in reverse mode, but it is the pullback of no tangent.
"""

from __future__ import annotations

from s2s.ir import primitive as kinds
from s2s.ir.nodes import Function, Op, Value, constant, operations

_LINEAR_KINDS = (kinds.LINEAR, kinds.STRUCTURAL, kinds.MEMORY, kinds.DYNAMIC)


def _is_offset(value: Value) -> bool:
    return isinstance(constant(value), int | float | complex) and constant(value) != 0


def _is_linear(op: Op) -> bool:
    prim = op.prim
    if prim is None or prim.effect:
        return True
    varied = {k for k, arg in enumerate(op.args) if arg.type.varied and k not in prim.like}
    if not varied or prim.derivative in _LINEAR_KINDS:
        return True
    if prim.derivative == kinds.OPAQUE:
        return not op.refusal
    # A sum is linear in both terms together, which `g + 1` is not in g alone.
    return any(
        varied <= group and not any(_is_offset(op.args[k]) for k in group)
        for group in prim.linear_groups(op.keywords())
    )


def first_nonlinear(function: Function) -> Op | None:
    """The first operation that is not known to be linear in the function's active parameters."""
    return next((op for op in operations(function) if not _is_linear(op)), None)
