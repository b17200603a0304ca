"""Questions that a definition may ask about a function, which are answered when it is compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from s2s.helpers import checks, shadows
from s2s.ir import syntax
from s2s.ir.nodes import Const, Op, Value, constant, functions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import LATE
from s2s.passes.nested.calls import Key, Settings
from s2s.passes.nested.inner import outline, specialise_inner
from s2s.passes.specialise.core import Specialiser, intrinsic


def is_repeatable(function: Any, wrt: Any, /, *args: Any) -> bool:
    """Whether nobody could tell if the call were made a second time."""
    return False


def is_readable(function: Any, wrt: Any, /, *args: Any) -> bool:
    """Whether all the code that a derivative passes through is known before it runs."""
    return False


def is_vectorised(function: Any, wrt: Any, /, *args: Any) -> bool:
    """Whether the function has no loops and no recursion."""
    return False


def _shows(op: Op) -> bool:
    """Whether running the operation can be seen from outside, other than by its failing."""
    prim = op.prim
    if prim is None:
        return False
    if prim.writes:
        return any(site.shared for site in op.args[0].type.sites)
    guards = prim.function in (syntax.throw, shadows.check_unshared, *vars(checks).values())
    return prim.unseen or prim.effect and not guards


def _is_late(op: Op) -> bool:
    return op.prim is not None and op.prim.derivative == LATE


def _answer(question: Any, against: Callable[[Op], bool]) -> None:
    @intrinsic(question)
    def answer(s: Specialiser, function: Value, wrt: Value, /, *args: Value) -> Value:
        types: dict[Key, Any] = {k: arg.type for k, arg in enumerate(args)}
        key = constant(wrt), *(outline(t, {}) for t in (function.type, *types.values()))
        if key not in s.notes.nested:
            settings, labels = Settings("vjp", constant(wrt)), {k: f"x{k}" for k in types}
            s.notes.nested[key] = specialise_inner(s, settings, function.type, types, labels)[1]
        ops = (op for part in functions(s.notes.nested[key]) for op in walk(part.body))
        return Const(not any(map(against, ops)))


_answer(is_repeatable, _shows)
_answer(is_readable, _is_late)
_answer(is_vectorised, lambda op: op.is_loop or op.code is Opcode.INVOKE)
