"""Decides where a broadcast is undone, when the shapes do not tell whether there was one.

    z = X @ w + b                        dz = dp * p * (1 - p)
    p = sigmoid(z)               ->      db = unbroadcast(dz, b)
    loss = np.sum((p - y) ** 2)

Here y may be larger than p, so dp may have to be summed down to the shape of p. But the steps
through elementwise operations work as well on the larger array. So the derivative stays *wide*
until it reaches a value that is not made elementwise, such as a parameter, and is summed once.
"""

from __future__ import annotations

from typing import NamedTuple

from s2s.ir import primitive as kinds
from s2s.ir.nodes import Op, Value
from s2s.ir.types import Shape
from s2s.passes.differentiate.analysis import Analysis

_MAX_USERS = 20  # of one value, to look at


class Wide(NamedTuple):
    """Says that a derivative has the shape `extent`, and has yet to be summed to that of `of`."""

    extent: Shape
    of: Value


def is_undecided(operand: Value, result: Value) -> bool:
    """Whether only the run can tell if the operand is broadcast to the shape of the result."""
    own, whole = operand.type.shape, result.type.shape
    if isinstance(own, tuple) and isinstance(whole, tuple):
        return len(own) == len(whole) and 1 not in own and None not in whole
    return own != () and whole is not None


def _elementwise(op: Op | None) -> bool:
    return bool(op and op.prim and op.prim.derivative == kinds.ELEMENTWISE)


def _is_small(value: Value, analysis: Analysis) -> bool:
    """Whether the value is made, with no broadcast, from one that is not a matrix product."""
    made = analysis.defs.get(value)
    while made and _elementwise(made):
        arrays = [arg for arg in made.args if arg.type.shape != ()]
        if not arrays or any(arg.type.shape != value.type.shape for arg in arrays):
            return False
        made = analysis.defs.get(arrays[0])
    return not (made and made.prim and made.prim.derivative == kinds.MULTILINEAR)


def stays_wide(operand: Value, user: Op, wide: Wide, analysis: Analysis) -> bool:
    """Whether to put off the sum for an operand's derivative, now that it has the user's term."""
    made = analysis.defs.get(operand)
    if made and _elementwise(made) and analysis.home[made] is analysis.home[user]:
        # A factor such as `np.exp(log_scale)` is likely small, so its own steps are cheap if early.
        factor = user.applies(*kinds.PRODUCTS, *kinds.QUOTIENTS)
        return not (factor and _is_small(operand, analysis))
    # A term that is still to come may have the same shape, and then one sum serves for both.
    return any(
        other
        and _elementwise(other)
        and analysis.home[other] is analysis.home[user]
        and analysis.start[other] < analysis.start[user]
        and other.result.type.varied
        and other.result.type.shape == wide.extent
        for other in analysis.users[operand][:_MAX_USERS]
    )
