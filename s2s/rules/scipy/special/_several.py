"""Support for ufuncs that have several results, or whose slope is not one partial."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from s2s.helpers.adjoints import unbroadcast, zeros
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import elementwise_type


@cache
def several(ufunc: np.ufunc) -> Callable[..., Type]:
    """Infer the results of a ufunc, which all have one type."""

    def first(*args: Any) -> Any:
        return ufunc(*args)[0] if ufunc.nout > 1 else ufunc(*args)

    def results(*args: Value) -> Type:
        each = elementwise_type(first, *args)
        return ty.tuple_of([each] * ufunc.nout) if ufunc.nout > 1 else each

    return results


def same_entries(used, x):
    return used


def pulled(cotangents, slopes, x):
    """The cotangent of x, from the slope of each result that is used."""
    if len(slopes) == 0:
        return zeros(x)
    rest = pulled(cotangents[1:], slopes[1:], x)
    return rest if cotangents[0] is None else unbroadcast(cotangents[0] * slopes[0], x) + rest
