"""Frequencies, and shifts of the zero frequency."""

from __future__ import annotations

import numpy as np

from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import same_type
from s2s.rules.registry import linear, pullback


@linear(np.fft.fftshift, infer=same_type, routes=True, axes="axes")
def _(g, x, axes=None):
    return np.fft.ifftshift(g) if axes is None else np.fft.ifftshift(g, axes)


@linear(np.fft.ifftshift, infer=same_type, routes=True, axes="axes")
def _(g, x, axes=None):
    return np.fft.fftshift(g) if axes is None else np.fft.fftshift(g, axes)


def _frequencies(n: Value, d: Value | None = None) -> Type:
    plain = d is None or d.type.is_scalar and d.type.is_real
    return ty.numeric(ty.REAL, np.dtype(float), (None,)) if plain else ty.ANY


@pullback(np.fft.fftfreq, np.fft.rfftfreq, wrt="d", infer=_frequencies)
def _(g, out, n, d=1.0):
    return -np.sum(g * out) / d
