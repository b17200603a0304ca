"""Reads and writes the cells, columns and attributes of pandas objects."""

from __future__ import annotations

import functools
import importlib
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2s.helpers.checks import refuse_if_used
from s2s.helpers.pandas_numbers import array_of, labels_of, position_of, selected
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value, constant
from s2s.ir.types import FRAME, SERIES
from s2s.passes.specialise.engine import NONE, Names, Specialiser
from s2s.passes.specialise.engine.contents import display
from s2s.passes.specialise.pandas import tables, values
from s2s.passes.specialise.pandas.tables import (
    ALL,
    CELL,
    DATA,
    GROUPS,
    PERHAPS,
    UNSURE,
    Columns,
    columns_of,
    kinds_of,
    made,
)

_LOCATORS = ("loc", "iloc", "at", "iat")
_DESCRIBING = ("ndim", "empty", "dtype", "dtypes", "name", "axes", "adjust", "groups", "indices")
_PAIR = (None, None)


def _axes_kept(key: Value) -> set[int]:
    """For a key along one axis: 0 if it may be one label, and 1 if it may be several."""
    t = key.type
    if kinds_of(key) or t.only(ty.LIST | ty.SLICE | ty.RANGE | ty.ARRAY):
        return {1}
    from_index = t.sites and all(x.table and x.table.kinds & ty.INDEX for x in t.sites)
    return {0} if t.only(ty.STRING | ty.NUMBER | ty.SCALAR) or from_index else {0, 1}


def _selected(s: Specialiser, kinds: int, locator: str | None, key: Value) -> int:
    """The kinds of what a key selects."""
    parts = display(s, key) if locator and key.type.only(ty.TUPLE) else None
    ranks = _axes_kept(key) if kinds & SERIES else set()
    if kinds & FRAME and parts and len(parts) == 2:
        ranks |= {m + n for m in _axes_kept(parts[0]) for n in _axes_kept(parts[1])}
    elif kinds & FRAME:
        # One label of a MultiIndex selects several rows.
        ranks |= {1 + n for n in _axes_kept(key)} | ({2} if locator == "loc" else set())
    if locator in ("at", "iat") or ranks == {0}:
        return CELL
    return sum(kind for rank, kind in enumerate((UNSURE, SERIES, FRAME)) if rank in ranks)


def _labels(s: Specialiser, locator: str | None, key: Value) -> list[Any] | None:
    """The columns of a DataFrame that a key names, if they are known."""
    if locator:
        parts = display(s, key) if key.type.only(ty.TUPLE) and locator in ("loc", "at") else None
        return _labels(s, None, parts[1]) if parts and len(parts) == 2 else None
    items = display(s, key) if key.type.only(ty.LIST) else [key]
    labels = [constant(item) for item in items or ()]
    return labels if labels and all(type(label) is str for label in labels) else None


def _narrowed(x: Value, labels: list[Any] | None, kinds: int) -> Columns:
    """The columns of a selection from x that may hold differentiated values."""
    columns = columns_of(x)
    if kinds_of(x) & DATA == SERIES or not columns:
        return columns
    if labels is not None and ... not in columns:
        columns &= frozenset(labels)
        return columns and (columns if kinds & (DATA | UNSURE) == FRAME else ALL)
    return columns if kinds & (DATA | UNSURE) == FRAME else PERHAPS


def _owner(s: Specialiser, x: Value) -> tuple[Value, str | None]:
    """The object behind `x.loc` or its kin, and which of them it is."""
    if not kinds_of(x) & ty.LOCATOR:
        return x, None
    if not (reading := s.producer(x, getattr)):
        s.refuse("s2s cannot see which object this belongs to", "Write `.loc` where it is used.")
    return reading.args[0], constant(reading.args[1])


def getitem(s: Specialiser, source: Value, key: Value) -> Value:
    x, locator = _owner(s, source)
    key = s.call(key, x) if key.type.only(ty.CODE) else key
    own, args = kinds_of(x), [source, key]
    if own == ty.INDEX:
        kinds = ty.INDEX | UNSURE if _axes_kept(key) == {0} else ty.INDEX
        kinds = kinds if len(_axes_kept(key)) == 1 else CELL
        return values.run(s, operator.getitem, args, _PAIR, made(s, s.key(), kinds))
    if own & (ty.WINDOWS | ty.DECAYS) and columns_of(x):
        return values.unfollowed(s, operator.getitem, args, _PAIR)
    among = FRAME if own & GROUPS else own & DATA  # a key selects columns of groups
    kinds = CELL if own == ty.ROW else own & ~DATA | _selected(s, among, locator, key)
    if own == SERIES and kinds == CELL and (numbers := values.at_hand(s, x)):
        position = key if locator in ("iloc", "iat") else s.call(position_of, x, key)
        return s.call(operator.getitem, numbers, position)
    if (
        kinds_of(source) == FRAME
        and type(constant(key)) is str
        and (numbers := s.stores.recall(x, f"[{constant(key)}]"))
    ):
        return values.attach(
            s, values.run(s, operator.getitem, args, _PAIR, made(s, s.key(), SERIES)), numbers
        )
    columns = _narrowed(x, _labels(s, locator, key), kinds)
    if locator and columns:
        return values.moved(s, selected, [x, Const(locator), key], (None,) * 3, kinds, columns)
    return values.moved(s, operator.getitem, args, _PAIR, kinds, columns)


def attribute(s: Specialiser, x: Value, key: Value) -> Value:
    name, kinds = constant(key), kinds_of(x)
    rank = tables.rank_of(kinds)

    def as_constant(t: ty.Type) -> Value:
        return s.opaque(getattr, [x, key], result=t)

    if name is UNKNOWN or kinds == ty.ROW:
        columns = _narrowed(x, _labels(s, None, key), CELL)
        found = CELL if kinds == ty.ROW else DATA | UNSURE
        return values.moved(s, getattr, [x, key], _PAIR, found, columns)
    if name in ("size", "ngroups") and kinds & GROUPS == GROUPS * (name == "ngroups"):
        return as_constant(ty.INTEGER)
    if name == "shape":
        return as_constant(ty.tuple_of([ty.INTEGER] * rank) if rank else made(s, s.key(), CELL))
    if name in _DESCRIBING or kinds == ty.INDEX:
        return as_constant(made(s, s.key(), CELL))
    if name in ("index", "columns"):
        return as_constant(made(s, s.key(), ty.INDEX))
    if name in _LOCATORS:
        return as_constant(made(s, s.key(), ty.LOCATOR | kinds, columns_of(x)))
    if name in ("dt", "str", "cat"):  # none of them is for floats
        return as_constant(made(s, s.key(), DATA | UNSURE))
    if name in ("values", "T") and tables.is_data(x):
        return s.method(x, "to_numpy" if name == "values" else "transpose")
    if name == "obj" and kinds & GROUPS:
        return values.moved(s, getattr, [x, key], _PAIR, kinds & DATA)
    pandas = importlib.import_module("pandas")
    classes = [pandas.Series] * bool(kinds & SERIES) + [pandas.DataFrame] * bool(kinds & FRAME)
    classes += [pandas.api.typing.DataFrameGroupBy] * bool(kinds & GROUPS)
    members = [getattr(cls, name) for cls in classes if hasattr(cls, name)]
    if members and all(map(callable, members)):
        return s.call(functools.partial, syntax.call_method, x, key)
    if not members:
        return getitem(s, x, key)
    if columns_of(x):
        return values.unfollowed(s, getattr, [x, key], _PAIR)
    return as_constant(made(s, s.key(), DATA | UNSURE))


def _is_conditional(s: Specialiser) -> bool:
    """Whether a branch is around this point, so that a run may skip it."""
    *_, root = s.frame.callers()
    return len(s.out.open_blocks) - 1 > s.at.loops - root.path - 1


def _is_outside(x: Value) -> bool:
    return any(site.shared or site.table and site.table.outside for site in x.type.sites)


def _aliases(s: Specialiser, x: Value) -> set[ty.Site]:
    """The sites of x. An object from outside may have come in by another way too."""
    others = s.heap.sites.values() if _is_outside(x) else ()
    same = (y for y in others if y.table and y.table.outside and y.table.kinds & kinds_of(x))
    return {*x.type.sites, *same}


def receives(s: Specialiser, x: Value, columns: Columns, labels: list[Any] | None = None) -> None:
    """Note that x is changed in place, perhaps only under some labels.

    The `columns` are given differentiated values.
    """
    s.heap.write(x.type.sites)
    for name in [name for name in s.stores.latest if str(name).startswith("[")]:
        if labels is None or name[1:-1] in labels:
            del s.stores.latest[name]
    if not columns:
        return
    if _is_outside(x):
        s.facts.leaked |= any(site.shared for site in x.type.sites)
        why = s.message(
            "this column is set only on some calls, so it may hold what an earlier call computed",
            "Set it on every call before it is read, or work on a `.copy()` of the table.",
        )
        for label in columns - {None} if _is_conditional(s) else ():
            s.facts.memos.setdefault(label, why)
    for site in _aliases(s, x):
        tables.note(s, site, 0 if site.table else DATA | UNSURE, columns)


def _in_place(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    return values.run(s, function, args, names, NONE.type, writes=True)


def _is_twinned(s: Specialiser, x: Value) -> bool:
    """Whether anything looks the values of x up when the program runs."""
    return any(site.table and site.table.twinned for site in _aliases(s, x))


def _has_views(s: Specialiser) -> bool:
    """Whether the model takes an array that may be a view of differentiated cells."""
    return ("views", ty.FOREIGN) in s.heap.sites


def _remember(s: Specialiser, x: Value, key: Value, value: Value) -> None:
    """Keep the numbers of a column that has just been assigned, to read them back directly."""
    if kinds_of(value) == SERIES and None not in columns_of(value):
        column = values.run(s, operator.getitem, [x, key], _PAIR, made(s, s.key(), SERIES))
        found = values.aligned_to(s, column, [value], value)
    elif value.type.only(ty.NUMERIC) and not value.type.refusal:
        flat = s.call(np.ravel, s.call(np.array, value) if value.type.written else value)
        found = s.call(np.broadcast_to, flat, s.call(syntax.make_tuple, s.call(len, x)))
    else:
        return
    s.stores.remember(x, f"[{constant(key)}]", found)


def setitem(s: Specialiser, target: Value, key: Value, value: Value) -> Value:
    x, locator = _owner(s, target)
    labels = _labels(s, locator, key) if kinds_of(x) & FRAME else None
    columns = ALL if kinds_of(x) == SERIES else PERHAPS if labels is None else frozenset(labels)
    receives(s, x, columns if value.type.varied else frozenset(), labels)
    in_cells = columns_of(x) and (locator or labels is None)  # the twins check such a write
    if _is_twinned(s, x) or in_cells:
        given = [x, locator, *values.constants(s, [key]), values.coded(s, value)]
        values.twins(s, "store", given, always=bool(in_cells) and _has_views(s))
    done = _in_place(s, operator.setitem, [target, key, value], ())
    if labels and kinds_of(target) == FRAME and key.type.only(ty.STRING) and value.type.varied:
        _remember(s, x, key, value)
    return done


def mutate(
    s: Specialiser, method: str, args: Sequence[Value], names: Names, columns: Columns
) -> Value:
    """Call a method that changes an object in place, and only moves values."""
    receives(s, args[0], columns)
    if _is_twinned(s, args[0]):
        given = [None, method, *(values.coded(s, arg) for arg in args)]
        values.twins(s, "follow", given, names)
    return _in_place(s, method, args, names)


def replace(s: Specialiser, function: Any, args: Sequence[Value], names: Names, new: Value) -> None:
    """Make a call that changes its first argument in place, so that it equals `new`."""
    x = args[0]
    if not kinds_of(new):
        s.refuse("s2s cannot follow this change in place", "Assign the result instead.")
    numbers = values.at_hand(s, new)
    receives(s, x, columns_of(new))
    _in_place(s, function, args, names)
    if numbers:
        values.remember(s, x, numbers)
    if _is_twinned(s, x):
        values.twins(s, "adopt", [x, new])


def set_attribute(s: Specialiser, x: Value, key: Value, value: Value) -> Value:
    """`x.name = value` sets labels, or else a column that is already there."""
    if constant(key) in ("index", "columns", "name") and not value.type.varied:
        renamed = columns_of(x) and constant(key) == "columns"
        return mutate(
            s, "__setattr__", [x, key, value], (None,) * 3, PERHAPS if renamed else frozenset()
        )
    present = s.opaque(syntax.is_in, [key, x], result=ty.BOOLEAN)
    why = s.message("this sets an attribute, and no column", 'Write `x["name"] = ...`.')
    s.call(refuse_if_used, s.call(operator.not_, present), why)
    return setitem(s, x, key, value)


def to_numpy(s: Specialiser, args: Sequence[Value], names: Names) -> Value:
    x, given = (
        args[0],
        dict(zip(("dtype", "copy"), args[1 : names.count(None)])) | dict(zip(names, args)),
    )
    dtype = given.get("dtype")
    if not columns_of(x):
        if dtype and constant(dtype) in (float, np.float64, "float64") and len(args) == 2:
            return values.constant_array(s, array_of, x, float)
        return values.run(s, "to_numpy", args, names, made(s, s.key(), CELL))
    if "na_value" in given:
        return values.unfollowed(s, "to_numpy", args, names)
    computed = values.at_hand(s, x) and not (x.type.written or s.producer(x, operator.getitem))
    if not computed and constant(given.get("copy", NONE)) is not True:
        s.heap.changed |= not _has_views(s)
        s.heap.site("views", ty.FOREIGN)
        values.twins(s, "view", [s.opaque(labels_of, [x], result=made(s, s.key(), CELL))])
    return s.call(np.array, values.plain(s, x), *filter(None, [dtype]))
