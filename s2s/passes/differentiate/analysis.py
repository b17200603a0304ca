"""What differentiation needs to know about a function before it starts."""

from __future__ import annotations

import bisect
import dis
import operator
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from s2s.helpers import shadows
from s2s.helpers.adjoints import drop_discarded, where_used
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import memory, writes
from s2s.ir.types import Site
from s2s.passes.analysis.graphs import reached
from s2s.passes.analysis.unassigned import maybe_unassigned
from s2s.rules.inference import is_basic_index

COMPUTING = (kinds.ELEMENTWISE, kinds.LINEAR, kinds.MULTILINEAR, kinds.GENERAL)
MASKS = (np.where, where_used, drop_discarded)  # the first argument only chooses


def operands(op: Op) -> list[int]:
    """The positions of the arguments through which a derivative passes."""
    if op.prim is None or op.prim.derivative in (kinds.STRUCTURAL, kinds.OPAQUE, kinds.DYNAMIC):
        positions: Iterable[int] = range(len(op.args))
    elif op.prim.derivative == kinds.MEMORY:
        positions = [0, 2] if op.prim.writes else [0]
    elif op.function in MASKS:
        positions = range(1, len(op.args))
    else:
        positions = op.prim.operands(op.keywords()) if op.prim.derivative in COMPUTING else []
    return [k for k in positions if op.args[k].type.varied]


def is_view(op: Op) -> bool:
    """Whether the operation may give another look at the array that is its first argument."""
    prim = op.prim
    viewing = prim is not None and prim.view and prim.derivative in (*COMPUTING, kinds.MEMORY)
    return viewing and bool(op.args[0].type.kinds & op.result.type.kinds & ty.ARRAY)


def is_surely_view(op: Op) -> bool:
    if not (op.args[0].type.only(ty.ARRAY) and op.result.type.only(ty.ARRAY)):
        return False
    if op.function is syntax.read:
        return is_basic_index(op.args[1].type)
    if op.function is np.real or op.function is np.imag:
        return op.args[0].type.numbers == ty.COMPLEX
    return op.applies(np.transpose, np.swapaxes, np.expand_dims)


def _depends_on_layout(op: Op) -> bool:
    """Whether a written array meets something that copies it or not according to its strides."""
    if not any(arg.type.written for arg in op.args):
        return False
    if op.prim is None:
        return op.code is Opcode.INVOKE
    if not op.prim.view or op.prim.derivative == kinds.STRUCTURAL or op.function is syntax.read:
        return False
    return not (is_view(op) and is_surely_view(op))


class Analysis:
    def __init__(self, function: Function, changed_later: set[Site] | None = None) -> None:
        """`changed_later` is memory that may be written before the reverse sweep runs."""
        self.changed_later = changed_later or set()
        self.defs: dict[Value, Op] = {}
        self.start: dict[Op, int] = {}  # each operation's position, in program order
        self.end: dict[Op, int] = {}  # the position that follows its regions
        self.loop_start: dict[Op, int] = {}  # of the outermost loop around each operation
        self.parent: dict[Op, Op] = {}
        self.home: dict[Op, Block] = {}
        self.users: dict[Value, list[Op | None]] = defaultdict(list)  # None is a nested yield
        self.writes: dict[Site, list[int]] = defaultdict(list)
        self.flows: dict[Value, list[Value]] = defaultdict(list)  # from a value to its sources
        self.free: dict[Block, list[Var]] = {}  # filled by `free_variables`
        self.negated: set[Value] = set()  # their shadows hold minus the derivative
        self.stored: list[Value] = []  # their derivatives may be read through memory
        self.finished: list[Op] = []  # each operation, after those in its regions
        self.roots_matter = False  # a power that may be complex is read as such
        self.function = function
        self.unassigned = maybe_unassigned(function.body, through_containers=True)
        self._number(function.body, None, None)
        # Values whose derivative is an SSA value although their type alone would not allow it.
        # Each has the position at which it is last read.
        self.plain: dict[Value, int] = {}
        for op in reversed(self.start):
            self._find_plain(op)
        self.layout_matters = any(map(_depends_on_layout, self.start))
        self.useful = reached([*function.body.yields, *self.stored], self.flows)

    def _number(self, block: Block, parent: Op | None, loop: int | None) -> None:
        for op in block.ops:
            at = self.start[op] = len(self.start)
            self.home[op] = block
            if parent:
                self.parent[op] = parent
            self.loop_start[op] = at if loop is None else loop
            self.defs.update(dict.fromkeys(op.results, op))
            for arg in op.args:
                self.users[arg].append(op)
            for site in writes(op):
                self.writes[site].append(at)
            for region in op.regions:
                self._number(region, op, self.loop_start[op] if op.is_loop else loop)
            self.end[op] = len(self.start)
            self._connect(op)
            self.finished.append(op)
            self._note_roots(op)
            self._note_signs(op)
        for value in block.yields if parent else ():
            self.users[value].append(None)

    def _connect(self, op: Op) -> None:
        """Note where the derivative of each result comes from."""
        if op.is_loop:
            for start, param, end, result in op.carries():
                self.flows[result].append(param)
                self.flows[param] += [start, end]
                if param.type.shadowed:
                    self.stored.append(param)
            return
        for k, result in enumerate(op.results):
            if op.regions:
                self.flows[result] += [region.yields[k] for region in op.regions]
            else:
                self.flows[result] += [op.args[j] for j in operands(op)]
            if result.type.shadowed:
                self.stored.append(result)
        prim = op.prim
        if op.code is Opcode.INVOKE or (prim and (prim.writes or prim.derivative == kinds.DYNAMIC)):
            self.stored += op.args

    def _note_roots(self, op: Op) -> None:
        prim = op.prim
        if prim is None or prim.derivative != kinds.ELEMENTWISE:
            return
        gives = op.result.type
        takes_root = any(arg.type.numbers & ty.ROOT for arg in op.args)
        real_only = getattr(prim.function, "__module__", "") == "math" or prim.function is float
        if takes_root and gives.active and not gives.numbers & ty.ROOT and not real_only:
            self.roots_matter = True

    def _find_plain(self, op: Op) -> None:
        last = None
        if op.function is shadows.closure and self._is_only_run(op.result):
            last = self.start[op]
        elif op.applies(syntax.make_tuple, syntax.make_list) and op.result.type.shadowed:
            last = self._last_read_of_display(op)
        elif is_view(op) and op.result.type.shadowed:
            last = self._last_read_of_view(op)
        if last is not None:
            self.plain[op.result] = last

    def _last_read_of_display(self, op: Op) -> int | None:
        """None unless the tuple or list is only computed with, or returned to the user."""
        returned = op.result in self.function.body.yields
        written = op.result.type.written
        if written or (returned and not self.function.signature):
            return None
        last = self._last_read(op, allow_views=True)
        return len(self.start) if returned and last is not None else last

    def _last_read_of_view(self, op: Op) -> int | None:
        """None unless the view is read only before any write."""
        if op.result in self.function.body.yields:
            return None
        last = self._last_read(op, allow_views=False)
        if last is None or self.is_written(memory(op.result.type), self.start[op], last):
            return None
        return last

    def _last_read(self, op: Op, allow_views: bool) -> int | None:
        """None if the result is written to, or passed on to something that needs a shadow."""
        last = self.start[op]
        for user in self.users[op.result]:
            if user is None or user.prim is None:
                return None
            if user.prim.derivative in (kinds.DISCRETE, kinds.OPAQUE):
                continue
            stores = user.prim.derivative == kinds.STRUCTURAL
            views = is_view(user) and not allow_views
            if (stores or views) and user.result not in self.plain:
                return None
            if user.prim.writes and user.args[0] is op.result:
                return None
            last = max(last, self._last_run(user, self.home[op]), self.plain.get(user.result, 0))
        return last

    def _is_only_run(self, closure: Value) -> bool:
        """Whether a closure goes only to code that runs as it stands, so it needs no shadow."""

        def only_runs(user: Op | None) -> bool:
            if user is None or user.prim is None:
                return False
            wraps = user.function is shadows.closure and user.result in self.plain
            return wraps or user.prim.derivative == kinds.OPAQUE

        return closure not in self.function.body.yields and all(map(only_runs, self.users[closure]))

    def _last_run(self, user: Op, block: Block) -> int:
        """A position after which the user, seen from this block, does not run again."""
        if self.home[user] is block:
            return self.start[user]
        while self.home[user] is not block:
            user = self.parent[user]
        return self.end[user]

    def is_written(self, sites: set[Site], after: int, before: int) -> bool:
        for site in sites:
            positions = self.writes.get(site, ())
            k = bisect.bisect_right(positions, after)
            if k < len(positions) and positions[k] < before:
                return True
        return False

    def may_change(self, value: Value, op: Op) -> bool:
        """Whether the value may differ, by the reverse sweep, from what the operation saw."""
        sites = memory(value.type) if isinstance(value, Var) else set()
        later = self.is_written(sites, self.loop_start[op] - 1, len(self.start))
        return later or bool(sites & self.changed_later)

    def _note_signs(self, op: Op) -> None:
        """Shadows hold conjugates, so the view that `.imag` gives of one has the opposite sign."""
        for k, result in enumerate(op.results):
            if op.regions and not op.is_loop:
                yields = [value for region in op.regions for value in region.yields[k : k + 1]]
                negated = result.type.shadowed and not self.negated.isdisjoint(yields)
            elif is_view(op) and result.type.shadowed and op.args[0].type.shadowed:
                negated = op.function is np.imag or op.args[0] in self.negated
            else:
                negated = op.function is syntax.narrow and op.args[0] in self.negated
            if negated:
                self.negated.add(result)

    def is_shadowed(self, value: Value) -> bool:
        return value.type.shadowed and value not in self.plain

    def has_adjoint(self, value: Value) -> bool:
        """Whether the value's derivative is an SSA value, and matters."""
        return value.type.varied and not self.is_shadowed(value) and value in self.useful

    def is_real(self, value: Value) -> bool:
        return not (value.type.numbers & ty.COMPLEX or self.is_complex_root(value))

    def is_complex_root(self, value: Value) -> bool:
        return self.roots_matter and bool(value.type.numbers & ty.ROOT)


def has_constant_partial(op: Op, k: int) -> bool:
    """Whether the partial for one argument is a finite constant, which cannot turn 0 into NaN."""
    assert op.prim is not None and op.prim.rule is not None
    if op.applies(*kinds.PRODUCTS) or (op.function is operator.truediv and k == 0):
        return op.args[1 - k].type.known is not None
    return _ignores_arguments(op.prim.rule)


@cache
def _ignores_arguments(rule: Any) -> bool:
    return not any(step.opname.startswith("LOAD_FAST") for step in dis.get_instructions(rule))
