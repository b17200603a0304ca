"""Keeps Numba's meaning in a function that was written under `numba.njit`.

    state = state * 6364136223846793005      ->    state = wrap_integer(state * 6364136223846793005)
    z = np.random.randn(n)                   ->    z = numba_draw("numpy.random", "randn", n)

s2s reads such a function as Python. The handler here sees each call in it first, and rewrites
those to which Numba gives another result.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.environment.jitted import (
    Jit,
    field_types,
    is_jitclass,
    is_vectorized,
    jit_of,
    jit_of_method,
)
from s2s.helpers.adjoints import divide
from s2s.helpers.jitted import check_precision, numba_draw, numba_power, wrap_integer
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint, Link
from s2s.ir.types import Known
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.python.calls import call_plain
from s2s.passes.specialise.python.draws import write_draw
from s2s.passes.specialise.python.vectorized import call_vectorized
from s2s.rules import inference
from s2s.rules.core import NO_VALUE
from s2s.rules.registry import discrete

HANDLERS = Handlers()
discrete(wrap_integer, total=True, view=True)
discrete(check_precision, infer=NO_VALUE, effect=True, like=(0,))
SIZE_BITS = 30  # what a length or a count of trips is taken to need, in judging a product of two

_SHIFTS = (operator.lshift, operator.rshift)
_BITWISE = (operator.and_, operator.or_, operator.xor, operator.invert)
_SUMS = (operator.add, operator.sub, operator.neg)
_DIVISIONS = {operator.truediv: divide, operator.floordiv: np.floor_divide, operator.mod: np.mod}
_ARITHMETIC = {*map(Known, (*_SHIFTS, *_BITWISE, *_SUMS, *_DIVISIONS, operator.mul, operator.pow))}
# In Numba these give inf or NaN where Python raises.
_NAMES = {"asin": "arcsin", "acos": "arccos", "acosh": "arccosh", "atanh": "arctanh"}
_NAMES |= {n: n for n in ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "sinh", "cosh")}
_WITHOUT_ERRORS = {Known(getattr(math, name)): getattr(np, own) for name, own in _NAMES.items()}
_UNKNOWN_TYPES = (
    "how Numba converts this number depends on its dtype, which is not known here",
    "Annotate the parameters, or give --example.",
)


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if jit := jit_of(function):
        return _call_jitted(s, function, jit, args, names)
    owner = args[0].type.cls if args and args[0].type.only(ty.RECORD | ty.NONE) else None
    if jit := jit_of_method(owner, function):
        return _call_jitted(s, function, jit, args, names)
    if function is setattr and is_jitclass(owner):
        s.world.read(Link(owner, "jit", None))
        value = _cast(s, args[2], [field_types(owner).get(constant(args[1]))])
        return call_plain(s, setattr, [*args[:2], value], names)
    if is_vectorized(function) and (found := call_vectorized(s, function, args, names)):
        return found
    if function is getattr(sys.modules.get("numba"), "prange", range) is not range:
        return in_any_order(s, s.call_with(range, args, names))
    if s.frame.jit is None:
        return None
    if found := _draw(s, function, args, names):
        return found
    if s.frame.library or any(names):
        return None
    if Known(function) in _WITHOUT_ERRORS and len(args) == 1:
        return s.call(_WITHOUT_ERRORS[Known(function)], *args)
    if function is pow and len(args) == 2:
        return s.call(operator.pow, *args)
    if function is sum:
        total = call_plain(s, sum, args, names)
        return s.call(wrap_integer, total) if _may_be_integer(total) else total
    if Known(function) not in _ARITHMETIC or not all(arg.type.kinds & ty.NUMERIC for arg in args):
        return None
    jit = s.frame.jit
    with s.entering(replace(s.frame, jit=None)):
        return _arithmetic(s, jit, function, list(args))


HANDLERS.interceptors.append(_intercept)


def in_any_order(s: Specialiser, trips: Value) -> Value:
    """The range, marked so that threads may share a loop over it."""
    if made := s.producer(trips, range):
        made.payload = Hint.ANY_ORDER
    return trips


# Calls


def _call_jitted(
    s: Specialiser, function: Any, jit: Jit, args: Sequence[Value], names: Names
) -> Value:
    s.world.read(Link(function, "jit", None))  # so that the derivative follows a change in it
    runs_itself = hasattr(function, "py_func") and not any(arg.type.varied for arg in args)
    if runs_itself and (jit.stale or jit.typed_locals or len(jit.signatures) > 1):
        s.facts.outside_changed = True
        return s.opaque(function, args, names, unseen=True)
    if jit.stale:
        s.refuse(
            f"Numba compiled `{function.__name__}` with an earlier value of `{jit.stale}`",
            f"Pass it as an argument, or call {function.__name__}.recompile().",
        )
    if jit.typed_locals or jit.signatures and {"*", "**"} & {*names}:
        s.refuse(
            f"s2s cannot follow the types that Numba gives the variables of `{function.__name__}`",
            "Leave the types out of the decorator, and convert the values in the function.",
        )
    *params, result = list(zip(*jit.signatures)) or [()]
    declared = dict(zip(getattr(function, "py_func", function).__code__.co_varnames, params))
    keys = [name or key for name, key in zip(names, declared)]
    args = [
        *(_cast(s, arg, declared.get(key, ())) for arg, key in zip(args, keys)),
        *args[len(keys) :],
    ]
    for arg in args if not (s.frame.jit or runs_itself) else ():
        unknown_dtype = arg.type.kinds & (ty.SCALAR | ty.ARRAY) and arg.type.dtype is None
        if unknown_dtype and not s.world.compiles_at_run_time:
            s.call(check_precision, arg, s.message(*_UNKNOWN_TYPES))
    with s.entering(replace(s.frame, jit=jit)):
        found = call_plain(s, function, args, names)
    return _cast(s, found, result)


def _cast(s: Specialiser, value: Value, declared: Sequence[str | None]) -> Value:
    """The value as the number that the signatures declare, if they do."""
    t, choices = value.type, set(declared)
    if not any(choices) or t.dtype is not None and t.dtype.name in choices or t.rank:
        return value
    if len(choices) > 1:
        s.refuse(
            "it is not known to which of its signatures Numba converts this call",
            "Declare one signature, or none.",
        )
    dtype = np.dtype(declared[0])
    if dtype.kind in "iu":
        whole = s.call(wrap_integer, s.call(int, value))
        return whole if dtype == np.int64 else s.call(dtype.type, s.call(np.int64, whole))
    return s.call({"float64": float, "complex128": complex}.get(dtype.name, dtype.type), value)


def _draw(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    """A call of `random` or `numpy.random` uses a generator that belongs to Numba."""
    name = getattr(function, "__name__", "")
    modules = [m for m in ("numpy.random", "random") if _is_member(m, name, function)]
    if not modules or any(arg.type.varied for arg in args):
        return None  # a rule may turn it into a draw that has no differentiated argument
    if s.world.standalone:
        s.refuse(
            "this uses Numba's own random generator, which a generated module does not have",
            "Pass a np.random.Generator to the function, and draw from that.",
        )
    args, names = [Const(modules[0]), Const(name), *args], (None, None, *names)
    return write_draw(s, numba_draw, args, names)


def _is_member(module: str, name: str, function: Any) -> bool:
    return callable(function) and getattr(sys.modules.get(module), name, None) is function


# Arithmetic


def _is_whole(t: ty.Type) -> bool:
    return t.is_scalar and not t.numbers & ~ty.WHOLE


def _arithmetic(s: Specialiser, jit: Jit, function: Any, args: list[Value]) -> Value:
    if all(isinstance(arg, Const) and not arg.name for arg in args) and function not in _DIVISIONS:
        return s.call(function, *args)  # Python folds literals before Numba sees them
    whole = all(_is_whole(arg.type) for arg in args)
    unsure = any(_is_unsigned(arg) and arg.type.rank is None for arg in args)
    if unsure and not all(map(_is_unsigned, args)) and not any(arg.type.varied for arg in args):
        s.refuse(*_UNKNOWN_TYPES)
    args = _as_machine_integers(s, function, args) if whole else _as_doubles(s, args)
    if function in _DIVISIONS:
        if s.at.in_try and not jit.numpy_errors and not all(a.type.only(ty.NUMBER) for a in args):
            s.refuse(
                "Numba raises on this division by zero, where NumPy does not",
                "Test the divisor, in place of `try`.",
            )
        return s.call(_DIVISIONS[function] if jit.numpy_errors else function, *args)
    if function is operator.pow and (found := _power(s, *args)):
        return found
    n = s.call(function, *args)
    return s.call(wrap_integer, n) if _may_be_integer(n) and _bits(s, n) > 63 else n


def _may_be_integer(value: Value) -> bool:
    """A variable that holds a real number on some path holds one on all, for Numba."""
    t = value.type
    certain = t.numbers == ty.INT or t.kinds & ty.ARRAY and t.numbers & ty.INT
    return bool(certain and t.kinds & ty.NUMBER) and not t.varied


def _power(s: Specialiser, base: Value, exponent: Value) -> Value | None:
    natural = type(constant(exponent)) is int and constant(exponent) >= 0
    if not natural and all(_is_whole(x.type) for x in (base, exponent)):
        power = s.call(operator.pow, s.call(int, base), s.call(int, exponent))
        return s.call(wrap_integer, s.call(int, power))
    t = inference.elementwise_type(operator.pow, base, exponent)
    if not natural and _may_be_integer(base) and _may_be_integer(exponent):
        return s.opaque(numba_power, [base, exponent], result=s.complete(t))
    # A fractional power of a negative number is NaN, and not complex.
    return s.call(np.power, base, exponent) if t.numbers & ty.ROOT else None


def _is_unsigned(value: Value) -> bool:
    large = type(constant(value)) is int and constant(value) >= 2**63
    return large or value.type.dtype is not None and value.type.dtype.kind == "u"


def _as_machine_integers(s: Specialiser, function: Any, args: list[Value]) -> list[Value]:
    """Numba widens integers to 64 bits. The result is unsigned only if the operands are."""
    if function in _BITWISE and all(arg.type.numbers == ty.BOOL for arg in args):
        return args
    if all(map(_is_unsigned, args[:1] if function in _SHIFTS else args)):
        return [a if a.type.dtype == np.uint64 else s.call(np.uint64, a) for a in args]
    plain = [a if a.type.only(ty.NUMBER) else s.call(int, a) for a in args]
    return [s.call(wrap_integer, new) if _is_unsigned(a) else new for a, new in zip(args, plain)]


def _as_doubles(s: Specialiser, args: list[Value]) -> list[Value]:
    """A Python number has 64 bits in Numba, where NumPy gives it the other operand's precision."""
    narrow = [a.type.dtype for a in args if a.type.dtype is not None and a.type.dtype.itemsize < 8]

    def typed(arg: Value) -> Value:
        t = arg.type
        if not (narrow and t.only(ty.NUMBER) and t.is_real) or narrow[0].kind == "b":
            return arg
        if t.numbers & ty.REAL:
            return s.call(np.float64, arg)
        return s.call(np.int64, arg) if narrow[0].kind in "iu" else arg

    return list(map(typed, args))


def _bits(s: Specialiser, value: Value, depth: int = 8) -> int:
    """How many bits an integer may need beside its sign. What comes from elsewhere needs 63."""
    made, known = s.producer(value), constant(value)
    if type(known) in (int, bool) or value.type.numbers == ty.BOOL:
        return known.bit_length() if type(known) is int else 1
    if made is None or not depth:
        return 63
    if made.applies(len, np.size) or made.args and s.producer(made.args[0], np.shape):
        return SIZE_BITS
    if made.code is Opcode.FOR and not made.results and (steps := s.producer(made.args[0], range)):
        start, _, step = [*steps.args, Const(1)][:3] if len(steps.args) > 1 else [Const(1)] * 3
        return min(max(_bits(s, start, depth - 1), SIZE_BITS + _bits(s, step, depth - 1) - 1), 63)
    if not made.applies(*_SUMS, *_BITWISE, *_SHIFTS, operator.mul, operator.pow, operator.mod):
        return 63
    sizes, last = [_bits(s, arg, depth - 1) for arg in made.args], constant(made.args[-1])
    if made.applies(operator.pow, operator.lshift):
        if type(last) is not int:
            return 64
        return sizes[0] * last if made.applies(operator.pow) else sizes[0] + last
    if made.applies(operator.mul, operator.mod):
        return sum(sizes) if made.applies(operator.mul) else sizes[1]
    return max(sizes) + made.applies(operator.add, operator.sub)


@HANDLERS.function(wrap_integer)
def _wrap_integer(s: Specialiser, n: Value) -> Value:
    if type(constant(n)) is int:
        return Const(wrap_integer(constant(n)))
    return s.raw(wrap_integer, [n], n.type._replace(known=None, size=None))
