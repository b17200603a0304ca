"""Specialises method calls, by what is known of the receiver."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from s2s.environment.observe import MISSING
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value
from s2s.ir.opcodes import Opcode
from s2s.ir.types import Known
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.arguments import expand
from s2s.passes.specialise.engine.branches import by_class, by_kind, by_option
from s2s.passes.specialise.numpy import folding
from s2s.passes.specialise.numpy.arrays import as_operand
from s2s.passes.specialise.numpy.purity import home_of
from s2s.passes.specialise.python import sparse
from s2s.passes.specialise.python.attributes import (
    Super,
    attribute,
    check_present,
    fail_if_absent,
    member,
)
from s2s.passes.specialise.python.draws import write_draw
from s2s.passes.specialise.python.following import source_of
from s2s.passes.specialise.python.unknown import call_unknown, format_text, report
from s2s.rules.registry import array_method, lookup

HANDLERS = Handlers()

_TEXT_METHODS = frozenset(
    {"format", "join", "lower", "upper", "title", "capitalize", "strip", "lstrip", "rstrip"}
    | {"replace", "ljust", "rjust", "center"}
)
_READ_ONLY_METHODS = frozenset(
    {"index", "count", "keys", "values", "items", "get", "copy", "astype", "tolist", "item"}
    | {"flatten", "reshape", "is_integer"}
)


def _is_random_generator(s: Specialiser, value: Value) -> bool:
    """What one draws is new, and no alias of the generator."""
    made = s.producer(value)
    foreign = bool(value.type.kinds & ty.FOREIGN)
    return foreign and home_of(value.type.cls or made and made.function) == "random"


def _has_rule(s: Specialiser, function: Any) -> bool:
    return function is not None and bool(
        Known(function) in s.handlers.functions or lookup(function)
    )


def _class_method(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names
) -> Value | None:
    """A library's class method is a new object at each reading, so its function has the rule."""
    bound = isinstance(function, MethodType) and isinstance(function.__self__, type)
    if not (bound and any(arg.type.varied for arg in args) and lookup(function.__func__)):
        return None
    return s.call_with(function.__func__, [Const(function.__self__), *args], (None, *names))


HANDLERS.interceptors.append(_class_method)


@HANDLERS.operation(Opcode.METHOD)
def _method(s: Specialiser, op: Op, receiver: Value, *given: Value) -> list[Value]:
    args, names = expand(s, given, op.keywords()[1:])
    return [_MethodCall(s, receiver, op.label, args, names).resolve()]


@dataclass
class _MethodCall:
    """Each way of resolving the call gives None if it does not apply."""

    s: Specialiser
    receiver: Value
    name: str
    args: Sequence[Value]
    names: Names

    @property
    def varied(self) -> bool:
        return any(value.type.varied for value in (self.receiver, *self.args))

    def resolve(self) -> Value:
        if not self.receiver.type.kinds:
            return self.s.call(bool, self.receiver)  # which raises: the variable has no value
        return (
            self.of_text()
            or self.of_every_object()
            or self.of_named_tuple()
            or self.of_known_class()
            or sparse.method(self.s, self.receiver, self.name, self.args, self.names)
            or self.of_library_object()
            or self.of_container()
            or self.of_array()
            or self.as_it_stands()
        )

    def on(self, receiver: Value) -> Value:
        return replace(self, receiver=receiver).resolve()

    def through(self, function: Any, first: Value | None = None) -> Value:
        args = [first or self.receiver, *self.args]
        return self.s.call_with(function, args, (None, *self.names))

    def spelled_out(self) -> tuple[Any, list[Value], Names]:
        args = [self.receiver, Const(self.name), *self.args]
        return syntax.call_method, args, (None, None, *self.names)

    def of_text(self) -> Value | None:
        s, name = self.s, self.name
        if not self.receiver.type.only(ty.STRING):
            return None
        method = None if any(self.names) else getattr(str, name, None)
        if folded := folding.evaluate(s, method, [self.receiver, *self.args]):
            return folded
        if name in _TEXT_METHODS:
            return format_text(s, *self.spelled_out())
        return s.opaque(*self.spelled_out())

    def of_every_object(self) -> Value | None:
        """`obj.__setattr__(name, value)` and its kin, where the class has none of its own."""
        s, t = self.s, self.receiver.type
        hook = t.only(ty.RECORD) and t.cls and member(s, t.cls, "__getattribute__")
        if isinstance(hook, FunctionType) and not self.name.startswith("__"):
            return s.call_with(s.call(getattr, self.receiver, self.name), self.args, self.names)
        function = {"__getattribute__": getattr, "__setattr__": setattr}.get(self.name)
        inherited = function and t.only(ty.RECORD) and t.cls
        if inherited and member(s, t.cls, self.name) is vars(object)[self.name]:
            return self.through(function)
        return None

    def of_named_tuple(self) -> Value | None:
        s, t = self.s, self.receiver.type
        if t.only(ty.TUPLE) and ty.is_mixed(t.cls):
            return by_class(s, self.receiver, self.on)
        generated = self.name in ("_replace", "_asdict") and None not in self.names
        if not (t.only(ty.TUPLE) and t.cls and generated):
            return None
        fields = {key: attribute(s, self.receiver, Const(key)) for key in t.cls._fields}
        fields.update(zip(self.names, self.args))
        return s.call(t.cls if self.name == "_replace" else dict, **fields)

    def of_known_class(self) -> Value | None:
        s, t, name = self.s, self.receiver.type, self.name
        code = t.only(ty.CODE) and (t.known or isinstance(t.cls, Super))
        instance = t.only(ty.RECORD | ty.TUPLE | ty.NONE) and t.cls
        # Python looks for special methods on the class alone.
        if code or instance and not (name.startswith("__") and member(s, t.cls, name) is MISSING):
            return s.call_with(attribute(s, self.receiver, Const(name)), self.args, self.names)
        if t.options and self.varied:
            return by_option(s, self.receiver, self.on, self.as_it_stands)
        return None

    def of_library_object(self) -> Value | None:
        s, t = self.s, self.receiver.type
        if isinstance(t.cls, type) and issubclass(t.cls, logging.Logger | logging.LoggerAdapter):
            return report(s, *self.spelled_out())
        draws = _is_random_generator(s, self.receiver)
        if draws and not self.varied and "out" not in self.names:
            return write_draw(s, *self.spelled_out())
        function = getattr(np.random.Generator if draws else t.cls, self.name, None)
        if (draws or t.only(ty.FOREIGN)) and _has_rule(s, function):
            return self.through(function)
        if t.only(ty.FOREIGN) and self.varied and source_of(member(s, t.cls or object, self.name)):
            return self.through(function)
        return self.as_it_stands() if t.kinds & ty.FOREIGN and not self.varied else None

    def of_container(self) -> Value | None:
        t = self.receiver.type
        for kind, cls in ((ty.LIST, list), (ty.DICT, dict)):
            function = getattr(cls, self.name, None)
            if t.kinds & kind and _has_rule(self.s, function) and not t.refusal:
                if t.only(kind | ty.NONE):
                    return self.through(function)
                return by_kind(
                    self.s, self.receiver, kind, partial(self.through, function), self.on
                )
        return None

    def of_array(self) -> Value | None:
        t, function = self.receiver.type, array_method(self.name)
        numeric = t.only(ty.NUMERIC | ty.NONE) or self.varied and t.kinds & ty.NUMERIC
        if function is None or not numeric:
            return None
        check_present(self.s, self.receiver, self.name)
        return self.through(function, as_operand(self.s, self.receiver))

    def as_it_stands(self) -> Value:
        s, t = self.s, self.receiver.type
        if self.name in _READ_ONLY_METHODS and not t.kinds & (ty.RECORD | ty.FOREIGN):
            result = ty.INTEGER if self.name in ("index", "count") else None
            return s.opaque(*self.spelled_out(), result=result)
        fail_if_absent(s, self.receiver, self.name)
        if t.kinds & ty.RECORD:
            s.facts.outside_changed = True
        return call_unknown(s, *self.spelled_out())
