"""The inverse functions that take a real argument on a branch cut, where NumPy's give NaN."""

from __future__ import annotations

import cmath

import numpy as np

from s2s.rules.registry import elementwise


def _cosine_of_arcsin(z):
    """√(1 - z²), on the side of the cut that the sign of z's imaginary zero picks."""
    z = np.complex128(z)
    return np.sqrt(-(z - 1)) * np.sqrt(z + 1)


@elementwise(cmath.asin, pole=True)
def _(z):
    return 1 / _cosine_of_arcsin(z)


@elementwise(cmath.acos, pole=True)
def _(z):
    return -1 / _cosine_of_arcsin(z)


@elementwise(cmath.acosh, pole=True)
def _(z):
    z = np.complex128(z)
    return 1 / (np.sqrt(z - 1) * np.sqrt(z + 1))


@elementwise(cmath.log, unbounded=True)
def _(z, base=None, out=None):
    if base is None:
        return 1 / z
    scale = cmath.log(base)
    return 1 / (z * scale), -out / (base * scale)
