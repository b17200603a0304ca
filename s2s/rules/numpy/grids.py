"""`np.mgrid[...]` and `np.ogrid[...]`, with NumPy's own arithmetic for each point."""

import math

import numpy as np

from s2s.rules.sequences import each


def line(start, stop, step=None):
    """The points along one axis. An imaginary step says how many, with both ends included."""
    start = 0 if start is None else start
    if step is None and isinstance(start, int):
        return np.arange(start, stop)
    step = 1 if step is None else step
    if isinstance(step, complex):
        count = int(abs(step))
        return np.arange(count) * ((stop - start) / max(count - 1, 1)) + start
    points = np.arange(math.ceil((stop - start) / step)) * step + start
    return points * 1.0 if isinstance(stop, float) else points


def single(start, stop, step=None):
    if isinstance(step, complex):
        return line(start, stop, step)
    return np.arange(0 if start is None else start, stop, step)


def grid(sparse, *lines):
    if not sparse:
        return np.stack(np.meshgrid(*lines, indexing="ij", copy=False))
    dtype = np.result_type(*lines)
    return np.meshgrid(*each(lambda x: x.astype(dtype), lines), indexing="ij", sparse=True)
