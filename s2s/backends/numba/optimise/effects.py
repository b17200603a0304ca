"""What a statement touches, and what it costs."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from s2s.backends.numba.loops import (
    Break,
    Buffer,
    Call,
    Check,
    Expr,
    Statement,
    expressions,
    mentioned,
    parts,
    walk,
    written,
)
from s2s.backends.numba.values import CASTS, DTYPES

SLOW, SLOWER = 8, 20  # the cost of a division and of an exponential, where a sum costs 1
_FREE = (*CASTS.values(), *DTYPES.values(), np.real, np.imag)


def _own_cost(call: Call) -> int:
    function = call.function
    if function in (operator.truediv, operator.floordiv, operator.mod, math.sqrt):
        return SLOW
    simple = getattr(function, "__module__", "") in ("_operator", "builtins")
    return 0 if function in _FREE else 1 if simple or function.__name__ in _QUICK else SLOWER


_QUICK: tuple[str, ...] = (
    "where",
    "maximum",
    "minimum",
    "sign",
    "floor",
    "ceil",
    "isnan",
    "isinf",
    "isfinite",
)
_QUICK += ("conjugate", "wrapped_sum", "wrapped_difference", "wrapped_product")


def cost(expr: Expr) -> int:
    return sum(_own_cost(part) for part in parts(expr) if isinstance(part, Call))


def calls(block: Iterable[Statement]) -> list[Call]:
    found = (part for s in walk(block) for expr in expressions(s) for part in parts(expr))
    return [part for part in found if isinstance(part, Call)]


def dearest(block: Iterable[Statement]) -> int:
    return max(map(_own_cost, calls(block)), default=0)


@dataclass
class Effects:
    touched: set[Buffer]
    changed: set[Buffer]
    checks: bool  # what follows may rely on it
    leaves: bool  # it may end the loop

    @staticmethod
    def of(*block: Statement) -> Effects:
        changed = {buffer.memory for buffer in written(block)}
        used = set(mentioned(block))
        # An array is allocated at its first use, so whatever uses it needs its sizes.
        sizes = {atom for buffer in used for size in buffer.shape for atom in size.atoms}
        touched = {buffer.memory for buffer in used} | sizes | changed
        kinds = set(map(type, walk(block)))
        return Effects(touched, changed, Check in kinds, Break in kinds)

    def __or__(self, other: Effects) -> Effects:
        flags = self.checks or other.checks, self.leaves or other.leaves
        return Effects(self.touched | other.touched, self.changed | other.changed, *flags)

    def contested(self, other: Effects) -> set[Buffer]:
        return self.changed & other.touched | other.changed & self.touched

    def must_precede(self, later: Effects) -> bool:
        return self.checks or self.leaves or later.leaves or bool(self.contested(later))
