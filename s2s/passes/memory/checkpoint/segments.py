"""Splits the reverse sweep of one loop into segments, each of which begins with a replay."""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Any

from s2s.ir import nodes, syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Recorded
from s2s.ir.primitive import reads
from s2s.ir.types import Type
from s2s.passes.memory import writer
from s2s.passes.memory.checkpoint.memory import LoopMemory
from s2s.passes.memory.checkpoint.replay import make_replay, recall, recalled, record
from s2s.passes.memory.writer import Writer, applied, mutable, renewed
from s2s.passes.optimise.dead_code import remove_dead_code

RANGE = Type(ty.RANGE)


class Segments:
    """Rewrites one loop and its reverse. The old body becomes the replay, and a copy runs first."""

    def __init__(self, function: Function, loop: Op, reverse: Op, memory: LoopMemory) -> None:
        self.loop, self.reverse, self.memory = loop, reverse, memory
        self.home = {op: block for block in nodes.blocks(function.body) for op in block.ops}
        self.defs = nodes.definitions(function.body)
        top = function.body.ops
        at = next(k for k, op in enumerate(top) if reverse in nodes.walk(Block(ops=[op])))
        later = Block(ops=top[at + (top[at] is reverse) :])
        self.read_later = {site for op in nodes.walk(later) for site in reads(op)}
        self.first_run: dict[Any, Any] = {}
        self.first = nodes.copy_block(memory.body, self.first_run)
        self.checkpoints = Var("checkpoints", mutable(ty.LIST), True)
        self.records = Var("records", mutable(ty.LIST), True)
        self.lists = [self.checkpoints]  # those that the first run fills
        self.reader = Var("recorded", mutable(ty.FOREIGN), True)
        self.row: dict[Var, Value] = {}  # what a checkpoint gives back, and what it was made from
        self.saving = Writer()  # makes a checkpoint
        self.origin: dict[Var, Var] = {}  # where the first run has what a replay starts from

    def write(self) -> Op:
        """Returns the replay."""
        body, made = self.memory.body, self.defs.get(self.reverse.args[0])
        in_order = made is not None and made.function is reversed
        steps = made.args[0] if made and in_order else self.reverse.args[0]
        make_replay(self.memory, self.first_run)
        if not in_order:
            item, body.params[0] = body.params[0], Var(type=ty.INTEGER)
            source = Recorded(self.first, next(iter(self.first.ops), None), self.first_run[item])
            body.ops.insert(0, recall(item, source))
        self.loop.regions = [self.first]
        before, after = self._keep_final_state()
        outer = self._segment_loop(steps, in_order)
        (segment,) = outer.regions
        replay = next(op for op in segment.ops if body in op.regions)
        self._resume(segment)
        self._make_checkpoints()
        ops = self.home[self.reverse].ops
        ops[ops.index(outer) : ops.index(outer) + 1] = [*before.ops, outer, *after.ops]
        return replay

    def _keep_final_state(self) -> tuple[Writer, Writer]:
        """What goes before and after the segments, for derivatives that are the model's own arrays.

        The derivative of `sum(a * x)` is `a` itself, which a checkpoint is about to overwrite.
        """
        before, after, memory, reverse = Writer(), Writer(), self.memory, self.reverse
        own = {var for block in nodes.blocks(memory.body) for var in nodes.defined(block)}
        read = [*reverse.args[1:], *nodes.free_variables(reverse.regions[0])]
        exposed = [v for v in read if v not in own and memory.needs_restoring(v)]
        copies = {value: before.copy(value) for value in dict.fromkeys(exposed)}
        nodes.substitute(Block(ops=[reverse]), copies)
        state = [*self.loop.args[1:], *self.loop.results, *nodes.free_variables(self.first)]
        for value in filter(memory.needs_restoring, dict.fromkeys(state)):
            if value.type.reachable() & self.read_later:
                after.apply(writer.RESTORE, [value, before.copy(value)], writer.NO_VALUE)
        return before, after

    def _segment_loop(self, steps: Value, in_order: bool) -> Op:
        """Put in the reverse loop's place one that replays and reverses each segment."""
        body, reverse, code = self.memory.body, self.reverse, Writer()
        index, adjoints = Var("k", ty.INTEGER, True), renewed(reverse.results)
        start = code.integer(operator.pow, index, 2)
        stop = code.integer(operator.pow, code.integer(operator.add, index, 1), 2)
        bounds = code.apply(slice, [start, stop, None], Type(ty.SLICE))
        part = code.apply(operator.getitem, [steps, bounds], RANGE, "segment")
        starts, ends = renewed(body.params[1:]), renewed(self.loop.results)
        code.ops += [recall(var) for var in starts]
        self.origin = {var: self.first_run[param] for var, param in zip(starts, body.params[1:])}
        code.ops.append(Op(Opcode.FOR, [part, *starts], ends, [body], self.loop.span, derived=True))
        # The derivative of the segment's last state lies in the shadows that the next began with.
        carried = [k for k, var in enumerate(starts) if self.memory.is_shadow(var)]
        following = [replace(starts[k], name=f"next_{starts[k].name or 'shadow'}") for k in carried]
        for k, shadow in zip(carried, following):
            code.apply(writer.HAND_OVER, [ends[k], shadow], writer.NO_VALUE)
        backwards = code.apply(writer.REVERSED, [part], Type(ty.FOREIGN)) if in_order else part
        undone = renewed(reverse.results)
        code.ops.append(replace(reverse, args=[backwards, *adjoints], results=undone))
        yields: list[Value] = [Const(False), *undone, *(starts[k] for k in carried)]
        segment = Block([index, *adjoints, *following], code.ops, yields)
        _keep_only_what_is_needed(segment)

        before = Writer()
        count = before.apply(range, [before.integer(len, self.checkpoints)], RANGE)
        indices = before.apply(writer.REVERSED, [count], Type(ty.FOREIGN))
        args = [indices, *reverse.args[1:], *(self.loop.results[k] for k in carried)]
        outer = Op(
            Opcode.FOR, args, [*reverse.results, *renewed(following)], [segment], reverse.span
        )
        ops = self.home[reverse].ops
        ops[ops.index(reverse) : ops.index(reverse) + 1] = [*before.ops, outer]
        return outer

    def _stored(self, value: Value) -> Var:
        (var,) = renewed([value])
        self.row[var] = value
        return var

    def _resume(self, segment: Block) -> None:
        """Begin each segment from its checkpoint."""
        code, memory = Writer(), self.memory
        states = [op for op in segment.ops if op.results and op.result in self.origin]
        self.row.update({op.result: self.origin[op.result] for op in states})
        for value in [*self.row, *nodes.free_variables(memory.body)]:
            if memory.needs_restoring(value) and not isinstance(value, Const):
                copy = self.saving.copy(self.row.get(value, value))
                code.apply(writer.RESTORE, [value, self._stored(copy)], writer.NO_VALUE)
        if recalled(memory.body):
            self.lists.append(self.records)
            record(memory.body, self.records, self.reader)
            mark = self._stored(self.saving.apply(len, [self.records], ty.INTEGER))
            bounds = code.apply(slice, [mark, None, None], Type(ty.SLICE))
            rest = code.apply(operator.getitem, [self.records, bounds], mutable(ty.LIST))
            code.ops.append(applied(writer.ITER, [rest], [self.reader]))
        row = list(self.row) or [Var(type=ty.tuple_of([]))]
        taking = applied(list.pop, [self.checkpoints], row)
        rest_of_segment = [op for op in segment.ops if op not in states]
        segment.ops = [taking, *code.ops, *rest_of_segment]

    def _trip_number(self) -> Var:
        loop, first = self.loop, self.first
        made = self.defs.get(loop.args[0])
        if made and made.function is range and len(made.args) == 1:
            return first.params[0]
        code, trip = Writer(), Var("trip", ty.INTEGER, True)
        loop.args.append(Const(0))
        first.params.append(trip)
        first.yields.append(code.apply(operator.add, [trip, 1], ty.INTEGER, "trip"))
        loop.results.append(replace(trip))
        first.ops[:0] = code.ops
        return trip

    def _make_checkpoints(self) -> None:
        code, trip = Writer(), self._trip_number()
        square = code.integer(operator.pow, code.integer(len, self.checkpoints), 2)
        due = code.apply(operator.eq, [trip, square], ty.BOOLEAN)
        self.saving.push(self.checkpoints, list(self.row.values()))
        code.ops.append(
            Op(Opcode.IF, [due], [], [Block(ops=self.saving.ops), Block()], derived=True)
        )
        self.first.ops[:0] = code.ops
        lists = [applied(syntax.make_list, [], [var]) for var in self.lists]
        ops = self.home[self.loop].ops
        ops[ops.index(self.loop) : ops.index(self.loop)] = lists


def _keep_only_what_is_needed(segment: Block) -> None:
    """Prune the replay before anything is stored for it. Memory from outside counts as needed."""
    outside = [*segment.params, *nodes.free_variables(segment)]
    whole = Block(outside, segment.ops, segment.yields)
    remove_dead_code(Function("segment", whole))
    segment.ops, segment.yields = whole.ops, whole.yields
