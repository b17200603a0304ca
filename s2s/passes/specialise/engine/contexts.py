"""`with` on a function under `contextlib.contextmanager` becomes that function's code.

    with scaled(x) as y:        ->        try:
        total = y @ y                         y = 2 * x
                                              total = y @ y
                                          finally: ...

The block stands in place of the `yield`, as the body of a loop over a generator does.
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from s2s.frontend.lower import lower
from s2s.ir.nodes import UNBOUND, Const, Op, Value
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Link
from s2s.passes.specialise.engine import Handlers, Names, Specialiser, branches
from s2s.passes.specialise.engine.binding import bind
from s2s.passes.specialise.engine.functions import live_default
from s2s.passes.specialise.engine.generators import Consumer
from s2s.passes.specialise.engine.state import Frame

HANDLERS = Handlers()
_WRAPPER = contextlib.contextmanager(iter).__code__


def _is_manager(function: Any) -> bool:
    return getattr(function, "__code__", None) is _WRAPPER


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if not (_is_manager(function) and any(arg.type.varied for arg in args)):
        return None
    return s.cannot_raise(s.opaque(function, args, names))  # nothing runs yet


@HANDLERS.operation(Opcode.WITH)
def _with(s: Specialiser, op: Op, manager: Value) -> list[Value]:
    made = s.producer(manager)
    if not (made and _is_manager(made.function) and manager.type.varied):
        return branches.with_manager(s, op, manager)
    live = s.world.read(Link(made.function, "attribute", "__wrapped__"))[1]
    function, (body,), outer = lower(live, yields_anywhere=True), op.regions, s.frame
    values = bind(s, function, made.args, made.keywords(), partial(live_default, s, live))

    def receive(entered: Value, _: Value) -> list[Value]:
        with s.entering(replace(outer, path=s.key())):
            outer.env[body.params[0]] = entered
            return [Const(False), branches.make_tuple(s, [Const(True), *s.run(body)])]

    frame = Frame(s.key(), function, live, outer, depth=outer.depth + 1)
    frame.env.update(zip(function.body.params, values))
    unfinished = branches.make_tuple(s, [Const(False), *[UNBOUND] * len(op.results)])
    frame.consumer = Consumer(unfinished, receive)
    with s.entering(frame):
        (final,) = s.run(function.body)
    finished, *results = (
        s.call(operator.getitem, final, k) if t.kinds else UNBOUND
        for k, t in enumerate(final.type.items or ())
    )
    branches.choose(s, finished, lambda: finished, partial(s.refuse, *branches.SWALLOWED))
    return results


HANDLERS.interceptors.append(_intercept)
