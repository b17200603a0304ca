"""What the lowering of one run needs to know about the whole function."""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from s2s.backends.numba.values import is_written
from s2s.helpers.shadows import add_into
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Op, Value, Var, blocks, constant, definitions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import writes
from s2s.passes.analysis.unassigned import maybe_unassigned

_LAYOUT_QUERIES = ("may_share_memory", "isfortran", "memory_order")
_LAYOUT_WORDS = {"A", "K", "flags", "strides"}


def _unset_on_first_trips(body: Block) -> set[Value]:
    """The carried variables that start with no value."""
    found: set[Value] = {UNBOUND}
    for op in walk(body):
        if op.is_loop:
            pairs = zip(op.args[1:], op.regions[0].params[1:])
            found.update(param for start, param in pairs if start in found)
    return found


def _sees_layout(op: Op) -> bool:
    """Whether the operation can tell an array in NumPy's order of axes from one in C's."""
    reshapes = op.function is np.ravel or op.function is np.reshape and op.args[0].type.rank != 1
    if reshapes and is_written(op.args[0].type):
        return True
    if op.function is operator.getitem:
        return False
    words = {word for word in map(constant, op.args) if isinstance(word, str)}
    return getattr(op.function, "__name__", "") in _LAYOUT_QUERIES or bool(words & _LAYOUT_WORDS)


class Context:
    """What the lowerings of all the runs in one function share."""

    def __init__(self, body: Block) -> None:
        self.readers: dict[Value, list[Op]] = defaultdict(list)
        self.yielded: dict[Value, list[tuple[Op, int]]] = defaultdict(list)  # to what, and where
        for op in walk(body):
            for arg in op.args:
                self.readers[arg].append(op)
            for region in op.regions:
                for at, value in enumerate(region.yields):
                    self.yielded[value].append((op, at))
        self.defs = definitions(body)
        # Adding to a list of derivatives changes its items in place, and leaves the list as it is.
        summed = {site for op in walk(body) if op.applies(add_into) for site in writes(op)}
        other = Counter(s for op in walk(body) if not op.applies(add_into) for s in writes(op))
        appended = (site for op in walk(body) if op.applies(list.append) for site in writes(op))
        self.appended_in_one_place = {site for site in appended if other[site] == 1}
        lists = [s for var in self.defs for s in var.type.sites if s.kind == ty.LIST and s.written]
        lists = [site for site in lists if site in other or site not in summed]
        self.changing_lists = set(lists)
        # An item belongs to the list that is no tape, if there is one.
        tapes = {s for op in walk(body) if op.applies(list.pop) and op.derived for s in writes(op)}
        lists.sort(key=lambda site: site not in tapes)
        self.holders = {held: site for site in lists for held in site.contents.reachable()}
        self.layout_matters = any(map(_sees_layout, walk(body)))
        self.block_results = {value for block in blocks(body) for value in block.yields}
        blocks_with = (op.regions[0] for op in walk(body) if op.code is Opcode.WITH)
        self.silenced = {op for block in blocks_with for op in walk(block)}  # by `np.errstate`
        self.called_out: dict[Op, str] = {}  # what Python does for a kernel, and why
        self.unset = _unset_on_first_trips(body)
        self.of_one_branch = maybe_unassigned(body)
        self.may_be_none = maybe_unassigned(body, through_containers=True)  # a tape passes it on
        self.shapes: dict[Var, Any] = {}  # what earlier attempts found for carried arrays

    def holds_bits(self, integer: Value) -> bool:
        """Whether an integer is used as a seed or a hash is, and so need not be small."""
        for op in self.readers[integer]:
            if op.code is Opcode.LET or op.is_loop and integer in op.args[1:]:
                same = op.regions[0].params[op.args.index(integer)] if op.is_loop else op.result
                if self.holds_bits(same):
                    return True
            large = any(type(n) is int and n > 2**16 for n in map(constant, op.args))
            mixes = op.applies(operator.xor, operator.rshift) and integer is op.args[0]
            if mixes or large and op.applies(operator.mul) or op.applies(np.uint32, np.uint64):
                return True
        return integer.type.dtype is not None and integer.type.dtype == np.uint32
