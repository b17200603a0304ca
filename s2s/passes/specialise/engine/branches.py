"""Specialises `if`, `try` and `with`. Tuples that pass out of a region are taken apart."""

from __future__ import annotations

import contextlib
import operator
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from s2s.helpers.checks import unsuppressed
from s2s.helpers.iterators import Elements
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, UNKNOWN, Block, Const, Op, Value, Var, constant, defined, identity
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import OfClass
from s2s.ir.primitive import ELEMENTWISE
from s2s.ir.types import Type
from s2s.passes.specialise.engine import Handlers, Specialiser, Unreachable
from s2s.passes.specialise.engine.contents import is_tracking, tracked
from s2s.passes.specialise.engine.heap import named_sizes
from s2s.passes.specialise.engine.tracking import Meeting

HANDLERS = Handlers()
Arm = Callable[[], Sequence[Value]]


def truth(value: Value) -> bool | None:
    t, known = value.type, constant(value)
    if known is not UNKNOWN and ty.is_literal(known):
        return bool(known)
    if t.only(ty.TUPLE) and t.items is not None:
        return bool(t.items)
    if isinstance(known, np.dtype):
        return True
    if t.known and t.only(ty.STRING | ty.NONE):
        truths = {bool(option.value) for option in t.known}
        return truths.pop() if len(truths) == 1 else None
    return True if t.only(ty.CODE) and (t.cls or t.known) else None


def truth_now(s: Specialiser, value: Value, depth: int = 8) -> bool | None:
    """The truth of a value, also where only the way here shows it, as for `x and False`."""
    if (items := tracked(s, value)) is not None:
        return bool(items)
    made = s.producer(value)
    joins = made and made.code is Opcode.IF and not value.type.written
    if not (made and joins and depth and s.frame.packaged):
        return truth(value)
    k, truths = list[Value](made.results).index(value), set()
    for block, taken in zip(made.regions, (True, False)):
        end = block.yields[k]
        truths.add(taken if end is made.args[0] else truth_now(s, end, depth - 1))
    return truths.pop() if len(truths) == 1 else truth(value)


def _is_split(t: Type) -> bool:
    short = t.kinds == ty.TUPLE and t.items is not None and len(t.items) <= 32
    return short and t.known is None and not ty.is_mixed(t.cls)


def leaves(t: Type) -> list[Type]:
    return [leaf for item in t.items or () for leaf in leaves(item)] if _is_split(t) else [t]


def split(s: Specialiser, value: Value, t: Type) -> list[Value]:
    """The values for `leaves(t)`."""
    if not _is_split(t):
        return [value]
    found = []
    for k, item in enumerate(t.items or ()):
        bound = value.type.items and value.type.items[k].kinds
        found += split(s, s.call(operator.getitem, value, k) if bound else UNBOUND, item)
    return found


def split_each(s: Specialiser, values: Sequence[Value], types: Sequence[Type]) -> list[Value]:
    return [leaf for value, t in zip(values, types) for leaf in split(s, value, t)]


def assemble(s: Specialiser, values: Iterator[Value], t: Type) -> Value:
    if not _is_split(t):
        return next(values)
    items = [assemble(s, values, item) for item in t.items or ()]
    return make_tuple(s, items, t.cls)


def make_tuple(s: Specialiser, items: Sequence[Value], cls: type | None = None) -> Value:
    if ty.is_mixed(cls):
        s.refuse("s2s cannot tell which class this tuple has", "Use one class on every path.")
    if cls is None and all(isinstance(item, Const) and not item.name for item in items):
        values = tuple(map(constant, items))
        if UNBOUND not in items and ty.is_literal(values):
            return Const(values)
    t = ty.tuple_of((item.type for item in items), cls)
    return s.raw(syntax.make_tuple, items, t, payload=OfClass(cls) if cls else None)


def region(s: Specialiser, arm: Arm, block: Block) -> list[Value] | None:
    """Fill a block. Returns what it yields, or None if it never finishes."""
    with s.out.tracker.region():
        return _fill(s, arm, block)


def _fill(s: Specialiser, arm: Arm, block: Block) -> list[Value] | None:
    with s.out.inside(block), contextlib.suppress(Unreachable):
        return list(arm())
    return None


def merge(s: Specialiser, op: Op, ends: Sequence[list[Value] | None]) -> list[Value]:
    """Append an operation whose results are whatever its regions yield."""
    live = [(block, end) for block, end in zip(op.regions, ends) if end is not None]
    types = [ty.join_all(value.type for value in row) for row in zip(*(end for _, end in live))]
    columns = []
    for block, end in live:
        with s.out.inside(block):
            columns.append(split_each(s, end, types))
    merged: list[Value] = []
    inside = {var for block in op.regions for var in defined(block)}
    for row, t in zip(zip(*columns), [leaf for whole in types for leaf in leaves(whole)]):
        # A variable that one path leaves unbound may as well keep an outer value there.
        bound = [value for value in row if value is not UNBOUND]
        if not t.kinds or len(set(map(identity, bound))) == 1 and bound[0] not in inside:
            merged.append(bound[0] if t.kinds else UNBOUND)
            continue
        values = iter(row)
        for block, outcome in zip(op.regions, ends):
            block.yields.append(UNBOUND if outcome is None else next(values))
        op.results.append(Var(type=named_sizes(t, s.key())))
        merged.append(op.results[-1])
    s.append(op)
    if not live:
        raise Unreachable
    remaining = iter(merged)
    return [assemble(s, remaining, t) for t in types]


def _as_condition(s: Specialiser, value: Value) -> Value:
    """An object's truth is asked for in a step of its own, so that its `__bool__` is read."""
    if (known := truth_now(s, value)) is not None:
        return Const(known)
    asked = any(hasattr(option.cls, "__bool__") for option in ty.alternatives(value.type))
    return s.call(bool, value) if asked and value.type.varied else value


def branch(
    s: Specialiser, condition: Value, then: Arm, otherwise: Arm, old: Op | None = None
) -> list[Value]:
    condition = _as_condition(s, condition)
    decided = truth(condition)
    if not condition.type.kinds:
        s.call(bool, condition)
    if decided is not None:
        return list((then if decided else otherwise)())
    forwards = [block.forward for block in old.regions] if old else [None, None]
    blocks = [Block(forward=forward and s.frame.blocks.get(forward)) for forward in forwards]
    tracker, before = s.out.tracker, s.out.tracker.state
    ends: list[Any] = []
    known = []
    for arm, block in zip((then, otherwise), blocks):
        tracker.state = dict(before)
        ends.append(_fill(s, arm, block))
        known += [tracker.state] * (ends[-1] is not None)
    tracker.state = {}
    if ends.count(None) == 1 and s.options.differentiating:
        # One arm raises, so the other needs no nesting.
        survivor = blocks[1 - ends.index(None)]
        rest, survivor.ops = survivor.ops, []
        s.append(Op(Opcode.IF, [condition], regions=blocks))
        s.out.block.ops += rest
        tracker.state = known[0]
        return ends[1 - ends.index(None)] or []
    meeting = Meeting(known, s.frame.packaged and is_tracking(s))
    for end, column in zip(filter(lambda end: end is not None, ends), meeting.columns):
        end += column
    results = merge(s, Op(Opcode.IF, [condition], regions=blocks), ends)
    count = len(results) - len(meeting.places)
    tracker.state = meeting.finish(results[count:])
    return results[:count]


def choose(
    s: Specialiser, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]
) -> Value:
    return branch(s, condition, lambda: [then()], lambda: [otherwise()])[0]


@HANDLERS.function(syntax.narrow)
def narrow(s: Specialiser, value: Value, mask: Value) -> Value:
    t, kinds = value.type, constant(mask)
    if t.only(kinds):
        return value
    viewed = ty.RECORD if kinds & ty.DICT and not t.kinds & ty.RECORD else 0  # through `vars`
    sites = frozenset(site for site in t.sites if site.kind & (kinds | ty.FOREIGN | viewed))
    t = t._replace(kinds=t.kinds & kinds, sites=sites if kinds & ty.MUTABLE else frozenset())
    if not kinds & (ty.TUPLE | ty.CODE):
        t = t._replace(items=None, element=None)
    if not kinds & ty.NUMERIC:
        t = t._replace(numbers=0, dtype=None, shape=None, active=t.active and bool(t.refusal))
    elif not kinds & ty.ARRAY:
        t = t._replace(shape=())
    return s.raw(syntax.narrow, [value, mask], t._replace(known=None))


_CLASSES = {ty.ARRAY: np.ndarray, ty.SCALAR: np.generic}
_CLASSES |= {ty.LIST: list, ty.TUPLE: tuple, ty.DICT: dict}


def by_kind(
    s: Specialiser,
    value: Value,
    kind: int,
    then: Callable[[Value], Value],
    otherwise: Callable[[Value], Value],
) -> Value:
    """Branch at run time on whether a value is of these kinds, if that is not known."""
    if not value.type.kinds & kind:
        return otherwise(value)
    if value.type.only(kind):
        return then(value)
    classes = [Const(cls) for each, cls in _CLASSES.items() if each & kind]
    return choose(
        s,
        s.call(isinstance, value, make_tuple(s, classes) if classes[1:] else classes[0]),
        lambda: then(narrow(s, value, Const(kind))),
        lambda: otherwise(narrow(s, value, Const(ty.EVERY_KIND & ~kind))),
    )


def by_option(
    s: Specialiser, value: Value, then: Callable[[Value], Value], otherwise: Callable[[], Value]
) -> Value:
    """Branch at run time on which function a value is, or which class it has."""

    def is_it(option: Type) -> Value:
        if option.known:
            return s.call(operator.is_, value, option.known[0].value)
        if isinstance(option.cls, type) or option.only(ty.TUPLE):
            return s.call(operator.is_, s.call(type, value), option.cls or tuple)
        name = s.opaque(getattr, [value, "origin", None], result=ty.TEXT)
        return s.call(operator.eq, name, option.cls.origin)

    def narrowed(option: Type) -> Value:
        return Const(option.known[0].value) if option.known else as_option(s, value, option)

    def attempt(options: Sequence[Type]) -> Value:
        if not options:
            return otherwise()
        first = options[0]
        return choose(s, is_it(first), lambda: then(narrowed(first)), lambda: attempt(options[1:]))

    return attempt(ty.alternatives(value.type))


def by_class(s: Specialiser, value: Value, then: Callable[[Value], Value]) -> Value:
    """As `by_option`, but `then` also gets a value that has none of the classes that it might."""

    def otherwise() -> Value:
        rest = value.type._replace(options=(), kinds=value.type.kinds & ~ty.RECORD)
        if rest.kinds & ty.TUPLE and rest.cls:
            rest = rest._replace(kinds=rest.kinds & ~ty.TUPLE, cls=None, items=None, element=None)
        if not rest.kinds:
            return s.refuse("the class of this object is not known", "Pass it as an argument.")
        return then(s.raw(syntax.narrow, [value, rest.kinds], rest))

    return by_option(s, value, then, otherwise)


def as_option(s: Specialiser, value: Value, option: Type) -> Value:
    return s.raw(syntax.narrow, [value, option.kinds], option, payload=OfClass(option.cls))


@HANDLERS.operation(Opcode.IF)
def _if(s: Specialiser, op: Op, condition: Value) -> list[Value]:
    then, otherwise = (partial(s.run, block) for block in op.regions)
    return branch(s, condition, then, otherwise, op)


def _may_raise(op: Op) -> bool:
    if op.prim is None:
        return op.code is not Opcode.LET and (op.code is not Opcode.EXTERN or op.link.volatile)
    return not op.prim.total or op.prim.derivative == ELEMENTWISE


def _with_params(s: Specialiser, op: Op, args: Sequence[Value], given: Type) -> list[Value]:
    blocks, ends, tried = [], [], s.at.in_try
    for old in op.regions:
        block = Block([Var(param.name, given, param.keep) for param in old.params])
        s.frame.env.update(zip(old.params, block.params))
        blocks.append(block)
        s.at.in_try = tried or op.code is Opcode.TRY and old is op.regions[0]
        ends.append(region(s, partial(s.run, old), block))
        safe = op.code is Opcode.TRY and s.options.differentiating and len(ends) == 1
        if safe and ends[0] is not None and not any(map(_may_raise, block.ops)):
            s.at.in_try = tried
            s.out.block.ops += block.ops
            return ends[0]
    s.at.in_try = tried
    return merge(s, Op(op.code, list(args), regions=blocks), ends)


@HANDLERS.operation(Opcode.TRY)
def _try(s: Specialiser, op: Op, *caught: Value) -> list[Value]:
    error = s.heap.unknown(s.key())._replace(kinds=ty.FOREIGN, numbers=0)
    if s.facts.thrown:
        refusal = s.message(
            "a differentiated value is carried by an exception", "Return it instead."
        )
        error = error._replace(active=True, refusal=refusal)
    flat = [s.producer(value, syntax.make_tuple) for value in caught]  # `except` cannot nest them
    classes = [
        item for value, made in zip(caught, flat) for item in (made.args if made else [value])
    ]
    return _with_params(s, op, classes, error)


SWALLOWED = "the context manager swallowed an exception", "Use `try` and `except`."
_TRANSPARENT = (np.errstate, np.printoptions, warnings.catch_warnings, open, unsuppressed)


def _with_object(s: Specialiser, op: Op, manager: Value) -> list[Value]:
    """Spell out `with`, for an object whose methods a derivative may pass through."""
    (old,), error = op.regions, Var("error", s.heap.unknown(s.key())._replace(kinds=ty.FOREIGN))
    s.frame.env[old.params[0]] = s.method(manager, "__enter__")

    def failed() -> list[Value]:
        traceback = s.opaque(getattr, [error, "__traceback__"])
        swallowed = s.method(manager, "__exit__", s.call(type, error), error, traceback)
        refuse = partial(s.refuse, *SWALLOWED)
        return [choose(s, swallowed, refuse, partial(s.call, syntax.throw, error))]

    blocks = [Block(), Block([error])]
    ends = [region(s, partial(s.run, old), blocks[0]), region(s, failed, blocks[1])]
    results = merge(s, Op(Opcode.TRY, [Const(BaseException)], regions=blocks), ends)
    s.method(manager, "__exit__", None, None, None)
    return results


def with_manager(s: Specialiser, op: Op, manager: Value) -> list[Value]:
    made = s.producer(manager)
    maker = made and (constant(made.args[0]) if made.function is syntax.call else made.function)
    followed = manager.type.varied or manager.type.cls is Elements
    if followed and manager.type.only(ty.RECORD) and manager.type.cls:
        return _with_object(s, op, manager)
    if manager.type.varied:
        s.refuse(
            "a differentiated value is held by a context manager", "Pass it around the `with`."
        )
    if not any(maker is known for known in _TRANSPARENT):
        why = s.message(*SWALLOWED)
        manager = s.opaque(unsuppressed, [manager, why], unseen=True)
    return _with_params(s, op, [manager], s.heap.unknown(s.key(), shared=True))


@HANDLERS.operation(Opcode.REQUIRE, Opcode.SECTION)
def _marker(s: Specialiser, op: Op, *args: Value) -> list[Value]:
    s.append(Op(op.code, [_as_condition(s, arg) for arg in args], payload=op.payload))
    return []


@HANDLERS.operation(Opcode.PULLBACK)
def _pullback(s: Specialiser, op: Op) -> list[Value]:
    (old,) = op.regions
    block = Block([Var(p.name, s.heap.unknown(s.key(), shared=True), p.keep) for p in old.params])
    s.frame.env.update(zip(old.params, block.params))
    outer, s.at.in_pullback = s.at.in_pullback, True
    block.yields = region(s, partial(s.run, old), block) or [UNBOUND]
    s.at.in_pullback = outer
    s.heap.escape(block.yields[0].type)
    return [s.emit(Opcode.PULLBACK, [], Type(ty.CODE), regions=[block])]


@HANDLERS.operation(Opcode.LET)
def _let(s: Specialiser, op: Op, value: Value) -> list[Value]:
    number = isinstance(value, Const) and type(value.value) in (int, float)
    named = number and op.result.keep and not s.frame.library
    return [s.emit(Opcode.LET, [value], value.type) if named else value]
