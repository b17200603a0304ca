"""Discrete Fourier transforms.

The matrix of a complex transform is symmetric, so its transpose is the transform itself. A real
transform keeps half of the spectrum, in which most terms stand for two.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.fft import lengths_along, multiplicity, opposite, resized
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import array, axes_in, known, promoted, real_part, shape_of, typed
from s2s.rules.registry import define, discrete, linear, provably

_IMAGINARY = typed(ty.number(ty.COMPLEX))


def _spectrum(a: Value, shape: ty.Shape) -> Type:
    found = array(promoted(shape, a, _IMAGINARY))
    return found._replace(numbers=ty.COMPLEX)


def resized_shape(a: Value, axes: Any) -> ty.Shape:
    """The shape of `a`, with unknown lengths along some axes."""
    shape = shape_of(a)
    if not isinstance(shape, tuple):
        return None
    changed = axes_in(axes, len(shape)) or range(len(shape))
    return tuple(None if k in changed else n for k, n in enumerate(shape))


def _complex(a: Value, n: Any = None, axis: Any = None, norm: Any = None) -> Type:
    return _spectrum(a, shape_of(a) if known(n) is None else resized_shape(a, known(axis, -1)))


def _half(a: Value, n: Any = None, axis: Any = None, norm: Any = None) -> Type:
    return _spectrum(a, resized_shape(a, known(axis, -1)))


def _repeats(a: Value, axes: Any) -> bool:
    shape, given = shape_of(a), known(axes)
    positions = axes_in(given, len(shape)) if isinstance(shape, tuple) else given
    return isinstance(positions, list | tuple) and len(set(positions)) < len(positions)


def _complex_n(a: Value, s: Any = None, axes: Any = None, norm: Any = None) -> Type | None:
    return _spectrum(a, shape_of(a)) if known(s) is None else _half_n(a, s, axes)


def _half_n(a: Value, s: Any = None, axes: Any = None, norm: Any = None) -> Type | None:
    return None if _repeats(a, axes) else _spectrum(a, resized_shape(a, None))


def _signal(a: Value, n: Any = None, axis: Any = None, norm: Any = None) -> Type:
    return real_part(_half(a, n, axis))


def _signal_n(a: Value, s: Any = None, axes: Any = None, norm: Any = None) -> Type | None:
    spectrum = _half_n(a, s, axes)
    return spectrum and real_part(spectrum)


@linear(resized, infer=lambda g, x: array(promoted(shape_of(x), g)), like=(1,), routes=True)
def _(g, a, like):
    return resized(g, a)


def _weights(spectrum: Value, *_: Any) -> Type:
    return real_part(_spectrum(spectrum, resized_shape(spectrum, None)))


discrete(multiplicity, infer=_weights, like=(0,))
discrete(lengths_along, infer=lambda *_: Type(ty.TUPLE, element=ty.INTEGER), like=(0,))


def again(transform, g, a, size, axes, norm, default_axes):
    """The same transform of g, cut or padded back to the shape of a."""
    if norm is not None:
        found = transform(g, None, axes, norm)
    else:
        found = transform(g) if provably(axes == default_axes) else transform(g, None, axes)
    return found if size is None else resized(found, a)


def _along_one_axis(transform):
    @linear(transform, infer=_complex, axes="axis")
    def _(g, a, n=None, axis=-1, norm=None):
        return again(transform, g, a, n, axis, norm, -1)


def _along_several_axes(transform, default):
    @linear(transform, infer=_complex_n)
    def _(g, a, s=None, axes=default, norm=None):
        return again(transform, g, a, s, chosen(s, axes), norm, default)


for _name in ("fft", "ifft"):
    _along_one_axis(getattr(np.fft, _name))
    _along_several_axes(getattr(np.fft, f"{_name}2"), (-2, -1))
    _along_several_axes(getattr(np.fft, f"{_name}n"), None)


def chosen(s, axes):
    """The axes of a transform. Sizes alone stand for the last axes."""
    return axes if axes is not None or s is None else tuple(range(-len(s), 0))


@linear(np.fft.rfft, infer=_half, axes="axis")
def _(g, a, n=None, axis=-1, norm=None):
    length = np.shape(a)[axis] if n is None else n
    found = np.fft.irfft(np.conj(g) / multiplicity(g, length, axis), length, axis, opposite(norm))
    return found if n is None else resized(found, a)


@linear(np.fft.irfft, infer=_signal, axes="axis")
def _(g, a, n=None, axis=-1, norm=None):
    spectrum = np.fft.rfft(g, None, axis, opposite(norm))
    found = np.conj(spectrum) * multiplicity(spectrum, np.shape(g)[axis], axis)
    return found if n is None else resized(found, a)


@linear(np.fft.rfftn, infer=_half_n)
def _(g, a, s=None, axes=None, norm=None):
    axes = tuple(range(np.ndim(a))) if chosen(s, axes) is None else chosen(s, axes)
    lengths = lengths_along(a, axes, s)
    halved = np.conj(g) / multiplicity(g, lengths[-1], axes[-1])
    found = np.fft.irfftn(halved, lengths, axes, opposite(norm))
    return found if s is None else resized(found, a)


@linear(np.fft.irfftn, infer=_signal_n)
def _(g, a, s=None, axes=None, norm=None):
    axes = chosen(s, axes)
    last = -1 if axes is None else axes[-1]
    spectrum = np.fft.rfftn(g, None, axes, opposite(norm))
    found = np.conj(spectrum) * multiplicity(spectrum, np.shape(g)[last], last)
    return found if s is None else resized(found, a)


@define(np.fft.rfft2)
def rfft2(a, s=None, axes=(-2, -1), norm=None):
    return np.fft.rfftn(a, s, axes, norm)


@define(np.fft.irfft2)
def irfft2(a, s=None, axes=(-2, -1), norm=None):
    return np.fft.irfftn(a, s, axes, norm)


@define(np.fft.hfft)
def hfft(a, n=None, axis=-1, norm=None):
    return np.fft.irfft(np.conj(a), n, axis, opposite(norm))


@define(np.fft.ihfft)
def ihfft(a, n=None, axis=-1, norm=None):
    return np.conj(np.fft.rfft(a, n, axis, opposite(norm)))
