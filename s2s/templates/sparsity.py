"""Recovers a sparse matrix from its products with a few vectors.

The pattern comes from seeds that hold NaN. NaN times zero is NaN, so it reaches every result that
depends on an input, even through a partial that is zero at this point. Columns that share no row
then get one colour, and one product gives them all (Curtis, Powell and Reid, 1974).
"""

import functools
import itertools

import numpy as np
import scipy.sparse


def colour_columns(pattern):
    """A colour for each column, such that no row holds a colour twice."""
    columns = pattern.tocsc()
    rows, taken, colours = columns.indices.tolist(), [0] * pattern.shape[0], []
    for start, stop in itertools.pairwise(columns.indptr.tolist()):
        forbidden = 0  # a set of colours, as bits
        for row in rows[start:stop]:
            forbidden |= taken[row]
        lowest = ~forbidden & (forbidden + 1)
        for row in rows[start:stop]:
            taken[row] |= lowest
        colours.append(lowest.bit_length() - 1)
    return np.array(colours, int)


def group_seeds(groups, start, stop, fill):
    """A seed for each group in a range, which holds `fill` for the members and 0 for the rest."""
    return np.where(groups == np.arange(start, stop)[:, None], fill, 0.0).T


def group_products(groups, fill, rows, columns, outputs):
    """Yield seeds for the groups, and return the entries (rows, columns) of their products."""
    count = groups.max(initial=0) + 1
    width = max(4, 2**21 // max(len(groups), outputs, 1))  # to bound the memory of one sweep
    found = []
    for start in range(0, count, width):
        product = yield group_seeds(groups, start, min(start + width, count), fill)
        if count <= width:
            return product[rows, columns]
        (chosen,) = np.nonzero((start <= columns) & (columns < start + width))
        found.append((chosen, product[rows[chosen], columns[chosen] - start]))
    positions, values = map(np.concatenate, zip(*found))
    return values[np.argsort(positions)]


def find_pattern(outputs, inputs):
    """Yield probes, and return the pattern. Each round splits every block of columns in four."""
    size = 1
    while size < inputs:
        size *= 4
    pattern = scipy.sparse.coo_array(np.ones((outputs, min(inputs, 1)), bool))
    while size > 1:
        size //= 4
        count = -(-inputs // size)
        groups = 4 * np.repeat(colour_columns(pattern), 4)[:count] + np.arange(count) % 4
        rows = np.repeat(pattern.row, 4)
        blocks = (4 * pattern.col[:, None] + np.arange(4)).ravel()
        rows, blocks = rows[blocks < count], blocks[blocks < count]
        members = np.repeat(groups, size)[:inputs]
        reached = np.isnan(
            (yield from group_products(members, np.nan, rows, groups[blocks], outputs))
        )
        entries = reached[reached], (rows[reached], blocks[reached])
        pattern = scipy.sparse.coo_array(entries, shape=(outputs, count))
    return pattern.tocsr()


class ColouredPattern:
    def __init__(self, pattern):
        self.pattern, self.colours = pattern, colour_columns(pattern)
        self.rows = pattern.tocoo().row
        self.entry_colours = self.colours[pattern.indices]
        self.probe = np.random.default_rng(0).uniform(1, 2, pattern.shape[1])

    def fill(self):
        """Yield a seed for each colour, and return the matrix."""
        shape, indices, starts = self.pattern.shape, self.pattern.indices, self.pattern.indptr
        data = yield from group_products(self.colours, 1.0, self.rows, self.entry_colours, shape[0])
        return scipy.sparse.csr_array((data, indices.copy(), starts.copy()), shape=shape)

    def check(self, matrix):
        """Yield one more seed, and return whether the matrix accounts for its product."""
        product = yield self.probe[:, None]
        error = np.abs(matrix @ self.probe - product[:, 0])
        # Terms may have cancelled in a small row, so it is allowed the rounding of a typical one.
        sizes = abs(matrix) @ self.probe
        typical = np.median(sizes[:: len(sizes) // 100 + 1]) if len(sizes) else 0.0
        return np.all(error <= 64 * np.finfo(product.dtype).eps * (sizes + typical))

    def prune(self, matrix):
        """Yield a probe for each colour, and return the matrix without what this call lacks."""
        outputs = matrix.shape[0]
        found = yield from group_products(
            self.colours, np.nan, self.rows, self.entry_colours, outputs
        )
        kept = np.isnan(found)
        entries = matrix.data[kept], (self.rows[kept], matrix.indices[kept])
        return scipy.sparse.csr_array(entries, shape=matrix.shape)


@functools.lru_cache(maxsize=16)
def recent_patterns(outputs, inputs):
    return []


def sparse_matrix(outputs, inputs):
    """Yield seeds, take their products, and return the matrix."""
    recent = recent_patterns(outputs, inputs)
    for known in recent[:]:
        matrix = yield from known.fill()
        if (yield from known.check(matrix)):
            return matrix if matrix.data.all() else (yield from known.prune(matrix))
    found = ColouredPattern((yield from find_pattern(outputs, inputs)))
    # Masks that flip from call to call settle on their union, unless that is much denser.
    union = sum((known.pattern for known in recent), found.pattern)
    worthwhile = found.pattern.nnz < union.nnz <= 3 * found.pattern.nnz
    recent[:] = [ColouredPattern(union) if worthwhile else found]
    return (yield from found.fill())


class Search:
    """Gives seeds to multiply by, until the products that are recorded settle the matrix."""

    def __init__(self, outputs, inputs):
        self.steps = sparse_matrix(outputs, inputs)
        self.seeds, self.matrix = next(self.steps), None

    def __iter__(self):
        while self.matrix is None:
            yield self.seeds


def record_product(search, product):
    try:
        search.seeds = search.steps.send(product)
    except StopIteration as finished:
        search.matrix = finished.value
