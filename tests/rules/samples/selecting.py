"""Picking, sorting and writing elements, and calling functions on them."""

import numpy as np
from sampling import form, given, number, positive, real, row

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

# Other arguments and calling forms
ROWS += [
    form(np.take, real(2, 3), [[-1, 9]], -1, None, "clip"),
    form(np.take, real(3), np.array([True, False])),
    form(np.take, real(3), indices=[]),
    form(np.take_along_axis, real(2, 3), np.array([5, 0, -1]), None),
    form(np.take_along_axis, real(2, 3), np.array([[2, 0]], np.uint8), -1),
    form(np.compress, [0, 2], real(3, 2), 0),
    form(np.ndarray.compress, real(2, 3), [False, True], axis=-1),
    form(np.extract, [0, 1.5, 2], real(2, 3)),
    form(np.delete, real(2, 4), slice(None, None, 2), -1),
    form(np.delete, real(3), _MASK[0]),
    form(np.delete, real(3), []),
    form(np.insert, real(3), 1, real(2)),
    form(np.insert, real(2, 3), [1], real(2, 2), 1),
    form(np.insert, real(2, 3), -1, real(2, 3), 0),
    form(np.insert, real(2, 2), slice(1, 3), [real(), 1]),
    form(np.insert, real(3), (2, 0, 2), real(3)),
    form(np.insert, real(3)).through(lambda a: np.nansum(np.insert(a, 1, np.nan) ** 2)),
    form(np.select, _MASK, real(2, 3), default=[1, 2, 3]),
    form(np.select, [[True, False], [True, True]], [1, real()]),
    form(np.select, real(4)).through(lambda a: np.nansum(np.select([a > 0], [a], np.nan) ** 2)),
    form(np.choose, [3, -1], (real(2), 1), mode="wrap"),
    form(np.choose, _MASK, [real(), [1, 2, 3]], None, "clip"),
    form(np.choose, 1, real(3)),
    form(np.tril, real(2, 4), k=1),
    form(np.diag, real(2), -2),
    form(np.diag, real(2, 2), 3),
    form(np.diagonal, real(2, 3, 4), -1, -1, -2),
    form(np.trace, real(2, 3, 4), -1, 1, -1, complex),
    form(np.sort, real(2, 3), 0, None, None, stable=True),
    form(np.sort, real(3), stable=False),
    form(np.ndarray.sort, real(2, 3), 0, "stable"),
    form(np.ndarray.sort, real(2, 3), stable=True),
    form(np.partition, real(3, 2), [0, -1], None, "introselect"),
    form(np.partition, real(3, 2), -2, axis=0),
    form(np.ndarray.partition, real(3, 2), 1, 0, "introselect"),
    form(np.unique, real(4), False, False, False, None, equal_nan=True),
    form(np.copyto, real(2, 3), [real(), 1, 2], "safe", [True, False, True]),
    form(np.fill_diagonal, real(5, 2), real(3), wrap=True),
    form(np.fill_diagonal, real(5, 2), [real(), 1]),
    form(np.fill_diagonal, real(2, 2, 2), real(2, 2)),
    form(np.put, real(2, 3), np.array([[7], [1]], np.uint8), [real(), 1, 2], "wrap"),
    form(np.ndarray.put, real(3), indices=[-1], values=real(1)),
    form(np.putmask, real(3), [0, 2, 1], real()),
    form(np.place, real(2, 2), [1, 0, 1, 1], [real(), 2]),
    form(np.put_along_axis, real(2, 3), np.array([4, 0]), real(), None),
    form(np.put_along_axis, real(2, 3), np.array([[2, 0]]), real(2), axis=-1),
    form(np.apply_along_axis, np.quantile, -1, real(2, 4), 0.3, method="lower"),
    form(np.apply_over_axes, np.max, real(2, 3), -1),
    form(np.piecewise, given([-0.5, 0.3]), real(), real()).through(
        lambda x, u, v: np.piecewise(x, x > 0, [lambda t, a, b: a * t + b, 1.0], u, b=v)
    ),
    form(np.piecewise, positive()).through(lambda x: np.piecewise(x, [x < 0, x > 0], [1, np.sin])),
    form(np.vectorize, real(3)).through(lambda x: np.vectorize(max, otypes="d")(x, [[0], [1]])),
]
