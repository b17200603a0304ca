"""Polar coordinates, and the tests on a complex number."""

from __future__ import annotations

import cmath
import math

from s2s.ir import types as ty
from s2s.rules.inference import always
from s2s.rules.registry import define, discrete, elementwise

discrete(cmath.isnan, cmath.isinf, cmath.isfinite, cmath.isclose, infer=always(ty.BOOLEAN))


@elementwise(cmath.rect)
def _(r, phi, out):
    return cmath.rect(1.0, phi), 1j * out


@define(cmath.polar)
def _(z, /):
    return math.hypot(z.real, z.imag), cmath.phase(z)
