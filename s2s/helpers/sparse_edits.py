"""Reads and writes single elements and blocks of a sparse matrix, at a cost that follows theirs."""

import itertools

import numpy as np
from scipy import sparse

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.sparse_patterns import (
    SAME_BUT_ZEROS,
    UNLIKE,
    Pattern,
    by_method,
    moves_from,
)

UNKNOWN_INDEX = (
    "s2s cannot tell what kind of result this index of a sparse matrix gives; "
    "pass each part of it through int or np.ravel, and convert the matrix with tocsr"
)


class Edits:
    """The entries that writes have added to a pattern. Their values come after the pattern's."""

    def __init__(self, pattern):
        self.pattern, self.size, self.likeness = pattern, pattern.size, pattern.likeness
        self.rows, self.columns = map(int, pattern.shape)
        self.added = {}  # the position of each among the values, by row * columns + column


def place_of(shape, row, column):
    row, column = int(row), int(column)
    if not (-shape[0] <= row < shape[0] and -shape[1] <= column < shape[1]):
        raise IndexError(f"index ({row}, {column}) is out of range")
    return row % shape[0], column % shape[1]


def places_of(shape, key):
    """The row and the column of each element that an index names, as SciPy reads the index."""
    if not isinstance(key, tuple):
        key = key.nonzero() if np.ndim(key) == 2 and key.dtype == bool else (key, slice(None))
    found = []
    for part, size in zip(key, shape, strict=True):
        if isinstance(part, slice) or part is ...:
            found.append(np.arange(*(slice(None) if part is ... else part).indices(size)))
            continue
        part = np.atleast_1d(part)
        part = np.flatnonzero(part) if part.dtype == bool else part.astype(np.intp)
        if part.size and not -size <= part.min() <= part.max() < size:
            raise IndexError("an index is out of range")
        found.append(part % size)
    crossed = any(isinstance(part, slice) or part is ... for part in key)
    return np.broadcast_arrays(found[0].reshape(-1, 1) if crossed else found[0], found[1])


def entries_at(pattern, row, column):
    """The positions among the values of all the entries at one place."""
    (keys, order), key = pattern.sorted_keys, pattern.key(*place_of(pattern.shape, row, column))
    return order[keys.searchsorted(key) : keys.searchsorted(key, "right")]


def elements_at(pattern, key):
    """The moves that give `A[rows, columns]`."""
    if pattern.format not in ("csr", "csc"):
        raise NotDifferentiable(UNKNOWN_INDEX)
    return moves_from(pattern, *(places.ravel() for places in places_of(pattern.shape, key)))


def entry_at(edits, row, column, create=False):
    """The position of an element among the values. Without an entry, and `create`, it is -1."""
    row, column, width = int(row), int(column), edits.columns
    if not (0 <= row < edits.rows and 0 <= column < width):
        row, column = place_of(edits.pattern.shape, row, column)
    slot = edits.added.get(row * width + column, -1)
    if slot < 0 and edits.pattern.size:
        (keys, order), key = edits.pattern.sorted_keys, edits.pattern.key(row, column)
        nearest = keys.searchsorted(key)
        slot = int(order[nearest]) if keys[nearest] == key else -1
    if slot < 0 and create:
        slot = edits.added[row * width + column] = edits.size
        edits.size += 1
    return slot


def entries_in(edits, rows, columns):
    """`entry_at` for vectors of rows and columns."""
    slots = edits.pattern.find(rows, columns)
    if edits.added:
        keys = (rows * edits.columns + columns).tolist()
        added = np.fromiter(map(edits.added.get, keys, itertools.repeat(-1)), np.intp, len(keys))
        slots = np.maximum(slots, added)
    return slots


def entries_for(edits, key, needed):
    """For `A[key] = x`: the positions to write, and the place of each one's value in `x.ravel()`.

    `needed` marks the elements of x that get an entry if they have none.
    """
    rows, columns = places_of(edits.pattern.shape, key)
    sources = np.arange(np.size(needed)).reshape(np.shape(needed))
    if sources.squeeze().shape != rows.squeeze().shape:
        sources = np.broadcast_to(sources, rows.shape)
    rows, columns, sources = rows.ravel(), columns.ravel(), sources.ravel()
    slots = entries_in(edits, rows, columns)
    new = (slots < 0) & np.ravel(needed)[sources]
    keys, repeats = np.unique(rows[new] * edits.columns + columns[new], return_inverse=True)
    edits.added.update(zip(keys.tolist(), itertools.count(edits.size)))
    slots[new] = edits.size + repeats
    edits.size += len(keys)
    if edits.pattern.format not in ("lil", "dok") and (slots < 0).any():
        edits.likeness = UNLIKE  # SciPy may store the zeros
    return slots[slots >= 0], sources[slots >= 0]


def room_needed(edits, values):
    """By how much the values must grow. They at least double, so that they do so seldom."""
    return max(edits.size, 16) if edits.size > len(values) else 0


def edited(edits):
    """The pattern with its new entries, and the position of each of its values among the old."""
    old = edits.pattern
    if not edits.added:
        return Pattern(old.matrix, edits.likeness, old.format), np.arange(old.size)
    added = np.divmod(np.fromiter(edits.added, np.intp, len(edits.added)), edits.columns)
    coords = tuple(map(np.concatenate, zip(old.coords, added)))
    cls = sparse.coo_matrix if old.is_matrix else sparse.coo_array
    matrix = cls((np.arange(edits.size), coords), old.shape).asformat(old.matrix.format)
    unlike = old.format in ("coo", "bsr") or not old.matrix.has_canonical_format
    return Pattern(matrix, UNLIKE if unlike else edits.likeness, old.format), matrix.data


def block(pattern, key, is_vector):
    """The pattern of `A[key]` and the moves, where the compiler has taken that to be sparse."""
    parts = key if isinstance(key, tuple) else (key, slice(None))
    ranks = [1 if isinstance(part, slice) or part is ... else np.ndim(part) for part in parts]
    sliced = any(isinstance(part, slice) or part is ... for part in parts)
    elements = ranks in ([0, 0], [1, 1]) and not sliced or ranks[0] == 2 and sliced
    if elements or is_vector != (0 in ranks and not pattern.is_matrix):
        raise NotDifferentiable(UNKNOWN_INDEX)
    if is_vector:
        lines = (
            range(n)[part] if rank == 0 else 0 for part, rank, n in zip(parts, ranks, pattern.shape)
        )
        parts = tuple(p if rank else slice(k, k + 1) for p, rank, k in zip(parts, ranks, lines))
    return by_method(pattern, "__getitem__", parts)


def edited_block(edits, key, is_vector):
    """The same with the positions of the values, at a cost that follows the size of the block."""
    old, parts = edits.pattern, key if isinstance(key, tuple) else (key, slice(None))
    lengths = [n if isinstance(p, slice) else np.size(p) for p, n in zip(parts, old.shape)]
    paired = all(np.ndim(part) == 1 for part in parts)
    if (
        old.format not in ("lil", "dok")
        or not paired
        and np.prod(lengths) > max(edits.size, *old.shape)
    ):
        pattern, order = edited(edits)
        found, moves = block(pattern, key, is_vector)
        return found, order[moves.picks]
    if not old.is_matrix and not is_vector and (paired or any(map(np.isscalar, parts))):
        raise NotDifferentiable(UNKNOWN_INDEX)
    rows, columns = places_of(old.shape, key)
    slots = np.atleast_2d(entries_in(edits, rows.ravel(), columns.ravel()).reshape(rows.shape))
    stored, cls = slots >= 0, sparse.csr_matrix if old.is_matrix else sparse.csr_array
    starts = np.concatenate([[0], np.cumsum(stored.sum(axis=1))])
    matrix = cls((slots[stored], np.nonzero(stored)[1], starts), slots.shape)
    return Pattern(matrix, SAME_BUT_ZEROS, old.format), matrix.data
