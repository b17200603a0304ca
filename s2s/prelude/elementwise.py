"""A function of numbers, applied to each element of some arrays."""

# mypy: allow-untyped-defs, no-check-untyped-defs

import numpy as np

from s2s.rules.sequences import each


def fill(results, function, *args):
    """Each argument is a number, or an array with the shape of `results`."""
    for k in range(len(results)):
        parts = each(lambda x: x[k] if np.ndim(x) else x, args)  # noqa: B023
        if results.ndim == 1:
            results[k] = function(*parts)
        else:
            fill(results[k], function, *parts)
