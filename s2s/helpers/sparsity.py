"""Recovers a sparse matrix from its products with a few vectors.

The pattern comes from seeds that hold NaN. NaN times zero is NaN, so it reaches every result that
depends on an input, even through a partial that is zero at this point. Columns that share no row
then get one colour, and one product gives them all (Curtis, Powell and Reid, 1974).
"""

import functools
import itertools

import numpy as np

MOST_DOUBTFUL_ROWS = 16  # for more, it costs no more to find the pattern again
LONG_ROW = 32  # entries


def scipy_sparse():
    """It is imported late, since a module may hold this code for large systems and never run it."""
    from scipy import sparse

    return sparse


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


class Seeding:
    """Sparse seeds, and which entries of their products are wanted."""

    def __init__(self, seeds, rows, columns, outputs):
        self.seeds, self.size, self.batches = seeds.tocsc(), len(rows), []
        inputs, count = seeds.shape
        width = max(4, 2**22 // max(inputs, outputs, 1))  # bounds the memory that is needed
        for start in range(0, count, width):
            chosen = np.flatnonzero(columns // width == start // width)
            places = (columns[chosen] - start).astype(int) * outputs + rows[chosen]
            self.batches.append((start, start + width, chosen, places))
        self.dense = functools.lru_cache(1)(lambda a, b: self.seeds[:, a:b].toarray("F"))

    def entries(self):
        """Yield the seeds, take their products, and return the entries."""
        found = None
        for start, stop, chosen, places in self.batches:
            values = (yield self.dense(start, stop)).ravel("F").take(places)
            if len(self.batches) == 1:
                return values
            found = np.empty(self.size, values.dtype) if found is None else found
            found[chosen] = values
        return found


def group_seeds(groups, fill):
    """A seed for each group, which holds `fill` for its members."""
    entries = np.full(len(groups), fill), (np.arange(len(groups)), groups)
    return scipy_sparse().coo_array(entries, shape=(len(groups), groups.max(initial=0) + 1))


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


def find_pattern(outputs, inputs, symmetric):
    """Yield probes, and return the pattern. Each round splits every block of columns in four.

    In a symmetric matrix, a long row is left out of the search, and then copied from its column.
    """
    size, long = 1, np.zeros(outputs, bool)
    while size < inputs:
        size *= 4
    pattern = scipy_sparse().coo_array(np.ones((outputs, min(inputs, 1)), bool))
    while size > 1:
        size //= 4
        count = -(-inputs // size)
        groups = 4 * np.repeat(colour_columns(pattern), 4)[:count] + np.arange(count) % 4
        rows = np.repeat(pattern.row, 4)
        blocks = (4 * pattern.col[:, None] + np.arange(4)).ravel()
        rows, blocks = rows[blocks < count], blocks[blocks < count].astype(rows.dtype)
        seeds = group_seeds(np.repeat(groups, size)[:inputs], np.nan)
        reached = np.isnan((yield from Seeding(seeds, rows, groups[blocks], outputs).entries()))
        entries = reached[reached], (rows[reached], blocks[reached])
        pattern = scipy_sparse().coo_array(entries, shape=(outputs, count))
        if symmetric:
            long |= long_rows(pattern)
            pattern = without_rows(pattern, long)
    if long.any():
        column = scipy_sparse().csr_array(long[:, None])
        pattern = pattern + without_rows(pattern.T, ~long) + column @ column.T
    return pattern.tocsr()


def colour_apart(pattern, long):
    """Colours in which the long rows have no say, and their columns have one each."""
    colours = colour_columns(without_rows(without_rows(pattern, long).T, long).T)
    colours[long] = colours.max() + 1 + np.arange(long.sum())
    return colours


class ColouredPattern:
    """The seeds for a pattern: one for each colour, and a random one to check the result with.

    If some columns of `sample`, an earlier result, are small or empty, a second check weighs them
    more. A new entry is then not lost beside the others in its row for the units of its input.
    """

    def __init__(self, pattern, symmetric, colours=None, sample=None):
        outputs, inputs = pattern.shape
        self.pattern, self.rows = pattern, pattern.tocoo().row
        long = long_rows(pattern) if symmetric else np.zeros(outputs, bool)
        if colours is None:
            colours = colour_apart(pattern, long) if long.any() else colour_columns(pattern)
        self.colours = colours
        # Where each entry is read from: that of a long row, from its mirror image.
        own = ~long[self.rows]
        sources = np.where(own, self.rows, pattern.indices)
        directions = colours[np.where(own, pattern.indices, self.rows)]
        self.probes = np.random.default_rng(0).uniform(1, 2, (inputs, 1))
        if sample is not None and sample.nnz:
            sizes = np.zeros(inputs)
            np.fmax.at(sizes, sample.indices, np.nan_to_num(np.abs(sample.data), posinf=0))
            boost = np.divide(sizes.max(), sizes, np.full(inputs, np.inf), where=sizes > 0)
            if boost.max() > 100:
                boost = np.minimum(boost, np.finfo(sample.dtype).eps ** -2)
                self.probes = self.probes * np.column_stack((np.ones(inputs), boost))
        seeds, count = group_seeds(colours, 1.0), self.probes.shape[1]
        rows = np.concatenate([sources, np.repeat(np.arange(outputs), count)])
        checks = np.tile(seeds.shape[1] + np.arange(count), outputs)
        columns = np.concatenate([directions, checks])
        self.values = Seeding(scipy_sparse().hstack([seeds, self.probes]), rows, columns, outputs)
        self.marks = Seeding(group_seeds(colours, np.nan), sources, directions, outputs)

    def fill(self):
        """Yield seeds. Return the matrix, and the rows that fail a check."""
        data, products = np.split((yield from self.values.entries()), [self.pattern.nnz])
        parts = data, self.pattern.indices.copy(), self.pattern.indptr.copy()
        matrix = scipy_sparse().csr_array(parts, shape=self.pattern.shape)
        error = np.abs(matrix @ self.probes - products.reshape(-1, self.probes.shape[1]))
        rounding = 64 * np.finfo(data.dtype).eps * (abs(matrix) @ self.probes)
        return matrix, np.unique(np.flatnonzero(~(error <= rounding)) // error.shape[1])

    def covers(self, rows):
        """Yield seeds, and return whether these rows depend on nothing outside the pattern.

        A row fails a check if it has a new entry, but also if large terms have cancelled in it.
        """
        if not 0 < len(rows) <= MOST_DOUBTFUL_ROWS:
            return not len(rows)
        products = yield np.where(self.pattern[rows].toarray().T, 0.0, np.nan)
        return not np.isnan(products[rows, np.arange(len(rows))]).any()

    def prune(self, matrix):
        """Yield seeds, and return the matrix without the entries that this call cannot reach."""
        kept = np.isnan((yield from self.marks.entries()))
        if kept.all():
            return matrix
        entries = matrix.data[kept], (self.rows[kept], matrix.indices[kept])
        return scipy_sparse().csr_array(entries, shape=matrix.shape)


@functools.lru_cache(maxsize=16)
def recent_patterns(outputs, inputs, symmetric):
    return []


def sparse_matrix(outputs, inputs, symmetric=False):
    """Yield seeds, take their products, and return the matrix."""
    recent = recent_patterns(outputs, inputs, symmetric)
    for known in recent[:]:
        matrix, doubtful = yield from known.fill()
        if (yield from known.covers(doubtful)):
            return matrix if matrix.data.all() else (yield from known.prune(matrix))
    found = ColouredPattern((yield from find_pattern(outputs, inputs, symmetric)), symmetric)
    # Masks that flip from call to call settle on their union, unless that is much denser.
    union = sum((known.pattern for known in recent), found.pattern)
    worthwhile = found.pattern.nnz < union.nnz <= 3 * found.pattern.nnz
    matrix = (yield from found.fill())[0]
    pattern, colours = (union, None) if worthwhile else (found.pattern, found.colours)
    recent[:] = [ColouredPattern(pattern, symmetric, colours, matrix)]
    return matrix


class Search:
    """Gives seeds to multiply by, until the products that are recorded settle the matrix.

    Array code runs fastest on seeds that fit in the cache, and a Python loop on all at once.
    """

    def __init__(self, outputs, inputs, loops=True, symmetric=False):
        self.steps, self.matrix = sparse_matrix(outputs, inputs, symmetric), None
        self.product = np.empty((outputs, 0))
        self.width = 2**22 if loops else 2**16 // max(outputs, inputs, 1) + 1

    def __iter__(self):
        seeds = next(self.steps)
        while self.matrix is None:
            products = []
            for start in range(0, seeds.shape[1], self.width):
                yield seeds[:, start : start + self.width]
                products.append(np.transpose(self.product))
            try:
                seeds = self.steps.send(np.concatenate(products).T)
            except StopIteration as finished:
                self.matrix = finished.value


def record_product(search, product):
    search.product = product
