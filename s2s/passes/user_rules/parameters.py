"""Turns the differentiated values that a callback captures into a vector, and back.

    f = lambda t: a * t + b[0]       ->      parameters_of(f) = [a, *b]

A solver's rule can then differentiate the callback with respect to them, however they were passed.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Sequence
from types import MethodType
from typing import Any, NoReturn

import numpy as np

from s2s.environment.matching import every_field_of
from s2s.helpers import shadows
from s2s.helpers.checks import refuse
from s2s.helpers.collections_ import base_of
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.payloads import Closure
from s2s.passes.specialise.engine import Handlers, Specialiser
from s2s.passes.specialise.engine.branches import choose, make_tuple
from s2s.passes.specialise.engine.contents import display, entries, make_dict, make_record
from s2s.passes.specialise.engine.specialiser import refusal_in
from s2s.passes.specialise.python.attributes import has_own, own_attribute
from s2s.passes.specialise.python.closures import make_closure
from s2s.rules.solvers.steps import parameters_of, places_in, with_parameters

HANDLERS = Handlers()
Place = tuple[Any, ...]  # the keys that lead to a number, an array, or a list of one of them
MAX_DEPTH = 24


def _is_leaf(t: ty.Type, s: Specialiser) -> bool:
    if t.only(ty.LIST) or t.only(ty.TUPLE) and t.items is None:
        return (s.heap.load(t) if t.only(ty.LIST) else ty.element_of(t)).only(ty.NUMERIC)
    return t.only(ty.NUMERIC)


def _refuse(s: Specialiser, t: ty.Type) -> NoReturn:
    if refusal := refusal_in([t]):
        s.call(refuse, refusal)
    s.refuse(
        "s2s cannot list the differentiated values that the solver's function is given",
        "Pass them as numbers, arrays, or tuples of those.",
    )


def _attribute(s: Specialiser, x: Value, name: str) -> Value:
    """An object from outside may not have been given the attribute yet."""
    if all(name in site.initial or not site.family for site in x.type.sites):
        return own_attribute(s, x, name)
    advice = "Give it a value in `__init__`, or keep it in a local variable."
    missing = functools.partial(s.refuse, f"the solver's object has no `{name}` yet", advice)
    return choose(s, has_own(s, x, name), lambda: own_attribute(s, x, name), missing)


def _parts(s: Specialiser, x: Value) -> dict[Any, Value]:
    """What a callable or container holds."""
    t = x.type
    if t.only(ty.CODE) and t.items is not None:
        return {k: s.call(shadows.part, x, k) for k in range(len(t.items))}
    if t.only(ty.RECORD) and t.cls and not base_of(t.cls):
        names, read = [name for site in t.sites for name in site.fields], s.heap.read_by_callbacks
        if read and every_field_of(t.cls) not in read and any(site.family for site in t.sites):
            names = [name for name in names if name in read]  # and not its logs and results
        else:
            s.world.rely_on(t.cls)
        return {name: _attribute(s, x, name) for name in names}
    if t.only(ty.TUPLE) and (items := display(s, x)) is not None:
        return dict(enumerate(items))
    return entries(s, x) or _refuse(s, t)


def _rebuilt(s: Specialiser, t: ty.Type, parts: dict[Any, Value]) -> Value:
    values = list(parts.values())
    if isinstance(t.cls, Closure):
        return make_closure(s, t.cls, values)
    if t.cls is MethodType:
        return s.call(MethodType, *values)
    if t.cls is functools.partial:
        return s.call_with(functools.partial, values, (None, "*", "**"))
    if t.only(ty.TUPLE):
        return make_tuple(s, values, t.cls)
    if t.only(ty.DICT):
        return make_dict(s, parts)
    return make_record(s, t.cls, parts)


def _places(s: Specialiser, x: Value, place: Place) -> Iterator[Place]:
    t = x.type
    if not t.varied:
        return
    if _is_leaf(t, s):
        if t.numbers == ty.COMPLEX:
            s.refuse("the solver's function has a complex parameter", "Pass its two parts.")
        yield place
        return
    if len(place) == MAX_DEPTH:
        _refuse(s, t)
    for key, part in _parts(s, x).items():
        yield from _places(s, part, (*place, key))


@HANDLERS.function(places_in)
def _places_in(s: Specialiser, function: Value) -> Value:
    return Const(tuple(_places(s, function, ())))


def _leaves(s: Specialiser, x: Value, places: Sequence[Place]) -> Iterator[Value]:
    for place in places:
        leaf = x
        for key in place:
            leaf = _parts(s, leaf)[key]
        yield leaf


def _replaced(s: Specialiser, x: Value, new: dict[Place, Value]) -> Value:
    if not new or () in new:
        return new.get((), x)
    parts = {
        key: _replaced(s, part, {at[1:]: value for at, value in new.items() if at[0] == key})
        for key, part in _parts(s, x).items()
    }
    return _rebuilt(s, x.type, parts)


@HANDLERS.function(parameters_of)
def _parameters_of(s: Specialiser, function: Value, places: Value) -> Value:
    leaves = list(_leaves(s, function, constant(places)))
    if all(leaf.type.is_scalar for leaf in leaves):
        return s.call(np.array, s.call(syntax.make_list, *leaves))
    return s.call(np.concatenate, make_tuple(s, [s.call(np.ravel, leaf) for leaf in leaves]))


def _piece(s: Specialiser, vector: Value, start: Value, like: Value) -> tuple[Value, Value]:
    """The part of the vector that stands for a leaf, and where the next part starts."""
    t = like.type
    size = Const(1) if t.is_scalar else s.call(np.size, like)
    end = size if constant(start) == 0 else s.call(operator.add, start, size)
    if t.is_scalar:
        return s.call(operator.getitem, vector, start), end
    flat = s.call(operator.getitem, vector, s.call(slice, start, end, None))
    shaped = flat if t.rank == 1 else s.call(np.reshape, flat, s.call(np.shape, like))
    if t.only(ty.LIST | ty.TUPLE):
        return s.call(list if t.only(ty.LIST) else tuple, shaped), end
    return shaped, end


@HANDLERS.function(with_parameters)
def _with_parameters(s: Specialiser, function: Value, places: Value, vector: Value) -> Value:
    new: dict[Place, Value] = {}
    start: Value = Const(0)
    for place, leaf in zip(constant(places), _leaves(s, function, constant(places))):
        new[place], start = _piece(s, vector, start, leaf)
    return _replaced(s, function, new)
