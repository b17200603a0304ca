"""Does an operation on a replaced object at compile time, on a Python list or dict of values."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from s2s.helpers import checks, shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Op, constant
from s2s.ir.primitive import OPAQUE
from s2s.passes.optimise.scalar_replacement.objects import UNSURE, Fields, Held, Objects, Virtual

MAKERS = (syntax.make_tuple, syntax.make_list, syntax.make_dict, shadows.new_record)
MAX_FIELDS = 64
SEQUENCE = ty.LIST | ty.TUPLE
_CLASSES = {ty.LIST: list, ty.TUPLE: tuple, ty.DICT: dict}
_KEYS = (str, int, bool, slice, type(None))


class Access(NamedTuple):
    """An operation on containers of these kinds.

    Each letter stands for an argument: `c` is a container, `k` a constant, and `v` any value.
    """

    kinds: int
    arguments: str
    instead: Callable[..., Any] | None = None  # does the same to a dict of attributes


_ACCESSES: dict[Any, Access] = {
    operator.getitem: Access(SEQUENCE | ty.DICT, "ck"),
    operator.setitem: Access(ty.LIST | ty.DICT, "ckv"),
    operator.delitem: Access(ty.LIST | ty.DICT, "ck"),
    getattr: Access(ty.RECORD, "ck", operator.getitem),
    object.__setattr__: Access(ty.RECORD, "ckv", operator.setitem),
    **dict.fromkeys([len, bool, operator.not_], Access(SEQUENCE | ty.DICT, "c")),
    **dict.fromkeys([list, tuple], Access(SEQUENCE, "c")),
    **dict.fromkeys([syntax.is_in, syntax.not_in], Access(ty.DICT, "kc")),
    **dict.fromkeys([list.reverse, list.clear], Access(ty.LIST, "c")),
    **dict.fromkeys([syntax.repeat, syntax.unpack], Access(SEQUENCE, "ck")),
    checks.check_length: Access(SEQUENCE, "ck", syntax.unpack),
    operator.concat: Access(SEQUENCE, "cc"),
    list.append: Access(ty.LIST, "cv"),
    list.insert: Access(ty.LIST, "ckv"),
    list.extend: Access(SEQUENCE, "cc"),
    list.pop: Access(ty.LIST, "ck"),
    dict: Access(ty.DICT, "c"),
    dict.update: Access(ty.DICT, "cc"),
    **dict.fromkeys([dict.get, dict.pop], Access(ty.DICT, "ckv")),
}


class Contents(NamedTuple):
    """A new container."""

    kind: int
    fields: Fields


class Unknown(NamedTuple):
    """The operation could be done, if this argument were a constant."""

    owner: Virtual
    key: Held


def _fields(container: Any) -> Fields:
    return container if type(container) is dict else dict(enumerate(container))


def _is_plain_attribute(cls: type, name: str) -> bool:
    """Whether storing the attribute succeeds, and runs no code."""
    found = inspect.getattr_static(cls, name, None)
    if inspect.ismemberdescriptor(found):
        return True
    return bool(cls.__dictoffset__) and not inspect.isdatadescriptor(found)


def created(op: Op, args: list[Held], static: Callable[[Held], Any]) -> Contents | None:
    """What one of the `MAKERS` makes, if that can be replaced."""
    if op.function is shadows.new_record:
        cls = constant(op.args[0])
        has_code = hasattr(cls, "__del__") or inspect.isabstract(cls)
        return None if has_code or cls is not op.result.type.cls else Contents(ty.RECORD, {})
    if len(args) > MAX_FIELDS or any(op.names):
        return None
    if op.function is not syntax.make_dict:
        return Contents(ty.LIST if op.function is syntax.make_list else ty.TUPLE, _fields(args))
    keys = list(map(static, args[::2]))
    known = all(type(key) in _KEYS and type(key) is not slice for key in keys)
    return Contents(ty.DICT, dict(zip(keys, args[1::2]))) if known else None


def _asked_of_class(op: Op, owner: Virtual) -> Held | None:
    cls, other = owner.var.type.cls or _CLASSES.get(owner.kind), constant(op.args[-1])
    if op.function is syntax.narrow:
        return owner
    if op.function is type and len(op.args) == 1:
        return Const(cls)
    if op.function is isinstance and any(other is c for c in (np.ndarray, *_CLASSES.values())):
        return Const(issubclass(cls, other))  # type: ignore[arg-type]
    if op.applies(operator.is_, operator.is_not) and other is None:
        return Const(op.function is operator.is_not)
    return None


def perform(
    objects: Objects, op: Op, args: list[Held], static: Callable[[Held], Any]
) -> Held | Contents | Unknown | None:
    """The result of the operation, or None if it needs a real object."""
    assert op.prim is not None
    if op.result.type.refusal and op.prim.derivative == OPAQUE or any(op.names):
        return None
    if isinstance(args[0], Virtual) and (answer := _asked_of_class(op, args[0])):
        return answer
    access = next((found for f, found in _ACCESSES.items() if f is op.function), None)
    if access is None or op.prim.unseen or len(args) > len(access.arguments):
        return None
    roles = list(zip(access.arguments, args))
    owners = [arg for role, arg in roles if role == "c" and isinstance(arg, Virtual)]
    if sum(bool(owner.kind & access.kinds) for owner in owners) < access.arguments.count("c"):
        return None
    for role, arg in roles:
        if role == "k" and static(arg) is UNKNOWN:
            return Unknown(owners[0], arg)
        if role == "k" and type(static(arg)) not in _KEYS:
            return None
    if not _is_safe(op, owners[0], args, static):
        return None

    def operand(role: str, arg: Any) -> Any:
        if role != "c":
            return static(arg) if role == "k" else arg
        fields = objects.fields[arg]
        return _CLASSES[arg.kind](fields.values()) if arg.kind & SEQUENCE else dict(fields)

    operands = [operand(*pair) for pair in roles]
    try:
        found = (access.instead or op.function)(*operands)
    except (LookupError, TypeError, ValueError):
        return None  # the real operation raises the same
    grown = operands[0] if op.prim.writes else found
    if found is UNSURE or type(grown) in (list, tuple, dict) and len(grown) > MAX_FIELDS:
        return None
    for owner in owners if found is not None else owners[1:]:
        objects.read(owner)
    if op.prim.writes:
        objects.write(owners[0], _fields(operands[0]))
    return _as_result(None if op.function is checks.check_length else found)


def _is_safe(op: Op, owner: Virtual, args: list[Held], static: Callable[[Held], Any]) -> bool:
    key = static(args[1]) if len(args) > 1 else None
    if op.function is object.__setattr__:
        return type(key) is str and _is_plain_attribute(owner.var.type.cls, key)
    if op.function is syntax.repeat:
        return type(key) is int and key <= MAX_FIELDS
    return not (op.function is operator.setitem and type(key) is slice)


def _as_result(found: Any) -> Held | Contents:
    for kind, cls in _CLASSES.items():
        if type(found) is cls:
            return Contents(kind, _fields(found))
    return Const(found) if found is None or type(found) in (int, bool) else found
