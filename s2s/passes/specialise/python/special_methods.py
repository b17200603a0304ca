"""Turns an operator or a builtin into the special method that the user's class has for it."""

from __future__ import annotations

import inspect
import math
import numbers
import operator
from collections.abc import Sequence
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from s2s.environment.describe import is_library
from s2s.frontend.source import is_generated
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.types import Known, Type
from s2s.passes.specialise.engine import Specialiser
from s2s.passes.specialise.engine.branches import by_class, choose, narrow
from s2s.passes.specialise.python.attributes import member
from s2s.passes.specialise.python.collections_ import as_built_in
from s2s.rules.iteration import stepping
from s2s.rules.registry import lookup


class Special(NamedTuple):
    name: str  # the method of the first operand
    reflected: str | None = None  # and of the second
    computes: bool = True  # it is read even where no derivative passes, for the sake of its type


_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_UNARY = operator.neg, operator.pos, operator.invert, abs, float, len, iter, reversed
_DISCRETE = bool, int, round, math.floor, math.ceil, math.trunc, operator.index, operator.delitem
_SPECIAL = {
    **{getattr(operator, f"__{n}__"): Special(f"__{n}__", f"__r{n}__") for n in _BINARY.split()},
    **{f: Special(f"__{f.__name__}__", f"__r{f.__name__}__") for f in (divmod, pow)},
    **{getattr(operator, a): Special(f"__{a}__", f"__{b}__", False) for a, b in _MIRRORED.items()},
    **{f: Special(f"__{f.__name__}__") for f in _UNARY},
    **{f: Special(f"__{f.__name__}__", computes=False) for f in _DISCRETE},
    operator.contains: Special("__contains__", computes=False),
}
SPECIAL = {Known(function): special for function, special in _SPECIAL.items()}


def own_method(s: Specialiser, t: Type, name: str) -> FunctionType | None:
    """The method, if the user wrote it."""
    number = t.only(ty.FOREIGN) and isinstance(t.cls, type) and issubclass(t.cls, numbers.Number)
    if not (t.cls and (number or t.only(ty.RECORD | ty.TUPLE))):
        return None
    found = member(s, t.cls, name)
    written = isinstance(found, FunctionType) and not is_generated(found)
    return found if written and (t.only(ty.RECORD) or not is_library(found.__module__)) else None


def _may_have(s: Specialiser, t: Type, name: str) -> bool:
    return any(own_method(s, option, name) for option in ty.alternatives(t))


def _method_with_rule(t: Type, name: str) -> Any:
    """A library's operator, such as that of a sparse matrix."""
    found = getattr(t.cls, name, None) if t.only(ty.FOREIGN) else None
    return found if found and lookup(found) else None


def call_special(s: Specialiser, function: Any, args: Sequence[Value]) -> Value | None:
    """The result of the special method that the call comes to, if there is one."""
    varied = any(arg.type.varied for arg in args)
    if function in (syntax.is_in, syntax.not_in) and varied:
        found = call_special(s, operator.contains, args[::-1])
        return found and s.call(bool if function is syntax.is_in else operator.not_, found)
    if function is operator.not_ and varied and _may_have(s, args[0].type, "__bool__"):
        return s.call(operator.not_, s.call(bool, *args))
    special = SPECIAL.get(Known(function))
    if not (special and args and (varied or special.computes)):
        return None
    for position, name in _in_order(s, special, args):
        owner, rest = args[position], [*args[:position], *args[position + 1 :]]
        t = owner.type
        followed = varied or t.kinds & ty.TUPLE
        if followed and _may_have(s, t, name) and not own_method(s, t, name):
            return by_class(s, owner, partial(_with_operand, s, function, args, position))
        if method := own_method(s, t, name) or varied and _method_with_rule(t, name):
            if position and special.computes and not t.only(ty.FOREIGN):
                _check_deferred_to(s, args[0], t.cls)
            result = s.call(method, owner, *rest)
            if constant(result) is not NotImplemented:
                return result
    return None


def _in_order(s: Specialiser, special: Special, args: Sequence[Value]) -> list[tuple[int, str]]:
    """The operands that Python asks. The second goes first if its class refines the first's."""
    if not special.reflected or len(args) != 2:
        return [(0, special.name)]
    left, right = (arg.type for arg in args)
    order = [(0, special.name), (1, special.reflected)]
    method = own_method(s, right, special.reflected)
    if method and isinstance(left.cls, type) and left.cls in right.cls.__mro__[1:]:
        overrides = method is not own_method(s, left, special.reflected)
        return order[::-1] if overrides or not special.computes else order
    return order


def _with_operand(
    s: Specialiser, function: Any, args: Sequence[Value], position: int, operand: Value
) -> Value:
    return s.call(function, *args[:position], operand, *args[position + 1 :])


def _check_deferred_to(s: Specialiser, left: Value, cls: type) -> None:
    """NumPy does not hand a whole array to a reflected method, unless the class asks it to."""
    if hasattr(cls, "__array_priority__") or getattr(cls, "__array_ufunc__", ...) is None:
        return
    converted = hasattr(cls, "__array__") or hasattr(cls, "__getitem__") and hasattr(cls, "__len__")
    taken = s.call(syntax.make_tuple, np.ndarray, np.generic) if converted else np.ndarray
    refuse = partial(
        s.refuse,
        "NumPy applies this operator to the object element by element",
        "Put the object on the left, or set `__array_ufunc__ = None` in its class.",
    )
    choose(s, s.call(isinstance, left, taken), refuse, lambda: left)


def iterated(s: Specialiser, value: Value) -> Value:
    """What a loop over the value really steps through."""
    value = as_built_in(s, value)
    t = value.type
    if not (t.varied and t.kinds & ty.RECORD):
        # A kernel needs to see the items of a wrapper, such as a progress bar.
        wraps = s.options.for_kernels and t.only(ty.RECORD) and t.cls
        lazy = wraps and inspect.isgeneratorfunction(getattr(t.cls, "__iter__", None))
        return s.method(value, "__iter__") if lazy else value
    if not _may_have(s, t, "__iter__"):
        if t.only(ty.RECORD) and t.cls and not own_method(s, t, "__len__"):
            s.refuse("s2s cannot follow this iteration", "Give the class an `__iter__`.")
        return value
    inner = s.call(iter, narrow(s, value, Const(t.kinds & ~ty.NONE)))
    if _may_have(s, inner.type, "__next__"):
        return s.call(stepping, inner)
    return inner
