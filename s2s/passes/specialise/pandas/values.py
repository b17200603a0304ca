"""Connects pandas objects with the arrays of their differentiated numbers.

The array of a result that was just computed is at hand. Once pandas has moved or changed the
cells, or the object has gone through a loop or a container, it is found when the program runs.
`helpers/pandas_twins.py` says how.
"""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.calling.labelled import dressed
from s2s.helpers import pandas_numbers as helpers
from s2s.helpers.checks import refuse
from s2s.helpers.pandas_twins import Twins, positions_after
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Value, Var, constant
from s2s.ir.types import Type
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.engine.branches import choose, make_tuple
from s2s.passes.specialise.engine.contents import display, entries, make_dict
from s2s.passes.specialise.pandas import tables
from s2s.passes.specialise.pandas.tables import (
    ALL,
    CELL,
    DATA,
    GROUPS,
    UNSURE,
    Columns,
    columns_of,
    kinds_of,
    made,
)
from s2s.prelude.pandas import steps

HANDLERS = Handlers()


def array_type(s: Specialiser, kinds: int, dtype: Any = float) -> Type:
    """An array with the axes of a pandas object. With no dtype, it is of any real one."""
    rank, dtype = tables.rank_of(kinds), dtype and np.dtype(dtype)
    numbers = ty.numbers_of(dtype) if dtype else ty.WHOLE | ty.REAL
    return s.complete(Type(ty.ARRAY, numbers, dtype, rank and (None,) * rank or None))


def constant_array(s: Specialiser, function: Any, x: Value, *dtype: Any) -> Value:
    """The values of x, perhaps as a view, which a later write to any pandas object may reach."""
    kinds = kinds_of(x)
    t = array_type(s, kinds, float if dtype or function is helpers.cells else None)
    t = t._replace(sites=frozenset({s.heap.site((s.key(), "view"), ty.ARRAY, shared=True)}))
    return s.raw(function, [x, tables.rank_of(kinds), *dtype], t)


def _ledger(s: Specialiser) -> tuple[Value, Value]:
    """The `Twins` and the list of arrays, which are made at the top of the function."""
    *_, root = s.frame.callers()
    if root.path != s.facts.key("entry") or root.function is None:
        s.refuse(
            "s2s cannot follow differentiated values in pandas objects here",
            "Give this function arrays, from `.to_numpy()`.",
        )
    body = root.blocks[root.function.body]
    if not (body.ops and body.ops[0].function is Twins):
        arrays, first = s.heap.new("arrays", ty.LIST), Block()
        item = Type(ty.ARRAY, ty.REAL, np.dtype(float), (None,), active=True)
        for site in arrays.sites:
            s.heap.store(site, s.heap.complete(item, "arrays"))
        count, memos = s.at.count, tuple(s.facts.memos.items())
        with s.out.inside(first):
            twins = s.opaque(
                Twins, [memos] if memos else [], result=s.heap.new("twins", ty.FOREIGN)
            )
            twins.name, s.raw(syntax.make_list, [], arrays).name = "twins", "arrays"
        s.at.count, body.ops[:0] = count, first.ops
    return body.ops[0].result, body.ops[1].result


def _fork(s: Specialiser, name: str) -> None:
    """Take keys that no earlier round has used, if it knew less and so went another way."""
    s.at.here, s.at.count = s.facts.key(s.at.here, s.at.count, name), 0


def twins(
    s: Specialiser,
    method: str,
    args: Sequence[Any],
    names: Names = (),
    result: Type = NONE.type,
    always: bool = False,
) -> Value:
    """Call a method of the `Twins`. The pandas objects that it is given must then have twins."""
    for site in tables.tracked_sites(arg for arg in args if hasattr(arg, "type")):
        tables.note(s, site, 0, frozenset(), twinned=True)
    _fork(s, method)
    names = (None,) * (2 + len(args) - len(names)) + tuple(names)
    call = [_ledger(s)[0], method, *args]
    return s.opaque(syntax.call_method, call, names, writes=True, unseen=always, result=result)


def _keep(s: Specialiser, values: Value) -> None:
    convert = np.array if values.type.written else np.asarray
    s.call(list.append, _ledger(s)[1], s.call(np.ravel, s.call(convert, values, float)))


def constants(s: Specialiser, args: Sequence[Value], unseen: bool = False) -> list[Value]:
    """The arguments as pandas is given them. It copies arrays, so s2s need not."""

    def is_safe(x: Value) -> bool:
        as_it_is = x.type.only(ty.NUMERIC) and not (unseen or s.options.nested)
        return bool(as_it_is or not x.type.varied or kinds_of(x) or x.type.refusal)

    return [x if is_safe(x) else s.call(stop_gradient, x) for x in args]


def run(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, result: Type, **traits: Any
) -> Value:
    """Let pandas make a call. A string names a method of the first argument."""
    args = constants(s, args, traits.get("unseen", False))
    if isinstance(function, str):
        function, args, names = (
            syntax.call_method,
            [args[0], Const(function), *args[1:]],
            (None, *names),
        )
    return s.opaque(function, args, names, result=result, **traits)


def attach(s: Specialiser, result: Value, values: Value) -> Value:
    """The result of pandas, now known to hold these numbers. If it is one number, that number."""
    kinds = kinds_of(result)
    if not values.type.varied:
        return result
    if values.type.refusal:
        return s.opaque(steps.exported, [values])
    if not kinds:
        unsure = tables.may_be_data(s, result)
        return tables.split(s, result, lambda x: attach(s, x, values)) if unsure else values
    result.type = made(s, s.key(), kinds, ALL)
    s.shortcuts.numbers[result] = values
    remember(s, result, values)
    if any(site.table and site.table.twinned for site in result.type.sites):
        twins(s, "enter", [result])
        _keep(s, values)
    return result


def at_hand(s: Specialiser, x: Value) -> Value | None:
    """The numbers of x, if they are known without looking them up."""
    return s.stores.recall(x, f"[{id(x)}]") if x.type.written else s.shortcuts.numbers.get(x)


def remember(s: Specialiser, x: Value, values: Value) -> None:
    """Keep the numbers of an object that is changed in place, until the next change."""
    if x.type.written:
        s.stores.remember(x, f"[{id(x)}]", values)


@HANDLERS.function(helpers.cells, helpers.array_of, helpers.unlabelled)
def _no_longer_constant(s: Specialiser, x: Value, *_: Value) -> Value | None:
    """What is constant to an inner derivative may not be to the function that calls it."""
    return plain(s, x) if x.type.varied else None


@HANDLERS.function(steps.numbers)
def numbers(s: Specialiser, x: Value) -> Value:
    kinds = kinds_of(x)
    if known := kinds and at_hand(s, x):
        return known
    if not kinds and x.type.varied:
        return tables.split(s, x, partial(numbers, s)) if tables.may_be_data(s, x) else x
    if columns_of(x) and kinds & GROUPS:
        return numbers(s, moved(s, getattr, [x, Const("obj")], (None, None), kinds & DATA))
    if columns_of(x) and kinds & ~DATA:
        s.refuse(
            "s2s cannot see which values are in these windows", "Use them where they are made."
        )
    _fork(s, "located" if columns_of(x) else "cells")
    values = constant_array(s, helpers.cells, x)
    if not columns_of(x):
        return values
    places = array_type(s, kinds, np.intp)
    places = places._replace(kinds=ty.ARRAY | ty.NONE * bool(kinds & ty.SERIES))
    pair = ty.tuple_of([Type(ty.TUPLE, element=ty.INTEGER), places])
    found = twins(s, "locate", [x, values], result=pair)
    parts = (s.call(operator.getitem, found, k) for k in range(2))
    return s.call(steps.gathered, _ledger(s)[1], *parts, values)


def aligned_to(
    s: Specialiser, result: Value, operands: list[Value], x: Value, **how: Value
) -> Value:
    """The numbers of one of the operands, where pandas has put them in the result."""
    t = array_type(s, kinds_of(result), np.intp)._replace(kinds=ty.ARRAY | ty.NONE)
    given = [result, make_tuple(s, operands), operands.index(x), *how.values()]
    places = s.opaque(helpers.alignment, given, (None, None, None, *how), result=t)
    return s.call(helpers.aligned, numbers(s, x), places)


def _inside(s: Specialiser, change: Any, x: Value) -> Value:
    """A container like x, in which one of the `steps` has changed each item."""
    if (items := display(s, x)) is not None:
        changed = [s.call(change, item) for item in items]
        if changed == items:
            return x
        return (
            make_tuple(s, changed) if x.type.only(ty.TUPLE) else s.call(syntax.make_list, *changed)
        )
    if (named := entries(s, x)) is not None:
        return make_dict(s, {key: s.call(change, item) for key, item in named.items()})
    return s.call(steps.each, change, x)


@HANDLERS.function(steps.plain)
def plain(s: Specialiser, x: Value) -> Value:
    kinds, tracked = kinds_of(x), columns_of(x)
    if tables.may_be_data(s, x):
        if tracked:
            return tables.split(s, x, partial(plain, s))
        return s.opaque(helpers.unlabelled, [x], result=made(s, s.key(), CELL))
    if kinds == ty.INDEX or tables.is_data(x):
        fixed = partial(constant_array, s, helpers.array_of, x)
        if None in tracked:
            holds = twins(s, "holds", [x], result=ty.BOOLEAN)
            return choose(s, holds, partial(numbers, s, x), fixed)
        return numbers(s, x) if tracked else fixed()
    return _inside(s, steps.plain, x) if _holds_data(s, x.type) else x


def _holds_data(s: Specialiser, t: Type, depth: int = 3) -> bool:
    """Whether it is a list or a tuple that may have a Series or a DataFrame in it."""
    if not t.only(ty.LIST | ty.TUPLE) or t.cls or not depth:
        return False
    items = [Var(type=item) for item in (*t.parts(), s.heap.load(t))]
    return any(
        tables.is_data(x) or tables.may_be_data(s, x) or _holds_data(s, x.type, depth - 1)
        for x in items
    )


@HANDLERS.function(steps.coded)
def coded(s: Specialiser, x: Value) -> Value:
    t = x.type
    if not t.varied or kinds_of(x):
        return x
    if tables.may_be_data(s, x):
        return tables.split(s, x, partial(coded, s))
    of_numbers = t.only(ty.LIST) and s.heap.load(t).is_scalar
    if t.only(ty.LIST | ty.TUPLE | ty.DICT) and not of_numbers:
        return _inside(s, steps.coded, x)
    found = twins(s, "addresses", constants(s, [x]), result=made(s, s.key(), CELL))
    _keep(s, x)
    return found


def moved(
    s: Specialiser,
    function: Any,
    args: Sequence[Value],
    names: Names,
    kinds: int,
    columns: Columns | None = None,
    how: str = "follow",
) -> Value:
    """A call that moves values without computing. By default the result has the first's columns."""
    key = s.key()
    columns = columns_of(args[0]) if columns is None else columns
    whole = kinds and not kinds & UNSURE
    known = (
        at_hand(s, args[0])
        if kinds in (ty.SERIES, ty.FRAME, DATA) and tables.is_data(args[0])
        else None
    )
    # Only a column that other data can join may turn out to hold text or integers.
    floats = kinds == ty.SERIES or function in (
        operator.getitem,
        helpers.selected,
        "shift",
        "dropna",
        "transpose",
    )
    floats = floats and function != "replace"  # which goes by the values, so they must be checked
    if known and floats and columns and not any(arg.type.varied for arg in args[1:]):
        result = run(s, function, args, names, made(s, key, kinds))
        given, keys = [how, result, function, *args], (None,) * 3 + tuple(names)
        places = s.opaque(positions_after, given, keys, result=array_type(s, kinds, np.intp))
        return attach(s, result, s.call(helpers.aligned, known, places, numbers(s, result)))
    result = run(s, function, args, names, made(s, key, kinds, columns if whole else frozenset()))
    if not columns:
        return result
    given = [result, function, *(coded(s, arg) for arg in args)]
    # Values may become labels, and that must be found out even if no value is read.
    checks = getattr(function, "__name__", function) in ("set_index", "pivot")
    twin = twins(s, how, given, names, NONE.type if whole else made(s, key, CELL), checks)

    def finish(x: Value) -> Value:
        if not kinds_of(x):
            return _cell(s, x, twin, None in columns)
        x.type = made(s, key, kinds & DATA, columns)
        return x

    return result if whole else tables.split(s, result, finish) if kinds else finish(result)


def _cell(s: Specialiser, value: Value, twin: Value, may_be_other: bool) -> Value:
    found = twins(s, "find", [value, twin], result=ty.tuple_of([ty.INTEGER] * 2))
    entry, position = (s.call(operator.getitem, found, k) for k in range(2))

    def differentiated() -> Value:
        return s.call(operator.getitem, s.call(operator.getitem, _ledger(s)[1], entry), position)

    def fixed() -> Value:
        number = ty.numeric(ty.REAL, np.dtype(float), ())
        return value if may_be_other else s.opaque(np.float64, [value], result=number)

    return choose(s, s.call(operator.ge, entry, 0), differentiated, fixed)


def listed(s: Specialiser, method: str, args: Sequence[Value], names: Names, kinds: int) -> Value:
    """The rows that a method gives one by one, or its pairs of a label and an object, as a list."""
    key, columns = s.key(), columns_of(args[0])
    relabelled = columns and kinds == ty.SERIES and method != "__iter__"
    item = made(s, key, kinds, tables.PERHAPS if relabelled else columns)
    label = made(s, key, ty.INDEX | UNSURE)
    t = s.heap.new(key, ty.LIST)
    for site in t.sites:
        s.heap.store(site, item if kinds == ty.ROW else ty.tuple_of([label, item]))
    result = s.opaque(list, [run(s, method, args, names, made(s, key, CELL))], result=t)
    if columns:
        twins(s, "follow_each", [result, method, *args], names)
    return result


def unfollowed(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    """A call that runs as it stands, and is refused if a derivative must pass through it."""
    name = f".{function}()" if isinstance(function, str) else getattr(function, "__name__", "")
    name = f".{constant(args[1])}" if function is getattr else name
    why = s.message(
        f"s2s has no derivative for `{name}` of pandas, as it is used here",
        "Take the numbers with `.to_numpy()`, and compute this with NumPy. "
        "If no derivative should pass here, put the values through s2s.stop_gradient.",
    )
    why = min(filter(None, (arg.type.refusal for arg in args)), default=why)
    if any(arg.type.only(ty.CODE) and arg.type.varied for arg in args):
        return s.call(refuse, why)  # the function could store what it has captured anywhere
    t = made(s, s.key(), UNSURE)._replace(active=True, refusal=why)
    return run(s, function, args, names, t, unseen=True)


def is_unfollowed(x: Value) -> bool:
    """Whether such a call gave the value. All that is then done with it must run as it stands."""
    return bool(x.type.refusal) and any(site.table for site in x.type.sites)


@HANDLERS.function(dressed)
def _dressed(s: Specialiser, x: Value, labels: Value) -> Value:
    if kinds := kinds_of(labels):
        return attach(s, run(s, helpers.like, [labels, x], (), made(s, s.key(), kinds)), x)
    inner = entries(s, labels) or {}

    def part(key: Any, value: Value) -> Value:
        return _dressed(s, value, inner[str(key)]) if str(key) in inner else value

    if x.type.only(ty.RECORD):
        fields = {name: part(name, s.call(getattr, x, name)) for name in inner}
        return s.call(dataclasses.replace, x, **fields)
    if (named := entries(s, x)) is not None:
        return make_dict(s, {key: part(key, value) for key, value in named.items()})
    if (items := display(s, x)) is None:
        s.refuse(
            "s2s cannot see where the pandas objects in this argument are", "Pass them one by one."
        )
    return make_tuple(s, [part(k, item) for k, item in enumerate(items)], x.type.cls)


@HANDLERS.function(steps.exported)
def _exported(s: Specialiser, result: Value) -> Value:
    if not tables.tracked_sites([result]):
        return result
    if result.type.only(ty.LIST | ty.TUPLE | ty.DICT) and not result.type.cls:
        return _inside(s, steps.exported, result)
    found = plain(s, result)
    if tables.tracked_sites([found]):
        s.refuse("the result holds a pandas object", "Return its `.to_numpy()`.")
    return found
