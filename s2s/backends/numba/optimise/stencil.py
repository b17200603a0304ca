"""Turns the scattering that reverses a stencil back into a stencil, so that it is one pass.

    for i in range(n): du[i] += t[i]
    for i in range(n): du[i + 2] += t[i]    ->    for i in range(n + 2): du[i] += t[i + 2] + t[i]

On the right `t` has a border of zeros, which is written once.
"""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from typing import Any, NamedTuple

from s2s.backends.numba.loops import (
    Buffer,
    Expr,
    Load,
    Statement,
    Store,
    accesses,
    blocks,
    mentioned,
    nest,
    perfect_nest,
    rewrite_all,
    sum_of,
    written,
    zero,
)
from s2s.backends.numba.polynomial import Poly

MIN_TERMS, MAX_REACH = 3, 4


class Scatter(NamedTuple):
    """A statement that adds all of one array to another, at a fixed offset."""

    statement: Statement
    source: Buffer
    offsets: tuple[int, ...]


def _target(statement: Statement) -> Buffer | None:
    """The array that a nest of loops does nothing but add to."""
    store = perfect_nest(statement)[1]
    if not isinstance(store, Store) or store.combine is not operator.add:
        return None
    memory = store.target.buffer.memory
    alone = sum(buffer.memory is memory for buffer in mentioned([store])) == 1
    return store.target.buffer if alone else None


def _scatter(statement: Statement) -> Scatter | None:
    loops, store = perfect_nest(statement)
    assert isinstance(store, Store)
    counters, value = tuple(Poly.of(loop.counter) for loop in loops), store.value
    if not isinstance(value, Load) or value.index != counters or value.buffer.pinned:
        return None
    offsets = [(at - counter).constant for at, counter in zip(store.target.index, counters)]
    whole = value.buffer.shape == tuple(loop.stop for loop in loops)
    near = all(offset is not None and 0 <= offset <= MAX_REACH for offset in offsets)
    if not (whole and near and 0 < len(counters) == len(store.target.index)):
        return None
    return Scatter(statement, value.buffer, tuple(offset or 0 for offset in offsets))


def _gathered(body: list[Statement], target: Buffer, terms: list[Scatter]) -> Statement:
    source, columns = terms[0].source, list(zip(*(term.offsets for term in terms)))
    lows, reach = list(map(min, columns)), [max(axis) - min(axis) for axis in columns]
    extents = tuple(size + more for size, more in zip(source.shape, reach))
    source.shape = tuple(size + more for size, more in zip(extents, reach))

    def shifted(index: Any, shifts: Any) -> tuple[Poly, ...]:
        return tuple(at + shift for at, shift in zip(index, shifts))

    def padded(expr: Expr) -> Expr:
        inside = isinstance(expr, Load) and expr.buffer is source
        return Load(source, shifted(expr.index, reach)) if inside else expr  # type: ignore[union-attr]

    def total(index: tuple[Poly, ...]) -> Statement:
        backs = [[max(axis) - own for axis, own in zip(columns, term.offsets)] for term in terms]
        loads: list[Expr] = [Load(source, shifted(index, back)) for back in backs]
        value = sum_of(loads)
        return Store(Load(target, shifted(index, lows)), value, operator.add, span)

    span = perfect_nest(terms[0].statement)[1].span  # type: ignore[union-attr]
    rewrite_all(body, padded)
    first = next(at for at, statement in enumerate(body) if source in mentioned([statement]))
    body.insert(first, nest(source.shape, lambda i: Store(Load(source, i), zero(source.kind))))
    return nest(extents, total)


def gather_stencils(body: list[Statement]) -> None:
    changing = set(written(body))
    whole = {load.buffer for load in accesses(body) if not load.is_element}
    for block in blocks(body):
        for target, run in [(key, list(run)) for key, run in itertools.groupby(block, _target)]:
            by_source: dict[Buffer, list[Scatter]] = defaultdict(list)
            for term in filter(None, map(_scatter, run)) if target else ():
                by_source[term.source].append(term)
            for source, terms in by_source.items():
                fixed = not any(changing.intersection(size.atoms) for size in source.shape)
                if target and len(terms) >= MIN_TERMS and fixed and source not in whole:
                    gathered = _gathered(body, target, terms)
                    block[block.index(terms[0].statement)] = gathered
                    for term in terms[1:]:
                        block.remove(term.statement)
