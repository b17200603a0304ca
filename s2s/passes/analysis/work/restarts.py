"""Finds where a running derivative may be dropped, to start again as machine code."""

from __future__ import annotations

import numpy as np

from s2s.helpers import checks
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, constant, definitions, functions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import has_effect, writes


def _uses_up(iterable: Value, defs: dict[Value, Op]) -> bool:
    """Whether a loop over the value may advance an iterator that outlives the call."""
    made = defs.get(iterable)
    if made and made.applies(zip, enumerate, reversed):
        return any(_uses_up(arg, defs) for arg in made.args)
    return bool(iterable.type.kinds & ty.FOREIGN)


def _is_final(op: Op, defs: dict[Value, Op]) -> bool:
    """Whether there is no going back once the operation itself has begun."""
    if op.code is Opcode.TRY:  # its handler must not see the exception that drops the call
        caught = constant(op.args[0])
        classes = caught if isinstance(caught, tuple) else (caught,)
        return not all(isinstance(cls, type) and issubclass(cls, Exception) for cls in classes)
    if op.code is Opcode.WITH:
        return op.args[0] not in defs or not defs[op.args[0]].applies(np.errstate)
    if op.code is Opcode.FOR:
        return _uses_up(op.args[0], defs)
    if op.code in (Opcode.SECTION, Opcode.INVOKE) or op.applies(syntax.throw, np.errstate):
        return False
    only_checks = getattr(op.function, "__module__", None) == checks.__name__
    return has_effect(op) and not only_checks or any(site.shared for site in writes(op))


def _reached(ops: list[Op]) -> list[Function]:
    """A function that holds the operations, and those that it calls."""
    return functions(Function("", Block(ops=ops)))


def restartable(entry: Function) -> set[Op | Function]:
    """The loops and functions that run only before the first print, draw or unknown call."""
    ops, every = entry.body.ops, functions(entry)
    defs = {var: op for f in every for var, op in definitions(f.body).items()}
    final = {f for f in every[1:] if any(_is_final(op, defs) for op in walk(f.body))}

    def ends_it(op: Op) -> bool:
        own, *called = _reached([op])
        return bool(final.intersection(called)) or any(_is_final(o, defs) for o in walk(own.body))

    def parts(ops: list[Op]) -> set[Op | Function]:
        reached = _reached(ops)
        return {*reached, *(op for f in reached for op in walk(f.body) if op.is_loop)}

    end = next((k for k, op in enumerate(ops) if ends_it(op)), len(ops))
    # A pullback may run at any later time.
    pullbacks = [op for f in every for op in walk(f.body) if op.code is Opcode.PULLBACK]
    return parts(ops[:end]) - parts(ops[end:] + pullbacks)
