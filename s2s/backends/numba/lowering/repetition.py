"""Arrays in which an element appears several times: repeats, tiles and sliding windows."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.creation import sizes_in
from s2s.backends.numba.lowering.reductions import along
from s2s.backends.numba.lowering.shapes import with_unit_axes
from s2s.backends.numba.polynomial import ONE, product
from s2s.backends.numba.values import (
    AXES,
    Array,
    Shape,
    Unsupported,
    axes_of,
    resized,
    shape_of,
)
from s2s.helpers import numpy_shapes


@lowers(np.repeat)
def _(k: Lowering, a: Any, repeats: Any, axis: Any = None) -> Array:
    (a, at), (count,) = along(k, a, axis), sizes_in(k, (repeats,))
    result = k.empty(resized(a.shape, at, a.shape[at] * count), a.kind)
    index = (*AXES[:at], AXES[at] * count + AXES[at + 1], *AXES[at + 2 :])
    apart = result.view(index, (*a.shape[: at + 1], count, *a.shape[at + 1 :]))
    k.fill(apart, lambda i: a.at(i[: at + 1] + i[at + 2 :]))
    return result


@lowers(numpy_shapes.repeats_apart)
def _(k: Lowering, shape: Any, repeats: Any, axis: Any) -> Shape:
    shape = sizes_in(k, shape)
    after = len(shape) if axis is None or not shape else axes_of(axis, len(shape))[0] + 1
    return product(shape[:after]), *sizes_in(k, (repeats,)), product(shape[after:])


@lowers(numpy_shapes.tiles_apart)
def tiles_apart(k: Lowering, shape: Any, reps: Any) -> Shape:
    shape, counts = sizes_in(k, shape), sizes_in(k, reps)
    extra = len(counts) - len(shape)
    pairs = zip((ONE,) * -extra + counts, (ONE,) * extra + shape)
    return tuple(size for pair in pairs for size in pair)


@lowers(np.tile)
def _(k: Lowering, A: Any, reps: Any) -> Array:
    apart = tiles_apart(k, shape_of(A := k.operand(A)), reps)
    if not apart:
        raise Unsupported("it makes an array with no axes")
    counts, sizes = apart[::2], apart[1::2]
    result = k.empty([count * size for count, size in zip(counts, sizes)], A.kind)
    index = [AXES[2 * axis] * size + AXES[2 * axis + 1] for axis, size in enumerate(sizes)]
    tile = with_unit_axes(k, A, sizes)
    k.fill(result.view(index, apart), lambda i: tile.at(i[1::2]))
    return result


@lowers(sliding_window_view)
def _(k: Lowering, x: Any, window_shape: Any, axis: Any = None) -> Array:
    x, widths = k.array(x), sizes_in(k, window_shape)
    axes = axes_of(axis, rank := len(x.shape))
    if len(axes) != len(widths):
        raise Unsupported("it does not give one width for each axis")
    shape, index = list(x.shape), list(AXES[:rank])
    for at, width, step in zip(axes, widths, AXES[rank:]):
        k.require(shape[at] - width)
        shape[at], index[at] = shape[at] - width + 1, index[at] + step
    return x.view(index, (*shape, *widths))
