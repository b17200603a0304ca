"""Takes apart a container whose contents are known, and makes one from its contents."""

from __future__ import annotations

import operator
from typing import Any

from s2s.helpers.shadows import new_record
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.passes.specialise.engine import Specialiser

SEQUENCE = ty.LIST | ty.TUPLE


def display(s: Specialiser, value: Value) -> list[Value] | None:
    """The items of a tuple of known length, or of a list that is never changed."""
    t, made = value.type, s.producer(value, syntax.make_tuple, syntax.make_list)
    if made and not t.written:
        return list(made.args)
    if t.only(ty.TUPLE) and t.items is not None and len(t.items) <= 64:
        return [s.call(operator.getitem, value, k) for k in range(len(t.items))]
    return None


def entries(s: Specialiser, value: Value) -> dict[Any, Value] | None:
    """The entries of a dict whose keys are known, and which is never changed."""
    sites = list(value.type.sites)
    if not value.type.only(ty.DICT) or len(sites) != 1 or sites[0].written or not sites[0].exact:
        return None
    made = s.producer(value, syntax.make_dict)
    if made:
        return dict(zip(map(constant, made.args[::2]), made.args[1::2]))
    if s.heap.may_have_changed(sites[0]):
        return None
    return {key: s.raw(operator.getitem, [value, key], t) for key, t in sites[0].fields.items()}


def make_dict(s: Specialiser, values: dict[Any, Value]) -> Value:
    return s.call(syntax.make_dict, *(item for pair in values.items() for item in pair))


def make_record(s: Specialiser, cls: type, fields: dict[str, Value]) -> Value:
    """An instance with these attributes. None of the class's own code runs."""
    record = s.call(new_record, cls)
    for name, value in fields.items():
        s.call(object.__setattr__, record, name, value)
    return record
