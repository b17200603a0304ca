"""Turns a generator into a function that runs it as far as its next `yield`.

    def powers(x):                  def advance(state):
        y = x                           if running: state["y"] = state["x"]
        while True:         ->          while True:
            yield y                         (if running, pause here; if resuming here, run)
            y = y * x                       if running: state["y"] = state["y"] * state["x"]
                                            if not running: break

Its variables live in a dict, so their derivatives pass through it as through any other. To resume,
it goes down the branches and loops that hold the last `yield`, and skips everything else.
"""

from __future__ import annotations

import itertools
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from inspect import Parameter, Signature
from typing import Any

from s2s.helpers.iterators import FINISHED
from s2s.ir import syntax
from s2s.ir.nodes import (
    Block,
    Builder,
    Const,
    Function,
    Op,
    Value,
    Var,
    copy_block,
    defined,
    free_variables,
    uses,
    walk,
    walk_op,
)
from s2s.ir.opcodes import Opcode
from s2s.ir.recursion import deep

# What `state["mode"]` can be, besides the number of the `yield` that is being sought.
RUNNING, PAUSED, LEAVING_LOOP = 0, -1, -2


def parameter_key(position: int) -> str:
    return f"argument {position}"


def _pauses(op: Op) -> bool:
    return any(inner.code is Opcode.YIELD for inner in walk_op(op))


class _Rewriter(Builder):
    def __init__(self, generator: Function) -> None:
        self.state = Var("state")
        super().__init__(Block([self.state]), generator.span)
        ops = list(walk(generator.body))
        yields = [op for op in ops if op.code is Opcode.YIELD]
        self.numbers = {op: k for k, op in enumerate(yields, 1)}
        self.keys: dict[Any, str] = {
            p: parameter_key(k) for k, p in enumerate(generator.body.params)
        }
        self.readers = Counter(uses(generator.body))
        # No loop consumes it, so none stops it or gives it values to carry.
        self.constants: dict[Value, Value] = {op.result: Const(False) for op in yields}
        self.constants |= {op.results[1]: Const(None) for op in yields}

    def key(self, place: Any) -> str:
        if isinstance(place, str):
            return place
        return self.keys.setdefault(
            place, f"{getattr(place, 'name', None) or 't'} {len(self.keys)}"
        )

    def recall(self, place: Any) -> Value:
        if isinstance(place, Const) or place in self.constants:
            return self.constants.get(place, place)
        return self.add(Opcode.RECALL, [self.state], payload=self.key(place))

    def keep(self, place: Any, value: Any) -> None:
        self.add(Opcode.KEEP, [self.state, value], payload=self.key(place))

    def move(self, targets: Sequence[Var], sources: Sequence[Value]) -> None:
        for target, value in zip(targets, list(map(self.recall, sources))):
            self.keep(target, value)

    def choose(self, test: Value, then: Callable[[], Any], otherwise: Any = list) -> None:
        def steps(arm: Callable[[], Any]) -> list[Value]:
            arm()
            return []

        arms = [self.region(partial(steps, arm)) for arm in (then, otherwise)]
        self.nest(Opcode.IF, [test], arms, 0)

    def in_mode(self, mode: int, then: Callable[[], Any], otherwise: Any = list) -> None:
        self.choose(self.call(operator.eq, self.recall("mode"), mode), then, otherwise)

    @deep
    def rewrite(self, block: Block) -> None:
        def is_plain(op: Op) -> bool:
            return op.code is not Opcode.REQUIRE and not _pauses(op)

        for plain, ops in itertools.groupby(block.ops, is_plain):
            if plain:
                self.in_mode(RUNNING, partial(self.copy, Block(ops=list(ops))))
            for op in () if plain else ops:
                self.span = op.span
                self.control(op)

    def copy(self, part: Block) -> None:
        mapping: dict[Any, Any] = {var: self.recall(var) for var in free_variables(part)}
        self.block.ops += copy_block(part, mapping).ops
        own = Counter(uses(part))
        for var in defined(part):
            if self.readers[var] > own[var]:
                self.keep(var, mapping[var])

    def control(self, op: Op) -> None:
        if op.code is Opcode.YIELD:
            resume = partial(self.keep, "mode", RUNNING)
            seek = partial(self.in_mode, self.numbers[op], resume)
            self.in_mode(RUNNING, partial(self.pause, op), seek)
        elif op.code is Opcode.REQUIRE:
            leave = partial(self.keep, "mode", LEAVING_LOOP)
            self.in_mode(RUNNING, lambda: self.choose(self.recall(op.args[0]), list, leave))
        else:
            self.in_mode(RUNNING, partial(self.enter, op))
            inside = [self.numbers[inner] for inner in walk_op(op) if inner in self.numbers]
            reached = self.call(syntax.is_in, self.recall("mode"), (RUNNING, *inside))
            self.choose(reached, partial(self.loop if op.is_loop else self.branch, op))

    def pause(self, op: Op) -> None:
        self.keep("item", self.recall(op.args[0]))
        self.keep("next", self.numbers[op])
        self.keep("mode", PAUSED)

    def enter(self, op: Op) -> None:
        """Evaluate once what decides the course of a branch or a loop."""
        if op.code is not Opcode.WHILE:
            first = self.recall(op.args[0])
            self.keep(op, self.call(syntax.start if op.is_loop else bool, first))
        if op.is_loop:
            self.move(op.regions[0].params[1:], op.args[1:])

    def branch(self, op: Op) -> None:
        def arm(block: Block) -> None:
            self.rewrite(block)
            self.in_mode(RUNNING, partial(self.move, op.results, block.yields))

        self.choose(self.recall(op), *(partial(arm, block) for block in op.regions))

    def loop(self, op: Op) -> None:
        (body,) = op.regions

        def fetch() -> None:
            item = Var()

            def take() -> list[Value]:
                self.keep(body.params[0], item)
                self.keep("mode", RUNNING)
                return [Const(True)]

            self.keep("mode", LEAVING_LOOP)
            self.nest(Opcode.FOR, [self.recall(op)], [self.region(take, Block([item]))], 0)

        def end_trip() -> None:
            stop = self.recall(body.yields[0])
            self.move(body.params[1:], body.yields[1:])
            self.choose(stop, partial(self.keep, "mode", LEAVING_LOOP))

        def trip() -> list[Value]:
            if op.code is Opcode.FOR:
                self.in_mode(RUNNING, fetch)
            self.rewrite(body)
            self.in_mode(RUNNING, end_trip)
            return [self.call(operator.ne, self.recall("mode"), RUNNING)]

        def leave() -> None:
            self.keep("mode", RUNNING)
            self.move(op.results, body.params[1:])

        self.nest(Opcode.WHILE, [Const(None)], [self.region(trip, Block([Var()]))], 0)
        self.in_mode(LEAVING_LOOP, leave)


@cache
def resumable(generator: Function) -> Function:
    """A function of the generator's state, which says whether it has put a new item there."""
    code = _Rewriter(generator)
    code.keep("mode", code.recall("next"))
    code.keep("next", FINISHED)  # unless it pauses again
    code.rewrite(generator.body)
    code.block.yields = [code.call(operator.eq, code.recall("mode"), PAUSED)]
    signature = Signature([Parameter("state", Parameter.POSITIONAL_ONLY)])
    return Function(f"advance_{generator.name}", code.block, generator.span, signature)
