"""Recovers a sparse matrix from its products, by a pattern that is kept, and checked each time."""

import functools
import itertools

import numpy as np

from s2s.helpers.sparsity import (
    Products,
    Seeding,
    colour_columns,
    find_pattern,
    group_seeds,
    long_rows,
    scipy_sparse,
    unit_seeds,
    without_rows,
)

MOST_DOUBTFUL_ROWS = 16  # for more, it costs no more to find the pattern again


def spans(sizes):
    return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(sizes)])]


class Blocks:
    """The parts of a pattern that are handed out. The entries lie in the order of those."""

    def __init__(self, pattern, heights, widths, turned):
        whole = (pattern.T if turned else pattern).tocsr()
        whole.sort_indices()
        self.places = list(itertools.product(spans(heights), spans(widths)))
        self.parts, self.turned = [whole[place] for place in self.places], turned
        self.entries = spans(part.nnz for part in self.parts)
        found = [(part.tocoo(), *place) for part, place in zip(self.parts, self.places)]
        none = np.zeros(0, int)
        rows = np.concatenate([none, *(part.row + down.start for part, down, _ in found)])
        columns = np.concatenate([none, *(part.col + across.start for part, _, across in found)])
        self.rows, self.columns = (columns, rows) if turned else (rows, columns)
        self.outputs = pattern.shape[0]

    def filled(self, data, copy=np.copy):
        return [
            scipy_sparse().csr_array((data[own], copy(p.indices), copy(p.indptr)), shape=p.shape)
            for p, own in zip(self.parts, self.entries)
        ]

    def times(self, parts, vector):
        """The product of the whole matrix, as it is before it is turned."""
        if len(parts) == 1:
            return (parts[0].T if self.turned else parts[0]) @ vector
        total = np.zeros(self.outputs, np.result_type(vector, *(part.dtype for part in parts)))
        for part, (down, across) in zip(parts, self.places):
            if self.turned:
                total[across] += part.T @ vector[down]
            else:
                total[down] += part @ vector[across]
        return total

    def only(self, parts, kept):
        """The parts, without the entries that are not kept."""
        found = []
        for part, own in zip(parts, self.entries):
            counts = np.concatenate(([0], np.cumsum(kept[own])))
            arrays = part.data[kept[own]], part.indices[kept[own]], counts[part.indptr]
            found.append(scipy_sparse().csr_array(arrays, shape=part.shape))
        return found


class ColouredPattern:
    """The seeds for a pattern: one for each colour, and a random one to check the result with.

    A long row has no say in the colours. It comes from the transposed product, or in a symmetric
    matrix from its column.
    """

    def __init__(self, products, pattern, layout):
        self.pattern, self.blocks = pattern, Blocks(pattern, *layout)
        rows, columns = self.blocks.rows, self.blocks.columns
        long = long_rows(pattern) if products.transposed else np.zeros(pattern.shape[0], bool)
        short, own = without_rows(pattern, long), ~long[rows]
        self.turned = None
        if products.transposed is products.times:
            self.colours = colour_columns(without_rows(short.T, long).T)
            self.colours[long] = self.colours.max(initial=0) + 1 + np.arange(long.sum())
            rows, columns = np.where(own, rows, columns), np.where(own, columns, rows)
        else:
            self.colours = colour_columns(short)
            if long.any():
                wanted = columns[~own], (np.cumsum(long) - 1)[rows[~own]]
                seedings = [
                    Seeding(products.turned(), unit_seeds(long, fill), *wanted, 1)
                    for fill in (1.0, np.nan)
                ]
                self.turned = np.flatnonzero(~own), seedings
        self.sources = rows, self.colours[columns]
        self.probes = np.random.default_rng(0).uniform(1, 2, (1, pattern.shape[1]))

    def sow(self, products):
        """Make the seeds: those that give values and checks, and those that mark with NaN."""
        (rows, directions), outputs, count = self.sources, products.shape[0], len(self.probes)
        seeds = scipy_sparse().hstack([group_seeds(self.colours, 1.0), self.probes.T])
        checked = np.concatenate([rows, np.tile(np.arange(outputs), count)])
        checks = np.repeat(seeds.shape[1] - count + np.arange(count), outputs)
        values = Seeding(products, seeds, checked, np.concatenate([directions, checks]), 1)
        marks = Seeding(products, group_seeds(self.colours, np.nan), *self.sources, seeds.shape[1])
        self.seedings = [values, marks]

    def prepare(self, products):
        """If some columns are small or empty, a second check weighs them more from now on.

        A new entry is then not lost beside the others in its row for the units of its input.
        """
        self.seedings = [Seeding(products, group_seeds(self.colours, 1.0), *self.sources)]
        data, sizes = self.entries(products), np.zeros(products.shape[1])
        np.fmax.at(sizes, self.blocks.columns, np.nan_to_num(np.abs(data), posinf=0))
        boost = np.divide(sizes.max(initial=0), sizes, np.full(len(sizes), np.inf), where=sizes > 0)
        if len(data) and boost.max() > 100:
            boost = np.minimum(boost, np.finfo(data.dtype).eps ** -2)
            self.probes = self.probes * np.stack((np.ones(len(sizes)), boost))
        self.sow(products)
        return self

    def entries(self, products, marks=False):
        found = self.seedings[marks].entries(products)
        if self.turned:
            places, seedings = self.turned
            found[places] = seedings[marks].entries(products.turned())
        return found

    def doubtful_rows(self, data, parts, checks):
        sizes, failed = self.blocks.filled(np.abs(data), np.asarray), False
        for probe, check in zip(self.probes, checks.reshape(len(self.probes), -1)):
            rounding = self.blocks.times(sizes, 64 * np.finfo(data.dtype).eps * probe)
            failed |= ~(np.abs(self.blocks.times(parts, probe) - check) <= rounding)
        return np.flatnonzero(failed)

    def covers(self, products, rows):
        """Whether these rows depend on nothing outside the pattern.

        A row fails a check if it has a new entry, but also if large terms have cancelled in it.
        """
        if not 0 < len(rows) <= MOST_DOUBTFUL_ROWS:
            return not len(rows)
        seeds = scipy_sparse().csc_array(np.where(self.pattern[rows].toarray().T, 0.0, np.nan))
        outside = Seeding(products, seeds, rows, np.arange(len(rows)))
        return not np.isnan(outside.entries(products)).any()

    def recover(self, products):
        """The blocks, with only the entries that this call reaches, or None if it has others."""
        found = self.entries(products)
        data, checks = found[: self.pattern.nnz], found[self.pattern.nnz :]
        parts = self.blocks.filled(data)
        if not self.covers(products, self.doubtful_rows(data, parts, checks)):
            return None
        if (data != 0).all():
            return parts
        kept = np.isnan(self.entries(products, marks=True))
        return parts if kept.all() else self.blocks.only(parts, kept)


@functools.lru_cache(maxsize=16)
def recent_patterns(*kind):
    return []


def sparse_blocks(products, heights, widths, turned=False):
    """The matrix, or its transpose if `turned`, cut into blocks of these heights and widths."""
    layout, symmetric = (heights, widths, turned), products.transposed is products.times
    recent = recent_patterns(*layout, symmetric, products.transposed is None, products.compiled)
    for known in recent[:]:
        if (parts := known.recover(products)) is not None:
            return parts
    found = ColouredPattern(products, find_pattern(products), layout).prepare(products)
    parts = found.blocks.filled(found.entries(products))
    # Masks that flip from call to call settle on their union, unless that is much denser.
    union = sum((known.pattern for known in recent), found.pattern)
    if found.pattern.nnz < union.nnz <= 3 * found.pattern.nnz:
        found = ColouredPattern(products, union, layout).prepare(products)
    recent[:] = [found]
    return parts


def sparse_derivative(forward, reverse, goes_forward, outputs, inputs, compiled):
    """A Jacobian, from its products in either mode. A tuple of sizes gives a tuple of blocks."""
    heights, widths = (sizes if type(sizes) is tuple else (sizes,) for sizes in (outputs, inputs))
    products = Products((sum(heights), sum(widths)), forward, reverse, compiled)
    products = products if goes_forward else products.turned()
    parts = iter(sparse_blocks(products, heights, widths, not goes_forward))
    bands = [tuple(next(parts) for _ in widths) for _ in heights]
    bands = [band if type(inputs) is tuple else band[0] for band in bands]
    return tuple(bands) if type(outputs) is tuple else bands[0]
