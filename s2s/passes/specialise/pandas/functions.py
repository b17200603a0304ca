"""Specialises a call of one of the functions and classes of pandas."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, Var, constant
from s2s.ir.types import FRAME, SERIES
from s2s.passes.specialise.engine import NONE, Names, Specialiser
from s2s.passes.specialise.engine.contents import entries
from s2s.passes.specialise.pandas import tables, values
from s2s.passes.specialise.pandas.methods import columns_moved
from s2s.passes.specialise.pandas.tables import (
    DATA,
    PERHAPS,
    UNSURE,
    is_data,
    kinds_of,
    made,
)

_MAKING = {
    "Series": SERIES,
    "DataFrame": FRAME,
    "merge": FRAME,
    "melt": FRAME,
    "pivot": FRAME,
    "concat": DATA,
}
_READING = ("read_csv", "read_excel", "read_parquet", "read_table", "get_dummies", "crosstab")


def call_pandas(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    """A function or a class that pandas offers."""
    name, varied = getattr(function, "__name__", ""), any(arg.type.varied for arg in args)
    if getattr(sys.modules["pandas"], name, None) is not function:
        owner = getattr(function, "__qualname__", "").partition(".")[0]
        unbound = owner in ("Series", "DataFrame", "NDFrame") and args and is_data(args[0])
        return s.method(args[0], name, *args[1:], names=names[1:]) if unbound else None
    if name in _MAKING and "*" not in names and "**" not in names:
        return _made_of(s, function, args, names, _MAKING[name])
    if name in ("isna", "notna", "isnull", "notnull", "cut", "qcut"):
        kinds = kinds_of(args[0]) if args and is_data(args[0]) and not any(names) else DATA | UNSURE
        return values.run(s, function, args, names, made(s, s.key(), kinds))
    if varied:
        return values.unfollowed(s, function, args, names)
    whole = name in _READING and not {"chunksize", "iterator", "sheet_name", "**"} & {*names}
    t = made(s, s.key(), FRAME if whole else DATA | UNSURE)
    return s.opaque(function, args, names, unseen=True, result=t)


def _made_of(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, kinds: int
) -> Value:
    given = dict(zip(names, args))
    data = args[0] if names[:1] == (None,) else given.get("data") or given.get("objs") or NONE
    alone = not any(arg.type.varied for arg in args if arg is not data)
    if function.__name__ == "concat" and data.type.only(ty.LIST | ty.TUPLE):
        item = ty.element_of(data.type) if data.type.only(ty.TUPLE) else s.heap.load(data.type)
        axis, parts = constant(given.get("axis", Const(0))), kinds_of(Var(type=item))
        kinds = (
            FRAME if axis in (1, "columns") else parts if axis in (0, "index") and parts else DATA
        )
    copies = constant(given.get("copy", Const(True))) is True
    if not copies and any(arg.type.kinds & ty.ARRAY for arg in args):
        return values.unfollowed(s, function, args, names)
    whole = alone and data.type.only(ty.ARRAY) and data.type.rank == tables.rank_of(kinds)
    if whole and data.type.varied and "dtype" not in given and names.count(None) < 3:
        result = values.run(s, function, args, names, made(s, s.key(), kinds))
        return values.attach(s, result, s.call(np.array, data))
    columns = columns_moved(s, args, kinds, suffixes=function.__name__ == "merge")
    if alone and function.__name__ == "DataFrame" and (named := entries(s, data)):
        labels = [label for label, column in named.items() if column.type.varied]
        columns = frozenset(labels) if all(type(x) is str for x in labels) else PERHAPS
    elif (
        columns
        and kinds == FRAME
        and {*names} & {"keys", "suffixes", "ignore_index", "id_vars", "values"}
        or columns
        and function.__name__ in ("melt", "pivot")
    ):
        columns = PERHAPS
    return values.moved(s, function, args, names, kinds, columns)
