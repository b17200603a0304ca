"""Geometric transformations. Each samples a spline through the image at some coordinates."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage, special

from s2s.helpers.ndimage_splines import (
    is_inside,
    prefiltered,
    prefiltered_back,
    sampled,
    scattered,
    spline_region,
)
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.inference import as_array, shape_in
from s2s.rules.registry import define, linear, provably, pullback
from s2s.rules.scipy.ndimage._arguments import axes_of, delivered, image_of, on_axis


def _doubles(shape: ty.Shape, *factors: Value) -> Type:
    real = all(as_array(factor.type).is_real for factor in factors)
    numbers, dtype = (ty.REAL, np.dtype(float)) if real else (ty.REAL | ty.COMPLEX, None)
    return Type(ty.ARRAY, numbers, dtype, shape)


def _of_same_rank(x: Value, *_: Any) -> Type:
    return _doubles(None if x.type.rank is None else (None,) * x.type.rank, x)


@linear(prefiltered, infer=_of_same_rank)
def _(g, x, axes, margin, spline):
    return prefiltered_back(g, axes, margin, spline)


@linear(prefiltered_back, infer=_of_same_rank)
def _(g, x, axes, margin, spline):
    return prefiltered(g, axes, margin, spline)


def _on_coordinates(g, c, coordinates, cval, spline, rank):
    slopes = sampled(c, coordinates, cval, spline, rank + 1)
    partials, points, images = g.shape
    slopes = np.reshape(slopes, (len(coordinates), partials, points, images))
    return np.einsum("akpi,kpi->ap", slopes, g)


@pullback(
    sampled,
    wrt="c coordinates cval",
    infer=lambda c, coordinates, cval, *_: _doubles((None,) * 3, c, cval),
    linear_in=("c cval",),
    piece=spline_region,
)
def _(g, out, c, coordinates, cval, spline, rank=0):
    on_c = scattered(g, coordinates, c.shape, spline, rank)
    # The weights of the coefficients and of `cval` add up to 1 everywhere.
    on_cval = np.sum(g) * (rank == 0) - np.sum(on_c)
    return on_c, _on_coordinates(g, c, coordinates, cval, spline, rank), on_cval


@pullback(
    scattered,
    wrt="g coordinates",
    infer=lambda g, coordinates, shape, *_: _doubles(shape_in(shape), g),
    linear_in=("g",),
)
def _(h, out, g, coordinates, shape, spline, rank=0):
    on_g = sampled(h, coordinates, 0.0, spline, rank)
    return on_g, _on_coordinates(g, h, coordinates, 0.0, spline, rank)


def _coefficients(x, axes, order, mode, cval, prefilter):
    """The coefficients, and the margin by which SciPy extends the image to find them."""
    if order < 0 or order > 5:
        raise RuntimeError("spline order not supported")
    if order < 2 or not prefilter:
        return x, 0
    margin = 12 if mode in ("nearest", "grid-constant") else 0
    if mode != "grid-constant" or provably(cval == 0):
        return prefiltered(x, axes, margin, (order, mode)), margin
    return prefiltered(x - cval, axes, margin, (order, mode)) + cval, margin


def _at_points(stack, coordinates, order, mode, cval, prefilter):
    """A stack of images, along its last axis, at coordinates of shape (axis, point)."""
    c, margin = _coefficients(stack, tuple(range(stack.ndim - 1)), order, mode, cval, prefilter)
    if not provably(margin == 0):
        coordinates = coordinates + float(margin)
    return sampled(c, np.asarray(coordinates, float), cval, (order, mode))[0]


def _on_grid(x, line, order, mode, cval, prefilter):
    """An image where axis k has the coordinates `line(k)`. That takes one axis at a time."""
    c, margin = _coefficients(x, axes_of(x, None), order, mode, cval, prefilter)
    inside = np.ones((), bool)
    for k in range(x.ndim):
        coordinates, rest = line(k) + float(margin), c.shape[1:]
        border = 0.0 if mode == "constant" else cval
        found = sampled(np.reshape(c, (len(c), -1)), coordinates[None], border, (order, mode))
        c = np.reshape(found[0].T, (*rest, len(coordinates)))
        inside = inside[..., None] & is_inside(coordinates, x.shape[k])
    return np.where(inside, c, cval) if mode == "constant" and not provably(cval == 0) else c


def _finished(result, x, output):
    if output is None and not provably(x.dtype == np.float64):
        return result.astype(x.dtype)
    return delivered(result, output)


@define(ndimage.map_coordinates)
def _(input, coordinates, output=None, order=3, mode="constant", cval=0.0, prefilter=True):
    x, coordinates = image_of(input, output), np.asarray(coordinates)
    points = np.reshape(coordinates, (len(coordinates), -1))
    found = _at_points(x[..., None], points, order, mode, cval, prefilter)
    return _finished(np.reshape(found, coordinates.shape[1:]), x, output)


@define(ndimage.shift)
def _(input, shift, output=None, order=3, mode="constant", cval=0.0, prefilter=True):
    x = image_of(input, output)
    found = _on_grid(
        x, lambda k: np.arange(x.shape[k]) - on_axis(shift, k), order, mode, cval, prefilter
    )
    return _finished(found, x, output)


@define(ndimage.zoom)
def _(
    input, zoom, output=None, order=3, mode="constant", cval=0.0, prefilter=True, *, grid_mode=False
):
    x = image_of(input, output)
    if prefilter and np.all(np.equal(zoom, 1)):
        return _finished(np.copy(x), x, output)

    def line(k):
        size = x.shape[k]
        count = int(round(size * on_axis(zoom, k)))
        if grid_mode:
            return (np.arange(count) + 0.5) * (size / count) - 0.5
        return np.arange(count) * ((size - 1) / (count - 1) if count > 1 else 1.0)

    return _finished(_on_grid(x, line, order, mode, cval, prefilter), x, output)


def _mapped(matrix, offset, shape):
    """matrix @ point + offset at every point of a grid, rounded as in SciPy."""
    grid = np.reshape(np.indices(shape), (len(shape), -1))
    coordinates = np.reshape(offset, (-1, 1)) + matrix[:, :1] * grid[0]
    for k in range(1, len(shape)):
        coordinates = coordinates + matrix[:, k : k + 1] * grid[k]
    return coordinates


@define(ndimage.affine_transform)
def _(
    input,
    matrix,
    offset=0.0,
    output_shape=None,
    output=None,
    order=3,
    mode="constant",
    cval=0.0,
    prefilter=True,
):
    x, matrix = image_of(input, output), np.asarray(matrix) * 1.0
    like = output if isinstance(output, np.ndarray) else x
    shape, offset = like.shape if output_shape is None else tuple(output_shape), np.asarray(offset)
    if matrix.ndim == 1:

        def line(k):
            return (np.arange(shape[k]) + on_axis(offset, k) / matrix[k]) * matrix[k]

        return _finished(_on_grid(x, line, order, mode, cval, prefilter), x, output)
    offset = offset * np.ones(x.ndim)
    if matrix.shape[1] == x.ndim + 1:  # in homogeneous coordinates
        if len(matrix) > x.ndim and np.any(matrix[-1] != np.eye(x.ndim + 1)[-1]):
            raise ValueError("the last row of a homogeneous matrix must be that of the identity")
        matrix, offset = matrix[: x.ndim, : x.ndim], matrix[: x.ndim, x.ndim]
    if matrix.shape != (x.ndim, len(shape)):
        raise RuntimeError("affine matrix has the wrong shape")
    found = _at_points(x[..., None], _mapped(matrix, offset, shape), order, mode, cval, prefilter)
    return _finished(np.reshape(found, shape), x, output)


@define(ndimage.rotate)
def _(
    input,
    angle,
    axes=(1, 0),
    reshape=True,
    output=None,
    order=3,
    mode="constant",
    cval=0.0,
    prefilter=True,
):
    x = image_of(input, output)
    first, second = int(axes[0]) % x.ndim, int(axes[1]) % x.ndim
    plane = min(first, second), max(first, second)
    planes = x if provably(x.ndim == 2) else np.moveaxis(x, plane, (0, 1))
    c, s, (m, n) = special.cosdg(angle), special.sindg(angle), planes.shape[:2]
    shape = m, n
    if reshape:
        shape = int(abs(c) * m + abs(s) * n + 0.5), int(abs(s) * m + abs(c) * n + 0.5)
    matrix = np.array([[c, s], [-s, c]])
    offset = (np.array([m, n]) - 1) / 2 - matrix @ ((np.array(shape) - 1) / 2)
    stack, coordinates = np.reshape(planes, (m, n, -1)), _mapped(matrix, offset, shape)
    found = _at_points(stack, coordinates, order, mode, cval, prefilter)
    found = np.reshape(found, shape + planes.shape[2:])
    return _finished(
        found if provably(x.ndim == 2) else np.moveaxis(found, (0, 1), plane), x, output
    )


@define(ndimage.spline_filter1d)
def _(input, order=3, axis=-1, output=np.float64, mode="mirror"):
    return delivered(prefiltered(np.asarray(input), (axis,), 0, (order, mode)), output)


@define(ndimage.spline_filter)
def _(input, order=3, output=np.float64, mode="mirror"):
    x = np.asarray(input)
    return delivered(prefiltered(x, axes_of(x, None), 0, (order, mode)), output)
