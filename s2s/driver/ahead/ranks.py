"""Finds the ranks that a function's own code forces on its parameters.

`math.sin(p[0])` works only if `p[0]` is a scalar, and so only if `p` is a vector. Knowing that
spares the derivative every run-time test for broadcasting.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from s2s.driver.ahead.usage import carried, is_elementwise, takes_scalars
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, constant, definitions, walk
from s2s.ir.opcodes import Opcode
from s2s.rules.inference import index_parts

MAX_RANK = 6
_COPIES = (np.copy, np.array, np.asarray, np.ndarray.copy, np.zeros_like)
# What the rank of a result says of the rank of an operand, if anything.
Implication = Callable[[int], int | None]


def _certain(block: Block) -> Iterator[Op]:
    """The operations that are not one of two alternatives, which may want different ranks."""
    for op in block.ops:
        if op.code is Opcode.IF and all(region.ops for region in op.regions):
            yield Op(Opcode.REQUIRE, op.args)  # the condition is a scalar either way
        elif op.code is not Opcode.TRY:
            yield op
            for region in op.regions:
                yield from _certain(region)


def _axes_removed(index: Value) -> int | None:
    """How many more axes an array has than the result of indexing it."""
    parts = index_parts(index.type)
    if parts is None or not all(p.is_integer or p.only(ty.SLICE | ty.NONE) for p in parts):
        return None
    return sum(p.is_integer for p in parts) - sum(p.only(ty.NONE) for p in parts)


def _keeps_shape(op: Op) -> bool:
    if op.function is syntax.call_method:
        return bool(constant(op.args[1]) == "copy")
    return op.function is syntax.unpack or (op.function in _COPIES and len(op.args) == 1)


def _asks_rank(op: Op) -> bool:
    named = op.function is getattr and constant(op.args[1]) == "ndim"
    return named or op.function in (np.ndim, np.isscalar, isinstance, hasattr)


class _Demands:
    """The values that must be scalars, and how ranks pass back from results to operands."""

    def __init__(self, body: Block) -> None:
        self.defs = definitions(body)
        self.rows: dict[Value, list[Value]] = {}  # the item of a loop over `zip`, and what it zips
        self.scalars: list[Value] = []
        self.edges: dict[Value, list[tuple[Value, Implication]]] = defaultdict(list)
        for op in _certain(body):
            self.note(op)

    def shift(self, result: Value, source: Value, axes: int) -> None:
        """The source has this many more axes than the result."""
        self.edges[result].append((source, lambda rank: rank + axes))

    def if_scalar(self, result: Value, source: Value, rank: int) -> None:
        """The source has this rank, if the result is a scalar."""
        self.edges[result].append((source, lambda found: rank if found == 0 else None))

    def note(self, op: Op) -> None:
        if op.is_loop:
            self.note_loop(op)
        elif op.regions or op.code is Opcode.REQUIRE:
            if op.code is not Opcode.WITH:
                self.scalars += op.args
            for region in op.regions:
                for result, value in zip(op.results, region.yields):
                    self.shift(result, value, 0)
        elif op.prim:
            self.note_call(op, op.function, op.args)

    def note_loop(self, op: Op) -> None:
        for start, param, end, result in carried(op):
            self.shift(result, end, 0)
            self.shift(param, start, 0)
            self.shift(param, end, 0)
        item, iterable = op.regions[0].params[0], op.args[0]
        made = self.defs.get(iterable)
        if made and made.function is zip:
            self.rows[item] = made.args
        else:
            self.shift(item, iterable, 1)

    def note_call(self, op: Op, function: Any, args: list[Value]) -> None:
        if takes_scalars(function):
            self.scalars += args
        elif function is operator.getitem and args[0] in self.rows:
            zipped, position = self.rows[args[0]], constant(args[1])
            if type(position) is int and 0 <= position < len(zipped):
                self.shift(op.result, zipped[position], 1)
        elif function in (operator.getitem, syntax.read):
            if (axes := _axes_removed(args[1])) is not None:
                self.shift(op.result, args[0], axes)
        elif function in (syntax.write, syntax.write_add):
            array, index, value = args[:3]
            if array.type.rank and _axes_removed(index) == array.type.rank:
                self.scalars.append(value)
        elif _keeps_shape(op):
            self.shift(op.result, args[0], 0)
        elif function is operator.matmul:
            for arg in args:
                self.if_scalar(op.result, arg, 1)
        elif is_elementwise(function):
            arrays = [arg for arg in args if not arg.type.is_scalar]
            relate = self.shift if len(arrays) == 1 else self.if_scalar
            for arg in arrays:
                relate(op.result, arg, 0)

    def solve(self) -> dict[Value, set[int]]:
        """Every rank that is demanded of each value."""
        found: dict[Value, set[int]] = defaultdict(set)
        pending: list[tuple[Value, int | None]] = [(value, 0) for value in self.scalars]
        while pending:
            value, rank = pending.pop()
            if rank is not None and 0 <= rank <= MAX_RANK and rank not in found[value]:
                found[value].add(rank)
                pending += [(source, implied(rank)) for source, implied in self.edges[value]]
        return found


def forced_ranks(probe: Function) -> list[int | None]:
    """The rank, if one is forced, of each parameter of a function specialised knowing nothing."""
    adapts = any(map(_asks_rank, walk(probe.body)))
    found = {} if adapts else _Demands(probe.body).solve()
    ranks = [found.get(param, set()) for param in probe.body.params]
    return [min(options) if len(options) == 1 else None for options in ranks]
