"""The check that a vector is not copied across itself, as in `a[:, 2] = a[1]`."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

from s2s.backends.numba.builder import test
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.polynomial import ONE, ZERO
from s2s.backends.numba.values import Unsupported, shape_of
from s2s.helpers import checks


@lowers(checks.check_copy)
def _(k: Lowering, target: Any, source: Any, message: Any) -> None:
    """Leave it to NumPy's version if an element is written at one position and read at another."""
    if not len(shape_of(target)) == len(shape_of(source)) == 1:
        return
    first, second = source.at([ZERO]).index, source.at([ONE]).index
    steps = [(b - a).constant for a, b in zip(first, second)]
    axis, step = next(((axis, n) for axis, n in enumerate(steps) if n), (0, None))
    if step is None:
        raise Unsupported("it copies within one array, with a step that is not a constant")
    with k.loop(target.shape[0], over_axis=False) as position:
        place = target.at([position]).index
        along = (place[axis] - first[axis]) * (1 if step > 0 else -1)
        # From a common start, NumPy copies forwards, so what it has read may be overwritten.
        read = operator.le if target.at([ZERO]).index == first else operator.eq
        harmless = [
            test(read, along, position * abs(step)),
            test(operator.lt, along, ZERO),
            test(operator.ge, along, source.shape[0] * abs(step)),
            *(test(operator.ne, a, b) for n, (a, b) in enumerate(zip(place, first)) if n != axis),
        ]
        k.check(reduce(lambda a, b: test(operator.or_, a, b), harmless))
