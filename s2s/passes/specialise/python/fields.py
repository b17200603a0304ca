"""Reads an attribute of an object that the function has made, where its value is tracked."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from s2s.environment.observe import MISSING
from s2s.ir.nodes import UNKNOWN, Const, Value, constant
from s2s.ir.payloads import Link
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.contents import tracked_object
from s2s.passes.specialise.engine.variables import extern
from s2s.passes.specialise.python.attributes import member
from s2s.passes.specialise.python.containers import loaded

HANDLERS = Handlers()


def _read(s: Specialiser, function: Any, owner: Value, key: Value, *default: Value) -> Value | None:
    held, name, cls = tracked_object(s, owner), constant(key), owner.type.cls
    if not (held and cls and type(name) is str) or name.startswith("__"):
        return None
    if inspect.isfunction(member(s, cls, "__getattribute__")):
        return None
    found = member(s, cls, name)
    is_slot = inspect.ismemberdescriptor(found)
    if hasattr(found, "__set__") and not is_slot:
        return None
    if name in held.items:
        if function is hasattr:
            return Const(True) if held.items[name] else None
        return held.items[name] or loaded(s, getattr, [owner, name], s.heap.load(owner.type, name))
    if not held.complete or is_slot or member(s, cls, "__getattr__") is not MISSING:
        return None
    if function is hasattr:
        return Const(found is not MISSING)
    if found is MISSING:
        return default[0] if default else None
    is_data = found is UNKNOWN or not hasattr(found, "__get__")
    return extern(s, Link(cls, "attribute", name)) if is_data else None


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    is_read = (function is getattr or function is hasattr) and args[1:] and not any(names)
    return _read(s, function, *args) if is_read and s.frame.packaged else None


HANDLERS.interceptors.append(_intercept)
