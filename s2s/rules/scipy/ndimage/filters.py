"""The linear filters. Each is a few correlations, which have derivatives in all that they read."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage

from s2s.helpers.ndimage_filters import correlated, spread_back, tap_sums
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import array, known, literal, promoted, same_type, shape_in, shape_of
from s2s.rules.registry import define, linear, multilinear, provably, pullback
from s2s.rules.scipy.ndimage._arguments import axes_of, delivered, image_of, on_axis


def _filtered(x: Value, weights: Value, *_: Any) -> Type:
    """The image's dtype, unless the weights are complex."""
    found = array(promoted(shape_of(x), x, inexact=True))
    real = weights.type.is_real
    return found if real else Type(ty.ARRAY, ty.REAL | ty.COMPLEX, None, found.shape)


def _of_border(g, weights, on_image):
    # A constant image with the same constant around it gives that times the sum of the weights.
    return np.sum(g) * np.sum(weights) - np.sum(on_image)


@pullback(correlated, wrt="x weights cval", infer=_filtered, linear_in=("x cval", "weights"))
def _(g, out, x, weights, cval, window):
    on_image = spread_back(g, weights, window)
    return on_image, tap_sums(x, g, cval, weights.shape, window), _of_border(g, weights, on_image)


@multilinear(spread_back, wrt="g weights", infer=_filtered)
def _(h, g, weights, window):
    return correlated(h, weights, 0.0, window), tap_sums(h, g, 0.0, weights.shape, window)


@pullback(
    tap_sums,
    wrt="x g cval",
    infer=lambda x, g, cval, shape, window: array(promoted(shape_in(shape), x, g)),
    linear_in=("x cval", "g"),
)
def _(h, out, x, g, cval, shape, window):
    on_image = spread_back(g, h, window)
    return on_image, correlated(x, h, cval, window), _of_border(g, h, on_image)


def _if_symmetric(x: Value, mode: Value | None, *others: bool) -> Type | None:
    """A symmetric kernel is its own transpose, in the modes that treat all elements alike."""
    even = literal(mode) in ("reflect", "wrap", "constant") if mode else True
    return array(same_type(x)) if even and all(others) and x.type.only(ty.NUMERIC) else None


def _gaussian(input: Value, sigma: Value, *, mode: Value | None = None, **_: Any) -> Type | None:
    return _if_symmetric(input, mode)


@linear(ndimage.gaussian_filter, infer=_gaussian)
def _(g, input, sigma, *, mode="reflect", truncate=4.0):
    return ndimage.gaussian_filter(g, sigma, mode=mode, truncate=truncate)


@linear(ndimage.laplace, infer=lambda input, mode=None: _if_symmetric(input, mode))
def _(g, input, *, mode="reflect"):
    return ndimage.laplace(g, mode=mode)


def _uniform(input: Value, size: Value | None = None, mode: Value | None = None) -> Type | None:
    return _if_symmetric(input, mode, type(known(size, 3)) is int and known(size, 3) % 2 == 1)


@linear(ndimage.uniform_filter, infer=_uniform)
def _(g, input, size=3, *, mode="reflect"):
    return ndimage.uniform_filter(g, size, mode=mode)


def _along(x, weights, axis, mode, cval, origin=0):
    return correlated(x, weights, cval, ((axis,), origin, mode))


def _numbers(weights):
    return np.asarray(weights) * 1.0


def _turned(weights, origin):
    """The origin of the correlation that is a convolution with these weights."""
    return np.array(weights.shape) % 2 - 1 - np.asarray(origin, int)


@define(ndimage.correlate1d)
def _(input, weights, axis=-1, output=None, mode="reflect", cval=0.0, origin=0):
    x = image_of(input, output)
    return delivered(_along(x, np.conj(_numbers(weights)), axis, mode, cval, origin), output)


@define(ndimage.convolve1d)
def _(input, weights, axis=-1, output=None, mode="reflect", cval=0.0, origin=0):
    x, w = image_of(input, output), _numbers(weights)
    return delivered(_along(x, w[::-1], axis, mode, cval, _turned(w, origin)), output)


def _sorted_axes(x, axes):
    return axes_of(x, None) if axes is None else np.sort(np.mod(axes_of(x, axes), x.ndim))


@define(ndimage.correlate)
def _(input, weights, output=None, mode="reflect", cval=0.0, origin=0, *, axes=None):
    x, w = image_of(input, output), np.conj(_numbers(weights))
    return delivered(correlated(x, w, cval, (_sorted_axes(x, axes), origin, mode)), output)


@define(ndimage.convolve)
def _(input, weights, output=None, mode="reflect", cval=0.0, origin=0, *, axes=None):
    x, w = image_of(input, output), _numbers(weights)
    window = _sorted_axes(x, axes), _turned(w, origin), mode
    return delivered(correlated(x, np.flip(w), cval, window), output)


def _gaussian_weights(sigma, order, truncate, radius):
    """The sampled Gaussian, or a derivative of it, in the order in which it is correlated."""
    radius = int(truncate * sigma + 0.5) if radius is None else int(radius)
    offsets = np.arange(radius, -radius - 1, -1.0)
    weights = np.exp(-0.5 / (sigma * sigma) * offsets**2)
    weights, lower = weights / np.sum(weights), np.zeros(len(offsets))
    if provably(order == 0):
        return weights
    for k in range(order):  # the recurrence of the Hermite polynomials
        weights, lower = -(offsets * weights + k * lower) / (sigma * sigma), weights
    return weights


@define(ndimage.gaussian_filter1d)
def _(
    input,
    sigma,
    axis=-1,
    order=0,
    output=None,
    mode="reflect",
    cval=0.0,
    truncate=4.0,
    *,
    radius=None,
):
    weights = _gaussian_weights(sigma, order, truncate, radius)
    return delivered(_along(image_of(input, output), weights, axis, mode, cval), output)


def _blurred(x, axes, sigma, order, mode, cval, truncate=4.0, radius=None):
    """`order` is a function of the position among the axes."""
    x = np.copy(x)
    for k in range(len(axes)):
        if on_axis(sigma, k) > 1e-15:
            weights = _gaussian_weights(on_axis(sigma, k), order(k), truncate, on_axis(radius, k))
            x = _along(x, weights, axes[k], on_axis(mode, k), cval)
    return x


@define(ndimage.gaussian_filter)
def _(
    input,
    sigma,
    order=0,
    output=None,
    mode="reflect",
    cval=0.0,
    truncate=4.0,
    *,
    radius=None,
    axes=None,
):
    x = image_of(input, output)
    x = _blurred(
        x, axes_of(x, axes), sigma, lambda k: on_axis(order, k), mode, cval, truncate, radius
    )
    return delivered(x, output)


def _summed(axes, term):
    total = term(0)
    for k in range(1, len(axes)):
        total = total + term(k)
    return total


def _gaussian_slope(x, axes, k, order, sigma, mode, cval, options):
    return _blurred(x, axes, sigma, lambda j: order * (j == k), on_axis(mode, k), cval, **options)


@define(ndimage.gaussian_laplace)
def _(input, sigma, output=None, mode="reflect", cval=0.0, *, axes=None, **options):
    x = image_of(input, output)
    axes = axes_of(x, axes)
    total = _summed(axes, lambda k: _gaussian_slope(x, axes, k, 2, sigma, mode, cval, options))
    return delivered(total, output)


@define(ndimage.gaussian_gradient_magnitude)
def _(input, sigma, output=None, mode="reflect", cval=0.0, *, axes=None, **options):
    x = image_of(input, output)
    axes = axes_of(x, axes)
    slopes = [_gaussian_slope(x, axes, k, 1, sigma, mode, cval, options) for k in range(len(axes))]
    return delivered(np.linalg.norm(np.stack(slopes), axis=0), output)


@define(ndimage.laplace)
def _(input, output=None, mode="reflect", cval=0.0, *, axes=None):
    x, weights = image_of(input, output), np.array([1.0, -2.0, 1.0])
    axes = axes_of(x, axes)
    total = _summed(axes, lambda k: _along(x, weights, axes[k], on_axis(mode, k), cval))
    return delivered(total, output)


def _edge_filter(function, middle):
    @define(function)
    def _(input, axis=-1, output=None, mode="reflect", cval=0.0):
        x = image_of(input, output)
        x = _along(x, np.array([-1.0, 0.0, 1.0]), axis, on_axis(mode, axis), cval)
        for other in range(x.ndim):
            if other != int(axis) % x.ndim:
                x = _along(x, np.array([1.0, middle, 1.0]), other, on_axis(mode, other), cval)
        return delivered(x, output)


_edge_filter(ndimage.sobel, 2.0)
_edge_filter(ndimage.prewitt, 1.0)


def _averaged(x, size, axis, mode, cval, origin):
    return _along(x, np.ones(int(size)) / int(size), axis, mode, cval, origin)


@define(ndimage.uniform_filter1d)
def _(input, size, axis=-1, output=None, mode="reflect", cval=0.0, origin=0):
    return delivered(_averaged(image_of(input, output), size, axis, mode, cval, origin), output)


@define(ndimage.uniform_filter)
def _(input, size=3, output=None, mode="reflect", cval=0.0, origin=0, *, axes=None):
    x = np.copy(image_of(input, output))
    axes = axes_of(x, axes)
    for k in range(len(axes)):
        if on_axis(size, k) > 1:
            x = _averaged(x, on_axis(size, k), axes[k], on_axis(mode, k), cval, on_axis(origin, k))
    return delivered(x, output)


def _in_frequency(input, amount, n, axis, factor):
    """Multiply a spectrum by a factor for each axis, of the amount times the frequencies there."""
    x = np.asarray(input)
    for k in range(x.ndim):
        halved = n >= 0 and k == int(axis) % x.ndim
        frequencies = np.arange(x.shape[k]) / n if halved else np.fft.fftfreq(x.shape[k])
        x = np.swapaxes(np.swapaxes(x, k, -1) * factor(on_axis(amount, k) * frequencies), k, -1)
    return x


@define(ndimage.fourier_shift, own_formula=True)
def _(input, shift, n=-1, axis=-1):
    return _in_frequency(np.asarray(input) + 0j, shift, n, axis, lambda f: np.exp(-2j * np.pi * f))


@define(ndimage.fourier_gaussian, own_formula=True)
def _(input, sigma, n=-1, axis=-1):
    return _in_frequency(input, sigma, n, axis, lambda f: np.exp(-2 * (np.pi * f) ** 2))


@define(ndimage.fourier_uniform, own_formula=True)
def _(input, size, n=-1, axis=-1):
    return _in_frequency(input, size, n, axis, np.sinc)
