"""Runs code that is expected only to look at differentiated values, and checks that it does."""

import numpy as np

from s2s.helpers.checks import NotDifferentiable


def lent(x, arrays):
    """A copy of x with read-only arrays, each of which is added to `arrays` with its original."""
    if type(x) is np.ndarray:
        arrays.append((x.copy(order="K"), x))
        arrays[-1][0].flags.writeable = False
        return arrays[-1][0]
    if type(x) is dict:
        return {key: lent(item, arrays) for key, item in x.items()}
    return type(x)(lent(item, arrays) for item in x) if type(x) in (tuple, list) else x


def members(x):
    """x, and everything in it."""
    parts = [*x, *x.values()] if type(x) is dict else x if type(x) in (tuple, list) else ()
    return [x, *(found for part in parts for found in members(part))]


def looking(message, function, /, *args, **keywords):
    """Call a function, and fail if it tries to change an array, list or dict that it is given."""
    arrays = []
    given = lent((args, keywords), arrays)
    before = members(given)
    try:
        result = function(*given[0], **given[1])
    except ValueError as error:
        if "read-only" in str(error) or "writ" in str(error):
            raise NotDifferentiable(message) from None
        raise
    moved = list(map(id, before)) != list(map(id, members(given)))
    if moved or any(copy.tobytes() != array.tobytes() for copy, array in arrays):
        raise NotDifferentiable(message)
    return result
