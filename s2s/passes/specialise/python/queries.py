"""Answers the questions that types can answer, such as `isinstance` and `is None`."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.helpers.checks import refuse
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.types import Type
from s2s.passes.specialise.engine import Handlers, Specialiser
from s2s.passes.specialise.engine.advice import as_called
from s2s.passes.specialise.engine.branches import truth, truth_now
from s2s.passes.specialise.engine.contents import SEQUENCE, display, entries, tracked
from s2s.rules import inference, iteration
from s2s.rules.registry import provably, unsupported

HANDLERS = Handlers()
TRUE, FALSE = Const(True), Const(False)


def _may_be_text(t: Type) -> bool:
    """An element of an array about which nothing is known may be a string or any object."""
    return bool(t.kinds & ty.SCALAR) and t.numbers == ty.EVERY_NUMBER and not t.varied


def classes_of(t: Type) -> list[type] | None:
    """Every class that the value may have, or None if that is open."""
    if t.known is not None:
        return [type(known.value) for known in t.known]
    if _may_be_text(t):
        return None
    if t.only(ty.SLICE):
        return [slice, type(...)]
    if t.kinds & (ty.FOREIGN | ty.RECORD | ty.CODE | ty.SLICE):
        exact = t.only(ty.RECORD | ty.FOREIGN) and isinstance(t.cls, type)
        return [t.cls] if exact else None
    simple = {ty.ARRAY: np.ndarray, ty.LIST: list, ty.DICT: dict, ty.NONE: type(None)}
    simple |= {ty.RANGE: range, ty.STRING: str}
    found = [cls for kind, cls in simple.items() if t.kinds & kind]
    found += ty.tuple_classes(t) if t.kinds & ty.TUPLE else ()
    numbers = t.numbers | (ty.COMPLEX if t.numbers & ty.ROOT else 0)
    python = {ty.BOOL: bool, ty.INT: int, ty.REAL: float, ty.COMPLEX: complex}
    if t.kinds & ty.NUMBER:
        found += [cls for kind, cls in python.items() if numbers & kind]
    if t.kinds & ty.SCALAR:
        every = {np.dtype(code).type for code in "?bhilqBHILQefdgFDG"}
        possible = [c for c in every if ty.numbers_of(np.dtype(c)) & numbers]
        found += possible if t.dtype is None or t.numbers & ty.ROOT else [t.dtype.type]
    return found


def _answer(value: Value, test: Any) -> Value | None:
    answers = {bool(test(cls)) for cls in classes_of(value.type) or ()}
    return Const(answers.pop()) if len(answers) == 1 else None


def _class_info(s: Specialiser, value: Value) -> Any:
    items = display(s, value) if value.type.only(ty.TUPLE) else None
    if items is None:
        return constant(value) if isinstance(constant(value), type) else None
    classes = tuple(_class_info(s, item) for item in items)
    return None if None in classes else classes


def class_union(s: Specialiser, left: Value, right: Value) -> Value | None:
    """`int | float`, as the tuple that `isinstance` also takes."""
    sides = [Const(type(None)) if constant(side) is None else side for side in (left, right)]
    both = all(_class_info(s, side) for side in sides)
    return s.call(syntax.make_tuple, *sides) if both else None


@HANDLERS.function(isinstance)
def _isinstance(s: Specialiser, value: Value, classes: Value, /) -> Value | None:
    info = _class_info(s, classes)
    flat = info if isinstance(info, tuple) else (info,)
    kinds = {np.ndarray: ty.ARRAY, list: ty.LIST, tuple: ty.TUPLE, dict: ty.DICT}
    possible = any(value.type.kinds & kinds.get(cls, ty.EVERY_KIND) for cls in flat)
    if not flat or not possible and not value.type.kinds & ty.FOREIGN:
        return FALSE
    try:
        return info and _answer(value, lambda cls: issubclass(cls, info))
    except TypeError:  # a protocol with data members
        return None


@HANDLERS.function(type)
def _type(s: Specialiser, value: Value, /) -> Value | None:
    t = value.type
    classes = classes_of(t) or []
    return Const(classes[0]) if len(set(classes)) == 1 and not t.only(ty.CODE) else None


@HANDLERS.function(hasattr)
def _hasattr(s: Specialiser, value: Value, name: Value, /) -> Value | None:
    key, t = constant(name), value.type
    if type(key) is not str or t.kinds & (ty.RECORD | ty.FOREIGN | ty.CODE):
        return None
    return _answer(value, lambda cls: any(key in vars(base) for base in cls.__mro__))


@HANDLERS.function(callable)
def _callable(s: Specialiser, value: Value, /) -> Value | None:
    if value.type.only(ty.CODE) and value.type.cls:
        return TRUE
    return _answer(value, lambda cls: any("__call__" in vars(base) for base in cls.__mro__))


@HANDLERS.function(np.isscalar)
def _isscalar(s: Specialiser, value: Value, /) -> Value | None:
    if value.type.only(ty.NUMBER | ty.SCALAR | ty.STRING):
        return TRUE
    return FALSE if value.type.only(ty.ARRAY | ty.LIST | ty.TUPLE | ty.NONE | ty.DICT) else None


@HANDLERS.function(np.iscomplexobj)
def _iscomplexobj(s: Specialiser, value: Value, /) -> Value | None:
    t = inference.as_array(value.type)
    return FALSE if t.is_real else TRUE if t.numbers == ty.COMPLEX else None


@HANDLERS.function(np.isrealobj)
def _isrealobj(s: Specialiser, value: Value, /) -> Value | None:
    found = _iscomplexobj(s, value)
    return found and Const(not constant(found))


@HANDLERS.function(np.ndim)
def _ndim(s: Specialiser, value: Value, /) -> Value | None:
    t = value.type
    return Const(t.rank) if t.only(ty.NUMERIC) and t.rank is not None else None


@HANDLERS.function(np.shape)
def _shape(s: Specialiser, value: Value, /) -> Value | None:
    return Const(()) if value.type.only(ty.NUMERIC) and value.type.shape == () else None


@HANDLERS.function(np.size)
def _size(s: Specialiser, value: Value, /) -> Value | None:
    return Const(1) if value.type.only(ty.NUMERIC) and value.type.shape == () else None


@HANDLERS.function(len)
def _len(s: Specialiser, value: Value, /) -> Value | None:
    t = value.type
    if t.only(ty.TUPLE) and t.items is not None:
        return Const(len(t.items))
    # A kernel must know the trips of `for k in range(len(params) // 2)`, to see their keys.
    of_dict = entries if s.options.for_kernels else tracked
    items: Any = display(s, value) if t.only(ty.LIST) else of_dict(s, value)
    return None if items is None else Const(len(items))


def _is_no_marker(*values: Value) -> bool:
    """Whether one of them is certainly not a bare `object()`."""
    return any(
        not value.type.kinds & ty.FOREIGN and not _may_be_text(value.type) for value in values
    )


def _is_other_class(s: Specialiser, value: Value, cls: Any) -> bool:
    """Whether the value is `type(x)`, for an x that cannot be of this class."""
    asked = s.producer(value, type) if isinstance(cls, type) else None
    return asked is not None and cls not in (classes_of(asked.args[0].type) or [cls])


def _same(s: Specialiser, left: Value, right: Value) -> bool | None:
    a, b = constant(left), constant(right)
    if _is_other_class(s, left, b):
        return False
    numbers = left.type.numbers & ~ty.BOOL and right.type.numbers & ~ty.BOOL  # these may be shared
    if a is not UNKNOWN and b is not UNKNOWN and not numbers:
        return a == b if isinstance(a, str) and isinstance(b, str) else a is b
    # A bare `object()` marks an argument that is not given.
    first, second = s.producer(left), s.producer(right)
    outside = first and second and first.code is second.code is Opcode.EXTERN
    if first and second and outside and first.link.place == second.link.place:
        return None if first.link.volatile or left.type.cls is not object else True
    if (left.type.cls is object) != (right.type.cls is object) and _is_no_marker(left, right):
        return False
    if left.type.sites and right.type.sites:
        for value in (left, right):
            s.heap.escape(value.type)  # so that equal arrays are not merged into one
    open_ended = (left.type.kinds | right.type.kinds) & ty.FOREIGN and None not in (a, b)
    return None if left.type.kinds & right.type.kinds or open_ended else False


@HANDLERS.function(id, np.shares_memory, np.may_share_memory)
def _identity(s: Specialiser, *args: Value) -> None:
    for value in args if not (s.at.derived or s.frame.library) else ():
        s.heap.escape(value.type)  # so that equal arrays are not merged into one


@HANDLERS.function(operator.is_)
def _is(s: Specialiser, left: Value, right: Value, /) -> Value | None:
    same = _same(s, left, right)
    return None if same is None else Const(same)


@HANDLERS.function(operator.is_not)
def _is_not(s: Specialiser, left: Value, right: Value, /) -> Value | None:
    same = _same(s, left, right)
    return None if same is None else Const(not same)


def _equality(function: Any) -> None:
    @HANDLERS.function(function)
    def compare(s: Specialiser, left: Value, right: Value, /) -> Value | None:
        a, b = constant(left), constant(right)
        if all(isinstance(x, type | np.dtype) for x in (a, b)):
            return Const(function(a, b))
        if _is_other_class(s, left, b) or _is_other_class(s, right, a):
            return Const(function is operator.ne)
        for one, other in ((left.type, right.type), (right.type, left.type)):
            unlike = not other.kinds & (one.kinds | ty.MUTABLE) and not _may_be_text(other)
            if one.only(ty.STRING | ty.NONE) and unlike:
                return Const(function is operator.ne)
        plain = all(v.type.only(ty.STRING | ty.NONE | ty.NUMBER) for v in (left, right))
        return s.raw(function, [left, right], ty.BOOLEAN) if plain else None


_equality(operator.eq)
_equality(operator.ne)


@HANDLERS.function(operator.not_)
def _not(s: Specialiser, value: Value, /) -> Value | None:
    known = truth_now(s, value)
    return None if known is None else Const(not known)


def _search(wanted: bool, s: Specialiser, iterable: Value, /) -> Value | None:
    """`any` or `all`. Only the truth of each item is read, so no derivative passes."""
    if iterable in s.shortcuts.generators:
        return s.call(iteration.has_item, iterable, wanted)
    truths = [truth(item) for item in display(s, iterable) or ()]
    if display(s, iterable) is None or None in truths:
        return None
    return Const(any(truths) if wanted else all(truths))


HANDLERS.function(any)(partial(_search, True))
HANDLERS.function(all)(partial(_search, False))


@HANDLERS.function(syntax.is_in)
def _is_in(s: Specialiser, item: Value, container: Value) -> Value | None:
    key, t = constant(item), container.type
    if t.only(ty.TUPLE) and t.items == ():
        return FALSE
    if key is UNKNOWN or not ty.is_literal(key) or not t.only(ty.DICT | SEQUENCE):
        return None
    known = entries(s, container) if t.only(ty.DICT) else None
    if known is not None:
        return Const(key in known)
    items = [constant(value) for value in display(s, container) or [container]]
    return Const(key in items) if all(map(ty.is_literal, items)) and t.only(SEQUENCE) else None


@HANDLERS.function(syntax.not_in)
def _not_in(s: Specialiser, item: Value, container: Value) -> Value | None:
    found = _is_in(s, item, container)
    return found and Const(not constant(found))


@HANDLERS.function(provably)
def _provably(s: Specialiser, condition: Value) -> Value:
    return Const(truth(condition) is True)


@HANDLERS.function(unsupported)
def _unsupported(s: Specialiser, cause: Value, advice: Value) -> Value:
    return s.refuse(constant(cause), constant(advice))


@HANDLERS.function(refuse)
def _refuse(s: Specialiser, message: Value) -> Value | None:
    """A probe reads on past a refusal."""
    if s.options.probing:
        return s.opaque(print, [message])
    text = constant(message)
    called = as_called(text, s.at.span) if isinstance(text, str) else text
    return None if called is text else s.raw(refuse, [called], ty.NOTHING)
