"""Einstein sums, and the products that are written with them."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from s2s.backends.numba.dtypes import BOOL
from s2s.backends.numba.loops import Expr, literal
from s2s.backends.numba.lowering.core import Lowering, lowers
from s2s.backends.numba.lowering.formulas import call, multiply
from s2s.backends.numba.lowering.products import matmul
from s2s.backends.numba.lowering.reductions import reduce_axes, unbroadcast
from s2s.backends.numba.lowering.shapes import flat_index
from s2s.backends.numba.polynomial import ONE, Poly, product
from s2s.backends.numba.values import AXES, Array, Shape, Unsupported, element, shape_of, static
from s2s.helpers import numpy_einsum, numpy_products

Labels = Sequence[Hashable]


class Term(NamedTuple):
    value: Any
    labels: Labels

    def at(self, index: dict[Hashable, Poly]) -> Expr:
        return element(self.value, [index[label] for label in self.labels])


def _sizes(k: Lowering, terms: Sequence[Term]) -> dict[Hashable, Poly]:
    sizes: dict[Hashable, Poly] = {}
    for value, labels in terms:
        if len(labels) != len(shape_of(value)):
            raise Unsupported("its subscripts do not match its operands")
        for label, size in zip(labels, shape_of(value)):
            (sizes[label],) = k.broadcast((sizes.get(label, ONE),), (size,))
    return sizes


def _in_order(k: Lowering, value: Any, labels: Labels, wanted: Labels) -> Any:
    return value.permuted([labels.index(label) for label in wanted]) if labels else value


def _by_loops(k: Lowering, terms: Sequence[Term], result: Labels) -> Any:
    """Sum the products in loops that follow the operand with the most axes."""
    sizes = _sizes(k, terms)
    by_rank = sorted(terms, key=lambda term: -len(term.labels))
    order = list(dict.fromkeys(label for term in by_rank for label in term.labels))

    def summand(index: Shape) -> Expr:
        first, *others = (term.at(dict(zip(order, index))) for term in terms)
        return multiply(k.kind, first, *others) if others else first

    summed = [axis for axis, label in enumerate(order) if label not in result]
    shape = tuple(sizes[label] for label in order)
    total = reduce_axes(k, shape, summed, summand, k.kind, in_double=not result)
    return _in_order(k, total, [label for label in order if label in result], result)


def _grouped(
    array: Array, groups: Sequence[Labels], sizes: dict[Any, Poly], labels: Labels
) -> Array:
    """A view, with an axis for each label, of an array that has an axis for each group."""
    axes = dict(zip(labels, AXES))
    index = [flat_index([sizes[c] for c in group], [axes[c] for c in group]) for group in groups]
    return array.view(index, [sizes[label] for label in labels])


def _as_matrices(k: Lowering, term: Term, groups: list[Labels], sizes: dict[Any, Poly]) -> Array:
    if all(len(group) == 1 for group in groups):
        return _in_order(k, term.value, term.labels, [group[0] for group in groups])
    merged = k.empty([product(sizes[label] for label in group) for group in groups], k.kind)
    k.fill(_grouped(merged, groups, sizes, term.labels), term.value.at)
    return merged


def _pair(k: Lowering, a: Term, b: Term, result: Labels) -> Any:
    sizes = _sizes(k, (a, b))
    batch = [[label] for label in result if label in a.labels and label in b.labels]
    rows = [label for label in result if label not in b.labels]
    columns = [label for label in result if label not in a.labels]
    inner = [label for label in sizes if label not in result]
    regular = all(
        len(set(term.labels)) == len(term.labels)
        and set(inner) <= set(term.labels)
        and ONE not in shape_of(term.value)
        for term in (a, b)
    )
    if not (rows and columns and inner and regular):
        return _by_loops(k, (a, b), result)
    if batch and result[0] in rows:  # it is likely to be the longest axis, which is best last
        a, b, rows, columns = b, a, columns, rows
    left = _as_matrices(k, a, [*batch, rows, inner], sizes)
    right = _as_matrices(k, b, [*batch, inner, columns], sizes)
    return _grouped(matmul(k, left, right), [*batch, rows, columns], sizes, result)


def contract(k: Lowering, terms: list[Term], result: Labels) -> Any:
    """Multiply two terms at a time, always those that leave the fewest axes."""
    if k.kind == BOOL or not set(result) <= set(_sizes(k, terms)) or len(set(result)) < len(result):
        raise Unsupported("it is not a sum of products of numbers")

    def kept(pair: tuple[int, int]) -> list[Hashable]:
        rest = [label for at, term in enumerate(terms) if at not in pair for label in term.labels]
        own = dict.fromkeys(label for at in pair for label in terms[at].labels)
        return [label for label in own if label in rest or label in result]

    while len(terms) > 2:
        pair = min(itertools.combinations(range(len(terms)), 2), key=lambda pair: len(kept(pair)))
        joined = Term(_pair(k, terms[pair[0]], terms[pair[1]], kept(pair)), kept(pair))
        terms = [joined, *(term for at, term in enumerate(terms) if at not in pair)]
    total = _pair(k, terms[0], terms[1], result) if len(terms) == 2 else _by_loops(k, terms, result)
    return total if len(terms) == 2 and k.order_of(total) else k.copy(total)


def _parsed(subscripts: Any, *operands: Any) -> tuple[list[str], str]:
    if not isinstance(subscripts, str):
        raise Unsupported("its subscripts are not a constant string")
    ranks = [len(shape_of(operand)) for operand in operands]
    inputs, _, result = numpy_einsum.spelled_out(subscripts, *ranks).partition("->")
    if inputs.count(",") != len(operands) - 1:
        raise Unsupported("its subscripts do not match its operands")
    return inputs.split(","), result


@lowers(np.einsum)
def einsum(k: Lowering, subscripts: Any, *operands: Any, optimize: Any = None) -> Any:
    operands = tuple(map(k.operand, operands))
    if len(operands) == 1 and any(site.written for site in k.op.result.type.sites):
        raise Unsupported("it may give a view of an array that is written to")
    inputs, result = _parsed(subscripts, *operands)
    return contract(k, list(map(Term, operands, inputs)), result)


@lowers(numpy_einsum.relabel)
def _(k: Lowering, a: Any, subscripts: Any) -> Any:
    return einsum(k, subscripts, a)


@lowers(numpy_einsum.embed)
def _(k: Lowering, g: Any, subscripts: Any, a: Any) -> Any:
    (labels,), kept = _parsed(subscripts, a := k.operand(a))
    given, result = Term(k.operand(g), kept), k.compute(shape_of(a), k.kind, lambda _: literal(0.0))
    if not labels:
        return given.value
    sizes, target = _sizes(k, [Term(a, labels), given]), Term(result, labels)
    with k.loops(list(sizes.values())) as positions:
        index = dict(zip(sizes, positions))
        k.assign(target.at(index), given.at(index), operator.add)  # type: ignore[arg-type]
    return result


@lowers(np.tensordot)
def _(k: Lowering, a: Any, b: Any, axes: Any = Poly.of(2)) -> Array:  # noqa: B008
    a, b = k.array(a), k.array(b)
    left, right = (
        numpy_products.contracted_axes(static(axes), side, len(x.shape))
        for side, x in enumerate((a, b))
    )
    k.same_shape(tuple(a.shape[axis] for axis in left), tuple(b.shape[axis] for axis in right))
    first = list(range(len(a.shape)))
    second = [dict(zip(right, left)).get(axis, -1 - axis) for axis in range(len(b.shape))]
    result = [label for label in first + second if label not in left]
    if not result:
        raise Unsupported("it makes an array with no axes")
    return contract(k, [Term(a, first), Term(b, second)], result)


@lowers(np.cross)
def cross(k: Lowering, a: Any, b: Any) -> Array:
    a, b = k.array(a), k.array(b)
    for vectors in (a, b):
        k.same(vectors.shape[-1], Poly.of(3))
    result = k.empty((*k.broadcast(a.shape[:-1], b.shape[:-1]), Poly.of(3)), k.kind)
    with k.loops(result.shape[:-1]) as index:
        u, v = ([element(x, (*index, Poly.of(n))) for n in range(3)] for x in (a, b))
        for n in range(3):
            terms = multiply(k.kind, u[n - 2], v[n - 1]), multiply(k.kind, u[n - 1], v[n - 2])
            k.assign(result.at((*index, Poly.of(n))), call(operator.sub, k.kind, *terms))
    return result


@lowers(numpy_products.crossed)
def _(k: Lowering, u: Any, v: Any, like: Any) -> Array:
    return unbroadcast(k, cross(k, u, v), like)


@lowers(numpy_products.in_space)
def _(k: Lowering, v: Any) -> Array:
    k.same(k.array(v).shape[-1], Poly.of(3))
    return k.array(v)


@lowers(numpy_products.turn)
def _(k: Lowering, g: Any, a: Any, b: Any) -> Array:
    k.same(k.array(a).shape[-1], Poly.of(3))
    return k.copy(k.array(g))
