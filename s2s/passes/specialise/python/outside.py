"""Objects from outside the call: the types of their shadows, and calls that could read them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from s2s.helpers.outside import check_old_tangents, check_old_values, outside_shadows
from s2s.helpers.shadows import with_every_field
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value, Var, constant, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, Primitive
from s2s.ir.types import Known, Site, Type
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.engine.arguments import accepts
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.engine.functions import inline_live, trial
from s2s.rules.registry import lookup

HANDLERS = Handlers()
_MAKE = Primitive(outside_shadows, DISCRETE)


class _Mirror:
    """`directions` is the type of that argument of `Outside`."""

    def __init__(self, s: Specialiser, directions: Type) -> None:
        self.heap, self.key, self.done = s.heap, s.key(), set[Site]()
        self.boxed, self.more = directions.items != (), (None,) * len(directions.items or ())

    def of(self, t: Type) -> Type:
        if t.kinds & ty.FOREIGN:
            return self.heap.unknown(self.key)
        found = [self.numbers(t)] if t.kinds & ty.NUMERIC else []
        found += [self.container(site) for site in t.sites if site.kind != ty.ARRAY]
        if t.kinds & (ty.TUPLE | ty.CODE) and (t.parts() or t.items == ()):
            kind = ty.LIST if t.kinds & ty.TUPLE else ty.DICT
            found.append(self.heap.new((self.key, ty.without_sizes(t)), kind, escaped=True))
            for site in found[-1].sites:
                self.heap.store(site, ty.join_all(map(self.of, t.parts())))
        plain = t.kinds & ~(ty.NUMERIC | ty.CONTAINER) or not found
        return ty.join_all(found + [NONE.type] * bool(t.kinds and plain))

    def numbers(self, t: Type) -> Type:
        dtype = None if t.dtype is None else np.result_type(t.dtype, 1.0)
        numbers = ty.COMPLEX if t.numbers == ty.COMPLEX else ty.REAL | t.numbers & ty.COMPLEX
        shape = t.shape + self.more if isinstance(t.shape, tuple) else None
        # Any of the arrays may be a view of any other, so they have one site.
        arrays = self.heap.new(self.key, ty.ARRAY, escaped=True)
        arrays = arrays._replace(numbers=numbers, dtype=dtype, shape=shape)
        if self.boxed or t.only(ty.ARRAY):
            return arrays
        scalars = ty.join(ty.FLOAT, ty.numeric(numbers, dtype, ()))
        return ty.join(arrays, scalars) if t.kinds & ty.ARRAY else scalars

    def container(self, old: Site) -> Type:
        kind = ty.LIST if old.kind == ty.LIST else ty.DICT
        found = self.heap.new((self.key, old.family or old), kind, escaped=True)
        for site in found.sites if old not in self.done else ():
            self.done.add(old)
            site.keys = ty.join_all([site.keys, ty.TEXT, old.keys._replace(active=False)])
            self.heap.store(site, self.of(old.contents))
            for name, held in list(old.fields.items()):
                self.heap.store(site, self.of(held), name)
        return found


@HANDLERS.function(outside_shadows)
def _make(s: Specialiser, roots: Value, /, **options: Value) -> Value:
    """It looks only at the structure of what it is given, so no derivative passes through it."""
    mirror = _Mirror(s, options.get("directions", NONE).type)
    s.heap.escape(roots.type)
    if s.heap.stale == 1:  # what has changed the program's containers is this very derivative
        s.heap.stale = 0
    results = [Var(type=s.complete(Type(ty.FOREIGN)))]
    results += [Var(type=mirror.of(pair.parts()[1])) for pair in roots.type.parts()]
    args, names = [roots, *options.values()], (None, *options)
    s.append(Op(Opcode.APPLY, args, results, prim=_MAKE, names=names))
    return make_tuple(s, results)


@HANDLERS.function(with_every_field)
def _with_every_field(s: Specialiser, shadow: Value, owner: Value) -> Value:
    if any(site.escaped for site in shadow.type.sites):
        s.opaque(with_every_field, [shadow, owner], writes=True, result=NONE.type)
    return shadow


def _check(function: object, s: Specialiser, *args: Value) -> Value:
    return s.opaque(function, args, writes=True, result=NONE.type)


for _function in (check_old_values, check_old_tangents):
    HANDLERS.function(_function)(partial(_check, _function))


def _call_back(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    """A function that is given no derivative may still call one that reads it from a global."""
    given = (arg for arg in args if s.facts.leaked and not isinstance(constant(arg), type))
    if Known(function) in s.handlers.functions or not any(a.type.only(ty.CODE) for a in given):
        return None
    written = lookup(function)
    if not isinstance(written, FunctionType) or written is s.frame.scope:
        return None
    block, _ = trial(s, partial(inline_live, s, written, args, names))
    if not accepts(written, names) or any(op.prim and op.prim.unseen for op in walk(block)):
        return None  # it runs as it stands, as a solver does, and no derivative may reach it
    return inline_live(s, written, args, names)


HANDLERS.interceptors.append(_call_back)
