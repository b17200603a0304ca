"""Arithmetic on the values of sparse matrices. Time and memory follow the number of entries."""

import numpy as np

from s2s.helpers.sparse_patterns import Pattern, derived_pattern


def added_up(values, slots, count):
    """The sum of the values in each of `count` slots. A slot of -1 drops a value."""
    if slots is None:
        return values
    total = np.zeros((count + 1, *values.shape[1:]), values.dtype)
    np.add.at(total, slots, values)
    return total[:-1]


def picked(values, picks):
    """values[picks], where a pick of -1 gives zero."""
    if picks is None:
        return values
    return np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)]).take(picks, 0)


def move(values, moves):
    """The values of a result, from those of an operand."""
    found = picked(added_up(values, moves.slots, moves.count), moves.picks)
    return found.copy() if found is values else found


def select(values, moves):
    """The same, where some of the values are left out."""
    return move(values, moves)


def move_back(g, moves):
    """The transpose of `move`."""
    found = picked(added_up(g, moves.picks, moves.count), moves.slots)
    return found.copy() if found is g else found


def times(pattern, values, x, transposed=False):
    """A @ x, or A.T @ x, for a dense vector or matrix x."""
    return (pattern.transposed if transposed else pattern).filled(values) @ x


def outer_on(pattern, u, v):
    """The entries of u @ v.T that lie in the pattern. u and v are vectors, or have columns."""
    rows, columns = pattern.coords
    if u.ndim == 1:
        found = u.astype(np.result_type(u, v), copy=False).take(rows)
        return np.multiply(found, v.take(columns), out=found)
    found, step = np.empty(len(rows), np.result_type(u, v)), 2**15 // max(u.shape[1], 1) + 1
    u, v = np.ascontiguousarray(u), np.ascontiguousarray(v)
    for part in (slice(start, start + step) for start in range(0, len(rows), step)):
        found[part] = np.einsum("ij,ij->i", u.take(rows[part], 0), v.take(columns[part], 0))
    return found


class Product:
    """The patterns of A, B and A @ B, which are its sides 0, 1 and 2."""

    def __init__(self, first, second, result):
        self.sides, self.terms = [first, second, result], None
        self.sizes = [side.size for side in self.sides]
        (rows, inner), (second_rows, columns) = first.coords, second.coords
        lengths = np.bincount(second_rows, minlength=second.shape[0])
        counts = lengths[inner]
        if counts.sum() <= 2 * sum(self.sizes):
            # There are few terms A[i, k] * B[k, j], so list the entry of each on every side.
            left = np.repeat(np.arange(first.size), counts)
            starts = np.cumsum(lengths)[inner] - np.cumsum(counts)
            right = np.argsort(second_rows, kind="stable")[starts[left] + np.arange(len(left))]
            self.sides, self.terms = [], (left, right, result.find(rows[left], columns[right]))


def planned(first, second):
    """The pattern of A @ B, and how to compute its values."""
    # SciPy converts a DIA matrix to CSR, unless the other is one too.
    mixed = (first.format == "dia") != (second.format == "dia")
    A, B = (
        side.filled(np.ones(side.size)) if mixed and side.format != "bsr" else side.numbered()
        for side in (first, second)
    )
    result = derived_pattern(A @ B, (first, second), prunes=True)
    return result, Product(first, second, result)


def product_on(product, u, v, sides=(0, 1, 2)):
    """The values of A @ B from those of A and B. With other `sides`, a transpose of that.

    u and v lie on the first two of the sides, and the result on the third.
    """
    if product.terms is not None:
        from_u, from_v, slots = (product.terms[side] for side in sides)
        return added_up(u.take(from_u) * v.take(from_v), slots, product.sizes[sides[2]])
    a, b, c = ({sides[0]: u, sides[1]: v}.get(side) for side in range(3))
    A, B, C = (side.filled(x) for side, x in zip(product.sides, (a, b, c)))
    found = Pattern(C @ B.T if a is None else A.T @ C if b is None else A @ B)
    return picked(found.data, found.find(*product.sides[sides[2]].coords))
