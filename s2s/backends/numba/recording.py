"""Moves what must run just once into functions of its own, whose calls go through a journal.

    for t in steps:                       for t in steps:
      x = f x                               x = f x
      line = text "{}: {}", t, x    ->      record f_line_12, journal, t, x
      print line

`helpers/journal.py` says how the NumPy version then replays those calls.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from s2s.backends.numba.motion import computes_arrays, is_pure
from s2s.backends.numba.side_effects import SideEffects, catches_everything
from s2s.backends.numba.values import is_written
from s2s.helpers import journal, shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import (
    UNBOUND,
    Block,
    Const,
    Function,
    Op,
    Var,
    blocks,
    copy_block,
    defined,
    free_variables,
    substitute,
    uses,
    walk,
    walk_op,
)
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, OPAQUE, Primitive, writes
from s2s.ir.recursion import deep
from s2s.passes.memory.in_place import overwrites

OBJECT = ty.Type(ty.FOREIGN)  # a value that compiled code can only pass along
_NONE = ty.type_of_constant(None)


def call(function: Any, args: list[Any], results: list[Var], like: Op, **traits: Any) -> Op:
    """A call that stands where `like` did."""
    values = [arg if isinstance(arg, Var | Const) else Const(arg) for arg in args]
    prim = Primitive(function, OPAQUE if traits else DISCRETE, **traits)
    return Op(Opcode.APPLY, values, results, span=like.span, prim=prim, derived=like.derived)


def outlined(name: str, ops: list[Op], results: list[Var]) -> tuple[Function, list[Var]]:
    """Some operations as a function of what they read, and the arguments for that."""
    block = Block(ops=list(ops), yields=[results[0] if results else UNBOUND])
    if len(results) > 1:
        block.yields = [Var(type=ty.tuple_of(var.type for var in results))]
        block.ops.append(call(syntax.make_tuple, list(results), [*block.yields], ops[-1]))  # type: ignore[list-item]
    block.params = given = free_variables(block)
    return Function(name, copy_block(block, {})), given


@dataclass
class Recording:
    """Code whose effects are recorded, and the variables that it needs for that."""

    body: Block
    journal: Var
    blocks: Var
    ahead: list[Op]  # these run first, and give `body` its objects under new names
    has_finally: bool

    def as_replay(self) -> Block:
        """The code for the NumPy version."""
        outcomes = Var("outcomes", OBJECT, keep=True)
        body = copy_block(self.body, {self.journal: outcomes})
        for op in list(walk(body)):
            if op.applies(journal.record):
                op.prim = replace(op.prim, function=journal.replay)  # type: ignore[type-var]
            if self.has_finally and catches_everything(op):
                op.regions[0].ops.insert(
                    0, call(journal.deliver, [outcomes], [Var()], op, effect=True)
                )
        body.ops.insert(0, call(journal.Replay, [self.journal], [outcomes], Op(Opcode.LET)))
        return body


class _Recorder:
    def __init__(self, body: Block, name: str) -> None:
        self.name, self.effects = name, SideEffects(body)
        self.once, self.memory = self.effects.once_only()
        self.lines = Counter[int]()
        self.counts = Counter(uses(body))
        self.summed = {op.args[0] for op in walk(body) if overwrites(op)}
        self.summed.update(
            v for op in walk(body) if op.is_loop or op.code is Opcode.LET for v in op.args
        )
        self.summed.update(value for block in blocks(body) for value in block.yields)
        self.journal, self.blocks = Var("journal", OBJECT, True), Var("blocks", OBJECT, True)

    def name_for(self, op: Op) -> str:
        line = op.span.line if op.span else 0
        self.lines[line] += 1
        return f"{self.name}_line_{line}" + f"_{self.lines[line]}" * (self.lines[line] > 1)

    def recorded(self, function: Any, args: list[Any], results: list[Var], like: Op) -> Op:
        results = results or [Var(type=_NONE)]
        return call(journal.record, [function, self.journal, *args], results, like, effect=True)

    @deep
    def rewrite(self, block: Block) -> None:
        pending, done = list(block.ops), list[Op]()
        while pending:
            op = pending.pop()
            if op in self.once and not op.regions:
                group = [op]
                while pending and self.joins(pending[-1], group):
                    group.insert(0, pending.pop())
                done += reversed(self.group(group))
                continue
            for region in op.regions:
                self.rewrite(region)
            done += reversed(self.statement(op) if op in self.once else [op])
        block.ops = done[::-1]

    def joins(self, op: Op, group: list[Op]) -> bool:
        """Whether an operation goes into the function that follows it: it only serves that."""
        if op.regions or op in self.once:
            return not op.regions
        inside = Counter(arg for later in group for arg in later.args)
        serves = all(0 < inside[result] == self.counts[result] for result in op.results)
        takes_arrays = any(value.type.kinds & ty.ARRAY for value in op.args)
        slight = not takes_arrays and not computes_arrays(op)
        return is_pure(op) and serves and (slight or not op.result.type.kinds & ty.NUMERIC)

    def group(self, ops: list[Op]) -> list[Op]:
        inside = Counter(arg for op in ops for arg in op.args)
        results = [var for op in ops for var in op.results if self.counts[var] > inside[var]]
        last = next((op for op in reversed(ops) if op.span), ops[-1])
        function, given = outlined(self.name_for(last), ops, results)
        # The journal holds on to each result, so later writes must go to a copy.
        copies = {var: replace(var) for var in results if self.is_overwritten(var)}
        made = self.recorded(function, list(given), [copies.get(v, v) for v in results], last)
        copy = shadows.laid_out_copy
        if any(map(writes, ops)):
            made.prim = Primitive(journal.record, OPAQUE, unseen=True)
        return [made, *(call(copy, [old], [new], last) for new, old in copies.items())]

    def is_overwritten(self, var: Var) -> bool:
        changes = is_written(var.type) or var in self.summed and var.type.kinds & ty.ARRAY
        return bool(changes) and not var.type.reachable() & self.memory

    def statement(self, op: Op) -> list[Op]:
        if op.code is Opcode.FOR:
            return self.loop(op)
        if op.code is Opcode.IF:
            truth = Var(type=ty.BOOLEAN)
            tested, op.args = op.args, [truth]
            return [self.recorded(bool, list(tested), [truth], op), op]
        manager = Var(type=OBJECT)
        args = [self.journal, self.blocks, op.args[0]]
        op.args = [manager]
        return [call(journal.Resumed, args, [manager], op, effect=True), op]

    def loop(self, op: Op) -> list[Op]:
        """Take each item through the journal, in a `while` loop."""
        (body,) = op.regions
        iterator, more = Var("items", OBJECT), Var("more", ty.BOOLEAN)
        start = self.recorded(journal.trips_of, [op.args[0]], [iterator], op)
        item, body.params[0] = body.params[0], Var(type=_NONE)
        step = self.recorded(next, [iterator], [more, item], op)
        body.ops[:0] = [step, Op(Opcode.REQUIRE, [more], span=op.span)]
        op.code, op.args[0] = Opcode.WHILE, Const(None)
        return [start, op]


def with_records(code: Block, name: str) -> Recording | None:
    """A copy of the code in which nothing happens twice. A pullback may have no part in that."""
    body = copy_block(code, {})
    recorder = _Recorder(body, name)
    pullbacks = [op.regions[0] for op in walk(body) if op.code is Opcode.PULLBACK]
    if any(op in recorder.once for block in pullbacks for op in walk(block)):
        return None
    given = [var for var in free_variables(body) if var.type.reachable() & recorder.memory]
    recorder.rewrite(body)
    for var in (var for block in blocks(body) for var in defined(block)):
        var.type = OBJECT if var.type.reachable() & recorder.memory else var.type
    ahead = [Op(Opcode.LET, [var], [Var(var.name, OBJECT)]) for var in given]
    substitute(body, {op.args[0]: op.result for op in ahead})
    guarded = [k for k, op in enumerate(body.ops) if any(map(catches_everything, walk_op(op)))]
    if guarded:
        body.ops.insert(
            guarded[-1] + 1, recorder.recorded(journal.past_finally, [], [], Op(Opcode.LET))
        )
    return Recording(body, recorder.journal, recorder.blocks, ahead, bool(guarded))


def entering(manager: Op, block: Op) -> tuple[Op, Op]:
    """The calls with which compiled code enters one of the model's blocks, and leaves it."""
    (entered,), state = block.regions[0].params, manager.args[:2]
    enter = call(journal.record, [journal.enter, *manager.args], [entered], block, effect=True)
    return enter, call(
        journal.record, [journal.leave, *state], [Var(type=_NONE)], block, effect=True
    )
