"""Finds the pattern of a sparse matrix from its products with a few vectors, and colours it.

The pattern comes from seeds that hold NaN. NaN times zero is NaN, so it reaches every result that
depends on an input, even through a partial that is zero at this point. Columns that share no row
then get one colour, and one product gives them all (Curtis, Powell and Reid, 1974).
"""

import itertools

import numpy as np

LONG_ROW = 32  # entries
WIDE = 17  # from so many seeds on, one version of a kernel serves any number


def scipy_sparse():
    """It is imported late, since a module may hold this code for large systems and never run it."""
    from scipy import sparse

    return sparse


class Products:
    """A matrix that is known by `times(seeds)`, and perhaps by `transposed(seeds)` too."""

    def __init__(self, shape, times, transposed=None, compiled=False):
        self.shape, self.times, self.transposed, self.compiled = shape, times, transposed, compiled

    def turned(self):
        return Products(self.shape[::-1], self.transposed, self.times, self.compiled)

    def dense(self, seeds, least):
        """Seeds as the product likes them. Numba would compile again for each narrow width."""
        if not self.compiled:
            return seeds.toarray("F")
        found = np.zeros((seeds.shape[0], max(seeds.shape[1], least)))
        found[:, : seeds.shape[1]] = seeds.toarray()
        return found


class Seeding:
    """Sparse seeds, and which entries of their products are wanted."""

    def __init__(self, products, seeds, rows, columns, least=WIDE):
        self.seeds, self.size = seeds.tocsc(), len(rows)
        self.width = max(WIDE, 2**22 // max(*products.shape, 1))  # bounds the memory that is needed
        self.least = least if seeds.shape[1] <= self.width else WIDE
        starts, batches = range(0, max(seeds.shape[1], 1), self.width), columns // self.width
        chosen = [np.flatnonzero(batches == k) for k in range(len(starts))]
        self.batches = [(k, own, (rows[own], columns[own] - k)) for k, own in zip(starts, chosen)]
        self.places = dict[tuple[int, bool], np.ndarray]()
        self.kept = products.dense(self.seeds, least) if len(self.batches) == 1 else None

    def entries(self, products):
        found = None
        for start, chosen, index in self.batches:
            seeds = self.kept
            if seeds is None:
                seeds = products.dense(self.seeds[:, start : start + self.width], self.least)
            product = products.times(seeds)
            if turned := product.flags.f_contiguous:
                product, index = product.T, index[::-1]
            if (start, turned) not in self.places:
                self.places[start, turned] = np.ravel_multi_index(index, product.shape)
            values = product.take(self.places[start, turned])
            if len(self.batches) == 1:
                return values
            found = np.empty(self.size, values.dtype) if found is None else found
            found[chosen] = values
        return found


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


def group_seeds(groups, fill):
    """A seed for each group, which holds `fill` for its members."""
    entries = np.full(len(groups), fill), (np.arange(len(groups)), groups)
    return scipy_sparse().coo_array(entries, shape=(len(groups), groups.max(initial=0) + 1))


def unit_seeds(mask, fill):
    """A seed for each position that is set, which holds `fill` there."""
    (at,) = np.nonzero(mask)
    entries = np.full(len(at), fill), (at, np.arange(len(at)))
    return scipy_sparse().coo_array(entries, shape=(len(mask), len(at)))


def long_rows(pattern):
    """A mask of the few rows that have far more entries than the rest."""
    counts = np.bincount(pattern.tocoo().row, minlength=pattern.shape[0])
    long = counts > max(LONG_ROW, 8 * counts.mean() if len(counts) else 0)
    return long if long.sum() < counts.max(initial=0) // 4 else np.zeros_like(long)


def without_rows(pattern, dropped):
    entries = pattern.tocoo()
    kept = ~dropped[entries.row]
    places = entries.row[kept], entries.col[kept]
    return scipy_sparse().coo_array((entries.data[kept], places), shape=pattern.shape)


def reached(products, seeds, rows, columns, directions, width):
    """The pattern of those entries in whose direction NaN comes through."""
    found = np.isnan(Seeding(products, seeds, rows, directions).entries(products))
    entries = found[found], (rows[found], columns[found])
    return scipy_sparse().coo_array(entries, shape=(products.shape[0], width))


def pattern_of_rows(products, wanted):
    """The pattern of a few rows, from a transposed product for each."""
    inputs, (rows,) = products.shape[1], np.nonzero(wanted)
    columns, directions = np.divmod(np.arange(inputs * len(rows)), len(rows))
    seeds = unit_seeds(wanted, np.nan)
    return reached(products.turned(), seeds, columns, rows[directions], directions, len(wanted)).T


def find_pattern(products):
    """Each round splits every block of columns in four.

    A long row would need a seed for each block, so it is left to the transposed product.
    """
    (outputs, inputs), size = products.shape, 1
    while size < inputs:
        size *= 4
    long = np.zeros(outputs, bool)
    pattern = scipy_sparse().coo_array(np.ones((outputs, min(inputs, 1)), bool))
    while size > 1:
        size //= 4
        count = -(-inputs // size)
        groups = 4 * np.repeat(colour_columns(pattern), 4)[:count] + np.arange(count) % 4
        rows = np.repeat(pattern.row, 4)
        blocks = (4 * pattern.col[:, None] + np.arange(4)).ravel()
        rows, blocks = rows[blocks < count], blocks[blocks < count].astype(rows.dtype)
        seeds = group_seeds(np.repeat(groups, size)[:inputs], np.nan)
        pattern = reached(products, seeds, rows, blocks, groups[blocks], count)
        if products.transposed:
            long |= long_rows(pattern)
            pattern = without_rows(pattern, long)
    return (pattern + pattern_of_rows(products, long) if long.any() else pattern).tocsr()
