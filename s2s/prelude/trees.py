"""Lays the numbers of a container out as one vector, and back again. s2s compiles these."""

# mypy: allow-untyped-defs, no-check-untyped-defs

from __future__ import annotations

import numpy as np

from s2s.helpers.batch import as_rows
from s2s.prelude.structures import mirror, rebuild
from s2s.rules.registry import provably


def has_parts(x):
    return isinstance(x, (tuple, list, dict))


def fold(x, step, state):
    """Pass `state` through step(state, key, value) for each value in a container."""
    for key in x if isinstance(x, dict) else range(len(x)):
        state = step(state, key, x[key])
    return state


def is_number(x):
    return not (x is None or isinstance(x, str))


def size_of(x):
    """How many numbers x holds."""
    if has_parts(x):
        return fold(x, lambda total, _, part: total + size_of(part), 0)
    if provably(np.ndim(x) == 1) and isinstance(x, np.ndarray):
        return len(x)
    return np.size(x) if is_number(x) else 0


def is_complex(x):
    if has_parts(x):
        return fold(x, lambda found, _, part: found or is_complex(part), False)
    return is_number(x) and np.iscomplexobj(x)


def starts(x, start):
    """For each key of a container, the position of its first number."""
    found = {}

    def note(position, key, part):
        found[key] = position
        return position + size_of(part)

    fold(x, note, start)
    return found


def leafwise(x, change, build=rebuild, start=None):
    """x, with change(leaf, where) in place of each number or array.

    `where` is the (start, stop) of the leaf in the vector, or None if it is all of it.
    """
    if not has_parts(x):
        where = None if start is None else (start, start + size_of(x))
        return change(x, where) if is_number(x) else None
    first = starts(x, 0 if start is None else start)
    return build(x, lambda key, part: leafwise(part, change, build, first[key]))


def rows(matrix, where):
    return matrix if where is None else matrix[where[0] : where[1]]


def as_matrix(t, x, n):
    """The tangent of x in n directions, with a row for each number in x."""
    if not has_parts(x):
        if not is_number(x):
            return np.zeros((0, n))
        if provably(np.ndim(t) == 1):
            return t[None]
        return t if provably(np.ndim(t) == 2) else as_rows(t)
    blocks = mirror(x, lambda key, part: as_matrix(t[key], part, n))
    blocks = list(blocks.values()) if isinstance(blocks, dict) else blocks
    return np.concatenate(blocks) if len(blocks) else np.zeros((0, n))
