"""Picking, sorting and writing elements, and calling functions on them."""

import numpy as np
from sampling import given, number, real, row

_MASK = np.array([[True, False, True], [False, True, True]])
_ORDER = np.array([[2, 0], [1, 1]])


@np.vectorize
def _ramp(x, y):
    return x * y if x > 0 else -x


def _through_flat(a, v):
    a.flat[::3] += v
    return a.flat[1:4]


ROWS = [
    row(np.take, real(2, 3)).through(lambda a: np.take(a, np.arange(a.size) // 2)),
    row(np.take, real(2, 3), [4, 0, 4]),
    row(np.take, real(2, 3), _ORDER + 3, axis=1, mode="wrap"),
    row(np.take, real(2, 3), 1, axis=0),
    row(np.take, real(2, 2), real(2)).through(_through_flat),
    row(np.take_along_axis, real(2, 3)).through(lambda a: np.take_along_axis(a, 1 * (a > 0), 1)),
    row(np.take_along_axis, real(2, 3), _ORDER, axis=1),
    row(np.compress, real(5)).through(lambda a: np.compress(a > 0, a)),
    row(np.compress, [True, False, True], real(2, 3), axis=1),
    row(np.ndarray.compress, real(2, 3), [False, True]),
    row(np.extract, real(2, 3)).through(lambda a: np.extract(a > 0, a)),
    row(np.extract, _MASK, real(2, 3)),
    row(np.delete, real(2, 3), 1, axis=1),
    row(np.delete, real(2, 3), [0, 4]),
    row(np.insert, real(2, 3), 1, real(2), axis=1),
    row(np.insert, real(4), [0, 2], 1.5),
    row(np.select, real(5), real(5)).through(lambda a, b: np.select([a > 0, b > 0], [a, b])),
    row(np.select, [_MASK, ~_MASK[::-1]], [real(2, 3), real(3)], real()),
    row(np.choose, real(5), real(5)).through(lambda a, b: np.choose(1 * (a > 0), [a, b])),
    row(np.choose, _ORDER, [real(2, 2), real(2), real()]),
    row(np.ndarray.choose, _ORDER, real(3, 2)),
    row(np.tril, real(3, 3)),
    row(np.tril, real(3), -1),
    row(np.triu, real(2, 3, 3), k=1),
    row(np.diag, real(3, 3)),
    row(np.diag, real(3), 1),
    row(np.diag, real(2, 4), k=-1),
    row(np.diagflat, real(2, 2), -1),
    row(np.diagonal, real(3, 3)),
    row(np.diagonal, real(3, 2, 4), 1, axis1=2, axis2=0),
    row(np.trace, real(3, 3)),
    row(np.trace, real(3, 2, 4), offset=1, axis1=0, axis2=2),
    # Sorting
    row(np.sort, real(5)),
    row(np.sort, real(3, 2), axis=0),
    row(np.sort, real(3, 2), axis=None, kind="stable").without("method"),
    row(np.unique, real(2, 3)),
    row(np.sort_complex, real(4)),
    row(np.partition, real(2, 5), 2),
    row(np.ndarray.sort, real(2, 3)),
    row(np.ndarray.partition, real(5), 1),
    # Writing
    row(np.ndarray.fill, real(2, 3), real()),
    row(np.copyto, real(2, 3), real(3)),
    row(np.copyto, real(2, 3), real(3), where=_MASK),
    row(np.fill_diagonal, real(3, 3), real()),
    row(np.fill_diagonal, real(3, 4), real(2)),
    row(np.put, real(2, 3), [0, 5, 0], real(2)),
    row(np.ndarray.put, real(2, 3), 7, real(), mode="clip"),
    row(np.putmask, real(2, 3), _MASK, real(4)),
    row(np.place, real(2, 3), _MASK, real(3)),
    row(np.put_along_axis, real(2, 3), _ORDER, real(2, 1), 1),
    # Calling the user's functions
    row(np.apply_along_axis, np.cumsum, 0, real(3, 2)),
    row(np.apply_along_axis, real(2, 3, 2), real()).through(
        lambda a, w: np.apply_along_axis(lambda v: np.outer(v, v * w), 1, a)
    ),
    row(np.apply_over_axes, np.sum, real(2, 3, 2), [0, 2]),
    row(np.piecewise, given([-0.5, 0.3, 1.5]), number(2.0)).through(
        lambda x, w: np.piecewise(x, [x < 0, x > 1], [np.sin, w, lambda t: w * t**2])
    ),
    row(np.vectorize, real(2, 3), real(3)).through(lambda x, y: _ramp(x, y)),
    row(np.vectorize, real(3), real()).through(lambda x, y: np.vectorize(lambda t: t * y)(x)),
]
