"""Discrete cosine and sine transforms.

Types 2 and 3 are each other's transposes, and types 1 and 4 their own, except that an end point
which the transform counts once, and not twice, must be weighted.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import fft

from s2s.helpers.fft import end_weights, opposite, resized
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import array, known, real_part, shape_of
from s2s.rules.numpy.fft.transforms import chosen, resized_shape
from s2s.rules.numpy.linalg._matrices import inexact
from s2s.rules.registry import define, discrete, linear
from s2s.rules.scipy.fft._axes import as_sequence


def _transformed(
    x: Value, type: Any = None, n: Any = None, axis: Any = None, norm: Any = None, **_: Any
) -> Type:
    return array(inexact(shape_of(x) if known(n) is None else resized_shape(x, known(axis, -1)), x))


discrete(end_weights, infer=lambda g, *_: real_part(inexact(resized_shape(g, None), g)), like=(0,))


def partner(type):
    return 5 - type if type == 2 or type == 3 else type


def transpose(transform, ends, g, x, type, n, axis, norm):
    if norm != "ortho" and ends and type < 3:
        g = g * end_weights(g, axis, ends)
    found = transform(g, partner(type), None, axis, norm)
    if norm != "ortho" and ends and type != 2:
        found = found / end_weights(found, axis, ends)
    return found if n is None else resized(found, x)


@linear(fft.dct, infer=_transformed)
def _(g, x, type=2, n=None, axis=-1, norm=None, *, workers=None):
    ends = (0, -1) if type == 1 else () if type == 4 else (0,)
    return transpose(fft.dct, ends, g, x, type, n, axis, norm)


@linear(fft.dst, infer=_transformed)
def _(g, x, type=2, n=None, axis=-1, norm=None, *, workers=None):
    ends = (-1,) if type == 2 or type == 3 else ()
    return transpose(fft.dst, ends, g, x, type, n, axis, norm)


@define(fft.idct)
def idct(x, type=2, n=None, axis=-1, norm=None, *, workers=None):
    return fft.dct(x, partner(type), n, axis, opposite(norm))


@define(fft.idst)
def idst(x, type=2, n=None, axis=-1, norm=None, *, workers=None):
    return fft.dst(x, partner(type), n, axis, opposite(norm))


def along_each_axis(whole, transform):
    @define(whole)
    def _(x, type=2, s=None, axes=None, norm=None, *, workers=None):
        s, axes = as_sequence(s), as_sequence(axes)
        axes = range(np.ndim(x)) if chosen(s, axes) is None else chosen(s, axes)
        for k, axis in enumerate(axes):
            x = transform(x, type, None if s is None or s[k] == -1 else s[k], axis, norm)
        return x


for _name in ("dct", "idct", "dst", "idst"):
    along_each_axis(getattr(fft, f"{_name}n"), getattr(fft, _name))
