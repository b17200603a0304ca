"""Finds which axes of an example's arrays have one size in every call.

    np.mean((X @ w - y) ** 2)    with shapes (9, 3), (3,), (9,)    ->    "n m", "m", "n"

Axes get the same name if they meet in the model, as in a sum or a product, and have the same size
in the example. Sizes that only happen to be equal stay apart. A size becomes part of the shape if
it is a 1 that is broadcast, or if it meets an array whose size the model fixes.
"""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from s2s.ir import syntax
from s2s.ir.nodes import Function, Op, operations
from s2s.ir.primitive import ELEMENTWISE
from s2s.ir.types import Dim, Shape
from s2s.passes.analysis.graphs import reached
from s2s.rules.inference import indexed, shape_of

Axes = tuple[int | str, ...]  # for each axis, its size or a name for that
_LETTERS = "nmkpqrs"


class Named(NamedTuple):
    """The token of a symbolic size that a guard has checked."""

    name: str


def _aligned(*shapes: Shape) -> Iterator[list[Dim]]:
    ranked = [shape[::-1] for shape in shapes if isinstance(shape, tuple)]
    return map(list, itertools.zip_longest(*ranked))


def _meetings(op: Op) -> Iterator[list[Dim]]:
    """Each group of sizes that the operation broadcasts together, or requires to be equal."""
    if op.is_loop:
        for carry in op.carries():
            yield from _aligned(*(value.type.shape for value in carry))
    elif op.regions:
        for row in zip(op.results, *(region.yields for region in op.regions)):
            yield from _aligned(*(value.type.shape for value in row))
    elif op.applies(syntax.write, syntax.write_add):
        yield from _aligned(indexed(*op.args[:2]).shape, shape_of(op.args[2]))
    elif op.applies(operator.matmul, np.matmul, np.dot, np.linalg.solve) and len(op.args) == 2:
        left, right = map(shape_of, op.args)
        if isinstance(left, tuple) and isinstance(right, tuple) and left and right:
            square = left[-2:] if op.function is np.linalg.solve else left[-1:]
            yield [*square, right[-2:][0]]
    elif op.prim and op.prim.derivative == ELEMENTWISE:
        yield from _aligned(*map(shape_of, op.args))


def _tokens(size: Any) -> Iterator[Hashable]:
    """What a size is made of. That of a slice is made of the size of the whole."""
    for token in size if isinstance(size, frozenset) else ():
        whole = token[0] if type(token) is tuple and token[1:2] == ("less",) else None
        yield from _tokens(whole) if whole else [token]


def _links(model: Function) -> dict[Hashable, list[Hashable]]:
    links: dict[Hashable, list[Hashable]] = defaultdict(list)
    for op in operations(model):
        for sizes in _meetings(op):
            fixed = [n for n in sizes if isinstance(n, int) and n != 1]
            for a, b in itertools.pairwise([*fixed, *(t for n in sizes for t in _tokens(n))]):
                links[a].append(b)
                links[b].append(a)
    return links


def name_axes(
    example: dict[str, tuple[int, ...]],
    named: dict[str, int],
    specialise: Callable[[dict[str, Axes]], Function],
) -> dict[str, Axes]:
    """The shape to assume for each array.

    `named` has the sizes that annotations name, and `specialise` types the model for given shapes.
    """
    axes = {name: [f"{name}.{k}" for k in range(len(shape))] for name, shape in example.items()}
    sizes: dict[Hashable, int] = {
        Named(axis): n for name in axes for axis, n in zip(axes[name], example[name])
    }
    sizes |= {Named(name): n for name, n in named.items()}
    found: dict[Hashable, int | str] = {Named(axis): axis for row in axes.values() for axis in row}

    def shapes() -> dict[str, Axes]:
        return {name: tuple(found[Named(axis)] for axis in row) for name, row in axes.items()}

    def groups() -> dict[Hashable, set[Any]]:
        links = _links(specialise(shapes()))
        return {token: reached([token], links) for token in found if found[token] != 1}

    met = groups()
    stretched = [
        token
        for token, group in met.items()
        if sizes[token] == 1 and any(isinstance(t, int) or sizes.get(t, 1) != 1 for t in group)
    ]
    if stretched:  # they tie together axes that may have nothing else in common
        found |= dict.fromkeys(stretched, 1)
        met = groups()
    fresh = itertools.chain(_LETTERS, (f"n{k}" for k in itertools.count(1)))
    unused = (name for name in fresh if name not in named)
    names: dict[Hashable, str] = defaultdict(unused.__next__)
    for token, group in met.items():
        n = sizes[token]
        stated = [name for name in named if named[name] == n and Named(name) in group]
        found[token] = n if n in group else stated[0] if stated else names[frozenset(group), n]
    return shapes()
