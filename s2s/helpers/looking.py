"""Runs code that is expected only to look at differentiated values, and checks that it does."""

# mypy: no-check-untyped-defs

import numpy as np

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.shadows import laid_out_copy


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


def check_library(x, message):
    """Check that an object's methods can change nothing but the object, or are watched."""
    home = type(x).__module__
    watched = type(x) in (np.ndarray, list, dict, tuple, str, int, float, complex)
    inert = home.startswith(("scipy.spatial", "inspect")) or isinstance(x, np.generic)
    if not (watched or inert):
        raise NotDifferentiable(message)


def leftovers(function, names, /, **arguments):
    """What a function that may overwrite these arguments would leave in them."""
    copies = {name: laid_out_copy(arguments[name]) for name in names}
    function(**arguments | copies)
    return list(copies.values())


def is_discrete(x):
    """Whether a key or an index holds no real number, and so can have no derivative."""
    if type(x) in (tuple, list, slice):
        return all(map(is_discrete, (x.start, x.stop, x.step) if type(x) is slice else x))
    if isinstance(x, np.ndarray | np.generic):
        return x.dtype.kind in "biu"
    return x is None or x is ... or type(x) in (int, bool)


def as_whole(x, message):
    """A copy of an index or a count, which has no derivative because it is made of integers."""
    if x is not None and np.size(x) and np.asarray(x).dtype.kind not in "biu":
        raise NotDifferentiable(message)
    return x.copy() if isinstance(x, np.ndarray | list) else x


def holds_plainly(x, name, message):
    """Whether an object has an attribute of its own, which `__getattribute__` must not alter."""
    own = object.__getattribute__(x, "__dict__")
    if name in own and getattr(x, name) is not own[name]:
        raise NotDifferentiable(message)
    return name in own
