"""Specialises loops. A loop over a sequence becomes a loop over its indices."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from s2s.helpers.checks import refuse_if_used
from s2s.helpers.iterators import Elements, Resumable
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Const, Op, Value, Var, constant, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import MEMORY, writes
from s2s.ir.types import Type
from s2s.passes.specialise.engine import NONE, Handlers, Specialiser, Unreachable, branches
from s2s.passes.specialise.engine.branches import by_kind, make_tuple
from s2s.passes.specialise.engine.generators import can_drive, drive
from s2s.passes.specialise.engine.heap import named_sizes
from s2s.passes.specialise.python import iterators
from s2s.passes.specialise.python.containers import element_type
from s2s.passes.specialise.python.special_methods import iterated
from s2s.passes.specialise.python.unknown import makes_bar
from s2s.passes.specialise.python.unrolling import unrolled
from s2s.rules import iteration

HANDLERS = Handlers(iterators.HANDLERS)
MAX_WIDENINGS = 24
SEQUENCE = ty.ARRAY | ty.LIST | ty.TUPLE


class Steps(NamedTuple):
    """How to iterate: over `range(length)` if that is known, or else over `driver`."""

    item: Callable[[Value], Value]  # from what the loop really iterates over
    length: Value | None = None
    driver: Value | None = None
    lists: tuple[Value, ...] = ()  # whose lengths were read at the start


def _zip_generator(s: Specialiser, args: list[Value], position: int) -> Value:
    before, after = (
        make_tuple(s, [make_tuple(s, _as_sequence(s, other)) for other in side])
        for side in (args[:position], args[position + 1 :])
    )
    return s.call(iteration.zipped, before, args[position], after)


def _as_sequence(s: Specialiser, iterable: Value) -> list[Value]:
    """A sequence and None, or else an empty list and an iterator that runs as it stands."""
    t = iterable.type
    if t.varied or not t.kinds & ty.FOREIGN:
        return [s.call(iteration.indexable, iterable), NONE]
    iterator = s.opaque(iter, [iterable], result=s.complete(Type(ty.FOREIGN)), unseen=True)
    return [s.call(syntax.make_list), iterator]


@HANDLERS.function(zip)
def _zip(s: Specialiser, *given: Value, strict: Value | None = None) -> Value:
    args = [iterated(s, arg) for arg in given]
    lazy = [k for k, arg in enumerate(args) if can_drive(s, arg)]
    if lazy and strict is None:
        return _zip_generator(s, args, max(lazy, key=lambda k: args[k].type.varied))
    names = (None,) * len(args) + ("strict",) * bool(strict)
    return _iterator(s, zip, [*args, *([strict] if strict else [])], names)


@HANDLERS.function(enumerate)
def _enumerate(s: Specialiser, iterable: Value, start: Value | None = None) -> Value:
    iterable = iterated(s, iterable)
    if can_drive(s, iterable):
        return s.call(iteration.numbered, iterable, start or 0)
    return _iterator(s, enumerate, [iterable, *([start] if start else [])])


@HANDLERS.function(reversed)
def _reversed(s: Specialiser, sequence: Value, /) -> Value:
    return _iterator(s, reversed, [sequence])


@HANDLERS.function(iter)
def _iter(s: Specialiser, iterable: Value, /) -> Value:
    return iterable if iterable in s.shortcuts.iterators else _iterator(s, iter, [iterable])


def _iterator(s: Specialiser, function: object, args: list[Value], names: tuple = ()) -> Value:
    why = s.message(
        "an iterator over differentiated values is kept, or used more than once",
        "Loop over it where it is made, or turn it into a list.",
    )
    key = s.key()
    if key in s.facts.stateful and any(arg.type.varied and not arg.type.refusal for arg in args):
        return s.call_with(iteration.KEPT[function], args, names or (None,) * len(args))
    result = s.opaque(function, args, names, why=why)
    result.type = result.type._replace(kinds=ty.FOREIGN, numbers=0)
    s.shortcuts.iterators[result] = key, s.at.loops
    return result


def _driver(s: Specialiser, steps: Steps) -> Value:
    return steps.driver or s.call(range, steps.length)


def _keys_if_dict(s: Specialiser, iterable: Value) -> Value:
    if iterable.type.only(ty.DICT | ty.NONE):  # a loop over None fails by itself
        return s.call(syntax.narrow, iterable, ty.DICT)

    def keys(given: Value) -> Value:
        return s.call(iteration.indexable, s.call(dict.keys, given))

    return by_kind(s, iterable, ty.DICT, keys, lambda other: other)


def _steps(s: Specialiser, iterable: Value) -> Steps:
    t = iterable.type
    key, depth = s.shortcuts.iterators.get(iterable, (0, -1))
    fresh = depth == s.at.loops and key not in s.facts.stateful
    if fresh and s.options.differentiating and iterable not in s.shortcuts.generators:
        s.shortcuts.opened.append(iterable)
        return _open(s, s.out.defs[iterable])
    perhaps_dict = t.kinds & ty.DICT and not t.only(ty.DICT) and not t.kinds & ty.FOREIGN
    if perhaps_dict and t.varied and not t.refusal:
        iterable = _keys_if_dict(s, iterable)
        t = iterable.type
    indexable = t.only(SEQUENCE | ty.NUMERIC) and (s.options.differentiating or t.varied)
    if not indexable and t.varied and not t.only(ty.DICT) and not t.refusal:
        indexable = not any(site.kind == ty.DICT for site in t.sites)
    if indexable:
        lists = (iterable,) if t.kinds & ty.LIST else ()
        item = partial(s.call, operator.getitem, iterable)
        return Steps(item, s.call(len, iterable), None, lists)
    if t.refusal:  # the loop may only look at the items
        unfollowed = s.unfollowed(t.refusal)
        driver = s.opaque(iter, [iterable], result=s.complete(Type(ty.FOREIGN)))
        return Steps(
            lambda item: s.opaque(syntax.narrow, [item, ty.EVERY_KIND], result=unfollowed),
            driver=driver,
        )
    if t.varied and not (t.only(ty.DICT) and not any(site.keys.varied for site in t.sites)):
        s.refuse("s2s cannot follow this iteration", "Loop over a list, a tuple or an array.")
    return Steps(lambda item: item, driver=iterable)


def _open(s: Specialiser, op: Op) -> Steps:
    positional = [arg for arg, name in zip(op.args, op.keywords()) if name is None]
    inner = _steps(s, positional[0]) if positional else None
    if op.function is iter and inner:
        return inner
    if op.function is reversed and inner:
        if inner.length is None:
            return inner._replace(driver=s.opaque(reversed, [inner.driver]))
        last = s.call(operator.sub, inner.length, 1)
        return inner._replace(item=lambda k: inner.item(s.call(operator.sub, last, k)))
    if op.function is enumerate and inner:
        start = op.args[1] if len(op.args) > 1 else Const(0)
        offset = (
            (lambda k: k) if constant(start) == 0 else (lambda k: s.call(operator.add, k, start))
        )
        count = Steps(offset, inner.length, None if inner.length else s.opaque(itertools.count, []))
        return _together(s, [count, inner], None)
    rest = [_steps(s, arg) for arg in positional[1:]]
    strict = op.args[-1] if len(op.args) > len(positional) else None
    return _together(s, [inner, *rest] if inner else [], strict)


def _together(s: Specialiser, parts: list[Steps], strict: Value | None) -> Steps:
    lists = tuple(value for part in parts for value in part.lists)
    lengths = list(dict.fromkeys(part.length for part in parts))
    if parts and None not in lengths and strict is None:
        length = lengths[0] if len(lengths) == 1 else s.call(min, *lengths)
        return Steps(lambda k: make_tuple(s, [part.item(k) for part in parts]), length, None, lists)
    drivers = [_driver(s, part) for part in parts]
    names = (None,) * len(parts) + ("strict",) * bool(strict)
    zipped = s.opaque(
        zip, [*drivers, *([strict] if strict else [])], names, result=s.complete(Type(ty.FOREIGN))
    )

    def item(row: Value) -> Value:
        return make_tuple(
            s, [p.item(s.call(operator.getitem, row, k)) for k, p in enumerate(parts)]
        )

    return Steps(item, None, zipped, lists)


def _item_type(s: Specialiser, driver: Value) -> Type:
    made = s.producer(driver)
    if made and made.function is itertools.count:
        return ty.INTEGER
    if made and made.function in (reversed, iter) and not made.args[0].type.refusal:
        return _item_type(s, made.args[0])
    if made and makes_bar(made) and made.keywords()[:1] == (None,):
        counts = made.function.__name__.endswith("range")
        return ty.INTEGER if counts else _item_type(s, made.args[0])
    if made and made.function is zip:
        args = [arg for arg, name in zip(made.args, made.keywords()) if name is None]
        return ty.tuple_of(_item_type(s, arg) for arg in args)
    return ty.without_sizes(element_type(s, driver))


def _widened(initial: Type, t: Type) -> Type:
    """Keep only the symbolic sizes that the value had before the loop."""
    bare = ty.without_sizes(t)
    if t.items is not None and initial.items is not None and len(t.items) == len(initial.items):
        bare = bare._replace(items=tuple(map(_widened, initial.items, t.items)))
    if initial.kinds & ty.NUMERIC:
        return bare._replace(shape=t.shape, size=t.size)
    return bare


@HANDLERS.operation(Opcode.FOR, Opcode.WHILE)
def _loop(s: Specialiser, op: Op, iterable: Value, *initial: Value) -> list[Value]:
    (old,) = op.regions
    key, steps, item_type = s.key(), Steps(lambda item: item, driver=NONE), NONE.type
    if iterable.type.cls in (Resumable, Elements):
        iterable = s.method(iterable, "__iter__")
    iterable = iterated(s, iterable)
    if can_drive(s, iterable):
        return drive(s, op, iterable, initial)
    if op.code is Opcode.FOR:
        if (found := unrolled(s, op, key, iterable, initial)) is not None:
            return found
        steps = _steps(s, iterable)
    resized = steps.lists if key in s.facts.growing else ()
    growing = resized == (iterable,)  # the one case that can follow the list as it changes
    lengths = {} if growing else {items: s.call(len, items) for items in resized}
    driver = s.opaque(itertools.count, []) if growing else _driver(s, steps)
    if op.code is Opcode.FOR:
        item_type = _item_type(s, driver)
    if not item_type.kinds:
        return list(initial)  # an empty container
    if driver.type.kinds & ty.FOREIGN and s.producer(driver, syntax.call, syntax.call_method):
        s.facts.outside_changed = True

    def trip(block: Block, types: list[Type]) -> list[Value]:
        s.at.here, s.at.count = s.facts.key(key, "trip"), 0
        if growing:
            more = s.call(operator.lt, block.params[0], s.call(len, iterable))
            s.append(Op(Opcode.REQUIRE, [more]))
        params = iter([p if p.type.kinds else UNBOUND for p in block.params[1:]])
        carried = [branches.assemble(s, params, t) for t in types]
        for value, param in zip(carried, old.params[1:]):
            if isinstance(value, Var):
                value.name, value.keep = param.name, param.keep and not s.frame.library
        s.frame.env.update(zip(old.params, [steps.item(block.params[0]), *carried]))
        end = s.run(old)
        why = s.message("this loop resizes a list that it iterates over", "Loop over a copy.")
        for items, length in lengths.items():
            s.call(refuse_if_used, s.call(operator.ne, s.call(len, items), length), why)
        return end

    def attempt(types: list[Type]) -> tuple[Block, list[Value] | None]:
        flat = [leaf for t in types for leaf in branches.leaves(t)]
        params = [Var(type=named_sizes(t, (key, k))) for k, t in enumerate([item_type, *flat])]
        params[0].name = "i" if steps.length else old.params[0].name
        params[0].keep = old.params[0].keep and not steps.length
        body = Block(params, forward=s.frame.blocks.get(old.forward) if old.forward else None)
        s.out.defs[params[0]] = Op(op.code, [driver])
        s.at.loops += 1
        with s.out.tracker.region(changes):
            end = branches.region(s, lambda: trip(body, types), body)
        s.at.loops -= 1
        return body, end

    remembered = s.heap.carried.get(key, [value.type for value in initial])
    types = [_widened(v.type, ty.join(v.type, t)) for v, t in zip(initial, remembered)]
    here, changes = s.at.here, s.heap.repeated.setdefault(key, set())
    for _ in range(MAX_WIDENINGS):
        assumed = len(changes)
        body, end = attempt(types)
        ends = [value.type for value in end[1:]] if end else types
        grown = [_widened(v.type, ty.join(t, e)) for v, t, e in zip(initial, types, ends)]
        if grown == types and len(changes) == assumed:
            break
        types = grown
    else:
        s.refuse("a tuple is nested more deeply on every trip", "Collect the values in a list.")
    s.heap.carried[key] = final = types
    if (
        s.options.for_kernels
        and any(map(_grows, initial, types))
        and _runs_to_an_end(s, driver, body)
    ):
        final = _after_a_trip(lambda types: attempt(types)[1], initial, types)
        body, end = attempt(types)
    flat = [leaf for t in final for leaf in branches.leaves(t)]
    s.at.here, s.at.count = s.facts.key(here, "after"), 0
    with s.out.inside(body):
        last = end or [UNBOUND] * (len(types) + 1)
        body.yields = [last[0], *branches.split_each(s, last[1:], types)]
    if _resizes(body, steps.lists):
        s.facts.growing.add(key)
    starts = branches.split_each(s, initial, types)
    results = [Var(type=named_sizes(t, (key, "after", k))) for k, t in enumerate(flat)]
    for start, param, result in zip(starts, body.params[1:], results):
        if isinstance(start, Var) and param.name is None:  # it came out of a tuple
            param.name, param.keep = result.name, result.keep = start.name, start.keep
    made = s.producer(driver, range)
    hint = op.payload or (made.payload if made else None)
    s.append(Op(op.code, [driver, *starts], results, [body], payload=hint))
    if op.code is Opcode.WHILE and not end and not _has_test(body):
        raise Unreachable
    after: list[Value] = [result if result.type.kinds else UNBOUND for result in results]
    if s.options.differentiating and _runs_to_an_end(s, driver, body):
        # A flag that every trip sets, such as that a variable has a value, is then known.
        after = [
            v if isinstance(v, Const) and v.type.numbers == ty.BOOL else result
            for v, result in zip(body.yields[1:], after)
        ]
    remaining = iter(after)
    return [branches.assemble(s, remaining, t) for t in final]


def _grows(start: Value, carried: Type) -> bool:
    """Whether a number may become an array, as in `total = 0; total += row`.

    An inner loop that is handed the array still remembers the number.
    """
    return start.type.rank is not None and carried.only(ty.NUMERIC) and carried.rank is None


def _after_a_trip(
    trip: Callable[[list[Type]], list[Value] | None], initial: Sequence[Value], types: list[Type]
) -> list[Type]:
    """The carried types, less the numbers that the first trip makes into arrays for good."""
    open_ranks = [k for k, t in enumerate(types) if t.only(ty.NUMERIC) and t.rank is None]

    def like(values: Sequence[Value]) -> list[Type]:
        found = list(types)
        for k in open_ranks:
            own = ty.without_sizes(values[k].type)
            found[k] = own._replace(sites=types[k].sites, active=types[k].active, known=None)
        return found

    first = trip(like(initial))
    if not first or any(first[k + 1].type.rank is None for k in open_ranks):
        return types
    second = trip(later := like(first[1:]))
    return later if second and like(second[1:]) == later else types


def _has_test(body: Block) -> bool:
    return any(op.code is Opcode.REQUIRE for op in body.ops)


def _runs_to_an_end(s: Specialiser, driver: Value, body: Block) -> bool:
    """Whether the loop's last trip reaches the end of the body, and there certainly is one."""

    made = s.producer(driver, range)
    bounds: list[Any] = [constant(arg) for arg in made.args] if made else [None]
    counted = all(type(n) is int for n in bounds) and bounds[2:] != [0]
    return not _has_test(body) and (driver is NONE or counted and bool(range(*bounds)))


def _resizes(body: Block, lists: Sequence[Value]) -> bool:
    sites = (site for value in lists for site in value.type.sites)
    watched = {site for site in sites if site.kind in (ty.LIST, ty.FOREIGN) and site.written}
    return bool(watched) and any(watched & writes(op) for op in walk(body) if _may_resize(op))


def _may_resize(op: Op) -> bool:
    if op.function is operator.setitem:
        return not op.args[1].type.is_scalar
    return not (op.prim and op.prim.derivative == MEMORY)
