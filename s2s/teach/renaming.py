"""Gives temporaries the names that a student knows them by.

    if c:                            if c:
      t1 = mul x, x                    s = mul x, x
      s = t1                  ->     ...
    ...                              f = mul 2, s
    t3 = mul 2, s

The result takes the function's name, and what a branch computes for a variable takes that
variable's name. The generated code on the page is written afterwards, so it has the same names.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable

from s2s.errors import Span
from s2s.helpers import checks
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Value, Var, blocks, defined, definitions, functions, walk
from s2s.ir.opcodes import Opcode
from s2s.passes.specialise import Inlined


def result_name(function: Function) -> str:
    """The function's name, unless it is a lambda or has a variable of that name."""
    taken = {var.name for block in blocks(function.body) for var in defined(block)}
    return (
        function.name if function.name.isidentifier() and function.name not in taken else "result"
    )


def _is_made_up(value: Value, op: Op | None) -> bool:
    """Whether the compiler, and not the user, named the result of an operation."""
    if not isinstance(value, Var) or op is None or not value.type.varied:
        return False
    if op.code is Opcode.IF and value.name in (None, "result"):
        return value.type.only(ty.NUMERIC)
    return is_temporary(value.name or "", op.span)


def is_temporary(name: str, span: Span | None) -> bool:
    words = re.findall(r"\w+", span.statement) if span else []
    return bool(re.fullmatch(r"t\d+", name)) and name not in words


def _rename(value: Value, op: Op | None, name: str | None) -> None:
    if isinstance(value, Var) and name and _is_made_up(value, op):
        value.name, value.keep = name, True


def rename(primal: Function, name: str, calls: Iterable[Inlined] = ()) -> None:
    """`name` is for the result."""
    defs = definitions(primal.body)
    (result,) = primal.body.yields
    if result in defs and defs[result].function is checks.as_scalar:
        result = defs[result].args[0]
    made = defs.get(result)
    if made and made.function is syntax.make_tuple:
        for k, item in enumerate(made.args):
            _rename(item, defs.get(item), f"{name}_{k}")
    else:
        _rename(result, made, name)
    for call in calls:
        last = call.ops[-1]
        for value in last.results if last.code is Opcode.IF else ():
            if value.name == "result" and call.function.name.isidentifier():
                _rename(value, last, call.function.name)
    for function in functions(primal):
        _name_branches(function)


def _name_branches(function: Function) -> None:
    taken = {var.name for block in blocks(function.body) for var in defined(block)}
    numbers = [int(name[1:]) for name in taken if name and re.fullmatch(r"t\d+", name)]
    unused = (f"t{k}" for k in itertools.count(max(numbers, default=0) + 1))
    for op in walk(function.body):
        for k, result in enumerate(op.results if op.code is Opcode.IF else ()):
            if result.name is None and _is_made_up(result, op):
                _rename(result, op, next(unused))
            for arm in op.regions:
                inner = next((own for own in arm.ops if arm.yields[k] in own.results), None)
                _rename(arm.yields[k], inner, result.name)
