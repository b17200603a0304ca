"""What `prelude/mapping.py` needs of the compiler."""

from __future__ import annotations

import numpy as np

from s2s.helpers.mapping import room
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value
from s2s.passes.specialise.engine import NONE, Handlers, Specialiser
from s2s.passes.specialise.python.jitted import in_any_order
from s2s.prelude.mapping import any_order, stacked_dtype
from s2s.rules.registry import discrete, primitive

HANDLERS = Handlers()
discrete(room, infer=primitive(np.empty).infer)


@HANDLERS.function(stacked_dtype)
def _stacked_dtype(s: Specialiser, x: Value) -> Value:
    t, dtypes = x.type, ty.numpy_dtypes(x.type)
    if not t.only(ty.NUMERIC) or t.rank is None or dtypes is None or t.numbers & ty.ROOT:
        return NONE
    # A Python number takes the precision of a NumPy one, as it would in a sum.
    samples = {ty.BOOL: False, ty.INT: 0, ty.REAL: 0.0, ty.COMPLEX: 0j}
    return Const(np.result_type(*dtypes, *(x for n, x in samples.items() if t.numbers & n)).type)


@HANDLERS.function(any_order)
def _any_order(s: Specialiser, count: Value) -> Value:
    return in_any_order(s, s.call(range, count))
