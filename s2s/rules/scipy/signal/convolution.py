"""Convolution and correlation in any number of dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal

from s2s.helpers.scipy_signal import as_full, window
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import array, promoted, shape_of
from s2s.rules.registry import define, linear, multilinear, provably, unsupported
from s2s.rules.scipy._results import SOME_ARRAY, returns


def _convolved(in1: Value, in2: Value, *_: Any, **__: Any) -> Type:
    ranks = [len(shape) for shape in map(shape_of, (in1, in2)) if isinstance(shape, tuple)]
    found = promoted((None,) * ranks[0] if ranks else None, in1, in2)
    exact = in1.type.dtype is not None and in1.type.dtype == in2.type.dtype
    return found if exact else found._replace(dtype=None)


def transposed(convolve, g, in1, in2, mode, *options):
    """Each mode keeps the middle of the full result, whose transpose is a correlation."""
    full = g if mode == "full" else as_full(g, in1, in2)
    d1 = convolve(full, np.flip(in2), "valid", *options)
    return d1, convolve(full, np.flip(in1), "valid", *options)


@multilinear(signal.convolve, wrt="in1 in2", infer=_convolved)
def _(g, in1, in2, mode="full", method="auto"):
    if method == "auto":
        return transposed(signal.convolve, g, in1, in2, mode)
    return transposed(signal.convolve, g, in1, in2, mode, method)


def _by_transform(in1: Value, in2: Value, *_: Any, **__: Any) -> Type:
    found = _convolved(in1, in2)  # integers become floats, unless no axis needs a transform
    return found._replace(
        numbers=found.numbers | ty.REAL * bool(found.numbers & ty.WHOLE), dtype=None
    )


@multilinear(signal.fftconvolve, signal.oaconvolve, wrt="in1 in2", infer=_by_transform)
def _(g, in1, in2, mode="full"):
    return transposed(signal.fftconvolve, g, in1, in2, mode)


@define(signal.correlate)
def correlate(in1, in2, mode="full", method="auto"):
    return signal.convolve(in1, np.conj(np.flip(in2)), mode, method)


def extended(image, kernel, boundary, fillvalue):
    """The image with the margin that a full convolution reads."""
    margins = [(n - 1, n - 1) for n in np.shape(kernel)]
    if boundary == "fill" or boundary == "pad":
        inside = np.pad(np.ones(image.shape, bool), margins)
        fill = np.asarray(fillvalue, np.result_type(image, np.asarray(kernel), 1.0))
        return np.where(inside, np.pad(image, margins), fill)
    if boundary == "wrap" or boundary == "circular":
        return np.pad(image, margins, "wrap")
    if boundary != "symm" and boundary != "symmetric":
        unsupported("this boundary has no rule", "Use 'fill', 'wrap' or 'symm'.")
    return np.pad(image, margins, "symmetric")


def _image(in1: Value, in2: Value, mode: Any = None) -> Type:
    return array(_convolved(in1, in2)._replace(shape=(None, None)))


@multilinear(signal.convolve2d, wrt="in1 in2", infer=_image)
def _(g, in1, in2, mode="full"):
    return transposed(signal.convolve2d, g, in1, in2, mode)


@define(signal.convolve2d)
def convolve2d(in1, in2, mode="full", boundary="fill", fillvalue=0):
    if mode == "valid" or boundary == "fill" and provably(fillvalue == 0):
        return signal.convolve2d(in1, in2, mode)
    full = signal.convolve2d(extended(np.asarray(in1), in2, boundary, fillvalue), in2, "valid")
    return full if mode == "full" else full[window(full.shape, np.shape(in1))]


@define(signal.correlate2d)
def correlate2d(in1, in2, mode="full", boundary="fill", fillvalue=0):
    kernel = np.conj(np.flip(in2))
    if mode != "same":
        return signal.convolve2d(in1, kernel, mode, boundary, fillvalue)
    # An even kernel is centred the other way than in a convolution.
    top, left = kernel.shape[0] // 2, kernel.shape[1] // 2
    full = signal.convolve2d(in1, kernel, "full", boundary, fillvalue)
    return full[top : top + np.shape(in1)[0], left : left + np.shape(in1)[1]]


@linear(as_full, infer=lambda g, *_: array(promoted(_convolved(g, g).shape, g)), like=(1, 2))
def _(g, part, in1, in2):
    return g[window(g.shape, np.shape(part))]


returns(SOME_ARRAY, signal.correlate2d)
