"""Loops for rules. Where the count is small and known, they leave only a tuple in the output."""

from __future__ import annotations

import numpy as np

from s2s.rules.registry import provably


def tabulate(function, count):
    """function(0), function(1), ... up to `count`, as a tuple or a list."""
    if provably(0 < count <= 32):
        return _unrolled(function, 0, count)
    return [function(k) for k in range(count)]


def _unrolled(function, start, stop):
    # Halving keeps the recursion shallow enough to be inlined.
    if stop - start == 1:
        return (function(start),)
    middle = (start + stop) // 2
    return _unrolled(function, start, middle) + _unrolled(function, middle, stop)


def each(function, items):
    """The function of each item, as a tuple or a list."""
    return tabulate(lambda k: function(items[k]), len(items))


def as_numbers(x):
    """An argument, ready for arithmetic: an array in place of a list, and a number as it is."""
    return np.asarray(x) if isinstance(x, (list, tuple, range)) else x


def as_inexact(x):
    """An array of floating-point numbers, in which differences cannot wrap round."""
    x = np.asarray(x)
    return x if provably(x.dtype == np.float64) else x * 1.0
