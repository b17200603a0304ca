"""Decides which operations of a loop can run a second time.

An array that the loop overwrites is restored from the checkpoint. Memory that cannot be put back is
*pinned*: lists that grow, globals, and whatever unseen code touches. An operation that has an
effect, or writes to pinned memory, runs only once, and what a replay needs of it is recorded.
"""

from __future__ import annotations

import itertools

import numpy as np

from s2s.helpers import shadows
from s2s.ir import primitive as kinds
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value, definitions, free_variables, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import has_effect, memory, reads, writes
from s2s.ir.types import OUTSIDE, Site

_ITERATORS = (reversed, zip, enumerate, itertools.count)
_SHADOW_MAKERS = (np.zeros, np.zeros_like, shadows.shadow)


def shadow_sites(forward: list[Op]) -> set[Site]:
    """The memory that the forward sweep sets aside for derivatives."""
    made = [op for op in forward if op.derived and any(op.function is f for f in _SHADOW_MAKERS)]
    return {site for op in made for site in op.result.type.sites}


class LoopMemory:
    def __init__(self, loop: Op, changed: set[Site], shadows: set[Site]) -> None:
        """`changed` is what may be written between the loop's start and its reverse sweep."""
        (self.body,) = loop.regions
        self.changed, self.shadows = changed, shadows
        self.state: list[Value] = [*self.body.params[1:], *free_variables(self.body)]
        lasting = {site for value in self.state for site in value.type.reachable()}
        containers = {site for site in lasting if site.kind != ty.ARRAY}
        outside = {site for site in changed if site.shared or site.escaped}
        self.pinned = changed & {OUTSIDE, *containers, *outside}
        while not (found := self._reached()) <= self.pinned:
            self.pinned |= found

    def _reached(self) -> set[Site]:
        """Mutable memory that is held by what is pinned, or by what is recorded."""
        held = [part for site in self.pinned for part in site.held()]
        held += [v.type for v in self.state if self.is_pinned(v) or not _is_data(v.type)]
        written = set[Site]()
        for op in filter(self.runs_once, walk(self.body)):
            held += [result.type for result in op.results]
            written |= writes(op)
        reached = {site for t in held for site in t.reachable()}
        return written | reached & (self.changed | self.shadows)

    def is_pinned(self, value: Value) -> bool:
        return bool(memory(value.type) & self.pinned)

    def is_shadow(self, value: Value) -> bool:
        return bool(value.type.reachable() & self.shadows)

    def needs_restoring(self, value: Value) -> bool:
        return bool(value.type.reachable() & self.changed) and not self.is_pinned(value)

    def pinned_operands(self, op: Op) -> list[int]:
        """The positions of the arguments whose contents may differ by the time of a replay."""
        like = op.prim.like if op.prim and not op.regions else range(len(op.args))
        return [k for k, arg in enumerate(op.args) if k not in like and self.is_pinned(arg)]

    def runs_once(self, op: Op) -> bool:
        if op.regions or op.code is Opcode.REQUIRE or not all(r.type.kinds for r in op.results):
            return False  # a `raise` is on a path that the replay does not take
        made = {site for result in op.results for site in result.type.reachable()}
        if has_effect(op) or (writes(op) | made) & self.pinned:
            return True
        return bool(reads(op) & self.pinned) and not self._repeats_on_copies(op)

    def _repeats_on_copies(self, op: Op) -> bool:
        """Whether to record copies of the pinned operands, in place of the result."""
        prim = op.prim
        if prim is None or prim.view or prim.derivative == kinds.OPAQUE:
            return False
        if not all(op.args[k].type.only(ty.NUMERIC) for k in self.pinned_operands(op)):
            return False
        large = any(result.type.kinds & ty.ARRAY for result in op.results)
        return prim.writes or large and op.function is not shadows.snapshot

    def is_replayable(self) -> bool:
        """Whether a replay is sure to take the same path."""
        defs = definitions(self.body)
        return all(
            self._is_steady(op.args[0], defs) if op.is_loop else self._is_fixed_branch(op)
            for op in walk(self.body)
            if op.regions
        )

    def _is_fixed_branch(self, op: Op) -> bool:
        return op.code is Opcode.IF and not self.is_pinned(op.args[0])

    def _is_steady(self, iterable: Value, defs: dict[Value, Op]) -> bool:
        """Whether a loop gets the same items again. An iterator from elsewhere is used up."""
        made = defs.get(iterable)
        if made and any(made.function is f for f in _ITERATORS):
            return not self.runs_once(made) and all(self._is_steady(a, defs) for a in made.args)
        return not iterable.type.kinds & ty.FOREIGN and not self.is_pinned(iterable)


def _is_data(t: ty.Type) -> bool:
    """Whether `snapshot` and `restore` reach every array in a value."""
    objects = any(site.kind in (ty.RECORD, ty.FOREIGN) for site in t.reachable())
    return not objects and not t.kinds & ty.CODE and all(map(_is_data, t.parts()))
