"""`np.einsum`. Its transpose is another einsum, with one operand and the result exchanged."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.helpers.numpy_einsum import (
    embed,
    embedding,
    exchanged,
    relabel,
    same_shape,
    spelled_out,
    unchanged_labels,
    with_directions,
)
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.primitive import Batching
from s2s.ir.types import Shape, Type
from s2s.rules import inference as infer
from s2s.rules.inference import known, promoted, shape_of
from s2s.rules.registry import define, discrete, linear, multilinear, provably, static, unsupported
from s2s.rules.sequences import each, tabulate

static(exchanged, embedding, unchanged_labels, with_directions, otherwise=ty.TEXT)


def _spelled(subscripts: Value, *ranks: Value) -> Type:
    text = known(subscripts)
    if isinstance(text, str) and "." not in text:  # only an ellipsis needs the ranks
        ranks = ()
    return infer.evaluated(spelled_out, ty.TEXT, subscripts, *ranks)


def _same_shape(a: Value, b: Value) -> Type:
    """For two arrays that broadcast together."""
    left, right = shape_of(a), shape_of(b)
    return (
        ty.type_of_constant(True) if ty.fills(left, right) and ty.fills(right, left) else ty.BOOLEAN
    )


discrete(spelled_out, infer=_spelled)
discrete(same_shape, infer=_same_shape, like=(0, 1))


def _result_shape(subscripts: Value, operands: tuple[Value, ...]) -> Shape:
    shapes = list(map(shape_of, operands))
    ranks = [ty.type_of_constant(len(s)) if isinstance(s, tuple) else ty.INTEGER for s in shapes]
    text = known(infer.typed(_spelled(subscripts, *map(infer.typed, ranks))))
    if not isinstance(text, str):
        return None
    inputs, _, output = text.partition("->")
    sizes: dict[str, list[Shape]] = {label: [] for label in output}
    for labels, shape in zip(inputs.split(","), shapes):
        for label, n in zip(labels, shape if isinstance(shape, tuple) else [None] * len(labels)):
            sizes.setdefault(label, []).append((n,))
    return tuple(_broadcast_size(sizes[label]) for label in output)


def _broadcast_size(sizes: list[Shape]) -> ty.Dim:
    common = ty.broadcast(sizes)
    return common[0] if isinstance(common, tuple) and common else None


def _contraction(subscripts: Value, *operands: Value, optimize: Any = None) -> Type | None:
    # With one operand the result may be a view, which `relabel` declares.
    if len(operands) < 2 or not subscripts.type.only(ty.STRING):
        return None
    found = promoted(_result_shape(subscripts, operands), *operands)
    return (
        found if known(optimize, False) is False else found._replace(kinds=found.kinds | ty.ARRAY)
    )


def _in_directions(k):
    def form(out, subscripts, *operands):
        ranks = tabulate(lambda at: np.ndim(operands[at]) - (at == k), len(operands))
        return np.einsum(
            with_directions(spelled_out(subscripts, *ranks), k), *operands, optimize=True
        )

    return form


_CONTRACTS = Batching((None, *map(_in_directions, range(64))))  # NumPy takes no more operands


@multilinear(np.einsum, wrt="operands", infer=_contraction, batch=_CONTRACTS)
def _(g, subscripts, *operands, optimize=False):
    explicit = spelled_out(subscripts, *each(np.ndim, operands))

    def transposed(k):
        others = operands[:k] + operands[k + 1 :]
        found = np.einsum(exchanged(explicit, k), g, *others, optimize=optimize is not False)
        if provably(same_shape(found, operands[k])):
            return found
        return embed(found, embedding(explicit, k), operands[k])

    return tabulate(transposed, len(operands))


@define(np.einsum)
def _(subscripts, *operands, optimize=False):
    if not isinstance(subscripts, str):
        unsupported(
            "np.einsum has no derivative with lists of axes", "Give subscripts as a string."
        )
    if len(operands) != 1:
        unsupported("np.einsum has no derivative with these operands", "Pass arrays, one by one.")
    return relabel(operands[0], subscripts)


@linear(
    relabel, infer=lambda a, text: promoted(_result_shape(text, (a,)), a), view=True, selects=True
)
def _(g, a, subscripts):
    return embed(g, spelled_out(subscripts, np.ndim(a)), a)


@linear(embed, infer=lambda g, text, like: promoted(shape_of(like), g), like=(2,), view=True)
def _(g, a, subscripts, like):
    return embed(relabel(g, subscripts), unchanged_labels(subscripts), a)
