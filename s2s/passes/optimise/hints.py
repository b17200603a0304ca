"""Names the model's temporaries after what they hold.

    %1 = read x, i                 x_i = read x, i
    %2 = sin angle         ->      sin_angle = sin angle

The name is used only if the output needs a variable for the value. One that is read once is still
written inside the expression that reads it.
"""

from __future__ import annotations

import operator

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Temporary, Value, Var, constant, definitions, walk
from s2s.ir.primitive import COMPARISONS

MAX_LENGTH = 20


def _word(value: Value) -> str | None:
    if isinstance(value, Var):
        return value.name if value.keep or value.type.is_integer else None
    number = constant(value)
    return str(number) if type(number) is int and number >= 0 else None


def _suggestion(op: Op, defs: dict[Value, Op]) -> str | None:
    if op.prim is None or not op.args or not isinstance(op.args[0], Var):
        return None
    subject = _word(op.args[0])
    if op.function in (syntax.read, operator.getitem):
        made = defs.get(op.args[1])
        parts = made.args if made and made.function is syntax.make_tuple else op.args[1:]
        words = [_word(part) for part in parts]
        return f"{subject}_{''.join(map(str, words))}" if subject and all(words) else None
    if _is_squared(op):
        return subject and f"{subject}_squared"
    if op.applies(*COMPARISONS) and op.result.type.kinds & ty.ARRAY:
        return "mask"
    home = getattr(op.function, "__module__", None) or "numpy"
    unary = op.keywords().count(None) == 1 and home.startswith(("math", "numpy", "scipy"))
    if not unary or op.prim.view or op.prim.like:
        return None
    return f"{op.prim.name.replace('absolute', 'abs')}_{subject}" if subject else None


def _role(op: Op, user: Op | None) -> str | None:
    """A name for what the value is to the last operation that reads it."""
    if user and user.function is syntax.read and op.function is syntax.make_tuple:
        return "index"
    if user is None or user.args[0] is not op.result:
        return None
    if op.function is operator.sub and (user.function is np.square or _is_squared(user)):
        return "error" if op.result.type.kinds & ty.ARRAY else None
    return "terms" if user.applies(np.sum, np.mean) and op.prim and not op.prim.view else None


def _is_squared(op: Op) -> bool:
    return op.function is operator.pow and constant(op.args[1]) == 2


def suggest_names(function: Function) -> None:
    defs = definitions(function.body)
    users = {arg: op for op in walk(function.body) for arg in op.args}
    for op in walk(function.body):
        unnamed = len(op.results) == 1 and op.result.name is None
        if unnamed and op.result not in function.body.yields:
            name = _suggestion(op, defs) or _role(op, users.get(op.result))
            op.result.name = Temporary(name) if name and len(name) <= MAX_LENGTH else None
