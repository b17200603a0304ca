"""Constant folding and algebraic simplification, applied as each operation is written.

    %1 = truediv 1, y
    %2 = scale db, %1        ->    %2 = truediv db, y

The model's own arithmetic is changed only where the result is the same to the last bit. A
derivative's may be rearranged. Nothing is multiplied out by zero, which would hide a NaN.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2s.helpers import adjoints, checks, shadows
from s2s.helpers.adjoints import divide, power, spread, unbroadcast, where_used
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value, Var, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint
from s2s.ir.primitive import Primitive
from s2s.passes.specialise.engine import Names, Specialiser
from s2s.rules import inference
from s2s.rules.registry import lookup

_FOLDED = (abs, bool, float, int, len, max, min, round, slice, str, syntax.is_in, syntax.not_in)
_RULES: dict[Any, Callable[..., Value | None]] = {}


def evaluate(s: Specialiser, function: Any, args: Sequence[Value]) -> Value | None:
    """Run a pure function of literals now."""
    values = [constant(arg) for arg in args]
    if not values or not all(value is not UNKNOWN and ty.is_literal(value) for value in values):
        return None
    name = getattr(function, "__name__", "")
    standard = getattr(function, "__module__", None) in ("_operator", "math")
    textual = getattr(function, "__objclass__", None) is str
    if function is syntax.text and s.options.for_kernels:  # it may be the key of a dict
        textual = all(type(value) in (str, int) for value in values)
    if not (standard or textual or any(function is f for f in (*_FOLDED, divide, power))):
        return None
    large = any(type(value) is int and abs(value) > 1000 for value in values)
    too_slow = large and name in ("pow", "mul", "lshift", "factorial")
    if too_slow or name in ("is_", "is_not", "getitem"):
        return None
    try:
        result = function(*values)
    except Exception:
        return None  # it raises when it runs
    if not ty.is_literal(result):
        return None
    if type(result) not in (int, float, complex):
        return Const(result)
    # A reader would rather see `2 * math.pi` or `1 / 3` than their digits.
    unnamed = all(isinstance(arg, Const) and not arg.name for arg in args)
    short = len(repr(result)) <= 8 or name in ("neg", "pos", "float")
    if unnamed and short or type(result) is int and (s.frame.library or name == "len"):
        return Const(result)
    prim = lookup(function)
    if isinstance(prim, Primitive) and function not in (divide, power):
        return s.emit(Opcode.APPLY, args, ty.type_of_constant(result), prim=prim)
    return Const(result)


def _rule(*functions: Any) -> Callable[[Any], Any]:
    return lambda rule: _RULES.update(dict.fromkeys(functions, rule)) or rule


def simplify(s: Specialiser, prim: Primitive, args: list[Value], names: Names) -> Value | None:
    """A simpler value for the call, if there is one. It may also improve `args` in place."""
    for k in prim.like if not s.options.differentiating else ():
        if k < len(args):
            args[k] = _same_shape_source(s, args[k])
    if prim.function is np.sum and _derived(s) and (negated := _operand(s, args[0], operator.neg)):
        keywords = {name: arg for arg, name in zip(args, names) if name}
        rest = [arg for arg, name in zip(args[1:], names[1:]) if not name]
        return s.call(operator.neg, s.call(np.sum, negated[0], *rest, **keywords))
    if any(names):
        return None
    expanding = s.options.optimise and not s.options.differentiating
    if prim.derivative == kinds.ELEMENTWISE and expanding:
        found = _without_spread(s, prim, args) or _without_cast(s, prim, args)
        if found is not None:
            return found
    rule = _RULES.get(prim.function)
    return rule(s, *args) if rule and len(args) == rule.__code__.co_argcount - 1 else None


def literal(value: Value) -> Any:
    """The number, if the value is one that is written out."""
    plain = isinstance(value, Const) and not value.name and value.type.numbers
    return constant(value) if plain else None


def _derived(s: Specialiser) -> bool:
    """Whether a derivative is being written, and may be rearranged."""
    return s.frame.rule and s.options.optimise


def _same_shape_source(s: Specialiser, value: Value) -> Value:
    """An earlier value with the same shape and type, so that this one need not be kept."""
    t, made = value.type, s.producer(value)
    if made and made.function is adjoints.zeros and made.args[0].type.only(ty.ARRAY):
        inexact = not made.args[0].type.numbers & ty.WHOLE
        return _same_shape_source(s, made.args[0]) if inexact else value
    if made and made.function is shadows.snapshot and t.only(ty.NUMERIC):
        return _same_shape_source(s, made.args[0])
    if s.world.standalone and not s.options.for_kernels and getattr(value, "keep", False):
        return value  # a later pass chooses, for the reader's sake
    if made and made.prim and made.prim.derivative == kinds.ELEMENTWISE and t.only(ty.ARRAY):
        for arg in made.args if s.options.optimise and t.dtype is not None else ():
            own = arg.type
            alike = own.only(ty.ARRAY) and own.dtype is not None and own.dtype == t.dtype
            if alike and ty.fills(own.shape, t.shape):
                return _same_shape_source(s, arg)
    return value


def _without_spread(s: Specialiser, prim: Primitive, args: list[Value]) -> Value | None:
    """Let NumPy broadcast an operand by itself, or else broadcast the smaller result."""
    for k, arg in enumerate(args):
        made = s.producer(arg, spread)
        if made and prim.function is syntax.accumulate and k == 0:
            # The first operand keeps its full shape, so that it can be added to in place.
            if not s.producer(args[1], spread):
                return s.call(syntax.accumulate, args[1], made.args[0])
            total = s.call(operator.add, made.args[0], s.out.defs[args[1]].args[0])
            return s.call(spread, total, made.args[1])
        elif made and prim.function is syntax.accumulate:
            return s.call(syntax.accumulate, args[0], made.args[0])
        elif made:
            narrow = [*args[:k], made.args[0], *args[k + 1 :]]
            whole = ty.broadcast(inference.shape_of(value) for value in args)
            if ty.fills(ty.broadcast(inference.shape_of(value) for value in narrow), whole):
                return s.call(prim.function, *narrow)
            if ty.fills(arg.type.shape, whole):
                return s.call(spread, s.call(prim.function, *narrow), made.args[1])
    return None


def _without_cast(s: Specialiser, prim: Primitive, args: list[Value]) -> Value | None:
    """Beside a float32 operand, `np.float32(1.0)` can be the plain number that it was."""
    for k, arg in enumerate(args):
        made = s.producer(arg, np.float32, np.complex64)
        if made and made.derived and made.args[0].type.only(ty.NUMBER) and prim.infer:
            plain = [*args[:k], made.args[0], *args[k + 1 :]]
            if (prim.infer(*plain) or ty.ANY).is_single:
                return s.call(prim.function, *plain)
    return None


def _operand(s: Specialiser, value: Value, *functions: Any) -> list[Value] | None:
    """The operands of a temporary, if one of these functions made it."""
    made = s.producer(value, *functions)
    if not made or not isinstance(value, Var) or value.keep or any(made.names):
        return None
    if any(d.kind in "iu" and d.name != "int64" for d in ty.numpy_dtypes(value.type) or ()):
        return None  # it may have wrapped round, as the same in floating point would not
    sites = [site for arg in made.args for site in arg.type.sites]
    # The model's operands were not saved, and other code may have changed them since.
    exposed = not made.derived and any(s.at.in_pullback or x.shared or x.escaped for x in sites)
    return None if exposed or any(site.written for site in sites) else made.args


@_rule(syntax.scale)
def _scale(s: Specialiser, g: Value, partial: Value) -> Value:
    if not s.options.optimise:
        return s.call(operator.mul, g, partial)
    if literal(partial) == 1:
        return g
    if type(literal(partial)) in (int, float) and literal(partial) < 0:
        return s.call(operator.neg, _scale(s, g, Const(-literal(partial))))
    if negated := _operand(s, partial, operator.neg):
        return s.call(operator.neg, _scale(s, g, negated[0]))
    quotient = _operand(s, partial, operator.truediv, divide)
    if quotient and literal(quotient[0]) is not None:
        return s.call(s.out.defs[partial].function, _scale(s, g, quotient[0]), quotient[1])
    if factors := _operand(s, partial, operator.mul):
        inverse = _operand(s, factors[1], operator.truediv, divide)
        if inverse and literal(inverse[0]) == 1:
            return _scale(s, _scale(s, g, factors[1]), factors[0])
        # Multiply the scalars together first.
        if factors[0].type.is_scalar and (g.type.is_scalar or s.producer(g, spread)):
            return _scale(s, s.call(operator.mul, factors[0], g), factors[1])
    return s.call(operator.mul, g, partial)


def _keeps_type(value: Value, number: Any) -> bool:
    t = value.type
    if type(number) is complex:
        return t.only(ty.NUMERIC) and t.numbers == ty.COMPLEX
    return t.only(ty.NUMERIC) and (
        not t.numbers & ty.WHOLE or type(number) is int and t.numbers == ty.INT
    )


def _free_to_alias(s: Specialiser, value: Value) -> bool:
    return s.options.optimise and (s.frame.rule or value.type.is_scalar and value.type.is_real)


@_rule(operator.mul)
def _mul(s: Specialiser, a: Value, b: Value) -> Value | None:
    for number, other in ((a, b), (b, a)):
        value = literal(number)
        if value == 1 and _free_to_alias(s, other) and _keeps_type(other, value):
            return other
        if _derived(s) and value is not None:
            if value == -1 and _keeps_type(other, value):
                return s.call(operator.neg, other)
            inner = _operand(s, other, operator.mul)
            if inner and literal(inner[0]) is not None:
                return s.call(operator.mul, s.call(operator.mul, number, inner[0]), inner[1])
        if _derived(s) and (negated := _operand(s, number, operator.neg)) and value is None:
            factors = [negated[0], other] if number is a else [other, negated[0]]
            if literal(other) is not None:
                return s.call(operator.neg, s.call(operator.mul, other, negated[0]))
            if number.type.rank == 0 and other.type.rank != 0:
                continue  # negating the scalar is cheaper
            return s.call(operator.neg, s.call(operator.mul, *factors))
    if _derived(s) and literal(b) is not None and literal(a) is None:
        return s.call(operator.mul, b, a)
    return None


@_rule(operator.truediv)
def _truediv(s: Specialiser, a: Value, b: Value) -> Value | None:
    return a if literal(b) == 1 and _free_to_alias(s, a) and not a.type.numbers & ty.WHOLE else None


@_rule(operator.neg)
def _neg(s: Specialiser, a: Value) -> Value | None:
    if not _derived(s):
        return None
    if negated := _operand(s, a, operator.neg):
        return negated[0]
    factors = _operand(s, a, operator.mul)
    if factors and type(literal(factors[0])) in (int, float) and literal(factors[0]) < 0:
        return s.call(operator.mul, -literal(factors[0]), factors[1])
    return None


@_rule(operator.add, operator.sub)
def _add(s: Specialiser, a: Value, b: Value) -> Value | None:
    exact = s.frame.rule or a.type.is_integer
    plain = literal(b) == 0 and exact and _free_to_alias(s, a) and _keeps_type(a, literal(b))
    return a if plain else None


@_rule(syntax.accumulate)
def _accumulate(s: Specialiser, total: Value, term: Value) -> Value | None:
    first = s.options.optimise and s.producer(total, adjoints.zeros)
    if first and ty.fills(term.type.shape, total.type.shape):
        return term
    return term if literal(total) == 0 else total if literal(term) == 0 else None


def _is_numpy(value: Value) -> bool:
    return value.type.only(ty.SCALAR | ty.ARRAY)


def _has_divided_a_total(s: Specialiser, count: Value) -> bool:
    """Whether the model has divided a loop's total by its trips, which raises if there are none."""
    for op in s.out.block.ops:
        divides = op.function is operator.truediv and s.frame.rule and not op.derived
        loop = s.producer(op.args[0]) if divides and _same_count(op.args[1], count) else None
        trips = s.producer(loop.args[0], range) if loop and loop.is_loop else None
        if loop and trips and len(trips.args) == 1 and _same_count(trips.args[0], count):
            return any(
                c.result is op.args[0] and c.start.type.only(ty.NUMBER) for c in loop.carries()
            )
    return False


def _same_count(a: Value, b: Value) -> bool:
    return a is b or a.type.size is not None and a.type.size == b.type.size


@_rule(divide)
def _divide(s: Specialiser, a: Value, b: Value) -> Value | None:
    safe = _is_numpy(a) or _is_numpy(b) or constant(b) not in (UNKNOWN, 0)
    safe = safe or b.type.is_integer and b.type.only(ty.NUMBER) and _has_divided_a_total(s, b)
    if not safe and b.type.is_integer:
        return s.call(np.divide, a, b)  # most often a mean, which should need no helper
    return s.call(operator.truediv, a, b) if safe else None


@_rule(power)
def _power(s: Specialiser, a: Value, b: Value) -> Value | None:
    exponent = constant(b) if b.type.numbers in (ty.INT, ty.REAL) else UNKNOWN
    if literal(b) == 1:
        return a
    if literal(b) == 0:
        return Const(1)
    safe = _is_numpy(a) or _is_numpy(b) or exponent is not UNKNOWN and exponent >= 0
    return s.call(operator.pow, a, b) if safe else None


@_rule(np.conj, np.real)
def _real_part(s: Specialiser, a: Value) -> Value | None:
    return a if s.frame.rule and a.type.is_real else None


@_rule(operator.ne)
def _nonzero(s: Specialiser, a: Value, b: Value) -> Value | None:
    return a if s.frame.rule and a.type.numbers == ty.BOOL and literal(b) == 0 else None


@_rule(where_used)
def _where_used(s: Specialiser, used: Value, g: Value) -> Value | None:
    if literal(used) or literal(g) == 0 and used.type.is_scalar:
        return g
    return s.call(np.where, used, g, 0.0) if used.type.rank or g.type.rank else None


@_rule(adjoints.drop_discarded)
def _drop_discarded(s: Specialiser, used: Value, g: Value) -> Value | None:
    """The two differ only in their derivatives, and a standalone module may be differentiated."""
    again = s.options.differentiating or s.options.nested or s.world.standalone
    if again and literal(used) is None:
        return None
    found = s.call(where_used, used, g)
    if found is not g and (selection := s.producer(found, np.where)):
        selection.payload = Hint.DROPS_DISCARDED
    return found


@_rule(spread)
def _spread(s: Specialiser, g: Value, x: Value) -> Value | None:
    if ty.fills(g.type.shape, inference.shape_of(x)):
        return g
    widened = s.producer(g, np.expand_dims, syntax.read)
    whole = x.type.shape
    if widened and widened.function is np.expand_dims and isinstance(whole, frozenset):
        g.type = g.type._replace(shape=frozenset({ty.Reduced(whole, s.key())}))
    uniform = widened and s.producer(widened.args[0], spread)
    inner = uniform if uniform and uniform.args[0].type.is_scalar else s.producer(g, spread)
    return s.call(spread, inner.args[0], x) if inner else None


@_rule(unbroadcast)
def _unbroadcast(s: Specialiser, g: Value, x: Value) -> Value | None:
    own, target = inference.as_array(g.type), inference.as_array(x.type)
    if not own.is_real and target.numbers != ty.COMPLEX:
        if not target.is_real or not g.type.only(ty.NUMERIC):
            return None
        real = s.call(np.real, g)
        return s.call(unbroadcast, real, x) if real.type.is_real else None
    if ty.fills(target.shape, own.shape) or own.shape == () and not target.rank:
        return g
    if target.shape == ():
        return s.call(np.sum, g)
    if not (isinstance(own.shape, tuple) and isinstance(target.shape, tuple)):
        return None
    extra = len(own.shape) - len(target.shape)
    pairs = list(enumerate(zip(target.shape, own.shape[extra:])))
    stretched = tuple(k for k, (m, n) in pairs if not ty.fills((m,), (n,)))
    if extra < 0 or any(target.shape[k] != 1 for k in stretched):
        return None
    if extra:
        g = s.call(np.sum, g, axis=tuple(range(extra)) if extra > 1 else 0)
    if stretched:
        g = s.call(np.sum, g, axis=stretched if len(stretched) > 1 else stretched[0], keepdims=True)
    return g


@_rule(np.any)
def _any(s: Specialiser, a: Value) -> Value | None:
    return a if s.frame.rule and a.type.is_scalar else None


@_rule(adjoints.zeros)
def _zeros(s: Specialiser, x: Value) -> Value | None:
    return Const(0.0) if not x.type.kinds & ty.ARRAY else None


@_rule(checks.as_numeric)
def _as_numeric(s: Specialiser, x: Value) -> Value | None:
    return x if x.type.only(ty.NUMERIC) else None


@_rule(checks.as_scalar)
def _as_scalar(s: Specialiser, x: Value) -> Value | None:
    return x if x.type.is_scalar and x.type.is_real else None


@_rule(adjoints.as_gradient)
def _as_gradient(s: Specialiser, g: Value, x: Value) -> Value | None:
    double = x.type.only(ty.NUMBER) or x.type.dtype is not None and x.type.dtype == np.float64
    exact = g.type.only(ty.NUMBER) or g.type.dtype is not None and g.type.dtype == np.float64
    if x.type.is_scalar and g.type.is_scalar and x.type.numbers == ty.REAL and double:
        return g if g.type.numbers == ty.REAL and exact else s.call(float, g)
    return None


@_rule(float)
def _float(s: Specialiser, x: Value) -> Value | None:
    is_float = x.type.only(ty.NUMBER) and x.type.numbers == ty.REAL
    return x if is_float and s.producer(x) is not None else None


@_rule(np.reshape)
def _reshape(s: Specialiser, a: Value, shape: Value) -> Value | None:
    wanted = inference.shape_in(shape)
    vectors = isinstance(wanted, tuple) and len(wanted) == 1 == a.type.rank
    return (
        a if s.frame.rule and (vectors or wanted is not None and wanted == a.type.shape) else None
    )


@_rule(np.asarray)
def _asarray(s: Specialiser, a: Value) -> Value | None:
    return a if s.frame.library and a.type.only(ty.ARRAY) else None


@_rule(np.ravel)
def _ravel(s: Specialiser, a: Value) -> Value | None:
    return a if s.frame.rule and a.type.rank == 1 else None


@_rule(np.swapaxes)
def _swapaxes(s: Specialiser, a: Value, first: Value, second: Value) -> Value | None:
    last_two = {literal(first), literal(second)} == {-1, -2}
    return s.call(np.transpose, a) if s.frame.rule and last_two and a.type.rank == 2 else None


@_rule(np.transpose)
def _transpose(s: Specialiser, a: Value) -> Value | None:
    inner = _operand(s, a, np.transpose) if s.frame.rule else None
    return inner[0] if inner and len(inner) == 1 else None


@_rule(np.expand_dims)
def _expand_dims(s: Specialiser, a: Value, axis: Value) -> Value | None:
    rank, k = a.type.rank, literal(axis)
    if not s.frame.rule or not rank or type(k) is not int:
        return None
    return s.call(operator.getitem, a, (*[slice(None)] * (k % (rank + 1)), None))


def _with_math(function: Any, scalar: Any) -> None:
    @_rule(function)
    def prefer(s: Specialiser, x: Value) -> Value | None:
        """The partial of `math.sin` is `math.cos`, which then cannot raise either."""
        real = x.type.is_scalar and not x.type.numbers & ty.COMPLEX
        return s.call(scalar, x) if s.frame.rule and s.at.in_math_rule and real else None


for _name in ("sin", "cos"):
    _with_math(getattr(np, _name), getattr(math, _name))
