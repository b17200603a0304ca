"""Reads a shape from a value that is at hand, so that no other is named or saved for its shape.

    t = square error                    t = square error
    n = size t                 ->       n = size error
    d = mul 2, error                    d = mul 2, error

It runs before `save`, and relies on equal symbolic shapes being equal when the code runs.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, Iterable

import numpy as np

from s2s.helpers.adjoints import spread, unbroadcast, zeros
from s2s.ir import types as ty
from s2s.ir.boundaries import boundary_of, enter
from s2s.ir.nodes import Block, Function, Op, Value, Var, definitions, walk
from s2s.ir.recursion import deep
from s2s.passes.analysis.unassigned import maybe_unassigned
from s2s.rules.registry import primitive

Sources = ChainMap[Hashable, Var]


def _shape_argument(op: Op) -> int | None:
    """The position of the argument of which only the shape is read (by `zeros`, the dtype too)."""
    if op.applies(np.size, np.shape, np.ndim, len, zeros) and len(op.args) == 1:
        return 0
    real = op.function is unbroadcast and op.args[0].type.is_real
    return 1 if real or op.function is spread else None


def _has_shape(value: Value) -> bool:
    shape = value.type.shape
    return value.type.only(ty.NUMERIC) and bool(shape) and None not in (shape or ())


def _have_one_dtype(a: Value, b: Value) -> bool:
    alike = a.type.dtype is not None and a.type.dtype is b.type.dtype
    return alike and a.type.only(ty.ARRAY) and b.type.only(ty.ARRAY)


class _Chooser:
    def __init__(self, body: Block, for_reading: bool) -> None:
        self.defs = definitions(body)
        self.calls: list[list[Var]] = []  # the values of each marked call around this place
        self.own: dict[object, list[Var]] = {}  # the values of each block, and of each such call
        # A guard may convert a parameter, and then the result takes its name.
        converted = {
            op.args[0] for op in body.ops if op.prim and op.prim.view and not op.span and op.args
        }
        self.unusable = maybe_unassigned(body) | converted.intersection(body.params)
        self.needed: set[Value] = set(body.params)  # they are kept for the derivative in any case
        named = (var for op in body.ops if not op.derived for var in op.results if var.keep)
        self.at_hand = set[Value](named if for_reading else ())  # a file frees no array early
        for op in walk(body):
            like = op.prim.like if op.prim else ()
            if op.derived and not op.regions:
                self.needed.update(arg for k, arg in enumerate(op.args) if k not in like)
        self.at_hand |= self.needed

    def offer(self, values: Iterable[Var], sources: Sources) -> None:
        """The first to be offered wins, since a value from outside a loop is never stored."""
        for value in values:
            made = self.defs.get(value)
            usable = _has_shape(value) and value not in self.unusable
            if usable and not (made and made.derived) and (value in self.needed or value.keep):
                shape, rank = value.type.shape, value.type.rank
                keys = [shape, ("rows", shape[0])] if isinstance(shape, tuple) and rank else [shape]
                for key in keys:
                    sources.setdefault((key, value in self.needed), value)

    def find(self, key: Hashable, value: Value, sources: Sources) -> Var | None:
        named = isinstance(value, Var) and value.keep and not self.calls
        return sources.get((key, True)) or (None if named else sources.get((key, False)))

    @deep
    def scan(self, block: Block, sources: Sources) -> None:
        """A call that will stay a call reads only its own values."""
        self.offer(self.own.get(block.forward, ()), sources)
        self.offer(block.params, sources)
        current = self.own[block] = list(block.params)
        outside = []
        for op in block.ops:
            k = _shape_argument(op)
            if k is not None and _has_shape(op.args[k]):
                foreign = (
                    self.calls and op.args[k] not in self.calls[-1] and op.args[k] not in current
                )
                if foreign or op.derived and op.args[k] not in self.at_hand:
                    self.replace(op, k, sources)
            for region in op.regions:
                self.scan(region, sources.new_child())
            made, boundary = op.results, boundary_of(op)
            if boundary and op.function is enter:
                outside.append((sources, current))
                sources, current = ChainMap(), self.own.setdefault(boundary.call, [])
                self.offer(current, sources)
                self.calls.append(current)
            elif boundary and outside:
                sources, current = outside.pop()
                self.calls.pop()
            if boundary and not boundary.reverse:
                made = [value for value in op.args if isinstance(value, Var)]
            self.offer(made, sources)
            current += made

    def replace(self, op: Op, k: int, sources: Sources) -> None:
        value, shape = op.args[k], op.args[k].type.shape
        found = self.find(shape, value, sources)
        if op.function is zeros and not (found and _have_one_dtype(found, value)):
            return
        if found and (op.function is not len or found.type.only(ty.ARRAY)):
            op.args[k] = found
        elif op.function is np.size and isinstance(shape, tuple) and len(shape) == 1:
            rows = self.find(("rows", shape[0]), value, sources)
            if rows:
                op.prim, op.args[0] = primitive(len), rows


def choose_shape_sources(function: Function, for_reading: bool) -> None:
    _Chooser(function.body, for_reading).scan(function.body, ChainMap())
