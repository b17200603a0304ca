"""Specialises the making of named tuples, dataclasses and other plain objects."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from types import FunctionType, SimpleNamespace
from typing import Any

from s2s.environment.describe import is_code, is_named_tuple, is_record_class
from s2s.environment.jitted import is_jitclass
from s2s.environment.observe import MISSING
from s2s.environment.signatures import declared_signature
from s2s.frontend.source import is_generated
from s2s.helpers import shadows
from s2s.helpers.collections_ import BASES, base_of
from s2s.helpers.outside import is_packaged
from s2s.helpers.shadows import field_default
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.payloads import Link
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.arguments import split_arguments
from s2s.passes.specialise.engine.binding import bind_signature
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.python.attributes import has_own_setattr, member
from s2s.passes.specialise.python.collections_ import items_field

HANDLERS = Handlers()


def _tuple_default(cls: Any, name: str) -> Any:
    return cls._field_defaults.get(name, dataclasses.MISSING)


def _field_values(
    s: Specialiser, cls: type, fields: list[Any], args: Sequence[Value], names: Names
) -> dict[str, Value] | None:
    """Bind a call of a class whose constructor is generated, and so has no source."""
    signature, by_name = declared_signature(cls), {getattr(f, "name", f): f for f in fields}
    positional, keywords = split_arguments(args, names)
    if "*" in names or "**" in names:
        if signature.parameters.keys() - by_name.keys():
            return None
        bound = bind_signature(
            s, cls.__name__, signature, args, names, lambda p: _default(s, cls, by_name[p.name])
        )
        positional, keywords = [], dict(zip(signature.parameters, bound))
    try:
        given = signature.bind(*positional, **keywords).arguments
    except TypeError:
        return None
    if given.keys() - by_name.keys():
        return None
    return {
        name: given.get(name) or _default(s, cls, field)
        for name, field in by_name.items()
        if _is_set_by_constructor(field)
    }


def _is_set_by_constructor(field: Any) -> bool:
    if getattr(field, "init", True):
        return True
    return ty.is_literal(field.default) or field.default_factory is not dataclasses.MISSING


def _default(s: Specialiser, cls: type, field: Any) -> Value:
    """`field` is that of a dataclass, or the name of a named tuple's."""
    name = getattr(field, "name", field)
    default = field.default if field is not name else _tuple_default(cls, name)
    if ty.is_literal(default):
        return Const(default)
    factory = getattr(field, "default_factory", dataclasses.MISSING)
    # A module that stands alone could not reach a `lambda` in the body of a class.
    reachable = factory in (list, dict) if s.world.standalone else is_code(factory)
    if reachable and s.world.read(Link(cls, "factory", name))[0]:
        return s.call(factory)
    return s.opaque(field_default, [cls, name], unseen=True)


def _is_worth_following(s: Specialiser, cls: type, args: Sequence[Value]) -> bool:
    """Whether to look into a constructor that no derivative passes through, to type its fields."""
    if is_jitclass(cls) and not s.frame.jit:
        return False  # it may be handed to compiled code, which needs Numba's own object
    plain = dataclasses.is_dataclass(cls) and member(s, cls, "__post_init__") is MISSING
    return s.options.for_kernels or plain and all(arg.type.only(ty.NUMERIC) for arg in args)


@HANDLERS.function(shadows.new_record)
def _new_record(s: Specialiser, cls: Value) -> Value:
    t = s.heap.new(s.key(), ty.RECORD, constant(cls))
    for site in t.sites if base_of(t.cls) else ():
        items_field(s, site, t.cls)
    return s.raw(shadows.new_record, [cls], t)


@HANDLERS.function(object.__new__, *(base.__new__ for base in BASES))
def _new(s: Specialiser, cls: Value, /, *args: Value, **named: Value) -> Value | None:
    known = constant(cls)
    plain = isinstance(known, type) and is_record_class(known, any_library=True)
    return s.call(shadows.new_record, cls) if plain else None


def construct(s: Specialiser, cls: Any, args: Sequence[Value], names: Names) -> Value | None:
    """The new object, or None if the class cannot be followed."""
    key = s.key()
    if issubclass(cls, BaseException):
        return s.opaque(cls, args, names)
    if is_named_tuple(cls) and hasattr(cls, "_extra_fields"):
        # SciPy's results have more attributes than items. Reading the others is refused.
        given = dict(zip(cls._fields, split_arguments(args, names)[0])) | dict(zip(names, args))
        items = [given[name] for name in cls._fields if name in given]
        whole = len(items) == len(cls._fields)
        return make_tuple(s, items, cls) if whole else None
    if is_named_tuple(cls):
        own = is_generated(cls.__new__)
        values = _field_values(s, cls, list(cls._fields), args, names) if own else None
        return make_tuple(s, list(values.values()), cls) if values else None
    intercepted = isinstance(member(s, type(cls), "__call__"), FunctionType)
    if not is_jitclass(cls) and (not is_record_class(cls, any_library=True) or intercepted):
        return None
    needed = any(arg.type.varied for arg in args) or key in s.facts.inlined
    if (
        not needed
        and not is_jitclass(cls)
        and isinstance(member(s, cls, "__getattribute__"), FunctionType)
    ):
        return None
    needed |= s.facts.following and not is_packaged(cls.__module__)  # it may read that state
    if isinstance(member(s, cls, "__new__"), staticmethod):
        if not needed:  # it may give any object at all
            s.facts.outside_changed = True
            s.facts.unread.add(key)
            return s.opaque(cls, args, names, unseen=True, origin=key)
        return _through_new(s, cls, args, names)
    if not needed and cls not in BASES and not _is_worth_following(s, cls, args):
        return _as_it_stands(s, cls, args, names, key)
    return _followed(s, cls, args, names) or (
        None if needed else _as_it_stands(s, cls, args, names, key)
    )


def _as_it_stands(s: Specialiser, cls: Any, args: Sequence[Value], names: Names, key: int) -> Value:
    s.facts.outside_changed = True
    anything = s.heap.unknown(s.key(), [arg.type for arg in args], origin=key)
    t = s.heap.new(key, ty.RECORD, cls, contents=anything, escaped=True, origin=key)
    return s.opaque(cls, args, names, unseen=True, result=t)


def _through_new(s: Specialiser, cls: Any, args: Sequence[Value], names: Names) -> Value | None:
    made = s.call_with(s.call(getattr, cls, "__new__"), [cls, *args], (None, *names))
    t = made.type
    if t.only(ty.RECORD | ty.NONE) and isinstance(t.cls, type) and issubclass(t.cls, cls):
        return _followed(s, t.cls, args, names, made)
    if t.kinds & (ty.RECORD | ty.FOREIGN) and not t.cls:
        s.refuse("the class of what `__new__` gives is not known", "Call that class directly.")
    return made


def _followed(
    s: Specialiser, cls: Any, args: Sequence[Value], names: Names, instance: Value | None = None
) -> Value | None:
    initialiser = member(s, cls, "__init__")
    generated = isinstance(initialiser, FunctionType) and is_generated(initialiser)
    values: dict[Any, Value] | None = {}
    if cls is SimpleNamespace or generated:
        fields = list(dataclasses.fields(cls)) if dataclasses.is_dataclass(cls) else []
        values = (
            _field_values(s, cls, fields, args, names)
            if fields
            else dict[Any, Value](zip(names, args))
        )
        if values is None or {None, "*", "**"} & {*values} or generated and not fields:
            return None
    instance = instance or s.call(shadows.new_record, cls)
    for name, value in (values or {}).items():
        s.call(setattr if has_own_setattr(s, cls) else object.__setattr__, instance, name, value)
    if generated and member(s, cls, "__post_init__") is not MISSING:
        s.method(instance, "__post_init__")
    elif not generated and (isinstance(initialiser, FunctionType) or base_of(cls)):
        s.call_with(initialiser, [instance, *args], (None, *names))
    return instance


def _copies(s: Specialiser, value: Value) -> dict[str, Value] | None:
    """The fields, as `astuple` and `asdict` copy them. Nested dataclasses are refused."""
    cls = value.type.cls
    if not (value.type.only(ty.RECORD) and value.type.varied and dataclasses.is_dataclass(cls)):
        return None
    names = [field.name for field in dataclasses.fields(cls)]
    return {name: s.call(copy.deepcopy, s.call(getattr, value, name)) for name in names}


@HANDLERS.function(dataclasses.astuple)
def _astuple(s: Specialiser, value: Value, /) -> Value | None:
    fields = _copies(s, value)
    return None if fields is None else make_tuple(s, list(fields.values()))


@HANDLERS.function(dataclasses.asdict)
def _asdict(s: Specialiser, value: Value, /) -> Value | None:
    fields = _copies(s, value)
    return None if fields is None else s.call(dict, **fields)


@HANDLERS.function(dataclasses.replace)
def _replace(s: Specialiser, value: Value, /, **changes: Value) -> Value | None:
    cls = value.type.cls
    if not (value.type.only(ty.RECORD) and dataclasses.is_dataclass(cls)):
        return None
    kept = [f.name for f in dataclasses.fields(cls) if f.init and f.name not in changes]
    return s.call(cls, **{name: s.call(getattr, value, name) for name in kept}, **changes)
