"""Python's lazy iterators, as generators, which a loop over them takes apart."""

from __future__ import annotations

import itertools
import operator

import numpy as np

from s2s.helpers.iterators import visits
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.primitive import STRUCTURAL, Primitive
from s2s.rules.inference import always
from s2s.rules.registry import define, discrete, unsupported
from s2s.rules.sequences import each

_MISSING = object
# A generator's write to its own state, which nothing reads unless it goes on to give an item.
PROVISIONAL_WRITE = Primitive(operator.setitem, STRUCTURAL, writes=True)


@define(next)
def _(iterator, default=_MISSING, /):
    for item in iterator:
        return item
    if default is _MISSING:
        raise StopIteration
    return default


@define(map)
def _(function, /, *iterables):
    for items in zip(*iterables):
        yield function(*items)


@define(filter)
def _(function, iterable, /):
    for item in iterable:
        if item if function is None else function(item):
            yield item


def numbered(generator, start=0):
    """`enumerate`, of a generator."""
    for item in generator:
        yield start, item
        start += 1


def by_position(iterable):
    items = iterable if isinstance(iterable, (list, tuple, range, np.ndarray)) else list(iterable)
    k = 0
    while k < len(items):
        yield items[k]
        k += 1


def _backwards(sequence):
    items = list(sequence) if isinstance(sequence, dict) else sequence
    k = len(items) - 1
    while 0 <= k < len(items):
        yield items[k]
        k -= 1


def _side_by_side(*iterables, strict=False):
    iterators = each(syntax.start, iterables)
    while True:
        row = ()
        for iterator in iterators:
            for item in iterator:
                row += (item,)
                break
            else:
                if strict:
                    unsupported("a `zip` with `strict` is kept", "Turn it into a list.")
                return
        yield row


# What stands for each of Python's iterators where it is kept, or used more than once.
KEPT = {iter: by_position, reversed: _backwards, enumerate: numbered, zip: _side_by_side}


def stepping(iterator):
    """The items of an object that has `__next__`."""
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        yield item


def flat_items(a):
    """`a.flat`."""
    for k in range(np.size(a)):
        yield a[k] if np.ndim(a) == 1 else a[np.unravel_index(k, np.shape(a))]


discrete(visits, infer=always(ty.Type(ty.TUPLE, element=ty.Type(ty.TUPLE, element=ty.INTEGER))))


def has_item(generator, wanted):
    """`any` of a generator if `wanted` is True, and `all` if it is False."""
    for item in generator:
        if item if wanted else not item:
            return wanted
    return not wanted


def snapshot(iterable):
    """A list of the items, unless the program could tell that they were fetched early."""
    return iterable


def indexable(iterable):
    """The items, to be fetched by position as they are needed."""
    return list(iterable)


def zipped(before, generator, after):
    """`zip` of a generator. Each other operand is a sequence, and the iterator that fills it."""
    if is_spent(before, 0):
        return
    k = 0
    for item in generator:
        if is_spent(after, k):
            break
        yield row_of(before, k) + (item,) + row_of(after, k)  # noqa: RUF005 - stars build a list
        k += 1  # noqa: SIM113 - `enumerate` would be a second generator
        if is_spent(before, k):
            break


def is_spent(operands, k):
    spent = False
    for items, iterator in operands:
        if iterator is not None and not spent:
            items.extend(itertools.islice(iterator, 1))
        spent = spent or k >= len(items)
    return spent


def row_of(operands, k):
    row = ()
    for items, _ in operands:
        row += (items[k],)
    return row


def transposed(rows):
    """`zip(*rows)`."""
    rows = [indexable(row) for row in rows]
    for k in range(min([len(row) for row in rows], default=0)):
        yield tuple([row[k] for row in rows])


@define(itertools.chain)
def _(*iterables):
    for iterable in iterables:
        yield from iterable


@define(itertools.chain.from_iterable)
def _(iterables, /):
    for iterable in iterables:
        yield from iterable


@define(itertools.starmap)
def _(function, iterable, /):
    for arguments in iterable:
        yield function(*arguments)


@define(itertools.takewhile)
def _(predicate, iterable, /):
    for item in iterable:
        if not predicate(item):
            return
        yield item


@define(itertools.islice)
def _(iterable, /, *bounds):
    cut = slice(*bounds)
    start, stop, step = cut.start or 0, cut.stop, cut.step or 1
    if stop is not None and stop <= 0:
        return
    for k, item in enumerate(iterable):
        if k >= start and (k - start) % step == 0:
            yield item
        if k + 1 == stop:
            return


@define(itertools.accumulate)
def _(iterable, func=None, *, initial=None):
    total = initial
    if total is not None:
        yield total
    for item in iterable:
        total = item if total is None else total + item if func is None else func(total, item)
        yield total


@define(itertools.pairwise)
def _(iterable, /):
    items = indexable(iterable)
    if len(items) == 0:
        return
    previous = items[0]
    for k in range(1, len(items)):
        item = items[k]
        yield previous, item
        previous = item


@define(itertools.combinations)
def _(iterable, r):
    items = list(iterable)
    for positions in itertools.combinations(range(len(items)), r):
        yield tuple([items[k] for k in positions])


@define(itertools.permutations)
def _(iterable, r=None):
    items = list(iterable)
    for positions in itertools.permutations(range(len(items)), r):
        yield tuple([items[k] for k in positions])


@define(itertools.product)
def _(*iterables, repeat=1):
    pools = [list(iterable) for iterable in iterables] * repeat
    for positions in itertools.product(*[range(len(pool)) for pool in pools]):
        yield tuple([pool[k] for pool, k in zip(pools, positions)])


@define(np.ndenumerate)
def _(arr):
    for index in np.ndindex(np.shape(arr)):
        yield index, arr[index]


# Tuples of indices, as nested loops. A kernel can hold those, and not Python's own iterators.


def index_product(ranges):
    if len(ranges) == 0:
        yield ()
    else:
        for first in ranges[0]:
            for rest in index_product(ranges[1:]):
                yield (first, *rest)


def index_combinations(indices, r):
    if r == 0:
        yield ()
    else:
        for k in range(len(indices)):
            for rest in index_combinations(indices[k + 1 :], r - 1):
                yield (indices[k], *rest)


def every_index(shape):
    if min((0, *shape)) < 0:
        raise ValueError("negative dimensions are not allowed")
    return index_product(each(range, shape))
