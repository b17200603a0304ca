"""Works out what a function's parameters are from how it uses them, when nothing else says."""

from __future__ import annotations

import enum
import inspect
import math
import operator
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Value, constant, functions, walk
from s2s.ir.primitive import DISCRETE, ELEMENTWISE, Primitive
from s2s.rules.registry import lookup
from s2s.templates.checks import as_scalar


class Use(enum.Enum):
    SCALAR = "a real number"
    REAL = "a real number or array"
    DICT = "a dict of real numbers and arrays"
    RECORD = "an object with real fields"
    OTHER = "a count, an index, a shape, a callable or a switch"


_COUNTS = {"shape", "axis", "axes", "num", "N", "M", "n", "k", "reps", "repeats", "indices", "size"}
_EXACT = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.neg)
_EXACT += (operator.iadd, operator.isub, syntax.make_tuple, syntax.make_list, slice, min, max)  # type: ignore[assignment]
_INDEXING = (
    operator.getitem,
    operator.setitem,
    syntax.read,
    syntax.write,
    syntax.write_add,
    np.add.at,
)


def is_elementwise(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    if getattr(function, "__module__", None) == "_operator":
        return function not in _INDEXING and "matmul" not in name and name not in ("is_", "is_not")
    rule = lookup(function)
    ufunc = isinstance(function, np.ufunc) and not function.signature
    return ufunc or isinstance(rule, Primitive) and rule.derivative == ELEMENTWISE


def takes_scalars(function: Any) -> bool:
    of_math = getattr(function, "__module__", None) == "math"
    sequences = (math.fsum, math.prod, math.dist, getattr(math, "sumprod", None))
    return function in (as_scalar, float, int) or of_math and function not in sequences


def _count_arguments(op: Op) -> Iterable[Value]:
    """The arguments that must be integers."""
    function = op.function
    if function in (range, operator.index, np.zeros, np.ones, np.empty, np.eye):
        return op.args if function is range else op.args[:1]
    if function in _INDEXING or function is syntax.repeat:
        return op.args[1:2]
    if function is syntax.call_method:
        return (
            op.args[2:] if constant(op.args[1]) in ("reshape", "sum", "mean", "max", "min") else ()
        )
    if function is operator.mul and any(arg.type.only(ty.LIST) for arg in op.args):
        return op.args
    try:
        names = (
            list(inspect.signature(function).parameters)
            if "numpy" in str(getattr(function, "__module__", ""))
            else []
        )
    except (TypeError, ValueError):
        names = []
    named = [
        keyword or (names[k] if k < len(names) else "") for k, keyword in enumerate(op.keywords())
    ]
    return [arg for arg, name in zip(op.args, named) if name in _COUNTS]


class _Uses:
    def __init__(self, entry: Function) -> None:
        # Each leads from a value to those that it is made from: unchanged, by integer
        # arithmetic, or element by element.
        self.same, self.exact, self.each = (defaultdict(list) for _ in range(3))  # type: ignore[var-annotated]
        self.found: dict[Any, list[Value]] = defaultdict(list)
        for function in functions(entry):
            for op in walk(function.body):
                self.note(op)

    def note(self, op: Op) -> None:
        found, args, function = self.found, op.args, op.function
        if op.is_loop:
            (body,) = op.regions
            for start, param, end, result in zip(
                args[1:], body.params[1:], body.yields[1:], op.results
            ):
                self.same[result].append(param)
                self.same[param] += [start, end]
            found["array"].append(args[0])
        elif op.regions or op.code == "require":
            for k, result in enumerate(op.results):
                self.same[result] += [region.yields[k] for region in op.regions]
            found["scalar"] += args if op.code in ("if", "require") else ()
        elif op.code == "invoke":
            self.same[op.result] += op.attr.body.yields
            for param, arg in zip(op.attr.body.params, args):
                self.same[param].append(arg)
        elif op.prim:
            self.note_call(op, function, args)

    def note_call(self, op: Op, function: Any, args: list[Value]) -> None:
        found, key = self.found, constant(args[1]) if len(args) > 1 else None
        found["count"] += _count_arguments(op)
        if function in _EXACT:
            self.exact[op.result] += args
        if function is syntax.call or function in (operator.is_, operator.is_not):
            found["other"] += args[:1]
        elif function in (operator.eq, operator.ne, syntax.is_in, syntax.not_in):
            textual = any(t.only(ty.STRING) for arg in args for t in (arg.type, *arg.type.parts()))
            found["other"] += args if textual else ()
        elif function is operator.getitem and type(key) is str:
            found["dict"].append(args[0])
        elif function in (getattr, syntax.call_method) and not hasattr(np.ndarray, str(key)):
            mapping = key in ("items", "values", "keys", "get")
            found["dict" if mapping else "record" if function is getattr else "other"].append(
                args[0]
            )
        if takes_scalars(function):
            found["scalar"] += args
        elif is_elementwise(function) or function in (min, max) and len(args) > 1:
            self.each[op.result] += args
        elif (
            not (op.prim and op.prim.derivative == DISCRETE and op.prim.effect)
            and function is not syntax.text
        ):
            found["array"] += args

    def sources(self, use: str, *edges: dict[Value, list[Value]]) -> set[Value]:
        seen, pending = set(), list(self.found[use])
        while pending:
            value = pending.pop()
            if value not in seen:
                seen.add(value)
                pending += [
                    source for table in (self.same, *edges) for source in table.get(value, ())
                ]
        return seen


def classify(probe: Function) -> list[Use]:
    """For each parameter of a function that was specialised knowing nothing.

    A gradient's result is a scalar, and so is the argument of a `math` function. A parameter that
    reaches only such places, through elementwise operations alone, is a scalar too.
    """
    uses = _Uses(probe)
    table = [
        (Use.OTHER, uses.sources("count", uses.exact) | uses.sources("other")),
        (Use.DICT, uses.sources("dict")),
        (Use.RECORD, uses.sources("record")),
        (Use.SCALAR, uses.sources("scalar", uses.each) - uses.sources("array", uses.each)),
    ]
    return [next((use for use, found in table if p in found), Use.REAL) for p in probe.body.params]
