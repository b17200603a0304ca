"""The real and imaginary parts of complex numbers. Those of an array are views of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from s2s.backends.numba.loops import Call, Literal, literal, zero
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.values import Array, shape_of


def _component(k: Lowering, part: Any, z: Any) -> Any:
    if isinstance(z, Array):
        return replace(z, component=part)
    if isinstance(z, Literal):
        return literal(part(z.value), z.kind.real)
    return k.variable(Call(part, (z,), z.kind.real))


@lowers(np.real)
def real_part(k: Lowering, val: Any) -> Any:
    val = k.operand(val)
    return _component(k, np.real, val) if val.kind.is_complex else val


@lowers(np.imag)
def _(k: Lowering, val: Any) -> Any:
    if (val := k.operand(val)).kind.is_complex:
        return _component(k, np.imag, val)
    return k.compute(shape_of(val), val.kind, lambda _: zero(val.kind))


def projected(k: Lowering, g: Any, x: Any) -> Any:
    """A derivative for x. If x is real, that is only the real part of g."""
    return g if k.operand(x).kind.is_complex else real_part(k, g)
