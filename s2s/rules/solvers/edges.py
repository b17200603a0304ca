"""Where a discrete operation on several values changes its result. s2s compiles these.

An edge is a smooth function of the operands that crosses a constant just where the result changes.
An operation that only one operand moves, such as `floor(x)` or `x > 0`, has that operand for its
edge, and needs no entry. Each edge is tested when it is used, so a missing one means a refusal.
"""

from __future__ import annotations

import bisect
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.ir.primitive import COMPARISONS
from s2s.ir.types import Known


def difference(a: Any, b: Any) -> Any:
    return np.asarray(a) - np.asarray(b)


def ratio(a: Any, b: Any) -> Any:
    return np.asarray(a) / np.asarray(b)


def past_knot(a: Any, v: Any, side: Any = None) -> Any:
    """How far each value lies beyond the entry of a table that is nearest to it."""
    knots, x = np.asarray(a), np.ravel(v)
    return x - knots[np.argmin(np.abs(x[:, None] - knots), axis=1)]


def past_bin(x: Any, bins: Any, right: Any = None) -> Any:
    return past_knot(bins, x)


def lead(a: Any) -> Any:
    """How far the largest entry lies above the next."""
    ranked = np.sort(np.ravel(a))
    return ranked[-1:] - ranked[-2:-1]


def lag(a: Any) -> Any:
    return lead(-np.asarray(a))


_NUMPY_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal)
_QUOTIENTS = (operator.floordiv, operator.mod, np.floor_divide, np.mod, np.fmod, math.fmod)
_TABLE: dict[Callable[..., Any], tuple[Any, ...]] = {
    difference: (*COMPARISONS, *_NUMPY_COMPARISONS),
    ratio: (*_QUOTIENTS, math.remainder),
    past_knot: (np.searchsorted, bisect.bisect_left, bisect.bisect_right),
    past_bin: (np.digitize, np.interp),
    lead: (np.argmax,),
    lag: (np.argmin,),
}
EDGES = {Known(function): edge for edge, functions in _TABLE.items() for function in functions}
