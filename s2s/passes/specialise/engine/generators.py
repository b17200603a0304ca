"""A loop over a generator becomes the generator's code, with the loop's body at each `yield`.

The loop's carried values travel through the generator as one hidden tuple. A generator that is
used in any other way stays a real one, or becomes a `Resumable` if a derivative passes through it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from s2s.environment.jitted import Jit
from s2s.frontend.resumable import RUNNING, parameter_key, resumable
from s2s.helpers.iterators import Resumable
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Const, Function, Op, Value
from s2s.ir.opcodes import Opcode
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.engine.contents import make_dict, make_record
from s2s.passes.specialise.engine.specialiser import is_own
from s2s.passes.specialise.engine.state import Frame
from s2s.rules.iteration import by_position

HANDLERS = Handlers()
MAX_NESTING = 8


class Suspended(NamedTuple):
    """A call of a generator function, which has not started."""

    function: Function
    scope: Any
    values: Sequence[Value]
    jit: Jit | None


class Consumer(NamedTuple):
    initial: Value
    receive: Callable[[Value, Value], list[Value]]  # from an item and the state to [stop, state]


def suspend(
    s: Specialiser, suspended: Suspended, callee: Value, args: Sequence[Value], names: Names
) -> Value:
    key = s.key()
    why = s.message(
        "a generator of differentiated values is kept, or used more than once",
        "Loop over it where it is made, or turn it into a list.",
    )
    real = key in s.facts.stateful
    varied = s.facts.following or any(value.type.varied for value in (callee, *args))
    # A real generator would hide the types of a sequence's items.
    if real and (varied or suspended.scope is by_position):
        return _as_resumable(s, suspended)
    result = s.opaque(syntax.call, [callee, *args], (None, *names), why=why, unseen=real)
    result.type = result.type._replace(kinds=ty.FOREIGN, numbers=0)
    if not real:
        s.cannot_raise(result)  # nothing runs yet
        s.shortcuts.iterators[result], s.shortcuts.generators[result] = (key, s.at.loops), suspended
    return result


def _as_resumable(s: Specialiser, suspended: Suspended) -> Value:
    function, scope, values, _ = suspended
    state = {parameter_key(k): value for k, value in enumerate(values)} | {"next": Const(RUNNING)}
    advance = Op(Opcode.CLOSURE, payload=resumable(function))
    with s.entering(replace(s.frame, scope=scope)):
        (closure,) = s.handlers.operations[advance.code](s, advance)
    return make_record(s, Resumable, {"advance": closure, "state": make_dict(s, state)})


def can_drive(s: Specialiser, iterable: Value) -> bool:
    return iterable in s.shortcuts.generators and s.shortcuts.iterators[iterable][1] == s.at.loops


def drive(s: Specialiser, loop: Op, iterable: Value, initial: Sequence[Value]) -> list[Value]:
    """Specialise a loop over a generator."""
    (body,), outer = loop.regions, s.frame
    function, scope, values, jit = s.shortcuts.generators[iterable]
    s.shortcuts.opened.append(iterable)
    if sum(frame.function is function for frame in outer.callers()) >= MAX_NESTING:
        s.refuse("a generator calls itself", "Build a list and return it.")

    def unpacked(state: Value) -> list[Value]:
        types = state.type.items or ()
        return [
            s.call(operator.getitem, state, k) if t.kinds else UNBOUND for k, t in enumerate(types)
        ]

    def receive(item: Value, state: Value) -> list[Value]:
        with s.entering(replace(outer, path=s.key())):
            outer.env.update(zip(body.params, [item, *unpacked(state)]))
            stop, *carried = s.run(body)
        return [stop, make_tuple(s, carried)]

    frame = Frame(s.key(), function, scope, outer, is_own(scope), outer.rule, depth=outer.depth + 1)
    frame.env.update(zip(function.body.params, values))
    frame.consumer, frame.jit = Consumer(make_tuple(s, initial), receive), jit
    with s.entering(frame):
        (final,) = s.run(function.body)
    return unpacked(final)


@HANDLERS.operation(Opcode.START)
def _start(s: Specialiser, op: Op) -> list[Value]:
    return [s.frame.consumer.initial if s.frame.consumer else NONE]


@HANDLERS.operation(Opcode.YIELD)
def _yield(s: Specialiser, op: Op, item: Value, state: Value) -> list[Value]:
    if s.frame.consumer:
        return s.frame.consumer.receive(item, state)
    s.opaque(syntax.produce, [item], unseen=True)
    return [Const(False), state]
