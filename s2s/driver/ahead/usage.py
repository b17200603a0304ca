"""Works out what a function's parameters are from how it uses them, when nothing else says."""

from __future__ import annotations

import enum
import inspect
import operator
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from s2s.helpers.checks import as_scalar
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Value, constant, functions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, ELEMENTWISE, Primitive
from s2s.rules.registry import lookup


class Use(enum.Enum):
    """What a parameter is."""

    SCALAR = "a real number"
    REAL = "a real number or array"
    DICT = "a dict of real numbers and arrays"
    RECORD = "an object with real fields"
    OTHER = "a count, an index, a shape, a callable or a switch"
    # Only an annotation or an option says that it is one of these.
    INTEGER = "an integer"
    COMPLEX = "a complex number"
    ARRAY = "an array of a given dtype"
    LIST = "a list of real numbers and arrays"
    TUPLE = "a tuple of real numbers and arrays"
    STATIC = "one given value"


# The names that NumPy gives to parameters that take integers.
_COUNTS = {"shape", "axis", "axes", "num", "N", "M", "n", "k", "reps", "repeats", "indices", "size"}
_METHODS_OF_COUNTS = ("reshape", "sum", "mean", "max", "min")
_DICT_METHODS = ("items", "values", "keys", "get")
# If the result of one of these is a count, then so are its arguments.
_EXACT: tuple[Any, ...] = (
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.neg),
    *(operator.iadd, operator.isub, syntax.make_tuple, syntax.make_list, slice, min, max),
)
_INDEXING = (
    *(operator.getitem, operator.setitem),
    *(syntax.read, syntax.write, syntax.write_add, np.add.at),
)
_IDENTITY = (operator.is_, operator.is_not)
_EQUALITY = (operator.eq, operator.ne, syntax.is_in, syntax.not_in)

Sources = dict[Value, list[Value]]  # from a value to those that it is made from


def is_elementwise(function: Any) -> bool:
    if getattr(function, "__module__", None) == "_operator":
        return function not in (*_INDEXING, *_IDENTITY, operator.matmul, operator.imatmul)
    if isinstance(function, np.ufunc) and not function.signature:
        return True
    rule = lookup(function)
    return isinstance(rule, Primitive) and rule.derivative == ELEMENTWISE


def takes_scalars(function: Any) -> bool:
    if getattr(function, "__module__", None) == "math":
        return function.__name__ not in ("fsum", "prod", "dist", "sumprod")
    return function in (as_scalar, float, int)


def carried(loop: Op) -> Iterable[tuple[Value, Value, Value, Value]]:
    """Each variable of a loop: before it, at the start of a trip, at the end of one, and after."""
    (body,) = loop.regions
    return zip(loop.args[1:], body.params[1:], body.yields[1:], loop.results)


def _numpy_parameters(function: Any) -> list[str]:
    if "numpy" not in str(getattr(function, "__module__", "")):
        return []
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []


def _count_arguments(op: Op) -> Iterable[Value]:
    """The arguments that must be integers."""
    function, args = op.function, op.args
    repeats_a_list = function is operator.mul and any(arg.type.only(ty.LIST) for arg in args)
    if function is range or repeats_a_list:
        return args
    if function in (operator.index, np.zeros, np.ones, np.empty, np.eye):
        return args[:1]
    if function in _INDEXING or function is syntax.repeat:
        return args[1:2]
    if function is syntax.call_method:
        return args[2:] if constant(args[1]) in _METHODS_OF_COUNTS else ()
    by_position = dict(enumerate(_numpy_parameters(function)))
    names = [keyword or by_position.get(k) for k, keyword in enumerate(op.keywords())]
    return [arg for arg, name in zip(args, names) if name in _COUNTS]


def _only_shows(op: Op) -> bool:
    """Whether it prints or formats its arguments, which says nothing of their shapes."""
    prints = op.prim and op.prim.derivative == DISCRETE and op.prim.effect
    return bool(prints) or op.function is syntax.text


class _Uses:
    """The values that are used in each way, and what every value is made from."""

    def __init__(self, entry: Function) -> None:
        self.same: Sources = defaultdict(list)  # unchanged
        self.exact: Sources = defaultdict(list)  # by integer arithmetic
        self.each: Sources = defaultdict(list)  # element by element
        self.counts: list[Value] = []
        self.scalars: list[Value] = []
        self.arrays: list[Value] = []  # may be arrays, for all that their use shows
        self.dicts: list[Value] = []
        self.records: list[Value] = []
        self.others: list[Value] = []
        for function in functions(entry):
            for op in walk(function.body):
                self.note(op)

    def note(self, op: Op) -> None:
        if op.is_loop:
            for start, param, end, result in carried(op):
                self.same[result].append(param)
                self.same[param] += [start, end]
            self.arrays.append(op.args[0])
        elif op.regions or op.code is Opcode.REQUIRE:
            for k, result in enumerate(op.results):
                self.same[result] += [region.yields[k] for region in op.regions]
            if op.code in (Opcode.IF, Opcode.REQUIRE):
                self.scalars += op.args
        elif op.code is Opcode.INVOKE:
            self.same[op.result] += op.callee.body.yields
            for param, arg in zip(op.callee.body.params, op.args):
                self.same[param].append(arg)
        elif op.prim:
            self.note_objects(op.function, op.args)
            self.note_numbers(op)

    def note_objects(self, function: Any, args: list[Value]) -> None:
        key = constant(args[1]) if len(args) > 1 else None
        if function is syntax.call or function in _IDENTITY:
            self.others += args[:1]
        elif function in _EQUALITY:
            if any(t.only(ty.STRING) for arg in args for t in (arg.type, *arg.type.parts())):
                self.others += args
        elif function is operator.getitem and type(key) is str:
            self.dicts.append(args[0])
        elif function in (getattr, syntax.call_method) and not hasattr(np.ndarray, str(key)):
            if key in _DICT_METHODS:
                self.dicts.append(args[0])
            elif function is getattr:
                self.records.append(args[0])
            else:
                self.others.append(args[0])

    def note_numbers(self, op: Op) -> None:
        function, args = op.function, op.args
        self.counts += _count_arguments(op)
        if function in _EXACT:
            self.exact[op.result] += args
        if takes_scalars(function):
            self.scalars += args
        elif is_elementwise(function) or (function in (min, max) and len(args) > 1):
            self.each[op.result] += args
        elif not _only_shows(op):
            self.arrays += args

    def behind(self, values: list[Value], *through: Sources) -> set[Value]:
        """The values, and those that they are made from unchanged or in one of these ways."""
        seen, pending = set(), list(values)
        while pending:
            value = pending.pop()
            if value not in seen:
                seen.add(value)
                for sources in (self.same, *through):
                    pending += sources.get(value, ())
        return seen


def classify(probe: Function) -> list[Use]:
    """The use of each parameter of a function that was specialised knowing nothing.

    A gradient's result is a scalar, and so is the argument of a `math` function. A parameter that
    reaches only such places, through elementwise operations alone, is a scalar too.
    """
    uses = _Uses(probe)
    found = {
        Use.OTHER: uses.behind(uses.counts, uses.exact) | uses.behind(uses.others),
        Use.DICT: uses.behind(uses.dicts),
        Use.RECORD: uses.behind(uses.records),
        Use.SCALAR: uses.behind(uses.scalars, uses.each) - uses.behind(uses.arrays, uses.each),
    }
    return [next((use for use in found if p in found[use]), Use.REAL) for p in probe.body.params]
