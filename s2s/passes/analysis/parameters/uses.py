"""Follows each value back to the parameters, to find their kinds and the ranks they can have.

`math.sin(p[0])` works only if `p[0]` is a scalar, and so only if `p` is a vector. Knowing that
spares the derivative every run-time test for broadcasting.
"""

from __future__ import annotations

import enum
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, constant, functions, uses
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE
from s2s.ir.recursion import deep
from s2s.passes.analysis.parameters.calls import RANKS, Call, Table, broadcasting
from s2s.rules.inference import indexed

ANY_RANK = frozenset(RANKS)
_SAME = partial(broadcasting, 1)
_ROWS: Table = {(rank,): rank - 1 for rank in RANKS[1:]}


class Use(enum.Enum):
    """What a parameter is."""

    SCALAR = "a real number"
    REAL = "a real number or array"
    DICT = "a dict of real numbers and arrays"
    RECORD = "an object with real fields"
    OTHER = "a count, an index, a shape, a callable or a switch"
    # Only an annotation or an option says that it is one of these.
    INTEGER = "an integer"
    COMPLEX = "a complex number"
    ARRAY = "an array of a given dtype"
    LIST = "a list of real numbers and arrays"
    TUPLE = "a tuple of real numbers and arrays"
    STATIC = "one given value"


class Step(NamedTuple):
    """How the rank of a value follows from those of others."""

    result: Value
    operands: list[Value]
    table: Callable[[], Table]
    certain: bool  # it is not in one of two alternatives, which may want different ranks
    call: Call | None = None


class Uses:
    """How a specialised function uses each of its values."""

    def __init__(self, entry: Function) -> None:
        self.params = entry.body.params
        self.calls: dict[Value, Call] = {}  # what made each value
        self.copies: dict[Value, list[Value]] = defaultdict(list)  # or what it is a copy of
        self.rows: dict[Value, Value] = {}  # or what it is an item of, in a loop
        self.steps: list[Step] = []
        self.scalars: dict[Value, bool] = defaultdict(bool)  # and whether that is certain
        self.used_as: dict[Use, list[Value]] = defaultdict(list)
        self.counts: list[Value] = []
        self.indices: list[Value] = []
        self.changed: set[Value] = set()  # by `+=` and its kin, if they are arrays
        self.aliased: set[Value] = set()  # the parameters that are read after such a change
        self.read = {value for function in functions(entry) for value in uses(function.body)}
        for function in functions(entry):
            self._block(function.body, certain=function is entry)

    @deep
    def _block(self, block: Block, certain: bool) -> None:
        for op in block.ops:
            self._read(op.args)
            if op.is_loop:
                self._loop(op, certain)
            elif op.regions or op.code is Opcode.REQUIRE:
                for test in op.args if op.code in (Opcode.IF, Opcode.REQUIRE) else ():
                    self.scalars[test] |= certain
                either = sum(bool(region.ops) for region in op.regions) > 1 or op.code is Opcode.TRY
                before, after = self.changed, set(self.changed)
                for region in op.regions:
                    self.changed = set(before)
                    self._block(region, certain and not either)
                    self.changed = after = after | self.changed
                    for result, value in zip(op.results, region.yields):
                        self._copy(result, value, certain and not either)
            elif op.code is Opcode.INVOKE:
                body = op.callee.body
                for copy, value in [*zip(body.params, op.args), (op.result, body.yields[0])]:
                    self.copies[copy].append(value)
            elif op.applies(syntax.make_tuple) and op.result not in self.read:
                continue  # as in `x, v = x0, v0`, whose items went straight to their names
            elif op.prim and op.results:
                self._objects(op)
                self._numbers(op, Call(op), certain)

    def _read(self, values: Iterable[Value]) -> None:
        """After `old = x; x += 1`, what `old` holds depends on whether `x` is a 0-d array."""
        self.aliased |= self.changed.intersection(self.params, values)

    def _copy(self, copy: Value, value: Value, certain: bool) -> None:
        self.copies[copy].append(value)
        self.steps.append(Step(copy, [value], _SAME, certain))

    def _item(self, item: Value, iterable: Value, certain: bool) -> None:
        self.rows[item] = iterable
        self.steps.append(Step(item, [iterable], lambda: _ROWS, certain))

    def _loop(self, op: Op, certain: bool) -> None:
        self.used_as[Use.ARRAY].append(op.args[0])
        self._item(op.regions[0].params[0], op.args[0], certain)
        for carry in op.carries():
            self._copy(carry.param, carry.start, certain)
        self._block(op.regions[0], certain)
        self._read(uses(op.regions[0]) if self.changed else ())
        for carry in op.carries():
            self._copy(carry.param, carry.end, certain)
            self._copy(carry.result, carry.end, certain)
            self.copies[carry.result].append(carry.start)

    def _objects(self, op: Op) -> None:
        args, key = op.args, constant(op.args[1]) if len(op.args) > 1 else None
        if op.applies(syntax.call, operator.is_, operator.is_not):
            self.used_as[Use.OTHER].append(args[0])
        elif op.applies(operator.eq, operator.ne, syntax.is_in, syntax.not_in):
            if any(t.only(ty.STRING) for arg in args for t in (arg.type, *arg.type.parts())):
                self.used_as[Use.OTHER] += args
        elif op.applies(operator.getitem) and type(key) is str:
            self.used_as[Use.DICT].append(args[0])
        elif op.applies(getattr, syntax.call_method) and not hasattr(np.ndarray, str(key)):
            use = Use.RECORD if op.applies(getattr) else Use.OTHER
            self.used_as[Use.DICT if key in ("items", "values", "keys", "get") else use] += args[:1]

    def _numbers(self, op: Op, call: Call, certain: bool) -> None:
        self.calls[op.result], args = call, call.args
        self.counts += call.counts()
        self.changed |= self.behind(args[:1] if call.in_place else ())
        self.indices += args[1:2] if call.indexes else []
        prints = call.prim.derivative == DISCRETE and call.prim.effect or op.applies(syntax.text)
        if not (call.takes_scalars or call.is_elementwise or prints):
            self.used_as[Use.ARRAY] += args
        one_element = call.indexes and call.prim.writes and indexed(*args[:2]).rank == 0
        for arg in args if call.takes_scalars else args[2:3] if one_element else ():
            self.scalars[arg] |= certain
        loop = self.calls.get(self.rows.get(args[0], args[0])) if call.indexes else None
        if loop and loop.function is zip and constant(args[1]) in range(len(loop.args)):
            self._item(op.result, loop.args[constant(args[1])], certain)
        elif op.applies(syntax.unpack):
            self.steps.append(Step(op.result, args[:1], _SAME, certain))
        elif not call.takes_scalars and 0 < len(given := call.operands()) < 3 + call.is_elementwise:
            table, certain = cache(partial(call.table, given)), certain and not call.selectors
            self.steps.append(Step(op.result, given, table, certain, call))

    def behind(
        self, values: Iterable[Value], through: Callable[[Call], list[Value]] = lambda _: []
    ) -> set[Value]:
        """The values, and those that reach them as copies or `through` the calls that made them."""
        seen, pending = set(), list(values)
        while pending:
            if (value := pending.pop()) not in seen:
                seen.add(value)
                pending += self.copies.get(value, ())
                pending += through(self.calls[value]) if value in self.calls else ()
        return seen

    def kinds(self) -> list[Use]:
        """What each parameter is. A scalar is one that reaches only places where a scalar must
        stand, such as `math.sin` or a gradient's result, and through elementwise calls alone."""
        found = {use: self.behind(self.used_as[use]) for use in (Use.OTHER, Use.DICT, Use.RECORD)}
        found[Use.OTHER] |= self.behind(self.counts + self.indices, Call.whole_operands)
        each = partial(self.behind, through=lambda call: call.args * call.is_elementwise)
        found[Use.SCALAR] = each(self.scalars) - each(self.used_as[Use.ARRAY])
        return [next((use for use in found if p in found[use]), Use.REAL) for p in self.params]

    def ranks(self, on_every_path: bool) -> dict[Value, frozenset[int]]:
        """The ranks that values can have, where that is not just any. With `on_every_path`, each
        branch must work; otherwise, only the code that runs whichever is taken."""
        found = {v: frozenset({0}) for v in self.scalars if self.scalars[v] or on_every_path}
        steps, before = [s for s in reversed(self.steps) if s.certain or on_every_path], None
        while found != before:
            before = dict(found)
            for step in steps:
                if on_every_path or step.result in found:
                    wanted = {None, *found.get(step.result, RANKS)}
                    rows = [ranks for ranks, rank in step.table().items() if rank in wanted]
                    for k, operand in enumerate(step.operands):
                        found[operand] = found.get(operand, ANY_RANK) & {row[k] for row in rows}
        return found

    def forced_ranks(self) -> list[int | None]:
        """The rank of each parameter that can have only one."""
        asks = (np.ndim, np.isscalar, isinstance, hasattr)
        found = {} if any(c.function in asks for c in self.calls.values()) else self.ranks(False)
        return [min(found[p]) if len(found.get(p, ())) == 1 else None for p in self.params]
