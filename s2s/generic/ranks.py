"""Finds the ranks that a function's own code forces on its parameters.

`math.sin(p[0])` works only if `p[0]` is a scalar, and so only if `p` is a vector. Knowing that
spares the derivative every run-time test for broadcasting.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from s2s.generic.usage import is_elementwise, takes_scalars
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, constant, definitions, walk
from s2s.rules.inference import index_parts

MAX_RANK = 6
_COPIES = (np.copy, np.array, np.asarray, np.ndarray.copy, np.zeros_like, syntax.unpack)


def _certain(block: Block) -> Iterator[Op]:
    """The operations that are not one of two alternatives, which may want different ranks."""
    for op in block.ops:
        if op.code != "try" and not (op.code == "if" and all(region.ops for region in op.regions)):
            yield op
            for region in op.regions:
                yield from _certain(region)
        elif op.code == "if":
            yield Op("require", op.args)


def _axes_removed(index: Value) -> int | None:
    """How many more axes an array has than the result of indexing it."""
    parts = index_parts(index.type)
    if parts is None or not all(p.is_integer or p.only(ty.SLICE | ty.NONE) for p in parts):
        return None
    return sum(p.is_integer - p.only(ty.NONE) for p in parts)


def _asks_rank(op: Op) -> bool:
    named = op.function is getattr and constant(op.args[1]) == "ndim"
    return named or op.function in (np.ndim, np.isscalar, isinstance, hasattr)


class _Demands:
    def __init__(self, body: Block) -> None:
        self.defs = definitions(body)
        self.rows: dict[Value, Op] = {}  # each loop's item, and what made its iterable
        self.scalars: list[Value] = []
        # From a value to one that it is made from: what rank r of the first says of the second.
        self.edges: dict[Value, list[tuple[Value, Any]]] = defaultdict(list)
        for op in _certain(body):
            self.note(op)

    def shift(self, result: Value, source: Value, axes: int) -> None:
        self.edges[result].append((source, lambda rank: rank + axes))

    def if_scalar(self, result: Value, source: Value, rank: int) -> None:
        self.edges[result].append((source, lambda found: rank if found == 0 else None))

    def note(self, op: Op) -> None:
        if op.is_loop:
            (body,) = op.regions
            for start, param, end, result in zip(
                op.args[1:], body.params[1:], body.yields[1:], op.results
            ):
                for pair in ((result, end), (param, start), (param, end)):
                    self.shift(*pair, 0)
            made = self.defs.get(op.args[0])
            if made and made.function is zip:
                self.rows[body.params[0]] = made
            else:
                self.shift(body.params[0], op.args[0], 1)
        elif op.regions or op.code == "require":
            self.scalars += op.args if op.code != "with" else ()
            for region in op.regions:
                for result, value in zip(op.results, region.yields):
                    self.shift(result, value, 0)
        elif op.prim:
            self.note_call(op, op.function, op.args)

    def note_call(self, op: Op, function: Any, args: list[Value]) -> None:
        if takes_scalars(function):
            self.scalars += args
        elif function is operator.getitem and args[0] in self.rows:
            self.shift(op.result, self.rows[args[0]].args[constant(args[1])], 1)
        elif function in (operator.getitem, syntax.read):
            if (axes := _axes_removed(args[1])) is not None:
                self.shift(op.result, args[0], axes)
        elif function in (syntax.write, syntax.write_add):
            self.scalars += [args[2]] * (_axes_removed(args[1]) == (args[0].type.rank or -1))
        elif function in _COPIES or function is syntax.call_method and constant(args[1]) == "copy":
            if len(args) == 1 or function in (syntax.unpack, syntax.call_method):
                self.shift(op.result, args[0], 0)
        elif function is operator.matmul:
            for arg in args:
                self.if_scalar(op.result, arg, 1)
        elif is_elementwise(function):
            arrays = [arg for arg in args if not arg.type.is_scalar]
            for arg in arrays:
                (self.shift if len(arrays) == 1 else self.if_scalar)(op.result, arg, 0)

    def solve(self) -> dict[Value, set[int]]:
        found: dict[Value, set[int]] = defaultdict(set)
        pending = [(value, 0) for value in self.scalars]
        while pending:
            value, rank = pending.pop()
            if rank is not None and 0 <= rank <= MAX_RANK and rank not in found[value]:
                found[value].add(rank)
                pending += [(source, implied(rank)) for source, implied in self.edges[value]]
        return found


def forced_ranks(probe: Function) -> list[int | None]:
    """For each parameter of a function that was specialised knowing nothing."""
    adapts = any(map(_asks_rank, walk(probe.body)))
    found = {} if adapts else _Demands(probe.body).solve()
    ranks = [found.get(param, set()) for param in probe.body.params]
    return [min(options) if len(options) == 1 else None for options in ranks]
