"""Helpers for running part of a loop again from a checkpoint."""

import numpy as np

from s2s.helpers.shadows import mutables


def restore(x, copy):
    """Put back the contents that the arrays in x had when the copy was made."""
    for array, earlier in zip(mutables(x), mutables(copy)):
        if isinstance(array, np.ndarray) and array.flags.writeable:
            array[...] = earlier


def hand_over(replayed, original):
    """Move the derivative that has gathered in a shadow to the one that a replay made for it."""
    for target, source in zip(mutables(replayed), mutables(original)):
        if isinstance(source, np.ndarray) and source is not target:
            g = source.copy()
            source[...] = 0
            target += g
