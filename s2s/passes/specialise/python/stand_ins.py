"""Sends the calls that are given a stand-in to its class. See `rules/stand_ins.py`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.types import Known, Type
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.engine.arguments import accepts
from s2s.passes.specialise.engine.branches import by_option
from s2s.passes.specialise.numpy.purity import home_of
from s2s.passes.specialise.python.special_methods import SPECIAL
from s2s.rules import stand_ins
from s2s.rules.registry import definition
from s2s.rules.stand_ins import StandIn

HANDLERS = Handlers()


def is_stand_in(t: Type) -> bool:
    return t.only(ty.RECORD) and isinstance(t.cls, type) and issubclass(t.cls, StandIn)


def may_be_stand_in(t: Type) -> bool:
    return bool(t.kinds & ty.RECORD) and any(map(is_stand_in, ty.options_of(t)))


def by_class(s: Specialiser, value: Value, then: Callable[[Value], Value]) -> Value:
    """Branch on which stand-in a value is, if it is any."""

    def otherwise() -> Value:
        t = value.type
        sites = frozenset(site for site in t.sites if site.kind != ty.RECORD)
        rest = t._replace(options=(), kinds=t.kinds & ~(ty.RECORD | ty.NONE), sites=sites, cls=None)
        if not rest.kinds:
            return then(NONE) if t.kinds & ty.NONE else s.refuse("this is no matrix", "Pass one.")
        rest = rest._replace(kinds=rest.kinds | t.kinds & ty.NONE)
        return then(s.raw(syntax.narrow, [value, rest.kinds], rest))

    return by_option(s, value, then, otherwise)


def _is_written_for_them(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("s2s.rules.scipy.sparse")


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    places = [k for k, arg in enumerate(args) if may_be_stand_in(arg.type)]
    if not places:
        return None
    first = args[places[0]].type
    classes = [option.cls for option in ty.options_of(first) if is_stand_in(option)]
    version = next(filter(None, (cls.version_of(function) for cls in classes)), None)
    if function is isinstance:
        named = _classes_in(args[1]) if is_stand_in(first) else ()
        if named and issubclass(first.cls.base, named):
            return Const(True)
        if not any(home_of(cls) == "scipy" for cls in named):
            return None
    written = definition(function)
    written = written if _is_written_for_them(written) and accepts(written, names) else None
    foreign = home_of(function) in ("numpy", "scipy")
    computes = Known(function) in SPECIAL and len(args) <= 2
    if not (version or written or foreign or computes or _is_written_for_them(function)):
        if function is type and is_stand_in(first) and not (s.frame.library or s.at.derived):
            s.refuse("the class of this matrix is not known", "Use `isinstance` or `format`.")
        return None
    for k in places:
        if not is_stand_in(args[k].type):
            return by_class(s, args[k], partial(_with_argument, s, function, args, names, k))
    if written or version and (places[0] == 0 or foreign and len(args) == 2 and not any(names)):
        return s.call_with(written or version, args, names)
    if foreign:
        actual = [s.method(arg, "actual") if k in places else arg for k, arg in enumerate(args)]
        return s.call_with(function, actual, names)
    return None


def _classes_in(classes: Value) -> tuple[type, ...]:
    known = [k.value for t in classes.type.items or [classes.type] for k in t.known or ()]
    return tuple(cls for cls in known if isinstance(cls, type))


def _with_argument(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, k: int, value: Value
) -> Value:
    return s.call_with(function, [*args[:k], value, *args[k + 1 :]], names)


def _as_library_class(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names
) -> Value | None:
    """A helper's class, such as that of a spline, counts as the one that it `stands_for`."""
    if function not in (isinstance, type) or not args or s.at.derived:
        return None
    own = [t.cls for t in ty.options_of(args[0].type) if hasattr(t.cls, "stands_for")]
    named = _classes_in(args[1]) if own and function is isinstance else ()
    matching = [cls for cls in own if issubclass(cls.stands_for, named)]
    if any(cls not in named for cls in matching):
        return s.call(isinstance, args[0], s.call(syntax.make_tuple, *named, *matching))
    others = [cls.stands_for for cls in own if cls not in matching]
    exact = own and function is type and args[0].type.cls and not s.frame.library
    if exact or any(issubclass(cls, tuple(others)) for cls in named):
        s.refuse("the exact class of this object is not known", "Test for its base class.")
    return None


HANDLERS.interceptors += [_intercept, _as_library_class]


@HANDLERS.function(stand_ins.typed_field)
def _typed_field(s: Specialiser, owner: Value, name: Value, example: Value) -> Value:
    def vague(t: Type) -> Type:
        return t._replace(known=None, items=t.items and tuple(map(vague, t.items)))

    return s.opaque(getattr, [owner, constant(name)], result=vague(example.type))


def _changes(s: Specialiser) -> ty.Site:
    return s.heap.site("changes of sparse matrices", ty.RECORD)


@HANDLERS.function(stand_ins.note_change)
def _note_change(s: Specialiser) -> Value:
    s.heap.write([_changes(s)])
    return NONE


@HANDLERS.function(stand_ins.has_changes)
def _has_changes(s: Specialiser) -> Value:
    return Const(_changes(s).written)
