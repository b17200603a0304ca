"""The arguments that most of `scipy.ndimage` shares."""

from __future__ import annotations

import numpy as np

from s2s.helpers.checks import check_inexact
from s2s.rules.registry import provably
from s2s.rules.solvers.steps import at_call

_ROUNDED = "{} rounds its result to the integers of its image; pass `output=float`"


def on_axis(value, k):
    """An argument that is given either once or for each axis."""
    is_one = value is None or isinstance(value, str) or np.ndim(value) == 0
    return value if is_one else value[k]


def axes_of(x, axes):
    if axes is None:
        return tuple(range(np.ndim(x)))
    return (axes,) if np.ndim(axes) == 0 else tuple(axes)


def image_of(input, output):
    """The image as an array, in a dtype that is at least as wide as that of the result."""
    x = np.asarray(input)
    if output is None:
        if not provably(x.dtype == np.float64):
            check_inexact(x, at_call(_ROUNDED, "`ndimage`"))
        return x
    return x * np.ones((), output.dtype if isinstance(output, np.ndarray) else output)


def delivered(result, output):
    """The result, where `output` may be a dtype or an array to fill."""
    if isinstance(output, np.ndarray):
        output[...] = result
        return output
    return result if output is None else result.astype(output)
